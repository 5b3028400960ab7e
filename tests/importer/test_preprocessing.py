"""Lookup tables and encodings of integers, under `jit`, live and from files."""

import numpy as np
import pytest

from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")
keras, tf_keras = pytest.importorskip("keras"), pytest.importorskip("tf_keras")

from tests.importer.support import assert_near, jitted, v1  # noqa: E402

IDS = np.int64([[12, -3, 0], [900, 12, 77]])
WORDS = {"vocabulary": [900, -3, 12]}


def adapted(library):
    layer = library.layers.IntegerLookup(max_tokens=3)
    layer.adapt(np.int64([5, 12, 12, 900, 900, 900]))
    return layer


LAYERS = {
    "ids": lambda k: k.layers.IntegerLookup(**WORDS, num_oov_indices=3, mask_token=0),
    "adapted": adapted,
    "inverse": lambda k: k.layers.IntegerLookup(vocabulary=list(range(90, 60, -1)), invert=True),
    "no unknown id": lambda k: k.layers.IntegerLookup(
        vocabulary=[0, 77, 900, -3, 12], num_oov_indices=0
    ),
    "multi_hot": lambda k: k.layers.IntegerLookup(**WORDS, output_mode="multi_hot"),
    "tf_idf": lambda k: k.layers.IntegerLookup(
        **WORDS, output_mode="tf_idf", idf_weights=[1.0, 2, 3]
    ),
    "counts": lambda k: k.Sequential([adapted(k), k.layers.CategoryEncoding(5, "count")]),
}


@pytest.mark.sample(0.3)
@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
@pytest.mark.parametrize("name", LAYERS)
def test_keras_layers(name, library, tmp_path):
    original = library.Sequential([library.Input((3,), dtype="int64"), LAYERS[name](library)])
    expected = original(IDS).numpy()
    assert_near(jitted(from_tensorflow(original), IDS), expected)
    original.export(str(tmp_path)) if library is keras else original.save(str(tmp_path))
    assert_near(*jitted(from_tensorflow(tmp_path), IDS).values(), expected)


def test_an_unknown_id_is_an_error_where_keras_allows_none():
    model = from_tensorflow(tf.function(LAYERS["no unknown id"](keras)))
    with pytest.raises(ValueError, match="Assert"):
        model(IDS + 1)


class Rows(tf.Module):
    """A mutable table of vectors, which a loop reads."""

    def __init__(self):
        self.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [-1.0, 1.0])
        self.table.insert(np.int64([900, 12]), np.float32([[1, 2], [3, 4]]))

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.int64)])
    def __call__(self, ids):
        rows = tf.map_fn(self.table.lookup, ids, fn_output_signature=tf.float32)
        return rows * tf.cast(self.table.size(), tf.float32)


def test_a_mutable_table(tmp_path):
    original = Rows()
    tf.saved_model.save(original, str(tmp_path))
    expected = original(IDS).numpy()
    assert_near(jitted(from_tensorflow(original), IDS), expected)
    assert_near(from_tensorflow(tf.saved_model.load(str(tmp_path)))(IDS), expected)
    assert_near(*jitted(from_tensorflow(tmp_path), IDS).values(), expected)


def test_a_table_that_a_call_changes_is_refused():
    table = Rows().table

    @tf.function(input_signature=[tf.TensorSpec([2], tf.int64)])
    def remember(ids):
        table.insert(ids, tf.ones([2, 2]))
        return table.lookup(ids)

    with pytest.raises(ValueError, match="LookupTableInsertV2"):
        from_tensorflow(remember)(IDS[:, 0])


def test_a_table_of_tf1_whose_values_are_computed(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int64, [None, 3])
        pairs = tf.lookup.KeyValueTensorInitializer(np.int64([77, 12]), tf.range(2.0) + 0.5)
        y = v1.lookup.StaticHashTable(pairs, -1.0).lookup(x)
        v1.saved_model.simple_save(
            session, str(tmp_path / "m"), {"x": x}, {"y": y}, v1.tables_initializer()
        )
    got = jitted(from_tensorflow(tmp_path / "m"), IDS)["y"]
    assert got.tolist() == [[1.5, -1, -1], [-1, 1.5, 0.5]]


def test_counts_have_a_static_width_only_if_the_bounds_fix_it():
    ids = np.int32([1, 4, 1])
    model = from_tensorflow(tf.function(lambda x: tf.math.bincount(x, minlength=3, maxlength=9)))
    assert model(ids).tolist() == [0, 2, 0, 0, 1]
    with pytest.raises(TypeError, match="depends on data"):
        jitted(model, ids)
