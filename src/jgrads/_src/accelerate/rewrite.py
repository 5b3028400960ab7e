"""Marks the convolutions and pools of a program, which then compile to tuned kernels on CPU.

Other platforms compile the original program.
"""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
from jax.extend.core import JaxprEqn, jaxpr_as_fun

from jgrads._src.accelerate import convolutions, norms, paddings, pools
from jgrads._src.accelerate.replacement import Replacement
from jgrads._src.arguments import sharding
from jgrads._src.autodiff.marking import Original, marked_p
from jgrads._src.jaxprs import walk
from jgrads._src.jaxprs.x64 import room_for
from jgrads._src.kernels.backend import lower_on_cpu

MATCHERS: dict[str, Callable[..., Replacement | None]] = {
    "conv_general_dilated": convolutions.convolution,
    "reduce_window_max": pools.window_maximum,
    "reduce_window_sum": pools.window_sum,
    "select_and_scatter_add": pools.maximum_gradient,
}
# These have no kernel, but their transposes may: a max pool's tangent, and a `custom_vjp`'s.
_TANGENTS = ("select_and_gather_add", "custom_lin")


class Tuned(Original):
    @staticmethod
    def equations(program: walk.Program) -> list[JaxprEqn]:
        return norms.fused(paddings.folded(program))

    @staticmethod
    def wants(eqn: JaxprEqn) -> bool | None:
        name = eqn.primitive.name
        if name == "jgrads_call" or eqn.params.get("branches_platforms"):
            return False  # its author chose kernels for each platform
        return name in MATCHERS or name in _TANGENTS or None

    def settings(self) -> AbstractContextManager[Any]:
        return room_for((*self.inputs, *self.outputs))

    @property
    def replacement(self) -> Replacement | None:
        matcher = MATCHERS.get(self.primitive.name)
        return matcher(*self.inputs, *self.outputs, **self.params) if matcher else None

    def eagerly(self, *xs: Any) -> list[Any]:
        if self.primitive.name not in MATCHERS:
            return self._on_cpu(*xs)
        with jax.disable_jit(False):
            return _compiled(*xs, original=self)

    def lower_on_cpu(self, context: Any, *operands: Any) -> Any:
        return lower_on_cpu(self._on_cpu, multiple_results=True)(context, *operands)

    def _on_cpu(self, *xs: Any) -> list[Any]:
        if self.body is not None:
            return jaxpr_as_fun(self.body)(*xs)
        if (replacement := self.replacement) is None:
            return self(*xs)
        return [sharding.like(sharding.call(replacement.run, xs, {}), self.outputs[0])]


@functools.partial(jax.jit, static_argnames="original")
def _compiled(*xs: Any, original: Tuned) -> list[Any]:
    return marked_p.bind(*xs, original=original)
