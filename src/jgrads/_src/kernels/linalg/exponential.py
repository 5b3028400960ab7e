"""The matrix exponential and logarithm, and their derivatives along any number of directions."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.kernels.linalg.basics import (
    diagonal,
    epsilon,
    from_diagonal,
    identity_like,
    magnitude,
    norm,
    on_diagonal,
    product,
)
from jgrads._src.kernels.linalg.failures import choose, or_nan
from jgrads._src.kernels.linalg.roots import square_root

Array = jax.Array
Pair = tuple[Array, Array]
Triple = tuple[Array, Array, Array]

# Up to these norms, the approximants below are exact to the last bit.
_EXP_RADIUS = 1.8
_LOG_RADIUS = 0.5
_MOST_ROOTS = 64
_MOST_SWEEPS = 64


def _is_single(a: Array) -> bool:
    return epsilon(a) > 1e-10


def _each(x: Array, a: Array) -> Array:
    """One number for each matrix of `a`, ready to multiply it."""
    return x[..., None, None].astype(a.dtype)


def exp(a: Array, *directions: Array) -> Array:
    if not directions:
        return _exp(a)
    return jax.jvp(lambda a: exp(a, *directions[1:]), (a,), directions[:1])[1]


def log(a: Array, *directions: Array) -> Array:
    """The derivative of a function along e is the top right of its value at [[a, e], [0, a]]."""
    if not directions:
        return _log(a)
    (e, *others), n, zero = directions, a.shape[-1], jnp.zeros_like(a)
    larger = jnp.block([[a, e / magnitude(e) * magnitude(a)], [zero, a]])
    corner = log(larger, *(jnp.block([[d, zero], [zero, d]]) for d in others))[..., :n, n:]
    return corner / magnitude(a) * magnitude(e)


@jax.jit
def _exp(a: Array) -> Array:
    ratios = _balancing(a).astype(a.dtype)
    return _by_squaring(a * ratios) * ratios.mT


def _balancing(a: Array) -> Array:
    """The ratios dⱼ / dᵢ of powers of 2 that bring each row of `a` near its column in size.

    Halving [[0, 1e20], [1e-20, 0]] until it is small would lose the second entry to underflow.
    """
    sizes = jnp.where(on_diagonal(a), 0, abs(lax.stop_gradient(a)))
    bound = jnp.finfo(a.dtype).maxexp // 2 - 2

    def ratios(powers: Array) -> Array:
        return jnp.ldexp(jnp.ones_like(sizes), powers[..., None, :] - powers[..., :, None])

    def sweep(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        powers, _, count = state
        scaled = sizes * ratios(powers)
        rows, columns = (jnp.frexp(1 + scaled.sum(axis))[1] for axis in (-1, -2))
        # All rows move at once, so each goes half of the way that it would go alone.
        step = lax.div(rows - columns, jnp.full_like(rows, 4))
        return jnp.clip(powers + step, -bound, bound), powers, count + 1

    def goes_on(state: tuple[Array, Array, int]) -> Array:
        return (state[0] != state[1]).any() & (state[2] < _MOST_SWEEPS)

    zeros = jnp.zeros_like(sizes.sum(-1), np.int32)
    return ratios(lax.while_loop(goes_on, sweep, (zeros, zeros + 1, 0))[0])


def _by_squaring(a: Array) -> Array:
    """Halves each matrix until a Padé approximant holds, and squares the result as often."""
    ok = jnp.isfinite(norm(a))
    halvings = jnp.where(ok, jnp.maximum(jnp.frexp(norm(a) / _EXP_RADIUS)[1], 0), 0)
    x = a * _each(jnp.ldexp(jnp.ones_like(norm(a)), -halvings), a)
    m = 5 if _is_single(a) else 9
    c = [math.comb(m, k) / math.perm(2 * m, k) for k in range(m + 1)]
    powers = [identity_like(a), product(x, x)]
    while 2 * len(powers) < m:
        powers.append(product(powers[-1], powers[1]))

    def polynomial(coefficients: list[float]) -> Array:
        return sum((k * p for k, p in zip(coefficients, powers, strict=True)), jnp.zeros_like(a))

    even, odd = polynomial(c[::2]), product(x, polynomial(c[1::2]))

    # The power is diag(ones) + rest. For diag(-1e8, 1), the second entry starts as 1 + 1e-8, which
    # would round to 1. So each 1 is kept apart, until its entry has fallen to a half.
    def square(state: Triple) -> Triple:
        ones, rest, left = state
        moved = jnp.where(abs(ones + diagonal(rest)) < 0.5, ones, 0)
        ones, rest = ones - moved, rest + from_diagonal(moved)
        squared = product(rest, rest) + (ones[..., :, None] + ones[..., None, :]) * rest
        return ones, choose(left > 0, squared, rest), left - 1

    start = diagonal(powers[0]), jnp.linalg.solve(even - odd, 2 * odd), halvings
    ones, rest, _ = lax.while_loop(lambda state: (state[2] > 0).any(), square, start)
    return or_nan(ok, from_diagonal(ones) + rest)


@jax.jit
def _log(a: Array) -> Array:
    """Takes roots until 1 + x is near 1, and then integrates x / (1 + t x) from 0 to 1."""
    one = identity_like(a)

    def is_far(state: Pair) -> Array:
        return (norm(state[0] - one) > _LOG_RADIUS) & (state[1] < 2.0**_MOST_ROOTS)

    def step(state: Pair) -> Pair:
        (y, degree), far = state, is_far(state)
        return choose(far, square_root(y), y), jnp.where(far, 2 * degree, degree)

    y, degree = lax.while_loop(lambda s: is_far(s).any(), step, (a, jnp.ones_like(norm(a))))
    x = y - one
    nodes, weights = np.polynomial.legendre.leggauss(6 if _is_single(a) else 12)

    def add(total: Array, point: Pair) -> tuple[Array, None]:
        t, weight = point
        return total + weight * jnp.linalg.solve(one + t * x, x), None

    points = jnp.asarray((nodes + 1) / 2, a.dtype), jnp.asarray(weights / 2, a.dtype)
    total, _ = lax.scan(add, jnp.zeros_like(a), points)
    return or_nan(norm(x) <= _LOG_RADIUS, total * _each(degree, a))
