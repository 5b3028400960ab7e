"""Tells whether an op is linear, as `jax.linear_transpose` needs it to be."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from jgrads._src.jaxprs import walk

_STEPS = {"ceil", "floor", "rem", "round", "sign"}


def is_linear(value: walk.Program, inputs: Sequence[bool], pullback: walk.Program) -> bool:
    """Whether `value` is linear in the flagged `inputs`.

    `pullback` maps those inputs, and then the cotangents, to the gradients. It must not read the
    inputs. That alone would pass `Floor`, whose gradient is 0, and `FloorMod`, whose gradient is 1.
    """
    count, read = sum(inputs), walk.inputs_read(pullback)
    is_used = any(a and b for a, b in zip(walk.inputs_read(value), inputs, strict=True))
    if any(read[:count]) or (is_used and not any(read[count:])):
        return False
    return not _has_steps(value, inputs)


def _has_steps(program: walk.Program, inputs: Sequence[bool]) -> bool:
    """Whether `program` rounds anything that is computed from the flagged `inputs`.

    Loops and branches are not searched. A linear kernel may round there, to rescale its terms.
    """
    found = []

    def spread(eqn: JaxprEqn, flags: list[Any]) -> list[bool]:
        if any(flags) and (inner := walk.called(eqn)) is not None:
            found.append(_has_steps(inner, flags))
        elif any(flags):
            found.append(eqn.primitive.name in _STEPS and _gives_floats(eqn))
        return [any(flags)] * len(eqn.outvars)

    constants = [False] * len(walk.opened(program)[0].constvars)
    walk.evaluate(program, inputs, spread, lambda _: False, constants)
    return any(found)


def _gives_floats(eqn: Any) -> bool:
    """Arithmetic on integers, such as the exponent by which a kernel rescales, is no step."""
    return jnp.issubdtype(eqn.outvars[0].aval.dtype, jnp.inexact)
