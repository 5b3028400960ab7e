"""How a SavedModel's signature relates to the function that it wraps."""

from typing import Any, NamedTuple

from jgrads._src.importer.files.objects import Trace
from jgrads._src.importer.files.structures import Slot, slots, specs_of
from jgrads._src.importer.files.wiring import callee, origin
from jgrads._src.importer.model import Graph, Ref, Signature


def output_keys(results: Any) -> list[str]:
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


def keras_order(graph: Graph, served: Trace, trace: Trace) -> list[int] | None:
    """For each result of Keras's own signature, which result of `__call__` it is."""
    wanted, results = slots(served.results), slots(trace.results)
    keys, count = output_keys(served.results), len(results)
    for candidates in (
        keys if count == 1 else output_keys(trace.results),
        [_layer(graph, trace.function, position) for position in range(count)],
        [f"output_{position + 1}" for position in range(count)],
    ):
        if sorted(candidates) == sorted(keys) and len(keys) == count:
            places = {key: position for position, key in enumerate(candidates)}
            order = [places[key] for key in keys]
            return order if specs_of([results[i] for i in order]) == specs_of(wanted) else None
    return None


class Wrapped(NamedTuple):
    """A signature that only calls `function`, and takes its outputs from these positions."""

    function: str
    arguments: list[Ref]
    positions: dict[str, int]


def unwrapped(graph: Graph, signature: Signature) -> Wrapped | None:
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
    return Wrapped(callee(inner), [given[ref.node] for ref in inner.inputs], positions)
