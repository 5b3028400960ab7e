"""Making tensors: from a shape, from indices, or as copies."""

from collections.abc import Sequence

import jax
from jax.typing import DTypeLike

from jgrads._src.api.raw.exporting import plain
from jgrads._src.api.tensors import creation, encoding
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.ops.guards import EnsureShape, Identity
from jgrads._src.ops.joining import ConcatV2

Array = jax.Array


@plain
def ZerosLike(x: Tensor, name: str | None = None) -> Array:
    """Zeros in the shape and dtype of `x`.

    Gradient: None.
    """
    return creation.zeros_like(x)


@plain
def OnesLike(x: Tensor, name: str | None = None) -> Array:
    """Ones in the shape and dtype of `x`.

    Gradient: None.
    """
    return creation.ones_like(x)


@plain
def Empty(shape: Ints, dtype: DTypeLike, init: bool = False, name: str | None = None) -> Array:
    """A new array. It holds zeros, whatever `init` says.

    Gradient: None.
    """
    return creation.zeros(shape, dtype)


@plain
def OneHot(
    indices: Tensor,
    depth: Ints,
    on_value: Tensor,
    off_value: Tensor,
    axis: int = -1,
    name: str | None = None,
) -> Array:
    """`on_value` at each index and `off_value` elsewhere, along a new `axis` of length `depth`.

    An index outside [0, depth) gives only `off_value`.

    Gradient: That of `one_hot`, in the two values.
    """
    return encoding.one_hot(indices, depth, on_value, off_value, axis)


@plain
def ParallelConcat(values: Sequence[Tensor], shape: Ints | None, name: str | None = None) -> Array:
    """`values`, joined along their first axis. The result must have `shape`.

    Gradient: Each value gets its rows of g.
    """
    return EnsureShape(ConcatV2(values, 0), shape)  # type: ignore[arg-type]


@plain
def Snapshot(input: Tensor, name: str | None = None) -> Array:
    """`input`. An array never changes, so it needs no copy.

    Gradient: g.
    """
    return Identity(input)
