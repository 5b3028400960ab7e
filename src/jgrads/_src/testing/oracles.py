"""Holds a derivative to a reference's, or to finite differences, and finds the worst entry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jgrads._src.testing.differences import Differences, coordinates
from jgrads._src.testing.numerics import (
    as_double,
    distance,
    epsilon,
    excess,
    index_of,
    largest,
    magnitude,
)
from jgrads._src.testing.precision import Function

_DOUBLE_NOISE = 100 * epsilon(np.float64)
_NOT_SMOOTH = "the function is not smooth here, so pass `reference` to be sure"


class Tolerance(NamedTuple):
    dtype: np.dtype
    rtol: float
    atol: float | None

    def around(self, x: np.ndarray, noise: Any) -> np.ndarray:
        """The error allowed in each entry of `x`, where rounding can account for `noise`."""
        floor = 0.03 * self.rtol * largest(x) + noise if self.atol is None else self.atol
        return self.rtol * magnitude(x) + floor


@dataclass(frozen=True)
class Miss:
    """An entry that is `excess` times as far off as is allowed."""

    leaf: int
    index: tuple[int, ...]
    got: complex
    expected: complex
    allowed: float
    excess: float
    remark: str = ""


def against_reference(
    function: Function, reference: Function, xs: Sequence[Any], tolerance: Tolerance, scale: float
) -> Miss | None:
    """The worst entry of `function(xs)` that rounding does not explain."""
    got, expected = ([as_double(y) for y in f(xs)] for f in (function, reference))
    scale = max(scale, largest(*expected))

    def worst(noises: Sequence[Any]) -> Miss | None:
        misses = []
        for leaf, (a, b, noise) in enumerate(zip(got, expected, noises, strict=True)):
            allowed = tolerance.around(b, noise + _DOUBLE_NOISE * scale)
            off = excess(distance(a, b), allowed)
            if (off > 1).any():
                at = index_of(np.argmax(off), a.shape)
                remark = f"{np.count_nonzero(off > 1)} of {a.size} entries differ"
                values = a[at].item(), b[at].item(), allowed[at], off[at]
                misses.append(Miss(leaf, at, *values, remark))
        return _worst(misses)

    miss = worst([0.0] * len(got))
    if miss is None or tolerance.atol is not None:
        return miss
    ours, theirs = _in_double(function, xs), _in_double(reference, xs)
    eps = epsilon(tolerance.dtype)
    if ours is None or theirs is None:
        return worst([8 * eps * scale] * len(got))
    # All of the reference's rounding is excused, and the function's up to half of its digits.
    return worst(
        [
            4 * largest(distance(b, exact_b))
            + np.minimum(2 * distance(a, exact_a), eps**0.5 * scale)
            for a, exact_a, b, exact_b in zip(got, ours, expected, theirs, strict=True)
        ]
    )


def against_differences(
    function: Function,
    arguments: Sequence[Any],
    tolerance: Tolerance,
    scale: float,
    probes: int,
    seed: int,
    singular: bool,
) -> tuple[Miss | None, list[int]]:
    """The worst wrong entry of the gradient, and the leaves left mostly undecided.

    `arguments` are those of `function`, then a cotangent for each of its outputs. If `singular`,
    entries that are not finite are passed over.
    """
    native = function.gradient(arguments)
    got, exact = [as_double(d) for d in native], _in_double(function.gradient, arguments)
    xs, cotangents = arguments[: len(got)], arguments[len(got) :]
    evaluator = function.in_double or function.as_written
    differences = Differences(evaluator, [*map(as_double, xs)], [*map(as_double, cotangents)])
    scale = max(scale, largest(*got))
    most_noise = 8 * epsilon(tolerance.dtype) * scale
    total = sum(x.size for x in xs)
    misses, undecided = [], []
    for leaf, d in enumerate(got):
        if not d.size:
            continue
        claim, noise = d, most_noise
        if exact is not None:
            overflows = np.isinf(d) & (abs(exact[leaf]) > float(jnp.finfo(native[leaf].dtype).max))
            claim = np.where(np.isfinite(d) | overflows, exact[leaf], d)
            claim = np.where(np.isfinite(claim), claim, d)
            noise = min(4 * largest(distance(d, claim)), most_noise)
        parts = 2 if np.iscomplexobj(d) else 1
        allowed = np.repeat(tolerance.around(claim, noise + _DOUBLE_NOISE * scale), parts)
        share = math.ceil(probes * d.size / total)
        found = differences.search(leaf, coordinates(claim.conj()), allowed, share, seed, singular)
        if found.undecided > d.size * parts / 2:
            undecided.append(leaf)
        if found.position is not None:
            entry = found.position // parts
            slopes = [differences.partial(leaf, entry * parts + part) for part in range(parts)]
            expected = slopes[0].value - 1j * slopes[1].value if parts == 2 else slopes[0].value
            limit, doubt = allowed[found.position], max(slope.doubt for slope in slopes)
            remark = _NOT_SMOOTH if doubt > 10 * limit else ""
            at = index_of(entry, d.shape)
            misses.append(
                Miss(leaf, at, d[at].item(), expected, limit + doubt, found.excess, remark)
            )
    return _worst(misses), undecided


def _in_double(function: Function, xs: Sequence[Any]) -> list[np.ndarray] | None:
    return function.in_double.run(xs) if function.in_double else None


def _worst(misses: list[Miss]) -> Miss | None:
    return max(misses, key=lambda miss: miss.excess, default=None)
