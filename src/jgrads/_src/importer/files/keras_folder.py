"""Opens a SavedModel of Keras 2 for the Keras reader, by the config that Keras left in it."""

import shutil
from pathlib import Path

import numpy as np

from jgrads._src.importer.files.bundle import Bundle, box_of, read_box
from jgrads._src.importer.files.keras_layers import metadata
from jgrads._src.importer.files.opening import naming, parse_model
from jgrads._src.keras.files.archive import Archive, Group, Refused, Stored, Writer


def archive_of(folder: Path) -> Archive:
    with naming(folder / "saved_model.pb"):
        graphs = parse_model(folder / "saved_model.pb").meta_graphs
        objects = dict(enumerate(graphs[0].object_graph_def.nodes)) if graphs else {}
    about = metadata(folder / "keras_metadata.pb", objects)
    if 0 not in about:
        raise Refused("Keras 2 did not write this SavedModel. `from_tensorflow` opens it")
    index = folder / "variables" / "variables.index"
    bundle = Bundle(index)
    keys = bundle.object_keys()

    def children(number: int) -> dict[str, int]:
        return {child.local_name: child.node_id for child in objects[number].children}

    def stored(number: int) -> Stored:
        found = bundle.find(keys[number])
        whole = box_of((), found.shape)
        name = objects[number].variable.name
        return Stored(name, found.key, found.shape, lambda: read_box(index, found, whole))

    def group(number: int, seen: set[int]) -> Group:
        within = children(number)
        if about[number]["class_name"] == "TimeDistributed":
            layers = [within["layer"]]
        else:
            layers = [n for key, n in within.items() if key.startswith("layer-")]
        if layers := [n for n in layers if n in about and n not in seen]:
            return Group(groups={about[n]["name"]: group(n, seen | {n}) for n in layers})
        listed = children(within["variables"]).values() if "variables" in within else ()
        return Group([stored(n) for n in listed])

    def copy(destination: Path, arrays: dict[str, np.ndarray]) -> None:
        stale = shutil.ignore_patterns("fingerprint.pb")  # It holds a hash of the old weights.
        shutil.copytree(folder, destination, ignore=stale, copy_function=shutil.copyfile)
        written = Bundle(destination / index.relative_to(folder))
        written.overwrite((key, (), value) for key, value in arrays.items())

    root = about[0]
    writer = Writer.named(root.get("keras_version") or "2.4")._replace(in_tensorflow=True)
    config = {"class_name": root["class_name"], "config": root.get("config") or {}}
    return Archive(root.get("model_config", config), writer, group(0, {0}), "name", copy)
