"""What training mode means for a file: a flag and a list of updates in TF1, or another graph."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from jgrads._src.importer import support
from jgrads._src.importer.model import Graph, Node, Ref, Signature, StoredModel
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.order import ancestors, before
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources import names
from jgrads._src.importer.sources.lost_modes import lost_mode
from jgrads._src.importer.sources.source import Ops, Variable

_MODE = re.compile(r"(^|/)(keras_learning_phase|(is_?)?train(ing)?|phase_train)(_\d+)?$", re.I)


def _is_flag(node: Node) -> bool:
    is_input = node.op in names.PLACEHOLDERS and node.attrs.get("dtype") == np.dtype(bool)
    return is_input and bool(_MODE.search(node.name))


def has_modes(model: StoredModel, graph: Graph) -> bool:
    return bool(model.updates) or any(map(_is_flag, graph.nodes.values()))


def in_mode(graph: Graph, training: bool) -> Graph:
    """A flag such as `is_training` follows the mode. Feeding it overrides this."""
    flag = {"value": np.array(training)}
    nodes = {k: Node(k, "Const", attrs=flag) if _is_flag(n) else n for k, n in graph.nodes.items()}
    return Graph(nodes, graph.functions)


def nodes_of(signature: Signature, graph: Graph) -> dict[str, Node]:
    return ancestors(graph.nodes, (ref.node for ref in signature.outputs.values()))


def tf1_updates(
    model: StoredModel, graph: Graph, feeds: list[Ref], state: Collection[str], ops: Ops
) -> list[str]:
    """The `update_ops` to run. One that needs other inputs is of a second network, and is left out.

    But if it alone updates a variable of `state`, it is kept, and an error then names its inputs.
    """
    nodes, cut = graph.nodes, {ref.node for ref in feeds}
    listed = [name for name in model.updates if name in nodes]
    if not listed:
        return []
    users: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for source in () if name in cut else before(node):
            users.setdefault(source, []).append(name)

    def is_stuck(node: Node) -> bool:
        return node.op == "Placeholder" or not (node.op in ops or support.is_supported(node.op))

    def changed_by(updates: list[str]) -> set[str]:
        run = ancestors(nodes, updates, lambda node: [] if node.name in cut else before(node))
        return set().union(*parts.updates_in(graph, run).values())

    stuck = (name for name, node in nodes.items() if name not in cut and is_stuck(node))
    blocked = ancestors(nodes, stuck, lambda node: users.get(node.name, ()))
    runnable = [name for name in listed if name not in blocked]
    others = [name for name in listed if name in blocked]
    missed = changed_by(others).intersection(state) - changed_by(runnable)
    return runnable + [name for name in others if missed and missed & changed_by([name])]


def require_no_lost_mode(
    model: StoredModel, program: Program | str, variables: Mapping[str, Variable]
) -> None:
    """Refuses to train a Keras model whose signature has only inference, if training may differ."""
    if not model.is_keras or isinstance(program, str):
        return
    saved = [(variable.name, variable.trainable) for variable in model.variables.values()]
    if cause := lost_mode(program, variables, saved, model.shows_noise):
        others = [name for name, signature in model.signatures.items() if signature.training]
        advice = f"pass `signature={others[0]!r}`" if others else "import the live model"
        raise ValueError(f"{cause}, or {advice}")
