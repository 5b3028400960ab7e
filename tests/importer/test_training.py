"""Modes, frozen layers, losses and constraints are Keras's, live and from files."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jgrads.flax import freeze, from_tensorflow
from tests.support.harness import raises_when_run
from tests.support.steps import step_with_parameters_apart

tf = pytest.importorskip("tensorflow")
from tests.importer.support import (  # noqa: E402
    assert_near,
    checkpoint,
    frozen,
    normal,
    only,
    parameters,
    saved,
    through_orbax,
    v1,
)

X = normal(6, 3)


def normed(k, shape=(3,), **options):
    norm = k.layers.BatchNormalization
    layers = k.layers.Dense(4, name="stem"), norm(momentum=0.5, name="low", **options)
    base = k.Sequential([k.Input(shape), *layers], name="base")
    head = k.layers.Dense(2, name="head"), norm(momentum=0.5, name="high")
    return k.Sequential([k.Input(shape, name="x"), base, *head])


def statistics(model):
    return {name: np.array(v[...]) for name, v in model.variables.items() if "moving" in name}


@pytest.mark.sample(0.3)
@pytest.mark.parametrize("trainable", [["head", "high"], lambda name: "h" in name.split("/")[-2]])
@pytest.mark.parametrize(
    ("library", "is_file", "shape", "options"),
    [
        ("keras", False, (3,), {}),
        ("keras", False, (2, 2, 3), {"scale": False, "center": False}),
        ("keras", False, (3,), {"synchronized": True}),
        ("keras", False, (3,), {"dtype": "mixed_bfloat16"}),
        ("tf_keras", False, (3,), {}),
        ("tf_keras", False, (2, 2, 3), {}),
        ("tf_keras", False, (2, 3), {"axis": [1, 2]}),
        ("tf_keras", True, (3,), {}),
        ("tf_keras", True, (2, 2, 3), {"scale": False}),
    ],
)
def test_a_norm_that_is_not_trained_is_frozen(
    library, is_file, shape, options, trainable, tmp_path
):
    original, x = normed(pytest.importorskip(library), shape, **options), 2 + normal(6, *shape)
    original(x, training=True)
    model = from_tensorflow(saved(original, tmp_path) if is_file else original, trainable=trainable)
    assert len(parameters(model)) == 4
    original.get_layer("base").trainable = False
    tolerance = 0.1 if "dtype" in options else 1e-3
    assert_near(only(model(x, training=True)), original(x, training=True).numpy(), tolerance)
    assert_near(only(model(x)), original(x).numpy(), tolerance)


def test_a_frozen_norm_of_tf1(tmp_path):
    legacy = pytest.importorskip("tf_keras.src.legacy_tf_layers.normalization")

    def build():
        x, flag = (
            v1.placeholder(tf.float32, [None, 1, 1, 3], "x"),
            v1.placeholder(bool, [], "train"),
        )
        for name, is_fused in (("fused", True), ("plain", False)):
            layer = legacy.BatchNormalization(fused=is_fused, name=name)
            x = layer(x, training=flag)
        tf.identity(x, "y")

    path, x = checkpoint(tmp_path, build), X[:, None, None] + 2
    model = from_tensorflow(path, inputs="x", outputs="y", trainable=False)
    before = statistics(model)
    assert_near(model(x, training=True), {"y": x / 1.001})
    assert_near(statistics(model), before)


def test_a_norm_that_cannot_be_frozen_is_refused(k2):
    model = from_tensorflow(normed(k2, renorm=True), trainable=False)
    with pytest.raises(ValueError, match="Freeze the layer in Keras"):
        model(X, training=True)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("name", ["base", "low", "low/batchnorm/add_1"])
def test_named_ends_keep_the_mode_and_their_own_updates(k2, is_file, name, tmp_path):
    original = normed(k2)
    source = saved(original, tmp_path) if is_file else original
    lower, upper = from_tensorflow(source, outputs=name), from_tensorflow(source, inputs=name)
    before = statistics(from_tensorflow(source))
    hidden = lower(X, training=True)[name]
    assert_near(only(upper(hidden, training=True)), original(X, training=True).numpy(), 1e-3)
    after = statistics(from_tensorflow(original))
    for model, layer in ((lower, "low"), (upper, "high")):
        got = statistics(model)
        assert f"{layer}/moving_mean" in got
        assert_near(got, {key: (after if layer in key else before)[key] for key in got})


def test_a_tensor_of_one_mode_is_refused_in_the_other(k2, tmp_path):
    path = saved(normed(k2), tmp_path)
    names = nnx.view(from_tensorflow(path), deterministic=False).tensor_names()
    name = next(name for name in names if name.endswith("moments/mean:0"))
    model = from_tensorflow(path, outputs=name)
    assert model(X, training=True)[name].shape == (1, 4)
    with pytest.raises(ValueError, match="in inference mode, the file has no tensor"):
        model(X)


@pytest.mark.parametrize("layer", ["Dropout", "BatchNormalization"])
def test_an_export_that_lacks_training_refuses_it(k, layer, tmp_path):
    layer = k.layers.Dropout(0.5) if layer == "Dropout" else k.layers.BatchNormalization()
    k.Sequential([k.Input((3,)), layer]).export(str(tmp_path))
    model = from_tensorflow(tmp_path)
    with pytest.raises(ValueError, match="this signature holds only inference"):
        model(X, training=True)
    with pytest.raises(ValueError, match="`losses` is not known"):
        _ = model.losses


@pytest.mark.sample(0.4)
@pytest.mark.parametrize("kind", ["plain", "recurrent", "sampling", "loaded"])
def test_inference_never_passes_for_training(k3, kind, tmp_path):
    layers, spec = k3.layers, (2, 3)
    noise = layers.Lambda(lambda x: x + tf.random.normal([3]), spec)
    stack = {
        "plain": [layers.Dense(2), layers.Dropout(0.5)],
        "recurrent": [layers.SimpleRNN(2, dropout=0.5)],  # this advances its seed in inference too
        "sampling": [noise, layers.BatchNormalization()],
        "loaded": [layers.BatchNormalization()],
    }[kind]
    original, path = k3.Sequential([k3.Input(spec, name="x"), *stack]), str(tmp_path)
    tf.saved_model.save(original, path) if kind == "plain" else original.export(path, verbose=False)
    if kind == "loaded":
        model = from_tensorflow(tf.saved_model.load(path), signature="serve")
    else:
        model = from_tensorflow(path)
    model(X.reshape(3, 2, 3))
    with pytest.raises(ValueError, match="this signature holds only inference"):
        model(X.reshape(3, 2, 3), training=True)


@pytest.mark.parametrize("wrapper", ["function", "method", "keywords", "signature"])
def test_the_mode_passes_through_wrappers(k, wrapper):
    layer = k.Sequential([k.Input((3,)), k.layers.GaussianNoise(1.0)])
    source = {
        "function": tf.function(layer),
        "method": layer.__call__,
        "keywords": tf.function(lambda x, **options: layer(x, **options)),
        "signature": tf.function(
            lambda x, training=False: layer(x, training=training), [tf.TensorSpec([None, 3])]
        ),
    }[wrapper]
    model = from_tensorflow(source)
    assert (model(X) == X).all()
    model.train()
    assert (model(X) != X).all()


def test_an_update_of_tf1_that_lacks_an_input_is_refused_but_not_another_networks(tmp_path):
    def build():
        for name in "xz":
            x = v1.placeholder(tf.float32, [3], name)
            mean = v1.get_variable(f"{name}_mean", initializer=0.0, trainable=False)
            rate = v1.placeholder(tf.float32, [], f"{name}_rate")
            v1.add_to_collection("update_ops", mean.assign_add(rate * x[0]))
            tf.subtract(x, mean, f"{name}_out")

    path = checkpoint(tmp_path, build)
    with pytest.raises(ValueError, match=r"does not name:\n  'x_rate:0'[^\n]*$"):
        from_tensorflow(path, inputs="x", outputs="x_out")(X[0], training=True)
    model = from_tensorflow(path, inputs=["x", "x_rate"], outputs="x_out")
    model(X[0], 2.0, training=True)
    assert_near(model.variables["x_mean"][...], 2 * X[0, 0])


def test_noise_is_never_repeated_by_a_closure(tmp_path):
    def build():
        x, rate = v1.placeholder(tf.float32, [6, 3], "x"), v1.placeholder(tf.float32, [], "rate")
        old = tf.floor(1 - rate + tf.random.uniform([6, 3]))
        tf.multiply(tf.nn.dropout(x, rate), old, "dropped")
        tf.add(x, tf.random.normal([3]), "noisy")

    path = frozen(tmp_path, build)
    dropped, noisy = (
        from_tensorflow(path, inputs=["x", "rate"], outputs=y) for y in ("dropped", "noisy")
    )
    assert_near(only(jax.jit(lambda x: dropped(x, 0.0))(X)), X)
    assert_near(only(jax.jit(lambda x, rate: dropped(x, rate))(X, 0.0)), X)
    for model in (dropped, noisy):
        with pytest.raises(ValueError, match=r"Pass the module to `nnx.jit` as an argument"):
            jax.jit(lambda x, model=model: model(x, 0.5))(X)


def penalized(k):
    inner = k.Sequential([k.layers.Dense(3, bias_regularizer="l1", bias_initializer="ones")])
    options = {"kernel_regularizer": "l2", "activity_regularizer": "l2"}
    layers = k.layers.Dense(3, name="first", **options), inner, k.layers.Dense(2, **options)
    return k.Sequential([k.Input((3,)), *layers])


@pytest.mark.parametrize("kind", ["live", "file", "pickle"])
def test_the_losses_of_a_model_and_of_a_part(k2, kind, tmp_path):
    original = penalized(k2)
    source = original if kind == "live" else saved(original, tmp_path)
    for outputs, part in ((None, original), ("first", original.layers[0])):
        model = from_tensorflow(source, outputs=outputs)
        model = pickle.loads(pickle.dumps(model)) if kind == "pickle" else model
        for training in (False, True):
            model(X * (1 + training), training=training), original(X * (1 + training))
            assert_near(sorted(model.losses), sorted(loss.numpy() for loss in part.losses))


def test_the_losses_of_a_model_in_a_module(k):
    module = tf.Module()
    module.inner = penalized(k)
    module.plain, module.traced = lambda x: module.inner(x), tf.function(lambda x: module.inner(x))
    model = from_tensorflow(module, signature="plain")
    model(X), module.inner(X)
    assert_near(sum(model.losses), sum(module.inner.losses).numpy())
    model = from_tensorflow(module, signature="traced")
    model(X)
    with pytest.raises(ValueError, match=r"adds a loss inside a `tf.function`"):
        _ = model.losses


def test_the_losses_of_tf1(tmp_path):
    def build():
        w = v1.get_variable("w", initializer=3.0, regularizer=tf.square)
        v1.get_variable("unused", initializer=5.0, regularizer=tf.square)
        y = tf.multiply(v1.placeholder(tf.float32, [None, 3], "x"), w, "y")
        v1.add_to_collection("regularization_losses", tf.reduce_sum(y))

    model = from_tensorflow(checkpoint(tmp_path, build), inputs="x", outputs="y")
    model(X)
    assert_near(model.losses, [3 * X.sum(), 9])


def test_losses_are_never_those_of_an_earlier_call(k3):
    model = from_tensorflow(penalized(k3))
    compiled, closed = nnx.jit(lambda model: model(X)), jax.jit(lambda x: model(x))
    for run in (compiled, compiled, compiled, lambda _: closed(X)):
        model(2 * X)
        assert len(model.losses) == 5
        run(model)
        with pytest.raises(ValueError, match="Read `losses` in the function that makes the call"):
            _ = model.losses


def constrained(k, constraint):
    layer = k.layers.Dense(2, use_bias=False, kernel_constraint=constraint, name="d")
    return k.Sequential([k.Input((3,)), layer])


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("kind", ["function", "file"])
def test_a_constraint_follows_each_step(k2, kind, is_compiled, tmp_path):
    rule = k2.constraints.UnitNorm([0, 1]) if kind == "file" else lambda w: w / 2 + 0.1
    original = constrained(k2, rule)
    model = from_tensorflow(saved(original, tmp_path) if kind == "file" else original)
    (weight,), optimizer = original.weights, k2.optimizers.SGD(0.5)

    def step(model):
        grads = nnx.grad(lambda model: jnp.sin(only(model(X))).sum())(model)
        nnx.update(model, jax.tree.map(lambda w, g: w - g / 2, nnx.state(model, nnx.Param), grads))

    for _ in range(3):
        assert_near(only(jax.jit(lambda x: model(x))(X)), original(X).numpy())
        (nnx.jit(step) if is_compiled else step)(model)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(original(X)))
        optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
    for _ in range(2):
        assert_near(model.variables["d/kernel"][...], weight.numpy())


def test_a_constraint_that_a_file_only_names_is_refused(k2, tmp_path):
    class Halved(k2.constraints.Constraint):
        def __call__(self, w):
            return w / 2

    path = saved(constrained(k2, Halved()), tmp_path)
    with pytest.raises(ValueError, match=r"constraint of 'd/kernel' cannot be applied.*'Halved'"):
        from_tensorflow(path)(X, training=True)
    assert only(from_tensorflow(path, trainable=False)(X, training=True)).shape == (6, 2)


@pytest.mark.parametrize("is_file", [False, True])
def test_named_outputs_keep_a_counter_that_nothing_reads(is_file, tmp_path):
    module = tf.Module()
    module.calls, module.head = tf.Variable(0, name="calls"), tf.Variable(2.0, name="head")

    def function(x):
        module.calls.assign_add(1)
        return tf.sin(x, "hidden") * module.head

    module.f = tf.function(function, [tf.TensorSpec([None, 3])])
    tf.saved_model.save(module, tmp_path, module.f)
    model = from_tensorflow(tmp_path if is_file else module.f, outputs="hidden")
    model(X)
    assert model.variables["calls"][...] == 1


def test_a_loss_that_cannot_be_computed_matters_only_when_it_is_read(k2, tmp_path):
    def penalty(y):
        return tf.reduce_sum(tf.strings.to_number(tf.strings.as_string(y)))

    original = k2.Sequential([k2.Input((3,)), k2.layers.Dense(2, activity_regularizer=penalty)])
    path = saved(original, tmp_path)
    for source, words in ((path, "AsString"), (tf.saved_model.load(path), "Pass the path")):
        model = from_tensorflow(source)
        assert_near(only(model(X)), original(X).numpy())
        with pytest.raises(ValueError, match=words):
            _ = model.losses


def after_keras_steps(k, original, count=3):
    (weight,), optimizer = original.weights, k.optimizers.SGD(0.5)
    for _ in range(count):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(original(X)))
        optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
    return [weight.numpy()]


def sines(model):
    return jnp.sin(model(X)).sum()


def shrinking(k):
    """A constraint that changes the weight each time, so that it shows if it is applied twice."""
    return constrained(k, k.constraints.MinMaxNorm(0.0, 0.1, rate=0.5))


def optimizer_step(model, optimizer):
    optimizer.update(model, nnx.grad(sines)(model))
    return model, optimizer


def step_on_pytrees(model, optimizer):
    optimizer.update(model, jax.grad(sines)(model))
    return model, optimizer


@pytest.mark.parametrize("way", ["eager", "nnx.jit", "donating", "jax.jit", "pickled"])
def test_the_state_right_after_a_step_is_that_of_keras(k3, way, tmp_path):
    original = shrinking(k3)
    model, fresh = from_tensorflow(original), from_tensorflow(original)
    model = pickle.loads(pickle.dumps(model)) if way == "pickled" else model
    optimizer = nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param)
    step = {
        "nnx.jit": nnx.jit(optimizer_step),
        "donating": nnx.jit(optimizer_step, donate_argnums=0),
        "jax.jit": jax.jit(step_on_pytrees),
    }.get(way, optimizer_step)
    for _ in range(3):
        model, optimizer = step(model, optimizer)
    expected = after_keras_steps(k3, original)
    assert_near(jax.tree.leaves(nnx.state(model, nnx.Param)), expected)
    assert_near([through_orbax(model, fresh, tmp_path).weights["d"]["kernel"][...]], expected)
    optimizer_step(fresh, nnx.Optimizer(fresh, optax.sgd(0.5), wrt=nnx.Param))
    nnx.update(fresh, nnx.to_pure_dict(nnx.state(model)))
    assert_near(fresh(X), original(X).numpy())


def test_constraints_in_a_loop_that_keeps_the_parameters_apart(k3):
    original = shrinking(k3)
    graph, *start = nnx.split(from_tensorflow(original), nnx.Param, ...)
    step = step_with_parameters_apart(graph, sines, lambda model: model.apply_constraints())
    params, _ = step(*step(*step(*start, True), True), True)
    assert_near(jax.tree.leaves(params), after_keras_steps(k3, original))
    with raises_when_run(r"d/kernel` must have had its constraint.*`apply_constraints\(\)`"):
        jax.block_until_ready(step(*step(*start, False), False))


def test_a_weight_that_is_replaced_by_a_copy_keeps_its_constraint(k3):
    original = shrinking(k3)
    model = from_tensorflow(original)
    model.weights["d"]["kernel"] = model.weights["d"]["kernel"].copy()
    assert_near(model(X), original(X).numpy())
    optimizer_step(model, nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param))
    assert_near([model.weights["d"]["kernel"][...]], after_keras_steps(k3, original, 1))


def test_a_stack_of_modules_is_constrained_and_a_module_of_gradients_is_not(k3):
    original = shrinking(k3)
    model = from_tensorflow(original)
    (slope,) = jax.tree.leaves(nnx.grad(sines)(model))
    assert_near([v[...] for v in jax.grad(sines)(model).variables.values()], [slope])
    stack = jax.tree.map(lambda x: jnp.stack([x, x]), model)
    optimizer = nnx.Optimizer(stack, optax.sgd(0.5), wrt=nnx.Param)
    for _ in range(2):
        optimizer.update(stack, nnx.vmap(nnx.grad(sines))(stack))
    assert_near([stack.weights["d"]["kernel"][1]], after_keras_steps(k3, original, 2))


def test_an_upgraded_checkpoint_keeps_weights_that_break_their_constraint(k3):
    model, kernel = from_tensorflow(shrinking(k3)), normal(3, 2)
    nnx.update(model, model.upgrade_state({"weights": {"d": {"kernel": {"value": kernel}}}}))
    assert_near(model(X), X @ kernel)


def test_a_files_constraint_finds_a_weight_under_another_attribute(k2, tmp_path):
    class Scale(k2.layers.Layer):
        def build(self, _):
            self.w = self.add_weight("gain", (3,), initializer="ones", constraint="non_neg")

        def call(self, x):
            return x * self.w

        def get_config(self):
            return {"gain_constraint": k2.constraints.serialize(k2.constraints.NonNeg())}

    model = from_tensorflow(saved(k2.Sequential([k2.Input((3,)), Scale()]), tmp_path))
    nnx.update(model, jax.tree.map(lambda w: w - np.arange(3), nnx.state(model, nnx.Param)))
    assert_near(only(model(X)), X * [1, 0, 0])


def test_freeze_refuses_an_imported_model(k3):
    with pytest.raises(ValueError, match="Pass `trainable=False`"):
        freeze(from_tensorflow(constrained(k3, None)))
    freeze(from_tensorflow(constrained(k3, None), trainable=False))


def test_a_frozen_layer_that_is_trained_has_its_penalty(k):
    layer = k.layers.Dense(2, kernel_regularizer="l2", trainable=False, name="d")
    model = from_tensorflow(k.Sequential([k.Input((3,)), layer]), trainable=["d"])
    assert_near(model.losses, [0.01 * np.square(layer.kernel.numpy()).sum()])
