"""Makes a batch norm that is frozen at import behave as a frozen one does in Keras.

Even in training mode, it normalizes by its moving statistics and leaves them as they are. The
update of a statistic shows which tensor is the batch's own, and the variable takes its place.
"""

from collections.abc import Iterator, Mapping

from jgrads._src.importer.model import Graph, Node, Ref
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.order import reached
from jgrads._src.importer.preparing.pruning import writes

_PASSING = ("_Argument", "Identity", "Cast", "Squeeze", "Reshape", "Switch", "Merge")
_AVERAGING = ("Add", "AddV2", "Sub", "Mul", "RealDiv")
_MEASURES = ("Shape", "Size", "Rank")
_REDUCED = ("Squeeze", "Mean")


def with_frozen_norms(graph: Graph, norms: Mapping[str, str], feeds: list[Ref]) -> Graph:
    """`norms` maps the node of each frozen norm's moving mean to that of its moving variance."""
    if not norms:
        return graph
    pairs = {name: pair for pair in norms.items() for name in pair}
    nodes, data = dict(graph.nodes), _from_data(graph.nodes, feeds)
    # An initializer or a saver also assigns, but nothing that comes from data.
    updates = parts.updates_in(graph, data)
    averaged = {name: _batch_statistics(graph.nodes, nodes[name], data) for name in updates}
    # With `renorm`, further variables follow the same statistics, and correct the output.
    followed = {n.name for k, v in updates.items() if not v & pairs.keys() for n in averaged[k]}
    for name, targets in updates.items():
        if (variable := next(iter(targets & pairs.keys()), None)) is None:
            continue
        found = [] if any(n.name in followed for n in averaged[name]) else averaged[name]
        if found and all(node.op.startswith("FusedBatchNorm") for node in found):
            changed = [new for node in found for new in _inferring(node, pairs[variable], nodes)]
        elif len(found) == 1 and "T" in found[0].attrs:
            changed = list(_replaced(found[0], variable, nodes))
        else:
            raise ValueError(
                f"`trainable` freezes a batch norm, but node {name!r} updates it in a way that "
                "cannot be switched off here. Freeze the layer in Keras instead"
            )
        # What waits for the update, or takes its result, gets the variable as it is.
        changed.append(Node(name, "_Argument", nodes[name].inputs[:1], nodes[name].controls))
        nodes |= {node.name: node for node in changed}
    return Graph(nodes, graph.functions)


def _from_data(nodes: Mapping[str, Node], feeds: list[Ref]) -> dict[str, Node]:
    """The nodes that depend on the values, and not just the shapes, of a model's inputs."""
    valued = {k: n for k, n in nodes.items() if n.op not in _MEASURES}
    starts = ("Placeholder", "IteratorGetNext", "QueueDequeue", "Random")
    inputs = [*(k for k, n in nodes.items() if n.op.startswith(starts)), *(r.node for r in feeds)]
    return parts.ahead(valued, (name for name in inputs if not _is_setting(nodes[name])))


def _is_setting(node: Node) -> bool:
    """A scalar input, such as `is_training` or a momentum, or the saver's file name."""
    return node.attrs.get("shape") == ()


def _batch_statistics(nodes: Mapping[str, Node], update: Node, data: parts.Nodes) -> list[Node]:
    """The nodes that an update averages into its variable. There are none if it is not known."""

    def sources(node: Node) -> list[str]:
        refs = node.inputs[:1] if node.op in ("Switch", "Reshape") else node.inputs
        return [name for ref in refs if (name := parts.maker(nodes, ref).node) in data]

    def ends(starts: list[str], through: tuple[str, ...]) -> list[Node]:
        walked = reached(nodes, starts, lambda n: sources(n) if n.op in through else [])
        return [node for node in walked.values() if node.op not in through and sources(node)]

    if not writes(update.op):
        return []
    # Through the moving average to a statistic, and then to that one before its axes were dropped.
    averaging = tuple(op for op in _PASSING + _AVERAGING if op != "Squeeze")
    value = sources(update._replace(inputs=update.inputs[1:]))
    found = [n for n in ends(value, averaging) if n.op != "ReadVariableOp"]
    if all(node.op in _REDUCED or node.op.startswith("FusedBatchNorm") for node in found):
        return ends([node.name for node in found], _PASSING)
    return []


def _read(name: str, variable: str, nodes: parts.Nodes) -> Node:
    op = "ReadVariableOp" if nodes[variable].op == "VarHandleOp" else "Identity"
    return Node(name, op, (Ref(variable),))


def _inferring(norm: Node, statistics: tuple[str, str], nodes: parts.Nodes) -> Iterator[Node]:
    reads = [_read(f"{norm.name}:moving {i}", name, nodes) for i, name in enumerate(statistics)]
    yield from reads
    inputs = (*norm.inputs[:3], *(Ref(read.name) for read in reads))
    yield norm._replace(inputs=inputs, attrs={**norm.attrs, "is_training": False})


def _replaced(statistic: Node, variable: str, nodes: parts.Nodes) -> Iterator[Node]:
    """The variable under the name of `statistic`, and with its shape and dtype."""
    batch, shape, read, cast = (f"{statistic.name}:{k}" for k in ("batch", "shape", "read", "cast"))
    yield statistic._replace(name=batch)
    yield Node(shape, "Shape", (Ref(batch),))
    yield _read(read, variable, nodes)
    yield Node(cast, "Cast", (Ref(read),), attrs={"DstT": statistic.attrs["T"]})
    yield Node(statistic.name, "Reshape", (Ref(cast), Ref(shape)))
