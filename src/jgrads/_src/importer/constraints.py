"""The constraints of an imported model's weights, which `flax/constraints.py` applies."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.flax.constraints import Apply, if_changed
from jgrads._src.flax.training import MinMaxNorm
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.source import Call, Source, execute


def compiled(source: Source, key: str) -> Apply:
    if key not in source.compiled_constraints:
        source.compiled_constraints[key] = if_changed(functools.partial(_constrained, source, key))
    return source.compiled_constraints[key]


def _constrained(source: Source, key: str, weight: jax.Array) -> jax.Array:
    rule = source.constraints[key]
    assert not isinstance(rule, str)
    if isinstance(rule, Program):
        return execute(Call(rule, [weight]), source, {}, None)[0][0]
    return _built_in(rule, weight)


def refusal(rule: Program | Mapping[str, Any] | str) -> str | None:
    """Why a constraint cannot be applied, if it cannot."""
    if isinstance(rule, Program | str):
        return rule if isinstance(rule, str) else None
    kind = rule.get("class_name")
    is_known = kind in ("NonNeg", "MaxNorm", "MinMaxNorm", "UnitNorm")
    return None if is_known else f"the file holds only its name, {kind!r}. Import the live model"


def require_applicable(source: Source) -> None:
    for key, rule in source.constraints.items():
        if cause := refusal(rule):
            raise ValueError(
                f"the constraint of {source.variables[key].name!r} cannot be applied: {cause}. To "
                "train the rest, leave that weight out of `trainable`"
            )


def _built_in(described: Mapping[str, Any], weight: jax.Array) -> jax.Array:
    """A constraint of Keras's own, from its class and its settings as a file describes them."""
    kind, settings = described["class_name"], described.get("config", {})
    if kind == "NonNeg":
        return jnp.maximum(weight, 0)
    axis = settings.get("axis", 0)
    axis = axis["items"] if isinstance(axis, dict) else axis  # Keras's spelling of a tuple
    bounds = settings.get("min_value", 0), settings.get("max_value", math.inf)
    low, high = (1, 1) if kind == "UnitNorm" else bounds
    return MinMaxNorm(low, high, settings.get("rate", 1), axis)(weight)
