"""Holds a derivative to a reference's, or to finite differences, and finds the worst entry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.testing import extremes
from jgrads._src.testing.differences import Differences
from jgrads._src.testing.numerics import (
    as_double,
    coordinates,
    distance,
    epsilon,
    excess,
    index_of,
    largest,
    magnitude,
)
from jgrads._src.testing.precision import Function
from jgrads._src.testing.search import Finding, search
from jgrads._src.testing.witness import Witness

_DOUBLE_NOISE = 100 * epsilon(np.float64)
_RESOLUTION = epsilon(np.float64) ** (2 / 3)  # of central differences, where values are near 1
_NOT_SMOOTH = "the function is not smooth here, so pass `reference` to be sure"
_REPLACED = "with the very large and very small arguments replaced, since they hid this entry"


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
    if tolerance.atol is not None:
        return miss
    # These run even if nothing missed, so that a later check finds them compiled.
    ours, theirs = _in_double(function, xs), _in_double(reference, xs)
    if miss is None:
        return None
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


def function_scale(xs: Sequence[Any], ys: Sequence[Any]) -> float:
    """The size of a typical slope, for a gradient that is zero throughout and so shows none."""
    return largest(*map(as_double, ys)) / max(1, largest(*map(as_double, xs)))


def against_differences(
    function: Function,
    arguments: Sequence[Any],
    tolerance: Tolerance,
    order: int,
    probes: int,
    seed: int,
) -> tuple[Miss | None, list[int]]:
    """The worst wrong entry of the gradient, and the leaves to report as undecided.

    `arguments` are those of `function`, then a cotangent for each of its outputs.
    """
    first = point = _Point(function, arguments, tolerance, order)
    miss, undecided = first.check([np.ones(x.shape, bool) for x in first.xs], probes, seed)
    for find in (
        lambda p: extremes.extreme(p.xs, tolerance.dtype),
        lambda p: extremes.dominant(p.xs, p.claims, p.ys),
    ):
        masks = find(point)
        if miss is None and any(mask.any() for mask in masks):
            point = point.without(masks)
            if miss := point.check(first.open_to_retrial(point), probes, seed)[0]:
                miss = replace(miss, remark=_REPLACED)
    return miss, undecided


def finite_only(function: Function, xs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
    """`cotangents`, with 0 for each output that is not finite, and so has no differences."""
    ys = function.most_exact.run([*map(as_double, xs)])
    return [np.where(np.isfinite(y), g, 0) for g, y in zip(cotangents, ys, strict=True)]


class _Point:
    """A function and its gradient at one point.

    Attributes:
        ys, got: the outputs and the gradient, as they come out in their own dtypes.
        claims: the gradient to hold to differences. It is that of the float64 replay, except that
            an infinity or a NaN in `got` stays unless the true value is too large for its dtype.
    """

    def __init__(
        self, function: Function, arguments: Sequence[Any], tolerance: Tolerance, order: int
    ) -> None:
        self._function, self._tolerance, self._order = function, tolerance, order
        native = function.gradient(arguments)
        self.xs, self._cotangents = arguments[: len(native)], arguments[len(native) :]
        self.ys = [*map(as_double, function(self.xs))]
        self.got = self.claims = [*map(as_double, native)]
        self._exact = _in_double(function.gradient, arguments)
        if self._exact is not None:
            self.claims = [*map(_claim, native, self._exact)]
        self._wide = [*map(as_double, self.xs)], [*map(as_double, self._cotangents)]
        plain = function.plain_gradient
        self._witness = Witness(plain, *self._wide) if plain else None

    def without(self, masks: Sequence[np.ndarray]) -> "_Point":
        """The point with ordinary numbers in the masked places."""
        xs = extremes.replaced(self.xs, masks)
        gs = finite_only(self._function, xs, [np.where(g == 0, 1, g) for g in self._wide[1]])
        pairs = zip(gs, self._cotangents, strict=True)
        cotangents = [jax.device_put(np.asarray(g, old.dtype)) for g, old in pairs]
        return _Point(self._function, [*xs, *cotangents], self._tolerance, self._order)

    def open_to_retrial(self, other: "_Point") -> list[np.ndarray]:
        """The entries in which a fault at `other` speaks against the gradient at this point.

        An entry counts if it has the same value at both points, so the fault may be in it here too.
        It also counts if the second oracle disagrees with it here, or if a cotangent of 0 may have
        hidden its fault here.
        """
        silenced = any((g == 0).any() for g in self._wide[1])
        masks = []
        for leaf, (ours, theirs) in enumerate(zip(self.claims, other.claims, strict=True)):
            allowed = self._tolerance.rtol * magnitude(ours)
            mask = (distance(ours, theirs) <= allowed) | (silenced & (ours == 0))
            if (plain := self._plain(leaf)) is not None:
                mask |= np.isfinite(plain) & np.isfinite(ours) & (distance(ours, plain) > allowed)
            masks.append(mask)
        return masks

    def _plain(self, leaf: int) -> np.ndarray | None:
        """The second opinion on a leaf of the gradient, if there is one."""
        if self._witness is None:
            return None
        like = self.claims[leaf]
        return self._witness.centre[leaf].view(like.dtype).reshape(like.shape).conj()

    def _may_overflow(self) -> bool:
        """Whether the point may explain an infinity or a NaN in the gradient.

        An infinite output is no excuse if an argument is infinite too, as a masked logit is.
        """
        if any(mask.any() for mask in extremes.extreme(self.xs, self._tolerance.dtype)):
            return True
        masked = self._order == 1 and not _all_finite(self._wide[0])
        return not masked and not _all_finite(self.ys)

    def _unbounded(self) -> list[np.ndarray]:
        """The entries in which an infinite output has an infinite slope, as in prod([inf, 2]).

        That output's cotangent is 0 here, which makes NaN of a right gradient.
        """
        if _all_finite(self.ys) or _all_finite(self.claims):
            return [np.zeros(x.shape, bool) for x in self.xs]
        ones = [jnp.ones_like(g) for g in self._cotangents]
        return [np.isinf(as_double(d)) for d in self._function.gradient([*self.xs, *ones])]

    def _inexcusable(
        self, differences: Differences, leaf: int, chosen: np.ndarray, allowed: np.ndarray, n: int
    ) -> int | None:
        """One of the `chosen` coordinates, which are not finite, that overflow does not explain.

        The outputs are finite, float64 does not mend it, and differences give a clear slope that
        the dtype can hold. They may have missed an infinite slope, as in 1e30 + cbrt(x) at 0, so
        either the second opinion agrees with them, or the gradient is not finite nearby either.
        The latter counts only where float64 has room to spare. At most `n` are differenced.
        """
        replay = self._function.gradient.in_double
        if replay is None or self._exact is None or not _all_finite(self.ys):
            return None
        xs, rtol = self._wide[0], self._tolerance.rtol
        chosen = chosen & ~np.isfinite(coordinates(self._exact[leaf]))
        if not chosen.any() or not _all_finite(self._function.most_exact.run(xs)):
            return None
        plain = self._witness.centre[leaf] if self._witness else np.full(chosen.shape, np.nan)
        suspect = np.isfinite(plain)
        if not any(mask.any() for mask in extremes.extreme(xs, np.dtype(np.float64))):
            suspect |= Witness(replay.run, *self._wide).nowhere_finite(leaf)
        most = float(jnp.finfo(self.xs[leaf].dtype).max)
        for position in np.flatnonzero(chosen & suspect)[:n]:
            slope = differences.partial(leaf, position)
            limit = allowed[position] + rtol * abs(slope.value)
            clear = (slope.doubt <= limit or not slope.moved) and abs(slope.value) < most
            gap = abs(plain[position] - slope.value)
            if clear and (not np.isfinite(gap) or gap <= limit + slope.doubt):
                return int(position)
        return None

    def _is_all_rounding(self) -> bool:
        """Whether float64 confirms no digit of the gradient, as for the sum of a softmax."""
        return largest(*map(distance, self.got, self.claims)) >= largest(*self.claims) / 2

    def _is_suspicious(self, leaf: int, unchecked: np.ndarray) -> bool:
        """Whether to warn of the `unchecked` entries, which are not finite.

        An infinity that the second opinion shares is a true one, as for `sqrt` at 0. If the order
        below is not finite, this one adds no news.
        """
        if not unchecked.any() or (self._order > 1 and not _all_finite(self.ys)):
            return False
        plain = self._plain(leaf)
        return plain is None or bool((unchecked & (self.claims[leaf] != plain)).any())

    def check(
        self, masks: Sequence[np.ndarray], probes: int, seed: int
    ) -> tuple[Miss | None, list[int]]:
        """The worst wrong entry among the masked ones, and the leaves to report as undecided."""
        differences = Differences(self._function.most_exact, *self._wide)
        scale = max(function_scale(self.xs, self.ys), largest(*self.got))
        most_noise = 8 * epsilon(self._tolerance.dtype) * scale
        total, excused = sum(x.size for x in self.xs), self._may_overflow()
        negligible = _RESOLUTION if self._is_all_rounding() else 0.0
        misses, undecided, unbounded = [], [], self._unbounded()
        for leaf, (d, claim) in enumerate(zip(self.got, self.claims, strict=True)):
            if not d.size:
                continue
            noise = most_noise
            if self._exact is not None:
                noise = min(4 * largest(distance(d, claim)), most_noise)
            parts = 2 if np.iscomplexobj(d) else 1
            allowed = np.repeat(self._tolerance.around(claim, noise + _DOUBLE_NOISE * scale), parts)
            x, share = self._wide[0][leaf], math.ceil(probes * d.size / total)
            skipped = (excused | unbounded[leaf]) & ~np.isfinite(claim)
            found = search(
                differences,
                self._witness,
                leaf,
                coordinates(x),
                coordinates(claim.conj()),
                allowed,
                np.repeat(masks[leaf] & ~skipped, parts),
                share,
                seed,
                negligible,
            )
            suspicious = self._is_suspicious(leaf, skipped | ~(np.isfinite(claim) | np.isfinite(x)))
            if found.undecided > d.size * parts / 2 or found.disputed or suspicious:
                undecided.append(leaf)
            if found.position is None:
                chosen = np.repeat(masks[leaf] & skipped & np.isfinite(x), parts)
                found = Finding(
                    self._inexcusable(differences, leaf, chosen, allowed, share), np.inf
                )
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


def _all_finite(arrays: Sequence[np.ndarray]) -> bool:
    return all(np.isfinite(x).all() for x in arrays)


def _claim(native: Any, exact: np.ndarray) -> np.ndarray:
    d = as_double(native)
    overflows = np.isinf(d) & (abs(exact) > float(jnp.finfo(native.dtype).max))
    return np.where((np.isfinite(d) | overflows) & np.isfinite(exact), exact, d)


def _in_double(function: Function, xs: Sequence[Any]) -> list[np.ndarray] | None:
    return function.in_double.run(xs) if function.in_double else None


def _worst(misses: list[Miss]) -> Miss | None:
    return max(misses, key=lambda miss: miss.excess, default=None)
