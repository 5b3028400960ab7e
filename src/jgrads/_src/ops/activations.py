"""Activations: the functions and their gradient ops."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import (
    FLOAT,
    REAL,
    DTypes,
    Tensor,
    coefficient,
    highest,
    operands,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.chain import Factored
from jgrads._src.autodiff.elementwise import elementwise
from jgrads._src.autodiff.rules import Differentiable, Unsaved, differentiable
from jgrads._src.ops import epilogues

Core = Differentiable[..., jax.Array]
Formula = Callable[[jax.Array], jax.Array]

_SELU_SCALE = 1.0507009873554804934
_SELU_ALPHA = 1.6732632423543772848


def _gradient_operands(dtypes: DTypes, **values: Tensor) -> tuple[jax.Array, jax.Array]:
    """The two operands of an activation's gradient op, which do not broadcast."""
    g, x = operands(dtypes, **values)
    first, second = values
    checks.shape(second, x, g.shape, f"that of `{first}`")
    return g, x


@op
def Relu(features: Tensor, name: str | None = None) -> jax.Array:
    """max(features, 0). NaN stays NaN.

    Gradient: g where features > 0, else 0.

    Kinks: The derivative at 0 is 0.
    """
    (x,) = operands(REAL, features=features)
    return epilogues.activated(x, "relu", lambda: rectify(x, ceiling=None))


@op
def Relu6(features: Tensor, name: str | None = None) -> jax.Array:
    """min(max(features, 0), 6). NaN stays NaN.

    Gradient: g where 0 < features < 6, else 0.

    Kinks: The derivative at 0 and at 6 is 0.
    """
    (x,) = operands(REAL, features=features)
    return epilogues.activated(x, "relu6", lambda: rectify(x, ceiling=6))


@op
def ReluGrad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """`gradients` where features > 0, else 0. `features` is Relu's input or its output.

    Gradient: ∂gradients = ReluGrad(g, features), and ∂features = 0.

    Kinks: A feature of 0 passes nothing.
    """
    return gate(*_gradient_operands(REAL, gradients=gradients, features=features), ceiling=None)


@op
def Relu6Grad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """`gradients` where 0 < features < 6, else 0. `features` is Relu6's input or its output.

    Gradient: ∂gradients = Relu6Grad(g, features), and ∂features = 0.

    Kinks: A feature of 0 or 6 passes nothing.
    """
    return gate(*_gradient_operands(REAL, gradients=gradients, features=features), ceiling=6)


@differentiable
def rectify(x: jax.Array, *, ceiling: int | None) -> jax.Array:
    # Unlike `where`, `clamp` has one array operand, so XLA computes it again for the backward pass
    # and need not keep its result.
    return jax.lax.clamp(np.zeros((), x.dtype), x, np.array(ceiling or highest(x.dtype), x.dtype))


@rectify.gradient
def _rectify_gradient(
    g: jax.Array, y: jax.Array, _x: Unsaved, *, ceiling: int | None
) -> tuple[jax.Array]:
    return (gate(g, y, ceiling=ceiling),)


@differentiable
def gate(g: jax.Array, x: jax.Array, *, ceiling: int | None) -> jax.Array:
    closed = x <= 0 if ceiling is None else (x <= 0) | (x >= ceiling)
    # Where x is NaN the result is g·0, as in TensorFlow, so a NaN in `g` still shows.
    return jnp.where(closed, 0, jnp.where(x != x, g * 0, g))


@gate.gradient
def _gate_gradient(
    g: jax.Array, _y: Unsaved, _g: Unsaved, x: jax.Array, *, ceiling: int | None
) -> tuple[jax.Array, None]:
    return gate(g, x, ceiling=ceiling), None


@op
def LeakyRelu(features: Tensor, alpha: float = 0.2, name: str | None = None) -> jax.Array:
    """`features` where they are positive, else alpha·features.

    Gradient: g where features > 0, else alpha·g.

    Kinks: The derivative at 0 is `alpha`.
    """
    (x,) = operands(FLOAT, features=features)
    return _leak(x, x, coefficient(checks.number("alpha", alpha), x))


@op
def LeakyReluGrad(
    gradients: Tensor, features: Tensor, alpha: float = 0.2, name: str | None = None
) -> jax.Array:
    """`gradients` where features > 0, else alpha·gradients. `features` is LeakyRelu's input.

    Gradient: ∂gradients = LeakyReluGrad(g, features), and ∂features = 0.

    Kinks: A feature of 0 counts as negative.
    """
    g, x = _gradient_operands(FLOAT, gradients=gradients, features=features)
    return _leak(g, x, coefficient(checks.number("alpha", alpha), x))


@differentiable
def _leak(g: jax.Array, x: jax.Array, alpha: jax.Array) -> jax.Array:
    return jnp.where(x > 0, g, (widen(g) * alpha).astype(g.dtype))


@_leak.gradient
def _leak_gradient(
    g: jax.Array, _y: Unsaved, _g: Unsaved, x: jax.Array, alpha: jax.Array
) -> tuple[jax.Array, None, None]:
    return _leak(g, x, alpha), None, None


@op
def Elu(features: Tensor, name: str | None = None) -> jax.Array:
    """eˣ − 1 for x < 0, else x.

    Gradient: g·eˣ for x < 0, else g. It is computed from x, so it stays accurate where the output
    has rounded to −1.

    Kinks: At 0, derivatives of every order are those from the left: 1.
    """
    return _elu(*operands(FLOAT, features=features))


@op
def EluGrad(gradients: Tensor, outputs: Tensor, name: str | None = None) -> jax.Array:
    """gradients·(outputs + 1) where Elu's `outputs` are negative, else `gradients`.

    Gradient: ∂gradients = EluGrad(g, outputs). ∂outputs = g·gradients where they are negative, else
    0.

    Kinks: An output of 0 counts as positive.
    """
    return _elu_grad(*_gradient_operands(FLOAT, gradients=gradients, outputs=outputs))


@op
def Selu(features: Tensor, name: str | None = None) -> jax.Array:
    """λα(eˣ − 1) for x < 0, else λx, where λ ≈ 1.0507 and α ≈ 1.6733.

    Gradient: g·λα·eˣ for x < 0, else λ·g. It is computed from x, so it stays accurate where the
    output has rounded to −λα.

    Kinks: At 0, derivatives of every order are those from the right, so the first is λ.
    """
    return _selu(*operands(FLOAT, features=features))


@op
def SeluGrad(gradients: Tensor, outputs: Tensor, name: str | None = None) -> jax.Array:
    """gradients·(outputs + λα) where Selu's `outputs` are negative, else λ·gradients.

    Gradient: ∂gradients = SeluGrad(g, outputs). ∂outputs = g·gradients where they are negative,
    else 0.

    Kinks: An output of 0 counts as positive.
    """
    return _selu_grad(*_gradient_operands(FLOAT, gradients=gradients, outputs=outputs))


def _exponential_unit(left: float, right: float, is_linear: Formula) -> tuple[Core, Core]:
    """right·x where `is_linear`, else left·(eˣ − 1); and its gradient op, which reads outputs."""

    def exponent(x: jax.Array) -> jax.Array:
        return jnp.where(is_linear(x), 0, x)

    def exponential_unit(x: jax.Array) -> jax.Array:
        return jnp.where(is_linear(x), right * x, left * jnp.expm1(exponent(x)))

    def slope(x: jax.Array) -> jax.Array:
        return jnp.where(is_linear(x), right, left * jnp.exp(exponent(x)))

    def slope_at_output(y: jax.Array) -> jax.Array:
        return jnp.where(y < 0, y + left, right)

    return elementwise(exponential_unit, slope), _gradient_core(slope_at_output)


def _gradient_core(slope: Formula) -> Core:
    """g·slope(x), for a `slope` that JAX's forward mode differentiates rightly."""

    def gradient(g: jax.Array, x: jax.Array) -> jax.Array:
        return g * slope(x)

    return elementwise(
        gradient,
        lambda g, x: slope(x),
        lambda g, x: g * jax.jvp(slope, (x,), (jnp.ones_like(x),))[1],
    )


_elu, _elu_grad = _exponential_unit(1.0, 1.0, lambda x: x > 0)
_selu, _selu_grad = _exponential_unit(_SELU_SCALE * _SELU_ALPHA, _SELU_SCALE, lambda x: x >= 0)


@op
def Softplus(features: Tensor, name: str | None = None) -> jax.Array:
    """log(1 + eˣ). It and its derivatives of every order are accurate in both tails.

    Gradient: g / (1 + e⁻ˣ).
    """
    return _softplus(*operands(FLOAT, features=features))


@op
def SoftplusGrad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """gradients / (1 + e⁻ˣ), where x is `features`, Softplus's input.

    Gradient: ∂gradients = SoftplusGrad(g, x), and ∂features = g·gradients / (4·cosh²(x / 2)).
    """
    return _softplus_grad(*_gradient_operands(FLOAT, gradients=gradients, features=features))


def decay(x: jax.Array) -> jax.Array:
    """exp(−|x|). It differentiates as eˣ at 0, so a formula that branches on x > 0 is smooth."""
    return jnp.exp(jnp.where(x > 0, -x, x))


def _log1p_exp(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, x, 0) + jnp.log1p(decay(x))


def _logistic(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, 1, decay(x)) / (1 + decay(x))


_softplus, _softplus_grad = elementwise(_log1p_exp, _logistic), _gradient_core(_logistic)


@op
def Softsign(features: Tensor, name: str | None = None) -> jax.Array:
    """x / (1 + |x|), and ±1 at ±inf.

    Gradient: g / (1 + |x|)².

    Kinks: At 0 the derivative is 1, and all higher ones are 0.
    """
    return _softsign(*operands(FLOAT, features=features))


@op
def SoftsignGrad(gradients: Tensor, features: Tensor, name: str | None = None) -> jax.Array:
    """gradients / (1 + |x|)², where x is `features`, Softsign's input.

    Gradient: ∂gradients = SoftsignGrad(g, x), and ∂features = −2·g·gradients·sign(x) / (1 + |x|)³.

    Kinks: At x = 0, ∂features is 0.
    """
    return _softsign_grad(*_gradient_operands(FLOAT, gradients=gradients, features=features))


def _magnitude(x: jax.Array) -> jax.Array:
    """|x|, with derivative 0 at 0, where that of `jnp.abs` is 1."""
    return x * jnp.sign(x)


def _squash(x: jax.Array) -> jax.Array:
    # The quotient rounds to ±1 long before this bound, and infinities would make it NaN.
    x = jnp.clip(x, -(2.0**60), 2.0**60)
    return x / (1 + _magnitude(x))


def _squash_slope(x: jax.Array) -> jax.Array:
    return (1 + _magnitude(x)) ** -2


_softsign = elementwise(_squash, Factored(_squash_slope, lambda x: (1 / (1 + abs(x)),) * 2))
_softsign_grad = _gradient_core(_squash_slope)
