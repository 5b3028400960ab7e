"""Finds a model's files from any path that stands for it."""

import errno
import os
import re
from pathlib import Path

from jgrads._src.importer.files import formats
from jgrads._src.importer.files.bundle import OBJECT_GRAPH, Bundle
from jgrads._src.importer.files.opening import head_of, naming, parse_text
from jgrads._src.importer.files.table import MAGIC

_PART = re.compile(r"(.*)\.(index|data-\d+-of-\d+)", re.DOTALL)
_SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt")


def _ending(folder: Path, *suffixes: str) -> list[str]:
    """macOS leaves a file of metadata, named "._" and the rest, beside each one that it copies."""
    names = sorted(os.listdir(folder))
    return [name for name in names if name.endswith(suffixes) and not name.startswith("._")]


def _stems(folder: Path, suffix: str) -> list[str]:
    return [name.removesuffix(suffix) for name in _ending(folder, suffix)]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")


def _refuse_first_format(path: Path) -> None:
    """Such a checkpoint is one table, with the values in it."""
    with naming(path):
        if len(head_of(path)) < len(MAGIC):
            return
        with path.open("rb") as file:
            file.seek(-len(MAGIC), os.SEEK_END)
            if file.read() == MAGIC:
                raise ValueError(
                    "it is a checkpoint in the V1 format, which TensorFlow wrote until 0.12. "
                    "Restore it and save it again with `tf.compat.v1.train.Saver`"
                )


def _latest(folder: Path, stems: list[str]) -> str:
    """Of several checkpoints, the one that the file named "checkpoint" points to."""
    if len(stems) == 1:
        return stems[0]
    if (state := folder / "checkpoint").is_file():
        with naming(state):
            written = parse_text(state, "CheckpointState").model_checkpoint_path
        # The path is often another machine's. It only chooses among the files that are here.
        if (stem := re.split(r"[/\\]", written)[-1]) in stems:
            return stem
    with naming(folder):
        raise ValueError(f"it has several checkpoints. Pass the path of one: {_listed(stems)}")


def _of_checkpoint(folder: Path, stem: str) -> tuple[Path, Path]:
    """A training run often writes its graph once, beside the first of its checkpoints."""
    index, graphs = folder / f"{stem}.index", _stems(folder, ".meta")
    if stem in graphs or len(graphs) == 1:
        return folder / f"{stem if stem in graphs else graphs[0]}.meta", index
    if OBJECT_GRAPH not in Bundle(index):
        cause = f"it holds weights, and their graph, {stem + '.meta'!r}, is missing"
    elif any((folder.absolute().parent / name).exists() for name in _SAVED_MODELS):
        cause = f"it holds only the weights of a SavedModel. Pass {folder.absolute().parent}"
    else:
        cause = (
            "it is a TF2 checkpoint, which holds weights and no graph. Build the model in "
            "TensorFlow, restore the weights, and pass the model"
        )
    with naming(index):
        raise ValueError(cause)


def index_beside(graph: Path) -> Path:
    """The index of a meta graph: its own, or else that of a numbered step of the same run."""
    folder, stem = graph.parent, re.sub(r"\.(meta|pb|pbtxt)$", "", graph.name)
    stems = _stems(folder, ".index")
    if stem not in stems:
        for name in os.listdir(folder):
            if re.fullmatch(re.escape(stem) + r"(-\d+-of-\d+)?", name) and name != graph.name:
                _refuse_first_format(folder / name)
        if steps := [s for s in stems if re.fullmatch(re.escape(stem) + r"-\d+", s)]:
            stem = _latest(folder, steps)
    return folder / f"{stem}.index"


def _in_folder(folder: Path) -> tuple[Path, Path | None]:
    for name in _SAVED_MODELS:
        if (folder / name).exists():
            return folder / name, None
    if stems := _stems(folder, ".index"):
        return _of_checkpoint(folder, _latest(folder, stems))
    if (folder / "variables" / "variables.index").exists() and not _ending(folder, ".cpb"):
        raise FileNotFoundError(errno.ENOENT, "No such file", str(folder / _SAVED_MODELS[0]))
    graphs = _ending(folder, ".meta") or _ending(folder, ".pb", ".pbtxt")
    graphs = [name for name in graphs if name not in ("fingerprint.pb", "keras_metadata.pb")]
    if len(graphs) == 1:
        return folder / graphs[0], None
    inner = [n for n in _ending(folder, "") if os.path.exists(folder / n / _SAVED_MODELS[0])]
    others = graphs + inner + _ending(folder, *formats.SUFFIXES)
    if len(others) == 1 and not inner:
        return folder / others[0], None  # reading it will name its format
    with naming(folder):
        if (folder / "saved_model.cpb").exists():
            raise ValueError("its graph is in chunks, which is not supported. Pass the live model")
        if others:
            raise ValueError(f"it is not one model. Pass the path of one in it: {_listed(others)}")
        raise ValueError("it holds no saved_model.pb, frozen graph or checkpoint")


def locate(path: Path) -> tuple[Path, Path | None]:
    """The file that holds the graph, and the checkpoint's index if the path chose one."""
    folder = path.parent
    if (folder / f"{path.name}.index").is_file() and not (path / _SAVED_MODELS[0]).exists():
        return _of_checkpoint(folder, path.name)
    if path.is_dir():
        return _in_folder(path)
    if not path.exists():
        if (graph := folder / f"{path.name}.meta").exists():
            return graph, None
        raise FileNotFoundError(errno.ENOENT, "No such file, folder or checkpoint", str(path))
    if path.name == "checkpoint":
        return _in_folder(folder)
    if part := _PART.fullmatch(path.name):
        return _of_checkpoint(folder, part[1])
    _refuse_first_format(path)
    return path, None
