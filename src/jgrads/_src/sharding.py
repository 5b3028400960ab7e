"""Runs an op whose inputs lie on explicit mesh axes.

On such axes every step must state its sharding, and JAX refuses the reshapes, scatters, loops and
contractions that kernels are made of. So an op runs with those axes automatic, where the compiler
partitions it, and only its outputs get explicit types again. Its derivatives are traced likewise.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.sharding import (
    AbstractMesh,
    AxisType,
    NamedSharding,
    PartitionSpec,
    reshard,
    use_abstract_mesh,
)


def call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, for any sharding of the arrays among them."""
    leaves, tree = jax.tree.flatten((args, kwargs))
    inputs = {i: leaf for i, leaf in enumerate(leaves) if _is_explicit(leaf)}
    if not inputs:
        return function(*args, **kwargs)

    def run(replaced: dict[int, jax.Array]) -> Any:
        args, kwargs = tree.unflatten([replaced.get(i, leaf) for i, leaf in enumerate(leaves)])
        return function(*args, **kwargs)

    types = [jax.typeof(x) for x in inputs.values()]
    mesh: AbstractMesh = types[0].sharding.mesh
    automatic = mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))
    with use_abstract_mesh(automatic):
        outputs, structure = jax.tree.flatten(run(reshard(inputs, PartitionSpec())))
    with use_abstract_mesh(mesh):
        specs = _by_jax(run, inputs) if any(any(t.sharding.spec) for t in types) else None
        specs = specs or [_by_shape(y, types) for y in outputs]
        return structure.unflatten(
            reshard(y, NamedSharding(mesh, spec)) if isinstance(y, jax.Array) else y
            for y, spec in zip(outputs, specs, strict=True)
        )


def _is_explicit(x: Any) -> bool:
    """A concrete array that every device holds is left as it is, since it may have to be static."""
    if not isinstance(x, jax.Array):
        return False
    sharding = jax.typeof(x).sharding
    return bool(sharding.mesh.explicit_axes) and (
        isinstance(x, jax.core.Tracer) or any(sharding.spec)
    )


def _by_jax(run: Callable[..., Any], inputs: Any) -> list[PartitionSpec] | None:
    """The outputs' shardings by JAX's own rules, if they cover every step of the forward pass."""
    try:
        return [y.sharding.spec for y in jax.tree.leaves(jax.eval_shape(run, inputs))]
    except Exception:  # JAX refuses with private types. The op itself has just run without error.
        return None


def _by_shape(y: Any, inputs: Sequence[Any]) -> PartitionSpec:
    """Each axis as in the first sharded input of the same rank, if it kept its length."""
    for x in inputs:
        if x.ndim == getattr(y, "ndim", 0) and any(x.sharding.spec):
            axes = zip(x.sharding.spec, x.shape, y.shape, strict=False)
            return PartitionSpec(*(name if m == n else None for name, m, n in axes))
    return PartitionSpec()
