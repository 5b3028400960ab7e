"""Chooses the names of the local variables in printed source."""

import math

from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.identifiers import Namespace, identifier


def local_names(model: d.Model, reserved: tuple[str, ...]) -> dict[d.Name, str]:
    """Calls a value `x` wherever no other value needs that name meanwhile, and else as its layer.

    A value that is never used is `_`. Masks share the name `mask` in the same way.
    """
    parameters = d.names_in([model.inputs, model.masks])
    born = dict.fromkeys(parameters, -1)
    last_use = dict.fromkeys(d.names_in([model.outputs, model.output_masks]), len(model.steps))
    for n, step in reversed(list(enumerate(model.steps))):
        born |= dict.fromkeys(d.names_in(step.target), n)
        last_use = dict.fromkeys(d.names_in(step.value), n) | last_use
    namespace = Namespace(
        (
            *reserved,
            "self",
            "x",
            "y",
            "mask",
            "inputs",
            "outputs",
            "return_mask",
            "_",
            "l",
            "O",
            "I",
        )
    )
    is_single = isinstance(model.inputs, d.Name)
    names, next_birth = {}, {"x": math.inf, "mask": math.inf}
    for name in sorted(born, key=born.__getitem__, reverse=True):
        short = "mask" if name.hint == "mask" else "x"
        is_free = last_use.get(name, -1) <= next_birth[short] > born[name]
        if name in model.masks and is_single:
            names[name] = "mask"
        elif name not in last_use and name not in parameters:
            names[name] = "_"
        elif is_free and (is_single or name not in parameters):
            names[name], next_birth[short] = short, born[name]
    if is_single:
        _name_branches(model, names, born, last_use)
    by_hint: dict[d.Name, str] = {}
    for name in sorted(born.keys() - names.keys(), key=lambda name: name.number):
        # An input keeps its name through the cast that it gets first.
        made = model.steps[born[name]] if born[name] >= 0 else d.Step(None, None)
        before = [one for one in d.names_in(made.value) if one in by_hint]
        same = [one for one in before if one.hint == name.hint and last_use[one] == born[name]]
        is_heir = same and isinstance(made.target, d.Name)
        hint = f"{made.layer}_mask" if name.hint == "mask" and made.layer else name.hint
        by_hint[name] = by_hint[same[0]] if is_heir else namespace.fresh(identifier(hint, "value"))
    return names | by_hint


def _name_branches(
    model: d.Model, names: dict[d.Name, str], born: dict[d.Name, int], last_use: dict[d.Name, int]
) -> None:
    """Where the model forks in two and joins again, the trunk stays `x` and the branch is `y`."""
    stretches: list[list[d.Name]] = []
    end = -2
    for name in sorted(born, key=born.__getitem__):
        if name.hint != "mask" and names.get(name) != "_":
            if born[name] >= end:
                stretches.append([])
            stretches[-1].append(name)
            end = max(end, last_use.get(name, -1))
    for stretch in stretches:
        holders: dict[str, d.Name] = {}
        chosen = {}
        for name in stretch:
            free = [
                key for key in "xy" if key not in holders or last_use[holders[key]] <= born[name]
            ]
            if not free or last_use.get(name) in (None, len(model.steps)):
                break
            chosen[name], holders[free[0]] = free[0], name
        else:
            names |= chosen
