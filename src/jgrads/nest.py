"""Nested lists, tuples and mappings, with the names and the rules of `tf.nest`."""

from jgrads._src.api.nest import assert_same_structure as assert_same_structure
from jgrads._src.api.nest import flatten as flatten
from jgrads._src.api.nest import is_nested as is_nested
from jgrads._src.api.nest import map_structure as map_structure
from jgrads._src.api.nest import pack_sequence_as as pack_sequence_as
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
