"""Lookups in tables of numbers. A table is an `Optional` of its sorted keys and their values."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.importer.model import Node
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging.values import Optional, array, is_static, sizes


@plumbing("_Table")
def _table(_run: Run, _node: Node, inputs: list[Any]) -> Optional:
    keys, values = inputs
    if keys.ndim != 1 or values.shape[:1] != keys.shape:
        raise ValueError(f"a table has keys of shape {keys.shape} and values of {values.shape}")
    order = keys.argsort() if all(map(is_static, inputs)) else array(keys).argsort()
    return Optional(tuple((x if is_static(order) else array(x))[order] for x in inputs))


@plumbing("_TableSize")
def _size(_run: Run, _node: Node, inputs: list[Any]) -> np.ndarray:
    return sizes(len(inputs[0].parts[0]), np.int64)


@plumbing("_Lookup")
def _lookup(run: Run, _node: Node, inputs: list[Any]) -> Any:
    given = [*inputs[0].parts, *map(run.read, inputs[1:])]
    if all(map(is_static, given)):
        return _found(np, *given)
    return jax.lax.stop_gradient(_compiled(jnp, *map(array, given)))


def _found(xp: Any, keys: Any, values: Any, wanted: Any, default: Any) -> Any:
    """The value of each of `wanted`, or `default` if it is not among the `keys`."""
    if not len(keys):
        return xp.broadcast_to(default, wanted.shape + values.shape[1:])
    places = xp.minimum(xp.searchsorted(keys, wanted), len(keys) - 1)
    is_there = (keys[places] == wanted).reshape(wanted.shape + (1,) * (values.ndim - 1))
    return xp.where(is_there, values[places], default)


_compiled = jax.jit(_found, static_argnums=0)
