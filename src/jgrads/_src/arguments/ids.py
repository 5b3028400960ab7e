"""Ids that name rows: their range, and the count of rows that concrete ones imply."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import INTEGER, Tensor, concrete_integers, operands
from jgrads._src.arguments.shapes import in_range

Ids = np.ndarray | jax.Array
"""Integers that are a NumPy array if they are concrete, so that they stay so inside `jit`."""

_MOST_ROWS = np.iinfo(np.int32).max


def read(argument: str, value: Tensor) -> Ids:
    """`value` as integers. Concrete ones keep all their 64 bits, even with x64 off."""
    if checks.is_traced(value):
        return operands(INTEGER, **{argument: value})[0]
    return concrete_integers(argument, value)


def require_concrete(keyword: str, argument: str, ids: Any) -> None:
    if checks.is_traced(ids):
        need = f"be given when `{argument}` is traced, since it decides the output's shape"
        raise errors.not_static(keyword, need, None)


def row_count(keyword: str, given: Ints | None, argument: str, *ids: Ids) -> int:
    """The static count `given` as `keyword`, or else one more than the largest of `ids`."""
    if given is None:
        require_concrete(keyword, argument, ids)
        return min(max([0, *(int(v.max()) + 1 for v in ids if v.size)]), _MOST_ROWS)
    return checks.integer(keyword, given, least=0)


def check_range(argument: str, ids: Ids, count: int) -> None:
    checks.data(argument, ids, lambda v: in_range(v, count), f"lie in [0, {count})")


def check_sorted(argument: str, ids: Ids) -> None:
    def in_order(v: Any) -> Any:
        return v >= v.__array_namespace__().concat([v[:1], v[:-1]])

    checks.data(argument, ids, in_order, "be sorted, with none less than the one before it")


def flatten(ids: Ids, count: int) -> Any:
    """The form that kernels take: an int32 vector, in which no id has wrapped into [0, count)."""
    if np.can_cast(ids.dtype, np.int32):
        return ids.astype(np.int32).ravel()
    valid = in_range(ids, count)
    where = np.where if isinstance(valid, np.ndarray | np.bool_) else jnp.where
    return where(valid, ids.astype(np.int32), -1).ravel()


def as_rows(argument: str, x: jax.Array, ids_argument: str, ids: Ids) -> jax.Array:
    """`x` with one row for each of `ids`, whose shape its own must start with."""
    if x.shape[: ids.ndim] != ids.shape:
        need = f"have a shape that starts with {ids.shape}, the shape of `{ids_argument}`"
        raise errors.value_error(argument, need, x.shape)
    return x.reshape(ids.size, *x.shape[ids.ndim :])
