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
    get_abstract_mesh,
    reshard,
    use_abstract_mesh,
)


def call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, for any sharding of the arrays among them."""
    arrays = [x for x in jax.tree.leaves((args, kwargs)) if _is_explicit(x)]
    if any(jax.typeof(x).sharding.spec.reduced for x in arrays):
        return call(function, *jax.tree.map(_plainly_replicated, (args, kwargs)))
    split = [t for t in map(jax.typeof, arrays) if any(t.sharding.spec)]
    # A tracer may be split along an axis that `vmap` hides.
    if not split and not any(isinstance(x, jax.core.Tracer) for x in arrays):
        return function(*args, **kwargs)
    mesh: AbstractMesh = jax.typeof(arrays[0]).sharding.mesh
    with use_abstract_mesh(mesh):
        args, kwargs = jax.tree.map(_on_the_mesh, (args, kwargs))
    with use_abstract_mesh(
        mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))
    ):
        with jax.ensure_compile_time_eval():  # a concrete array may have to stay static
            free_args, free_kwargs = jax.tree.map(
                lambda x: reshard(x, PartitionSpec()) if _is_explicit(x) else x, (args, kwargs)
            )
        outputs, structure = jax.tree.flatten(function(*free_args, **free_kwargs))
    with use_abstract_mesh(mesh):
        specs = _by_jax(lambda: function(*args, **kwargs)) if split else None
        for i, y in enumerate(outputs):
            if isinstance(y, jax.Array):
                spec = specs[i] if specs else _by_shape(y, split)
                outputs[i] = reshard(y, NamedSharding(mesh, spec))
    return jax.tree.unflatten(structure, outputs)


def like(y: jax.Array, aval: Any) -> jax.Array:
    """`y` with the sharding that the type `aval` states, if that has explicit axes."""
    return reshard(y, aval.sharding) if aval.sharding.mesh.explicit_axes else y


def may_be_split(x: jax.Array) -> bool:
    """Whether the compiler may partition `x` across devices."""
    meshes = jax.typeof(x).sharding.mesh, get_abstract_mesh()
    return any(mesh.shape[axis] > 1 for mesh in meshes for axis in mesh.auto_axes)


def can_collapse(x: jax.Array) -> bool:
    """Whether the leading axes of `x` can become one, with no batch gathered from other devices."""
    mesh = jax.typeof(x).sharding.mesh
    return not may_be_split(x) and all(mesh.shape[axis] == 1 for axis in mesh.explicit_axes)


def _is_explicit(x: Any) -> bool:
    return isinstance(x, jax.Array) and bool(jax.typeof(x).sharding.mesh.explicit_axes)


def _on_the_mesh(x: Any) -> Any:
    """`x`, replicated if it is traced and has no mesh. Its gradient would be typed as automatic."""
    has_none = isinstance(x, jax.core.Tracer) and jax.typeof(x).sharding.mesh.empty
    return reshard(x, PartitionSpec()) if has_none else x


def _plainly_replicated(x: Any) -> Any:
    """`x` without the mark `reduced`, which automatic axes do not know."""
    if not _is_explicit(x) or not (sharding := jax.typeof(x).sharding).spec.reduced:
        return x
    return reshard(x, sharding.update(spec=sharding.spec.update(reduced=frozenset())))


def _by_jax(run: Callable[[], Any]) -> list[PartitionSpec] | None:
    """The outputs' shardings by JAX's own rules, or None if it has none for a step of the op."""
    try:
        outputs = jax.tree.leaves(jax.eval_shape(run))
    except Exception as error:
        if not _is_refusal(error):
            raise
        return None
    return [y.sharding.spec if y.sharding else PartitionSpec() for y in outputs]


def _is_refusal(error: Exception) -> bool:
    """Whether `error` is JAX declining to choose a sharding.

    The op has just run on automatic axes, so its arguments are valid. JAX does not export
    `ShardingTypeError`, and its broadcasts, loops and `vmap` raise Python's own errors instead.
    """
    return type(error) in (ValueError, TypeError) or type(error).__name__ == "ShardingTypeError"


def _by_shape(y: jax.Array, split: Sequence[Any]) -> PartitionSpec:
    """Shards `y` like the first `split` input that has its rank, or starts with the same axes.

    An axis whose length differs from the input's is replicated. So a convolution keeps a sharded
    batch, and a segment sum does not keep sharded rows.
    """
    for x in split:
        shared = min(x.ndim, y.ndim)
        if x.ndim == y.ndim or x.shape[:shared] == y.shape[:shared]:
            axes = zip(x.sharding.spec, x.shape, y.shape, strict=False)
            return PartitionSpec(*(name if m == n else None for name, m, n in axes))
    return PartitionSpec()
