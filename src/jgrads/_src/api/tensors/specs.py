"""Descriptions of tensors that hold no data."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.tensors.dtypes import DType, as_dtype
from jgrads._src.arguments import errors
from jgrads._src.arguments.constants import Constant
from jgrads._src.arguments.tensor_shape import TensorShape

TensorLike = (
    jax.Array | np.ndarray | np.generic | int | float | complex | str | bytes | tuple | list
)

_TENSORS = jax.Array | jax.ShapeDtypeStruct | Constant


@dataclass(frozen=True, init=False, repr=False)
class TensorSpec:
    """A `TensorShape` and a `DType`, as the attributes `shape` and `dtype`, with a `name`.

    One whose shape is known in full stands for an array in `jax.eval_shape`.

    >>> import jgrads as tf
    >>> tf.TensorSpec([None, 3]).is_compatible_with(tf.ones([2, 3]))
    True
    """

    shape: TensorShape
    dtype: DType
    name: str | None

    def __init__(self, shape: Any, dtype: DTypeLike = np.float32, name: str | None = None) -> None:
        with errors.errors_from_outermost("TensorSpec"), errors.renaming(type_value="dtype"):
            vars(self).update(shape=TensorShape(shape), dtype=as_dtype(dtype), name=name)

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        """The shape and dtype of an array."""
        if not isinstance(tensor, _TENSORS | np.ndarray | np.generic):
            with errors.errors_from_outermost("TensorSpec"):
                raise errors.value_error("tensor", "be an array", type(tensor).__name__)
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: "TensorSpec", name: str | None = None) -> "TensorSpec":
        """A copy of `spec`, perhaps under another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether a spec or a JAX array has this dtype, and a shape that could be this one.

        With x64 off, an array of 32 bits passes for one of 64, as everywhere in JAX.
        """
        other = spec_or_tensor
        if not isinstance(other, _TENSORS | TensorSpec):
            return False
        narrowed = jax.dtypes.canonicalize_dtype(self.dtype.dtype)
        is_narrowed = not isinstance(other, TensorSpec) and other.dtype == narrowed
        is_alike = is_narrowed or self.dtype == other.dtype
        return is_alike and self.shape.is_compatible_with(other.shape)

    def is_subtype_of(self, other: Any) -> bool:
        """Whether all that fits this spec fits `other`, which has this one's name if it has any."""
        if not isinstance(other, TensorSpec) or (self.name and self.name != other.name):
            return False
        return self.dtype == other.dtype and self.shape.is_subtype_of(other.shape)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The `TensorShape` that two shapes broadcast to. They may be known only in part.

    An unknown size beside one above 1 takes that size, and beside any other stays unknown.
    """
    with errors.errors_from_outermost("broadcast_static_shape"):
        x, y = TensorShape(shape_x), TensorShape(shape_y)
        if not x or not y:
            return TensorShape(None)
        sizes = []
        for n, m in zip_longest(x[::-1], y[::-1], fillvalue=1):
            if n is None or m is None:
                known = m if n is None else n
                sizes.append(None if known in (0, 1) else known)
            elif n == m or 1 in (n, m):
                sizes.append(m if n == 1 else n)
            else:
                raise errors.value_error("shape_y", f"broadcast with `shape_x`, {x}", y)
        return TensorShape(sizes[::-1])
