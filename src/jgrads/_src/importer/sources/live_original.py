"""The TensorFlow object behind a live import: its variables, and its traces as programs."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf

from jgrads._src.importer import program as programs
from jgrads._src.importer import support
from jgrads._src.importer.files.wiring import Names
from jgrads._src.importer.model import VARIABLES, Graph, Node, Ref, Spec
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.freezing import with_frozen_norms
from jgrads._src.importer.program import SEED, Program
from jgrads._src.importer.sources import live_graph, live_tracing, live_variables, names
from jgrads._src.importer.sources.arguments import Arguments, flattened, ordered, plain
from jgrads._src.importer.sources.live import Trace, is_ref
from jgrads._src.importer.sources.live_keras import is_adapted, is_keras
from jgrads._src.importer.sources.live_tracing import Recorded
from jgrads._src.importer.sources.live_variables import Contents, Found, identity_of
from jgrads._src.importer.sources.lost_modes import lost_mode
from jgrads._src.importer.sources.selection import Selection
from jgrads._src.importer.sources.source import Ops, Source, Variable

_WIDER = {"int32": "int64", "float32": "float64", "complex64": "complex128"}
_OF_KERAS = ("keras_api", "regularization_losses", "_all_variables")
"""A loaded SavedModel that has one of these attributes was a Keras model."""
_OF_KERAS_3 = "_inbound_nodes"  # if `tf.saved_model.save` wrote it


class Original:
    """`usual` is what it is known to take. `training_at` is that parameter's position, if any."""

    def __init__(
        self,
        root: Any,
        inputs: Any,
        outputs: list[str] | None,
        signature: str | None,
        ops: Ops,
        selection: Selection,
    ) -> None:
        self.root, self.ops, self._outputs, self._selection = root, ops, outputs, selection
        callee = live_tracing.callee_of(root, signature)
        listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        are_names = any(isinstance(x, str) for x in listed)
        self.feeds = names.listed("inputs", inputs) if are_names else None
        self.is_named = bool(self.feeds or outputs)
        examples: Any = None if are_names or inputs is None else (tuple(listed), {})
        if is_keras(root):
            _require_usable(root, has_examples=examples is not None)
        stated = live_tracing.known_inputs(callee)
        self.is_stated = bool(stated)
        known = (plain if stated else ordered)(examples or stated)
        self.usual = known and Arguments.of(known[0], known[1], live_tracing.spec_of)
        if self.feeds and not self.usual:
            raise ValueError("`inputs` can name tensors only if the model states its input shapes")
        self._callee = live_tracing.with_free_mode(callee)
        self._contents = Contents(root)
        if examples:  # this builds a model that was not yet
            self.record(self.usual)
            self._contents = Contents(root)
        self.training_at = live_tracing.position_of_training(
            self._callee, bool(self._contents.models)
        )

        self.variables: dict[str, Variable] = {}
        self.found: dict[str, Found] = {}
        self._keys: dict[int, str] = {}
        self._taken_keys, self._taken_names = Names(set()), Names(set())
        for found in self._contents.variables.values():
            self._add(found)
        self._state: set[str] = set()
        """The keys of the variables that named outputs depend on."""
        self._whole: set[str] = set()
        """And of those that the model's own outputs depend on."""
        self._adapted: dict[int, tuple[Any, str]] = {}
        """By `id`, each constant of a `Normalization`, and the key of the variable it copies."""
        self._find_adapted()

    def _find_adapted(self) -> None:
        """A layer makes new constants whenever its variables are copied back."""
        for layer in filter(is_adapted, self._contents.layers()):
            for constant, v in (
                (layer.mean, layer.adapt_mean),
                (layer.variance, layer.adapt_variance),
            ):
                key = self._keys[identity_of(live_variables.plain(v, ()).variable)]
                self._adapted[id(constant)] = constant, key

    def _add(self, found: Found) -> str:
        key = self._keys[identity_of(found.variable)] = self._taken_keys.fresh(found.key)
        candidate = found.candidate._replace(name=self._taken_names.fresh(found.name))
        self.found[key] = found._replace(candidate=candidate)
        self.variables[key] = Variable(candidate.name, self._selection.picks(candidate))
        return key

    def value(self, key: str) -> np.ndarray:
        variable = self.found[key].variable
        value = np.asarray(variable.read_value().numpy())
        # After `set_weights`, Keras 3 goes on computing with the old constants.
        for constant in (x.numpy() for x, copied in self._adapted.values() if copied == key):
            if not np.array_equal(value.astype(constant.dtype).ravel(), constant.ravel()):
                value = constant.astype(value.dtype).reshape(value.shape)
        return value

    def describe(self, source: Source) -> None:
        """Gives `source` all that does not depend on a call."""
        self._selection.require_known([found.candidate for found in self.found.values()])
        source.penalties = source.penalties or self.penalties()
        for key, found in list(self.found.items()):
            if found.constraint and self.variables[key].trainable:
                source.constraints[key] = self._constraint(found)
        listed = self._contents.variables.items()
        source.former_keys = {x.counted_key: key for key, x in listed if x.counted_key != key}
        # The first release kept the state of a `tf.random.Generator` as a variable.
        taken, seeds = Names(set()), self._contents.seeds.values()
        gone = [taken.fresh(found.counted_key) for found in seeds if "StateVar" in found.name]
        source.former_keys |= dict.fromkeys(gone)
        source.has_new_keys = bool(gone) or any(found.is_by_place for _, found in listed)

    def _one_device(self) -> Any:
        return live_variables.on_one_device(x.variable for x in self._contents.variables.values())

    def _is_loaded_keras(self) -> bool:
        is_loaded = hasattr(self.root, "signatures") and not is_keras(self.root)
        return is_loaded and any(hasattr(self.root, name) for name in (*_OF_KERAS, _OF_KERAS_3))

    def lost_mode(self, program: Program) -> str | None:
        if self.training_at is not None or not self._is_loaded_keras():
            return None
        found = (*self.found.values(), *self._contents.seeds.values())
        saved = [(x.name, x.candidate.trainable) for x in found]
        return lost_mode(program, self.variables, saved, not hasattr(self.root, _OF_KERAS_3))

    def penalties(self) -> Program | str | None:
        if self._is_loaded_keras():
            return (
                "`tf.saved_model.load` gives no `losses`. Pass the path of the SavedModel instead"
            )
        models = self._contents.models
        inner = {id(x) for model in models for x in model._flatten_layers(include_self=False)}
        if not (models := [model for model in models if id(model) not in inner]):
            return None
        # Keras 3 has no penalty on a frozen weight, but `trainable` may have picked that weight.
        picked = {id(self.found[key].variable) for key, v in self.variables.items() if v.trainable}
        weights = {id(w): w for m in filter(_is_keras_3, models) for w in m.non_trainable_weights}
        thawed = [w for w in weights.values() if w.regularizer and id(w.value) in picked]
        with self._one_device():
            concrete = live_tracing.record_penalties(models, thawed)
        graph = self._graph(concrete)

        def is_kept(penalty: Ref) -> bool:
            keys = set(self._keys_in(parts.behind(graph.nodes, [penalty])).values())
            # Keras 3 has no penalty on a frozen weight, and Keras 2 has.
            is_frozen = keys and not any(self.variables[key].trainable for key in keys)
            is_dropped = is_frozen and not self._selection.is_default and _is_keras_3(models[0])
            return not is_dropped and keys.isdisjoint(self._whole - self._state)

        kept = list(filter(is_kept, map(live_graph.ref_of, concrete.outputs)))
        return self._alone(graph, [], kept, "a regularizer") if kept else None

    def _constraint(self, found: Found) -> Program | str:
        try:
            concrete = live_tracing.record_constraint(found.constraint, found.variable)
        except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
            return f"TensorFlow cannot trace it ({error})"
        ends = [list(map(live_graph.ref_of, x[:1])) for x in (concrete.inputs, concrete.outputs)]
        program = self._alone(self._graph(concrete), ends[0], ends[1], "it")
        is_pure = isinstance(program, str) or not program.variables()
        return program if is_pure else "it reads a variable"

    def _alone(
        self, graph: Graph, feeds: list[Ref], fetches: list[Ref], what: str
    ) -> Program | str:
        """A program that only training needs, or why it cannot run."""
        program = programs.prepare(graph, feeds, fetches, (), self.ops)
        lines = support.listing(program.unsupported(self.ops))
        return f"{what} needs the unsupported op {lines[0]}" if lines else program

    def record(self, given: Arguments) -> Recorded:
        """Has TensorFlow trace a call. With x64 off, an input of 32 bits may have had 64."""
        wanted = {*(self.feeds or ()), *(self._outputs or ())}
        layers: dict[str, Any] = {}
        for layer in self._contents.layers() if wanted else ():
            if layer.name in wanted and layers.setdefault(layer.name, layer) is not layer:
                raise ValueError(f"several layers have the name {layer.name!r}. Name a tensor")

        def traced(leaves: tuple[Any, ...]) -> Recorded:
            with self._one_device():
                models = [self._callee] if is_keras(self._callee) else self._contents.models
                return live_tracing.record(self._callee, given.structure, leaves, models, layers)

        try:
            return traced(given.leaves)
        except (TypeError, ValueError) as error:
            wide = tuple(_widened(x, str(error)) for x in given.leaves)
            if wide == given.leaves:
                raise
        return traced(wide)

    def converted(self, recorded: Recorded) -> Trace:
        concrete, returned = recorded.concrete, recorded.returned
        graph = self._graph(concrete)
        specs: list[Spec | None] = list(recorded.specs)
        feeds = [live_graph.ref_of(x) for x in concrete.inputs[: len(specs)]]
        layers = dict(zip(live_tracing.input_names(self._callee), feeds, strict=False))
        layers |= recorded.layers
        if self._outputs:
            returned = ordered({k: self._find(k, layers, graph) for k in self._outputs})
        if self.feeds:
            feeds = [self._find(name, layers, graph) for name in self.feeds]
            if not all(map(is_ref, feeds)):
                raise ValueError("`inputs` names a layer with several outputs. Name the tensors")
            specs = [names.spec_of(ref, graph.nodes) for ref in feeds]
        fetches = list(filter(is_ref, flattened(returned)[0]))
        losses = recorded.losses or []
        nodes = {key: name for name, key in self._keys_in(graph.nodes).items()}
        if self.is_named:
            own = filter(is_ref, flattened(recorded.returned)[0])
            self._whole |= {*self._keys_in(parts.behind(graph.nodes, own)).values()}
            self._state |= {*self._keys_in(parts.behind(graph.nodes, fetches, feeds)).values()}
        used = nodes.keys() - (self._whole - self._state)
        norms = self._selection.frozen_norms({key: x.candidate for key, x in self.found.items()})
        frozen = {nodes[k]: nodes[v] for k, v in norms.items() if {k, v} <= used}
        graph = with_frozen_norms(graph, frozen, feeds)
        if self.is_named:
            state, whole = ([nodes[k] for k in x if k in nodes] for x in (self._state, self._whole))
            part = parts.Part(graph, feeds, state, whole)
            losses = list(filter(part.has, losses))
            graph, _ = part.with_updates(graph.nodes, fetches + losses)
        effects = [op.name for op in concrete.graph.control_outputs]
        program = programs.prepare(graph, feeds, fetches + losses, effects, self.ops)
        support.require_runnable(program.unsupported(self.ops))
        names.require_fed(program, graph.nodes)
        if stray := [n.name for n in program.nodes() if n.op in VARIABLES and "key" not in n.attrs]:
            raise ValueError(
                f"{stray[0]!r} is a reference variable of TF1, which a loaded model does not give "
                "access to. Pass the path of the SavedModel instead"
            )
        return Trace(program, specs, returned)

    def _find(self, name: str, layers: dict[str, Any], graph: Graph) -> Any:
        if name not in layers and any(layer.name == name for layer in self._contents.layers()):
            raise ValueError(
                f"the layer {name!r} is not called, or only inside a loop, a branch or a "
                "`tf.function`. Name a tensor instead"
            )
        for node, key in self._keys_in(graph.nodes).items() if name not in graph.nodes else ():
            if self.variables[key].name == name.removesuffix(":0") and name not in layers:
                return Ref(node)
        return layers[name] if name in layers else names.find(name, graph.nodes)

    def _keys_in(self, nodes: parts.Nodes) -> dict[str, str]:
        """The key of each variable among `nodes`."""
        keys = {name: nodes[name].attrs.get("key") for name in parts.variables_in(nodes)}
        return {name: key for name, key in keys.items() if key}

    def _graph(self, concrete: Any) -> Graph:
        watched = {identity_of(v): v for v in concrete.variables}

        def handle(name: str, tensor: Any) -> Node:
            return self._handle(name, id(tensor), watched.get(id(tensor)))

        graph = live_graph.converted(concrete, handle)
        self._find_adapted()
        copies = {}
        for outside, inside in concrete.graph.captures:
            if adapted := self._adapted.get(id(outside)):
                name = copies[inside.op.name] = f"{inside.op.name}:variable"
                graph.nodes[name] = Node(name, "VarHandleOp", attrs={"key": adapted[1]})
        return programs.expanded(programs.with_constants_read(graph, copies))

    def _handle(self, name: str, identity: int, variable: Any) -> Node:
        """The node for a captured resource. A variable that was not found before is added."""
        key = self._keys.get(identity)
        if key is None and (variable is None or not live_variables.is_numeric(variable)):
            return Node(name, "HashTableV2")  # or another resource, which is as unsupported
        if key is None and SEED.fullmatch(variable.name.removesuffix(":0")):
            dtype = np.dtype(variable.dtype.as_numpy_dtype)
            self._contents.seeds.setdefault(identity, live_variables.plain(variable, ()))
            seed = tuple(map(int, variable.numpy().flat))
            return Node(name, "_Seed", attrs={"key": f":{identity}", "dtype": dtype, "seed": seed})
        if key is None:
            found = live_variables.plain(variable, ())
            if is_keras(self.root):  # Keras trains only the variables that it tracks
                found = found._replace(candidate=found.candidate._replace(trainable=False))
            key = self._add(found)
        dtype = np.dtype(self.found[key].variable.dtype.as_numpy_dtype)
        return Node(name, "VarHandleOp", attrs={"key": key, "dtype": dtype})


def _is_keras_3(model: Any) -> bool:
    return not isinstance(model, tf.Module)


def _require_usable(model: Any, has_examples: bool) -> None:
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    keras = sys.modules[next(name for name in packages if name in ("keras", "tf_keras"))]
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ValueError(
            f"Keras runs on {backend} here. Set KERAS_BACKEND=tensorflow before importing it. "
            "A model on Keras's JAX backend needs no import, and takes `jgrads.accelerate`"
        )
    if not has_examples and not model.built and not any(x.built for x in model._flatten_layers()):
        raise ValueError("the model has no weights yet. Call it, or pass examples as `inputs`")


def _widened(x: Any, complaint: str) -> Any:
    wide = _WIDER.get(str(x.dtype)) if isinstance(x, Spec) else None
    return x._replace(dtype=np.dtype(wide)) if wide and wide in complaint else x
