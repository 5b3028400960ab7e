"""Reshaping, reordering and repeating, with the signatures of TensorFlow's top level."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.tensors.creation import refuse_layout
from jgrads._src.arguments import checks, errors, ids, per_axis
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.public import alias, public
from jgrads._src.kernels import segments
from jgrads._src.ops.gather import gather_rows
from jgrads._src.ops.reordering import ReverseSequence, ReverseV2, Roll
from jgrads._src.ops.shaping import (
    BroadcastTo,
    ConjugateTranspose,
    ExpandDims,
    Fill,
    Reshape,
    Squeeze,
    Tile,
    Transpose,
)

Array = jax.Array

reshape = alias("reshape", Reshape)
expand_dims = alias("expand_dims", ExpandDims)
tile = alias("tile", Tile)
broadcast_to = alias("broadcast_to", BroadcastTo)
reverse = alias("reverse", ReverseV2)
roll = alias("roll", Roll)


@public
def squeeze(input: Tensor, axis: Ints | None = None, name: str | None = None) -> Array:
    """`input` without the axes in `axis`, which have length 1. By default, all such axes go."""
    return Squeeze(input, () if axis is None else axis)


@public
def transpose(
    a: Tensor, perm: Ints | None = None, conjugate: bool = False, name: str | None = "transpose"
) -> Array:
    """Axis i of the result is axis perm[i] of `a`. By default, the axes' order is reversed."""
    (x,) = operands(ANY, a=a)
    permute = ConjugateTranspose if checks.flag("conjugate", conjugate) else Transpose
    return permute(x, range(x.ndim)[::-1] if perm is None else perm)


@public
def fill(dims: Ints, value: Tensor, name: str | None = None, layout: None = None) -> Array:
    """An array of shape `dims` that holds the scalar `value`, which may be traced, throughout."""
    refuse_layout(layout)
    return Fill(dims, value)


@public
def reverse_sequence(
    input: Tensor,
    seq_lengths: Tensor,
    seq_axis: Ints | None = None,
    batch_axis: Ints | None = None,
    name: str | None = None,
) -> Array:
    """Reverses the first seq_lengths[i] elements along `seq_axis`, for each i along `batch_axis`.

    `seq_axis` must be given, and `batch_axis` is 0 by default.
    """
    if seq_axis is None:
        raise errors.type_error("seq_axis", "be given", None)
    with errors.renaming(seq_dim="seq_axis", batch_dim="batch_axis"):
        return ReverseSequence(
            input, seq_lengths, seq_axis, 0 if batch_axis is None else batch_axis
        )


@public
def repeat(
    input: Tensor,
    repeats: Tensor,
    axis: Ints | None = None,
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """Repeats element i along `axis` repeats[i] times. With no axis, `input` is flattened first.

    A single count serves every element. Traced counts need `size`, the result's length along the
    axis, to which it is padded with zeros. Too small a `size` is an error.
    """
    (x,) = operands(ANY, input=input)
    x = x.ravel() if axis is None else jnp.atleast_1d(x)
    axis = per_axis.axis("axis", 0 if axis is None else axis, x.ndim)
    if size is None:
        ids.require_concrete("size", "repeats", repeats)
        if np.shape(repeats) in ((), (1,)):
            return _repeat_evenly(x, axis, repeats)
    sources = _sources(ids.read("repeats", repeats), x.shape[axis], size)
    return jnp.moveaxis(gather_rows(jnp.moveaxis(x, axis, 0), sources, strict=False), 0, axis)


def _repeat_evenly(x: Array, axis: int, repeats: Any) -> Array:
    (count,) = checks.integers("repeats", repeats, least=0)
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = BroadcastTo(ExpandDims(x, axis + 1), (*before, n, count, *after))
    return Reshape(copies, (*before, n * count, *after))


def _sources(counts: Any, n: int, size: Ints | None) -> Any:
    """Which of `n` elements each one of the result repeats, or −1 for padding."""
    if counts.shape not in ((), (1,), (n,)):
        need = f"be a scalar or have shape {(n,)} (a count for each element along `axis`)"
        raise errors.value_error("repeats", need, f"shape {counts.shape}")
    checks.data("repeats", counts, lambda v: v >= 0, "be at least 0")
    if size is None:
        return np.repeat(np.arange(n, dtype=np.int32), counts.astype(np.int64))
    size = checks.integer("size", size, least=0)
    with checks.at_once(counts):
        ends = jnp.broadcast_to(
            jnp.clip(jnp.asarray(counts).astype(int), 0, size + 1), (n,)
        ).cumsum()
    checks.no_loss("repeats", ends, lambda v: v <= size, f"add up to at most {size} (`size`)")
    # Each element that has ended by a position moves that position's source one on.
    passed = segments.sizes(ends, size).cumsum(dtype=np.int32)
    return jnp.where(passed < n, passed, -1)


@public
def meshgrid(*args: Tensor, **kwargs: str | None) -> list[Array]:
    """A list with each of `args`, flattened, along its own axis of a grid that they all span.

    Argument i runs along axis i if `indexing="ij"`. With the default, "xy", the first two change
    places. The only other keyword is `name`.
    """
    if unknown := sorted(kwargs.keys() - {"indexing", "name"}):
        raise errors.type_error("kwargs", "hold only `indexing` and `name`", unknown)
    axes = list(range(len(args)))
    if checks.choice("indexing", kwargs.get("indexing") or "xy", ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    xs = operands(ANY, **{f"args[{i}]": x for i, x in enumerate(args)}) if args else ()
    shape = [xs[i].size for i in axes]
    return [
        BroadcastTo(Reshape(x, [x.size, *[1] * (len(xs) - 1 - axis)]), shape)
        for x, axis in zip(xs, axes, strict=True)
    ]


@public
def broadcast_dynamic_shape(shape_x: Ints, shape_y: Ints) -> np.ndarray:
    """The shape that two shapes broadcast to, as a NumPy vector, which stays static under `jit`."""
    x, y = (
        per_axis.vector("shape_x", shape_x, least=0),
        per_axis.vector("shape_y", shape_y, least=0),
    )
    try:
        shape = jnp.broadcast_shapes(x, y)
    except ValueError:
        raise errors.value_error("shape_y", f"broadcast with `shape_x`, {x}", y) from None
    is_wide = any(getattr(given, "dtype", None) == np.int64 for given in (shape_x, shape_y))
    return per_axis.static(shape, np.int64 if is_wide else np.int32)
