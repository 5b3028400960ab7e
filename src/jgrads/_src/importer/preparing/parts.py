"""The part of a graph between chosen inputs and outputs, with the updates that belong to it."""

from collections.abc import Collection, Iterable, Mapping

from jgrads._src.importer.model import VARIABLES, Function, Graph, Node, Ref
from jgrads._src.importer.preparing.order import ancestors, functions_named, reached
from jgrads._src.importer.preparing.pruning import writes

Nodes = Mapping[str, Node]

_PASSING = ("_Argument", "Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter")


def maker(nodes: Nodes, ref: Ref) -> Ref:
    """`ref`, or if it is a result of an inlined call, the tensor inside the call."""
    for _ in nodes:
        call = nodes.get(ref.node)
        if call is None or call.op != "_Results" or ref.position >= len(call.inputs):
            break
        ref = call.inputs[ref.position]
    return ref


def behind(nodes: Nodes, refs: Iterable[Ref], feeds: Iterable[Ref] = ()) -> dict[str, Node]:
    """The nodes whose values `refs` are computed from, when `feeds` are given."""
    cut = {ref.node for ref in feeds}

    def sources(refs: Iterable[Ref]) -> list[str]:
        names = (maker(nodes, ref).node for ref in refs if ref.node not in cut)
        return [name for name in names if name not in cut]

    return reached(nodes, sources(refs), lambda node: sources(node.inputs))


def ahead(nodes: Nodes, names: Iterable[str], feeds: Iterable[Ref] = ()) -> dict[str, Node]:
    """`names`, and the nodes whose values are computed from them, when `feeds` are given."""
    cut = {ref.node for ref in feeds}
    users: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for ref in () if name in cut else node.inputs:
            users.setdefault(maker(nodes, ref).node, []).append(name)
    return ancestors(nodes, (k for k in names if k not in cut), lambda n: users.get(n.name, ()))


def variables_in(nodes: Nodes) -> set[str]:
    return {name for name, node in nodes.items() if node.op in VARIABLES}


def variable_of(nodes: Nodes, ref: Ref) -> str | None:
    """The node of the variable that `ref` is a handle of or a reference to, if it is one."""
    for _ in nodes:
        node = nodes.get(ref.node)
        if node is None or node.op not in _PASSING or not node.inputs:
            return node.name if node and node.op in VARIABLES else None
        ref = node.inputs[0]
    return None


def updates_in(graph: Graph, among: Nodes) -> dict[str, set[str]]:
    """Each node of `among` that assigns, with the variables that it may change.

    A loop or a branch that assigns counts as changing every variable that it is given.
    """
    known: dict[str, bool] = {}

    def assigns(node: Node) -> bool:
        return writes(node.op) or any(map(has_updates, (node.op, *functions_named(node))))

    def has_updates(name: str) -> bool:
        if name not in known:
            function = graph.functions.get(name, Function((), {}, ()))
            known[name] = any(map(assigns, function.nodes.values()))
        return known[name]

    def targets(node: Node) -> set[str]:
        refs = node.inputs[:1] if writes(node.op) else node.inputs
        return {name for ref in refs if (name := variable_of(graph.nodes, ref))}

    return {name: targets(node) for name, node in among.items() if assigns(node)}


def keeping(graph: Graph, updates: Collection[str], kept: Iterable[Ref], feeds: list[Ref]) -> Graph:
    """`graph` without those of `updates` that the values of `kept` do not need."""
    needed = behind(graph.nodes, kept, feeds)
    dropped = {name: Node(name, "NoOp") for name in updates if name not in needed}
    return Graph(graph.nodes | dropped, graph.functions)


class Part:
    """What is left of a model when the user names its inputs or its outputs.

    `state` is the variables that the outputs depend on in either mode, and `whole` is those that
    the whole model's outputs do. The part leaves out the updates and the losses that need the
    others. So a backbone keeps its batch norms' updates and its penalties, and loses the head's.
    """

    def __init__(
        self, graph: Graph, feeds: list[Ref], state: Collection[str], whole: Collection[str]
    ) -> None:
        self._graph, self._feeds, self._state = graph, feeds, set(state)
        self._others = set(whole) - self._state
        unfed = (name for name, node in graph.nodes.items() if node.op == "Placeholder")
        self._blocked = ahead(graph.nodes, unfed, feeds)

    def has(self, ref: Ref) -> bool:
        needed = behind(self._graph.nodes, [ref], self._feeds)
        return self._blocked.keys().isdisjoint(needed) and self._others.isdisjoint(needed)

    def with_updates(self, call: Nodes, fetches: list[Ref]) -> tuple[Graph, list[str]]:
        """The graph without the other updates among the nodes `call`, and the part's own."""
        updates = updates_in(self._graph, call)
        runnable = {k: targets for k, targets in updates.items() if k not in self._blocked}
        # A shared layer updates its state in each of its calls, and some may lie outside the part.
        # If none can run, all are kept, so that the error names the inputs that they lack.
        served = set().union(*runnable.values())
        own = [
            name
            for name, targets in updates.items()
            if self._state & (targets if name in runnable else targets - served)
            or self.has(Ref(name))
        ]
        return keeping(self._graph, updates, [*fetches, *map(Ref, own)], self._feeds), own
