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
from jgrads._src.importer.files.serving import Wrapped, keras_order, output_keys, unwrapped
from jgrads._src.importer.files.structures import (
    Parameters,
    Slot,
    leaves,
    parameters_of,
    slots,
    specs_of,
)
from jgrads._src.importer.files.wiring import Names
from jgrads._src.importer.model import FunctionName, Node, Ref, Signature

_KERAS_SIGNATURE = "_default_save_signature"
_KERAS_LOSSES = "call_and_return_all_conditional_losses"
_KERAS_INTERNALS = (_KERAS_SIGNATURE, _KERAS_LOSSES)


class _Call(NamedTuple):
    """A way to call a trace. Each operand is an input, or a constant that stands for a default."""

    trace: Trace
    operands: list[Slot | np.ndarray]
    training: bool
    options: str

    @property
    def inputs(self) -> list[Slot]:
        return [operand for operand in self.operands if isinstance(operand, Slot)]

    @property
    def kind(self) -> tuple[Any, ...]:
        return self.training, self.options, specs_of(self.inputs)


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


def _losses(trace: Trace) -> list[Slot]:
    """Of a trace of Keras's that returns a pair: the outputs, and a list of losses."""
    return slots(trace.results[1:]) if isinstance(trace.results, list) else []


def _input_keys(inputs: list[Slot]) -> list[str]:
    names = Names(set())
    return [names.fresh(slot.name or f"input_{i}") for i, slot in enumerate(inputs)]


class _Builder:
    def __init__(self, objects: Objects, signatures: dict[str, Signature]) -> None:
        self.objects = objects
        self.signatures = signatures
        self.node_names = Names(set(objects.graph.nodes))
        self.signature_names = Names(set(signatures), "#", 2)
        self.digests = Digests(objects.graph)
        self.modes: list[tuple[_Call, _Call | None]] = []
        """Each trace of `__call__` in inference mode, with its like in training mode."""
        saved = objects.saved.get(objects.attributes.get(_KERAS_LOSSES, -1))
        calls = _calls(objects, saved) if saved else ()
        self.with_losses = {call.kind: call for call in calls if _losses(call.trace)}
        """By their kind, Keras's traces that return the outputs and then the losses."""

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

    def with_its_losses(
        self, name: str, call: _Call, inputs: Sequence[Ref]
    ) -> tuple[list[Ref], tuple[Ref, ...]]:
        """The results of a trace of `__call__`, and the losses that it adds."""
        results = self.results(name, self.with_losses.get(call.kind, call), inputs)
        count = len(slots(call.trace.results))
        return results[:count], tuple(results[count:])

    def signature(self, name: str, call: _Call, inputs: dict[str, Ref], is_call: bool) -> Signature:
        given = list(inputs.values())
        if is_call:
            results, losses = self.with_its_losses(name, call, given)
        else:
            results, losses = self.results(name, call, given), ()
        outputs = dict(zip(output_keys(call.trace.results), results, strict=True))
        return Signature(inputs, outputs, losses=losses)

    def method(self, attribute: str, saved: Message) -> None:
        groups: dict[tuple, list[_Call]] = {}
        for call in _calls(self.objects, saved):
            groups.setdefault((call.options, specs_of(call.inputs)), []).append(call)
        is_taken, is_call = attribute in self.signatures, attribute == "__call__"
        for group in groups.values():
            # Keras traces each mode twice, and names the inputs "inputs" in one of them.
            group.sort(
                key=lambda c: (c.training, any(s.name.startswith("inputs") for s in c.inputs))
            )
            call = group[0]
            keys = output_keys(call.trace.results)
            trainers = [c for c in group if c.training and output_keys(c.trace.results) == keys]
            trainer = trainers[0] if trainers and not call.training else None
            if is_call and (trainer or call.kind in self.with_losses):
                self.modes += [(other, trainer) for other in group if not other.training]
            options = ", ".join(filter(None, [call.options, "training=True" * call.training]))
            if is_taken and not options:
                continue
            name = self.signature_names.fresh(f"{attribute}({options})" if options else attribute)
            inputs = {
                key: self.add(f"{name}/{key}", "Placeholder", **slot.spec._asdict())
                for key, slot in zip(_input_keys(call.inputs), call.inputs, strict=True)
            }
            training = trainer and self.signature(f"{name}/training", trainer, inputs, is_call)
            signature = self.signature(name, call, inputs, is_call)
            self.signatures[name] = signature._replace(training=training)

    def same_call(
        self, wrapped: Wrapped, keras: Sequence[str]
    ) -> tuple[_Call, _Call | None, list[int]] | None:
        """The traces of `__call__` that a signature stands for, and where they have its results."""
        served = self.objects.traces.get(wrapped.function) if wrapped.function in keras else None
        for call, trainer in self.modes:
            bound = [self.objects.tensors[number] for number in call.trace.bound]
            if served:
                if not call.options and specs_of(call.inputs) == specs_of(slots(served.arguments)):
                    order = keras_order(self.objects.graph, served, (trainer or call).trace)
                    return (call, trainer, order) if order else None
            # Saving traces a method afresh, so a signature that was made of it calls a copy.
            elif wrapped.arguments[len(call.inputs) :] == bound and (
                self.digests.of(wrapped.function) == self.digests.of(call.trace.function)
            ):
                return call, trainer, list(range(len(slots(call.trace.results))))
        return None

    def with_modes(self, name: str, signature: Signature, keras: Sequence[str]) -> Signature:
        """Equal shapes are not enough, since a signature may add steps of its own to the model."""
        wrapped = unwrapped(self.objects.graph, signature)
        if not wrapped or not (found := self.same_call(wrapped, keras)):
            return signature
        call, trainer, order = found
        count = len(call.inputs)
        if len(wrapped.arguments) < count or max(wrapped.positions.values()) >= len(order):
            return signature

        def like(mode: str, call: _Call) -> Signature:
            results, losses = self.with_its_losses(
                f"{name}/{mode}", call, wrapped.arguments[:count]
            )
            outputs = {key: results[order[at]] for key, at in wrapped.positions.items()}
            return Signature(signature.inputs, outputs, losses=losses)

        return signature._replace(
            training=trainer and like("training", trainer),
            with_losses=like("inference", call) if call.kind in self.with_losses else None,
        )


def add_calls(
    objects: Objects, signatures: dict[str, Signature], penalties: Sequence[int]
) -> tuple[Ref, ...]:
    """Adds to `signatures`, and to the graph the nodes that they need.

    Also calls the functions that `penalties` numbers, and gives their results.
    """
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
        signatures[name] = builder.with_modes(name, signature, keras)
    calls = (next(_calls(objects, objects.saved[number]), None) for number in penalties)
    return tuple(builder.results("penalty", c, [])[0] for c in calls if c and not c.inputs)
