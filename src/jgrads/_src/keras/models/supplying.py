"""Puts the caller's functions and modules in place of the layers that a file does not define."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from flax import nnx

from jgrads._src.flax.training import freeze
from jgrads._src.keras.configs.attaching import INNER_LAYERS
from jgrads._src.keras.configs.packing import Packed
from jgrads._src.keras.files.archive import Refused, Stored
from jgrads._src.keras.models.describing import Gap, Path
from jgrads._src.keras.weights.state import is_weight

Layers = Mapping[str, Callable[..., Any]]


def chosen(gaps: list[Gap], layers: Layers) -> list[Callable[..., Any]]:
    """What stands for each gap. One error lists all that are open."""
    if lacking := [gap.node for gap in gaps if not any(key in layers for key in gap.keys)]:
        lines = dict.fromkeys(f"\n  {one.name!r} ({one.kind}): {one.cause}" for one in lacking)
        raise Refused(
            f"the file does not say what these compute:{''.join(lines)}\nSupply each in `layers`, "
            "by its name or its class, as a function or a module"
        )
    if unused := [key for key in layers if not any(key in gap.keys for gap in gaps)]:
        raise Refused(
            f"`layers` has {unused[0]!r}, and the model uses no layer of that name or class"
        )
    found = []
    for gap in gaps:
        layer = next(layers[key] for key in gap.keys if key in layers)
        if isinstance(layer, nnx.Module):
            # A copy has its attributes sorted, so it is told the order that they had.
            order, layer = tuple(_paths(layer)), nnx.clone(layer)
            layer._keras_order = order  # type: ignore[attr-defined]
            layer = layer if gap.trainable else freeze(layer)
        found.append(layer)
    return found


def weights_for(gap: Gap, layer: Any) -> list[tuple[Path, Packed]]:
    """Pairs the file's arrays for a gap with the variables of what was supplied for it."""
    if not (arrays := gap.arrays):
        return []
    variables = {path: at(layer, path) for path in _paths(layer)}
    subject = f"the {gap.node.kind} {gap.node.name!r}"
    if len(variables) != len(arrays):
        raise Refused(
            f"{subject} has {len(arrays)} weights, of shapes {list(gap.node.shapes)}, and what "
            f"`layers` has for it has {len(variables)} variables. Supply a module that holds them"
        )
    if all(array.name.rpartition("/")[2].isdigit() for array in arrays):
        pairs = _by_attribute(list(variables), arrays, subject)
    else:
        # Keras lists the trainable weights first.
        paths = sorted(variables, key=lambda path: isinstance(variables[path], nnx.BatchStat))
        named = {array.name.rpartition("/")[2].partition(":")[0]: array for array in arrays}
        if set(named) == {path[-1] for path in paths} and len(named) == len(arrays):
            arrays = [named[path[-1]] for path in paths]
        pairs = list(zip(paths, arrays, strict=True))
    return [((*gap.path, *path), Packed([array])) for path, array in pairs]


def at(module: Any, path: Path) -> Any:
    return functools.reduce(getattr, path, module)


def _paths(layer: Any) -> list[Path]:
    return list(getattr(layer, "_keras_order", None) or _assigned(layer, ()))


def _assigned(node: Any, path: Path) -> Iterator[Path]:
    """A module's own variables as they were assigned, and then those of its submodules."""
    if not isinstance(node, nnx.Module):
        return
    for key, value in vars(node).items():
        if is_weight(value):
            yield (*path, str(key))
    for key, value in vars(node).items():
        yield from _assigned(value, (*path, str(key)))


def _by_attribute(
    paths: list[Path], arrays: list[Stored], subject: str
) -> list[tuple[Path, Stored]]:
    """A zip numbers a layer's own arrays, and keeps inner layers under their attributes' names."""
    groups: dict[Path, list[Stored]] = {}
    for array in arrays:
        parts = (INNER_LAYERS.get(part.lstrip("_"), part) for part in array.name.split("/")[:-1])
        groups.setdefault(tuple(filter(None, parts)), []).append(array)
    owners = list(dict.fromkeys(path[:-1] for path in paths))
    places = owners if len(groups) == 1 else [_place(group, groups, owners) for group in groups]
    left = {place: iter(group) for place, group in zip(places, groups.values(), strict=False)}
    pairs = []
    for path in paths:
        if (found := next(left.get(path[:-1], iter(())), None)) is None:
            raise Refused(
                f"{subject} has no weight for the variable {'.'.join(path)!r}. Its weights lie "
                f"under {['.'.join(group) for group in groups]}: name the submodules so"
            )
        pairs.append((path, found))
    return pairs


def _place(group: Path, groups: Iterable[Path], owners: list[Path]) -> Path | None:
    """The layers of a `Sequential` go by class and counter in a zip, and by position in Flax.

    Counters tell the order only among layers of one class.
    """
    if "layers" not in group[:-1] or group in owners:
        return group
    depth = group.index("layers") + 1
    keys = {other[depth] for other in groups if other[:depth] == group[:depth]}
    positions = list(dict.fromkeys(one[depth] for one in owners if one[:depth] == group[:depth]))
    if len({re.sub(r"_\d+$", "", key) for key in keys}) > 1 or len(keys) != len(positions):
        return None
    rank = sorted(keys, key=lambda key: (len(key), key)).index(group[depth])
    return (*group[:depth], positions[rank], *group[depth + 1 :])
