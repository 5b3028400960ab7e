"""Makes the source of a file's model: a program for each mode, and the variables that they use."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from jgrads._src.importer import program as programs
from jgrads._src.importer import support
from jgrads._src.importer.files.wiring import Names
from jgrads._src.importer.model import VARIABLES, Node, Ref, StoredModel
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.freezing import with_frozen_norms
from jgrads._src.importer.program import SEED, Program
from jgrads._src.importer.sources import frozen, names, stored_modes, stored_values
from jgrads._src.importer.sources.selection import Candidate, Selection
from jgrads._src.importer.sources.source import Ops, Variable, key_of
from jgrads._src.importer.sources.stored import StoredSource
from jgrads._src.importer.sources.stored_ends import Ends, Finder, chosen_signature
from jgrads._src.importer.sources.stored_keys import names_by_place
from jgrads._src.importer.sources.stored_values import Reader

_SMALL = 64  # a frozen weight this small stays a constant unless it is trained
_NO_LOSSES = (
    "this SavedModel was exported without Keras's regularizers and added losses, so `losses` is "
    "not known. Import the live model, or leave `losses` out if the model has none"
)


@contextmanager
def about(path: str) -> Iterator[None]:
    """Within this, an error names the model's file. A malformed node is a `ValueError` too."""
    try:
        yield
    except ValueError as error:
        if path in str(error):
            raise
        raise ValueError(f"{path}: {error}") from None
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"{path}: the graph is malformed ({error!r})") from error


def stored_source(
    model: StoredModel,
    inputs: list[str] | None,
    outputs: list[str] | None,
    signature: str | None,
    ops: Ops,
    selection: Selection,
) -> StoredSource:
    with about(model.path):
        return _Builder(model, inputs, outputs, signature, ops, selection).built()


class _Builder:
    def __init__(
        self,
        model: StoredModel,
        inputs: list[str] | None,
        outputs: list[str] | None,
        signature: str | None,
        ops: Ops,
        selection: Selection,
    ) -> None:
        self.model, self.ops, self.selection = model, ops, selection
        self.is_named = inputs is not None or outputs is not None
        graph, self.merged = stored_values.with_shared_variables(
            model, programs.expanded(model.graph)
        )
        stated = chosen_signature(model, signature, outputs is None)
        self.finder = Finder(model, graph, stated, inputs, outputs)
        self.starts = stored_values.Starts(model, graph)
        self.adapted = stored_values.adapted_constants(model, graph)
        self.graph = programs.with_constants_read(graph, self.adapted)
        self.keys: dict[str, str] = {}
        self.taken = Names(set())
        self.by_place = names_by_place(model, self.graph.nodes, self.finder.stated.signature)
        self.candidates: list[Candidate] = []
        self.state: set[str] = set()
        """The nodes of the variables that the outputs depend on."""
        self.lost_losses: str | None = _NO_LOSSES if model.is_export else None
        ends = self.finder.stated
        self.source = StoredSource(
            variables={},
            ops=ops,
            may_be_random=False,
            specs={name: names.spec_of(ref, graph.nodes) for name, ref in ends.feeds.items()},
            outputs=list(ends.fetches),
            programs={},
            origin=(os.path.abspath(model.path), model.tags),
        )

    def built(self) -> StoredSource:
        source, stated = self.source, self.finder.stated.signature
        source.programs[False] = self.inference()
        try:
            if stated.training or stored_modes.has_modes(self.model, self.graph):
                source.programs[True] = self.with_any_losses(self.finder.in_mode(True), True)
            else:
                stored_modes.require_no_lost_mode(
                    self.model, source.programs[False], source.variables
                )
                source.programs[True] = source.programs[False]
        except ValueError as error:  # it matters only to someone who trains
            source.programs[True] = f"{self.model.path}: in training mode, {error}"
        runnable = source.known_programs()
        if not runnable:
            raise ValueError(source.programs[False])
        self.selection.require_known(self.candidates)
        source.may_be_random = any(program.is_random() for program in runnable)
        source.penalties = self.penalties()
        source.former_keys |= {key_of(name.split("/")): None for name in self.merged}
        source.has_new_keys = self.has_new_keys(runnable)
        return source

    def inference(self) -> Program | str:
        try:
            ends = self.finder.in_mode(False)
        except ValueError as error:
            if self.finder.is_of_training():
                return f"{self.model.path}: in inference mode, {error}"
            ends, self.lost_losses = self.finder.stated, f"for `losses`, {error}"
        return self.with_any_losses(ends, False)

    def with_any_losses(self, ends: Ends, training: bool) -> Program:
        """A loss that cannot be computed matters only to someone who reads `losses`."""
        losses = [
            *ends.signature.losses,
            *itertools.filterfalse(self.is_penalty, self.model.losses),
        ]
        try:
            return self.program(ends, losses, training)
        except ValueError as error:
            if not losses:
                raise
            self.lost_losses = f"for `losses`, {error}"
        return self.program(ends, [], training)

    def has_new_keys(self, runnable: list[Program]) -> bool:
        """Whether the module has keys that it lacked in the first release, or the reverse."""
        if self.source.former_keys or any(node in self.keys for node in self.adapted.values()):
            return True
        # It had no `rngs` if only training draws, and that was lost or could not run.
        has_generator = any(node.op == "RngReadAndSkip" for node in runnable[-1].nodes())
        draws_in_training = runnable[-1].is_random() and not runnable[0].is_random()
        was_lost = self.is_named and self.finder.stated.signature.training is not None
        return draws_in_training and (was_lost or has_generator)

    def candidate(self, node: str) -> Candidate:
        stored = self.model.variables[node]
        candidate = Candidate(stored.name, stored.trainable, stored.trainable or stored.is_weight)
        if not self.selection.has_names:
            return candidate
        layers = self.finder.scopes(self.finder.stated.signature).layers_of(node)
        return candidate._replace(layers=layers)

    def frozen_norms(self) -> dict[str, str]:
        if self.selection.is_default:
            return {}
        nodes = {variable.name: node for node, variable in self.model.variables.items()}
        norms = self.selection.frozen_norms({k: self.candidate(node) for k, node in nodes.items()})
        return {nodes[mean]: nodes[variance] for mean, variance in norms.items()}

    def program(self, ends: Ends, losses: list[Ref], training: bool) -> Program:
        feeds, fetches = list(ends.feeds.values()), list(ends.fetches.values())
        graph = stored_modes.in_mode(self.graph, training)
        updates: list[str] = []
        if self.is_named or losses or self.model.updates:
            self.state |= parts.variables_in(parts.behind(graph.nodes, fetches, feeds))
        if training:
            norms = self.frozen_norms()
            used = {k: v for k, v in norms.items() if not self.is_named or k in self.state}
            graph = with_frozen_norms(graph, used, feeds)
            updates = stored_modes.tf1_updates(self.model, graph, feeds, self.state, self.ops)
        if self.is_named or (losses and self.model.losses):
            stated = self.finder.stated.signature.outputs.values()
            whole = parts.behind(graph.nodes, stated) if self.model.has_objects else graph.nodes
            part = parts.Part(graph, feeds, self.state, parts.variables_in(whole))
            losses = list(filter(part.has, losses))
            if self.model.has_objects:
                call = stored_modes.nodes_of(ends.signature, graph)
                graph, updates = part.with_updates(call, fetches + losses)
        program = programs.prepare(graph, feeds, fetches + losses, updates, self.ops)
        support.require_runnable(program.unsupported(self.ops))
        names.require_fed(program, graph.nodes)
        return self.with_variables(program)

    def is_penalty(self, loss: Ref) -> bool:
        """TF1 keeps the penalties on weights and those on activations in one collection."""
        needed = parts.behind(self.graph.nodes, [loss]).values()
        return not any(map(names.is_input, needed))

    def penalties(self) -> Program | str | None:
        """Those on the variables that the model uses."""
        if self.lost_losses:
            return f"{self.model.path}: {self.lost_losses}"
        listed = [*self.model.penalties, *filter(self.is_penalty, self.model.losses)]
        nodes = self.graph.nodes
        kept = [
            r for r in listed if parts.variables_in(parts.behind(nodes, [r])) <= self.keys.keys()
        ]
        if not kept:
            return None
        program = programs.prepare(self.graph, [], kept, (), self.ops)
        if lines := support.listing(program.unsupported(self.ops)):
            return f"{self.model.path}: a regularizer needs the unsupported op {lines[0]}"
        return self.with_variables(program)

    def add(self, node: str, candidate: Candidate, read: Reader) -> str:
        name = self.by_place.get(candidate.name, candidate.name)
        key = self.keys[node] = self.taken.fresh(key_of(name.split("/")))
        if name != candidate.name:
            self.source.former_keys[key_of(candidate.name.split("/"))] = key
        self.candidates.append(candidate)
        self.source.variables[key] = Variable(candidate.name, self.selection.picks(candidate))
        self.source.readers[key] = read
        stored = self.model.variables.get(node)
        if stored and stored.attributes:
            self.source.attributes[key] = stored.attributes
        if stored and stored.constraint and self.source.variables[key].trainable:
            self.source.constraints[key] = stored.constraint
        return key

    def keyed(self, node: Node) -> Node:
        name, stored = node.name, self.model.variables.get(node.name)
        if stored and SEED.fullmatch(stored.name):
            seed = tuple(map(int, stored.read().flat))
            return node._replace(
                op="_Seed", attrs={**node.attrs, "key": f":{stored.name}", "seed": seed}
            )
        if stored and isinstance(stored.spec.dtype, str):
            raise ValueError(f"variable {stored.name!r} holds a {stored.spec.dtype}, not numbers")
        if name not in self.keys:
            candidate = self.candidate(name) if stored else Candidate(name, False, False)
            self.add(name, candidate, self.starts.reader(name, self.source))
        return node._replace(attrs={"key": self.keys[name]})

    def weight(self, node: Node, is_weight: bool) -> Node:
        """A constant of a frozen graph that was a variable."""
        value: np.ndarray = node.attrs["value"]
        is_trained = self.selection.trains_constants
        if not is_trained and value.size <= _SMALL:
            return node
        if node.name not in self.keys:
            candidate = Candidate(node.name, is_trained and is_weight, is_weight)
            self.add(node.name, candidate, lambda: value)
        return node._replace(op="_Weight", attrs={"key": self.keys[node.name]})

    def with_variables(self, program: Program) -> Program:
        inner = (n for f in program.functions.values() for n in f.nodes.values())
        if stray := [node.name for node in inner if node.op in VARIABLES]:
            raise ValueError(f"variable {stray[0]!r} is made inside a loop or a branch")
        weights = {} if self.model.variables else frozen.weights(program.main)
        nodes = dict(program.main.nodes)
        for name, node in nodes.items():
            if name in weights:
                nodes[name] = self.weight(node, weights[name])
            elif node.op in VARIABLES:
                nodes[name] = self.keyed(node)
        return replace(program, main=program.main._replace(nodes=nodes))
