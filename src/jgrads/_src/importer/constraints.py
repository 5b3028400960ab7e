"""Keras's constraints on weights, which its optimizers apply after each step.

An Optax step knows nothing of them. So the module keeps a checksum of each constrained weight, and
the constraint is applied when the weight has changed. As in Keras, a weight that breaks its
constraint at the start stays as it is until its first step.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors, traced
from jgrads._src.autodiff.forward_mode import with_derivatives_of
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.source import Call, Source, execute

_EPSILON = 1e-7
_APPLIED = (
    "have had its constraint applied since its last step. Call `apply_constraints()` on the module "
    "after each step, and keep all the state that it then has. The move that is left must be 0"
)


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
    # As two floats, since `jax.grad` refuses a module that holds integers. Neither is 0.
    return jnp.stack([total >> 16, total & 0xFFFF]).astype(np.float32) + 1


def applied(source: Source, key: str, weight: Any, last: Any) -> tuple[jax.Array, jax.Array] | None:
    """`weight` after its constraint, unless its checksum is still `last`, and its new checksum.

    A stack of modules has more axes at the front. A state that is abstract gives None.
    """
    if not all(isinstance(x, jax.Array | np.ndarray) for x in (weight, last)):
        return None
    if weight.shape != last.shape[:-1] + source.shapes[key]:
        return None
    if key not in source.compiled_constraints:
        source.compiled_constraints[key] = jax.jit(functools.partial(_applied, source, key))
    return source.compiled_constraints[key](weight, last)


def _applied(source: Source, key: str, weight: jax.Array, last: jax.Array) -> Any:
    """The gradient passes unchanged, since it is that of the weight which Keras would hold."""
    if last.ndim > 1:
        return jax.vmap(functools.partial(_applied, source, key))(weight, last)
    rule, fixed = source.constraints[key], jax.lax.stop_gradient(weight)
    if isinstance(rule, Program):
        (new,), _ = execute(Call(rule, [fixed]), source, {}, None)
    else:
        assert not isinstance(rule, str)
        new = _built_in(rule, fixed)
    # In a module that holds gradients or an optimizer's moments, the checksum is 0.
    is_same = (checksum(fixed) == last).all() | (last == 0).all()
    new = jnp.where(is_same, fixed, new.astype(fixed.dtype))
    return new + (weight - fixed), jnp.where(is_same, last, checksum(new))


def for_call(source: Source, key: str, weight: Any, last: Any) -> Any:
    """The weight to compute with. It has no gradient if the constraint still had to move it.

    That happens in a loop that steps the parameters apart from the module. It would take its next
    step from the weight as it was before the constraint, and so drift away from Keras's.
    """
    if (result := applied(source, key, weight, last)) is None:
        return weight

    @traced.guarded
    def checked(new: jax.Array, old: jax.Array) -> jax.Array:
        rounding = 1e-6 + max(1e-5, 2 * float(jnp.finfo(new.dtype).eps)) * abs(old)
        moved = jnp.where(abs(new - old) > rounding, abs(new - old), 0)
        with errors.errors_from("model"):
            checks.no_loss(source.variables[key].name, moved, lambda v: v == 0, _APPLIED)
        return new

    return with_derivatives_of(checked, lambda new, _: new, result[0], weight)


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
