"""The elementwise chain rule, in which zero times a non-finite derivative is zero.

That is what makes `where(x > 0, Log(x), 0)` safe, and it holds at every order and in both modes.
Beyond the first order it ends at an op that is regular there itself, as Exp is in Exp(Sqrt(0)).
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from jgrads._src.dtypes import widen
from jgrads._src.op import nested, vary_together, with_tangent

Derivative = Callable[..., Any]


def chain(g: jax.Array, derivative: Derivative, *xs: jax.Array) -> jax.Array:
    """`g * derivative(*xs)`, but zero where `g` is. Half precision is widened.

    `derivative` acts elementwise and, on complex input, is holomorphic. It may call ops. Only
    forward mode ever differentiates it, so the unused side of a `where` in it does no harm.
    """
    shape = jnp.broadcast_shapes(g.shape, *(x.shape for x in xs))
    return _chain(derivative, *(jnp.broadcast_to(widen(v), shape) for v in vary_together((g, *xs))))


def times(g: jax.Array, d: jax.Array) -> jax.Array:
    """`g * d`, but zero where `g` is, for a derivative `d` that is already computed."""
    return chain(g, lambda d: d, d)


@nested()
def _product(derivative: Derivative, g: jax.Array, *xs: jax.Array) -> jax.Array:
    d = derivative(*xs)
    return g * jnp.where((g == 0) & ~jnp.isfinite(d), 0, d)


def _chain_jvp(
    derivative: Derivative, primals: Sequence[jax.Array], tangents: Sequence[Any]
) -> tuple[jax.Array, jax.Array]:
    g, *xs = primals

    d = _chain(derivative, jnp.ones_like(g), *xs)
    # At a masked singular point the inputs' tangents may be infinite too, from the op before.
    masked = (g == 0) & ~functools.reduce(operator.and_, map(jnp.isfinite, (d, *xs)))

    def term(i: int, t: jax.Array) -> jax.Array:
        if i == 0:
            return _scale(t, d)
        return jnp.where(
            masked, 0, _scale(t, _chain(partial_derivative(derivative, i - 1), g, *xs))
        )

    terms = [term(i, t) for i, t in enumerate(tangents) if not isinstance(t, SymbolicZero)]
    return _chain(derivative, *primals), functools.reduce(operator.add, terms)


_chain = with_tangent(_product, _chain_jvp)


def partial_derivative(function: Derivative, i: int) -> Derivative:
    """The derivative of an elementwise `function` in its argument `i`."""

    def partial(*xs: jax.Array) -> jax.Array:
        def along(x: jax.Array) -> jax.Array:
            return function(*xs[:i], x, *xs[i + 1 :])

        return jax.jvp(along, (xs[i],), (jnp.ones_like(xs[i]),))[1]

    return partial


def _scale(t: jax.Array, d: jax.Array) -> jax.Array:
    """`t * d`, but zero where `t` is, as a linear map of `t` that JAX can transpose.

    A linear map cannot compare `t` with zero. So an infinite `d` becomes three huge finite factors,
    which keep a zero and overflow anything else, and NaN becomes the difference of two such.
    """
    finite, huge = jnp.isfinite(d), jnp.finfo(d.dtype).max
    boost = jnp.where(finite, 1, huge).astype(d.dtype)
    bounded = jnp.where(finite, d, jnp.where(d == -jnp.inf, -boost, boost))
    # Of a constant `d`, XLA would multiply the factors first.
    bounded, a, b = jax.lax.optimization_barrier((bounded, boost, boost))
    return t * bounded * a * b - jnp.where(jnp.isnan(d), t * a * b * a, 0)
