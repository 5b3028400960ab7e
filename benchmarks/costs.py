"""What the machine can do, and what a workload needs of it at the least."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, jaxprs_in_params

from benchmarks.timing import race
from benchmarks.workload import Inputs


class Machine(NamedTuple):
    """Bytes read plus written by a copy, and float32 operations of a matrix product, per second."""

    bandwidth: float
    flops: float

    @classmethod
    def measure(cls, rounds: int, scale: int) -> "Machine":
        """Both through XLA. The copy is as large as a typical workload's arrays at `scale`."""
        n = round(1536 * scale**0.5)
        vector, matrix = jnp.ones(3 * 2**20 * scale), jnp.ones((n, n))
        copy, product = jax.jit(lambda x: -x), jax.jit(lambda x: x @ x)
        runs = {
            "copy": lambda: copy(vector).block_until_ready(),
            "product": lambda: product(matrix).block_until_ready(),
        }
        best = race(runs, rounds)
        return cls(2 * vector.nbytes / best["copy"], 2 * n**3 / best["product"])

    def limit(self, function: Callable[..., Any], variables: Inputs, constants: Inputs) -> float:
        """The seconds to touch each input and output once, or to do the products if that is more.

        A product in the forward pass has two as large in the backward pass.
        """
        traced, y = jax.make_jaxpr(lambda inputs: function(**inputs), return_shape=True)(
            variables | constants
        )
        traffic = 2 * _bytes([y, *variables.values()]) + _bytes(constants.values())
        return max(traffic / self.bandwidth, 3 * _product_flops(traced.jaxpr) / self.flops)


def saved_bytes(function: Callable[..., Any], variables: Inputs, constants: Inputs) -> int:
    """The size of the arrays that `jax.vjp` keeps for the backward pass, inputs among them."""

    def pullback(variables: Inputs, constants: Inputs) -> Any:
        return jax.vjp(lambda v: function(**v, **constants), variables)[1]

    kept = jax.make_jaxpr(pullback)(variables, constants).jaxpr.outvars
    return _bytes(v.aval for v in {v for v in kept if not isinstance(v, Literal)})


def _bytes(arrays: Any) -> int:
    return sum(x.size * np.dtype(x.dtype).itemsize for x in arrays)


def _product_flops(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            other, output = equation.invars[1].aval, equation.outvars[0].aval
            if name == "dot_general":
                terms = math.prod(other.shape[i] for i in params["dimension_numbers"][0][1])
            else:
                terms = other.size // other.shape[params["dimension_numbers"].rhs_spec[0]]
            total += 2 * output.size * terms
        total += sum(map(_product_flops, jaxprs_in_params(params)))
    return total
