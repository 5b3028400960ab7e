"""Reads an .npz file and the description in it, and says what is wrong with a damaged one."""

import json
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.npyio import NpzFile

from jgrads._src.arguments import errors
from jgrads._src.keras.weights.keras_layer import KerasLayer

# The entry of a saved file that holds, as JSON, all that is known of the weights but their values.
DESCRIPTION = "__keras_layers__"
# Readers ignore fields that they do not know. This goes up when that would load something wrongly.
VERSION = 1

_UNTOLD = {"input_shape": None, "rounds_inputs": True, "padded_before": False}
_STARTS = {
    b"\x93NUMPY": "is an .npy file, which holds one array and no names",
    b"version https://git-lfs": "is a Git LFS pointer. Fetch the file with `git lfs pull`",
    b"\x89HDF": "is an HDF5 file. Give it a name that ends in .h5",
}


class Described(NamedTuple):
    """What a description tells of one weight. `sources.Weight` explains the fields."""

    paths: tuple[tuple[str, ...], ...]
    layers: tuple[KerasLayer, ...]
    position: int | None


def read(file: str | os.PathLike[str]) -> dict[str, Any]:
    """Every array in `file`. One that cannot be opened at all raises its `OSError`."""
    name = os.fspath(file)
    with open(file, "rb") as stream:
        start = stream.read(64)
        if not start.startswith(b"PK"):
            known = (cause for prefix, cause in _STARTS.items() if start.startswith(prefix))
            other = f"is no zip archive: it starts with {start[:24]!r}" if start else "is empty"
            raise _damaged(name, None, next(known, other))
        stream.seek(0)
        try:
            archive = NpzFile(stream)
        except Exception as error:  # `zipfile` has no one class for bad data.
            raise _damaged(name, None, f"is cut short or damaged ({error})") from error
        with archive:
            return arrays(archive, name)


def arrays(archive: NpzFile, file: str | None) -> dict[str, Any]:
    found = {}
    for entry in archive:
        try:
            found[entry] = archive[entry]
        except MemoryError:
            raise
        except Exception as error:  # Nor have `zlib` and NumPy's parser of headers.
            cause = f"cannot be read ({error})"
            if "allow_pickle" in str(error):
                cause = "holds pickled objects. Save each array as an entry of its own"
            raise _damaged(file, entry, cause) from error
        if isinstance(found[entry], bytes):
            raise _damaged(file, entry, "is no NumPy array")
    return found


def description(text: Any, file: str | None, entry: str) -> dict[str, Described]:
    """What the entry from `save_keras_weights` tells, by the weights' labels."""
    try:
        whole = _typed(json.loads(np.asarray(text).item()), dict)
        version = _typed(whole.get("version", 1), int)
        if version <= VERSION:
            return _described(whole)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        cause = f"is no description from `save_keras_weights` ({why})"
        raise _damaged(file, entry, cause) from error
    cause = f"has format version {version}, and this jgrads reads up to {VERSION}. Upgrade jgrads"
    raise _damaged(file, entry, cause)


def _described(whole: dict[str, Any]) -> dict[str, Described]:
    layers = [
        KerasLayer(_typed(one["path"], str), _typed(one["kind"], str), _UNTOLD | one["settings"])
        for one in _typed(whole["layers"], list)
    ]
    found = {}
    for label, about in _typed(whole["weights"], dict).items():
        paths = tuple(
            tuple(_typed(part, str) for part in _typed(path, list)) for path in about["paths"]
        )
        if not paths:
            raise ValueError(f"{label} has no path")
        position = None if about["position"] is None else _typed(about["position"], int)
        found[label] = Described(paths, tuple(layers[n] for n in about["layers"]), position)
    return found


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _damaged(file: str | None, entry: str | None, cause: str) -> ValueError:
    subject = "which" if entry is None else f"whose entry {entry!r}"
    got = f"{'a mapping' if file is None else repr(file)}, {subject} {cause}"
    return errors.value_error("source", "be readable", got)
