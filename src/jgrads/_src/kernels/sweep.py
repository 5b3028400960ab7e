"""Running along one axis of an array, forward or backward."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.kernels.backend import on_cpu

Tree = TypeVar("Tree")

# Steps of one loop. Longer axes are cut into runs of this length, which advance side by side.
_RUN = 32
# Below this many elements, a faster running sum or product does not repay its compile time.
_LARGE = 2**15


class Operation(NamedTuple):
    combine: Callable[[jax.Array, jax.Array], jax.Array]
    identity: int
    native: Callable[[jax.Array, int, bool], jax.Array]


SUM = Operation(lax.add, 0, lax.cumsum)
PRODUCT = Operation(lax.mul, 1, lax.cumprod)


class Sweep(NamedTuple):
    """An axis and a direction. "Before" and "after" below are in that direction."""

    axis: int
    reverse: bool = False

    @property
    def back(self) -> "Sweep":
        return Sweep(self.axis, not self.reverse)

    def previous(self, x: jax.Array, fill: Any) -> jax.Array:
        """The element before each one, and `fill` for the first."""
        if x.size == 0:
            return x
        widths = [(0, 0, 0)] * x.ndim
        widths[self.axis] = (-1, 1, 0) if self.reverse else (1, -1, 0)
        return lax.pad(x, jnp.asarray(fill, x.dtype), widths)

    def last(self, x: jax.Array) -> jax.Array:
        return lax.index_in_dim(x, 0 if self.reverse else -1, self.axis)

    def cumsum(self, x: jax.Array) -> jax.Array:
        return on_cpu(by_fours, native, x, sweep=self, operation=SUM)

    def cumprod(self, x: jax.Array) -> jax.Array:
        return on_cpu(by_fours, native, x, sweep=self, operation=PRODUCT)

    def scan(self, combine: Callable[[Tree, Tree], Tree], xs: Tree) -> Tree:
        """The running results of an associative `combine(earlier, later)` of pytrees.

        Unlike `lax.associative_scan`, it is a few loops and not unrolled, so it compiles quickly.
        """

        def mirror(x: jax.Array) -> jax.Array:
            return jnp.flip(x, 0) if self.reverse else x

        xs = jax.tree.map(lambda x: mirror(jnp.moveaxis(x, self.axis, 0)), xs)
        return jax.tree.map(lambda y: jnp.moveaxis(mirror(y), 0, self.axis), _scan(combine, xs))

    def recur(self, factors: Any, terms: Any) -> Any:
        """The solution of sᵢ = factorᵢ·sᵢ₋₁ + termᵢ from s = 0, for anything with * and +."""
        return self.scan(lambda a, b: (b[0] * a[0], b[0] * a[1] + b[1]), (factors, terms))[1]

    def without_unused(self, x: jax.Array, g: jax.Array) -> jax.Array:
        """`x` with 1 for each infinity or NaN that only outputs with a zero cotangent `g` read."""
        place = lax.broadcasted_iota(int, x.shape, self.axis) * (-1 if self.reverse else 1)
        reach = place.max(self.axis, keepdims=True, where=g != 0, initial=-x.shape[self.axis])
        return jnp.where((place > reach) & ~jnp.isfinite(x), 1, x)


def native(x: jax.Array, *, sweep: Sweep, operation: Operation) -> jax.Array:
    return operation.native(x, sweep.axis, sweep.reverse)


def by_fours(x: jax.Array, *, sweep: Sweep, operation: Operation) -> jax.Array:
    """Scans within groups of four, then scans the groups' totals and carries them in."""
    axis, n = sweep.axis, x.shape[sweep.axis]
    if x.size < _LARGE or n < 8:
        return native(x, sweep=sweep, operation=operation)
    widths = [(0, -n % 4 if a == axis else 0) for a in range(x.ndim)]
    padded = jnp.pad(x, widths, constant_values=operation.identity)
    groups = padded.reshape(*x.shape[:axis], -1, 4, *x.shape[axis + 1 :])
    step = -1 if sweep.reverse else 1
    within = list(itertools.accumulate(jnp.unstack(groups, axis=axis + 1)[::step], operation.combine))
    totals = by_fours(within[-1], sweep=sweep, operation=operation)
    carried = sweep.previous(totals, operation.identity)
    whole = jnp.stack([operation.combine(carried, v) for v in within[::step]], axis + 1)
    return lax.slice_in_dim(whole.reshape(padded.shape), 0, n, axis=axis)


def _scan(combine: Callable[[Any, Any], Any], xs: Any) -> Any:
    n = len(jax.tree.leaves(xs)[0])
    if n <= _RUN:
        return _loop(combine, xs)
    runs = -(-n // _RUN)

    def cut(x: jax.Array) -> jax.Array:
        padded = jnp.pad(x, [(0, runs * _RUN - n)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(runs, _RUN, *x.shape[1:]).swapaxes(0, 1)

    def join(own: jax.Array, carried: jax.Array) -> jax.Array:
        whole = jnp.concatenate([own[:, :1], carried], 1).swapaxes(0, 1)
        return whole.reshape(runs * _RUN, *own.shape[2:])[:n]

    within = _loop(combine, jax.tree.map(cut, xs))
    before = _scan(combine, jax.tree.map(lambda v: v[-1, :-1], within))
    carried = combine(
        jax.tree.map(lambda v: v[None], before), jax.tree.map(lambda v: v[:, 1:], within)
    )
    return jax.tree.map(join, within, carried)


def _loop(combine: Callable[[Any, Any], Any], xs: Any) -> Any:
    def step(i: jax.Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
        total, ys = state
        total = combine(total, jax.tree.map(lambda x: x[i], xs))
        return total, jax.tree.map(
            lambda y, v: lax.dynamic_update_index_in_dim(y, v, i, 0), ys, total
        )

    n = len(jax.tree.leaves(xs)[0])
    return lax.fori_loop(1, n, step, (jax.tree.map(lambda x: x[0], xs), xs))[1] if n > 1 else xs
