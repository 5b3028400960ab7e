"""Operations on the bits of integers, with the names and parameters of `tf.bitwise`."""

from jgrads._src.api.bitwise import bitwise_and as bitwise_and
from jgrads._src.api.bitwise import bitwise_or as bitwise_or
from jgrads._src.api.bitwise import bitwise_xor as bitwise_xor
from jgrads._src.api.bitwise import invert as invert
from jgrads._src.api.bitwise import left_shift as left_shift
from jgrads._src.api.bitwise import right_shift as right_shift
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
