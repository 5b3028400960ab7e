"""What training mode means for a file: a flag and a list of updates in TF1, or another graph."""

import re
from collections.abc import Collection

import numpy as np

from jgrads._src.importer import support
from jgrads._src.importer.model import Graph, Node, Ref, Signature, StoredModel
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.order import ancestors, before
from jgrads._src.importer.program import SEED, Program
from jgrads._src.importer.sources import names
from jgrads._src.importer.sources.source import Ops

_MODE = re.compile(r"(^|/)(keras_learning_phase|(is_?)?train(ing)?|phase_train)(_\d+)?$", re.I)
_IDLE_DROPOUT = re.compile(r"dropout[^/]*/Identity$")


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
    model: StoredModel, program: Program | str, unfrozen: Collection[str]
) -> None:
    """Refuses to train a Keras model whose signature has only inference, if training would differ.

    `unfrozen` names the nodes of the program's variables, but for the norms that the user froze.
    """
    if not model.is_keras or isinstance(program, str):
        return
    nodes = program.main.nodes
    changed = parts.updates_in(Graph(nodes, program.functions), nodes).values()
    trained = {v.name.rpartition("/")[0] for v in model.variables.values() if v.trainable}
    means, signs = set(), [name for name in nodes if _IDLE_DROPOUT.search(name)]
    for node, variable in model.variables.items():
        layer, _, last = variable.name.rpartition("/")
        if last.startswith("moving_mean") and node in unfrozen and layer in trained:
            means.add(node)
            signs.append(variable.name)
        elif SEED.fullmatch(variable.name):
            signs.append(variable.name)
    is_of_training = program.is_random() or any(means & targets for targets in changed)
    if signs and not is_of_training:
        others = [name for name, signature in model.signatures.items() if signature.training]
        advice = f"pass `signature={others[0]!r}`" if others else "import the live model"
        raise ValueError(
            f"the model has dropout or a batch norm ({signs[0]!r}), and this signature holds only "
            f"inference. Train it in inference mode, after `eval()`, or {advice}"
        )
