"""Running products along the last axis, and their gradient, computed in float64.

These are the quick formulas of `kernels.product`. Each also gives a flag for each row, which is
not 0 where a number was out of float32's range, so that the careful formula must run instead.
"""

import operator
from collections.abc import Callable

import jax
import numpy as np

from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    intrinsic,
    lanes,
    lanes_below,
    loop,
    select,
    shuffle,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch
from jgrads._src.kernels.simd.matrices import Matrix, matrix
from jgrads._src.kernels.simd.vectors import AHEAD, along, is_finite, share, total

Array = jax.Array


class _Scan:
    """A running sum or product over a row's vectors, which come in the scan's direction."""

    def __init__(self, combine: Callable[..., Value], identity: float, reverse: bool) -> None:
        self._combine, self._identity, self._reverse = combine, splat(identity, "double"), reverse
        self._carry = Var(self._identity)

    def columns(self, length: Value) -> tuple[Value, int]:
        """Where the first vector starts, and the sign of the step to the next."""
        return ((length - 1) // lanes() * lanes(), -1) if self._reverse else (length * 0, 1)

    def next(self, terms: Value, count: Value) -> Value:
        n, sign = lanes(), 1 if self._reverse else -1
        terms = select(lanes_below(count), terms, self._identity)
        for power in range(n.bit_length() - 1):
            earlier = (i + sign * 2**power for i in range(n))
            picks = [i if 0 <= i < n else n for i in earlier]
            terms = self._combine(terms, shuffle(terms, self._identity, picks))
        result = self._combine(terms, self._carry.value)
        self._carry.value = splat(result.lane(0 if self._reverse else n - 1))
        return result


def _is_normal(x: Value) -> Value:
    return (intrinsic("fabs", x) >= float(np.finfo(np.float32).tiny)) & is_finite(x)


def _cumprod(job: Job, p: Matrix[Value], *buffers: Pointer, reverse: bool) -> None:
    """`buffers` are (x, y, flags), or for the gradient (x, g, y, dx, flags)."""
    *matrices, flags = buffers
    is_gradient = len(matrices) > 2
    for task in job.tasks():
        for row in loop(*share(task, p.shares, p.rows)):
            x, *others, result = arrays = [array + row * p.columns for array in matrices]
            how = (operator.add, 0.0, not reverse) if is_gradient else (operator.mul, 1.0, reverse)
            scan, failures = _Scan(*how), Var(splat(0.0))
            start, sign = scan.columns(p.columns)
            for step, _ in along(p.columns):
                column = start + sign * step
                count = p.columns - column
                for array in arrays:
                    array.prefetch(column + sign * AHEAD)
                factors = x.load(column, count).to("double")
                if is_gradient:
                    g, y = (array.load(column, count) for array in others)
                    sums = scan.next(g.to("double") * y.to("double"), count)
                    value = (sums / factors).to("float")
                    is_safe = _is_normal(y) & is_finite(value)
                else:
                    value = scan.next(factors, count).to("float")
                    is_safe = _is_normal(value)
                result.store(column, value, count)
                failures.value += select(lanes_below(count), select(is_safe, splat(0.0), 1.0), 0.0)
            flags[row] = total(failures.value)


def suits(x: Array, axis: int) -> bool:
    return axis % x.ndim == x.ndim - 1 and x.shape[-1] >= 16


def run(*xs: Array, reverse: bool) -> tuple[Array, Array]:
    """The products of (x,) or the gradient from (x, g, y), and whether any row was flagged."""
    p = matrix(xs[0].shape, xs[0].ndim - 1)
    reach = [*[p.rows * p.columns] * (len(xs) + 1), p.rows]
    shapes, variant = [xs[0].shape, (p.rows,)], {"reverse": reverse}
    result, flags = Launch(_cumprod, p, [p.shares], shapes, reach, variant=variant)(*xs)
    return result, flags.any()
