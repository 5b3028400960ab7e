"""A file's constraints follow each step, or the next gradient is an error. No test needs Keras."""

import functools
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jgrads.flax import Dense, apply_constraints, freeze, from_keras, to_keras, unfreeze
from tests.keras.files import layer, normal, sequential, write_h5
from tests.keras.support import assert_close, load_converted, predict
from tests.support.harness import raises_when_run
from tests.support.steps import step_with_parameters_apart

X, KERNEL = normal(6, 3), normal(3, 2)


@pytest.fixture
def path(tmp_path):
    """The constraint moves the kernel each time, so that it shows if it is applied twice."""
    rule = {"class_name": "MinMaxNorm", "config": {"min_value": 0, "max_value": 0.1, "rate": 0.5}}
    options = {"use_bias": False, "batch_input_shape": [None, 3], "kernel_constraint": rule}
    config = sequential(layer("Dense", "d", units=2, **options))
    return write_h5(tmp_path / "model.h5", config, {"d": {"d/kernel:0": KERNEL}})


def after_steps(count):
    w = KERNEL.astype(float)
    for _ in range(count):
        w = w - X.T @ np.cos(X @ w) / 2
        norms = np.linalg.norm(w, axis=0)
        w = w * (np.minimum(norms, 0.1) + norms) / 2 / norms
    return w


def sines(model):
    return jnp.sin(model(X)).sum()


def step(model, optimizer, grad=nnx.grad, applies=False):
    optimizer.update(model, grad(sines)(model))
    if applies:
        apply_constraints(model)
    return model, optimizer


STEPS = {
    "eager": step,
    "jax.jit": jax.jit(functools.partial(step, grad=jax.grad)),
    "also by hand": nnx.jit(functools.partial(step, applies=True)),
}
MODELS = {
    "converted": lambda path: load_converted(path, path.parent / "out"),
    "pickled": lambda path: pickle.loads(pickle.dumps(from_keras(path))),
    "cut": lambda path: from_keras(path).cut("d"),
    "one layer": lambda path: from_keras(path).d,
    "unfrozen": lambda path: unfreeze(freeze(from_keras(path))),
}


@pytest.mark.sample(0.3)
@pytest.mark.parametrize("way", [*STEPS, *MODELS])
def test_the_weights_right_after_a_step(path, way):
    model, advance = MODELS.get(way, from_keras)(path), STEPS.get(way, nnx.jit(step))
    assert_close(predict(model, X), X @ KERNEL)  # It breaks the constraint until its first step.
    optimizer = nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param)
    for _ in range(3):
        model, optimizer = advance(model, optimizer)
    assert_close(jax.jit(lambda x: model(x))(X), X @ after_steps(3))
    assert_close(nnx.state(model, nnx.Param), after_steps(3))


def test_stored_weights_come_back_as_they_were(path, tmp_path):
    model, fresh = from_keras(path), from_keras(path)
    step(model, nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param))
    to_keras(model, path, tmp_path / "trained.h5")
    nnx.update(fresh, *nnx.state(model, nnx.Param, ...))
    for one in (fresh, from_keras(tmp_path / "trained.h5")):
        assert_close(predict(one, X), X @ after_steps(1))


def test_a_loop_that_keeps_the_parameters_apart(path):
    graph, *start = nnx.split(from_keras(path), nnx.Param, ...)
    advance = step_with_parameters_apart(graph, sines, apply_constraints)
    assert_close(advance(*advance(*start, True), True)[0], after_steps(2))
    with raises_when_run(r"must have had its constraint.*`apply_constraints\(\)`"):
        jax.block_until_ready(advance(*advance(*start, False), False))


@pytest.mark.parametrize("names", [["kernel"], ["kernel", "weights_checksums"]], ids="+".join)
def test_a_weight_that_is_replaced_by_a_copy_keeps_its_constraint(path, names):
    model = from_keras(path)
    for name in names:
        setattr(model.d, name, jax.tree.map(jnp.array, getattr(model.d, name)))
    assert_close(predict(model, X), X @ KERNEL)
    step(model, nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param))
    assert_close(nnx.jit(lambda model: model(X))(model), X @ after_steps(1))


def test_a_weight_that_leaves_its_layer_is_refused(path):
    other = Dense(3, 2, rngs=nnx.Rngs(0))
    other.kernel = from_keras(path).d.kernel
    with pytest.raises(ValueError, match="moved out of its layer"):
        predict(other, X)
    with pytest.raises(ValueError, match="`kernal` must be a weight"):
        other.constrain(kernal=abs)
