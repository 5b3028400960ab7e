"""Finds the batch and layer norms that Keras, Flax and plain JAX spell out, for the native kernels.

A norm, with any relu, relu6 or silu after it, becomes one call of jgrads' own op. So do its mean
and its variance, which a moving average may read. XLA computes the moments once for all three.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Literal

from jgrads._src.accelerate.terms import Formulas, Term, is_call_of, long_axes, shape_of, whole
from jgrads._src.api.nn import activations
from jgrads._src.arguments.shapes import Axes
from jgrads._src.arguments.window import Shape
from jgrads._src.jaxprs import walk
from jgrads._src.kernels.simd import choice
from jgrads._src.ops.standardize import native_kernel, standardize
from jgrads._src.ops.variance import quick_moments

Array = jax.Array

_ACTIVATIONS = {
    "relu": (jax.nn.relu, activations.relu),
    "relu6": (jax.nn.relu6, activations.relu6),
    "silu": (jax.nn.silu, activations.silu),
}


class _Norm(NamedTuple):
    x: Term
    mean: Term
    variance: Term
    epsilon: float
    scale: Term | None
    offset: Term | None


def _norms(f: Formulas, y: Term) -> Iterator[_Norm]:
    """Each way to read `y` as (x − mean)·gain + offset, or as x·gain + (offset − mean·gain).

    An inner array that is read elsewhere too, as by a backward pass, would still be computed.
    """
    sums = [(a, b) for a, b in f.operands(y, "add") if f.is_used_once(a)]
    for product, shift in [*sums, (y, None)]:
        for left, gain in f.operands(product, "mul"):
            centred = f.operands(left, "sub") if f.is_used_once(left) else ()
            readings = [(x, mean, shift) for x, mean in centred]
            readings += [(left, *rest) for rest in _shifts(f, shift, gain)] if shift else []
            for x, mean, offset in readings:
                for variance, epsilon, scale in _gains(f, gain):
                    yield _Norm(x, mean, variance, epsilon, scale, offset)


def _shifts(f: Formulas, shift: Term, gain: Term) -> Iterator[tuple[Term, Term | None]]:
    """The mean and the offset of −mean·gain + offset."""
    sums: list[tuple[Term, Term | None]] = [(a, b) for a, b in f.operands(shift, "add")]
    for product, offset in [*sums, (shift, None)]:
        for negated, factor in f.operands(product, "mul"):
            if f.are_same(factor, gain):
                yield from ((mean, offset) for (mean,) in f.operands(negated, "neg"))


def _gains(f: Formulas, gain: Term) -> Iterator[tuple[Term, float, Term | None]]:
    """The variance, epsilon and scale of scale / √(variance + epsilon)."""
    products: list[tuple[Term, Term | None]] = [(a, b) for a, b in f.operands(gain, "mul")]
    for inverse, scale in [*products, (gain, None)]:
        for (floor,) in f.operands(inverse, "rsqrt"):
            for variance, epsilon in f.operands(floor, "add"):
                if epsilon.number is not None:
                    yield variance, epsilon.number, scale


def _averaged(f: Formulas, term: Term) -> tuple[Term, Axes] | None:
    """What `term` is the mean of, and over which axes, if it lies along the other ones."""
    for total, count in f.operands(term, "div"):
        if (eqn := f.maker(total)) and eqn.primitive.name == "reduce_sum":
            samples, axes = eqn.invars[0], tuple(sorted(map(int, eqn.params["axes"])))
            is_mean = count.number == math.prod(shape_of(samples)[axis] for axis in axes)
            if is_mean and term.axes == tuple(i for i in long_axes(samples) if i not in axes):
                return whole(samples), axes
    return None


def _is_variance(f: Formulas, term: Term, x: Term, axes: Axes) -> bool:
    """Whether `term` is `jnp.var` of `x`, or Flax's max(0, mean(x²) − mean(x)²)."""
    eqn = f.maker(term)
    if eqn and eqn.primitive.name == "jit" and eqn.invars[:1] == [x.var]:
        keepdims = len(shape_of(eqn.outvars[0])) == len(shape_of(x.var))
        is_var = is_call_of(eqn, functools.partial(jnp.var, axis=axes, keepdims=keepdims))
        return is_var and term.axes == tuple(i for i in x.axes if i not in axes)
    return any(
        floor.number == 0
        # The derivative of `max` asks whether its result equals this operand, to the last bit.
        and f.is_used_once(difference)
        and (squares := _averaged(f, first))
        and squares[1] == axes
        and [x] in f.operands(squares[0], "square")
        and _averaged(f, mean) == (x, axes)
        for floor, difference in f.operands(term, "max")
        for first, second in f.operands(difference, "sub")
        for (mean,) in f.operands(second, "square")
    )


@functools.partial(jax.jit, static_argnames=("axes", "index", "shape"))
def jgrads_moment(x: Array, *, axes: Axes, index: int, shape: Shape) -> Array:
    return quick_moments(x, axes)[index].reshape(shape)


@functools.partial(jax.jit, static_argnames=("axes", "epsilon", "shapes", "activation"))
def jgrads_norm(
    x: Array, *vectors: Array, axes: Axes, epsilon: float, shapes: Any, activation: str | None
) -> Array:
    """`shapes` are those in which the scale and the offset broadcast, or None for one absent."""
    given = iter(vectors)
    scale, offset = (None if shape is None else next(given).reshape(shape) for shape in shapes)
    y = standardize(x, scale, offset, quick_moments(x, axes), jnp.float32(epsilon), axes)
    return _ACTIVATIONS[activation][1](y) if activation else y


def _call_for(eqn: JaxprEqn, jitted: Callable[..., Array], *inputs: Any, **static: Any) -> JaxprEqn:
    """A call of `jitted` that gives the result of `eqn`."""
    (call,) = jax.make_jaxpr(functools.partial(jitted, **static))(*(v.aval for v in inputs)).eqns
    return call.replace(invars=list(inputs), outvars=eqn.outvars, source_info=eqn.source_info)


def _is_plain(var: Any) -> bool:
    """Whether `var` is a float32 array that lies on no mesh."""
    aval = var.aval
    if not isinstance(aval, jax.core.ShapedArray) or aval.dtype != np.float32:
        return False
    return not aval.weak_type and aval.sharding.mesh.empty and choice.is_wanted(aval)


def _activation(eqn: JaxprEqn) -> str | None:
    if len(eqn.invars) != 1 or eqn.primitive.name not in ("custom_jvp_call", "jit"):
        return None
    if not _is_plain(eqn.invars[0]):
        return None
    return next((name for name, (own, _) in _ACTIVATIONS.items() if is_call_of(eqn, own)), None)


def _replacements(f: Formulas, eqn: JaxprEqn) -> list[JaxprEqn]:
    """If `eqn` ends a norm that has a native kernel, the calls for it and for its moments."""
    if len(eqn.outvars) != 1 or not _is_plain(eqn.outvars[0]):
        return []
    activation = _activation(eqn)
    y = whole(eqn.invars[0] if activation else eqn.outvars[0])
    if activation and not f.is_used_once(y):
        return []
    for x, mean, variance, epsilon, *vectors in _norms(f, y):
        samples, axes = _averaged(f, mean) or (None, ())
        given = [v.var for v in vectors if v]
        if samples != x or x.var.aval != y.var.aval or not all(map(_is_plain, given)):
            continue
        shape = shape_of(x.var)
        shapes = tuple(
            v and tuple(n if i in v.axes else 1 for i, n in enumerate(shape)) for v in vectors
        )
        if not _is_variance(f, variance, x, axes) or not native_kernel(shape, axes, *shapes):
            continue
        static = {"epsilon": epsilon, "shapes": shapes, "activation": activation}
        calls = [_call_for(eqn, jgrads_norm, x.var, *given, axes=axes, **static)]
        for index, maker in (0, f.maker(mean)), (2, f.maker(variance)):
            assert maker is not None
            own = {"index": index, "shape": shape_of(maker.outvars[0])}
            calls.append(_call_for(maker, jgrads_moment, x.var, axes=axes, **own))
        return calls
    return []


def fused(program: walk.Program) -> list[JaxprEqn]:
    """The equations of `program`, with its norms replaced if it is traced for native kernels."""
    has_norms = any(eqn.primitive.name == "rsqrt" for eqn in program.eqns)
    if not has_norms or jax.default_backend() != "cpu":
        return program.eqns
    formulas = Formulas(program)
    calls = {new.outvars[0]: new for eqn in program.eqns for new in _replacements(formulas, eqn)}
    if not calls:
        return program.eqns
    # The steps that the calls stand for are dropped, or an eager call would still run them.
    kept, needed = [], {v for v in walk.opened(program)[0].outvars if not isinstance(v, Literal)}
    for eqn in reversed(program.eqns):
        if eqn.effects or needed.intersection(eqn.outvars):
            kept.append(calls.get(eqn.outvars[0], eqn) if eqn.outvars else eqn)
            needed.update(v for v in kept[-1].invars if not isinstance(v, Literal))
    return kept[::-1]
