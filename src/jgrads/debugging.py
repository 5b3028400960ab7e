"""Assertions, with the names, parameters and defaults of `tf.debugging`."""

from jgrads._src.api.control.assertions import Assert as Assert
from jgrads._src.api.control.assertions import assert_equal as assert_equal
from jgrads._src.api.control.assertions import assert_greater as assert_greater
from jgrads._src.api.control.assertions import assert_greater_equal as assert_greater_equal
from jgrads._src.api.control.assertions import assert_integer as assert_integer
from jgrads._src.api.control.assertions import assert_less as assert_less
from jgrads._src.api.control.assertions import assert_less_equal as assert_less_equal
from jgrads._src.api.control.assertions import assert_near as assert_near
from jgrads._src.api.control.assertions import assert_negative as assert_negative
from jgrads._src.api.control.assertions import assert_non_negative as assert_non_negative
from jgrads._src.api.control.assertions import assert_non_positive as assert_non_positive
from jgrads._src.api.control.assertions import assert_none_equal as assert_none_equal
from jgrads._src.api.control.assertions import assert_positive as assert_positive
from jgrads._src.api.control.assertions import assert_proper_iterable as assert_proper_iterable
from jgrads._src.api.control.assertions import assert_rank as assert_rank
from jgrads._src.api.control.assertions import assert_rank_at_least as assert_rank_at_least
from jgrads._src.api.control.assertions import assert_rank_in as assert_rank_in
from jgrads._src.api.control.assertions import assert_same_float_dtype as assert_same_float_dtype
from jgrads._src.api.control.assertions import assert_scalar as assert_scalar
from jgrads._src.api.control.assertions import assert_shapes as assert_shapes
from jgrads._src.api.control.assertions import assert_type as assert_type
from jgrads._src.api.tensors.guards import assert_all_finite as assert_all_finite
from jgrads._src.api.tensors.guards import check_numerics as check_numerics
from jgrads._src.api.tensors.shapes import is_numeric_tensor as is_numeric_tensor
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
