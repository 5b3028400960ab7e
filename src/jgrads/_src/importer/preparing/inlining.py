"""Replaces each call by the nodes of its function, so that pruning and patterns see through it."""

from collections.abc import Mapping

from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.preparing.gradients import with_gradient
from jgrads._src.importer.preparing.order import functions_named

MOST_NESTING = 50
"""Functions within functions. Real models have under ten, and Python's stack allows about 100."""
MOST_NODES = 2_000_000
"""With every call expanded. A small file whose functions each call the next twice has more."""

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
Library = Mapping[str, Function]


def _callee(node: Node, library: Library) -> str | None:
    if node.op in _CALLS:
        return next(functions_named(node), "")
    return node.op if node.op in library else None


def check_size(nodes: Mapping[str, Node], library: Library) -> None:
    """Refuses functions that call themselves, nest too deeply or expand to too many nodes."""
    measured: dict[str, tuple[int, int]] = {}

    def measure(nodes: Mapping[str, Node], callers: tuple[str, ...]) -> tuple[int, int]:
        size, depth = len(nodes), 0
        for node in nodes.values():
            gradient = [node.gradient.function] if node.gradient else []
            for name in filter(library.__contains__, [node.op, *functions_named(node), *gradient]):
                if name in callers:
                    raise ValueError(f"function {name!r} is recursive, which JAX cannot trace")
                if name not in measured and len(callers) < MOST_NESTING:
                    measured[name] = measure(library[name].nodes, (*callers, name))
                inner, below = measured.get(name, (0, MOST_NESTING))
                size, depth = size + inner, max(depth, below + 1)
                if depth > MOST_NESTING:
                    raise ValueError(f"functions nest more than {MOST_NESTING} deep at {name!r}")
        return size, depth

    if measure(nodes, ())[0] > MOST_NODES:
        raise ValueError(f"the graph has more than {MOST_NODES:,} nodes with its calls expanded")


def function_named(name: str, library: Library, user: str) -> Function:
    if name not in library:
        raise ValueError(f"node {user!r} needs the function {name!r}, which the graph lacks")
    return library[name]


def inlined(nodes: Mapping[str, Node], library: Library) -> dict[str, Node]:
    """`nodes` with no calls. The node `inner` of a call `outer` becomes `outer/inner`."""
    result: dict[str, Node] = {}
    taken = set(nodes)

    def fresh(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    def add(node: Node) -> None:
        if (name := _callee(node, library)) is None:
            result[node.name] = with_gradient(node, library)
            return
        function = function_named(name, library, node.name)
        if len(node.inputs) != len(function.parameters):
            counts = f"{len(node.inputs)} arguments for {len(function.parameters)} parameters"
            raise ValueError(f"node {node.name!r} gives the function {name!r} {counts}")
        names = {k: fresh(f"{node.name}/{k}") for k in (*function.parameters, *function.nodes)}

        def moved(ref: Ref) -> Ref:
            if ref.node not in names:
                raise ValueError(f"function {name!r} uses the node {ref.node!r}, which it lacks")
            return ref._replace(node=names[ref.node])

        def after(controls: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(moved(Ref(k)).node for k in controls)

        for parameter, given in zip(function.parameters, node.inputs, strict=True):
            add(Node(names[parameter], "_Argument", (given,), node.controls))
        for inner in function.nodes.values():
            inner = with_gradient(inner, library)
            inputs, controls = tuple(map(moved, inner.inputs)), after(inner.controls)
            add(inner._replace(name=names[inner.name], inputs=inputs, controls=controls))
        results = tuple(map(moved, function.results))
        add(Node(node.name, "_Results", results, after(function.controls) + node.controls))

    for node in nodes.values():
        add(node)
    return result
