"""Reads a SavedModel, a frozen graph or a TF1 checkpoint."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from jgrads._src.importer.files.bundle import Bundle
from jgrads._src.importer.files.decoding import graph_of, ref_of
from jgrads._src.importer.files.gradients import attach_gradients
from jgrads._src.importer.files.keras_layers import describe_layers, penalty_functions
from jgrads._src.importer.files.locating import index_beside, locate
from jgrads._src.importer.files.methods import add_calls
from jgrads._src.importer.files.objects import Objects
from jgrads._src.importer.files.opening import naming, parse_model
from jgrads._src.importer.files.restoring import restored
from jgrads._src.importer.files.schema import Message, as_dict
from jgrads._src.importer.files.tables import restore_tables
from jgrads._src.importer.files.tensors import dtype_of, shape_of
from jgrads._src.importer.files.variables import collection, numeric_variables, stored_variables
from jgrads._src.importer.model import Graph, Ref, Signature, Spec, StoredModel

Tags = str | Iterable[str] | None


def meta_graph(saved_model: Message, tags: Tags) -> Message:
    """TensorFlow Hub's TF1 modules leave their graph for inference untagged."""
    graphs = {frozenset(meta.meta_info_def.tags): meta for meta in saved_model.meta_graphs}
    if not graphs:
        raise ValueError("it holds no graph, so it is cut short or is not a SavedModel")
    if tags is None:
        wanted = [*graphs] if len(graphs) == 1 else [frozenset(["serve"]), frozenset()]
    else:
        wanted = [frozenset([tags] if isinstance(tags, str) else tags)]
    for choice in wanted:
        if choice in graphs:
            return graphs[choice]
    choices = " or ".join(str(sorted(choice)) for choice in graphs)
    raise ValueError(f"it has no graph with the tags {sorted(wanted[0])}. Pass {choices} as `tags`")


def _graph(message: Message) -> Graph:
    if not message.node:
        raise ValueError("it holds no nodes, so it is cut short or is not a TensorFlow graph")
    return graph_of(message)


def _tensors(key: str, info: Message) -> Iterator[tuple[str, Ref]]:
    """A sparse or ragged tensor appears as the dense ones that it is made of."""
    match info.WhichOneof("kind"):
        case "name":
            yield key, ref_of(info.name)
        case "coo_sparse":
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", ref_of(getattr(info.coo_sparse, f"{part}_tensor_name"))
        case "composite_tensor":
            for position, component in enumerate(info.composite_tensor.components):
                yield from _tensors(f"{key}/{position}", component)


def _signatures(meta: Message) -> dict[str, Signature]:
    def refs(pairs: Message) -> dict[str, Ref]:
        return dict(sorted(item for pair in pairs for item in _tensors(pair.key, pair.value)))

    return {
        name: Signature(refs(signature.inputs), refs(signature.outputs))
        for name, signature in sorted(as_dict(meta.signature_def).items())
        if name not in ("__saved_model_init_op", "__saved_model_train_op")
    }


def _specs(meta: Message) -> dict[Ref, Spec]:
    signatures = as_dict(meta.signature_def).values()
    infos = (pair.value for s in signatures for pair in (*s.inputs, *s.outputs) if pair.value.name)
    return {ref_of(x.name): Spec(dtype_of(x.dtype), shape_of(x.tensor_shape)) for x in infos}


def _init(meta: Message) -> tuple[str, ...]:
    """The op that a SavedModel runs after restoring. Releases have kept it in three places."""
    if signature := as_dict(meta.signature_def).get("__saved_model_init_op"):
        return tuple(ref_of(pair.value.name).node for pair in signature.outputs)
    return tuple(collection(meta, "saved_model_main_op") or collection(meta, "legacy_init_op"))


def _losses(meta: Message) -> tuple[Ref, ...]:
    listed = as_dict(meta.collection_def).get("regularization_losses")
    return tuple(map(ref_of, listed.node_list.value)) if listed else ()


def _restore(model: StoredModel, meta: Message, index: Path) -> None:
    graph, file = model.graph, model.file
    with naming(file):
        pairs = list(restored(graph, ref_of(meta.saver_def.restore_op_name).node))
        trainable = collection(meta, "trainable_variables")
        defaults = collection(meta, "variables") | trainable
        objects = Objects(meta.object_graph_def, graph)
    model.has_objects = bool(objects.saved)
    # A SavedModel with nothing to restore has no checkpoint.
    if numeric_variables(graph) and (pairs or trainable or index.exists()):
        model.index, bundle = index, Bundle(index)
        keys, saved = bundle.object_keys() if objects.saved else {}, dict(pairs)
        saved |= objects.unrestored(keys, saved)
        model.variables = stored_variables(graph, bundle, saved, defaults, {*trainable})
        if objects.saved:
            model.variables = objects.describe(model.variables, keys, pairs)
    describe_layers(model, objects)
    with naming(file):
        restore_tables(graph, ref_of(meta.saver_def.restore_op_name).node, index)
        attach_gradients(objects, meta.graph_def.library.registered_gradients)
        model.penalties = add_calls(objects, model.signatures, penalty_functions(objects))


def read(path: str | os.PathLike[str], *, tags: Tags = None) -> StoredModel:
    """Reads the graph. A variable's value is read when it is asked for.

    `tags` chooses among a SavedModel's graphs. The default is "serve", or the only one there is.
    A bad file gives a `ValueError` or an `OSError`, with its path and the cause.
    """
    given = os.fsdecode(path)
    file, index = locate(Path(given))
    with naming(file):
        message = parse_model(file)
        if message.DESCRIPTOR.name == "GraphDef":
            return StoredModel(given, "frozen graph", _graph(message), file)
        kind, meta = "TF1 checkpoint", message
        if message.DESCRIPTOR.name == "SavedModel":
            kind, meta = "SavedModel", meta_graph(message, tags)
            index = file.parent / "variables" / "variables.index"
        model = StoredModel(given, kind, _graph(meta.graph_def), file, signatures=_signatures(meta))
        model.updates, model.specs = tuple(collection(meta, "update_ops")), _specs(meta)
        model.losses = _losses(meta)
        if kind == "SavedModel":
            model.tags, model.init = tuple(meta.meta_info_def.tags), _init(meta)
    _restore(model, meta, index or index_beside(file))
    return model
