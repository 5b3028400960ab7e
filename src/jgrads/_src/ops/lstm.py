"""LSTMs: a whole sequence in one op."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, ids
from jgrads._src.arguments.dtypes import FLOAT, Tensor, coefficient, operands, widen
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import in_range
from jgrads._src.arguments.sharding import can_collapse
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels.simd import choice
from jgrads._src.kernels.simd import lstm as native
from jgrads._src.ops.trigonometry import Sigmoid, Tanh

Array = jax.Array


class Steps(NamedTuple):
    i: Array
    cs: Array
    f: Array
    o: Array
    ci: Array
    co: Array
    h: Array


class _Cell(NamedTuple):
    """An LSTM's attributes. `layout` orders the blocks of its weights, with c for `ci`."""

    layout: str
    forget_bias: Any
    clip: Any

    def step(self, z: Array, cs: Array, *peepholes: Array) -> Steps:
        """The outputs for z = [x, h] @ w + b and the last cell state, with any leading axes."""
        parts = dict(zip(self.layout, jnp.split(z, 4, axis=-1), strict=True))
        weights = dict(zip("ifo", peepholes, strict=False))

        def gate(name: str, cs: Array, bias: float = 0) -> Array:
            seen = cs * jnp.broadcast_to(weights[name], cs.shape) if weights else 0
            return Sigmoid(parts[name] + bias + seen)

        i, f, ci = gate("i", cs), gate("f", cs, self.forget_bias), Tanh(parts["c"])
        cs = i * ci + f * cs
        cs = jnp.where(cs > self.clip, self.clip, jnp.where(cs < -self.clip, -self.clip, cs))
        o, co = gate("o", cs), Tanh(cs)
        return Steps(i, cs, f, o, ci, co, o * co)


def _before(first: Array, states: Array) -> Array:
    """The state that each step started from."""
    return jnp.concatenate([first[None], states])[:-1]


@differentiable
def _recurrence(
    drive: Array,
    cs: Array,
    h: Array,
    w: Array,
    bias: Array,
    clip: Array,
    *peepholes: Array,
    layout: str,
) -> tuple[Array, Array, Array]:
    """Each step's z = drive + h @ w, and its new cs and h.

    The rule takes the gates' slopes from z, since a saturated gate has lost them.
    """

    def step(state: tuple[Array, Array], drive: Array) -> tuple[Any, Any]:
        z = drive + state[1] @ w
        new = _Cell(layout, bias, clip).step(z, state[0], *peepholes)
        return (new.cs, new.h), (z, new.cs, new.h)

    return lax.scan(step, (cs, h), drive)[1]


@_recurrence.gradient
def _recurrence_gradient(
    g: Any,
    y: Any,
    _drive: Unsaved,
    cs: Array,
    h: Array,
    w: Array,
    bias: Array,
    clip: Array,
    *peepholes: Array,
    layout: str,
) -> list[Any]:
    def advance(*inputs: Array) -> tuple[Array, Array]:
        new = _Cell(layout, bias, clip).step(*inputs)
        return new.cs, new.h

    def step(later: Any, now: Any) -> tuple[Any, Array]:
        (d_cs, d_h, *totals), (z, cs, (g_z, g_cs, g_h)) = later, now
        pullback = jax.vjp(advance, z, cs, *peepholes)[1]
        d_z, d_cs, *terms = pullback((_plus(d_cs, g_cs), _plus(d_h, g_h)))
        d_z = _plus(d_z, g_z)
        return [d_cs, d_z @ w.T, *map(jnp.add, totals, terms)], d_z

    zs, cs_after, h_after = y
    zeros = [jnp.zeros_like(x) for x in (cs, h, *peepholes)]
    (d_cs, d_h, *totals), d_z = lax.scan(step, zeros, (zs, _before(cs, cs_after), g), reverse=True)
    d_w = partial(_weight_gradient, h, h_after, d_z)
    return [d_z, d_cs, d_h, d_w, None, None, *totals]


@differentiable
def plain_recurrence(
    drive: Array, cs: Array, h: Array, w: Array, *keep: Array
) -> tuple[Array, Array, Array]:
    """Keras's LSTM, for the layer: each step's four gates, and its new cs and h.

    `keep` is (steps, batch), if it is given. Where it is 0, the states stay as they are.
    The rule takes the slopes from the saved gates, as Keras does, and so computes no gate twice.
    """
    suits = partial(native.suits, drive)
    return choice.either(native.forward, _plain_steps, drive, cs, h, w, *keep, suits=suits)


def _where_kept(keep: Sequence[Array], new: Any, old: Any) -> Array:
    return jnp.where(keep[0][:, None] > 0, new, old) if keep else new


def _plain_steps(drive: Array, cs: Array, h: Array, w: Array, *keep: Array) -> Any:
    def step(state: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[Any, Any]:
        drive, *keep = now
        i, f, ci, o = jnp.split(drive + state[1] @ w, 4, -1)
        gates = jnp.concatenate([Sigmoid(i), Sigmoid(f), Tanh(ci), Sigmoid(o)], -1)
        gates = lax.optimization_barrier(gates)  # or XLA computes them again for each result
        i, f, ci, o = jnp.split(gates, 4, -1)
        cs = f * state[0] + i * ci
        new = tuple(map(partial(_where_kept, keep), (cs, o * Tanh(cs)), state))
        return new, (gates, *new)

    return lax.scan(step, (cs, h), (drive, *keep))[1]


@plain_recurrence.gradient
def _plain_recurrence_gradient(
    g: Any, y: Any, _drive: Unsaved, cs: Array, h: Array, w: Array, *keep: Array
) -> list[Any]:
    gates, cs_after, h_after = y
    given = [jnp.zeros_like(cs_after) if v is None else v for v in g[1:]]
    xs = *given, gates, cs_after, cs, w, *keep
    if g[0] is None:
        suits, like = partial(native.suits, gates), (gates, cs, h)
        d_z, d_cs, d_h = choice.either(native.backward, _steps_back, *xs, suits=suits, like=like)
    else:  # only a higher derivative reads the gates
        d_z, d_cs, d_h = _steps_back(*xs, g_gates=g[0])
    d_w = partial(_weight_gradient, h, h_after, d_z)
    return [d_z, d_cs, d_h, d_w, *(None for _ in keep)]


def _weight_gradient(h: Array, h_after: Array, d_z: Array) -> Array:
    before = _before(h, h_after)
    if not can_collapse(d_z):
        return jnp.einsum("tbh,tbz->hz", before, d_z)
    return lax.collapse(before, 0, 2).T @ lax.collapse(d_z, 0, 2)  # one long matrix is quicker


def _steps_back(
    g_cs: Array,
    g_h: Array,
    gates: Array,
    cs_after: Array,
    cs: Array,
    w: Array,
    *keep: Array,
    g_gates: Array | None = None,
) -> tuple[Array, Array, Array]:
    transposed = lax.optimization_barrier(w.T)  # once, and not in every step

    def step(later: tuple[Array, Array], now: Any) -> tuple[Any, Array]:
        gates, before, after, g_gates, g_cs, g_h, *keep = now
        (i, f, ci, o), co = jnp.split(gates, 4, -1), Tanh(after)
        to_cs, d_h = later[0] + g_cs, later[1] + g_h
        d_cs = to_cs + d_h * o * (1 - co * co)
        d_gates = jnp.concatenate([d_cs * ci, d_cs * before, d_cs * i, d_h * co], -1)
        slopes = jnp.concatenate([i * (1 - i), f * (1 - f), 1 - ci * ci, o * (1 - o)], -1)
        d_z = _where_kept(keep, d_gates * slopes, 0)
        d_z = d_z if g_gates is None else d_z + g_gates * slopes
        passed = _where_kept(keep, 0, d_h) if keep else None
        return (_where_kept(keep, d_cs * f, to_cs), _plus(d_z @ transposed, passed)), d_z

    steps = gates, _before(cs, cs_after), cs_after, g_gates, g_cs, g_h, *keep
    (d_cs, d_h), d_z = lax.scan(step, (jnp.zeros_like(cs),) * 2, steps, reverse=True)
    return d_z, d_cs, d_h


def _plus(x: Array, g: Array | None) -> Array:
    return x if g is None else x + g


def _check_shapes(x: Array, **others: Array) -> None:
    checks.rank("x", x, 3)
    checks.rank("cs_prev", others["cs_prev"], 2)
    (_, batch, features), size = x.shape, others["cs_prev"].shape[1]
    expected = {
        ("cs_prev", "h_prev"): ([batch, size], "batch, cells"),
        ("w",): ([features + size, 4 * size], "inputs + cells, 4·cells"),
        ("wci", "wcf", "wco"): ([size], "one for each cell"),
        ("b",): ([4 * size], "4·cells"),
    }
    for arguments, (shape, why) in expected.items():
        for argument in arguments:
            checks.shape(argument, others[argument], shape, why)


def _lstm(seq_len_max: Tensor, use_peephole: bool, cell: _Cell, **tensors: Tensor) -> Steps:
    arrays = operands(FLOAT, **tensors)
    _check_shapes(**dict(zip(tensors, arrays, strict=True)))
    x, cs, h, w, wci, wcf, wco, b = map(widen, arrays)
    peepholes = (wci, wcf, wco) if checks.flag("use_peephole", use_peephole) else ()
    steps, _, features = x.shape
    length: Any = ids.read("seq_len_max", seq_len_max)
    checks.rank("seq_len_max", length, 0)
    checks.data("seq_len_max", length, lambda v: in_range(v, steps + 1), f"lie in [0, {steps}]")

    def up_to_length(y: Array) -> Array:
        if not checks.is_traced(length) and length.item() == steps:
            return y
        used = jnp.arange(steps, dtype=np.int32)[:, None, None] < length.astype(np.int32)
        valid = in_range(length, steps + 1)
        return jnp.where(used & valid, y, jnp.where(valid, 0, np.nan).astype(y.dtype))

    drive = up_to_length(x) @ w[:features] + b[None, None]
    limits = [coefficient(v, x) for v in (cell.forget_bias, cell.clip if cell.clip > 0 else np.inf)]
    cell = _Cell(cell.layout, *limits)
    zs, cs_after, h_after = _recurrence(
        drive, cs, h, w[features:], *limits, *peepholes, layout=cell.layout
    )
    # The gates need no loop, and cost nothing under `jit` unless they are used.
    outputs = cell.step(zs, _before(cs, cs_after), *peepholes)._replace(cs=cs_after, h=h_after)
    return Steps(*(up_to_length(y).astype(arrays[0].dtype) for y in outputs))


@op
def BlockLSTM(
    seq_len_max: Tensor,
    x: Tensor,
    cs_prev: Tensor,
    h_prev: Tensor,
    w: Tensor,
    wci: Tensor,
    wcf: Tensor,
    wco: Tensor,
    b: Tensor,
    forget_bias: float = 1,
    cell_clip: float = 3,
    use_peephole: bool = False,
    name: str | None = None,
) -> Steps:
    """An LSTM over `x`, (steps, batch, inputs), from the states `cs_prev` and `h_prev`.

    Each output is (steps, batch, cells). One step is:

        zi, zc, zf, zo = split([x, h] @ w + b, 4)
        i = sigmoid(zi + wci·cs)
        f = sigmoid(zf + wcf·cs + forget_bias)
        ci = tanh(zc)
        cs = clip(i·ci + f·cs, −cell_clip, cell_clip)
        o = sigmoid(zo + wco·cs)
        co = tanh(cs)
        h = o·co

    `wci`, `wcf` and `wco` count only with `use_peephole`, and `cell_clip` only if it is positive.
    Half precision is computed in float32. From step `seq_len_max` on, every output is 0 and `x` may
    hold anything, but those steps take time too. A `seq_len_max` that is out of range is an error.
    Unchecked, it makes every output NaN.

    Gradient: Backpropagation through time, from all seven outputs. A clipped cell passes none.

    Kinks: A cell that is exactly at ±`cell_clip` is not clipped.
    """
    bias, clip = checks.number("forget_bias", forget_bias), checks.number("cell_clip", cell_clip)
    weights = {"w": w, "wci": wci, "wcf": wcf, "wco": wco, "b": b}
    cell = _Cell("icfo", bias, clip)
    return _lstm(seq_len_max, use_peephole, cell, x=x, cs_prev=cs_prev, h_prev=h_prev, **weights)


@op
def BlockLSTMV2(
    seq_len_max: Tensor,
    x: Tensor,
    cs_prev: Tensor,
    h_prev: Tensor,
    w: Tensor,
    wci: Tensor,
    wcf: Tensor,
    wco: Tensor,
    b: Tensor,
    cell_clip: float = 0,
    use_peephole: bool = False,
    name: str | None = None,
) -> Steps:
    """`BlockLSTM` with no forget bias, and with `w` and `b` in Keras's order: zi, zf, zc, zo.

    Gradient: That of `BlockLSTM`.
    """
    weights = {"w": w, "wci": wci, "wcf": wcf, "wco": wco, "b": b}
    cell = _Cell("ifco", 0, checks.number("cell_clip", cell_clip))
    return _lstm(seq_len_max, use_peephole, cell, x=x, cs_prev=cs_prev, h_prev=h_prev, **weights)
