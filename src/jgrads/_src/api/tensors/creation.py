"""Making tensors from values, and from nothing."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.math.arithmetic import as_inexact
from jgrads._src.api.tensors.dtypes import named_dtype
from jgrads._src.arguments import checks, dtypes, errors, per_axis
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import (
    ANY,
    FLOAT,
    INTEGER,
    NUMBER,
    REAL,
    Tensor,
    operands,
    widen,
)
from jgrads._src.arguments.public import public
from jgrads._src.arguments.registry import StaticTensor
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.ops.sequences import Range

Array = jax.Array


def default_dtype(x: Array, source: Any) -> np.dtype:
    """The dtype for `x`, which was read from `source`. Python's numbers are 32-bit if they fit."""
    if dtypes.typed_parts(source) or x.dtype not in (np.int64, np.float64):
        return x.dtype
    if x.dtype == np.float64:
        return np.dtype(np.float32)
    return np.dtype(np.int32) if checks.is_traced(source) or _fits_int32(source) else x.dtype


def _tensor(argument: str, value: Tensor, dtype: DTypeLike | None) -> Array:
    """`value` as an array that is not weakly typed."""
    if isinstance(value, np.ndarray):
        value = value.copy()  # JAX may share its memory, and the caller may then write to it
    if dtype is None:
        (x,) = operands(ANY, **{argument: value})
        return x.astype(default_dtype(x, value))
    wanted = named_dtype("dtype", dtype)
    value = jax.tree.map(lambda part: _prepared(part, wanted), value)
    x = operands(ANY, dtype=np.zeros(0, wanted), **{argument: value})[1]
    return x.astype(wanted)


def _prepared(part: Any, dtype: np.dtype) -> Any:
    """Bools and NumPy's values as `dtype`, or as Python's numbers if they may not fit it."""
    if not isinstance(part, np.ndarray | np.generic | bool):
        return part
    if not ANY.allows((array := np.asarray(part)).dtype):
        return part
    may_not_fit = array.dtype != bool and (INTEGER.allows(dtype) or np.iscomplexobj(array))
    return array.tolist() if may_not_fit and array.size else array.astype(dtype)


def _fits_int32(value: Any) -> bool:
    array = np.asarray(value)
    return array.dtype == object or bool((array == array.astype(np.int32)).all())


@public
def convert_to_tensor(
    value: Tensor,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: str | None = None,
) -> Array:
    """`value` as an array. Lists may hold traced values.

    Python's and NumPy's values are converted to `dtype`, but never from floats to integers. A JAX
    array must already have it. `dtype_hint` is a `dtype` that is ignored if it does not fit.
    """
    if dtype is None and dtype_hint is not None:
        try:
            return _tensor("value", value, dtype_hint)
        except (TypeError, ValueError):
            pass
    return _tensor("value", value, dtype)


@public
def constant(
    value: Tensor,
    dtype: DTypeLike | None = None,
    shape: Ints | None = None,
    name: str | None = "Const",
) -> Array:
    """`convert_to_tensor(value, dtype)`, reshaped to `shape`. A single number fills that shape."""
    x = _tensor("value", value, dtype)
    if shape is None:
        return x
    sizes = checks.integers("shape", shape, least=0)
    if x.size == 1:
        return jnp.broadcast_to(x.reshape(()), sizes)
    if x.size != math.prod(sizes):
        raise errors.value_error("shape", f"hold the {x.size} elements of `value`", list(sizes))
    return x.reshape(sizes)


def refuse_layout(layout: None) -> None:
    if layout is not None:
        raise errors.value_error("layout", "be None: shard with `jax.device_put`", repr(layout))


def _dtype(dtype: DTypeLike, layout: None) -> np.dtype:
    refuse_layout(layout)
    return named_dtype("dtype", dtype)


@public
def zeros(
    shape: Ints, dtype: DTypeLike = np.float32, name: str | None = None, layout: None = None
) -> Array:
    """An array of zeros. `shape` is static."""
    return jnp.zeros(checks.integers("shape", shape, least=0), _dtype(dtype, layout))


@public
def ones(
    shape: Ints, dtype: DTypeLike = np.float32, name: str | None = None, layout: None = None
) -> Array:
    """An array of ones. `shape` is static."""
    return jnp.ones(checks.integers("shape", shape, least=0), _dtype(dtype, layout))


def _full_like(value: int, input: Tensor, dtype: DTypeLike | None, layout: None) -> Array:
    x = _tensor("input", input, None)
    return jnp.full_like(x, value, _dtype(x.dtype if dtype is None else dtype, layout))


@public
def zeros_like(
    input: Tensor, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Array:
    """Zeros in the shape of `input`, and by default in its dtype."""
    return _full_like(0, input, dtype, layout)


@public
def ones_like(
    input: Tensor, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Array:
    """Ones in the shape of `input`, and by default in its dtype."""
    return _full_like(1, input, dtype, layout)


@public
def range(
    start: StaticTensor,
    limit: StaticTensor | None = None,
    delta: StaticTensor = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
) -> Array:
    """start, start + delta, … up to but without `limit`. Given one bound, it counts up from 0.

    All three are static. By default the result has the widest of their dtypes.
    """
    start, limit = (0, start) if limit is None else (start, limit)
    given: dict[str, Any] = {"start": start, "limit": limit, "delta": delta}
    if any(map(checks.is_symbolic, given.values())):
        first, last, step = (checks.integer(k, v) for k, v in given.items())
        return jnp.arange(first, last, step, named_dtype("dtype", dtype or np.int32, REAL))
    with computing_now():
        bounds = [_tensor(k, v, None) for k, v in given.items()]
        if dtype is None:
            dtype = max((x.dtype for x in bounds), key=lambda t: (FLOAT.allows(t), t.itemsize))
        wanted = named_dtype("dtype", dtype, REAL)
        # A Python float goes straight to `dtype`, and is not rounded to float32 on the way.
        start, limit, delta = (jnp.asarray(v, wanted) for v in given.values())
    return Range(start, limit, delta)


@public
def linspace(
    start: Tensor, stop: Tensor, num: Ints, name: str | None = None, axis: Ints = 0
) -> Array:
    """`num` evenly spaced values from exactly `start` to exactly `stop`, along a new `axis`.

    The two ends broadcast, and both get a gradient. Integers give floats.
    """
    ends = dtypes.broadcastable(NUMBER, start=start, stop=stop)
    if not dtypes.typed_parts((start, stop)) and FLOAT.allows(ends[0].dtype):
        ends = tuple(x.astype(np.float32) for x in ends)
    first, last = jnp.broadcast_arrays(*map(as_inexact, ends))
    count = checks.integer("num", num, least=0)
    place = per_axis.axis("axis", axis, first.ndim, new=True)
    a, b = widen(first)[None], widen(last)[None]
    i = jax.lax.broadcasted_iota(np.int32, (count, *first.shape), 0)
    steps = jnp.asarray(jax.core.max_dim(count - 1, 1), np.int32)
    inner = a + i.astype(a.dtype) * ((b - a) / steps.astype(a.dtype))
    values = jnp.where(i == 0, a, jnp.where(i == steps, b, inner))
    return jnp.moveaxis(values.astype(first.dtype), 0, place)
