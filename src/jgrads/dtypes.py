"""Dtypes and casts, with the names of `tf.dtypes`."""

from jgrads._src.api.tensors.dtypes import DType as DType
from jgrads._src.api.tensors.dtypes import as_dtype as as_dtype
from jgrads._src.api.tensors.dtypes import bfloat16 as bfloat16
from jgrads._src.api.tensors.dtypes import bool as bool
from jgrads._src.api.tensors.dtypes import cast as cast
from jgrads._src.api.tensors.dtypes import complex as complex
from jgrads._src.api.tensors.dtypes import complex64 as complex64
from jgrads._src.api.tensors.dtypes import complex128 as complex128
from jgrads._src.api.tensors.dtypes import double as double
from jgrads._src.api.tensors.dtypes import float16 as float16
from jgrads._src.api.tensors.dtypes import float32 as float32
from jgrads._src.api.tensors.dtypes import float64 as float64
from jgrads._src.api.tensors.dtypes import half as half
from jgrads._src.api.tensors.dtypes import int8 as int8
from jgrads._src.api.tensors.dtypes import int16 as int16
from jgrads._src.api.tensors.dtypes import int32 as int32
from jgrads._src.api.tensors.dtypes import int64 as int64
from jgrads._src.api.tensors.dtypes import saturate_cast as saturate_cast
from jgrads._src.api.tensors.dtypes import uint8 as uint8
from jgrads._src.api.tensors.dtypes import uint16 as uint16
from jgrads._src.api.tensors.dtypes import uint32 as uint32
from jgrads._src.api.tensors.dtypes import uint64 as uint64
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_") and name != "bool"]  # Python's
_claim(__name__)
