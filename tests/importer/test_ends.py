"""Arguments and outputs go by their places and names, and layers by theirs."""

import pickle

import jax
import numpy as np
import pytest

from jgrads.flax import from_tensorflow
from tests.support.harness import raises_when_run

tf = pytest.importorskip("tensorflow")
from tests.importer.support import assert_near, frozen, normal, parameters, saved, v1  # noqa: E402

X = normal(6, 3)


def test_a_dict_keeps_its_order():
    def function(features):
        return {key: (i + 1) * x for i, (key, x) in enumerate(features.items())}

    model = from_tensorflow(function, inputs=[{"z": X, "a": X}])
    for keys in ("za", "az"):
        outputs = model(dict.fromkeys(keys, X))
        assert list(outputs) == list(keys)
        assert_near(outputs[keys[1]], 2 * X)
    assert_near(pickle.loads(pickle.dumps(model))({"z": X, "a": X})["a"], 2 * X)


def test_an_example_does_not_decide_the_dtype():
    model = from_tensorflow(tf.function(lambda x: x + x), inputs=[np.ones(2, np.int32)])
    assert model(np.uint8([200, 1])).tolist() == [144, 2]
    assert model(np.float16([1, 2])).dtype == np.float16


def test_a_saved_function_takes_its_arguments_in_their_order(tmp_path):
    module = tf.Module()
    spec = tf.TensorSpec([6, 3])
    module.f = tf.function(lambda z, b, a: [z - i * b / a for i in range(12)], [spec] * 3)
    tf.saved_model.save(module, tmp_path, {})
    outputs = from_tensorflow(tmp_path, signature="f")(X, X + 1, X * 0 + 2)
    assert_near(list(outputs.values()), [X - i * (X + 1) / 2 for i in range(12)])


def test_the_outputs_of_a_supplied_op_inside_a_function():
    inner = tf.function(lambda x: tf.raw_ops.UniqueWithCounts(x=x).count)
    ids, results = np.int32([4, 4, 7]), (np.int32([4, 7]), np.int32([0, 0, 1]), np.int32([2, 1]))
    model = from_tensorflow(
        tf.function(lambda x: inner(x)), ops={"UniqueWithCounts": lambda x: results}
    )
    assert model(ids).tolist() == [2, 1]
    inner = tf.function(lambda x: tf.raw_ops.NearestNeighbors(points=x, centers=x, k=1)[1])
    model = from_tensorflow(
        tf.function(lambda x: inner(x)), ops={"NearestNeighbors": lambda *x: x[:2]}
    )
    with pytest.raises(ValueError, match=r"'nearest_center_distances' .* a named tuple"):
        model(X)


def test_positions_count_across_outputs_that_are_lists(tmp_path):
    logits = np.log(np.float32([[[0.5, 0.3, 0.2]], [[0.1, 0.6, 0.3]]]))

    def decoded(x):
        found = tf.raw_ops.CTCBeamSearchDecoder(
            inputs=x, sequence_length=[2], beam_width=9, top_paths=3
        )
        return found.log_probability + tf.cast(found.decoded_shape[2][1], tf.float32)

    path = frozen(tmp_path, lambda: tf.identity(decoded(v1.placeholder(tf.float32, name="x")), "y"))
    assert_near(
        from_tensorflow(path, inputs="x", outputs="y")(logits)["y"], decoded(logits).numpy()
    )


def residual(k):
    """The layer "add_1" has the name of a node of the norm, and the embedding makes a mask too."""
    ids = k.Input((4,), dtype="int32", name="ids")
    x = k.layers.Embedding(5, 3, mask_zero=True, name="words")(ids)
    block = k.Sequential(
        [k.layers.Dense(3, "tanh", name="inner"), k.layers.BatchNormalization(name="norm")],
        name="block",
    )
    y = k.layers.Add(name="add_1")([x, block(x)])
    return k.Model(ids, k.layers.Dense(2, name="head")(k.layers.GlobalAveragePooling1D()(y)))


@pytest.mark.parametrize("is_file", [False, True])
def test_layers_by_name(k, is_file, tmp_path):
    original, ids = residual(k), np.int32([[1, 4, 0, 0], [2, 3, 3, 1]])
    source = saved(original, tmp_path) if is_file else original
    words, block = original.get_layer("words")(ids), original.get_layer("block")
    expected = {"words": words, "inner": block.layers[0](words), "block": block(words)}
    expected = jax.tree.map(np.asarray, expected | {"add_1": words + expected["block"]})
    assert_near(from_tensorflow(source, outputs=list(expected))(ids), expected)
    later = from_tensorflow(source, inputs=["ids", "block"], outputs="add_1")
    assert_near(later(ids, 2 * expected["words"])["add_1"], 3 * expected["words"])
    trained = parameters(from_tensorflow(source, trainable=["block", "head"]))
    assert sorted(name.split("/")[-2] for name in trained) == sorted(2 * ["inner", "norm", "head"])
    with pytest.raises(ValueError, match="'blok', which is neither a layer"):
        from_tensorflow(source, trainable=["blok"])


def test_a_layer_of_a_subclass_that_passes_its_input_on(k):
    class Skipping(k.Model):
        def __init__(self):
            super().__init__()
            self.drop, self.unused = k.layers.Dropout(0.5, name="drop"), k.layers.ReLU(name="idle")

        def call(self, x, training=False):
            return x + self.drop(x, training=training)

    model = from_tensorflow(Skipping(), inputs=[X], outputs="drop")
    assert_near(model(X)["drop"], X)
    assert (model(X, training=True)["drop"] == 0).any()
    with pytest.raises(ValueError, match="the layer 'idle' is not called"):
        from_tensorflow(Skipping(), inputs=[X], outputs="idle")(X)


@pytest.mark.parametrize("is_file", [False, True])
def test_naming_a_frozen_layer_trains_its_weights_and_not_its_statistics(k, is_file, tmp_path):
    original = k.Sequential([k.Input((3,)), k.layers.BatchNormalization(trainable=False, name="n")])
    model = from_tensorflow(saved(original, tmp_path) if is_file else original, trainable=["n"])
    assert {name.rpartition("/")[2] for name in parameters(model)} == {"gamma", "beta"}


def test_a_scope_that_a_shared_layer_took_is_never_read_as_another_layer(k3, tmp_path):
    twice, last = (k3.layers.Activation(f, name=n) for f, n in (("tanh", "f"), ("sigmoid", "f_1")))
    x = k3.Input((3,))
    path = saved(k3.Model(x, k3.layers.Dense(1)(last(twice(twice(x))))), tmp_path)
    assert_near(from_tensorflow(path, outputs="f")(X)["f"], np.tanh(X))
    with pytest.raises(ValueError, match="'f_1' may be another layer"):
        from_tensorflow(path, outputs="f_1")


@pytest.mark.parametrize("is_file", [False, True])
def test_a_variable_among_the_outputs_is_its_value(k, is_file, tmp_path):
    original = k.Sequential([k.Input((3,)), k.layers.Dense(2, name="head")])
    source = saved(original, tmp_path) if is_file else original
    name = next(name for name in from_tensorflow(source).variables if name.endswith("kernel"))
    model = from_tensorflow(source, outputs=[name, "head"])
    for training in (False, True):
        assert_near(model(X, training=training)[name], original.weights[0].numpy())


def test_an_input_that_its_dtype_cannot_hold_is_refused():
    model = from_tensorflow(tf.function(lambda x: x + x, [tf.TensorSpec([2], tf.uint8)]))
    compiled = jax.jit(lambda x: model(x))
    assert compiled(np.int32([3, 200])).tolist() == [6, 144]
    with raises_when_run("must fit uint8, got 300"):
        compiled(np.int32([3, 300])).block_until_ready()
    with pytest.raises(TypeError, match="must have dtype float32"):
        from_tensorflow(tf.function(tf.sin, [tf.TensorSpec([1])]))(np.complex64([1j]))
