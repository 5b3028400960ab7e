"""A GraphDef becomes plain values."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.decoding import graph_from_bytes
from jgrads._src.importer.model import FunctionName, Ref
from tests.importer.files.builders import small_graph, v1

NUMBERS = """float16 bfloat16 float32 float64 complex64 complex128 bool int8 int16 int32 int64
    uint8 uint16 uint32 uint64 float8_e4m3fn float8_e5m2 int4 uint4""".split()


def decode(text):
    return graph_from_bytes(text_format.Parse(text, v1.GraphDef()).SerializeToString())


def attribute(text):
    graph = decode(f"node {{ name: 'a' op: 'Op' attr {{ key: 'k' value {{ {text} }} }} }}")
    return graph.nodes["a"].attrs["k"]


def constant(tensor):
    graph = v1.GraphDef()
    graph.node.add(name="c", op="Const").attr["value"].tensor.CopyFrom(tensor)
    return graph_from_bytes(graph.SerializeToString()).nodes["c"].attrs["value"]


def test_nodes_and_functions():
    original = small_graph()
    graph = graph_from_bytes(original.SerializeToString())
    assert list(graph.nodes) == [node.name for node in original.node]
    assert graph.nodes["x"].attrs == {"dtype": np.float32, "shape": (-1, 3)}
    call = graph.nodes["PartitionedCall"]
    assert (call.inputs, call.controls) == ((Ref("split", 1),), ("earlier",))
    function = graph.functions[call.attrs["f"].name]
    assert function.parameters == ("input",)
    assert function.nodes["TopKV2"].inputs == (Ref("input"), Ref("TopKV2/k", 0, "output"))
    sources = [function.nodes[ref.node].inputs for ref in function.results]
    assert sources == [(Ref("TopKV2", 0, "values"),), (Ref("TopKV2", 0, "indices"),)]


def test_a_functions_effects_are_its_controls():
    variable = tf.Variable(1.0)
    traced = tf.function(lambda: variable.assign_add(1.0)).get_concrete_function()
    original = v1.GraphDef()
    original.library.function.append(traced.function_def)
    (function,) = graph_from_bytes(original.SerializeToString()).functions.values()
    assert function.controls == ("AssignAddVariableOp", "ReadVariableOp")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i: 0", 0),
        ("f: 0.5", 0.5),
        ("b: false", False),
        ("s: 'SAME'", "SAME"),
        (r"s: '\377'", "\udcff"),
        ("type: DT_FLOAT_REF", np.dtype("float32")),
        ("type: DT_QUINT8", "quint8"),
        ("type: DT_RESOURCE", "resource"),
        ("type: 77", "unknown"),
        ("shape {}", ()),
        ("shape { unknown_rank: true }", None),
        ("func { name: 'f' }", FunctionName("f")),
        ("list {}", []),
        ("list { i: [1, -2] }", [1, -2]),
        ("list { type: [DT_STRING, DT_INT64] }", ["string", np.dtype("int64")]),
        ("list { shape { dim { size: -1 } } shape {} }", [(-1,), ()]),
        ("tensor { dtype: DT_VARIANT variant_val { type_name: 'list' } }", None),
        ("placeholder: 'T'", None),
    ],
)
def test_attributes(text, expected):
    found = attribute(text)
    assert found == expected and type(found) is type(expected)


@pytest.mark.parametrize("name", NUMBERS)
def test_tensors_are_tensorflows(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    array = (np.arange(-2, 4) * (1 + 2j if dtype.kind == "c" else 1)).astype(dtype).reshape(2, 3)
    np.testing.assert_array_equal(constant(tf.make_tensor_proto(array)), array, strict=True)
    if "int4" not in name:  # TensorFlow's kernel cannot parse these.
        for shape in ([], [2, 3]):
            single = tf.make_tensor_proto(array[0, 1], shape=shape)
            found = constant(single)
            np.testing.assert_array_equal(found, np.full(shape, array[0, 1]), strict=True)
            assert not any(found.strides)


@pytest.mark.parametrize(
    "text",
    [
        "dtype: DT_FLOAT",
        "dtype: DT_FLOAT float_val: [1, 2]",
        "dtype: DT_INT8 int_val: [1, -2, 3, 4, 5]",
        "dtype: DT_HALF half_val: [15360, 49152]",
        "dtype: DT_COMPLEX64 scomplex_val: [1, 2, 3, 4]",
        "dtype: DT_STRING",
        r"dtype: DT_STRING string_val: ['a\0', '']",
        r"dtype: DT_STRING tensor_content: '\1\0\2\1abcd'",
    ],
)
def test_values_fill_as_in_tensorflows_kernel(text):
    text += " tensor_shape { dim { size: 2 } dim { size: 2 } }"
    tensor = text_format.Parse(text, tf.make_tensor_proto(0).__class__())
    expected = tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype).numpy()
    np.testing.assert_array_equal(constant(tensor), expected, strict=True)


def test_only_the_gradients_name_is_kept_of_the_private_attributes():
    attrs = (
        "attr { key: '_class' value { i: 1 } } attr { key: '_gradient_op_type' value { s: 'G' } }"
    )
    node = decode(f"node {{ name: 'a' op: 'IdentityN' {attrs} }}").nodes["a"]
    assert node.attrs == {"_gradient_op_type": "G"}


@pytest.mark.parametrize(("producer", "shape"), [(0, None), (21, None), (22, ())])
def test_an_old_placeholder_with_no_axes_has_an_unknown_shape(producer, shape):
    node = "node { name: 'x' op: 'Placeholder' attr { key: 'shape' value { shape {} } } }"
    assert decode(f"{node} versions {{ producer: {producer} }}").nodes["x"].attrs["shape"] == shape


def constants(count, size, listed="1"):
    tensor = f"dtype: DT_UINT8 tensor_shape {{ dim {{ size: {size} }} }} int_val: [{listed}]"
    attr = f"attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"
    return " ".join(f"node {{ name: 'c{i}' op: 'Const' {attr} }}" for i in range(count))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node { name: 'a' op: 'A' } " * 2, "two nodes have the name 'a'"),
        ("node { name: 'a' }", "lacks its name or op"),
        ("library { function { signature { name: 'f' output_arg { name: 'y' } } } }", "lacks.*'y'"),
        (constants(1, 2**50), "in node 'c0', a constant claims .* limit is 1,073,741,824"),
        (constants(5, 2**30), "in node 'c4', the constants claim"),
        (constants(1, 2**29, "1, 2"), "limit is 268,435,456"),
        (constants(1, -1), "not fully known"),
        (constants(1, 3).replace("int_val: [1]", "tensor_content: 'ab'"), "holds 2 bytes"),
        (constants(1, 1).replace("dim { size: 1 }", "dim { size: 1 }" * 65), "65 axes"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, cause):
    with pytest.raises(ValueError, match=cause):
        decode(text)


def test_nodes_are_counted_before_they_are_decoded():
    with pytest.raises(ValueError, match="more than the limit of 2,000,000 nodes"):
        graph_from_bytes(b"\n\0" * limits.MAX_NODES)
