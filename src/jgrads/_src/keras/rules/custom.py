"""Calls of what the caller supplies: lambdas, custom layers, and layers that have no rule."""

import inspect
from typing import Any

from jgrads._src.keras.configs.specs import Spec, mapped
from jgrads._src.keras.models import description as d
from jgrads._src.keras.rules.site import Site, Tensor, plus, values


def keys(spec: Spec, name: str) -> tuple[str, ...]:
    """What `layers` may call a layer: its name, or else its class."""
    kind = spec.kind.removeprefix("ops.")
    return name, spec.name, kind, kind.rpartition(">")[2]


def by_caller(site: Site, cause: str) -> list[Tensor]:
    spec, layers = site.spec, site.scope.layers
    layer = site.scope.supplied(site, site.name, spec.kind.removeprefix("ops."), cause)
    given = next((layers[key] for key in keys(spec, site.name) if layers and key in layers), None)
    is_lambda = spec.kind == "Lambda"
    kwargs = {**((is_lambda and spec.config.get("arguments")) or {}), **site.kwargs}
    kwargs = {k: v for k, v in kwargs.items() if v is not None and k not in ("training", "mask")}
    masks = mapped(lambda x: x.mask, site.args[0], Tensor)
    is_masked = any(x.mask for x in site.inputs)
    implicit: dict[str, Any] = {"mask": masks} if is_masked else {}
    for key, value in (implicit | site.mode()).items():
        if key in _parameters(given) or (given is None and not is_lambda):
            kwargs[key] = value

    made = d.Call(layer, values(tuple(site.args)), values(kwargs))
    (y,) = site.scope.step(made, site.name, site.name)
    results = [y]
    if site.used_outputs > 1:
        parts = (d.Index(y, n) for n in range(site.used_outputs))
        results = [site.scope.step(part, site.name, site.name)[0] for part in parts]

    inputs, keeps = values(site.args[0]), getattr(given, "supports_masking", None)
    if hasattr(given, "compute_mask"):
        mask = site.new_mask(d.method(layer, "compute_mask", inputs, values(masks)), None)
    elif not is_masked or keeps is False or (keeps is None and is_lambda):
        mask = None
    elif keeps:
        mask = next(x.mask for x in site.inputs if x.mask)
    else:
        # Only the layer's code tells. This gap is dropped again if no later layer uses the mask.
        why = (
            f"a later layer uses the mask that {site.name!r} passes on, if it passes one on. "
            "Give what you supply for that layer `supports_masking = True` or `False`"
            if layers is not None
            else f"the mask that {site.name!r} passes on, or all True if it passes none"
        )
        function = site.scope.supplied(site, f"{site.name}_mask", "mask", why)
        mask = site.new_mask(d.call(function, inputs, values(masks)), plus(site.x.rank, -1))
    return [Tensor(results[0], mask=mask), *map(Tensor, results[1:])]


def _parameters(function: Any) -> Any:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions do not tell.
        return ()
