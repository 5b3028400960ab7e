"""Tests, remainders and bits."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.api import bitwise
from jgrads._src.api.math import predicates, reductions
from jgrads._src.api.math.arithmetic import truncatemod
from jgrads._src.api.raw.exporting import plain, plain_as
from jgrads._src.api.tensors.dtypes import bitcast
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, INTEGER, Tensor, operands
from jgrads._src.arguments.registry import composed

Array = jax.Array

IsFinite = plain_as("IsFinite", predicates.is_finite)
IsInf = plain_as("IsInf", predicates.is_inf)
IsNan = plain_as("IsNan", predicates.is_nan)

BitwiseAnd = plain_as("BitwiseAnd", bitwise.bitwise_and)
BitwiseOr = plain_as("BitwiseOr", bitwise.bitwise_or)
BitwiseXor = plain_as("BitwiseXor", bitwise.bitwise_xor)
Invert = plain_as("Invert", bitwise.invert)
LeftShift = plain_as("LeftShift", bitwise.left_shift)
RightShift = plain_as("RightShift", bitwise.right_shift)

Mod = plain_as("Mod", truncatemod, "∂x = g and ∂y = −g·trunc(x / y). TensorFlow has none.")
TruncateMod = plain_as("TruncateMod", truncatemod, "That of `Mod`.")


@plain
def All(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> Array:
    """Whether every entry of the bool `input` is true, along `axis`.

    Gradient: None.
    """
    return reductions.reduce_all(input, axis, keep_dims)


@plain
def Any(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> Array:
    """Whether some entry of the bool `input` is true, along `axis`.

    Gradient: None.
    """
    return reductions.reduce_any(input, axis, keep_dims)


@plain
def ToBool(input: Tensor, name: str | None = None) -> Array:
    """A scalar is true unless it is 0, and any other tensor unless it is empty.

    Gradient: None.
    """
    (x,) = operands(ANY, input=input)
    return jnp.asarray(x.size > 0) if x.ndim else x.astype(bool)


@plain
def PopulationCount(x: Tensor, name: str | None = None) -> Array:
    """How many bits of each integer are set, as uint8.

    Gradient: None.
    """
    return lax.population_count(*operands(INTEGER, x=x)).astype(np.uint8)


Bitcast = plain_as("Bitcast", bitcast)


@composed("Bitcast")
def _bitcast_in_graphs(input: Tensor, type: DTypeLike, *, T: DTypeLike | None = None) -> Tensor:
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
