"""What is known of a tensor while it is traced. The results are static, also under `jit`."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes
from jgrads._src.arguments.constants import Constant, constant, wraps_array
from jgrads._src.arguments.dtypes import ANY, INTEGER, Tensor, operands
from jgrads._src.arguments.public import public


def shape_of(argument: str, value: Tensor) -> tuple[int, ...]:
    is_array = isinstance(value, jax.Array | np.ndarray)
    return (value if is_array else operands(ANY, **{argument: value})[0]).shape  # type: ignore[union-attr]


def _sizes(sizes: Any, out_type: DTypeLike | None) -> Any:
    dtype = dtypes.attribute("out_type", np.int32 if out_type is None else out_type, INTEGER)
    if any(map(checks.is_symbolic, jax.tree.leaves(sizes))):
        return constant(np.array(sizes, object))
    most = np.iinfo(dtype).max
    checks.data("input", np.array(sizes), lambda n: n <= most, f"have sizes that fit {dtype}")
    return constant(np.array(sizes, dtype))


@public
def shape(input: Tensor, out_type: DTypeLike | None = None, name: str | None = None) -> Constant:
    """The shape of `input` as a NumPy array, so that `shape(x) * 2` doubles each size."""
    return _sizes(shape_of("input", input), out_type)


@public
def shape_n(
    input: Sequence[Tensor], out_type: DTypeLike = np.int32, name: str | None = None
) -> list[Constant]:
    """The `shape` of each tensor in a list."""
    return [shape(x, out_type) for x in input]


@public
def rank(input: Tensor, name: str | None = None) -> np.int32:
    """The number of axes."""
    return constant(np.int32(len(shape_of("input", input))))


@public
def size(input: Tensor, out_type: DTypeLike | None = None, name: str | None = None) -> np.integer:
    """The number of elements."""
    return _sizes(math.prod(shape_of("input", input)), out_type)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's value in NumPy, or None if it is traced. What is no tensor comes back as it is.

    `partial` has no effect, since a tensor is traced as a whole.
    """
    if checks.is_traced(tensor):
        return None
    return np.asarray(tensor)[()] if is_tensor(tensor) else tensor


def is_tensor(x: Any) -> bool:
    """Whether `x` is a JAX array, a variable that holds one, or a static array as from `shape`."""
    return isinstance(x, jax.Array | Constant) or wraps_array(x)


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether `tensor` is traced and has no value yet, as under `jit` and `vmap`."""
    return isinstance(checks.value_if_known(tensor), jax.core.Tracer)


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `is_tensor` holds, and the dtype is not bool."""
    return is_tensor(tensor) and tensor.dtype != np.bool_
