"""Each variable of an import is the original's, whatever its name, and no state is missed."""

import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads._src.importer import weights as trees
from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")
from tests.importer.support import (  # noqa: E402
    assert_near,
    checkpoint,
    normal,
    only,
    parameters,
    saved,
    through_orbax,
    v1,
)

X = normal(6, 3)


def test_attributes_tell_alike_layers_apart(k, tmp_path):
    class Pair(k.Model):
        def __init__(self, order):
            super().__init__()
            for name in order:
                setattr(self, name, k.layers.Dense(3, "tanh"))

        def call(self, x):
            return self.head(self.body(x))

    original, twin = Pair(["body", "head"]), Pair(["head", "body"])
    expected, _ = original(X).numpy(), twin(X)
    model = from_tensorflow(original)
    assert set(model.weights) == {"dense_at_body", "dense_at_head"}
    assert_near(through_orbax(model, from_tensorflow(twin), tmp_path)(X), expected)
    if isinstance(original, tf.Module):  # a file of Keras 3 keeps no attributes
        model = from_tensorflow(saved(original, tmp_path))
    model.copy_to_tensorflow(twin)
    assert_near(twin(X).numpy(), expected)


def test_layers_that_their_shapes_tell_apart_are_numbered_by_use(k):
    last, left, right = (k.layers.Dense(n) for n in (1, 2, 4))
    x = k.Input((3,))
    y = last(k.layers.Concatenate()([k.layers.Dense(5)(left(x)), right(x)]))
    weights = from_tensorflow(k.Model(x, y)).weights
    sizes = [weights[name]["bias"].size for name in ("dense", "dense_1", "dense_2", "dense_3")]
    assert sizes == [2, 5, 4, 1]


@pytest.mark.parametrize("is_file", [False, True])
def test_adapted_statistics_are_state(k, is_file, tmp_path):
    def build(data):
        norms = k.layers.Normalization(name="a"), k.layers.Normalization(invert=True, name="b")
        for i, norm in enumerate(norms):
            norm.adapt(data + i)
        return k.Sequential([k.Input((3,)), *norms], name="net")

    original, twin = build(5 + 3 * X), build(X)
    expected, sources = original(X).numpy(), (original, twin)
    if is_file:
        sources = saved(original, tmp_path / "first"), saved(twin, tmp_path / "second")
    model = through_orbax(*map(from_tensorflow, sources), tmp_path)
    assert_near(only(model(X)), expected)
    model.copy_to_tensorflow(twin)
    assert_near(twin(X).numpy(), expected)
    if is_file:
        model.save_to_tensorflow(tmp_path / "new")
        serve = tf.saved_model.load(tmp_path / "new").signatures["serving_default"]
        assert_near(only(serve(tf.constant(X))).numpy(), expected)


def test_statistics_that_keras_has_not_taken_up(k3):
    original = k3.Sequential([k3.Input((3,)), k3.layers.Normalization()])
    original.layers[0].adapt_mean.assign([4, 5, 6])
    assert_near(from_tensorflow(original)(X), original(X).numpy())


@pytest.mark.parametrize("keyword", ["main_op", "legacy_init_op"])
def test_an_init_op_runs_after_the_restore(keyword, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        base = v1.Variable([1.0, 2.0, 3.0], name="base", use_resource=False)
        local = v1.Variable(tf.zeros(3), False, collections=["local_variables"], name="local")
        with tf.control_dependencies([v1.assign_add(base, [1.0, 1.0, 1.0])]):
            init = tf.group(local.assign(base.read_value() * 10))
        session.run(base.initializer)
        builder = v1.saved_model.Builder(str(tmp_path / "saved"))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x * local + base})
        options = {"signature_def_map": {"serving_default": signature}, keyword: init}
        builder.add_meta_graph_and_variables(session, ["serve"], **options)
        builder.save()
    model = from_tensorflow(tmp_path / "saved")
    assert_near(model(X)["y"], X * [20, 30, 40] + [2, 3, 4])
    model.variables["base"][...] *= 2
    with pytest.raises(ValueError, match="sets 'base' anew whenever it loads"):
        model.save_to_tensorflow(tmp_path / "new")


def test_nodes_with_one_shared_name_are_one_variable(tmp_path):
    def build():
        x, w = v1.placeholder(tf.float32, [None, 3], "x"), v1.get_variable("w", initializer=2.0)
        again = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="w", name="again")
        tf.multiply(x * w, tf.raw_ops.ReadVariableOp(resource=again, dtype=tf.float32), "y")

    model = from_tensorflow(checkpoint(tmp_path, build), inputs="x", outputs="y")
    (slope,) = jax.tree.leaves(nnx.grad(lambda model: model(X)["y"].sum())(model))
    assert list(model.variables) == ["w"]
    assert_near(slope, 4 * X.sum())


@pytest.mark.parametrize("has_saver", [True, False])
def test_keras_3_saved_as_a_plain_object(k3, has_saver, tmp_path):
    def build():
        layers = k3.layers.Dense(3), k3.layers.BatchNormalization(), k3.layers.Dense(3)
        return k3.Sequential([k3.Input((3,)), *layers])

    original, twin = build(), build()
    options = tf.saved_model.SaveOptions(experimental_skip_saver=not has_saver)
    tf.saved_model.save(original, tmp_path / "saved", options=options)
    model = from_tensorflow(tmp_path / "saved")
    assert len(parameters(model)) == 6
    assert_near(only(model(X)), original(X).numpy())
    nnx.update(model, jax.tree.map(lambda w: w + 0.5, nnx.state(model)))
    model.copy_to_tensorflow(twin)
    assert_near(twin(X).numpy(), only(model(X)))
    model.save_to_tensorflow(tmp_path / "new")
    assert_near(from_tensorflow(tmp_path / "new")(X), model(X))


def test_a_loaded_reference_variable_is_refused(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        y = x + v1.Variable(1.0, name="shift", use_resource=False)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y})
    with pytest.raises(ValueError, match="Pass the path of the SavedModel"):
        from_tensorflow(tf.saved_model.load(tmp_path / "saved"))


def test_a_generator_advances_within_a_call_and_between_calls():
    module = tf.Module()
    module.generator = tf.random.Generator.from_seed(2**40)
    module.draw = tf.function(lambda: [module.generator.normal([500]) for _ in range(2)], [])
    model = from_tensorflow(module, signature="draw")
    run = nnx.jit(lambda model: model())
    draws = np.array(run(model) + run(model))
    assert abs(np.cov(draws) - np.eye(4)).max() < 0.25 and not model.variables


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_distributed_variables():
    """Logical devices must be set before TensorFlow starts, so this takes a process."""
    program = """
import numpy as np, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, tf_keras
from jgrads.flax import from_tensorflow
strategy, x = tf.distribute.MirroredStrategy(), np.arange(12, dtype="f").reshape(4, 3)
for k in (keras, tf_keras):
    with strategy.scope():
        layers = k.layers.Dense(2), k.layers.BatchNormalization(momentum=0.5)
        original = k.Sequential([k.Input((3,)), *layers])
        models = [from_tensorflow(original)]
    for model in (*models, from_tensorflow(original)):
        model(x, training=True)
        mean = model.weights["batch_normalization"]["moving_mean"][...]
        np.testing.assert_allclose(mean, np.mean(layers[0](x), 0) / 2, rtol=1e-4)
    model.copy_to_tensorflow()
    np.testing.assert_allclose(original(x), model(x), rtol=1e-4)
with strategy.scope():
    options = {"synchronization": tf.VariableSynchronization.ON_READ, "trainable": False}
    total = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM, **options)
strategy.run(lambda: total.assign_add(3.0))
assert from_tensorflow(tf.function(lambda: total + 1))() == 7
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_many_variables_of_one_name():
    variables = [tf.Variable(float(i), name="w") for i in range(12)]
    model = from_tensorflow(tf.function(lambda: tf.add_n(variables)))
    assert [v[...] for v in model.variables.values()] == list(range(12))
    assert list(model.variables)[::11] == ["w", "w_11"]


def test_copying_back_keeps_the_bits_of_what_has_not_changed():
    values = np.array([0.1, 1e-300, 3.0])
    weight, twin = tf.Module(), tf.Module()
    weight.w, twin.w = tf.Variable(values), tf.Variable(np.zeros(3))
    weight.f = tf.function(lambda: weight.w * 2)
    model = pickle.loads(pickle.dumps(from_tensorflow(weight, signature="f")))
    model.weights["w"][2] = 4.0
    model.copy_to_tensorflow(twin)
    assert twin.w.numpy().tolist() == [0.1, 1e-300, 4.0]


def test_a_checkpoint_of_another_file_never_swaps_alike_layers(k, tmp_path):
    def imported(order, folder):
        k.backend.clear_session()
        made = {i: k.layers.Dense(3, "tanh") for i in order}
        original = k.Sequential([k.Input((3,)), *(made[i] for i in range(3))])
        return from_tensorflow(saved(original, tmp_path / folder))

    usual, first, second = map(imported, [(0, 1, 2), (2, 0, 1), (1, 2, 0)], "abc")
    assert not usual._source.former_keys
    assert_near(only(through_orbax(first, second, tmp_path / "b")(X)), only(first(X)))
    with pytest.raises(ValueError, match="dense_at_0"):
        through_orbax(usual, second, tmp_path / "a")

    earlier = {}  # as the first release keyed it
    for name, variable in first.variables.items():
        trees.insert(earlier, name, variable[...] + 1)
    expected = {name: variable[...] + 1 for name, variable in first.variables.items()}
    nnx.update(first, first.upgrade_state({"weights": earlier}))
    assert_near({name: variable[...] for name, variable in first.variables.items()}, expected)


def test_adapted_statistics_stay_state_after_they_were_copied_back(k):
    norm = k.layers.Normalization(name="n")
    norm.adapt(X)
    model = from_tensorflow(norm)
    model.copy_to_tensorflow()
    model.weights["mean"][...] = np.float32([1, 2, 3])
    assert_near(model(X), (X - [1, 2, 3]) / X.std(0))


def test_a_checkpoint_does_not_fit_a_model_with_another_vocabulary(k, tmp_path):
    def imported(words):
        layers = k.layers.IntegerLookup(vocabulary=words), k.layers.Embedding(4, 2)
        return from_tensorflow(k.Sequential([k.Input((1,), dtype="int64"), *layers]))

    ids = np.int32([[7], [9]])
    model, same, other = map(imported, ([7, 8, 9], [7, 8, 9], [9, 8, 7]))
    assert_near(through_orbax(model, same, tmp_path / "a")(ids), model(ids))
    with pytest.raises(ValueError, match="vocabulary_"):
        through_orbax(model, other, tmp_path / "b")
    nnx.update(other, nnx.state(model))
    with pytest.raises(ValueError, match="lookup tables hold other entries"):
        other(ids)
