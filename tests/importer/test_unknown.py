"""What a file holds is understood or refused, whatever the file is called."""

import ast
import re

import numpy as np
import pytest

from jgrads._src.arguments.registry import OPS
from jgrads._src.importer.attributes import unknown_attributes
from jgrads._src.importer.model import Node
from jgrads._src.importer.running.plumbing import PLUMBING
from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")

from tests.api.raw.support import definition  # noqa: E402
from tests.importer.files.builders import save_checkpoint, values  # noqa: E402
from tests.importer.support import assert_near, frozen, normal, v1  # noqa: E402

X = normal(2, 3)


@pytest.fixture
def text(tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [2, 3], "x")
        tf.cumsum(x * tf.constant(3.0, shape=[3]), 1, reverse=True, name="y")

    frozen(tmp_path, build, text=True)
    return tmp_path / "graph.pbtxt"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("float_val", "floats", r"line \d+ has the unknown field 'floats'"),
        ("float_val", "double_val", "wrong field, double_val"),
        ("b: true", "bool: true", "unknown field 'bool'"),
        ("tensor_shape {", "shape {", "unknown field 'shape'"),
        ("    value {", "    values {", "unknown field 'values'"),
        ('"reverse"', '"reversed"', r"node 'y' \(Cumsum\) has the attribute 'reversed'"),
    ],
)
def test_a_mistyped_name_is_refused(text, old, new, words):
    text.write_text(text.read_text().replace(old, new))
    with pytest.raises(ValueError, match=words):
        from_tensorflow(text, inputs="x", outputs="y")


def test_an_unknown_attribute_matters_only_in_a_node_that_is_run(text):
    text.write_text(text.read_text().replace('"reverse"', '"backwards"'))
    assert_near(from_tensorflow(text, inputs="x", outputs="mul")(X)["mul"], 3 * X)
    ops = {"Cumsum": lambda x, _axis, backwards: x * backwards}
    assert_near(from_tensorflow(text, inputs="x", outputs="y", ops=ops)(X)["y"], 3 * X)


def test_values_in_a_field_of_a_newer_format_are_refused(tmp_path):
    graph = v1.GraphDef()
    tensor = graph.node.add(name="y", op="Const").attr["value"].tensor
    tensor.MergeFromString(b"\x08\x01\xa2\x06\x01\x07")  # a float, with one byte in field 100
    (tmp_path / "g.pb").write_bytes(graph.SerializeToString())
    with pytest.raises(ValueError, match="wrong field, number 100"):
        from_tensorflow(tmp_path / "g.pb", outputs="y")


def test_every_attribute_that_tensorflow_has_is_known():
    stated = {op: definition(op) for op in {*OPS, *PLUMBING} if definition(op)}
    nodes = [Node("", op, attrs={a.name: 0 for a in d.attr}) for op, d in stated.items()]
    assert {n.op: found for n in nodes if (found := unknown_attributes(n))} == {}


def test_the_refusal_lists_every_tensor_to_feed(tmp_path):
    def build():
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        words = [v1.placeholder(tf.string, [2], name) for name in ("user", "item", "city")]
        ids = [table.lookup(tf.strings.lower(x)) for x in words]
        ids.append(tf.cast(tf.equal(words[0], ""), tf.int32))
        scale = v1.placeholder(tf.float32, [], "scale")
        tf.multiply(tf.cast(tf.add_n(ids), tf.float32), scale, "y")

    path = frozen(tmp_path, build)
    with pytest.raises(ValueError, match=r"'LookupTableFindV2', as in .* and 2 more") as caught:
        from_tensorflow(path, inputs=["user", "item", "city", "scale"], outputs="y")
    feeds = ast.literal_eval(re.search(r"`inputs=(.*)`", str(caught.value))[1])
    model = from_tensorflow(path, inputs=[*feeds, "scale"], outputs="y")
    assert model(*np.int32([[1, 2]] * 4), 0.5)["y"].tolist() == [2, 4]


@pytest.mark.parametrize("name", ["m.pb", "m"])
def test_a_meta_graph_is_known_by_its_content(name, tmp_path):
    save_checkpoint(tmp_path / "m")
    (tmp_path / "m.meta").rename(tmp_path / f"{name}.meta" if name == "m" else tmp_path / name)
    got = from_tensorflow(tmp_path / name, inputs="x", outputs="y")(X)["y"]
    assert_near(got, X @ values(3, 2) + values(2, start=6))


def test_a_frozen_graph_may_be_named_like_a_meta_graph(tmp_path):
    frozen(tmp_path, lambda: tf.negative(v1.placeholder(tf.float32, None, "x"), "y"))
    path = (tmp_path / "graph.pb").rename(tmp_path / "graph.meta")
    assert_near(from_tensorflow(path, inputs="x", outputs="y")(X)["y"], -X)


def test_the_last_line_of_a_checkpoints_state_counts(tmp_path):
    for step in range(3):
        save_checkpoint(tmp_path / "m", start=step, global_step=step)
    lines = (f'model_checkpoint_path: "m-{step}"\n' for step in (0, 2, 1))
    (tmp_path / "checkpoint").write_text("".join(lines))
    assert from_tensorflow(tmp_path, inputs="x", outputs="y")(0 * X)["y"][0].tolist() == [7, 8]


@pytest.mark.parametrize("is_read", [False, True])
def test_an_update_that_was_frozen_is_left_out_unless_the_outputs_read_it(is_read, tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, mean = v1.placeholder(tf.float32, None, "x"), v1.Variable(1.0, use_resource=False)
        with tf.control_dependencies([v1.assign_sub(mean, 0.1 * (mean - tf.reduce_mean(x)))]):
            tf.identity(x - mean.read_value() if is_read else -x, "y")
        session.run(mean.initializer)
        graph = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    path = tf.io.write_graph(graph, str(tmp_path), "g.pb", False)
    model = from_tensorflow(path, inputs="x", outputs="y")
    if is_read:
        with pytest.raises(ValueError, match="frozen to a constant"):
            model(X)
    else:
        assert_near(model(X)["y"], -X)
