"""The functions of `tf.random.experimental` that depend on their seed alone."""

from jgrads._src.api.random.stateless import stateless_fold_in as stateless_fold_in
from jgrads._src.api.random.stateless import stateless_shuffle as stateless_shuffle
from jgrads._src.api.random.stateless import stateless_split as stateless_split
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
