"""An imported module's variables in nested dicts, by their keys."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

_OWN = "%"  # holds a variable whose name is also the start of other variables' names


def find(weights: Mapping[str, Any], key: str) -> Any:
    found: Any = weights
    for part in key.split("/"):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found.get(_OWN) if isinstance(found, Mapping) else found


def insert(weights: dict[str, Any], key: str, value: Any) -> None:
    place = weights
    *folders, last = key.split("/")
    for part in folders:
        if not isinstance(place.setdefault(part, {}), dict):
            place[part] = {_OWN: place[part]}
        place = place[part]
    if last in place:
        place, last = place[last], _OWN
    place[last] = value


def require_current_keys(
    weights: Mapping[str, Any],
    former_keys: Mapping[str, str | None],
    shapes: Mapping[str, tuple[int, ...]],
) -> None:
    """`nnx.update` takes any keys and shapes, and so an earlier release's checkpoint too."""
    for old, new in former_keys.items():
        is_stray = old not in shapes and find(weights, old) is not None
        # A stack of modules has more axes, at the front.
        ends = zip(find(weights, new).shape[::-1], shapes[new][::-1], strict=False) if new else ()
        if is_stray or any(size != wanted for size, wanted in ends):
            raise ValueError(
                f"the module was given a state that has {old!r} as an earlier release named it. "
                "Import the model again, and restore through `upgrade_state`"
            )


def _items(weights: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if not isinstance(weights, Mapping):
        yield "/".join(part for part in path if part != _OWN), weights
    else:
        for part, inner in weights.items():
            yield from _items(inner, (*path, str(part)))


def upgraded(
    saved: Any,
    former_keys: Mapping[str, str | None],
    shapes: Mapping[str, tuple[int, ...]],
    beside: Callable[[Mapping[str, Any]], dict[str, Any]],
) -> dict[Any, Any]:
    """`saved` as plain dicts of arrays, with today's keys wherever it holds the model's `weights`.

    `former_keys` has the keys that changed, and `shapes` is by today's keys. `beside` gives the
    further state that a module with such weights has today.
    """
    moved = set(former_keys.values())
    keys = {key: key for key in shapes if key not in moved} | dict(former_keys)
    found = []

    def renamed(weights: Any) -> Any:
        values = dict(_items(weights))
        if not values.keys() <= keys.keys():
            return weights  # of another module
        result: dict[str, Any] = {}
        for old, value in values.items():
            if (key := keys[old]) is not None:
                if np.shape(value) != shapes[key]:
                    raise ValueError(
                        f"the checkpoint's {old!r} has shape {np.shape(value)}, and the model's "
                        f"{shapes[key]}. Build the model just as it was built when it was saved"
                    )
                insert(result, key, value)
        found.append(result)
        return result

    def plain(tree: Any, is_module: bool) -> Any:
        if not isinstance(tree, Mapping):
            return tree
        if list(tree) == ["value"] and not isinstance(tree["value"], Mapping):
            return tree["value"]  # Orbax's form of a variable
        is_module &= "opt_state" not in tree
        inner = {int(k) if str(k).isdecimal() else k: plain(v, is_module) for k, v in tree.items()}
        if "weights" in inner and (weights := renamed(inner["weights"])) is not inner["weights"]:
            return inner | {"weights": weights} | (beside(weights) if is_module else {})
        return inner

    result = plain(saved, True)
    if not found:
        raise ValueError("the checkpoint has no `weights` with this model's former keys")
    return result
