"""Arithmetic on shapes and axes: its results are static."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.math.order import invert_permutation
from jgrads._src.api.raw.exporting import plain, plain_as
from jgrads._src.api.tensors import shapes as facts
from jgrads._src.api.tensors.creation import convert_to_tensor
from jgrads._src.arguments import checks, errors, shapes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor

InvertPermutation = plain_as("InvertPermutation", invert_permutation)


def _vector(values: Sequence[Any], like: Any) -> np.ndarray:
    """`values` in the integer dtype of `like`, unless `jax.export` leaves some of them open."""
    if any(map(checks.is_symbolic, values)):
        return np.array(values, object)
    dtype = np.asarray(like).dtype
    return np.array(values, dtype if dtype.kind == "i" else np.int32)


def _broadcast(s0: Ints, s1: Ints) -> tuple[tuple[int, ...], ...]:
    first, second = checks.integers("s0", s0), checks.integers("s1", s1)
    try:
        return first, second, jnp.broadcast_shapes(first, second)
    except ValueError:
        raise errors.value_error("s1", f"broadcast with `s0`, {first}", second) from None


@plain
def BroadcastArgs(s0: Ints, s1: Ints, name: str | None = None) -> np.ndarray:
    """The shape that the shapes `s0` and `s1` broadcast to.

    Gradient: None.
    """
    return _vector(_broadcast(s0, s1)[2], s0)


class SummedAxes(NamedTuple):
    r0: np.ndarray
    r1: np.ndarray


@plain
def BroadcastGradientArgs(s0: Ints, s1: Ints, name: str | None = None) -> SummedAxes:
    """For each shape, the axes of their broadcast on which it has size 1. Equal shapes have none.

    Gradient: None.
    """
    first, second, whole = _broadcast(s0, s1)

    def axes(shape: tuple[int, ...]) -> np.ndarray:
        aligned = (1,) * (len(whole) - len(shape)) + shape
        return _vector([i for i, n in enumerate(aligned) if n == 1 and first != second], s0)

    return SummedAxes(axes(first), axes(second))


@plain
def ConcatOffset(
    concat_dim: Ints, shape: Sequence[Tensor], name: str | None = None
) -> list[np.ndarray]:
    """Where each of the tensors of these shapes starts in their concatenation.

    Gradient: None.
    """
    sizes = [checks.integers("shape", s) for s in shape]  # type: ignore[arg-type]
    (axis,) = shapes.axes("concat_dim", concat_dim, rank := len(sizes[0]))
    starts = accumulate((s[axis] for s in sizes[:-1]), initial=0)
    return [_vector([n if i == axis else 0 for i in range(rank)], shape[0]) for n in starts]


@plain
def DataFormatDimMap(
    x: Ints, src_format: str = "NHWC", dst_format: str = "NCHW", name: str | None = None
) -> np.ndarray:
    """The axis in `dst_format` for each axis `x` of `src_format`.

    Gradient: None.
    """
    places = _vector([dst_format.index(letter) for letter in src_format], x)
    return places[list(checks.integers("x", x))].reshape(np.shape(x))


@plain
def DataFormatVecPermute(
    x: Any, src_format: str = "NHWC", dst_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """`x`, reordered from `src_format` to `dst_format`.

    It has an entry or a pair for each axis, or for each spatial one.

    Gradient: None.
    """
    x = x if hasattr(x, "dtype") else convert_to_tensor(x)
    if x.shape not in [(len(src_format) - n, *pair) for n in (0, 2) for pair in ((), (2,))]:
        raise errors.value_error(
            "x", f"have an entry or a pair for each axis of {src_format}", x.shape
        )
    if len(x) == len(src_format) - 2:
        src_format, dst_format = (
            f.replace("N", "").replace("C", "") for f in (src_format, dst_format)
        )
    return x[np.array([src_format.index(letter) for letter in dst_format])]


Rank = plain_as("Rank", facts.rank)
ShapeN = plain_as("ShapeN", facts.shape_n)


@plain
def Shape(input: Tensor, out_type: DTypeLike = np.int32, name: str | None = None) -> Tensor:
    """The size of each axis.

    Gradient: None.
    """
    return facts.shape(input, out_type)


@plain
def Size(input: Tensor, out_type: DTypeLike = np.int32, name: str | None = None) -> Tensor:
    """The number of elements.

    Gradient: None.
    """
    return facts.size(input, out_type)
