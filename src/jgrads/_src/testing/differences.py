"""Finite differences that know their own uncertainty, and the search for a wrong entry.

A complex array counts here as a real one of twice the size. Everything is in double precision.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jgrads._src.testing.numerics import epsilon, magnitude
from jgrads._src.testing.precision import Evaluator

# Not a power of 2, at whose multiples rounding errors can line up and look like a slope.
_STEP_RATIO = 7.3
_LONGEST_STEP = 0.11
_NEIGHBOURS = 48  # how many points are tried around a suspected tie


class Slope(NamedTuple):
    """A derivative, give or take `doubt`. At a kink, that spans the slopes on both sides."""

    value: float
    doubt: float
    moved: bool


class Finding(NamedTuple):
    """The entry that is furthest off, if any is wrong, and how many could not be decided."""

    position: int | None
    excess: float
    undecided: int


def coordinates(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x).reshape(-1).view(np.float64)


class Differences:
    """Derivatives of Re Σ cotangent · output, for the function that `evaluator` runs, at `xs`."""

    def __init__(
        self, evaluator: Evaluator, xs: Sequence[np.ndarray], cotangents: Sequence[np.ndarray]
    ) -> None:
        self._evaluator, self._xs, self._cotangents = evaluator, list(xs), cotangents
        self._weights = np.concatenate([coordinates(g.conj()) for g in cotangents])
        self._centre = self._outputs(self._xs)
        self._terms = np.abs(self._weights * np.where(np.isfinite(self._centre), self._centre, 0))
        self._epsilon = epsilon(evaluator.arithmetic)
        self._first_step = epsilon(evaluator.bottleneck) ** (1 / 3)
        count = np.log(_LONGEST_STEP / self._epsilon**0.7) / np.log(_STEP_RATIO)
        self._ladder = _LONGEST_STEP / _STEP_RATIO ** np.arange(max(2, int(count) + 1))

    def search(
        self,
        leaf: int,
        gradient: np.ndarray,
        allowed: np.ndarray,
        probes: int,
        seed: int,
        singular: bool,
    ) -> Finding:
        """Holds each coordinate of `gradient` to the derivative in `xs[leaf]`, within `allowed`.

        If there are more than `probes`, groups of them move at once along a random direction. A
        group has the tolerance of a single entry, and is halved if it fails or leaves doubt.
        If `singular`, entries of `gradient` that are not finite are passed over.
        """
        x = coordinates(self._xs[leaf])
        rng = np.random.default_rng(seed)
        direction = rng.choice([-1, 1], x.size) * rng.uniform(0.5, 1, x.size) * np.fmax(abs(x), 1)
        finite = np.isfinite(gradient)
        healthy = rng.permutation(np.flatnonzero(np.isfinite(x) & finite))
        groups = deque(g for g in np.array_split(healthy, probes) if g.size)
        if not singular:
            groups.extendleft(np.flatnonzero(np.isfinite(x) & ~finite)[:probes, None])
        scale = np.abs(gradient[finite]).max(initial=0)
        worst, undecided = Finding(None, 1.0, 0), 0
        spare = 2 * probes + 64  # how many more probes the halving may take
        while groups:
            group = groups.popleft()
            v = direction[group]
            unit = float(np.sqrt(np.mean(v * v)))
            claim, limit = float(gradient[group] @ v), float(np.median(allowed[group])) * unit
            slope = self._settle(leaf, group, v, claim, limit)
            off = _excess(claim, slope, limit)
            # A failing group is followed down to one entry, however many probes that takes.
            must_split = off > 1 and worst.position is None and spare > -8 * probes - 512
            may_split = spare > 0 and (off > 1 or slope.doubt > 10 * limit)
            if group.size > 1 and (must_split or may_split):
                spare -= 2
                (groups.extendleft if off > 1 else groups.extend)(np.array_split(group, 2))
            elif group.size == 1 and off > worst.excess:
                if self._is_a_tie(leaf, group, v, claim, slope, rng):
                    undecided += 1
                else:
                    worst = Finding(int(group[0]), off, 0)
            elif slope.doubt > max(limit, 0.1 * scale * unit) and (scale or slope.moved):
                undecided += group.size
        return worst._replace(undecided=undecided)

    def partial(self, leaf: int, position: int) -> Slope:
        """The best estimate of the derivative in one coordinate."""
        unit = max(abs(coordinates(self._xs[leaf])[position]), 1)
        slope = self._settle(leaf, np.array([position]), np.array([unit]), np.nan, 0)
        return Slope(slope.value / unit, slope.doubt / unit, slope.moved)

    def _is_a_tie(
        self,
        leaf: int,
        group: np.ndarray,
        v: np.ndarray,
        claim: float,
        slope: Slope,
        rng: np.random.Generator,
    ) -> bool:
        """Whether `claim` lies between `slope` and the slope at a point right beside this one.

        Where several entries tie, one alone need not show it: the median of three equal numbers
        stays put whichever of them moves. Moving all of them a little breaks the tie.
        """
        jitter = epsilon(self._evaluator.bottleneck) ** 0.4
        if jitter > 0.01 or not np.isfinite(claim):
            return False
        sizes = [np.where(x == 0, 1, magnitude(x)) for x in self._xs]
        own = abs(coordinates(self._xs[leaf])[group[0]]) or 1
        step, gap = jitter / 20 * own / abs(v[0]), claim - slope.value
        for _ in range(_NEIGHBOURS):
            xs = [
                np.asarray(x + jitter * size * rng.uniform(-1, 1, x.shape))
                for x, size in zip(self._xs, sizes, strict=True)
            ]
            near = Differences(self._evaluator, xs, self._cotangents)._slope(leaf, group, v, step)
            jump = near.value - slope.value
            is_jump = abs(jump) > 0.05 * abs(slope.value) + 10 * near.doubt
            if (
                is_jump
                and jump / gap > 0.97
                and (near.moved or abs(slope.value) < 100 * slope.doubt)
            ):
                return True
        return False

    def _settle(
        self, leaf: int, group: np.ndarray, v: np.ndarray, claim: float, limit: float
    ) -> Slope:
        """A slope that confirms `claim` to within `limit`, or else the least doubtful one."""

        def confirms(slope: Slope) -> bool:
            return slope.doubt <= limit and abs(slope.value - claim) <= limit

        first = self._slope(leaf, group, v, self._first_step)
        if confirms(first) or (claim == 0 and not first.moved):
            return first
        ladders = [self._ladder]
        x = abs(coordinates(self._xs[leaf])[group[0]])
        if group.size == 1 and 1e-290 < x < 1e-2:  # a pole or an edge at 0 needs steps below x
            ladders.append(self._ladder * x)
        candidates = [] if first.moved else [first]
        for ladder in ladders:
            slopes = [self._slope(leaf, group, v, step) for step in ladder]
            # Noise can pass for a straight line at one step, but not with the next one's slope.
            for slope, finer in zip(slopes, [*slopes[1:], slopes[-2]], strict=True):
                if confirms(slope) and slope.moved:
                    return slope
                # A step that rounding has swallowed says nothing.
                if slope.moved or not first.moved:
                    doubt = slope.doubt + abs(slope.value - finer.value)
                    candidates.append(slope._replace(doubt=doubt))
        return min(candidates, key=lambda slope: slope.doubt, default=first)

    @np.errstate(all="ignore")
    def _slope(self, leaf: int, group: np.ndarray, v: np.ndarray, step: float) -> Slope:
        """The five-point difference. Its doubt is what the third and fourth differences show."""
        far_left, left, right, far_right = (
            self._change(leaf, group, k * step * v) for k in (-2, -1, 1, 2)
        )
        inner, outer = right - left, far_right - far_left
        value = self._weights @ (8 * inner - outer) / 12
        bend, kink = abs(outer - 2 * inner), abs(far_left + far_right - 4 * (left + right))
        moved = (left != 0) | (right != 0) | (far_left != 0) | (far_right != 0)
        terms = self._terms[moved] if moved.any() else self._terms.max(initial=0)
        rounding = 2 * self._epsilon * np.linalg.norm(terms)
        doubt = abs(self._weights) @ (bend + kink) * 0.26 + rounding  # ¼ would just span a kink
        if not np.isfinite(value + doubt):
            return Slope(0.0, np.inf, True)
        return Slope(float(value / step), float(doubt / step), bool(moved.any()))

    def _change(self, leaf: int, group: np.ndarray, by: np.ndarray) -> np.ndarray:
        xs = list(self._xs)
        xs[leaf] = np.array(xs[leaf], order="C")
        coordinates(xs[leaf])[group] += by
        y, centre = self._outputs(xs), self._centre
        return np.where((y == centre) | (np.isnan(y) & np.isnan(centre)), 0, y - centre)

    def _outputs(self, xs: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([coordinates(y) for y in self._evaluator.run(xs)])


def _excess(claim: float, slope: Slope, limit: float) -> float:
    if np.isinf(slope.doubt) or claim == slope.value:
        return 0.0
    room = limit + slope.doubt
    return abs(claim - slope.value) / room if room and np.isfinite(claim) else np.inf
