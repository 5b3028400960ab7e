"""TF2's SavedModels: their variables, their methods as signatures, and their gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from jgrads._src.importer.files.reading import read
from jgrads._src.importer.model import Ref
from tests.importer.files.builders import Network, save_network, saved_model_of, v1, values

X = values(2, 3)
ROWS = tf.TensorSpec([None, 3])


def run(folder, model, signature, **inputs):
    """TensorFlow runs the file's graph, with the nodes that the reader added."""
    meta = saved_model_of(folder).meta_graphs[0]
    graph, library = meta.graph_def, {f.signature.name: f for f in meta.graph_def.library.function}
    for node in list(model.graph.nodes.values())[len(graph.node) :]:
        names = [f"{ref.node}:{ref.position}" for ref in node.inputs]
        added = graph.node.add(name=legal(node.name), op=node.op, input=map(legal, names))
        if "f" in node.attrs:
            added.attr["f"].func.name = name = node.attrs["f"].name
            added.attr["Tin"].list.type.extend(a.type for a in library[name].signature.input_arg)
            added.attr["Tout"].list.type.extend(map(number_of, node.attrs["Tout"]))
        else:
            added.attr["dtype"].type = number_of(node.attrs["dtype"])
        if "value" in node.attrs:
            added.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(node.attrs["value"]))
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")
        prefix = {meta.saver_def.filename_tensor_name: str(folder / "variables/variables")}
        session.run(meta.saver_def.restore_op_name, prefix)
        assert inputs.keys() == signature.inputs.keys()
        feeds = {legal(f"{ref.node}:0"): inputs[key] for key, ref in signature.inputs.items()}
        outputs = {k: legal(f"{ref.node}:{ref.position}") for k, ref in signature.outputs.items()}
        return session.run(outputs, feeds)


def legal(name):
    return name.translate(str.maketrans("()=#", "----")).replace("__call__", "call")


def number_of(dtype):
    return tf.as_dtype(dtype).as_datatype_enum


def by_name(model):
    return {variable.name: variable for variable in model.variables.values()}


def custom_gradients(model):
    """Each `IdentityN` node, with the function that it is in."""
    functions = model.graph.functions.values()
    return [(f, node) for f in functions for node in f.nodes.values() if node.op == "IdentityN"]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    return folder, save_network(folder), read(folder)


def test_variables_have_their_own_names_made_unique(network):
    _, original, model = network
    found = by_name(model)
    assert {name: v.trainable for name, v in found.items()} == {"w": True, "w_1": False}
    np.testing.assert_array_equal(found["w"].read(), original.w.numpy(), strict=True)
    np.testing.assert_array_equal(found["w_1"].read(), np.int32(7), strict=True)
    assert {model.graph.nodes[name].op for name in model.variables} == {"VarHandleOp"}


@pytest.mark.parametrize("name", ["serving_default", "__call__"])
def test_both_modes(network, name):
    folder, original, model = network
    assert list(model.signatures) == ["serving_default", "__call__"]
    signature = model.signatures[name]
    for mode, call in ((False, signature), (True, signature.training)):
        expected = {key: value.numpy() for key, value in original(X, mode).items()}
        np.testing.assert_equal(run(folder, model, call, x=X), expected)


def test_a_signature_that_only_looks_like_the_call_has_no_training_mode(tmp_path):
    network, twin = Network(), Network()
    for mode in (False, True):
        network.__call__.get_concrete_function(ROWS, mode)
    network.twin = twin
    signatures = {
        "shifted": tf.function(lambda x: network(x + 1)).get_concrete_function(ROWS),
        "twin": twin.__call__.get_concrete_function(ROWS, False),
    }
    tf.saved_model.save(network, str(tmp_path), signatures)
    assert [name for name, s in read(tmp_path).signatures.items() if s.training] == ["__call__"]


def test_methods_become_signatures(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(3.0)
    module.scaled = tf.function(lambda x, scale=1.0: x * scale * module.w)
    for arguments in ((ROWS, 2.0), (ROWS,), (tf.TensorSpec([4]),)):
        module.scaled.get_concrete_function(*arguments)
    module.nested = tf.function(lambda z, d, *, a: [z - d["q"], None, (d["p"] - a,)])
    module.nested.get_concrete_function(ROWS, {"q": ROWS, "p": ROWS}, a=ROWS)
    module.bare = tf.function(lambda x: -x).get_concrete_function(ROWS)
    module.ragged = tf.function(lambda x: x.values, [tf.RaggedTensorSpec([None, None])])
    module.flagged = tf.function(
        lambda x, training=False, momentum=0.5: tf.where(training, x * momentum, x),
        [ROWS, tf.TensorSpec([], tf.bool), tf.TensorSpec([])],
    )
    tf.saved_model.save(module, str(tmp_path), {})
    model = read(tmp_path)
    found = model.signatures

    def outputs(signature, **inputs):
        return list(run(tmp_path, model, signature, **inputs).values())

    names = "bare flagged nested scaled scaled#2 scaled(scale=2.0)".split()
    assert sorted(found) == sorted(names)
    assert [name for name in found if found[name].training] == ["flagged"]
    np.testing.assert_equal(outputs(found["scaled"], x=X), [3 * X])
    np.testing.assert_equal(outputs(found["scaled(scale=2.0)"], x=X), [6 * X])
    np.testing.assert_equal(outputs(found["bare"], x=X), [-X])
    np.testing.assert_equal(outputs(found["flagged"], x=X), [X])
    np.testing.assert_equal(outputs(found["flagged"].training, x=X), [X / 2])
    inputs = {"z": X, "d_p": 2 * X, "d_q": 4 * X, "a": 8 * X}
    np.testing.assert_equal(outputs(found["nested"], **inputs), [-3 * X, -6 * X])


def test_a_kept_gradient_is_joined_to_its_node(network):
    model = network[2]
    found = custom_gradients(model)
    assert len(found) == 3  # the signature, and each mode of `__call__`
    for _, node in found:
        assert node.gradient.captures == (Ref("scale"),)
        assert node.gradient.positions == (1,)
        function = model.graph.functions[node.gradient.function]
        assert (len(function.parameters), len(function.results)) == (3, 1)


def test_a_gradient_that_was_not_kept_leaves_its_name(tmp_path):
    save_network(tmp_path, experimental_custom_gradients=False)
    found = [node for _, node in custom_gradients(read(tmp_path))]
    assert [(n.gradient, n.attrs["_gradient_op_type"][:6]) for n in found] == [(None, "Custom")] * 3


@pytest.mark.parametrize("inside", ["call", "loop", "branch"])
def test_captures_are_followed_into_inner_functions(tmp_path, inside):
    module = tf.Module()
    module.w = tf.Variable(3.0)

    def outer(x):
        bound = tf.exp(x, name="bound")

        @tf.custom_gradient
        def scaled(y):
            def gradient(g, variables):
                return tf.add(g, bound, name="first") * module.w, [tf.reduce_sum(g)]

            return tf.add(y, bound, name="shifted") * module.w, gradient

        if inside == "call":
            return tf.function(scaled)(x)
        if inside == "loop":
            return tf.while_loop(lambda y: y < 9, lambda y: [scaled(y)], [bound])[0]
        return tf.cond(x > 0, lambda: scaled(x), lambda: x)

    module.f = tf.function(outer, [tf.TensorSpec([])], autograph=False)
    tf.saved_model.save(module, str(tmp_path))
    model = read(tmp_path)
    ((function, node),) = custom_gradients(model)
    (read_w,) = {n.inputs[0] for n in function.nodes.values() if n.op == "ReadVariableOp"}
    (shifted,) = [n for name, n in function.nodes.items() if name.endswith("shifted")]
    assert node.gradient.captures == (shifted.inputs[1], read_w)
    assert node.gradient.positions == (1, 2)


def test_a_keras_3_export_keeps_frozen_layers_frozen(tmp_path):
    layers = [keras.layers.Dense(2, name="a", trainable=False), keras.layers.Dense(2, name="b")]
    original = keras.Sequential([keras.Input([3]), *layers], name="net")
    original.export(tmp_path, verbose=False)
    found = by_name(read(tmp_path))
    assert found.keys() == {weight.path for weight in original.weights}
    for weight in original.weights:
        np.testing.assert_array_equal(found[weight.path].read(), weight.numpy())
        assert found[weight.path].trainable == weight.path.startswith("net/b")


def test_a_variable_that_is_saved_as_two_objects_appears_once(tmp_path):
    """As Keras 3.4 does: functions are bound to the first object, and get the second's node."""
    module = tf.Module()
    first, second = (tf.Variable(values(3), name="kernel") for _ in range(2))
    module.lists = [first], [second]
    serve = tf.function(lambda x: x * second).get_concrete_function(ROWS)
    tf.saved_model.save(module, str(tmp_path), serve)
    saved = saved_model_of(tmp_path)
    objects = saved.meta_graphs[0].object_graph_def
    number = next(i for i, node in enumerate(objects.nodes) if node.HasField("variable"))
    for trace in objects.concrete_functions.values():
        trace.bound_inputs[:] = [number]
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    model = read(tmp_path)
    handle = model.graph.nodes["StatefulPartitionedCall"].inputs[1].node
    assert {node: v.name for node, v in model.variables.items()} == {handle: "kernel"}


def test_the_layout_of_keras_2(tmp_path):
    """Its signature sorts the outputs by their layers' names, and `__call__` keeps their order."""
    root, layer = tf.__internal__.tracking.AutoTrackable(), tf.__internal__.tracking.AutoTrackable()
    free, frozen, state = (tf.Variable(2.0, name=name) for name in ("free", "frozen", "state"))
    root.variables, root.trainable_variables, root.layer = [free, frozen], [free], layer
    layer.non_trainable_variables, layer.states = [], [[state]]

    def layers(inputs, training):
        hidden = inputs[0] - inputs[1] * state + training
        return [tf.multiply(hidden, free, name="q/out"), tf.add(hidden, frozen, name="p/out")]

    inner, inputs = tf.function(layers), [tf.TensorSpec([2, 3], name=name) for name in "za"]
    root.__call__ = tf.function(lambda inputs, training=False: inner(inputs, training))
    for mode in (False, True):
        root.__call__.get_concrete_function(inputs, mode)
    served = tf.function(lambda x: dict(zip("qp", layers(x, False), strict=True)), [inputs])
    root._default_save_signature = served
    tf.saved_model.save(root, str(tmp_path))
    model = read(tmp_path)
    assert [name for name, variable in by_name(model).items() if variable.trainable] == ["free"]
    assert list(model.signatures) == ["serving_default", "__call__"]
    signature = model.signatures["serving_default"]
    for mode, call in ((False, signature), (True, signature.training)):
        hidden = X - 2 * X * X + mode
        expected = {"q": hidden * 2, "p": hidden + 2}
        np.testing.assert_equal(run(tmp_path, model, call, z=X, a=X * X), expected)
