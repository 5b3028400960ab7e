"""`accelerate` on models of Flax Linen, Flax NNX, Equinox and Keras."""

import os
import subprocess
import sys

import equinox as eqx
import jax
import optax
import pytest
from flax import linen, nnx

from jgrads import accelerate
from tests.accelerate.support import native_ops
from tests.support.case import normal
from tests.support.harness import assert_close, quick_jit

X = normal(2, 4, 4, 2)


class Linen(linen.Module):
    @linen.compact
    def __call__(self, x, train):
        x = linen.Conv(2, (2, 2), feature_group_count=2, use_bias=False)(x)
        return linen.max_pool(linen.BatchNorm(not train)(x), (2, 2), (2, 2))


def test_linen():
    variables = quick_jit(lambda: Linen().init(jax.random.key(0), X, False))()

    def step(apply):
        def loss(variables):
            y, updates = apply(variables, X, train=True, mutable=["batch_stats"])
            return (y**3).sum(), updates

        return jax.grad(loss, has_aux=True)

    fast = step(accelerate(Linen().apply))
    assert_close(quick_jit(fast)(variables), quick_jit(step(Linen().apply))(variables))
    assert not native_ops(fast, variables)


class Stateful(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.conv = nnx.Conv(2, 2, (2, 2), feature_group_count=2, use_bias=False, rngs=rngs)
        self.norm, self.drop = nnx.BatchNorm(2, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x):
        y = self.drop(self.norm(self.conv(x)))
        self.sow(nnx.Intermediate, "seen", y.mean())
        return y

    def loss(self):
        return (self(X) ** 3).sum()


def train_step(model, optimizer, loss=Stateful.loss):
    optimizer.update(model, nnx.grad(loss)(model))


@pytest.mark.sample(0.25)
@pytest.mark.parametrize(
    "step",
    [
        accelerate(train_step),
        lambda *nodes: train_step(*nodes, loss=accelerate(Stateful.loss)),
        lambda *nodes: train_step(*nodes, loss=lambda model: accelerate(model.loss)()),
        lambda *nodes: train_step(*nodes, loss=lambda model: (accelerate(model)(X) ** 3).sum()),
    ],
    ids=["step", "function", "method", "module"],
)
def test_nnx_updates_weights_statistics_and_random_streams(step):
    def trained(step):
        model = Stateful()
        optimizer = nnx.Optimizer(model, optax.sgd(0.1, 0.9), wrt=nnx.Param)
        nnx.jit(step)(model, optimizer)
        return nnx.state((model, optimizer), nnx.Not(nnx.RngKey))

    got, expected = trained(step), trained(train_step)
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    assert_close(got, expected)


def test_an_nnx_module_that_does_not_change_may_be_closed_over():
    model = Stateful().conv
    assert_close(jax.jit(accelerate(model))(X), model(X))


class Tied(nnx.Module):
    def __init__(self):
        self.first = self.second = nnx.Variable(jax.numpy.zeros(()))


def test_nnx_modules_that_are_returned_keep_their_identity_and_shared_variables():
    def count(model, x):
        model.first[...] += x
        return model, x

    model = accelerate(Tied)()
    assert model.first is model.second
    assert nnx.scan(accelerate(count))(model, jax.numpy.arange(3.0))[0] is model
    assert model.second[...] == 3


def test_nnx_modules_keep_changes_to_their_structure():
    def change(model, other):
        model.eval()
        model.norm.scale, model.norm.bias = model.norm.bias, model.norm.scale
        model.tied, other.first = Tied(), model.conv.kernel
        del other.second
        return nnx.List([model.norm])

    model, other = Stateful(), Tied()
    norm, scale = model.norm, model.norm.scale
    assert accelerate(change)(model, other)[0] is model.norm is norm
    assert model.drop.deterministic
    assert norm.bias is scale
    assert other.first is model.conv.kernel
    assert model.tied.first is model.tied.second
    assert not hasattr(other, "second")


def test_nnx_modes_change_under_jit_beside_a_module_that_is_closed_over():
    frozen, model = Stateful().conv, Stateful()
    step = accelerate(lambda frozen, model: (model.eval(), frozen(X))[1])
    assert_close(nnx.jit(lambda model: step(frozen, model))(model), frozen(X))
    assert model.norm.use_running_average


def test_an_nnx_variable_may_grow():
    seen = nnx.Intermediate((1,))
    accelerate(lambda seen: seen.set_value((*seen.get_value(), 2)))(seen)
    assert seen.get_value() == (1, 2)


def test_equinox():
    conv = eqx.nn.Conv2d(2, 2, 2, groups=2, key=jax.random.key(0))
    model = eqx.nn.Sequential([conv, eqx.nn.Lambda(jax.nn.relu), eqx.nn.MaxPool2d(2)])

    def loss(model, x):
        return (jax.vmap(model)(x) ** 3).sum()

    x = X.transpose(0, 3, 1, 2)
    got, expected = (eqx.filter_jit(eqx.filter_grad(f))(model, x) for f in (accelerate(loss), loss))
    assert_close(got, expected)
    assert not native_ops(lambda x: eqx.filter_grad(accelerate(loss))(model, x), x)


KERAS = """
import keras, numpy as np, jgrads

def trained(lines):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential([
        keras.Input((6, 6, 2)), layers.Conv2D(3, 1), layers.DepthwiseConv2D(3, 2, "same"),
        layers.BatchNormalization(), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(1),
    ])
    model.compile("sgd", "mse")
    if lines is not None:
        model.train_step = jgrads.accelerate(model.train_step, log=lines.append)
        model.predict_step = jgrads.accelerate(model.predict_step)
    x = np.random.default_rng(0).standard_normal((8, 6, 6, 2), np.float32)
    model.fit(x, x[:, 0, 0, :1], batch_size=4, shuffle=False, verbose=0)
    return [*model.get_weights(), model.predict(x, verbose=0)]

lines = []
for got, expected in zip(trained(lines), trained(None), strict=True):
    np.testing.assert_allclose(got, expected, atol=1e-5)
assert {"depthwise forward", "depthwise input gradient", "depthwise filter gradient"} <= {
    line.rpartition(": ")[2] for line in lines
}, lines
"""


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_keras_fit():
    """In a process of its own, since Keras chooses its backend once."""
    subprocess.run(
        [sys.executable, "-c", KERAS], check=True, env=os.environ | {"KERAS_BACKEND": "jax"}
    )
