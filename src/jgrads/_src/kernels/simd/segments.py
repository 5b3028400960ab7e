"""Adds rows into a table by segment id: a scatter, or with a gather before it, an embedding bag.

Each task owns some rows of the table, and picks its entries out of all the ids. So a segment's
rows are added in their own order, whatever the number of threads.
"""

import math
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np

from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    both_ways,
    constant,
    lanes,
    least,
    loop,
    select,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch, shares_of
from jgrads._src.kernels.simd.vectors import AHEAD, along, share

Array = jax.Array
T = TypeVar("T", int, Value)

_IDS = 4096
"""How many ids are picked through at a time."""


class _Sizes(NamedTuple, Generic[T]):
    entries: T
    rows: T
    width: T
    segments: T
    shares: T


def _segment_sum(job: Job, p: _Sizes[Value], x: Pointer, ids: Pointer, *rest: Pointer) -> None:
    """`rest` has the indices and the fill if rows are gathered, any weights, and the table."""
    *operands, table = rest
    picked, ids = job.scratch.of("int"), ids.of("int32")

    ahead = constant(4 * AHEAD) // p.width + 1

    def rows_of(pick: Value) -> tuple[Value, Value, Pointer]:
        """An entry, its row of `x`, which may be out of range, and its row of the table."""
        entry = picked[pick]
        index = operands[0].of("int32")[entry].to("int") if operands else entry
        return entry, index, table + ids[entry].to("int") * p.width

    for task in job.tasks():
        first, last = share(task, p.shares, p.segments)
        for i in loop(first * p.width, last * p.width, lanes()):
            table.store(i, splat(0.0), last * p.width - i)
        for start in loop(0, p.entries, _IDS):
            found = Var(0)
            for entry in loop(start, least(start + _IDS, p.entries)):
                id = ids[entry].to("int")
                picked[found.value] = entry
                found.value += select((id >= first) & (id < last), 1, 0)
            for pick in loop(0, found.value):
                entry, index, target = rows_of(pick)
                _, next_index, next_target = rows_of(least(pick + ahead, found.value - 1))
                for exists in both_ways((index >= 0) & (index < p.rows)) if operands else [True]:
                    for column, count in along(p.width):
                        x.prefetch(next_index * p.width + column)
                        next_target.prefetch(column)
                        row = x.load(index * p.width + column, count) if exists else operands[1][0]
                        for weight in (weights[entry] for weights in operands[2:]):
                            row = select(row.equals(0.0), 0.0, row * weight)
                            row = select(weight.equals(0.0), 0.0, row)
                        target.store(column, target.load(column, count) + row, count)


def suits(x: Array, ids: Array, count: int) -> bool:
    """Whether the rows of `x` fill vectors."""
    is_real = x.dtype == np.float32 and ids.ndim == 1 and isinstance(count, int) and count > 0
    return is_real and math.prod(x.shape[1:]) >= 8


def _run(x: Array, ids: Array, *rest: Array | np.ndarray, count: int) -> Array:
    entries, width = ids.shape[0], math.prod(x.shape[1:])
    # Every task reads all the ids, which only wide rows pay for.
    shares = min(shares_of((entries + count) * width, 2**15, max(2, min(16, width // 8))), count)
    p = _Sizes(entries, x.shape[0] if rest else entries, width, count, shares)
    reach = [p.rows * width, entries, *[entries, 1, entries][: len(rest)], count * width]
    launch = Launch(_segment_sum, p, [shares], [(count, *x.shape[1:])], reach, 2 * _IDS)
    return launch(x, ids, *rest)[0]


def scatter(x: Array, ids: Array, *, count: int) -> Array:
    return _run(x, ids, count=count)


def gather(x: Array, indices: Array, ids: Array, *weights: Array, count: int, fill: float) -> Array:
    return _run(x, ids, indices, np.full(1, fill, np.float32), *weights, count=count)
