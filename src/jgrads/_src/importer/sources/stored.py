"""A model from files, as the programs from chosen inputs to chosen outputs."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jgrads._src.arguments import errors
from jgrads._src.importer import program as programs
from jgrads._src.importer import support
from jgrads._src.importer.model import Graph, Node, Ref, Signature, Spec, StoredModel
from jgrads._src.importer.preparing.order import ancestors, before
from jgrads._src.importer.program import SEED, VARIABLES, Program
from jgrads._src.importer.sources import frozen, names
from jgrads._src.importer.sources.source import (
    Call,
    Ops,
    Source,
    Variable,
    execute,
    fed,
    key_of,
    unused,
)

_MODE = re.compile(r"(^|/)(keras_learning_phase|(is_?)?train(ing)?|phase_train)(_\d+)?$", re.I)
_SMALL = 64  # a frozen weight this small stays a constant unless it is trained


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


@dataclass(eq=False, kw_only=True, repr=False)
class StoredSource(Source):
    """Holds the two modes' programs. The graph and its files are not kept."""

    specs: dict[str, Spec | None]
    outputs: list[str]
    programs: dict[bool, Program | str]
    _readers: dict[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    _keys: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(
        model: StoredModel,
        inputs: list[str] | None,
        outputs: list[str] | None,
        signature: str | None,
        ops: Ops,
        has_trained_constants: bool = False,
    ) -> "StoredSource":
        self = StoredSource(
            variables={}, ops=ops, may_be_random=False, specs={}, outputs=[], programs={}
        )
        with about(model.path):
            graph = programs.expanded(model.graph)
            stated = chosen_signature(model, signature, outputs is None)
            feeds, fetches = _ends(graph, stated, inputs, outputs)
            self.specs = {name: names.spec_of(ref, graph.nodes) for name, ref in feeds.items()}
            self.outputs = list(fetches)

            def prepared(feeds: dict[str, Ref], fetches: dict[str, Ref], training: bool) -> Program:
                program = _program(model, graph, feeds, fetches, training, ops)
                return self._with_variables(program, model, graph, has_trained_constants)

            self.programs = {False: prepared(feeds, fetches, False)}
            if stated and stated.training and inputs is None and outputs is None:
                feeds = {k: stated.training.inputs[k] for k in feeds}
                fetches = {k: stated.training.outputs[k] for k in fetches}
            elif not model.updates and not any(map(_is_mode, graph.nodes.values())):
                self.programs[True] = self.programs[False]
            try:
                if True not in self.programs:
                    self.programs[True] = prepared(feeds, fetches, True)
            except ValueError as error:  # it matters only to someone who trains
                self.programs[True] = f"{model.path}: in training mode, {error}"
        self.may_be_random = any(
            isinstance(p, Program) and p.is_random() for p in self.programs.values()
        )
        return self

    def value(self, key: str) -> np.ndarray:
        return self._readers.pop(key)()

    def tensor_names(self, training: bool) -> list[str]:
        return self._program(training).tensor_names()

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Call:
        if len(args) == 1 and isinstance(args[0], Mapping):
            kwargs = {**args[0], **kwargs}
            args = args[1:]
        given = dict(zip(self.specs, args, strict=False))
        if len(args) + len(kwargs) != len(self.specs) or {*given, *kwargs} != {*self.specs}:
            got = f"{len(args)} by position" + "".join(f" and {name!r}" for name in kwargs)
            raise TypeError(f"the model takes the inputs {list(self.specs)}, got {got}")
        with errors.errors_from("model"):
            arguments = [
                fed(name, (given | kwargs)[name], spec) for name, spec in self.specs.items()
            ]
        return Call(self._program(training), arguments, self._finish)

    def weight_losses(self, training: bool) -> None:
        return None

    def targets(self, root: Any) -> dict[str, Any]:
        """The variable of the same name in a live `root`, for each key."""
        if root is None:
            raise ValueError("a model's files are never changed. Pass a live model to copy to")
        from jgrads._src.importer.sources.live_variables import keyed

        candidates = keyed(root).values()
        named = {found.name: found.variable for found in candidates}
        counts = Counter(found.name for found in candidates)
        if repeated := [v.name for v in self.variables.values() if counts[v.name] > 1]:
            raise ValueError(f"the target has several variables with the name {repeated[0]!r}")
        return {key: named[v.name] for key, v in self.variables.items() if v.name in named}

    def takes(self, name: str) -> bool:
        return name in self.specs

    def _finish(self, results: list[Any]) -> tuple[Any, list[Any]]:
        return dict(zip(self.outputs, results, strict=True)), []

    def _program(self, training: bool) -> Program:
        if isinstance(program := self.programs[training], str):
            raise ValueError(program)
        return program

    def _add(self, name: str, trainable: bool, read: Callable[[], np.ndarray]) -> str:
        if name not in self._keys:
            key = self._keys[name] = unused(key_of(name.split("/")), self.variables)
            self.variables[key], self._readers[key] = Variable(name, trainable), read
        return self._keys[name]

    def _with_variables(
        self, program: Program, model: StoredModel, graph: Graph, has_trained_constants: bool
    ) -> Program:
        weights = {} if model.variables else frozen.weights(program.main)

        def keyed(node: Node) -> Node:
            if node.name in weights:
                value = node.attrs["value"]
                if has_trained_constants or value.size > _SMALL:
                    is_trained = has_trained_constants and weights[node.name]
                    key = self._add(node.name, is_trained, lambda: value)
                    return node._replace(op="_Weight", attrs={"key": key})
            if node.op not in VARIABLES:
                return node
            if (stored := model.variables.get(node.name)) is None:
                key = self._add(node.name, False, _initializer(node, model, graph, self))
            elif SEED.fullmatch(stored.name):
                return node._replace(op="_Seed", attrs={**node.attrs, "key": f":{stored.name}"})
            elif isinstance(stored.spec.dtype, str):
                raise ValueError(
                    f"variable {stored.name!r} holds a {stored.spec.dtype}, not numbers"
                )
            else:
                key = self._add(stored.name, stored.trainable, stored.read)
            return node._replace(attrs={"key": key})

        inner = (n for f in program.functions.values() for n in f.nodes.values())
        if stray := [node.name for node in inner if node.op in VARIABLES]:
            raise ValueError(f"variable {stray[0]!r} is made inside a loop or a branch")
        nodes = {name: keyed(node) for name, node in program.main.nodes.items()}
        return replace(program, main=program.main._replace(nodes=nodes))


def _ends(
    graph: Graph, stated: Signature | None, inputs: list[str] | None, outputs: list[str] | None
) -> tuple[dict[str, Ref], dict[str, Ref]]:
    """The tensors to feed and to fetch, by the names that the caller knows them by."""
    stated = stated or Signature({}, {})
    if outputs is None and not stated.outputs:
        ins, outs = (names.candidates(x, graph.nodes) for x in names.likely_ends(graph.nodes))
        raise ValueError(
            "the file does not say what to compute. Pass `inputs` and `outputs`.\n"
            f"Likely inputs:{ins}\nLikely outputs:{outs}"
        )

    def found(given: list[str] | None, own: dict[str, Ref]) -> dict[str, Ref]:
        if given is None:
            refs = dict(sorted(own.items()))
        else:
            refs = {
                k: own.get(k) or names.find(k, graph.nodes, stated.outputs.values()) for k in given
            }
        if lacking := [ref.node for ref in refs.values() if ref.node not in graph.nodes]:
            raise ValueError(f"the signature names the node {lacking[0]!r}, which the graph lacks")
        return refs

    feeds = found(inputs, stated.inputs)
    if inputs and len(set(feeds.values())) != len(inputs):
        raise ValueError(f"`inputs` must name each tensor once, got {inputs}")
    return feeds, found(outputs, stated.outputs)


def _is_mode(node: Node) -> bool:
    is_flag = node.op in names.PLACEHOLDERS and node.attrs.get("dtype") == np.dtype(bool)
    return is_flag and bool(_MODE.search(node.name))


def _program(
    model: StoredModel,
    graph: Graph,
    feeds: dict[str, Ref],
    fetches: dict[str, Ref],
    training: bool,
    ops: Ops,
) -> Program:
    """The program of one mode. A flag such as `is_training` follows the mode, unless it is fed."""
    flag = {"value": np.array(training)}
    nodes = {k: Node(k, "Const", attrs=flag) if _is_mode(n) else n for k, n in graph.nodes.items()}
    updates = (
        _runnable(model.updates, nodes, {r.node for r in feeds.values()}, ops) if training else []
    )
    ends = list(feeds.values()), list(fetches.values())
    program = programs.prepare(Graph(nodes, graph.functions), *ends, updates, ops)
    support.require_runnable(program.unsupported(ops))
    names.require_fed(program, nodes)
    return program


def _runnable(
    updates: tuple[str, ...], nodes: dict[str, Node], cut: set[str], ops: Ops
) -> list[str]:
    """The `updates` that need no other input, as those of a second network in the graph would."""
    users: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for source in () if name in cut else before(node):
            users.setdefault(source, []).append(name)
    stuck = (
        k
        for k, n in nodes.items()
        if k not in cut
        and (n.op == "Placeholder" or not (n.op in ops or support.is_supported(n.op)))
    )
    blocked = ancestors(nodes, stuck, lambda node: users.get(node.name, ()))
    return [name for name in updates if name in nodes and name not in blocked]


def _initializer(
    node: Node, model: StoredModel, graph: Graph, source: StoredSource
) -> Callable[[], np.ndarray]:
    """Reads a variable that was not saved, such as a recurrent state, if a constant starts it."""
    assign = graph.nodes.get(f"{node.name}/Assign")
    if assign and len(assign.inputs) == 2 and model.kind != "frozen graph":
        program = programs.prepare(graph, [], [assign.inputs[1]])
        is_constant = all(n.op not in (*VARIABLES, "Placeholder") for n in program.nodes())
        if is_constant and not program.is_random() and not program.unsupported():
            call = Call(program, [], source._finish)
            return functools.cache(lambda: np.asarray(execute(call, source, {}, None)[0][0]))
    raise ValueError(
        f"variable {node.name!r} has no stored value. Import the checkpoint or the SavedModel"
    )
