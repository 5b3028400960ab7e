"""The elementary unary ops' exact values and derivatives."""

import jax
import jax.numpy as jnp
import mpmath as mp

from tests.accuracy.points import line
from tests.accuracy.sweep import unary


def flat(x):
    return 0


def one_minus_square(x):
    return (1 - x) * (1 + x)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


POSITIVE = line(0, edges=(1,))
UNIT = line(-1, 1, edges=(-1, 1))
STEPS = line(edges=(-2.5, -1, -0.5, 0.5, 1, 1.5, 2.5))
WAVES = line(edges=[float(k * mp.pi / 2) for k in (-1, 1, 2, 3, 200)])

UNARY = [
    unary("Abs", abs, mp.sign, jax=jnp.abs),
    unary("Neg", lambda x: -x, lambda x: -1, jax=jnp.negative),
    unary("Inv", lambda x: 1 / x, lambda x: -1 / x**2, jax=jnp.reciprocal),
    unary("Reciprocal", lambda x: 1 / x, lambda x: -1 / x**2, jax=jnp.reciprocal),
    unary("Square", lambda x: x * x, lambda x: 2 * x, jax=jnp.square),
    unary("Sqrt", mp.sqrt, lambda x: 0.5 / mp.sqrt(x), POSITIVE, jnp.sqrt),
    unary("Rsqrt", lambda x: x**-0.5, lambda x: -0.5 * x**-1.5, POSITIVE, jax.lax.rsqrt),
    unary("Exp", mp.exp, mp.exp, jax=jnp.exp),
    unary("Expm1", mp.expm1, mp.exp, jax=jnp.expm1),
    unary("Log", mp.log, lambda x: 1 / x, POSITIVE, jnp.log),
    unary("Log1p", mp.log1p, lambda x: 1 / (1 + x), line(-1, edges=(-1,)), jnp.log1p),
    unary("Sinh", mp.sinh, mp.cosh, jax=jnp.sinh),
    unary("Cosh", mp.cosh, mp.sinh, jax=jnp.cosh),
    unary("Tanh", mp.tanh, lambda x: mp.sech(x) ** 2, jax=jnp.tanh),
    unary("Asinh", mp.asinh, lambda x: (1 + x * x) ** -0.5, jax=jnp.arcsinh),
    unary(
        "Acosh",
        mp.acosh,
        lambda x: (-one_minus_square(x)) ** -0.5,
        line(1, edges=(1,)),
        jnp.arccosh,
    ),
    unary("Atanh", mp.atanh, lambda x: 1 / one_minus_square(x), UNIT, jnp.arctanh),
    unary("Sigmoid", sigmoid, lambda x: sigmoid(x) * sigmoid(-x), jax=jax.nn.sigmoid),
    unary("Sign", mp.sign, flat, jax=jnp.sign),
    unary("Sin", mp.sin, mp.cos, WAVES, jnp.sin),
    unary("Cos", mp.cos, lambda x: -mp.sin(x), WAVES, jnp.cos),
    unary("Tan", mp.tan, lambda x: mp.sec(x) ** 2, WAVES, jnp.tan),
    unary("Asin", mp.asin, lambda x: one_minus_square(x) ** -0.5, UNIT, jnp.arcsin),
    unary("Acos", mp.acos, lambda x: -(one_minus_square(x) ** -0.5), UNIT, jnp.arccos),
    unary("Atan", mp.atan, lambda x: 1 / (1 + x * x), jax=jnp.arctan),
    unary("Floor", mp.floor, flat, STEPS, jnp.floor),
    unary("Ceil", mp.ceil, flat, STEPS, jnp.ceil),
    unary("Round", mp.nint, flat, STEPS, jnp.round),
    unary("Rint", mp.nint, flat, STEPS, jnp.rint),
]
