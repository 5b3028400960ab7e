"""Norms that other libraries spell out get native kernels. What only looks like one does not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen
from jax import lax

from jgrads import accelerate
from tests.kernels.simd.guarded import needs_kernels
from tests.kernels.simd.test_choice import TRANSFORMS, assert_close, kernels, lowered

pytestmark = needs_kernels
# The batch is as long as the channels, so that a vector on the wrong axis would still broadcast.
X, V = (np.random.default_rng(0).standard_normal(s, np.float32) for s in [(32, 3, 32), (32,)])


def as_keras(x, v, axes=(0, 1), ddof=0):
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True, ddof=ddof)
    gain = lax.rsqrt(variance + 1e-3) * v.reshape(1, 1, -1)
    return x * gain + (-mean * gain + (1 - v))


def centred(x, mean, variance, v=1.0):
    return (x - mean) * (v * lax.rsqrt(variance + 1e-3))


def flax_batch_norm(x, v):
    variables = {"params": {"scale": v, "bias": -v}, "batch_stats": {"mean": v, "var": v}}
    y, state = linen.BatchNorm(False, momentum=0.5).apply(variables, x, mutable=["batch_stats"])
    return linen.relu(y) + sum(state["batch_stats"].values())


@jax.custom_jvp
def relu(x):
    """Not JAX's: its gradient passes straight through."""
    return jnp.maximum(x, 0)


relu.defjvp(lambda xs, ts: (relu(*xs), ts[0]))


def column_moments(x):
    return x.mean((0, 1)), x.var((0, 1))


NORMS = {
    "Keras's, with relu6": (lambda x, v: jax.nn.relu6(as_keras(x, 3 * v)), "batch_norm"),
    "Keras's, by rows, with silu": (lambda x, v: jax.nn.silu(as_keras(x, v, (2,))), "layer_norm"),
    "Flax's batch norm": (flax_batch_norm, "batch_norm"),
    "Flax's layer norm": (
        lambda x, v: linen.LayerNorm().apply({"params": {"scale": v, "bias": -v}}, x),
        "layer_norm",
    ),
    "plain, with a shortcut": (lambda x, v: centred(x, *column_moments(x), v) + x, "batch_norm"),
    "inside jit, with a user's relu": (jax.jit(lambda x, v: relu(as_keras(x, v))), "batch_norm"),
    "an unbiased variance": (lambda x, v: as_keras(x, v, ddof=1), None),
    "another array's moments": (lambda x, v: centred(x, *column_moments(x * v), v), None),
    "another array's variance": (
        lambda x, v: centred(x, x.mean((0, 1)), (x * v).var((0, 1)), v),
        None,
    ),
    "frozen moments": (lambda x, v: centred(x, *lax.stop_gradient(column_moments(x)), v), None),
    "a sum for a mean": (lambda x, v: centred(x, x.sum((0, 1)) / 7, x.var((0, 1)), v), None),
    "a mean on another axis": (
        lambda x, v: centred(x, x.mean((0, 1))[:, None, None], x.var((0, 1)), v),
        None,
    ),
    "a variance on another axis": (
        lambda x, v: centred(x, x.mean((0, 1)), x.var((0, 1))[:, None, None], v[:, None, None]),
        None,
    ),
    "a scale on another axis": (
        lambda x, v: centred(x, *column_moments(x), v[:, None, None]),
        None,
    ),
}


def loss_of(norm):
    return lambda x, v: jnp.sin(norm(x, v)).sum()


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_keeps_its_value_and_gradient(name):
    norm, kernel = NORMS[name]
    ours, theirs = (jax.value_and_grad(loss_of(f), (0, 1)) for f in (accelerate(norm), norm))
    found = {name for name in kernels(lowered(ours, X, V)) if "moments" not in name}
    assert found == ({kernel, f"{kernel}_gradient"} if kernel else set())
    assert_close(jax.jit(ours)(X, V), jax.jit(theirs)(X, V))


def test_the_moments_and_the_activation_take_no_pass_of_their_own():
    text = jax.jit(accelerate(flax_batch_norm)).lower(X, V).compile().as_text()
    assert text.count('custom_call_target="jgrads_') == 2
    assert " reduce(" not in text and " maximum(" not in text


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.sample(0.2)
def test_a_transform_outside_or_inside(name, inside):
    f, change = loss_of(flax_batch_norm), TRANSFORMS[name]
    ours = accelerate(change(f)) if inside else change(accelerate(f))
    assert_close(jax.jit(ours)(X, V), jax.jit(change(f))(X, V))
