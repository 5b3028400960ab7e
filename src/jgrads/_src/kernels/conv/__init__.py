"""Convolution and its two transposes, in any rank, each on the kernel that suits it.

The input is (batch, *spatial, channels) and the filter is (*size, channels / groups, outputs).
A kernel is a module with `forward(x, w, p)`, `input_gradient(g, w, p)` and
`filter_gradient(x, g, p)`, where `p` is a `Problem`. One for the CPU also has
`temporaries(part, p)`: about how many elements it stores for each example.
"""

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.arguments.window import Window
from jgrads._src.kernels.backend import on_cpu
from jgrads._src.kernels.conv import by_tap, cpu, plain
from jgrads._src.kernels.conv.problem import Part, Problem


def forward(x: jax.Array, w: jax.Array, *, window: Window, groups: int) -> jax.Array:
    return _run("forward", x, w, window, groups)


def input_gradient(g: jax.Array, w: jax.Array, *, window: Window, groups: int) -> jax.Array:
    return _run("input_gradient", g, w, window, groups)


def filter_gradient(x: jax.Array, g: jax.Array, *, window: Window, groups: int) -> jax.Array:
    return _run("filter_gradient", x, g, window, groups)


def _run(part: Part, a: jax.Array, b: jax.Array, window: Window, groups: int) -> jax.Array:
    p = Problem.of(part, a, b, window, groups)
    shape = p.result_shape(part, a.shape[0])
    if a.size == 0 or b.size == 0 or 0 in shape:
        return jnp.zeros_like(a, shape=shape)
    portable = getattr(plain if INEXACT.allows(a.dtype) else by_tap, part)

    def tuned(a: jax.Array, b: jax.Array) -> jax.Array:
        return _as_product(cpu.run(part, a, b, window, groups))

    return on_cpu(tuned, lambda a, b: portable(a, b, p), a, b)


def _as_product(y: jax.Array) -> jax.Array:
    """`y` times 1, which XLA removes, and which a `jax.checkpoint` policy sees as a product."""
    return lax.dot_general(y, jnp.ones_like(y, shape=()), (((), ()), ((), ())))
