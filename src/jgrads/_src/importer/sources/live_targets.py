"""Pairs an import's variables with those of a live model that is to take their values."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from jgrads._src.importer.sources import live_variables
from jgrads._src.importer.sources.live_keras import is_adapted


def refresh(root: Any) -> None:
    """Has each `Normalization` in `root` take up the new values of its variables."""
    for layer in filter(is_adapted, live_variables.Contents(root).layers()):
        layer.finalize_state()


def by_order(keys: Iterable[str], root: Any) -> dict[str, Any]:
    """For keys that were numbered as their layers were made, and are listed by their places."""

    def placed(keys: Iterable[str]) -> dict[str, tuple[str, int]]:
        counts, result = Counter[str](), {}
        for key in keys:
            stem = re.sub(r"_\d+(?=/|$)", "", key)
            result[key] = stem, counts[stem]
            counts[stem] += 1
        return result

    found = {x.counted_key: x.variable for x in live_variables.Contents(root).variables.values()}
    targets = {place: found[key] for key, place in placed(found).items()}
    return {key: targets[place] for key, place in placed(keys).items() if place in targets}


def for_file(
    root: Any, names: Mapping[str, str], attributes: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """The variables at the same places as in the file, or else those of the same names.

    Places come first, since a rebuilt Keras model may give "dense_1" to another layer.
    """
    placed = {}
    for key, name in names.items():
        found = _at(root, attributes.get(key, ()))
        if found and _unnumbered(found.name) == _unnumbered(name):
            placed[key] = found.variable
    if len(placed) == len(names):
        return placed
    candidates = live_variables.Contents(root).variables.values()
    named = {found.name: found.variable for found in candidates}
    counts = Counter(found.name for found in candidates)
    if repeated := [name for name in names.values() if counts[name] > 1]:
        raise ValueError(f"the target has several variables with the name {repeated[0]!r}")
    return {key: named[name] for key, name in names.items() if name in named}


def _unnumbered(name: str) -> list[str]:
    return re.sub(r"(_\d+)+(?=/|$)", "", name).split("/")[-2:]


def _at(root: Any, attributes: Sequence[str]) -> live_variables.Found | None:
    found = root
    for name in attributes:
        if isinstance(found, Mapping):
            found = found.get(name)
        elif isinstance(found, list | tuple) and name.isdecimal():
            found = found[int(name)] if int(name) < len(found) else None
        else:
            # Keras 2 saves some things under names that are no attributes, such as "layer-3".
            is_tracking = isinstance(found, tf.__internal__.tracking.Trackable)
            tracked = found._lookup_dependency(name) if is_tracking else None
            found = getattr(found, name, None) if tracked is None else tracked
    return live_variables.plain(found, ()) if live_variables.is_variable(found) else None
