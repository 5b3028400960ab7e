"""Chooses the CPU's kernel for a convolution, when the program is lowered.

Only then is the whole batch known: how many examples `vmap` has added, and whether it may be split
across devices. Until then the convolution is the primitive `jgrads_convolution`.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from jgrads._src.arguments import cpu_kernels
from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.arguments.sharding import may_be_split
from jgrads._src.arguments.window import Window
from jgrads._src.kernels.backend import lower_on_cpu
from jgrads._src.kernels.conv import canonical, dense, depthwise, folded, pieces, plain
from jgrads._src.kernels.conv.problem import Part, Problem
from jgrads._src.kernels.simd import choice
from jgrads._src.kernels.simd import conv as simd

Array = jax.Array


def choose(part: Part, p: Problem) -> ModuleType:
    """The module of the kernel that suits the problem."""
    if p.groups == p.channels > 1:
        return depthwise
    if p.has_open_size:
        return canonical
    return folded if p.window.rank == 3 and p.window.volume > 1 else dense.choose(part, p)


def is_native(p: Problem, *operands: Any) -> bool:
    """Whether operands of these types get a native kernel, in a program that can have one."""
    return choice.is_wanted(*operands) and simd.suits(p.window, p.batch, p.outputs, p.groups)


def run(part: Part, a: Array, b: Array, window: Window, groups: int) -> Array:
    """One part of a convolution. It has no derivative."""
    return _convolution_p.bind(a, b, call=_Call(part, window, groups, cpu_kernels.chosen.value))


class _Call(NamedTuple):
    part: Part
    window: Window
    groups: int
    kernels: cpu_kernels.Kind
    """The setting at the call."""
    maps: tuple[tuple[int | None, int | None], ...] = ()
    """The `in_axes` of each `vmap` around it, from the innermost."""

    def can_be_native(self, a: Any, b: Any) -> bool:
        if self.maps:
            return False
        with cpu_kernels.chosen(self.kernels):
            return is_native(Problem.of(self.part, a, b, self.window, self.groups), a, b)

    def mapped(self, kernel: Callable[[Array, Array, Problem], Array]) -> Callable[..., Array]:
        def once(a: Array, b: Array) -> Array:
            return kernel(a, b, Problem.of(self.part, a, b, self.window, self.groups))

        return functools.reduce(jax.vmap, self.maps, once)


def _type(a: Any, b: Any, *, call: _Call) -> Any:
    """The type of XLA's own convolution. Only a `vmap` or a mesh makes it worth tracing that."""
    if not call.maps and a.sharding.mesh.empty and b.sharding.mesh.empty:
        p = Problem.of(call.part, a, b, call.window, call.groups)
        return ShapedArray(p.result_shape(call.part, a.shape[0]), a.dtype)
    return jax.make_jaxpr(call.mapped(getattr(plain, call.part)))(a, b).out_avals[0]


def _lower(context: Any, *operands: Any, call: _Call) -> Any:
    if call.can_be_native(*context.avals_in) and choice.can_run(context):
        native = functools.partial(getattr(simd, call.part), window=call.window, groups=call.groups)
        return lower_on_cpu(native, multiple_results=False)(context, *operands)
    devices = getattr(context.module_context.axis_context, "num_devices", 1)
    copies = math.prod(context.avals_out[0].shape[: len(call.maps)])

    def kernel(a: Array, b: Array, p: Problem) -> Array:
        pinned = bool(call.maps) or is_symbolic(p.batch) or devices > 1 or may_be_split(a)
        p = dataclasses.replace(p, pinned=pinned, copies=copies)
        return pieces.run(choose(call.part, p), call.part, a, b, p)

    return lower_on_cpu(call.mapped(kernel), multiple_results=False)(context, *operands)


def _batch(operands: Sequence[Array], dims: Sequence[Any], *, call: _Call) -> tuple[Array, int]:
    a, b = operands
    if dims[1] is None and call.part != "filter_gradient" and not call.maps:
        a = jnp.moveaxis(a, dims[0], 0)
        y = _convolution_p.bind(jax.lax.collapse(a, 0, 2), b, call=call)
        return y.reshape(*a.shape[:2], *y.shape[1:]), 0
    return _convolution_p.bind(a, b, call=call._replace(maps=(*call.maps, tuple(dims)))), 0


@functools.partial(jax.jit, static_argnames="call")
def _compiled(a: Array, b: Array, *, call: _Call) -> Array:
    return _convolution_p.bind(a, b, call=call)


def _eagerly(a: Array, b: Array, *, call: _Call) -> Array:
    with jax.disable_jit(False):
        return _compiled(a, b, call=call)


_convolution_p = Primitive("jgrads_convolution")
_convolution_p.def_impl(_eagerly)
_convolution_p.def_abstract_eval(_type)
mlir.register_lowering(_convolution_p, _lower)
batching.primitive_batchers[_convolution_p] = _batch
