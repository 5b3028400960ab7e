"""How a compiled program stops: the lowering of a check, for each platform and sharding.

Nothing here runs unless a check has failed, so a good call pays for one branch. On CPU the failing
side is a custom call. A Python callback would do too, but JAX dispatches a program that holds one
from Python, and leaves it out of the persistent cache.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, AxisType, PartitionSpec, get_abstract_mesh, use_abstract_mesh

from jgrads._src.arguments import xla_ffi
from jgrads._src.jaxprs.x64 import room_for

_TARGET = "jgrads_fail"
_STRAIGHT = "sdy.manual_computation"  # the operation that holds the body of a `shard_map`


def first_bad(ok: jax.Array, values: jax.Array) -> jax.Array:
    """Found by reductions alone, so that a sharded array is never gathered."""
    place = jnp.zeros_like(ok, np.int32)
    for axis, size in enumerate(ok.shape):
        place = place * size + lax.broadcasted_iota(np.int32, ok.shape, axis)
    first = jnp.where(ok, np.iinfo(np.int32).max, place).min()
    return jnp.where(place == first, values, jnp.zeros_like(values)).sum(dtype=values.dtype)


def lower(
    platform: str, context: mlir.LoweringRuleContext, *operands: Any, message: str, everywhere: bool
) -> None:
    """Makes the program stop unless all of the first operand holds. The second has the values."""
    # An exported program must run where jgrads is not installed. And a callback needs its device,
    # so a program that is lowered for an absent one can only be read.
    module = context.module_context
    is_absent = platform != "cpu" and getattr(module.backend, "platform", "cpu") == "cpu"
    if module.lowering_parameters.for_export or is_absent:
        return
    if platform == "cpu":
        _by_custom_call(context, *operands, message=message)
    elif everywhere:
        _by_callback(context, *operands, message=message)


def _by_custom_call(context: mlir.LoweringRuleContext, *operands: Any, message: str) -> None:
    mesh = _mesh_of(context)
    manual = mesh.manual_axes
    if manual and mesh.size > 1 and not _every_device_gets_here():
        return
    others = tuple(name for name in mesh.axis_names if name not in manual)

    def check(ok: jax.Array, values: jax.Array) -> list[jax.Array]:
        # In a `shard_map`, the other devices would wait for this one at their next collective.
        failed = lax.pmax(~ok.all(), manual) if manual else ~ok.all()
        lax.cond(failed, lambda: fail(ok, values), lambda: None)
        return []

    def fail(ok: jax.Array, values: jax.Array) -> None:
        data = first_bad(ok, values).reshape(1).view(np.uint8)
        if manual:  # all report the value of the first device that has a bad one
            device = lax.axis_index(manual)
            first = lax.pmin(jnp.where(ok.all(), mesh.size, device), manual)
            data = lax.pmax(jnp.where(device == first, data, 0), manual)
        stop = functools.partial(_stop, message, values.dtype, others)
        if others:
            specs: Any = {"in_specs": PartitionSpec(), "out_specs": None, "axis_names": set(others)}
            stop = jax.shard_map(stop, **specs, check_vma=False)
        stop(data)

    _lower(check, context, *operands)


def _by_callback(context: mlir.LoweringRuleContext, *operands: Any, message: str) -> None:
    def throw(value: np.ndarray) -> None:
        raise ValueError(f"{message}{value}")

    def check(ok: jax.Array, values: jax.Array) -> list[jax.Array]:
        lax.cond(ok.all(), lambda: None, lambda: jax.debug.callback(throw, first_bad(ok, values)))
        return []

    _lower(check, context, *operands)


def _lower(check: Any, context: mlir.LoweringRuleContext, *operands: Any) -> None:
    """Lowers `check` on plain types. It may outlive the x64 setting and the mesh of its call."""
    plain = [jax.core.ShapedArray(a.shape, a.dtype) for a in context.avals_in]  # type: ignore[attr-defined]
    with room_for(plain), use_abstract_mesh(_mesh_of(context)):
        mlir.lower_fun(check)(context.replace(avals_in=plain, avals_out=[]), *operands)


def _mesh_of(context: mlir.LoweringRuleContext) -> AbstractMesh:
    """A mesh of the program's devices, which is empty if it has just one."""
    axes: Any = context.module_context.axis_context
    if manual := getattr(axes, "manual_axes", ()):
        mesh = axes.mesh.abstract_mesh
        kinds = {name: AxisType.Manual if name in manual else AxisType.Auto for name in mesh.shape}
        return mesh.update_axis_types(kinds)
    count = getattr(axes, "num_devices", 1)
    if count > 1 and (mesh := get_abstract_mesh()).size == count:
        return mesh.update_axis_types(dict.fromkeys(mesh.shape, AxisType.Auto))
    return (
        AbstractMesh((count,), ("devices",), (AxisType.Auto,))
        if count > 1
        else AbstractMesh((), ())
    )


def _every_device_gets_here() -> bool:
    """Whether the check stands right in the body of a `shard_map`, and in no loop, branch or call.

    Elsewhere the devices may take different ways, and a collective would wait for ever.
    """
    return mlir.ir.InsertionPoint.current.block.owner.operation.name == _STRAIGHT


def _stop(message: str, dtype: np.dtype, axes: tuple[str, ...], data: jax.Array) -> None:
    """Stops all devices along `axes`. `data` has the bytes of the bad value."""
    _register()
    if axes:
        # XLA runs collectives in one order on all devices. With one here, no device can have
        # entered a later collective, in which it would wait for those that have stopped.
        data = lax.pmax(data, axes)
    texts = (
        np.frombuffer(text.encode(errors="replace"), np.uint8) for text in (message, dtype.name)
    )
    jax.ffi.ffi_call(_TARGET, (), has_side_effect=True)(*texts, data)


def _message(operands: list[bytes]) -> str:
    message, dtype, value = operands
    return f"{message.decode()}{np.frombuffer(value, jnp.dtype(dtype.decode()))[0]}"


@functools.cache
def _register() -> Any:
    handler = xla_ffi.failing_handler(_message)
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform="cpu")
    return handler
