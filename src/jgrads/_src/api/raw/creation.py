"""Tensors that are made from a shape, or copied."""

from collections.abc import Sequence

import jax
from jax.typing import DTypeLike

from jgrads._src.api.tensors import creation, encoding
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.joining import ConcatV2

Array = jax.Array


@composed()
def ZerosLike(x: Tensor) -> Array:
    return creation.zeros_like(x)


@composed()
def OnesLike(x: Tensor) -> Array:
    return creation.ones_like(x)


@composed()
def Empty(shape: Ints, dtype: DTypeLike, init: bool = False) -> Array:
    return creation.zeros(shape, dtype)


@composed()
def OneHot(
    indices: Tensor, depth: Ints, on_value: Tensor, off_value: Tensor, axis: int = -1
) -> Array:
    return encoding.one_hot(indices, depth, on_value, off_value, axis)


@composed()
def ParallelConcat(values: Sequence[Tensor], shape: Ints | None) -> Array:
    return ConcatV2(values, 0)
