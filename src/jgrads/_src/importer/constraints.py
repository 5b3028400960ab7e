"""Keras's constraints on weights, which its optimizers apply after each step.

An Optax step knows nothing of them. So the module keeps a checksum of each constrained weight, and
applies the constraint when it finds that the weight has changed. As in Keras, a weight that breaks
its constraint at the start stays as it is until its first step.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.source import Call, Source, execute

_EPSILON = 1e-7


@jax.jit
def checksum(weight: jax.Array) -> jax.Array:
    """Integers add exactly, so this is the same however it is compiled or sharded."""
    kind = np.uint16 if weight.itemsize == 2 else np.uint32
    bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(weight), kind).astype(np.uint32)
    # Each entry is mixed with its place, so that a rise in one and a fall in another do not cancel.
    for axis in (*range(bits.ndim), None):
        bits += 0 if axis is None else jax.lax.broadcasted_iota(np.uint32, bits.shape, axis)
        bits = (bits ^ bits >> 16) * np.uint32(0x9E3779B1)
    total = (bits ^ bits >> 16).sum(dtype=np.uint32)
    # As two floats, since `jax.grad` refuses a module that holds integers.
    return jnp.stack([total >> 16, total & 0xFFFF]).astype(np.float32)


def constrained(source: Source, key: str, weight: jax.Array, last: jax.Array) -> jax.Array:
    """`weight` after its constraint, unless its checksum is still `last`.

    The gradient passes unchanged, since it is that of the weight which Keras would hold.
    """
    rule, fixed = source.constraints[key], jax.lax.stop_gradient(weight)
    if isinstance(rule, Program):
        (new,), _ = execute(Call(rule, [fixed]), source, {}, None)
    else:
        assert not isinstance(rule, str)
        new = _built_in(rule, fixed)
    is_same = (checksum(fixed) == last).all()
    return jnp.where(is_same, fixed, new.astype(fixed.dtype)) + (weight - fixed)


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
    norms = jnp.sqrt(jnp.square(weight).sum(axis, keepdims=True))
    clipped = norms.clip(settings.get("min_value", 0), settings.get("max_value", math.inf))
    rate = settings.get("rate", 1)
    wanted = 1 if kind == "UnitNorm" else rate * clipped + (1 - rate) * norms
    return weight * (wanted / (_EPSILON + norms))
