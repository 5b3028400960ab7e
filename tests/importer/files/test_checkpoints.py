"""TF1's checkpoints and SavedModels: where the files are, and what each variable holds."""

import os
import shutil

import cramjam
import numpy as np
import pytest
import tensorflow as tf

from jgrads._src.importer.files.reading import read
from jgrads._src.importer.model import Ref, Signature, Spec
from tests.importer.files import builders
from tests.importer.files.builders import save_checkpoint, v1, values


def assert_holds(model, expected):
    assert model.variables.keys() == expected.keys()
    for name, variable in model.variables.items():
        np.testing.assert_array_equal(variable.read(), expected[name], strict=True)
        assert variable.spec == Spec(expected[name].dtype, expected[name].shape)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modèle {0} %s [1]")
    return folder, save_checkpoint(folder / "m.ckpt")


@pytest.mark.parametrize(
    "name",
    ["", "m.ckpt", "m.ckpt.meta", "m.ckpt.index", "m.ckpt.data-00000-of-00001", "checkpoint"],
)
def test_any_part_stands_for_the_checkpoint(saved, name):
    folder, expected = saved
    for path in (f"{folder}/{name}", folder / name):
        model = read(path)
        assert model.kind == "TF1 checkpoint"
        assert_holds(model, expected)
        assert [(v.name, v.trainable) for v in model.variables.values()] == [("w", 1), ("b", 0)]


def test_values_are_found_after_the_working_folder_changes(saved, monkeypatch, tmp_path):
    monkeypatch.chdir(saved[0])
    model = read("m.ckpt")
    monkeypatch.chdir(tmp_path)
    assert_holds(model, saved[1])


def test_files_named_only_by_their_suffix(tmp_path):
    expected = save_checkpoint(f"{tmp_path}/")
    for name in ("", ".meta", ".index"):
        assert_holds(read(f"{tmp_path}/{name}"), expected)


def test_the_checkpoint_file_only_chooses_among_those_in_its_folder(saved, tmp_path):
    first = save_checkpoint(tmp_path / "run-1", start=1)
    second = save_checkpoint(tmp_path / "run-2", start=2, write_meta_graph=False)
    assert_holds(read(tmp_path), second)
    state = tmp_path / "checkpoint"
    for written in ("/home/other/run-1", r"C:\\Users\\Jos\303\251\\run-1", "../run-1"):
        state.write_bytes(f'\ufeffmodel_checkpoint_path: "{written}"\r\n'.encode())
        assert_holds(read(tmp_path), first)
    state.write_text(f'model_checkpoint_path: "{saved[0]}/m.ckpt"')
    with pytest.raises(ValueError, match=r"several checkpoints.*'run-1', 'run-2'"):
        read(tmp_path)


def test_a_graph_takes_a_step_of_its_own_run_and_no_other(saved, tmp_path):
    for suffix in (".index", ".data-00000-of-00001"):
        shutil.copy(saved[0] / f"m.ckpt{suffix}", tmp_path / f"run-5{suffix}")
    for name in ("run.meta", "run-4.meta"):
        shutil.copy(saved[0] / "m.ckpt.meta", tmp_path / name)
    assert_holds(read(tmp_path / "run.meta"), saved[1])
    with pytest.raises(FileNotFoundError, match=r"run-4\.index"):
        read(tmp_path / "run-4.meta")


def test_a_saver_may_swap_names(tmp_path):
    def build():
        v1.Variable(values(2), name="a"), v1.Variable(values(2, start=5), name="b")

    def saver():
        v1.train.Saver()  # A graph may hold others.
        return v1.train.Saver(dict(zip("ba", v1.global_variables(), strict=True)))

    expected = save_checkpoint(tmp_path / "m", build, saver=saver)
    assert_holds(read(tmp_path), expected)


def test_shards_and_dtypes(tmp_path):
    def build():
        for i, name in enumerate(["bfloat16", "float16", "float64", "complex64", "int64", "bool"]):
            with tf.device(f"/cpu:{i % 2}"):
                v1.Variable(tf.cast(values(2, 2), name), name=name, trainable=False)
        v1.Variable(values(0, 2), name="empty")
        v1.Variable("text", name="text")

    expected = save_checkpoint(tmp_path / "m", build, saver=lambda: v1.train.Saver(sharded=True))
    assert (tmp_path / "m.data-00001-of-00003").exists()
    del expected["text"]
    assert_holds(read(tmp_path), expected)


def test_partitioned_variables(tmp_path):
    parts = save_checkpoint(tmp_path / "parts", builders.partitioned)
    assert_holds(read(tmp_path / "parts"), parts)

    whole = {
        "rows": np.concatenate([parts[f"rows/part_{i}"] for i in range(3)]),
        "columns": np.concatenate([parts[f"columns/part_{i}"] for i in range(4)], axis=1),
    }
    save_checkpoint(tmp_path / "whole", lambda: [v1.Variable(v, name=k) for k, v in whole.items()])
    for old, new in (("parts", "swap"), ("whole", "parts"), ("swap", "whole")):
        os.rename(tmp_path / f"{old}.meta", tmp_path / f"{new}.meta")
    assert_holds(read(tmp_path / "parts"), whole)
    assert_holds(read(tmp_path / "whole"), parts)


def test_local_variables_are_left_out_and_updates_are_listed(tmp_path):
    def build():
        v1.Variable(0.0, name="state", trainable=False, collections=["local_variables"])
        mean = v1.Variable(1.0, name="mean", trainable=False, use_resource=False)
        v1.add_to_collection("update_ops", v1.assign_add(mean, 1.0, name="move"))

    expected = save_checkpoint(tmp_path / "m", build)
    model = read(tmp_path)
    assert_holds(model, expected)
    assert model.updates == ("move",)


def test_a_graph_with_no_saver_goes_by_names(saved, tmp_path):
    folder = shutil.copytree(saved[0], tmp_path / "copy")
    meta = v1.MetaGraphDef.FromString((folder / "m.ckpt.meta").read_bytes())
    meta.ClearField("saver_def")
    (folder / "m.ckpt.meta").write_text(str(meta))
    assert_holds(read(folder), saved[1])


def test_weights_of_another_model_are_refused_when_they_are_read(saved, tmp_path):
    save_checkpoint(tmp_path / "m", lambda: v1.Variable(values(5), name="w"))
    shutil.copy(saved[0] / "m.ckpt.meta", tmp_path / "m.meta")
    variables = read(tmp_path).variables
    with pytest.raises(ValueError, match=r"m\.index: its 'w' is float32 of shape \(5,\).*\(3, 2\)"):
        variables["w"].read()
    with pytest.raises(ValueError, match=r"m\.index: it lacks 'b'"):
        variables["b"].read()


def test_a_compressed_index(saved, tmp_path):
    folder, expected = shutil.copytree(saved[0], tmp_path / "copy"), saved[1]
    entries = [builders.header()]
    for key, offset in (("b", 0), ("w", 8)):
        data, shape = expected[key].tobytes(), expected[key].shape
        fields = {"offset": offset, "size": len(data), "crc32c": builders.masked_crc(data)}
        entries.append(builders.entry(key.encode(), shape, **fields))
    body = bytes(cramjam.snappy.compress_raw(builders.block(entries)))
    (folder / "m.ckpt.index").write_bytes(builders.table(body, compression=1))
    assert_holds(read(folder), expected)


def test_an_index_of_many_blocks(tmp_path):
    def build():
        for i in range(70):
            v1.Variable(np.float32(i), name=f"{i:02}" * 2000, use_resource=False)

    expected = save_checkpoint(tmp_path / "m", build)
    assert (tmp_path / "m.index").stat().st_size > 2**18
    assert_holds(read(tmp_path), expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_saved_model_with_several_graphs(tmp_path, as_text):
    folder = tmp_path / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        x, sparse = v1.placeholder(tf.float32, name="x"), v1.sparse_placeholder(tf.int32, name="s")
        y = tf.multiply(x, v1.Variable(values(2), name="w"), name="y")
        session.run(v1.global_variables_initializer())
        predict, builder = v1.saved_model.predict_signature_def, v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session, ["train", "gpu"], {"sparse": predict({"s": sparse}, {"y": y})}
        )
        builder.add_meta_graph(["serve"], {"f": predict({"x": x}, {"y": y})}, main_op=tf.no_op())
        file = builder.save(as_text).decode()
    for path in (folder, file):
        model = read(path)
        assert model.kind == "SavedModel"
        assert model.signatures == {"f": Signature({"x": Ref("x")}, {"y": Ref("y")})}
        assert_holds(model, {"w": values(2)})
    assert read(folder, tags=["gpu", "train"]).signatures["sparse"].inputs == {
        "s/dense_shape": Ref("s/shape"),
        "s/indices": Ref("s/indices"),
        "s/values": Ref("s/values"),
    }
    with pytest.raises(ValueError, match=r"\['train'\]. Pass \['gpu', 'train'\] or \['serve'\]"):
        read(folder, tags="train")
