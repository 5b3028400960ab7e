"""Regularizers and constraints, as the statements that put them on a layer's variables."""

from collections.abc import Iterable, Iterator
from typing import Any

from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Tree
from jgrads._src.keras.rules.site import Site, Unsupported, brief, number


def _record(setting: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The class and its settings, which Keras 1 has side by side."""
    kind = setting.get("class_name") or setting["name"]
    return kind, setting["config"] if isinstance(setting.get("config"), dict) else setting


def strengths(setting: dict[str, Any]) -> dict[str, float]:
    """`l1` and `l2`, where they are not 0."""
    kind, config = _record(setting)
    if kind not in (
        "L1",
        "L2",
        "L1L2",
        "L1L2Regularizer",
        "WeightRegularizer",
        "ActivityRegularizer",
    ):
        raise Unsupported(f"its regularizer {kind!r} is not supported")
    return {key: number(config[key]) for key in ("l1", "l2") if config.get(key)}


def _constraint(site: Site, setting: dict[str, Any]) -> Tree:
    kind, config = _record(setting)
    if kind == "NonNeg":
        return d.Symbol("jgrads.nn.relu")
    if kind not in ("MaxNorm", "UnitNorm", "MinMaxNorm"):
        raise Unsupported(f"its constraint {kind!r} is not supported")
    bounds = {
        "min_value": config.get("min_value", 1.0 if kind == "UnitNorm" else 0.0),
        "max_value": config.get("max_value", config.get("m", 1.0)),
    }
    axis = brief(config.get("axis", 0))
    return site.construct("MinMaxNorm", **bounds, rate=config.get("rate", 1.0), axis=axis)


def metadata(site: Site, layer: Tree, roles: Iterable[str]) -> Iterator[d.Step]:
    for role in roles:
        *outer, last = role.split("/")
        part = site.spec.parts.get(outer[0]) if outer else None
        prefix = last.removesuffix("_kernel")
        if prefix == "kernel" and site.spec.kind.startswith("Depthwise"):
            prefix = "depthwise"
        config, found = (part or site.spec).config, dict[str, Tree]()
        if (setting := config.get(f"{prefix}_regularizer")) and (given := strengths(setting)):
            found["regularizer"] = d.call("jgrads.flax.L1L2", **given)
        if setting := config.get(f"{prefix}_constraint"):
            found["constraint"] = _constraint(site, setting)
        if found:
            variable = d.attributes(layer, (*outer, last))
            yield d.Step(None, d.method(variable, "set_metadata", **found), site.name)
