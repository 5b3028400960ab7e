"""The Python objects of a TF2 SavedModel, and the nodes that stand for them in its graph."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.restoring import Source
from jgrads._src.importer.files.schema import Message
from jgrads._src.importer.files.structures import structure_of
from jgrads._src.importer.files.wiring import Names, callee
from jgrads._src.importer.model import Graph, Ref, StoredVariable

_LISTS = (
    *("variables", "trainable_variables", "non_trainable_variables", "_all_variables"),
    *("keras_api", "layers", "_layers", "optimizer", "signatures"),
)
_DEEPEST = 200
_STATE = re.compile(r"(^|/)(moving_\w+|mean|variance|count|\w*state\w*|[vV]ariable)(_\d+)?$")
"""Keras 3 saves a frozen layer's weights as it does its state, so only their names differ."""


class Trace(NamedTuple):
    """A function of the library. Its last parameters take the objects that `bound` numbers."""

    function: str
    arguments: Any
    results: Any
    bound: tuple[int, ...]


class Objects:
    """Objects are known by number, and the root is 0. A TF1 model has none."""

    def __init__(self, message: Message, graph: Graph) -> None:
        self.graph = graph
        self._steps = 0
        self.saved = dict(enumerate(message.nodes))
        self.traces = {
            pair.key: Trace(
                pair.key,
                structure_of(pair.value.canonicalized_input_signature),
                structure_of(pair.value.output_signature),
                tuple(pair.value.bound_inputs),
            )
            for pair in message.concrete_functions
            if pair.key in graph.functions
        }
        self.attributes = self.children(0)
        self.tensors = {
            number: Ref(saved.constant.operation)
            for number, saved in self.saved.items()
            if saved.constant.operation in graph.nodes
        }
        # The calls behind the signatures show the nodes of tables and assets too.
        for node in graph.nodes.values():
            if trace := self.traces.get(callee(node)):
                self.tensors.update(zip(reversed(trace.bound), reversed(node.inputs), strict=False))

    def spend(self, steps: int) -> None:
        """Counts work that a file could multiply, by referring many times to one large thing."""
        self._steps += steps
        if self._steps > limits.MAX_STEPS:
            raise ValueError(f"its functions take over {limits.MAX_STEPS:,} steps to join")

    def children(self, number: int | None) -> dict[str, int]:
        listed = self.saved[number].children if number in self.saved else ()
        return {child.local_name: child.node_id for child in listed if child.node_id in self.saved}

    def _frozen(self) -> set[int]:
        """Keras leaves a variable's own flag on in a frozen layer, and for recurrent state."""
        pending = []
        for number in self.saved:
            children = self.children(number)
            if "non_trainable_variables" in children:
                pending += [children["non_trainable_variables"], children.get("states", -1)]
        if "trainable_variables" in self.attributes:
            pending.append(self.attributes.get("variables", -1))
        frozen = set()
        while pending:
            if (number := pending.pop()) not in frozen:
                frozen.add(number)
                pending += self.children(number).values()
        return frozen - set(self.children(self.attributes.get("trainable_variables")).values())

    def _attributes(self) -> dict[int, tuple[str, ...]]:
        """A short way to each object. It goes through Keras's lists of weights only if it must."""
        ways: dict[int, tuple[str, ...]] = {0: ()}
        for avoided in (_LISTS, ()):
            for number in (reached := list(ways)):
                for name, child in self.children(number).items():
                    if child not in ways and name not in avoided and len(ways[number]) < _DEEPEST:
                        ways[child] = (*ways[number], name)
                        reached.append(child)
        return ways

    def unrestored(self, keys: dict[int, str], restored: Collection[str]) -> dict[str, Source]:
        """What to read for the variables' nodes that the saver leaves out.

        A SavedModel may have no saver. And `tf.saved_model.save` restores each variable of Keras 3
        into a spare node. TensorFlow itself loads these by their objects.
        """
        nodes = {self.tensors[n].node: Source(key) for n, key in keys.items() if n in self.tensors}
        return {node: source for node, source in nodes.items() if node not in restored}

    def describe(
        self,
        variables: dict[str, StoredVariable],
        keys: dict[int, str],
        restored: list[tuple[str, Source]],
    ) -> dict[str, StoredVariable]:
        """Gives the variables their own names, and says which are trainable.

        Some releases of Keras 3 save a variable as two objects. The first is restored into a spare
        node, which is left out here, and functions get the second's node in its place.
        """
        nodes = {source.key: node for node, source in restored}
        targets = {number: nodes[key] for number, key in keys.items() if key in nodes}
        self.tensors = {number: Ref(node) for number, node in targets.items()} | self.tensors
        frozen, ways = self._frozen(), self._attributes()
        described: dict[str, StoredVariable] = {}
        for number, saved in self.saved.items():
            node = self.tensors[number].node if number in self.tensors else ""
            if saved.HasField("variable") and node in variables and node not in described:
                trainable = saved.variable.trainable and number not in frozen
                name = saved.variable.name or node
                is_weight = saved.variable.trainable or not _STATE.search(name)
                described[node] = variables[node]._replace(
                    name=name,
                    trainable=trainable,
                    is_weight=is_weight,
                    attributes=ways.get(number, ()),
                )
            if node in described and number in keys and keys[number] not in described[node].places:
                places = (*described[node].places, keys[number])
                described[node] = described[node]._replace(places=places)
        spare = {node for number, node in targets.items() if self.tensors[number].node != node}
        others = {k: v for k, v in variables.items() if k not in described and k not in spare}
        return _with_unique_names(described | others)


def _with_unique_names(variables: dict[str, StoredVariable]) -> dict[str, StoredVariable]:
    """In TF2 many variables may have one name. The first keeps it."""
    first = {variable.name: node for node, variable in reversed(variables.items())}
    names = Names(set(first))
    return {
        node: v if first[v.name] == node else v._replace(name=names.fresh(v.name))
        for node, v in variables.items()
    }
