"""The way back from a file: TensorFlow loads what `save_to_tensorflow` writes."""

import pickle

import jax
import pytest
from flax import nnx

from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")
from tests.importer.support import assert_near, checkpoint, frozen, normal, only, saved, v1  # noqa: E402

X = normal(6, 3)


def changed(model):
    nnx.update(model, jax.tree.map(lambda w: w * 2 + 1, nnx.state(model, nnx.Param)))
    return model


def module_with_one_name():
    module = tf.Module()
    module.parts = {"a/b": tf.Variable(normal(3), name="w"), "c": tf.Variable(2.0, name="w")}
    module.text, module.spare = tf.Variable("kept"), tf.Variable(2**40, dtype=tf.int64)
    module.f = tf.function(
        lambda x: x * module.parts["a/b"] - module.parts["c"], [tf.TensorSpec([None, 3])]
    )
    return module


def test_a_saved_model(tmp_path):
    module = module_with_one_name()
    (tmp_path / "words.txt").write_text("one")
    module.words = tf.saved_model.Asset(tmp_path / "words.txt")
    tf.saved_model.save(module, tmp_path / "old", module.f)
    model = changed(from_tensorflow(tmp_path / "old"))
    model.save_to_tensorflow(tmp_path / "new")
    new, old = (tf.saved_model.load(tmp_path / name) for name in ("new", "old"))
    assert_near(new.f(X).numpy(), only(model(X)))
    assert (new.text.numpy(), new.spare.numpy()) == (b"kept", 2**40)
    assert (tmp_path / "new/assets/words.txt").read_text() == "one"
    assert_near(old.f(X).numpy(), module.f(X).numpy())
    model.copy_to_tensorflow(old)
    assert_near(old.f(X).numpy(), only(model(X)))
    with pytest.raises(FileExistsError):
        model.save_to_tensorflow(tmp_path / "old")


def test_an_original_that_has_moved_or_changed(tmp_path):
    module = module_with_one_name()
    tf.saved_model.save(module, tmp_path / "old", module.f)
    model = pickle.loads(pickle.dumps(changed(from_tensorflow(tmp_path / "old"))))
    (tmp_path / "old").rename(tmp_path / "moved")
    tf.saved_model.save(tf.Module(), tmp_path / "old")
    with pytest.raises(ValueError, match="not the model that was imported"):
        model.save_to_tensorflow(tmp_path / "new")
    model.save_to_tensorflow(tmp_path / "new", original=tmp_path / "moved")
    assert_near(from_tensorflow(tmp_path / "new")(X), model(X))
    with pytest.raises(ValueError, match="not imported from a file"):
        from_tensorflow(module.f).save_to_tensorflow(tmp_path / "live")


def test_keras_2_loads_its_model_again(k2, tmp_path):
    original = k2.Sequential([k2.Input((3,)), k2.layers.Dense(2), k2.layers.BatchNormalization()])
    model = changed(from_tensorflow(saved(original, tmp_path)))
    model(X, training=True)
    model.save_to_tensorflow(tmp_path / "new")
    assert_near(k2.models.load_model(tmp_path / "new")(X).numpy(), only(model(X)))


def test_a_checkpoint_with_a_partitioned_variable(tmp_path):
    def build():
        w = v1.get_variable("w", [3, 4], partitioner=v1.fixed_size_partitioner(2, axis=1))
        shift = v1.get_variable("shift", [4], use_resource=False)
        tf.add(v1.placeholder(tf.float32, [None, 3], "x") @ tf.convert_to_tensor(w), shift, "y")

    model = changed(from_tensorflow(checkpoint(tmp_path, build), inputs="x", outputs="y"))
    model.save_to_tensorflow(tmp_path / "tuned" / "model-5")
    with tf.Graph().as_default(), v1.Session() as session:
        prefix = str(tmp_path / "tuned" / "model-5")
        v1.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        assert_near(session.run("y:0", {"x:0": X}), model(X)["y"])


@pytest.mark.parametrize("is_text", [False, True])
def test_a_frozen_graph(is_text, tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [None, 3], "x")
        tf.add(x @ tf.constant(normal(3, 2)), tf.constant(0.5, shape=[2]), "y")

    path = frozen(tmp_path, build, is_text)
    model = changed(from_tensorflow(path, inputs="x", outputs="y", trainable=True))
    if is_text:
        with pytest.raises(ValueError, match="cannot be rewritten as text"):
            model.save_to_tensorflow(tmp_path / "new.pb")
        assert [file.name for file in tmp_path.iterdir()] == ["graph.pbtxt"]
        return
    model.save_to_tensorflow(tmp_path / "new.pb")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "new.pb").read_bytes()), name="")
        assert_near(session.run("y:0", {"x:0": X}), X @ (2 * normal(3, 2) + 1) + 2)
