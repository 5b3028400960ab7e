"""Activation functions and their gradient ops."""

from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src import checks
from jgrads._src.checks import op
from jgrads._src.dtypes import REAL, Tensor, operands
from jgrads._src.op import differentiable, transparent


def _gradient_operands(**values: Tensor) -> tuple[jax.Array, jax.Array]:
    """The two operands of an activation's gradient op, which do not broadcast."""
    g, x = operands(REAL, **values)
    first, second = values
    checks.shape(second, x, g.shape, f"that of `{first}`")
    return g, x


@op
def Relu(features: Tensor, name: str | None = None) -> jax.Array:
    """max(features, 0). The derivative at 0 is 0, and NaN stays NaN."""
    return _rectify(*operands(REAL, features=features), ceiling=None)


@op
def Relu6(features: Tensor, name: str | None = None) -> jax.Array:
    """min(max(features, 0), 6). The derivative at 0 and at 6 is 0, and NaN stays NaN."""
    return _rectify(*operands(REAL, features=features), ceiling=6)


@op
def ReluGrad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """`gradients` where features > 0, else 0. `features` is Relu's input or its output."""
    return _gate(*_gradient_operands(gradients=gradients, features=features), ceiling=None)


@op
def Relu6Grad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """`gradients` where 0 < features < 6, else 0. `features` is Relu6's input or its output."""
    return _gate(*_gradient_operands(gradients=gradients, features=features), ceiling=6)


@differentiable
def _rectify(x: jax.Array, *, ceiling: int | None) -> jax.Array:
    # Unlike `maximum`, which splits a tie, a selection has derivative 0 at the kink.
    y = jnp.where(x <= 0, 0, x)
    return y if ceiling is None else jnp.where(x >= ceiling, ceiling, y)


@_rectify.gradient
def _rectify_gradient(
    g: jax.Array, y: jax.Array, _x: Any, *, ceiling: int | None
) -> tuple[jax.Array]:
    return (_gate(g, y, ceiling=ceiling),)


@transparent
def _gate(g: jax.Array, x: jax.Array, *, ceiling: int | None) -> jax.Array:
    closed = x <= 0 if ceiling is None else (x <= 0) | (x >= ceiling)
    # Where x is NaN the result is g·0, as in TensorFlow, so a NaN in `g` still shows.
    return jnp.where(closed, 0, jnp.where(x != x, g * 0, g))


@_gate.gradient
def _gate_gradient(
    g: jax.Array, _y: Any, _g: Any, x: jax.Array, *, ceiling: int | None
) -> tuple[jax.Array, None]:
    return _gate(g, x, ceiling=ceiling), None
