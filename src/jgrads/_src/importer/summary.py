"""What `python -m jgrads inspect` prints about a model's files."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jgrads._src.importer import keras_models, support
from jgrads._src.importer import program as programs
from jgrads._src.importer.files.reading import read
from jgrads._src.importer.model import Function, Graph, Ref, Spec, StoredModel
from jgrads._src.importer.sources import frozen, names
from jgrads._src.importer.sources.selection import Selection
from jgrads._src.importer.sources.source import execute
from jgrads._src.importer.sources.stored import StoredSource
from jgrads._src.importer.sources.stored_building import about, stored_source


def summary(path: str | os.PathLike[str], tags: Collection[str] | None = None) -> str:
    """The signatures or likely inputs and outputs, the variables, and any unsupported ops."""
    if keras_models.is_keras_file(path):
        return "\n".join(map(_printable, keras_models.summary_lines(path)))
    model = read(path, tags=tags)
    with about(model.path):
        return "\n".join(map(_printable, _lines(model, programs.expanded(model.graph))))


def _printable(line: str) -> str:
    """A name from a file must not move the cursor or colour the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


def _lines(model: StoredModel, graph: Graph) -> Iterator[str]:
    yield f"{model.path}: a {model.kind} of {len(model.graph.nodes):,} nodes"
    for name, signature in model.signatures.items():
        yield ""
        yield f"Signature {name!r}" + (", with a training mode" if signature.training else "")
        yield from _ends(model, graph, signature.inputs, signature.outputs)
    if not model.signatures:
        yield ""
        yield "There is no signature. These are likely:"
        ends = names.likely_ends(graph.nodes)
        yield from _ends(model, graph, *({names.name_of(r): r for r in refs} for refs in ends))
    yield ""
    yield from _variables(model, graph)


def _ends(
    model: StoredModel, graph: Graph, inputs: Mapping[str, Ref], outputs: Mapping[str, Ref]
) -> Iterator[str]:
    program = programs.prepare(graph, list(inputs.values()), list(outputs.values()))
    specs = {ref: names.spec_of(ref, graph.nodes) for ref in (*inputs.values(), *outputs.values())}
    specs |= {ref: model.specs[ref] for ref in specs if ref in model.specs}
    if any(ref not in model.specs for ref in outputs.values()):
        specs |= _traced_specs(model, list(inputs.values()), list(outputs.values()), specs)
    for kind, refs in (("input ", inputs), ("output", outputs)):
        for name, ref in refs.items():
            tensor = "" if name == names.name_of(ref) else f"  (tensor {names.name_of(ref)})"
            yield f"  {kind}  {name}  {names.described(specs[ref])}{tensor}".rstrip()
    if unsupported := support.listing(program.unsupported()):
        yield "  Unsupported ops:"
        yield from (f"    {line}" for line in unsupported)
    else:
        yield "  Every op is supported."


def _traced_specs(
    model: StoredModel, inputs: list[Ref], outputs: list[Ref], specs: Mapping[Ref, Spec | None]
) -> dict[Ref, Spec]:
    """The outputs' shapes, from two traces with other sizes for what the inputs leave open."""

    def traced(source: StoredSource, batch: int, size: int) -> list[Any]:
        def run(arguments: Any, values: Any) -> Any:
            call = source.call(arguments, {}, False)
            return execute(call, source, values, jax.random.key(0))[0][: len(outputs)]

        arguments = []
        for spec in (specs[ref] or Spec(np.dtype(np.float32), None) for ref in inputs):
            shape = [n if n >= 0 else size if i else batch for i, n in enumerate(spec.shape or ())]
            arguments.append(jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(spec.dtype)))
        return jax.eval_shape(run, tuple(arguments), values)

    try:
        feeds, fetches = ([names.name_of(ref) for ref in refs] for refs in (inputs, outputs))
        source = stored_source(model, feeds, fetches, None, {}, Selection(None))
        values = {key: jax.eval_shape(lambda x: x, source.value(key)) for key in source.variables}
        pairs = zip(outputs, traced(source, 2, 64), traced(source, 3, 96), strict=True)
    except (TypeError, ValueError):  # an op is not supported, or a shape depends on data
        return {}
    return {
        ref: Spec(
            a.dtype, tuple(n if n == m else -1 for n, m in zip(a.shape, b.shape, strict=False))
        )
        for ref, a, b in pairs
    }


def _variables(model: StoredModel, graph: Graph) -> Iterator[str]:
    rows = {v.name: (v.spec, v.trainable) for v in model.variables.values()}
    title = "Variables"
    if not rows:
        title = "Frozen weights"
        for name, trainable in frozen.weights(Function((), graph.nodes, ())).items():
            value = graph.nodes[name].attrs["value"]
            rows[name] = Spec(value.dtype, value.shape), trainable
    count = sum(math.prod(spec.shape or ()) for spec, _ in rows.values())
    yield f"{title}: {len(rows):,}, with {count:,} values"
    for name, (spec, trainable) in rows.items():
        yield f"  {name}  {names.described(spec)}" + ("" if trainable else "  not trainable")
