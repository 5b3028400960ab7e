"""Joins the custom gradients that a SavedModel kept to their `IdentityN` nodes."""

from collections import defaultdict

from jgrads._src.importer.files.decoding import ref_of
from jgrads._src.importer.files.objects import Objects, Trace
from jgrads._src.importer.files.schema import Message
from jgrads._src.importer.files.structures import Slot, leaves
from jgrads._src.importer.files.wiring import called
from jgrads._src.importer.model import CustomGradient, Ref


class _Captures:
    """Follows an object from the function that owns it down into those that are given it."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.found: dict[int, dict[str, Ref]] = {}
        functions = objects.graph.functions
        self.bound: dict[int, dict[str, Ref]] = defaultdict(dict)
        for name, trace in objects.traces.items():
            pairs = zip(reversed(trace.bound), reversed(functions[name].parameters), strict=False)
            for number, parameter in pairs:
                self.bound[number][name] = Ref(parameter)
        # For a node of a function: the functions that get its outputs, and as which parameters.
        self.passed: dict[tuple[str, str], dict[str, dict[Ref, str]]] = defaultdict(dict)
        for name, function in functions.items():
            for node in function.nodes.values():
                for inner, inputs in called(node):
                    parameters = functions[inner].parameters if inner in functions else ()
                    self.objects.spend(len(parameters))
                    # A loop may also start a variable from the tensor. Its captures come last.
                    for ref, parameter in zip(inputs, parameters, strict=False):
                        self.passed[name, ref.node].setdefault(inner, {})[ref] = parameter

    def _owner(self, number: int) -> dict[str, Ref]:
        saved = self.objects.saved.get(number)
        if saved is None or not saved.HasField("captured_tensor"):
            return dict(self.bound[number])
        name, ref = saved.captured_tensor.concrete_function, ref_of(saved.captured_tensor.name)
        function = self.objects.graph.functions.get(name)
        exists = function and (ref.node in function.nodes or ref.node in function.parameters)
        return {name: ref} if exists else {}

    def places(self, number: int) -> dict[str, Ref]:
        """The object as a tensor of each function that has it."""
        if number not in self.found:
            places = self.found[number] = self._owner(number)
            pending = list(places.items())
            while pending:
                name, ref = pending.pop()
                for inner, parameters in self.passed[name, ref.node].items():
                    self.objects.spend(len(parameters))
                    if inner not in places and (parameter := _taking(ref, parameters)):
                        places[inner] = Ref(parameter)
                        pending.append((inner, places[inner]))
        return self.found[number]


def _taking(ref: Ref, parameters: dict[Ref, str]) -> str | None:
    """`ref` counts all of a node's outputs, while the arguments count within a named output."""
    if len({argument.field for argument in parameters}) > 1:
        return None
    if len(parameters) == 1:
        return next(iter(parameters.values()))
    return next((p for a, p in parameters.items() if a.position == ref.position), None)


def _positions(trace: Trace) -> tuple[int, ...] | None:
    """None if a gradient is not a dense tensor."""
    results = list(leaves(trace.results))
    if not all(result is None or isinstance(result, Slot) for result in results):
        return None
    return tuple(position for position, result in enumerate(results) if result is not None)


def attach_gradients(objects: Objects, registered: Message) -> None:
    """Leaves a node without its gradient if a tensor that this needs is out of its reach."""
    kept = {
        entry.registered_op_type: (trace, positions)
        for entry in registered
        if (trace := objects.traces.get(entry.gradient_func))
        if (positions := _positions(trace)) is not None
    }
    if not kept:
        return
    captures = _Captures(objects)
    for name, function in objects.graph.functions.items():
        for node in function.nodes.values():
            label = node.attrs.get("_gradient_op_type")
            if node.op == "IdentityN" and isinstance(label, str) and label in kept:
                trace, positions = kept[label]
                objects.spend(len(trace.bound))
                places = [captures.places(number) for number in trace.bound]
                if all(name in place for place in places):
                    refs = tuple(place[name] for place in places)
                    gradient = CustomGradient(trace.function, refs, positions)
                    function.nodes[node.name] = node._replace(gradient=gradient)
