"""Remainders, tests of elements and operations on bits."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.api.math import predicates, reductions
from jgrads._src.api.tensors.dtypes import bitcast
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, INTEGER, REAL, Tensor, broadcastable, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.factories import NONZERO, check_domain

Array = jax.Array

composed("IsFinite")(predicates.is_finite)
composed("IsInf")(predicates.is_inf)
composed("IsNan")(predicates.is_nan)


@composed()
def All(input: Tensor, axis: Ints, keep_dims: bool = False) -> Array:
    return reductions.reduce_all(input, axis, keep_dims)


@composed()
def Any(input: Tensor, axis: Ints, keep_dims: bool = False) -> Array:
    return reductions.reduce_any(input, axis, keep_dims)


@composed()
def ToBool(input: Tensor) -> Array:
    """A scalar is true unless it is 0, and any other tensor unless it is empty."""
    (x,) = operands(ANY, input=input)
    return jnp.asarray(x.size > 0) if x.ndim else x.astype(bool)


@composed("Mod", "TruncateMod")
def Mod(x: Tensor, y: Tensor) -> Array:
    """The remainder that has the sign of x."""
    result = lax.rem(*jnp.broadcast_arrays(*broadcastable(REAL, x=x, y=y)))
    check_domain(NONZERO, "y", y, result)
    return result


def _on_bits(function: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def adapter(x: Tensor, y: Tensor) -> Array:
        return function(*broadcastable(INTEGER, x=x, y=y))

    return adapter


def _places(y: Array) -> Array:
    """TensorFlow shifts by at least 0 bits, and by less than the width."""
    return jnp.clip(y, 0, 8 * y.dtype.itemsize - 1)


composed("BitwiseAnd")(_on_bits(jnp.bitwise_and))
composed("BitwiseOr")(_on_bits(jnp.bitwise_or))
composed("BitwiseXor")(_on_bits(jnp.bitwise_xor))
composed("LeftShift")(_on_bits(lambda x, y: x << _places(y)))
composed("RightShift")(_on_bits(lambda x, y: x >> _places(y)))


@composed()
def Invert(x: Tensor) -> Array:
    return ~operands(INTEGER, x=x)[0]


@composed()
def PopulationCount(x: Tensor) -> Array:
    return lax.population_count(*operands(INTEGER, x=x)).astype(np.uint8)


@composed()
def Bitcast(input: Tensor, type: DTypeLike, *, T: DTypeLike | None = None) -> Tensor:
    """With x64 off a 64-bit integer has only its low half, which suits a change of sign alone."""
    source, target = np.dtype(T or getattr(input, "dtype", jnp.result_type(input))), np.dtype(type)
    if all(jax.dtypes.canonicalize_dtype(t) == t for t in (source, target)):
        return bitcast(input, target)
    if not checks.is_traced(input):
        x = np.ascontiguousarray(input, source).reshape(np.shape(input))
        if target.itemsize > source.itemsize:
            return x.view(target).squeeze(-1)
        parts = x[..., None].view(target)
        return parts if target.itemsize < source.itemsize else parts.squeeze(-1)
    if source == target or {source.name, target.name} == {"int64", "uint64"}:
        return bitcast(input, jax.dtypes.canonicalize_dtype(target))
    raise errors.type_error("input", f"be static to become {target} while x64 is off", source)
