"""The values that a file's variables start with, where a checkpoint alone does not give them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

import jax
import numpy as np

from jgrads._src.importer import program as programs
from jgrads._src.importer import support
from jgrads._src.importer.model import VARIABLES, Graph, Node, Ref, StoredModel
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.order import ancestors
from jgrads._src.importer.sources import names
from jgrads._src.importer.sources.source import Call, Source, execute

Reader = Callable[[], np.ndarray]


class Starts:
    """TensorFlow restores a SavedModel's variables, and then runs its init op, which may assign."""

    def __init__(self, model: StoredModel, graph: Graph) -> None:
        self._model, self._graph = model, graph
        self._updates = parts.updates_in(graph, ancestors(graph.nodes, model.init))
        self.assigned: set[str] = set().union(*self._updates.values())

    def reader(self, name: str, source: Source) -> Reader:
        if name in self.assigned:
            return self._after([k for k, v in self._updates.items() if name in v], name, source)
        if name in self._model.variables:
            return self._model.variables[name].read
        # A variable that was not saved, such as a recurrent state, starts from its initializer.
        if f"{name}/Assign" in self._graph.nodes and self._model.kind != "frozen graph":
            return self._after([f"{name}/Assign"], name, source)
        raise ValueError(_no_value(name))

    def _after(self, updates: list[str], name: str, source: Source) -> Reader:
        """Reads the variable `name` as `updates` leave it."""
        program = programs.prepare(self._graph, [], [], updates, source.ops)
        nodes, stored = program.main.nodes, self._model.variables
        assigned = set().union(*parts.updates_in(self._graph, nodes).values())
        if program.is_random() or parts.variables_in(nodes) - assigned - stored.keys():
            raise ValueError(_no_value(name))
        support.require_runnable(program.unsupported(source.ops))
        names.require_fed(program, self._graph.nodes)
        keyed = {k: n._replace(attrs={"key": k}) for k, n in nodes.items() if n.op in VARIABLES}
        program = replace(program, main=program.main._replace(nodes=nodes | keyed))

        def read() -> np.ndarray:
            values = {k: stored[k].read() if k in stored else np.zeros(0) for k in keyed}
            with jax.enable_x64(True):  # the module narrows the value, and keeps the rest
                changed = execute(Call(program, []), source, values, None)[1]
            return np.asarray((values | changed)[name])

        return functools.cache(read)


def _no_value(name: str) -> str:
    return f"variable {name!r} has no stored value. Import the checkpoint or the SavedModel"


def with_shared_variables(model: StoredModel, graph: Graph) -> tuple[Graph, list[str]]:
    """In TF1, nodes with one `shared_name` are one variable. Also gives the names that are merged.

    `tf.import_graph_def` makes such nodes when it copies a network under another scope.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    for name, node in () if model.has_objects else graph.nodes.items():
        if node.op in VARIABLES:
            shared = node.attrs.get("shared_name") or name
            groups.setdefault((str(node.attrs.get("container", "")), str(shared)), []).append(name)
    merged: dict[str, Node] = {}
    for group in groups.values():
        first = min(group, key=lambda name: name not in model.variables)
        merged |= {k: Node(k, "_Argument", (Ref(first),)) for k in group if k != first}
    return Graph(graph.nodes | merged, graph.functions), list(merged)


def adapted_constants(model: StoredModel, graph: Graph) -> dict[str, str]:
    """The constants that Keras's `Normalization` computes with, each with the variable it copies.

    The layer keeps its statistics in variables, but its graph holds their values as constants.
    """
    statistics = {k: v for k, v in model.variables.items() if v.statistic_of is not None}
    found: dict[str, str] = {}
    for constant, user in _captured_constants(graph) if statistics else ():
        value = graph.nodes[constant].attrs.get("value")
        kind = {"Sub": "mean", "AddV2": "mean", "Sqrt": "variance"}.get(user.op)
        if kind is None or constant in found or not isinstance(value, np.ndarray):
            continue
        equal = [
            node
            for node, v in statistics.items()
            if v.name.rpartition("/")[2].startswith(kind)
            and np.array_equal(v.read().astype(value.dtype).ravel(), value.ravel())
        ]
        scopes = user.name.split("/")
        named = [node for node in equal if statistics[node].statistic_of in scopes]
        if len(chosen := named or equal) == 1:
            found[constant] = chosen[0]
    return found


def _captured_constants(graph: Graph) -> Iterator[tuple[str, Node]]:
    """Each constant that a call passes to a function, with each node that uses it there."""
    for user in graph.nodes.values():
        for ref in () if user.op == "_Argument" else user.inputs:
            node, hops = graph.nodes.get(ref.node), 0
            while node and node.op in ("_Argument", "Cast") and node.inputs and hops < 100:
                node, hops = graph.nodes.get(node.inputs[0].node), hops + 1
            if node and node.op == "Const" and hops and "/" not in node.name:
                yield node.name, user
