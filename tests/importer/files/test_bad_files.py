"""Each bad file gets one error, with its path and the cause. Each odd but sound one opens."""

import os
import re
import shutil
import subprocess
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow as tf

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.reading import read
from jgrads._src.importer.model import Ref
from tests.importer.files import builders
from tests.importer.files.builders import (
    block,
    entry,
    header,
    small_graph,
    table,
    v1,
    values,
    varint,
)

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
GRAPH, INDEX = "saved_model.pb", "variables/variables.index"
DATA = "variables/variables.data-00000-of-00001"


def refused(path, cause, culprit=None):
    with pytest.raises((ValueError, OSError), match=cause) as caught:
        for variable in read(path).variables.values():
            variable.read()
    assert str(caught.value).count(str(culprit or path)) == 1
    assert len(str(caught.value)) < 600


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    builders.save_network(folder := tmp_path_factory.mktemp("network"))
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        *((name, None, "No such file") for name in (GRAPH, INDEX, DATA)),
        *((name, lambda _: POINTER, "git lfs pull") for name in (GRAPH, INDEX, DATA)),
        *(
            (name, lambda data: data[: len(data) // 2], "cut short")
            for name in (GRAPH, INDEX, DATA)
        ),
        *((name, lambda _: b"", "empty") for name in (GRAPH, INDEX)),
        (GRAPH, lambda data: data[:2], "holds no graph"),
        (INDEX, lambda data: data[:20] + b"\xff" + data[21:], "checksum is wrong"),
        (DATA, lambda data: b"\xff" + data[1:], "checksum of 'w/.*' is wrong"),
        (DATA, lambda data: data[:-1] + b"\xff", "checksum of '_CHECKPOINTABLE.*' is wrong"),
    ],
)
def test_a_damaged_part(folder, name, change, cause):
    file = folder / name
    if change:
        file.write_bytes(change(file.read_bytes()))
    else:
        file.unlink()
    refused(folder, cause, file)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89HDF\r\n\x1a\n", "HDF5.*from_keras"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b'{"format": "graph-model", "generatedBy": "2.4"}', "TensorFlow.js"),
        (b'\n{\n  "modelTopology": {"class_name": "Sequential"}}', "TensorFlow.js"),
        (b'{"class_name": "Sequential"}', "architecture in JSON"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"\x1f\x8b\x08", "gzip archive"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        ("node {}".encode("utf-16"), "UTF-16"),
        (b'node { name: "\xe9" }', "not in UTF-8"),
        (b"model { ssd { classes: 90 } }", "holds no nodes"),
        (b'node {\n name: "' + b"a" * 100_000, "cut short"),
        (b'node {\n name: "' + b"a" * 100_000 + b"\n}", "damaged.*line 2"),
        (b"node { " + b"a { " * 5000 + b"}" * 5001, "nested too deeply"),
        (bytes(range(256)), "not a TensorFlow file"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_other_formats(tmp_path, data, cause):
    (file := tmp_path / "model.pb").write_bytes(data)
    refused(file, cause)


@pytest.mark.parametrize(("first", "cause"), [("metadata.json", r"\.keras file"), ("a", "unpack")])
def test_archives(tmp_path, first, cause):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr(first, "{}")
    refused(tmp_path / "model", cause)


@pytest.mark.parametrize(
    ("attrs", "cause"), [({}, "weights only"), ({"model_config": "{}"}, "from_keras")]
)
def test_hdf5_files(tmp_path, attrs, cause):
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.attrs.update(attrs)
    refused(tmp_path / "model.h5", cause)


def test_folders_of_other_formats(tmp_path):
    (tmp_path / "a.tflite").write_bytes(b"\x1c\0\0\0TFL3")
    refused(tmp_path, "TensorFlow Lite", tmp_path / "a.tflite")
    (tmp_path / "group1-shard2of3.bin").write_bytes(bytes(range(256)))
    refused(tmp_path / "group1-shard2of3.bin", "TensorFlow.js")


def test_paths_that_are_not_a_model(folder, tmp_path):
    refused(tmp_path / "absent", "No such file")
    refused(tmp_path, "not one model.*'model'")
    refused(folder / "assets", "holds no saved_model.pb")
    refused(
        folder / "variables", f"only the weights.*Pass {re.escape(str(folder))}", folder / INDEX
    )
    os.mkfifo(tmp_path / "pipe.pb")
    refused(tmp_path / "pipe.pb", "not a regular file")


def test_checkpoints_that_are_not_enough(tmp_path):
    tf.train.Checkpoint(w=tf.Variable(1.0)).write(str(tmp_path / "two/m"))
    refused(tmp_path / "two/m", "TF2 checkpoint, which holds weights and no graph")
    builders.save_checkpoint(tmp_path / "one/m", write_meta_graph=False)
    refused(tmp_path / "one", "'m.meta', is missing")
    builders.save_checkpoint(tmp_path / "old/m", saver=lambda: v1.train.Saver(write_version=1))
    for name in ("", "m", "m.meta"):
        refused(tmp_path / "old" / name, "V1 format", tmp_path / "old/m")


@pytest.mark.parametrize(
    ("name", "head", "limit"),
    [
        (GRAPH, b"\x08\1", limits.MAX_MESSAGE_BYTES),
        (GRAPH, b" " * 2**16, limits.MAX_TEXT_BYTES),
        (INDEX, b"", limits.MAX_INDEX_BYTES),
    ],
    ids=["binary", "text", "index"],
)
def test_an_oversized_file(folder, name, head, limit):
    (folder / name).write_bytes(head)
    os.truncate(folder / name, limit + 1)
    refused(folder, f"the limit for .* is {limit:,}", folder / name)


def test_deep_nesting(folder):
    saved = builders.saved_model_of(folder)
    value = saved.meta_graphs[0].object_graph_def.concrete_functions["f"].output_signature
    for _ in range(60):
        value = value.list_value.values.add()
    (folder / GRAPH).write_bytes(saved.SerializeToString())
    refused(folder, "nested over 100 deep", folder / GRAPH)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (table(varint(2**31) + b"\0a", compression=1), "expands beyond"),
        (table(block([(b"", bytes(2**20))]), times=100), "expands beyond"),
        (table(b"\5\xff", compression=1), "does not decompress"),
        (table(block([]), compression=2), "unknown compression"),
        (table(block([])), "no shards"),
        (table(block([header(endianness=1)])), "big-endian"),
        (table(block([header(), entry(b"w", [2**40], size=24)])), "does not match its shape"),
        (table(block([header(), entry(b"w", [2**40], size=2**42)])), "cut short"),
        (table(block([header(), entry(b"w", [3, 2], size=24, shard_id=1)])), "does not list"),
        (table(block([header(), entry(b"w", [3, 2], slices=[{}])])), "lacks a slice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_index_with_valid_checksums_and_false_claims(tmp_path, index, cause):
    builders.save_checkpoint(tmp_path / "m")
    (tmp_path / "m.index").write_bytes(index)
    refused(tmp_path / "m", cause)


def test_a_saver_with_a_vast_key(tmp_path):
    builders.save_checkpoint(tmp_path / "m", lambda: v1.Variable(1.0, name="a" * 5000))
    refused(tmp_path / "m", "a key beyond the limit")


def test_a_large_trace_that_is_listed_many_times(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 100)
    read(folder)
    saved = builders.saved_model_of(folder)
    (method,) = [n for n in saved.meta_graphs[0].object_graph_def.nodes if n.HasField("function")]
    method.function.concrete_functions.extend(method.function.concrete_functions[:] * 30)
    (folder / GRAPH).write_bytes(saved.SerializeToString())
    refused(folder, "over 100 steps", folder / GRAPH)


def test_variables_may_not_multiply_the_data(tmp_path):
    builders.save_checkpoint(tmp_path / "m", lambda: [v1.Variable(1.0, name=n) for n in "abcde"])
    entries = [entry(name.encode(), [], size=4) for name in "abcde"]
    (tmp_path / "m.index").write_bytes(table(block([header(), *entries])))
    os.truncate(tmp_path / "m.data-00000-of-00001", 4)
    refused(tmp_path / "m", "claim 20 bytes, and its data has 4")


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt", "saved_model.pb", "é {0} %s"])
def test_a_frozen_graph_opens_whatever_its_name(tmp_path, name):
    graph = small_graph()
    text = f"# note\n{graph}\nnew_field {{ a: [1, 2] b {{ c: 'd' }} }}\n"
    for data in (
        graph.SerializeToString(),
        text.encode(),
        " ".join(str(graph).split()).encode() + b" unknown: 1" * 200,
        text.replace("\n", "\r\n").encode("utf-8-sig"),
    ):
        (tmp_path / name).write_bytes(data)
        model = read(tmp_path / name)
        assert model.kind == "frozen graph"
        assert list(model.graph.nodes) == [node.name for node in graph.node]
        np.testing.assert_array_equal(model.graph.nodes["w"].attrs["value"], values(3, 4))


def test_a_large_constant_in_text_takes_little_memory(tmp_path):
    weights = np.random.default_rng(0).integers(256, size=200_000, dtype=np.uint8)
    weights[:40_000] = ord("\\")
    graph = v1.GraphDef()
    graph.node.add(name="{'#", op="Const").attr["value"].tensor.CopyFrom(
        tf.make_tensor_proto(weights)
    )
    size = (tmp_path / "graph.pbtxt").write_text(f'# "{{\n{graph}')
    tracemalloc.start()
    try:
        (node,) = read(tmp_path).graph.nodes.values()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(node.attrs["value"], weights, strict=True)
    assert peak < 10 * size


def test_a_long_chain(tmp_path):
    """Its end is also the saver's op, so that the search for restored variables walks all of it."""
    meta = v1.MetaGraphDef(saver_def={"restore_op_name": "n49999"})
    for i in range(50_000):
        meta.graph_def.node.add(name=f"n{i}", op="Identity", input=[f"n{i - 1}"] if i else [])
    (tmp_path / "m.meta").write_bytes(meta.SerializeToString())
    assert read(tmp_path).graph.nodes["n49999"].inputs == (Ref("n49998"),)


def test_tensorflow_is_not_imported_and_no_file_changes(folder):
    def state():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    code = """if True:
        import sys
        sys.modules["tensorflow"] = None
        from jgrads._src.importer.files.reading import read
        print([v.read().sum().item() for v in read(sys.argv[1]).variables.values()])
    """
    before = state()
    assert subprocess.check_output([sys.executable, "-c", code, folder]).strip() == b"[15.0, 7]"
    assert state() == before
