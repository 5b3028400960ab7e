"""Prepares a graph for one call: calls inlined, inputs fed, loops found, and the rest pruned."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jgrads._src.importer import calls, support
from jgrads._src.importer.attributes import check_attributes
from jgrads._src.importer.model import VARIABLES, Function, Graph, Node, Ref
from jgrads._src.importer.patterns.rewriting import fused, unfused
from jgrads._src.importer.preparing import inlining, noise, parts, pruning
from jgrads._src.importer.preparing.frames import without_frames
from jgrads._src.importer.preparing.order import functions_named
from jgrads._src.importer.preparing.sizes import with_plain_sizes
from jgrads._src.importer.preparing.tables import with_tables
from jgrads._src.importer.preparing.widths import Widths, widths_of

SEED = re.compile(r"(.*/)?(seed_generator_state|StateVar)(_\d+)?")
"""The variables of Keras 3's seeds and of a `tf.random.Generator`, drawn afresh for each call."""


@dataclass(frozen=True, eq=False)
class Program:
    """Every function's nodes are all needed, and stand in the order in which they run."""

    main: Function
    functions: dict[str, Function]

    def nodes(self) -> Iterator[Node]:
        for function in (self.main, *self.functions.values()):
            yield from function.nodes.values()

    def variables(self) -> list[str]:
        ops = (*VARIABLES, "_Weight")
        return list({n.attrs["key"]: None for n in self.nodes() if n.op in ops})

    def tensor_names(self) -> list[str]:
        hidden = (*VARIABLES, "Const", "Assert", "Switch", "Enter", "NoOp")
        nodes = unfused(self.main.nodes).values()
        shown = (n for n in nodes if n.op not in hidden and not pruning.writes(n.op))
        return [f"{node.name}:0" for node in shown if not node.op.startswith("_")]

    def is_random(self) -> bool:
        return any(op == "_Seed" or _takes_key(op) for op in {node.op for node in self.nodes()})

    @functools.cached_property
    def widths(self) -> Widths:
        return widths_of(self.main, self.functions)

    @functools.cached_property
    def without_stream(self) -> "Program":
        """The program for a call that cannot draw random numbers."""
        functions = {k: noise.without_idle_dropout(f) for k, f in self.functions.items()}
        return Program(noise.without_idle_dropout(self.main), functions)

    def unsupported(self, supplied: Collection[str] = ()) -> support.Obstacles:
        """The nodes that cannot run. One in a custom gradient matters only when that is taken."""

        def within(nodes: Iterable[Node]) -> list[Node]:
            found, seen = list(nodes), set[str]()
            for node in found:
                names = set() if node.op == "_CustomGradient" else set(functions_named(node))
                found.extend(
                    n for k in sorted(names - seen) for n in self.functions[k].nodes.values()
                )
                seen |= names
            return [n for n in found if n.op not in supplied and not support.is_supported(n.op)]

        nodes = within(self.main.nodes.values())
        feeds = support.tensors_to_feed(self.main, lambda n: bool(within([n]))) if nodes else []
        return support.Obstacles(nodes, feeds)


def _takes_key(op: str) -> bool:
    function = calls.function_of(op)
    return function is not None and calls.takes_key(function)


def expanded(graph: Graph) -> Graph:
    """`graph` with its calls inlined, so that each tensor outside control flow has a name."""
    inlining.check_size(graph.nodes, graph.functions)
    return Graph(inlining.inlined(graph.nodes, graph.functions), graph.functions)


def with_constants_read(graph: Graph, variables: Mapping[str, str]) -> Graph:
    """`graph`, where each constant in `variables` is a read of the variable given for it."""
    nodes = dict(graph.nodes)
    for name, variable in variables.items():
        value = nodes[name].attrs["value"]
        read, cast, shape = (f"{name}:{part}" for part in ("read", "cast", "shape"))
        nodes[read] = Node(read, "ReadVariableOp", (Ref(variable),))
        nodes[cast] = Node(cast, "Cast", (Ref(read),), attrs={"DstT": value.dtype})
        nodes[shape] = Node(shape, "Const", attrs={"value": np.array(value.shape, np.int32)})
        nodes[name] = Node(name, "Reshape", (Ref(cast), Ref(shape)))
    return Graph(nodes, graph.functions)


def prepare(
    graph: Graph,
    feeds: Sequence[Ref],
    fetches: Sequence[Ref],
    updates: Sequence[str] = (),
    supplied: Collection[str] = (),
) -> Program:
    """The program from `feeds` to `fetches` in an `expanded` graph. It also runs `updates`."""
    graph = with_tables(graph, supplied)
    library = dict(graph.functions)
    functions: dict[str, Function] = {}
    ops: dict[str, set[str]] = {}

    def can_run(op: str) -> bool:
        return op != "Placeholder" and (op in supplied or support.is_supported(op))

    def inner(name: str, user: str) -> set[str]:
        if name not in functions:
            function = inlining.function_named(name, library, user)
            functions[name] = body(function, inlining.inlined(function.nodes, library))
            ops[name] = set().union(*map(ops_in, functions[name].nodes.values()))
        return ops[name]

    def ops_in(node: Node) -> set[str]:
        if not support.is_supported(node.op):
            return {node.op}
        within = [inner(name, node.name) for name in functions_named(node)]
        return {node.op}.union(*([] if node.op == "_CustomGradient" else within))

    def body(function: Function, nodes: Mapping[str, Node]) -> Function:
        ends = {f":{i}": Node(f":{i}", "_Argument", (r,)) for i, r in enumerate(function.results)}
        results = tuple(map(Ref, ends))
        nodes = pruning.trimmed({**with_plain_sizes(nodes, supplied), **ends})
        nodes = pruning.reachable(function._replace(nodes=nodes, results=results))
        nodes = without_frames(nodes, library)
        if inside := [ends[name].inputs[0].node for name in ends if name not in nodes]:
            raise ValueError(f"node {inside[0]!r} is inside a loop, so it cannot be an output")
        nodes = pruning.pruned(nodes, results, ops_in, can_run)
        for node in nodes.values():
            if node.op not in supplied:
                check_attributes(node)
        nodes = {
            k: n if support.is_supported(n.op) else _without_functions(n) for k, n in nodes.items()
        }
        return Function(function.parameters, fused(nodes, functions, supplied), results)

    parameters = tuple(f":input {i}" for i in range(len(feeds)))
    fed = _feeder(graph.nodes, dict(zip(feeds, map(Ref, parameters), strict=True)))
    cut = {ref.node for ref in feeds}
    nodes = {
        name: node._replace(
            inputs=tuple(map(fed, node.inputs)),
            controls=tuple(k for k in node.controls if k not in cut),
        )
        for name, node in graph.nodes.items()
    }
    results = tuple(_value_of(fed(ref), nodes) for ref in fetches)
    main = body(Function(parameters, {}, results, tuple(updates)), nodes)
    return _with_used_functions(main, functions)


def _value_of(ref: Ref, nodes: dict[str, Node]) -> Ref:
    """`ref`, or if it is a variable's handle, a read of that variable which is added to `nodes`."""
    variable = nodes.get(parts.variable_of(nodes, ref) or "")
    if variable is None or variable.op != "VarHandleOp":
        return ref
    dtype = {k: v for k, v in variable.attrs.items() if k == "dtype"}
    read = Node(f"{ref.node}:value", "ReadVariableOp", (ref,), attrs=dtype)
    nodes[read.name] = read
    return Ref(read.name)


def _without_functions(node: Node) -> Node:
    """An op that the user supplies gets no functions, since only the evaluator could run them."""
    plain = {
        k: v for k, v in node.attrs.items() if not any(functions_named(Node("", "", attrs={k: v})))
    }
    return node._replace(attrs=plain)


def _with_used_functions(main: Function, functions: dict[str, Function]) -> Program:
    used: dict[str, Function] = {}
    bodies = [main]
    for function in bodies:
        for name in (k for node in function.nodes.values() for k in functions_named(node)):
            if name not in used:
                used[name] = functions[name]
                bodies.append(used[name])
    return Program(main, used)


def _feeder(nodes: Mapping[str, Node], feeds: dict[Ref, Ref]) -> Callable[[Ref], Ref]:
    """Maps a fed tensor to its parameter. Inside a function, an output goes by its field's name."""
    fed = {ref.node for ref in feeds}
    fields: dict[str, set[str]] = {}
    for ref in (ref for node in nodes.values() for ref in node.inputs if ref.node in fed):
        fields.setdefault(ref.node, set()).add(ref.field)

    def parameter(ref: Ref) -> Ref:
        if ref.node not in fed or ref in feeds:
            return feeds.get(ref, ref)
        names = calls.output_fields(nodes[ref.node].op)
        if ref.field in names:
            return feeds.get(Ref(ref.node, names.index(ref.field) + ref.position), ref)
        is_clear = len(fields.get(ref.node, ())) == 1
        return feeds.get(Ref(ref.node, ref.position), ref) if is_clear else ref

    return parameter
