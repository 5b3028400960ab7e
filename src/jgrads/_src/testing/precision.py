"""Runs a function's program in double precision, whatever dtypes it was written for.

Calling the function on float64 arguments would not do. It may close over float32 arrays, cast its
input, or draw other random numbers once x64 is on. So it is traced as the caller runs it, and the
traced program is replayed with every float widened.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core

from jgrads._src.testing.numerics import (
    as_double,
    coarsest,
    distance,
    double,
    epsilon,
    is_inexact,
    largest,
)

Flat = Callable[[Sequence[Any]], list[Any]]
"""A function from a list of arrays to a list of arrays."""

# Primitives that only call a program, and the parameter that holds it.
_CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "checkpoint": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
# Primitives whose meaning is tied to their dtype. They run as they were traced.
_FIXED = {
    "bitcast_convert_type",
    "ffi_call",
    "io_callback",
    "nextafter",
    "pallas_call",
    "pure_callback",
    "reduce_precision",
}


@dataclass(frozen=True)
class Evaluator:
    """A function of NumPy arrays in double precision, computed as exactly as can be arranged.

    arithmetic: the dtype in which most of it runs.
    bottleneck: the coarsest dtype that any value may pass through.
    """

    run: Flat
    arithmetic: np.dtype
    bottleneck: np.dtype


class Function:
    """A function at the point `xs`. It is traced once, and compiled if that can be done."""

    def __init__(self, flat: Flat, xs: Sequence[Any]) -> None:
        self._flat, self._xs, self._run = flat, xs, flat
        compiled = jax.jit(flat)
        try:
            self._program, self._run = compiled.trace(list(xs)).jaxpr, compiled
        except Exception:  # it needs concrete values; a real fault shows when it is given them
            self._program = None

    def __call__(self, xs: Sequence[Any]) -> list[Any]:
        return self._run(list(xs))

    @functools.cached_property
    def gradient(self) -> "Function":
        """The gradient, as a function of the arguments and then a cotangent for each output."""
        n = len(self._xs)

        def gradient(both: Sequence[Any]) -> list[Any]:
            ys, pullback = jax.vjp(self._flat, list(both[:n]))
            return pullback([g.astype(y.dtype) for g, y in zip(both[n:], ys, strict=True)])[0]

        ones = [jax.device_put(np.ones(y.shape, y.dtype)) for y in self(self._xs)]
        return Function(gradient, [*self._xs, *ones])

    @functools.cached_property
    def dtype(self) -> np.dtype:
        """The coarsest floating-point dtype that it takes, or computes in."""
        if self._program is None:
            values = self(self._xs)
        else:
            values = [v.aval for eqn in _equations(self._program) for v in eqn.outvars]
        return coarsest(v.dtype for v in (*self._xs, *values) if is_inexact(v))

    @functools.cached_property
    def in_double(self) -> Evaluator | None:
        """The function in float64, or None if it cannot be traced or replayed."""
        if self._program is None:
            return None
        compiled = jax.jit(functools.partial(_replay, self._program))

        def run(xs: Sequence[Any]) -> list[np.ndarray]:
            with jax.enable_x64(True):
                return [np.asarray(y) for y in compiled(*map(as_double, xs))]

        try:
            run(self._xs)
        except Exception:  # a primitive without a float64 form may refuse in any way
            return None
        fixed = (eqn for eqn in _equations(self._program) if eqn.primitive.name in _FIXED)
        avals = (v.aval for eqn in fixed for v in eqn.invars)
        bottleneck = coarsest(aval.dtype for aval in avals if is_inexact(aval))
        if bottleneck != np.float64 and not self._survives_rounding(run):
            return None
        return Evaluator(run, np.dtype(np.float64), bottleneck)

    def _survives_rounding(self, run: Flat) -> bool:
        """Whether the replay is still this function, at a point that only float64 can hold.

        It is not if, say, it tests a value for equality with one that went through a bitcast.
        """
        nearby = [as_double(x) * (1 + 1e-10) for x in self._xs]
        pairs = zip(run(nearby), map(as_double, self(self._xs)), strict=True)
        return all(
            (distance(a, b) <= epsilon(self.dtype) ** 0.5 * largest(b)).all() for a, b in pairs
        )

    @property
    def as_written(self) -> Evaluator:
        """The function in its own precision."""

        def run(moved: Sequence[Any]) -> list[np.ndarray]:
            pairs = zip(moved, self._xs, strict=True)
            return [*map(as_double, self([jax.device_put(m.astype(x.dtype)) for m, x in pairs]))]

        return Evaluator(run, self.dtype, self.dtype)


def _is_program(value: Any) -> bool:
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def _equations(program: Any) -> Iterator[Any]:
    for eqn in program.eqns:
        yield eqn
        for value in eqn.params.values():
            for inner in filter(_is_program, value if isinstance(value, tuple) else (value,)):
                yield from _equations(inner)


def _convert(x: Any, dtype: Any) -> Any:
    return lax.convert_element_type(x, dtype) if is_inexact(x) and x.dtype != dtype else x


def _widen(x: Any) -> Any:
    return _convert(x, double(x.dtype)) if is_inexact(x) else x


def _replay(program: Any, *args: Any) -> list[Any]:
    closed = isinstance(program, core.ClosedJaxpr)
    jaxpr, consts = (program.jaxpr, program.consts) if closed else (program, ())
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*consts, *args), strict=True))

    def read(v: Any) -> Any:
        if isinstance(v, core.Literal):
            return np.asarray(v.val, double(v.aval.dtype))  # type: ignore[attr-defined]
        return _widen(values[v])

    for eqn in jaxpr.eqns:
        values.update(zip(eqn.outvars, _apply(eqn, [read(v) for v in eqn.invars]), strict=True))
    return [read(v) for v in jaxpr.outvars]


def _apply(eqn: Any, args: list[Any]) -> Sequence[Any]:
    name, params = eqn.primitive.name, eqn.params
    if name in _CALLS:
        return _replay(params[_CALLS[name]], *args)
    if name in _FIXED:
        args = [_convert(x, v.aval.dtype) for x, v in zip(args, eqn.invars, strict=True)]
    else:
        params = {key: _widen_parameter(value) for key, value in params.items()}
    result = eqn.primitive.bind(*args, **params)
    return result if eqn.primitive.multiple_results else [result]


def _widen_parameter(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return double(value)
    if isinstance(value, tuple) and any(map(_is_program, value)):
        return getattr(value, "_make", tuple)(map(_widen_parameter, value))
    if not _is_program(value):
        return value
    closed = isinstance(value, core.ClosedJaxpr)
    avals: list[Any] = [v.aval for v in (value.jaxpr if closed else value).invars]
    specs = [jax.ShapeDtypeStruct(a.shape, double(a.dtype)) for a in avals]
    program = jax.make_jaxpr(functools.partial(_replay, value))(*specs)
    return program if closed else program.jaxpr
