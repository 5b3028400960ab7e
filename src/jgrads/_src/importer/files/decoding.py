"""Turns a GraphDef into plain values."""

from collections.abc import Callable
from typing import Any

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.schema import Message, as_dict, message_class
from jgrads._src.importer.files.seeds import with_chosen_seeds
from jgrads._src.importer.files.tensors import Allowance, array_of, dtype_of, shape_of
from jgrads._src.importer.model import CustomGradient, Function, FunctionName, Graph, Node, Ref

_LAST_AMBIGUOUS_PRODUCER = 21
"""Up to this version of the format, a placeholder's unknown shape was written as a scalar's."""


def ref_of(name: str) -> Ref:
    """Parses "node" and "node:1", and a function's "node:field:1"."""
    node, *rest = name.split(":")
    position = int(rest.pop()) if rest and rest[-1].isdecimal() and len(rest[-1]) < 10 else 0
    return Ref(node, position, ":".join(rest))


class _Decoder:
    def __init__(self, producer: int) -> None:
        self.producer = producer
        self.count = 0
        allowance = Allowance()
        self.kinds: dict[str, Callable[[Any], Any]] = {
            "i": int,
            "s": lambda text: text.decode(errors="surrogateescape"),
            "type": dtype_of,
            "f": float,
            "b": bool,
            "shape": shape_of,
            "tensor": lambda tensor: array_of(tensor, allowance),
            "func": lambda function: FunctionName(function.name),
        }

    def attribute(self, value: Message) -> Any:
        kind = value.WhichOneof("kind")
        if kind == "list":
            fields = value.list.ListFields()
            return [self.kinds[field.name](item) for field, items in fields for item in items]
        return self.kinds[kind](getattr(value, kind)) if kind else None

    def node(self, message: Message) -> Node:
        name, op, inputs = message.name, message.op, list(message.input)
        if not name or not op:
            raise ValueError("a node lacks its name or op, so this is damaged or is not a graph")
        try:
            attrs = {
                key: self.attribute(pair.value)
                for pair in message.attr
                if not (key := pair.key).startswith("_") or key == "_gradient_op_type"
            }
        except ValueError as error:
            raise ValueError(f"in node {name!r}, {error}") from None
        if op == "Placeholder" and self.producer <= _LAST_AMBIGUOUS_PRODUCER:
            shape = attrs.get("shape")
            attrs["shape"] = shape if isinstance(shape, tuple) and shape else None
        refs = tuple([ref_of(text) for text in inputs if not text.startswith("^")])
        controls = tuple([text[1:] for text in inputs if text.startswith("^")])
        return Node(name, op, refs, controls, attrs)

    def nodes(self, messages: Message) -> dict[str, Node]:
        self.count += len(messages) + 1
        if self.count > limits.MAX_NODES:
            raise ValueError(f"the graph has more than the limit of {limits.MAX_NODES:,} nodes")
        nodes: dict[str, Node] = {}
        for node in map(self.node, messages):
            if nodes.setdefault(node.name, node) is not node:
                raise ValueError(f"two nodes have the name {node.name!r}")
        return with_chosen_seeds(nodes)

    def function(self, message: Message) -> Function:
        signature, returned = message.signature, as_dict(message.ret)
        outputs = [output.name for output in signature.output_arg]
        if missing := [name for name in outputs if name not in returned]:
            raise ValueError(f"function {signature.name!r} lacks its result {missing[0]!r}")
        return Function(
            tuple(parameter.name for parameter in signature.input_arg),
            self.nodes(message.node_def),
            tuple(ref_of(returned[name]) for name in outputs),
            tuple(sorted(as_dict(message.control_ret).values())),
        )


def graph_of(message: Message) -> Graph:
    """The result holds no part of `message`, whose memory can then be freed."""
    decoder = _Decoder(message.versions.producer)
    nodes = decoder.nodes(message.node)
    functions = {f.signature.name: decoder.function(f) for f in message.library.function}
    outputs = {
        f.signature.name: [output.name for output in f.signature.output_arg]
        for f in message.library.function
    }
    functions = {name: _with_counted_calls(f, outputs) for name, f in functions.items()}
    for name, rule in {g.function_name: g.gradient_func for g in message.library.gradient}.items():
        if name in functions:
            _give_gradient(functions, name, rule)
    return Graph(nodes, functions)


def _with_counted_calls(function: Function, outputs: dict[str, list[str]]) -> Function:
    """A function takes a result of a `Defun` by its name. This puts its position there instead."""
    calls = {k: outputs[node.op] for k, node in function.nodes.items() if node.op in outputs}

    def counted(ref: Ref) -> Ref:
        names = calls.get(ref.node, [])
        return Ref(ref.node, names.index(ref.field)) if ref.field in names else ref

    if not calls:
        return function
    nodes = {k: n._replace(inputs=tuple(map(counted, n.inputs))) for k, n in function.nodes.items()}
    return function._replace(nodes=nodes, results=tuple(map(counted, function.results)))


def _give_gradient(functions: dict[str, Function], name: str, rule: str) -> None:
    """Rewrites a `Defun` of TF1 that has a `grad_func` as `tf.custom_gradient` would have built it.

    The function `rule` takes the inputs, and then a cotangent for each output.
    """
    function, given = functions[name], functions.get(rule)
    inputs, count = tuple(map(Ref, function.parameters)), len(function.results)
    end = Node(":gradient", "IdentityN", function.results + inputs, (), {"_gradient_op_type": rule})
    if given and (len(given.parameters), len(given.results)) == (len(end.inputs), len(inputs)):
        firsts, cotangents = given.parameters[: len(inputs)], given.parameters[len(inputs) :]
        unused = tuple(f":unused {i}" for i in range(len(inputs)))
        functions[f"{name}:gradient"] = given._replace(parameters=cotangents + unused + firsts)
        positions = tuple(range(count, len(end.inputs)))
        end = end._replace(gradient=CustomGradient(f"{name}:gradient", inputs, positions))
    results = tuple(Ref(end.name, i) for i in range(count))
    functions[name] = function._replace(nodes=function.nodes | {end.name: end}, results=results)


def graph_from_bytes(data: bytes) -> Graph:
    """A serialized GraphDef, with its library of functions."""
    return graph_of(message_class("GraphDef").FromString(data))
