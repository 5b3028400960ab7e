"""Lets an activation join the op before it, so that one native kernel computes both.

XLA fuses nothing into a custom call, and a user writes `Relu(norm(x))` as two calls. So a norm
offers its traced result here, with a way to compute it again with an activation. If `Relu` is then
given that very array, it takes the offer. Unless something else uses it, the first result is dead
code.
"""

import weakref
from collections.abc import Callable

import jax
from jax.extend.core import get_opaque_trace_state

from jgrads._src.arguments import cpu_kernels
from jgrads._src.kernels.simd.activations import Activation

Offer = Callable[..., jax.Array]
"""It takes the keyword `activation`."""

_offers: dict[int, tuple[object, Offer]] = {}
"""By the `id` of a tracer, for as long as that lives."""
_MOST_OFFERS = 16
"""Older ones lapse. After an error, an offer would otherwise keep its whole trace alive."""


def _place() -> object:
    """An offer holds only where it was made: not in the body of a loop, say, nor under a switch."""
    return get_opaque_trace_state(), cpu_kernels.chosen.value


def offered(compute: Offer) -> jax.Array:
    """`compute` with no activation, which a later one may replace."""
    y = compute(activation=None)
    if isinstance(y, jax.core.Tracer):
        _offers[id(y)] = _place(), compute
        weakref.finalize(y, _offers.pop, id(y), None)
        for old in list(_offers)[:-_MOST_OFFERS]:
            _offers.pop(old, None)
    return y


def activated(x: jax.Array, activation: Activation, apart: Callable[[], jax.Array]) -> jax.Array:
    """The `activation` of `x`: with the op that made `x` if that offered it, or else `apart()`."""
    place, compute = _offers.get(id(x), (None, None))
    return compute(activation=activation) if compute and place == _place() else apart()
