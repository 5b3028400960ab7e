"""`from_keras`, `to_keras` and `convert`.

They stand above `_src/keras/`, which does the work, because one of Keras's containers is a
SavedModel, and this package reads those.
"""

import contextlib
import math
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.arguments import errors
from jgrads._src.arguments.dtypes import FLOAT, attribute
from jgrads._src.flax.training import freeze
from jgrads._src.keras.files.archive import Archive, naming
from jgrads._src.keras.models.module import KerasModel

FilePath = str | os.PathLike[str]

# The readers are imported within the functions, so that those who only use the layers do not wait.


@contextlib.contextmanager
def _opened(source: Any, weights: FilePath | None) -> Iterator[Archive]:
    """Errors within this name the file."""
    from jgrads._src.importer.files import keras_folder
    from jgrads._src.keras.files import live, opening

    if weights is not None and not isinstance(weights, str | os.PathLike):
        raise errors.type_error("weights", "be a path or None", type(weights).__name__)
    with contextlib.ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            archive, label = live.archive_of(source), f"the Keras model {source.name!r}"
        else:
            path, label = Path(source), os.fspath(source)
            path = path.parent if path.name in ("saved_model.pb", "keras_metadata.pb") else path
            if (path / "saved_model.pb").exists():
                with naming(label):
                    archive = keras_folder.archive_of(path)
            else:
                archive = stack.enter_context(opening.opened(path))
        if weights is not None:
            other = stack.enter_context(opening.opened(weights))
            archive = opening.with_weights(archive, other, weights)
            label = f"{label} with {os.fspath(weights)}"
        with naming(label):
            yield archive


def from_keras(
    source: Any,
    *,
    weights: FilePath | None = None,
    layers: Mapping[str, Callable[..., Any]] | None = None,
    dtype: DTypeLike | None = None,
    rngs: nnx.Rngs | None = None,
) -> KerasModel:
    """A Sequential or functional Keras model as an NNX module of real layers, in inference mode.

    Files of Keras 1 to 3 open with no Keras and no TensorFlow, and nothing in them is run. Each
    layer with weights or state is an attribute under its Keras name.

    Args:
        source: the path of a `.h5`, `.hdf5`, `.keras` or JSON file, or of a SavedModel that Keras 2
            wrote; or a live model.
        weights: the path of a file of weights, which a JSON file needs.
        layers: a function or a module for each `Lambda`, custom layer or custom activation, by its
            name or its class. A module is copied, and the copy gets the layer's weights.
        dtype: what the layers compute in, such as `jnp.bfloat16`. Weights keep their own dtype.
        rngs: dropout draws from its `dropout` stream. The default is `nnx.Rngs(0)`.

    Raises:
        ValueError: if a file is damaged, its weights do not fit, or a layer must be supplied.
        OSError: if a file cannot be opened.
    """
    from jgrads._src.keras.models.building import build

    with errors.errors_from("from_keras"):
        layers = {} if layers is None else layers
        if not isinstance(layers, Mapping) or not all(map(_is_instance, layers.values())):
            need = "map names to functions or modules, and not to classes"
            raise errors.type_error("layers", need, repr(layers))
        if rngs is not None and not isinstance(rngs, nnx.Rngs):
            raise errors.type_error("rngs", "be an `nnx.Rngs`", repr(rngs))
        dtype = None if dtype is None else attribute("dtype", dtype, FLOAT).type
        with _opened(source, weights) as archive:
            model = build(archive, layers, nnx.Rngs(0) if rngs is None else rngs)
    if dtype is not None:
        model.set_attributes(dtype=dtype, raise_if_not_found=False, graph=True)
    return model


def _is_instance(layer: object) -> bool:
    return callable(layer) and not isinstance(layer, type)


def to_keras(
    model: nnx.Module, source: FilePath, destination: FilePath, *, weights: FilePath | None = None
) -> None:
    """Writes a copy of the Keras file `source` that holds the weights of `model`.

    `model` came from that file, by `from_keras` or `convert`, and still has its layers. With
    `weights`, the copy is of that file. Everything else in it stays, the optimizer's state too.
    `destination` must not exist yet.

    Raises:
        ValueError: if `model` lacks one of the file's weights, or has one that the file lacks.
        OSError: if a file cannot be opened, or `destination` exists.
    """
    from jgrads._src.keras.models.building import trained_arrays

    with errors.errors_from("to_keras"):
        if not isinstance(model, nnx.Module):
            raise errors.type_error("model", "be an `nnx.Module`", type(model).__name__)
        if not isinstance(source, str | os.PathLike):
            raise errors.type_error("source", "be the path of a file", type(source).__name__)
        if (path := Path(destination)).exists():
            raise FileExistsError(f"{path} exists, and `to_keras` replaces no file")
        with _opened(source, weights) as archive:
            arrays = trained_arrays(model, archive)
            assert archive.copy is not None
            # Written aside first, so that a failure leaves no file with half of the new weights.
            with tempfile.TemporaryDirectory(dir=path.parent) as aside:
                archive.copy(Path(aside, "copy"), arrays)
                Path(aside, "copy").rename(path)


def convert(source: FilePath, folder: FilePath, weights: FilePath | None = None) -> str:
    """Writes `model.py` and its weights into `folder`, and gives a report for the command line."""
    from jgrads._src.keras.models import converting

    with errors.errors_from("convert"), _opened(source, weights) as archive:
        text, files, gaps = converting.converted(archive)
    converting.write(Path(folder), text, files)
    lines = [f"Wrote {Path(folder, 'model.py')} and its weights."]
    if gaps:
        lines.append("The method of each of these raises an error until you write it:")
        lines += [f"  {gap.name!r} ({gap.kind}): {gap.cause}" for gap in gaps]
    return "\n".join(lines)


def is_keras_file(source: object) -> bool:
    """Whether `source` is the path of a file in one of Keras's own containers."""
    from jgrads._src.keras.files.opening import container_of

    if not isinstance(source, str | os.PathLike):
        return False
    if not (path := Path(source)).is_file():
        return (path / "model.weights.h5").is_file() and (path / "config.json").is_file()
    if (container := container_of(path)) == "zip" and path.suffix != ".keras":
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return "config.json" in archive.namelist()
        return False
    return container in ("hdf5", "zip") or path.suffix in (".h5", ".hdf5", ".keras", ".json")


def for_from_tensorflow(
    source: FilePath, outputs: Any, trainable: Any, rngs: nnx.Rngs | None, others: dict[str, Any]
) -> Any:
    """What `from_tensorflow` gives for a Keras file. `others` are its arguments about graphs."""
    others["trainable"] = None if isinstance(trainable, bool) else trainable
    if given := [name for name, value in others.items() if value is not None]:
        raise ValueError(
            f"{os.fspath(source)} is a Keras file, and `{given[0]}` does not apply to it. Use "
            "`from_keras`, and then `cut` and `freeze`"
        )
    model = from_keras(source, rngs=rngs)
    model = model if outputs is None else model.cut(outputs)
    return freeze(model) if trainable is False else model


def summary_lines(source: FilePath) -> list[str]:
    """What `python -m jgrads inspect` prints about a Keras file."""
    from jgrads._src.keras.models.building import described

    with _opened(source, None) as archive:
        found, version = described(archive), ".".join(map(str, archive.writer.version))
        shapes = {"/".join(path): weight.shape for path, weight in found.weights}
    return [
        f"{os.fspath(source)}: the model {found.model.name!r}, from Keras {version}".rstrip(),
        "",
        "Inputs",
        *(f"  {name}  {shape or 'of any shape'}" for name, shape in found.model.declared),
        "",
        f"Variables: {len(shapes):,}, of {sum(map(math.prod, shapes.values())):,} values",
        *(f"  {path}  {shape}" for path, shape in shapes.items()),
        "",
        "To be supplied in `layers`:" if found.gaps else "All its layers are supported.",
        *(f"  {gap.node.name!r} ({gap.node.kind}): {gap.node.cause}" for gap in found.gaps),
    ]
