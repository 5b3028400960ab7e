"""Small questions about how a graph's nodes are joined. Any node may be malformed."""

from collections.abc import Iterator, Mapping

from jgrads._src.importer.model import FunctionName, Node, Ref

_LONGEST_DETOUR = 8
"""TensorFlow puts an `Identity` or two before a result or an assignment. A file could loop them."""


def callee(node: Node) -> str:
    """The name of the function that a node calls, if it is a call, and otherwise its op."""
    function = node.attrs.get("f")
    is_call = node.op in ("PartitionedCall", "StatefulPartitionedCall")
    return function.name if is_call and isinstance(function, FunctionName) else node.op


def called(node: Node) -> Iterator[tuple[str, tuple[Ref, ...]]]:
    """Each function that a node may run, with its arguments."""
    yield callee(node), node.inputs
    branches = node.attrs.get("branches")
    for function in (node.attrs.get("body"), node.attrs.get("cond")):
        if isinstance(function, FunctionName):
            yield function.name, node.inputs
    for function in (
        *(branches if isinstance(branches, list) else ()),
        node.attrs.get("then_branch"),
        node.attrs.get("else_branch"),
    ):
        if isinstance(function, FunctionName):
            yield function.name, node.inputs[1:]


def origin(nodes: Mapping[str, Node], ref: Ref, through: tuple[str, ...] = ("Identity",)) -> Ref:
    for _ in range(_LONGEST_DETOUR):
        node = nodes.get(ref.node)
        if node is None or node.op not in through or not node.inputs:
            break
        ref = node.inputs[0]
    return ref


class Names:
    """Makes names unique with a number at the end."""

    def __init__(self, taken: set[str], separator: str = "_", first: int = 1) -> None:
        self._taken = taken
        self._separator = separator
        self._first = first
        self._next: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            number = self._next.get(wanted, self._first)
            self._next[wanted] = number + 1
            name = f"{wanted}{self._separator}{number}"
        self._taken.add(name)
        return name
