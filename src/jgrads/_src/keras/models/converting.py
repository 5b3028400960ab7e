"""Writes the source and the weights of an open file into a folder."""

from pathlib import Path

import numpy as np
from flax import nnx

from jgrads._src.keras.files.archive import Archive
from jgrads._src.keras.models import building, printing
from jgrads._src.keras.models.description import Supplied
from jgrads._src.keras.models.supplying import at
from jgrads._src.keras.weights.slots import held
from jgrads._src.keras.weights.state import BOOKKEEPING

Files = dict[str, dict[str, np.ndarray]]


def converted(archive: Archive) -> tuple[str, Files, list[Supplied]]:
    """The source, the arrays of each file beside it, and the layers that are yet to be written."""
    found = building.described(archive)
    model = building.skeleton(found, nnx.Rngs(0))
    model.eval()
    if not found.gaps:
        building.check_shapes(model, found.model)
    weights = {id(at(model, path)): weight for path, weight in found.weights}
    arrays = {}
    for path, node in nnx.iter_graph(model, graph=True):
        if isinstance(node, nnx.Variable) and not isinstance(node, BOOKKEEPING):
            value = weights[id(node)].read() if id(node) in weights else node[...]
            arrays["/".join(map(str, path))] = np.asarray(value, held(node).dtype)
    for gap in found.gaps:
        holder = "/".join((*gap.path[:-1], printing.stub_weights(gap.path[-1])))
        arrays |= {f"{holder}/{n}": array.read() for n, array in enumerate(gap.arrays)}
    source, constants = printing.source(found.model)
    files = {printing.WEIGHTS_FILE: arrays}
    if constants:
        files[printing.CONSTANTS_FILE] = constants
    return source, files, [gap.node for gap in found.gaps]


def write(folder: Path, source: str, files: Files) -> None:
    """Never replaces a file, since someone may have edited the source of an earlier run."""
    paths = [folder / name for name in ("model.py", *files)]
    if existing := [path for path in paths if path.exists()]:
        raise FileExistsError(f"{existing[0]} exists. Remove it, or choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in files.items():
        np.savez(folder / name, **arrays)  # type: ignore[arg-type]
    paths[0].write_text(source, encoding="utf-8")
