"""Makes the arrays that a module's variables are to hold, on the devices where they belong."""

from collections.abc import Callable, Container, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jgrads._src.arguments import checks
from jgrads._src.keras.weights.slots import held
from jgrads._src.keras.weights.state import BOOKKEEPING


def like(variable: nnx.Variable, value: Any, warn: Callable[[str], None]) -> jax.Array:
    """A copy of `value`, with the variable's dtype and on its devices."""
    old = held(variable)
    if checks.is_traced((old, value)):
        return jnp.array(value, old.dtype)
    sharding = _sharding(variable, warn)
    if isinstance(value, jax.Array):
        new = jnp.array(value, old.dtype)
        return new if sharding is None else jax.device_put(new, sharding)
    # Each device gets its shard from the host, so the whole array need not fit on one.
    copy = np.array(value, old.dtype)
    return jnp.asarray(copy) if sharding is None else jax.device_put(copy, sharding)


def _sharding(variable: nnx.Variable, warn: Callable[[str], None]) -> Any:
    old = held(variable)
    sharding = getattr(old, "sharding", None)
    mesh = getattr(sharding, "mesh", None)
    if isinstance(mesh, Mesh) or getattr(old, "committed", False):
        return sharding
    if not isinstance(old, jax.ShapeDtypeStruct):
        return None
    # An abstract variable knows how it is split, and the names of the mesh's axes, but no devices.
    spec = getattr(sharding, "spec", PartitionSpec())
    if not any(spec) and variable.get_metadata("out_sharding", None):
        spec = nnx.get_partition_spec(variable).get_value()
    if not any(spec):
        return None
    current = variable.get_metadata("mesh", None) or jax.sharding.get_mesh()
    if not current.empty and (mesh is None or mesh.empty or mesh.shape == current.shape):
        return NamedSharding(current, spec)
    warn("the module is partitioned, and was loaded unsharded: load it within its `jax.set_mesh`")
    return None


def random_state(
    module: nnx.Module, loaded: Container[int], warn: Callable[[str], None]
) -> Iterator[tuple[nnx.Variable, jax.Array]]:
    """Values for the random streams of an abstract module: another fixed key for each.

    Keys that have the same `seed` metadata get the same value.
    `loaded` holds the ids of the variables that get a weight. Whatever else is abstract stays so.
    """
    numbers: dict[object, int] = {}
    for path, node in nnx.iter_graph(module, graph=True):
        old = node.get_value() if isinstance(node, nnx.Variable) else node
        if not isinstance(old, jax.ShapeDtypeStruct) or id(node) in loaded:
            continue
        if isinstance(node, nnx.RngKey):
            number = numbers.setdefault(node.get_metadata("seed", path), len(numbers) + 1)
            key = jax.random.fold_in(jnp.zeros((), old.dtype), number)
            yield node, like(node, jax.random.split(key, old.shape), warn)
        elif isinstance(node, nnx.RngCount):
            yield node, like(node, np.zeros(old.shape), warn)
        elif not isinstance(node, BOOKKEEPING):
            warn(
                f"{'/'.join(map(str, path))} is still abstract, as `source` has no weight for it. "
                "Assign it, or build the module without `nnx.eval_shape`"
            )
