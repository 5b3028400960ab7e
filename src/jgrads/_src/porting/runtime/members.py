"""Members of `tf.Tensor` that JAX's arrays lack. Any other object keeps its own.

The source seldom tells whether `x` in `x.numpy()` is a tensor, so these decide when they run.
"""

import builtins
from typing import Any

import jax
import numpy as np

from jgrads._src.api.tensors.dtypes import as_dtype
from jgrads._src.api.tensors.guards import ensure_shape
from jgrads._src.api.tensors.shapes import is_tensor
from jgrads._src.arguments.constants import Constant
from jgrads._src.arguments.tensor_shape import TensorShape
from jgrads._src.ops.unary import Abs

AnyTensor = jax.Array | Constant
"""`tf.Tensor` in an `isinstance`. It takes in static arrays, such as `tf.shape` gives."""


def shape(x: Any) -> Any:
    """`x.shape`, as a `TensorShape` if `x` is a tensor."""
    return TensorShape(x.shape) if is_tensor(x) else x.shape


def dtype(x: Any) -> Any:
    """`x.dtype`, as a `DType` if `x` is a tensor."""
    return as_dtype(x.dtype) if is_tensor(x) or isinstance(x, np.generic) else x.dtype


def get_shape(x: Any) -> Any:
    """`x.get_shape()`, which for an array is its `TensorShape`."""
    return x.get_shape() if hasattr(x, "get_shape") else TensorShape(x.shape)


def set_shape(x: Any, /, *args: Any, **keywords: Any) -> Any:
    """`x.set_shape(shape)`. An array's shape is always known, so for one this only checks it."""
    if hasattr(x, "set_shape"):
        return x.set_shape(*args, **keywords)
    if isinstance(x, jax.Array | np.ndarray):
        ensure_shape(x, *args, **keywords)
    else:  # Keras's symbolic tensors have no value
        TensorShape(x.shape).assert_is_compatible_with(*args, *keywords.values())
    return None


def numpy(x: Any) -> Any:
    """`x.numpy()`, which for an array is a copy in NumPy, or a NumPy scalar."""
    if not isinstance(x, jax.Array | np.ndarray | np.generic) or hasattr(x, "numpy"):
        return x.numpy()
    copy = np.array(x)
    return copy if copy.ndim else copy[()]


def item(x: Any, index: Any) -> Any:
    """`x[index]`. If `x` is a tensor, a list has an entry for each axis, as a tuple has."""
    return x[tuple(index) if is_tensor(x) and isinstance(index, list) else index]


def absolute(x: Any) -> Any:
    """`abs(x)`, with TensorFlow's slope of 0 at 0 if `x` is a tensor. JAX's slope is 1."""
    is_float = is_tensor(x) and as_dtype(x.dtype).is_floating
    return Abs(x) if is_float else builtins.abs(x)
