"""Moments, and the batch, layer and group norms that are built on them."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from jgrads._src.arguments.shapes import Axes
from jgrads._src.importer.model import Node, Ref
from jgrads._src.importer.patterns.fusions import FUSED, is_wide, spelled
from jgrads._src.importer.patterns.matching import (
    Constant,
    Input,
    Match,
    Op,
    Pattern,
    Scope,
    add,
    mul,
    scalar,
    sub,
)
from jgrads._src.ops import batch_norm
from jgrads._src.ops.standardize import or_neutral, standardize
from jgrads._src.ops.unary import Square
from jgrads._src.ops.variance import quick_moments

Array = jax.Array
_X = Input("x")


def _mean(of: Pattern, name: str = "") -> Op:
    axes = Constant("axes", lambda v: v.dtype.kind == "i" and v.ndim <= 1)
    return Op("Mean", of, axes, name=name, test=lambda n: n.attrs.get("keep_dims") is True)


_MEAN = _mean(_X, "first")
_SHIFTED = sub(_X, Op("StopGradient", _MEAN))


class _Moments(NamedTuple):
    """What a norm needs of its input's own moments. The variance in the graph has `drift` added."""

    samples: Any
    axes: Axes
    values: tuple[Array, Array, Array]
    drift: Array | None


_BIASED = Op(
    "BiasAdd",
    Input("unbiased"),
    Input("bias"),
    test=lambda node: node.attrs.get("data_format", "NHWC") == "NHWC",
)


def _with_bias(scope: Scope, match: Match) -> Match:
    found = next(_BIASED.matches(scope, match.named["x"], Match()), Match())
    return Match(match.named | found.named, match.nodes)


@spelled(
    Op("Maximum", sub(_mean(Op("Square", _SHIFTED)), Op("Square", _mean(_SHIFTED))), 0),
    _mean(Op("SquaredDifference", _X, Op("StopGradient", _MEAN, name="stop") | _MEAN)),
    _mean(Op("Square", sub(_X, _MEAN))),
    then=_with_bias,
)
def moments(
    x: Any, axes: np.ndarray, stop: Node | None = None, unbiased: Any = None, bias: Any = None
) -> list[Any] | None:
    if not is_wide(x) or 0 in x.shape or not all(-x.ndim <= i < x.ndim for i in axes.flat):
        return None
    summed = tuple(sorted({int(i) % x.ndim for i in axes.flat}))
    if not summed or len(summed) != axes.size:
        return None
    # A channel's bias moves only its mean, so a batch norm needs no pass to add it, nor to find its
    # gradient, which is 0.
    skips_bias = is_wide(x, unbiased, bias) and x.ndim - 1 not in summed
    samples, drift = unbiased if skips_bias else x, None
    mean, _, variance = values = quick_moments(samples, summed)
    if skips_bias:
        mean = lax.add(mean, lax.expand_dims(bias, range(x.ndim - 1)))
    # Older releases square the distances from a mean that has no gradient. That adds a term which
    # is 0, as is its derivative, and which shows from the second derivative on. The same term
    # passes on the NaN that a bias that is not finite would have made.
    if stop or skips_bias:
        fixed = lax.stop_gradient(mean)
        drift = Square(mean - fixed) if stop else lax.sub(fixed, fixed)
        variance = lax.add(variance, drift)
    return [mean, variance, _Moments(samples, summed, values, drift)]


def _with_own_moments(scope: Scope, match: Match) -> Match:
    """Names the output `own` of `moments`, if the mean and variance are its others, reshaped."""
    mean, variance = (
        scope.behind(match.named[name], ["Squeeze", "Reshape"])[0] for name in ("mean", "variance")
    )
    node = scope.ordinary(mean)
    if not node or node.op != FUSED or node.attrs.get("kernel") != moments.__name__:
        return match
    if variance != Ref(node.name, 1) or node.inputs[:1] != (match.named["x"],):
        return match
    return next(match.naming("own", Ref(node.name, 2)))


def _norms(gain: Pattern) -> list[Op]:
    mean = Input("mean")
    shift = sub(Input("offset"), mul(mean, gain)) | mul(Op("Neg", mean), gain)
    return [add(mul(_X, gain), shift), mul(sub(_X, mean), gain)]


_INVERSE = Op("Rsqrt", add(Input("variance"), scalar("epsilon")))


@spelled(*_norms(mul(_INVERSE, Input("scale"))), *_norms(_INVERSE), then=_with_own_moments)
def norm(
    x: Any,
    mean: Any,
    variance: Any,
    epsilon: np.ndarray,
    scale: Any = None,
    offset: Any = None,
    own: _Moments | None = None,
) -> Array | None:
    given = [v for v in (mean, variance, scale, offset) if v is not None]
    if not is_wide(x, epsilon, *given) or 0 in x.shape or not all(_fits(v, x) for v in given):
        return None
    if own is None:
        return _by_given_moments(x, scale, offset, mean, variance, epsilon)
    shape = own.values[0].shape
    if _aligned(mean, x) != shape or _aligned(variance, x) != shape:
        return None
    floor: Any = epsilon if own.drift is None else epsilon + own.drift
    return standardize(own.samples, scale, offset, own.values, floor, own.axes)


@spelled(add(mul(Input("old"), scalar("kept")), mul(Input("new"), scalar("taken"))))
def moving_average(old: Any, new: Any, kept: np.ndarray, taken: np.ndarray) -> Array | None:
    """Every batch norm has two. JAX's own arithmetic is quicker to trace than three ops."""
    if not is_wide(old, new, kept, taken) or old.shape != new.shape:
        return None
    if not np.isfinite([kept, taken]).all():
        return None
    return lax.add(lax.mul(old, kept), lax.mul(new, taken))


def _by_given_moments(x: Any, *operands: Any) -> Array | None:
    """The kernel takes vectors that all lie along one axis."""
    *vectors, epsilon = operands
    shape, *others = {_aligned(v, x) for v in vectors if v is not None}
    axes = [axis for axis, n in enumerate(shape) if n != 1]
    if others or len(axes) != 1:
        return None
    flat: list[Any] = [v if v is None else v.ravel() for v in vectors]
    scale, offset, *statistics = flat
    affine = or_neutral(scale, offset, (shape[axes[0]],), x)
    return batch_norm.normalize(x, *affine, *statistics, epsilon, axis=axes[0])


def _aligned(v: Any, x: Any) -> tuple[int, ...]:
    return (1,) * (x.ndim - v.ndim) + v.shape


def _fits(v: Any, x: Any) -> bool:
    """Whether `v` broadcasts to the shape of `x`."""
    pairs = zip(_aligned(v, x), x.shape, strict=False)
    return v.ndim <= x.ndim and all(m in (1, n) for m, n in pairs)
