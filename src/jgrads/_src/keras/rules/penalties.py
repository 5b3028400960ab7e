"""Regularizers, constraints and added losses."""

from collections.abc import Iterable, Iterator
from typing import Any

from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Tree
from jgrads._src.keras.rules.site import Site, Tensor, Unsupported, brief, number, rule


def _record(setting: dict[str, Any] | str) -> tuple[str, dict[str, Any]]:
    """The class and its settings, which Keras 1 has side by side. A function has only a name."""
    if isinstance(setting, str):
        raise Unsupported(f"its regularizer or constraint {setting!r} is code")
    kind = setting.get("class_name") or setting["name"]
    return kind, setting["config"] if isinstance(setting.get("config"), dict) else setting


def _strengths(setting: dict[str, Any]) -> dict[str, float]:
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
    """The statements that put the regularizers and constraints on a layer's variables."""
    for role in roles:
        *outer, last = role.split("/")
        part = site.spec.parts.get(outer[0]) if outer else None
        prefix = last.removesuffix("_kernel")
        if prefix == "kernel" and site.spec.kind.startswith("Depthwise"):
            prefix = "depthwise"
        config, found = (part or site.spec).config, dict[str, Tree]()
        if (setting := config.get(f"{prefix}_regularizer")) and (given := _strengths(setting)):
            found["regularizer"] = d.call("jgrads.flax.L1L2", **given)
            if site.version < (3,) and not site.spec.trainable:  # Keras 2 adds this constant.
                found["always_penalized"] = True
        if found:
            variable = d.attributes(layer, (*outer, last))
            yield d.Step(None, d.method(variable, "set_metadata", **found), site.name)
        if setting := config.get(f"{prefix}_constraint"):
            owner, named = d.attributes(layer, tuple(outer)), {last: _constraint(site, setting)}
            yield d.Step(None, d.method(owner, "constrain", **named), site.name)


def _penalized(site: Site, name: str, y: Tensor, strengths: dict[str, float]) -> Tensor:
    if not strengths:
        return y
    per_sample = site.scope.writer.in_tensorflow or site.version >= (3, 14)
    made = site.construct("ActivityRegularization", **strengths, per_sample=per_sample)
    return site.emit(d.call(site.scope.add(name, made, site.name), y.value), y.rank, y.mask)


def _on_activity(config: dict[str, Any]) -> dict[str, float]:
    return _strengths(setting) if (setting := config.get("activity_regularizer")) else {}


def on_activity(site: Site, results: list[Tensor]) -> list[Tensor]:
    """`results`, after the layer's activity regularizer."""
    kind, config = site.spec.kind, site.spec.config
    penalties = [] if kind == "ActivityRegularization" else [_on_activity(config)]
    if kind == "MultiHeadAttention" and any(penalties):
        raise Unsupported("its activity regularizer acts on values within it")
    if kind == "Bidirectional":
        # The penalties on the two halves add up to the penalty on the whole.
        forward, backward = (_on_activity(part.config) for part in site.spec.parts.values())
        if forward != backward or (forward and config.get("merge_mode") not in ("concat", None)):
            raise Unsupported("its activity regularizers act on values within it")
        penalties.append(forward)
    for strengths in penalties:
        results = [_penalized(site, f"{site.name}_activity", y, strengths) for y in results]
    return results


@rule("ActivityRegularization")
def _activity_regularization(site: Site) -> Tensor:
    strengths = {key: number(site.get(key)) for key in ("l1", "l2") if site.get(key)}
    return _penalized(site, site.name, site.x, strengths)


def add_loss(site: Site, name: str, value: Tree) -> None:
    layer = site.scope.add(name, d.call("jgrads.flax.AddLoss"), site.name)
    site.scope.step(d.call(layer, value), site.name)


@rule("AddLoss")
def _add_loss(site: Site) -> Tensor:
    site.get("unconditional")
    add_loss(site, site.name, site.x.value)
    return site.x
