"""Copies a model's files, with new values in the place of some variables and constants."""

import errno
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from jgrads._src.importer.files.bundle import Bundle
from jgrads._src.importer.files.opening import is_text, naming, parse_model
from jgrads._src.importer.files.reading import meta_graph
from jgrads._src.importer.files.schema import as_dict
from jgrads._src.importer.model import StoredModel

Values = Mapping[str, np.ndarray]


def write(model: StoredModel, variables: Values, constants: Values, path: Path) -> None:
    """Both kinds of values are by node. `path` is a folder, a checkpoint's prefix or a file.

    All is written aside first, so a failure leaves nothing at `path`.
    """
    copies = dict(_copies(model, path.name))
    if taken := [p for k in copies.values() if (p := path.with_name(k.parts[0])).exists()]:
        raise FileExistsError(errno.EEXIST, "Files are never overwritten", str(taken[0]))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as aside:
        new = {old: Path(aside, name) for old, name in copies.items()}
        for old, copy in new.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(old, copy)
        if variables and model.index:
            stored = {node: model.variables[node] for node in variables}
            Bundle(new[model.index]).overwrite(
                (key, stored[node].extents, value)
                for node, value in variables.items()
                for key in stored[node].places
            )
        _overwrite_constants(model, constants, new[model.file])
        for written in list(Path(aside).iterdir()):
            written.rename(path.with_name(written.name))


def _copies(model: StoredModel, name: str) -> Iterator[tuple[Path, Path]]:
    """Each of the model's files, and the name of its copy."""
    if model.kind == "SavedModel":
        # fingerprint.pb is left out, since it holds a hash of the old weights.
        folder = model.file.parent
        files = [model.file, folder / "keras_metadata.pb"]
        files += (
            f for k in ("variables", "assets", "assets.extra") for f in (folder / k).rglob("*")
        )
        yield from ((file, name / file.relative_to(folder)) for file in files if file.is_file())
    elif model.index is None:
        yield model.file, Path(name)
    else:
        yield model.file, Path(f"{name}.meta")
        stem = model.index.name.removesuffix(".index")
        for file in model.index.parent.iterdir():
            if file == model.index or file.name.startswith(f"{stem}.data-"):
                yield file, Path(name + file.name.removeprefix(stem))


def _overwrite_constants(model: StoredModel, constants: Values, copy: Path) -> None:
    changed = {}
    for name, value in constants.items():
        if name not in model.graph.nodes:
            raise ValueError(f"the constant {name!r} lies in a function, and cannot be rewritten")
        old = model.graph.nodes[name].attrs["value"]
        if not np.array_equal(new := value.astype(old.dtype).reshape(old.shape), old):
            changed[name] = new
    if not changed:
        return
    with naming(model.file):
        # Parsing a binary file keeps the fields that our schema lacks, and parsing text does not.
        if is_text(model.file):
            raise ValueError("its constants cannot be rewritten as text. Import a binary graph")
        message = graph = parse_model(model.file)
        if model.kind != "frozen graph":
            is_whole = model.kind == "SavedModel"
            graph = (meta_graph(message, model.tags) if is_whole else message).graph_def
    for node in (node for node in graph.node if node.name in changed):
        tensor = as_dict(node.attr)["value"].tensor
        for field, _ in tensor.ListFields():
            if field.name.endswith("_val"):
                tensor.ClearField(field.name)
        tensor.tensor_content = changed[node.name].tobytes()
    copy.write_bytes(message.SerializeToString())
