"""The TensorFlow object behind a live import: its variables, and its traces as programs."""

import sys
from typing import Any

import jax
import numpy as np

from jgrads._src.importer import program as programs
from jgrads._src.importer import support
from jgrads._src.importer.model import Node, Ref, Spec
from jgrads._src.importer.preparing.order import ancestors
from jgrads._src.importer.program import SEED
from jgrads._src.importer.sources import live_graph, live_tracing, live_variables, names
from jgrads._src.importer.sources.arguments import Arguments
from jgrads._src.importer.sources.live import Trace, is_ref
from jgrads._src.importer.sources.live_tracing import Recorded
from jgrads._src.importer.sources.live_variables import Found, is_keras
from jgrads._src.importer.sources.source import Ops, Variable, key_of, unused

_WIDER = {"int32": "int64", "float32": "float64", "complex64": "complex128"}


class Original:
    """`usual` is what it is known to take. `training_at` is that parameter's position, if any."""

    def __init__(
        self, root: Any, inputs: Any, outputs: list[str] | None, signature: str | None, ops: Ops
    ) -> None:
        self.root, self.ops, self._outputs = root, ops, outputs
        self._callee = live_tracing.callee_of(root, signature)
        listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        are_names = any(isinstance(x, str) for x in listed)
        self.feeds = names.listed("inputs", inputs) if are_names else None
        examples: Any = None if are_names or inputs is None else (tuple(listed), {})
        if is_keras(root):
            self._prepare_keras(has_examples=examples is not None)
        self.training_at = live_tracing.position_of_training(self._callee)
        known = live_tracing.plain(examples or live_tracing.known_inputs(self._callee))
        self.usual = known and Arguments.of(known[0], known[1], live_tracing.spec_of)
        if self.feeds and not self.usual:
            raise ValueError("`inputs` can name tensors only if the model states its input shapes")
        if examples:  # this builds a model that was not yet
            self.record(self.usual)

        self.variables: dict[str, Variable] = {}
        self.live: dict[str, Any] = {}
        self._keys: dict[int, str] = {}
        self._names: set[str] = set()
        for key, found in live_variables.keyed(root).items():
            self._add(key, found)

    def _prepare_keras(self, has_examples: bool) -> None:
        root = self.root
        packages = [kind.__module__.partition(".")[0] for kind in type(root).__mro__]
        keras = sys.modules[next(name for name in packages if name in ("keras", "tf_keras"))]
        if (backend := keras.backend.backend()) != "tensorflow":
            raise ValueError(
                f"Keras runs on {backend} here. Set KERAS_BACKEND=tensorflow before importing it. "
                "A model on Keras's JAX backend needs no import, and takes `jgrads.accelerate`"
            )
        if not has_examples and not root.built and not any(x.built for x in root._flatten_layers()):
            raise ValueError("the model has no weights yet. Call it, or pass examples as `inputs`")
        layers = {layer.name: layer for layer in getattr(root, "layers", ())}
        known = live_tracing.known_inputs(root)
        if known and self._outputs and all(name in layers for name in self._outputs):
            self._callee = keras.Model(*known[0], {k: layers[k].output for k in self._outputs})
            self._outputs = None

    def _add(self, key: str, found: Found) -> str:
        self._keys[id(found.variable.handle)], self.live[key] = key, found.variable
        name = unused(found.name, self._names)
        self._names.add(name)
        self.variables[key] = Variable(name, found.trainable)
        return key

    def record(self, given: Arguments) -> Recorded:
        """Has TensorFlow trace a call. With x64 off, an input of 32 bits may have had 64."""
        try:
            return live_tracing.record(self._callee, given.structure, given.leaves)
        except (TypeError, ValueError) as error:
            wide = tuple(_widened(x, str(error)) for x in given.leaves)
            if wide == given.leaves:
                raise
        return live_tracing.record(self._callee, given.structure, wide)

    def converted(self, recorded: Recorded) -> Trace:
        concrete, returned = recorded.concrete, recorded.returned
        watched = {id(v.handle): v for v in concrete.variables}

        def handle(name: str, tensor: Any) -> Node:
            return self._handle(name, id(tensor), watched.get(id(tensor)))

        graph = programs.expanded(live_graph.converted(concrete, handle))
        specs: list[Spec | None] = list(recorded.specs)
        feeds = [live_graph.ref_of(x) for x in concrete.inputs[: len(specs)]]
        inputs = {ref.node for ref in feeds}
        if self.feeds:
            feeds = [names.find(name, graph.nodes) for name in self.feeds]
            specs = [names.spec_of(ref, graph.nodes) for ref in feeds]
        if self._outputs:
            returned = {name: names.find(name, graph.nodes) for name in self._outputs}
        losses = recorded.losses
        penalties = [r for r in losses if inputs.isdisjoint(ancestors(graph.nodes, [r.node]))]
        added: list[Ref] = [] if self.feeds else [ref for ref in losses if ref not in penalties]
        fetches = [*filter(is_ref, jax.tree.leaves(returned, is_leaf=is_ref)), *added]
        effects = [] if self.feeds else [op.name for op in concrete.graph.control_outputs]
        program = programs.prepare(graph, feeds, fetches, effects, self.ops)
        support.require_runnable(program.unsupported(self.ops))
        names.require_fed(program, graph.nodes)
        of_weights = programs.prepare(graph, [], penalties, (), self.ops) if penalties else None
        return Trace(program, specs, returned, of_weights)

    def _handle(self, name: str, identity: int, variable: Any) -> Node:
        """The node for a captured resource. A variable that was not found before is added."""
        key = self._keys.get(identity)
        if key is None and (variable is None or not live_variables.is_numeric(variable)):
            return Node(name, "HashTableV2")  # or another resource, which is as unsupported
        if key is None and SEED.fullmatch(variable.name.removesuffix(":0")):
            dtype = np.dtype(variable.dtype.as_numpy_dtype)
            return Node(name, "_Seed", attrs={"key": f":{identity}", "dtype": dtype})
        if key is None:  # Keras trains only the variables that it tracks
            found = live_variables.plain(
                variable, (), variable.trainable and not is_keras(self.root)
            )
            key = self._add(unused(key_of(found.path), self.variables), found)
        return Node(name, "VarHandleOp", attrs={"key": key})


def _widened(x: Any, complaint: str) -> Any:
    wide = _WIDER.get(str(x.dtype)) if isinstance(x, Spec) else None
    return x._replace(dtype=np.dtype(wide)) if wide and wide in complaint else x
