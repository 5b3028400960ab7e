"""The tensors that a file's model is fed and returns, in each of its modes."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from jgrads._src.importer.model import Graph, Ref, Signature, StoredModel
from jgrads._src.importer.sources import names
from jgrads._src.importer.sources.scopes import Scopes


class Ends(NamedTuple):
    """Tensors by the names that the caller knows them by, in the graph of `signature`."""

    feeds: dict[str, Ref]
    fetches: dict[str, Ref]
    signature: Signature


def chosen_signature(model: StoredModel, name: str | None, is_needed: bool) -> Signature | None:
    signatures = model.signatures
    if name is None:
        usual = [k for k in ("serving_default", "__call__") if k in signatures]
        name = next(iter(usual or (signatures if len(signatures) == 1 else ())), None)
    if name in signatures:
        return signatures[name]
    if name is not None or (signatures and is_needed):
        options = ", ".join(map(repr, signatures)) or "none"
        raise ValueError(f"`signature` must be one of the model's ({options}), got {name!r}")
    return None


class Finder:
    """Resolves `inputs` and `outputs`. Each mode of a SavedModel is a graph with its own names."""

    def __init__(
        self,
        model: StoredModel,
        graph: Graph,
        stated: Signature | None,
        inputs: list[str] | None,
        outputs: list[str] | None,
    ) -> None:
        self._nodes, self._inputs, self._outputs = graph.nodes, inputs, outputs
        self._stated = stated = stated or Signature({}, {})
        self._variables = {node: variable.name for node, variable in model.variables.items()}
        self._named = {name: node for node, name in self._variables.items()}
        self._scopes: dict[int, Scopes] = {}
        if outputs is None and not stated.outputs:
            ins, outs = (names.candidates(x, graph.nodes) for x in names.likely_ends(graph.nodes))
            raise ValueError(
                "the file does not say what to compute. Pass `inputs` and `outputs`.\n"
                f"Likely inputs:{ins}\nLikely outputs:{outs}"
            )
        refs = (*stated.inputs.values(), *stated.outputs.values())
        if lacking := [ref.node for ref in refs if ref.node not in graph.nodes]:
            raise ValueError(f"the signature names the node {lacking[0]!r}, which the graph lacks")
        self.stated = self._ends(stated, self._find)
        """The tensors as they were named, which may be those of any mode."""
        if inputs and len(set(self.stated.feeds.values())) != len(inputs):
            raise ValueError(f"`inputs` must name each tensor once, got {inputs}")

    def in_mode(self, training: bool) -> Ends:
        stated = self._stated
        if not stated.training and not stated.with_losses:
            return self.stated
        mode = (stated.training if training else None) or stated.with_losses or stated
        return self._ends(mode, functools.partial(self._moved, mode))

    def is_of_training(self) -> bool:
        """Whether a named tensor is one that only the graph of the training mode has."""
        refs = (*self.stated.feeds.values(), *self.stated.fetches.values())
        return any(map(self._is_of_training, refs))

    def _is_of_training(self, ref: Ref) -> bool:
        training, inference = self._stated.training, self.scopes(self._stated).paths
        return bool(training and ref.node in self.scopes(training).paths.keys() - inference.keys())

    def scopes(self, signature: Signature) -> Scopes:
        if id(signature) not in self._scopes:
            outputs = list(signature.outputs.values()) or names.likely_ends(self._nodes)[1]
            self._scopes[id(signature)] = Scopes(self._nodes, outputs, self._variables)
        return self._scopes[id(signature)]

    def _ends(self, mode: Signature, find: Callable[[str], Ref]) -> Ends:
        def found(given: list[str] | None, own: dict[str, Ref]) -> dict[str, Ref]:
            return own if given is None else {k: own.get(k) or find(k) for k in given}

        return Ends(found(self._inputs, mode.inputs), found(self._outputs, mode.outputs), mode)

    def _find(self, name: str) -> Ref:
        """In turn: a node's whole name, a variable's, a layer's, and the end of a node's."""
        if name not in self._nodes and (node := self._named.get(name.removesuffix(":0"))):
            return Ref(node)
        may_be_layer = ":" not in name and name not in self._nodes
        if may_be_layer and (output := self.scopes(self._stated).layer(name)):
            return output
        return names.find(name, self._nodes, self._stated.outputs.values())

    def _moved(self, mode: Signature, name: str) -> Ref:
        ref, stated = self._find(name), self._stated
        for key, output in stated.outputs.items():
            if output == ref:
                return mode.outputs[key]
        for other in filter(None, (stated, stated.with_losses, stated.training)):
            if found := self.scopes(mode).counterpart(ref, self.scopes(other)):
                return found
        if mode is stated and not self._is_of_training(ref):
            return ref
        raise ValueError(
            f"the file has no tensor that is known to be {name!r}. Name a layer instead"
        )
