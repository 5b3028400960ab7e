"""Names the files that people take for a TensorFlow graph, and says what to do with each."""

import re
from pathlib import Path

import h5py

SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite", ".onnx", "model.json")
"""The ends of the names of models in other formats."""

_BY_KERAS = "Pass the file itself to `from_keras`"
_ORIGINAL = "Pass the SavedModel or the Keras model that it was converted from"
_TFJS = (
    "it is part of a TensorFlow.js model, which cannot be imported. `tensorflowjs_converter` can "
    f"turn a layers model back into Keras's format. Otherwise: {_ORIGINAL}"
)
_BY_HEAD = {
    rb"\x89HDF": f"it is an HDF5 file. {_BY_KERAS}",
    rb"PK\x03\x04.{26}(metadata|config)\.json": f"it is a .keras file. {_BY_KERAS}",
    rb"PK\x03\x04.{26}[^/]*/data\.pkl": "it is a PyTorch file, which holds no TensorFlow graph",
    rb"PK\x03\x04": "it is a zip archive. If it holds a model, unpack it and pass the folder",
    rb"\x1f\x8b|.{257}ustar": "it is a tar or gzip archive. Unpack it and pass the folder",
    rb".{4}TFL3": f"it is a TensorFlow Lite model (.tflite), which cannot be imported. {_ORIGINAL}",
    rb"\x08[\x02-\x20][\x12\x1a\x28\x3a]": f"it is an ONNX model. {_ORIGINAL}",
    rb"(?i)\s*<(!doctype|html)": "it is a web page, not the file that the page shows",
    rb"\xff\xfe|\xfe\xff": "it is text in UTF-16. Save it as UTF-8",
    rb'(\xef\xbb\xbf)?\s*\{.*"(modelTopology|weightsManifest|graph-model|layers-model)"': _TFJS,
    rb'(\xef\xbb\xbf)?\s*\{.*"class_name"': (
        "it is a Keras model's architecture in JSON, with no weights. Pass it to "
        "`from_keras`, with their file as `weights`"
    ),
    rb'(\xef\xbb\xbf)?\s*\{\s*"': "it is JSON, and not a TensorFlow graph",
}


def refuse_other_formats(path: Path, head: bytes) -> None:
    """Raises a `ValueError` with the cause if the file that starts with `head` is of one."""
    if re.fullmatch(r"group\d+-shard\d+of\d+(\.bin)?", path.name):
        raise ValueError(_TFJS)
    if head.startswith(b"\x89HDF") and _has_only_weights(path):
        raise ValueError(
            "it is an HDF5 file of weights only, with no architecture. Pass it to `from_keras` "
            "as `weights`, with the model's JSON file"
        )
    for pattern, cause in _BY_HEAD.items():
        if re.match(pattern, head, re.DOTALL):
            raise ValueError(cause)


def _has_only_weights(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return "model_config" not in file.attrs
    except OSError:
        return False
