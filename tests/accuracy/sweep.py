"""Measures a library's relative errors against an op's exact values."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np

from jgrads import raw_ops
from tests.accuracy.points import line

AIM = {np.float32: 1e-5, np.float64: 1e-11}
DIGITS = 30
ROOT_RADIUS = 0.03


@dataclass(frozen=True, eq=False)
class Subject:
    """An op under the sweep.

    exact: mpmath functions for "value" and for each input that has a derivative, in order.
    points: a sampler from `points.py`.
    jax: the function that a JAX user would call, if there is one.
    roots: the quantities that have roots at which a difference cancels. Points within
        `ROOT_RADIUS` of such a root, along the last input, do not count.
    inputs: the op's parameter names.
    """

    op: str
    exact: dict[str, Callable]
    points: Callable
    jax: Callable | None = None
    roots: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ("x",)


def unary(op, value, slope, sampler=None, jax=None, roots=()):
    return Subject(op, {"value": value, "x": slope}, sampler or line(), jax, roots)


@dataclass(frozen=True)
class Worst:
    """The largest error, where it arose, and the true value there."""

    error: float
    at: tuple[float, ...]
    truth: float


def jax_results(function, subject, xs):
    """{quantity: array} for a JAX function. A derivative that it refuses is left out."""

    def results(*xs):
        found = {"value": function(*xs)}
        for i, name in enumerate(subject.inputs):
            if name in subject.exact:
                try:
                    found[name] = jax.grad(lambda *xs: jnp.sum(function(*xs)), i)(*xs)
                except (NotImplementedError, ValueError):
                    if function is not subject.jax:
                        raise
        return found

    with jax.enable_x64(xs[0].dtype == np.float64):
        return jax.device_get(jax.jit(results)(*xs))


def jgrads_results(subject, xs):
    return jax_results(getattr(raw_ops, subject.op), subject, xs)


@functools.cache
@mp.workdps(DIGITS)
def _exact(function, point):
    """None at a pole, where there is nothing to be close to."""
    try:
        value = mp.mpf(function(*map(mp.mpf, point)))
    except (ZeroDivisionError, ValueError):
        return None
    return value if mp.isfinite(value) else None


@mp.workdps(DIGITS)
def _error(got, truth, info):
    """Relative error. Underflow is forgiven, and overflow must be an infinity of the right sign."""
    if np.isnan(got):
        return np.inf
    huge = float(info.max)
    got, truth = (max(-huge, min(huge, v)) for v in (mp.mpf(float(got)), truth))
    return float(abs(got - truth) / max(abs(truth), float(info.tiny / info.eps)))


def _is_near_root(function, point):
    *others, x = point
    # Far out, a step that is lost in x is still a step for an oscillating function.
    with mp.workdps(DIGITS + int(np.log10(1 + abs(x)))):
        step = ROOT_RADIUS * min(abs(x), 1)
        try:
            left, here, right = (
                function(*map(mp.mpf, others), mp.mpf(x) + k * step) for k in (-1, 0, 1)
            )
        except (ZeroDivisionError, ValueError):
            return False
    return min(left, right) < min(0, here) and max(left, right) > max(0, here)


def errors(subject, quantity, xs, got):
    """Every point's `Worst`, largest first, but for poles and the neighbourhoods of roots."""
    function, info = subject.exact[quantity], np.finfo(xs[0].dtype)
    found = []
    for point, value in zip(zip(*(x.tolist() for x in xs), strict=True), got, strict=True):
        if (truth := _exact(function, point)) is not None:
            found.append(Worst(_error(value, truth, info), point, float(truth)))
    assert len(found) > len(got) / 2, f"{subject.op} has too few exact values"
    for worst in sorted(found, key=lambda w: -w.error):
        if not (quantity in subject.roots and _is_near_root(function, worst.at)):
            yield worst
