"""Makes signatures of the `tf.function`s that a SavedModel's root object has, such as `__call__`.

A function has a trace for each kind of arguments that it was called with. Those that differ only
in `training` become one signature. Other Python values that are not the default go in its name,
as in "__call__(scale=2.0)", and further shapes are numbered, as in "__call__#2".
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.digests import Digests
from jgrads._src.importer.files.objects import Objects, Trace
from jgrads._src.importer.files.schema import Message
from jgrads._src.importer.files.structures import Parameters, Slot, leaves, parameters_of, slots
from jgrads._src.importer.files.wiring import Names, callee, origin
from jgrads._src.importer.model import FunctionName, Graph, Node, Ref, Signature, Spec

_KERAS_SIGNATURE = "_default_save_signature"
_KERAS_INTERNALS = (_KERAS_SIGNATURE, "call_and_return_all_conditional_losses")


class _Call(NamedTuple):
    """A way to call a trace. Each operand is an input, or a constant that stands for a default."""

    trace: Trace
    operands: list[Slot | np.ndarray]
    training: bool
    options: str

    @property
    def inputs(self) -> list[Slot]:
        return [operand for operand in self.operands if isinstance(operand, Slot)]


def _specs(places: list[Slot]) -> tuple[Spec, ...]:
    return tuple(place.spec for place in places)


def _traced(saved: Message) -> tuple[list[str], Parameters]:
    if saved.HasField("bare_concrete_function"):
        bare = saved.bare_concrete_function
        return [bare.concrete_function_name], parameters_of(bare.function_spec)
    names = saved.function.concrete_functions[: limits.MAX_TRACES]
    return list(names), parameters_of(saved.function.function_spec)


def _is_scalar(value: Any) -> bool:
    if not isinstance(value, Slot) or isinstance(value.spec.dtype, str):
        return False
    return not value.spec.shape


def _call(trace: Trace, arguments: dict[str, Any], defaults: dict[str, Any], mode: bool) -> _Call:
    """TensorFlow Hub's models take `training`, and then settings as tensors that have defaults."""
    operands: list[Slot | np.ndarray] = []
    options = []
    for name, value in arguments.items():
        default = mode if name == "training" else defaults.get(name, ...)
        if "training" in arguments and _is_scalar(value) and isinstance(default, int | float):
            with np.errstate(all="ignore"):
                operands.append(np.array(default).astype(value.spec.dtype))
        elif tensors := slots(value):
            operands += tensors
        elif name != "training" and value != default and (value is not None or default is not ...):
            options.append(f"{name}={value!r}")
    return _Call(trace, operands, mode, ", ".join(options))


def _calls(objects: Objects, saved: Message) -> Iterator[_Call]:
    """Leaves out a trace that takes or returns a composite tensor, or needs a missing object."""
    names, parameters = _traced(saved)
    for trace in (objects.traces[name] for name in names if name in objects.traces):
        objects.spend(sum(1 for _ in leaves([trace.arguments, trace.results, [*trace.bound]])))
        function, arguments = (
            objects.graph.functions[trace.function],
            parameters.bind(trace.arguments),
        )
        if (
            arguments is not None
            and ... not in leaves([trace.arguments, trace.results])
            and len(slots(arguments)) + len(trace.bound) == len(function.parameters)
            and len(slots(trace.results)) == len(function.results) > 0
            and all(number in objects.tensors for number in trace.bound)
        ):
            training = arguments.get("training")
            for mode in (False, True) if _is_scalar(training) else (training in (True,),):
                yield _call(trace, arguments, parameters.defaults, mode)


def _input_keys(inputs: list[Slot]) -> list[str]:
    names = Names(set())
    return [names.fresh(slot.name or f"input_{i}") for i, slot in enumerate(inputs)]


def _output_keys(results: Any) -> list[str]:
    if isinstance(results, dict) and all(isinstance(v, Slot) for v in results.values()):
        return list(results)
    return [f"output_{i}" for i in range(len(slots(results)))]


def _layer(graph: Graph, function: str, position: int) -> str:
    """The Keras layer that computes a result, whose name begins the names of its nodes."""
    for _ in range(3):  # The trace calls a function, which calls the layers.
        body = graph.functions.get(function)
        if body is None or position >= len(body.results):
            break
        ref = origin(body.nodes, body.results[position])
        if "/" in ref.node or ref.node not in body.nodes:
            return ref.node.partition("/")[0]
        function, position = callee(body.nodes[ref.node]), ref.position
    return ""


def _keras_order(graph: Graph, served: Trace, trace: Trace) -> list[int] | None:
    """For each result of Keras's own signature, which result of `__call__` it is."""
    wanted, results = slots(served.results), slots(trace.results)
    keys, count = _output_keys(served.results), len(results)
    for candidates in (
        keys if count == 1 else _output_keys(trace.results),
        [_layer(graph, trace.function, position) for position in range(count)],
        [f"output_{position + 1}" for position in range(count)],
    ):
        if sorted(candidates) == sorted(keys) and len(keys) == count:
            places = {key: position for position, key in enumerate(candidates)}
            order = [places[key] for key in keys]
            return order if _specs([results[i] for i in order]) == _specs(wanted) else None
    return None


class _Wrapped(NamedTuple):
    """A signature that only calls `function`, and takes its outputs from these positions."""

    function: str
    arguments: list[Ref]
    positions: dict[str, int]


def _unwrapped(graph: Graph, signature: Signature) -> _Wrapped | None:
    callers = {ref.node for ref in signature.outputs.values()}
    outer = graph.nodes.get(callers.pop()) if len(callers) == 1 else None
    wrapper = graph.functions.get(callee(outer)) if outer else None
    if not outer or not wrapper:
        return None
    results = dict(enumerate(wrapper.results))
    origins = {
        key: origin(wrapper.nodes, results.get(ref.position, Ref("")))
        for key, ref in signature.outputs.items()
    }
    callers = {ref.node for ref in origins.values()}
    inner = wrapper.nodes.get(callers.pop()) if len(callers) == 1 else None
    given = dict(zip(wrapper.parameters, outer.inputs, strict=False))
    if not inner or not all(ref.node in given for ref in inner.inputs):
        return None
    positions = {key: ref.position for key, ref in origins.items()}
    return _Wrapped(callee(inner), [given[ref.node] for ref in inner.inputs], positions)


class _Builder:
    def __init__(self, objects: Objects, signatures: dict[str, Signature]) -> None:
        self.objects = objects
        self.signatures = signatures
        self.node_names = Names(set(objects.graph.nodes))
        self.signature_names = Names(set(signatures), "#", 2)
        self.digests = Digests(objects.graph)
        self.modes: list[tuple[_Call, _Call]] = []
        """Each trace of `__call__` in inference mode, with its like in training mode."""

    def add(self, name: str, op: str, inputs: Sequence[Ref] = (), **attrs: Any) -> Ref:
        name = self.node_names.fresh(name)
        self.objects.graph.nodes[name] = Node(name, op, tuple(inputs), attrs=attrs)
        return Ref(name)

    def results(self, name: str, call: _Call, inputs: Sequence[Ref]) -> list[Ref]:
        given = iter(inputs)
        operands = [
            next(given)
            if isinstance(operand, Slot)
            else self.add(f"{name}/default", "Const", value=operand, dtype=operand.dtype)
            for operand in call.operands
        ]
        operands += [self.objects.tensors[number] for number in call.trace.bound]
        dtypes = [slot.spec.dtype for slot in slots(call.trace.results)]
        function = FunctionName(call.trace.function)
        node = self.add(name, "StatefulPartitionedCall", operands, f=function, Tout=dtypes).node
        return [Ref(node, position) for position in range(len(dtypes))]

    def signature(self, name: str, call: _Call, inputs: dict[str, Ref]) -> Signature:
        results = self.results(name, call, list(inputs.values()))
        return Signature(inputs, dict(zip(_output_keys(call.trace.results), results, strict=True)))

    def method(self, attribute: str, saved: Message) -> None:
        groups: dict[tuple, list[_Call]] = {}
        for call in _calls(self.objects, saved):
            groups.setdefault((call.options, _specs(call.inputs)), []).append(call)
        is_taken = attribute in self.signatures
        for group in groups.values():
            # Keras traces each mode twice, and names the inputs "inputs" in one of them.
            group.sort(
                key=lambda c: (c.training, any(s.name.startswith("inputs") for s in c.inputs))
            )
            call = group[0]
            keys = _output_keys(call.trace.results)
            trainers = [c for c in group if c.training and _output_keys(c.trace.results) == keys]
            trainer = trainers[0] if trainers and not call.training else None
            if trainer and attribute == "__call__":
                self.modes += [(other, trainer) for other in group if not other.training]
            options = ", ".join(filter(None, [call.options, "training=True" * call.training]))
            if is_taken and not options:
                continue
            name = self.signature_names.fresh(f"{attribute}({options})" if options else attribute)
            inputs = {
                key: self.add(f"{name}/{key}", "Placeholder", **slot.spec._asdict())
                for key, slot in zip(_input_keys(call.inputs), call.inputs, strict=True)
            }
            training = self.signature(f"{name}/training", trainer, inputs) if trainer else None
            self.signatures[name] = self.signature(name, call, inputs)._replace(training=training)

    def trainer(self, wrapped: _Wrapped, keras: Sequence[str]) -> tuple[_Call, list[int]] | None:
        """The same call in training mode, and where it has each of the results."""
        served = self.objects.traces.get(wrapped.function) if wrapped.function in keras else None
        for call, trainer in self.modes:
            bound = [self.objects.tensors[number] for number in call.trace.bound]
            if served:
                if not call.options and _specs(call.inputs) == _specs(slots(served.arguments)):
                    order = _keras_order(self.objects.graph, served, trainer.trace)
                    return (trainer, order) if order else None
            # Saving traces a method afresh, so a signature that was made of it calls a copy.
            elif wrapped.arguments[len(call.inputs) :] == bound and (
                self.digests.of(wrapped.function) == self.digests.of(call.trace.function)
            ):
                return trainer, list(range(len(slots(trainer.trace.results))))
        return None

    def with_training(self, name: str, signature: Signature, keras: Sequence[str]) -> Signature:
        """Equal shapes are not enough, since a signature may add steps of its own to the model."""
        wrapped = _unwrapped(self.objects.graph, signature)
        if not wrapped or not (found := self.trainer(wrapped, keras)):
            return signature
        trainer, order = found
        count = len(trainer.inputs)
        if len(wrapped.arguments) < count or max(wrapped.positions.values()) >= len(order):
            return signature
        results = self.results(f"{name}/training", trainer, wrapped.arguments[:count])
        outputs = {key: results[order[position]] for key, position in wrapped.positions.items()}
        return signature._replace(training=Signature(signature.inputs, outputs))


def add_signatures(objects: Objects, signatures: dict[str, Signature]) -> None:
    """Adds to `signatures`, and adds the nodes that they need to the graph."""
    saved = {name: objects.saved[number] for name, number in objects.attributes.items()}
    kinds = ("function", "bare_concrete_function")
    methods = [
        n for n in saved if saved[n].WhichOneof("kind") in kinds and n not in _KERAS_INTERNALS
    ]
    methods.sort(key=lambda name: (name != "__call__", name))
    original, builder = dict(signatures), _Builder(objects, signatures)
    for name in methods[: limits.MAX_METHODS]:
        if name == "__call__" or not name.startswith("_"):
            builder.method(name, saved[name])
    keras = _traced(saved[_KERAS_SIGNATURE])[0] if _KERAS_SIGNATURE in saved else []
    for name, signature in list(original.items())[: limits.MAX_METHODS]:
        signatures[name] = builder.with_training(name, signature, keras)
