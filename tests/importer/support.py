"""Runs a model with TensorFlow and as an import, and compares values, gradients and variables."""

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import tensorflow as tf
from flax import nnx

from jgrads._src.jaxprs.walk import equations
from jgrads.flax import from_tensorflow
from tests.support.harness import quick_jit

v1 = tf.compat.v1


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_near(got, expected, tolerance=1e-4):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance / 10)


def total(library, outputs):
    floats = [y for y in jax.tree.leaves(outputs) if "float" in y.dtype.name]
    return sum(
        library.math.reduce_sum(library.sin(y)) if library is tf else jnp.sin(y).sum()
        for y in floats
    )


def by_tensorflow(function, x, *rest):
    """The outputs, and the gradient in `x` of the sum of their sines."""
    x, *rest = map(tf.constant, (x, *rest))
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = function(x, *rest)
        loss = total(tf, outputs)
    return jax.tree.map(np.asarray, (outputs, tf.convert_to_tensor(tape.gradient(loss, x))))


def with_gradient(model):
    def run(*inputs):
        outputs = model(*inputs)
        return total(jnp, outputs), outputs

    return lambda *inputs: jax.grad(run, has_aux=True)(*inputs)[::-1]


def assert_same(function, *inputs, eagerly=False):
    """Imports a `tf.function`, whose Python runs eagerly as the oracle. Returns the import."""
    model = from_tensorflow(function)
    expected = by_tensorflow(function.python_function, *inputs)
    run = with_gradient(model)
    assert_near((run if eagerly else quick_jit(run))(*inputs), expected)
    return model


def primitives(function, *inputs):
    return [
        eqn.primitive.name for eqn in equations(jax.make_jaxpr(lambda *x: function(*x))(*inputs))
    ]


def parameters(model):
    return {name: v for name, v in model.variables.items() if isinstance(v, nnx.Param)}


def only(outputs):
    """The one output, whether or not it comes in a dict, as a file's does."""
    (y,) = jax.tree.leaves(outputs)
    return y


def saved(model, folder):
    """Writes a Keras model as a SavedModel, in the way of its release, and returns the path."""
    path = folder / "saved"
    model.save(path) if isinstance(model, tf.Module) else model.export(path, verbose=False)
    return path


def checkpoint(folder, build):
    with v1_graph(build).as_default(), v1.Session() as session:
        session.run(v1.global_variables_initializer())
        return v1.train.Saver().save(session, str(folder / "model"))


def through_orbax(source, target, folder):
    """Saves the state of `source`, and restores it into `target`."""
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / "state", nnx.state(source))
        checkpointer.wait_until_finished()
        nnx.update(target, checkpointer.restore(folder / "state", nnx.state(target)))
    return target


def frozen(folder, build, text=False):
    """Writes the graph that `build()` makes with TF1's control flow, and returns its path."""
    graph = v1_graph(build)
    return tf.io.write_graph(graph, str(folder), "graph.pbtxt" if text else "graph.pb", text)


def v1_graph(build):
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            build()
    finally:
        v1.enable_control_flow_v2()
    return graph


def jitted(model, *inputs):
    return nnx.jit(lambda model, *inputs: model(*inputs))(model, *inputs)
