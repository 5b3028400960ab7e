"""Runs a traced program with every float widened to double precision.

Calling the function on float64 arguments would not do. It may close over float32 arrays, cast its
input, or draw other random numbers once x64 is on. So it is traced as the caller runs it, and the
traced program is replayed.

Calls are inlined and `stop_gradient` is left out. The replay thus has no custom gradient rules,
and JAX differentiates it one primitive at a time.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core

from jgrads._src.jaxprs import walk
from jgrads._src.testing.numerics import double, is_inexact
from jgrads._src.testing.programs import Trace

FIXED = {
    "bitcast_convert_type",
    "ffi_call",
    "io_callback",
    "nextafter",
    "pallas_call",
    "pure_callback",
    "reduce_precision",
}
"""Primitives whose meaning is tied to their dtype. They run as they were traced."""


def replay(trace: Trace, consts: Sequence[Any], xs: Sequence[Any]) -> list[Any]:
    """The outputs of `trace` in double precision. It needs x64 to be on."""
    return _run(trace, trace.jaxpr, *xs, consts=consts)


def _convert(x: Any, dtype: Any) -> Any:
    return lax.convert_element_type(x, dtype) if is_inexact(x) and x.dtype != dtype else x


def _widen(x: Any) -> Any:
    return _convert(x, double(x.dtype)) if is_inexact(x) else x


def _literal(v: Any) -> np.ndarray:
    return np.asarray(v.val, double(v.aval.dtype))


def _run(trace: Trace, program: walk.Program, *args: Any, consts: Any = None) -> list[Any]:
    apply = functools.partial(_apply, trace)
    return [*map(_widen, walk.evaluate(program, args, apply, _literal, consts))]


def _apply(trace: Trace, eqn: Any, operands: list[Any]) -> Sequence[Any]:
    args = [*map(_widen, operands)]
    if (inner := trace.called(eqn)) is not None:
        return _run(trace, inner, *args)
    if eqn.primitive.name == "stop_gradient":
        return args
    if eqn.primitive.name in FIXED:
        args = [_convert(x, v.aval.dtype) for x, v in zip(args, eqn.invars, strict=True)]
        return walk.bind(eqn, args, eqn.params)
    params = walk.with_programs(eqn.params, functools.partial(_widen_program, trace))
    dtypes = {key: double(v) for key, v in params.items() if isinstance(v, np.dtype)}
    return walk.bind(eqn, args, params | dtypes)


def _widen_program(trace: Trace, value: walk.Program) -> walk.Program:
    avals = [v.aval for v in walk.opened(value)[0].invars]
    specs = [jax.ShapeDtypeStruct(a.shape, double(a.dtype)) for a in avals]
    program = jax.make_jaxpr(functools.partial(_run, trace, value))(*specs)
    return program if isinstance(value, core.ClosedJaxpr) else program.jaxpr
