"""What cannot run gets one error that names the file or the node, the cause and a way out."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf

from jgrads._src.importer.summary import summary
from jgrads._src.staging import limits
from jgrads.flax import from_tensorflow
from tests.importer.support import assert_near, frozen, normal, v1

X = normal(2, 3)


@pytest.fixture
def pipeline(tmp_path):
    def build():
        path = v1.placeholder(tf.string, [], "path")
        read = tf.strings.to_number(tf.io.read_file(path, "read"), name="number")
        tf.debugging.assert_positive(read)
        loaded = tf.numpy_function(lambda x: x, [read], tf.float32, name="python")
        x = tf.identity(loaded, "x")
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            tf.multiply(x, v1.placeholder(tf.float32, [None, 3], "scale"), "y")

    return frozen(tmp_path, build)


def test_every_unsupported_op_is_listed(pipeline):
    with pytest.raises(ValueError) as caught:
        from_tensorflow(pipeline, inputs=["path", "scale"], outputs="y")
    for words in (
        pipeline,
        "'ReadFile', as in node 'read'",
        "'PyFunc'",
        "'StringToNumber'",
        "`inputs=",
        "`ops=",
    ):
        assert words in str(caught.value)


def test_the_ways_out(pipeline, tmp_path):
    assert_near(from_tensorflow(pipeline, inputs=["x", "scale"], outputs="y")(2, X)["y"], 2 * X)
    ops = {"PyFunc": lambda x, token: x + 1}
    model = from_tensorflow(pipeline, inputs=["number", "scale"], outputs="y", ops=ops)
    assert_near(model(2.0, X)["y"], 3 * X)
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, r"(?s)Likely inputs:.*'scale:0' float32\[\?, 3\].*Likely outputs:.*'y:0'"),
        ({"inputs": "x", "outputs": "y"}, r"does not name:\n  'scale:0'"),
        ({"inputs": "x", "outputs": "scales"}, "no tensor 'scales'. Similar names are 'scale'"),
        ({"inputs": ["x", "x:0"], "outputs": "y"}, "each tensor once"),
        ({"inputs": "x", "outputs": "x", "signature": "serve"}, "`signature` must be one of"),
    ],
)
def test_a_wrong_name_gets_the_candidates(pipeline, options, words):
    with pytest.raises(ValueError, match=words):
        from_tensorflow(pipeline, **options)


def test_a_wrong_call(pipeline):
    model = from_tensorflow(pipeline, inputs=["x", "scale"], outputs="y")
    with pytest.raises(TypeError, match=r"takes the inputs \['x', 'scale'\]"):
        model(X)
    with pytest.raises(ValueError, match=r"`scale` must have shape \(any, 3\), got \(3, 2\)"):
        model(X, X.T)
    with pytest.raises(ValueError, match=r"node 'y' \(Mul\): `y` must broadcast"):
        model(X.T, X)
    with pytest.raises(TypeError, match="JAX has no strings"):
        model("text", X)


@pytest.mark.parametrize("source", [3, None, np.ones(2), [1], tf.Module()])
def test_a_wrong_source(source):
    with pytest.raises(TypeError, match=type(source).__name__):
        from_tensorflow(source)


def with_functions(path, calls):
    """A graph that calls f0. The function f<i> calls each of those that `calls[i]` numbers."""
    graph, kind = v1.GraphDef(), tf.float32.as_datatype_enum
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = kind
    graph.node.add(name="y", op="f0", input=["x"])
    for i, callees in enumerate(calls):
        function, last = graph.library.function.add(), "x"
        function.signature.name = f"f{i}"
        function.signature.input_arg.add(name="x", type=kind)
        function.signature.output_arg.add(name="y", type=kind)
        for k, callee in enumerate(callees):
            function.node_def.add(name=f"call{k}", op=f"f{callee}", input=[last])
            last = f"call{k}:y:0"
        function.ret["y"] = last
    path.write_bytes(graph.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([[1], [0]], "'f0' is recursive"),
        ([[i + 1] for i in range(3000)] + [[]], "nest more than 50 deep"),
        ([[i + 1, i + 1] for i in range(40)] + [[]], "more than 2,000,000 nodes"),
    ],
)
def test_functions_past_the_limits(calls, words, tmp_path):
    with pytest.raises(ValueError, match=rf"graph\.pb: .*{words}"):
        from_tensorflow(with_functions(tmp_path / "graph.pb", calls), inputs="x", outputs="y")


def test_functions_within_the_limits(tmp_path):
    path = with_functions(tmp_path / "graph.pb", [[i + 1] for i in range(45)] + [[]])
    assert from_tensorflow(path, inputs="x", outputs="y")(2.0)["y"] == 2


@pytest.mark.parametrize(
    ("inputs", "words"), [("z", "needs the node 'z', which the graph lacks"), ("y", "a cycle")]
)
def test_a_broken_edge(inputs, words, tmp_path):
    (tmp_path / "g.pbtxt").write_text(f'node {{ name: "y" op: "Neg" input: "{inputs}" }}')
    with pytest.raises(ValueError, match=words):
        from_tensorflow(tmp_path / "g.pbtxt", outputs="y")


def test_an_output_inside_a_loop(tmp_path):
    path = frozen(tmp_path, lambda: v1.while_loop(lambda i: i < 3, lambda i: i + 1, [0]))
    with pytest.raises(ValueError, match="'while/add' is inside a loop"):
        from_tensorflow(path, outputs="while/add")


def test_a_malformed_input(tmp_path):
    attrs = "".join(f'attr {{ key: "{key}" value {{ i: 3 }} }}' for key in ("dtype", "shape"))
    (tmp_path / "g.pbtxt").write_text(f'node {{ name: "x" op: "Placeholder" {attrs} }}')
    with pytest.raises(ValueError, match=r"g\.pbtxt: node 'x' has a malformed"):
        from_tensorflow(tmp_path / "g.pbtxt", inputs="x", outputs="x")


def vast(*sizes):
    return v1.placeholder_with_default(sizes, [None])


@pytest.mark.parametrize("is_staged", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.fill(vast(2**16, 2**16), 1.0),
        lambda: tf.tile([[1.0, 2.0]], vast(2**20, 2**20)),
        lambda: tf.range(tf.cast(vast(2**20)[0], tf.float32) ** 2),
        lambda: tf.ones(vast(2**16, 1), tf.int32) + tf.ones(vast(2**16), tf.int32),
        lambda: tf.TensorArray(tf.float32, vast(2**30)[0]).write(0, 1.0).stack(),
        lambda: v1.while_loop(lambda i: i < 5, lambda i: i * 1, [0]),
    ],
    ids=["fill", "tile", "range", "broadcast", "list", "loop"],
)
def test_what_small_constants_claim_has_a_limit(build, is_staged, tmp_path):
    model = from_tensorflow(frozen(tmp_path, lambda: tf.reduce_sum(build(), name="y")), outputs="y")
    with pytest.raises(ValueError, match=r"node '.*the limit of"):
        (jax.jit(model) if is_staged else model)()


def test_a_vast_result_of_data_has_a_limit():
    model = from_tensorflow(tf.function(lambda x: tf.reduce_sum(tf.tile(x, [2**24, 2**24]))))
    with pytest.raises(ValueError, match=r"\(Tile\).*the limit of"):
        jax.jit(model)(X)


def test_unrolling_has_a_limit(monkeypatch):
    @tf.function
    def endless(x):
        i = tf.constant(0)
        while i >= 0:
            x, i = x + tf.reduce_sum(x[:i]), i + 1
        return x

    monkeypatch.setattr(limits, "MOST_UNROLLED_STEPS", 5)
    with pytest.raises(ValueError, match="limit of 5 unrolled steps"):
        jax.jit(from_tensorflow(endless))(X)


def test_names_stay_text(tmp_path):
    names = ["../../{0}%s", "a.b/7", "a.b"]
    tensor = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 1 }"
    constant = f'op: "Const" attr {{ key: "value" value {{ {tensor} }} }}'
    text = "".join(f'node {{ name: "{name}" {constant} }}' for name in names)
    inputs = "".join(f' input: "{name}"' for name in names)
    (tmp_path / "g.pbtxt").write_text(text + f'node {{ name: "y\\033[2J" op: "AddN" {inputs} }}')
    model = from_tensorflow(tmp_path / "g.pbtxt", outputs="y\033[2J", trainable=True)
    assert_near(model()["y\033[2J"], jnp.full(2, 3))
    assert list(model.variables) == names
    parts = [k.key for path, _ in jax.tree.leaves_with_path(model.weights) for k in path[:-1]]
    assert not any("." in part or "/" in part or part.isdigit() for part in parts)
    assert "\033" not in summary(tmp_path / "g.pbtxt")


def test_the_summary_of_a_graph(pipeline):
    text = summary(pipeline)
    for words in ("frozen graph", "scale:0  float32[?, 3]", "output  y:0", "'ReadFile'"):
        assert words in text


def test_the_command(tmp_path):
    module = tf.Module()
    module.kernel = tf.Variable(normal(3, 4), name="kernel")
    serve = tf.function(
        lambda x: {"y": x @ module.kernel}, input_signature=[tf.TensorSpec([None, 3])]
    )
    tf.saved_model.save(module, str(tmp_path), serve)
    program = "import runpy, sys; sys.modules['tensorflow'] = None\n"
    program += "runpy.run_module('jgrads', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", program, "inspect", tmp_path], capture_output=True, text=True
    )
    for words in (
        "'serving_default'",
        "x  float32[?, 3]",
        "y  float32[?, 4]",
        "kernel  float32[3, 4]",
    ):
        assert words in done.stdout, done.stderr
