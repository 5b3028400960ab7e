"""The search for an entry of a gradient that finite differences show to be wrong."""

from collections import deque
from typing import NamedTuple

import numpy as np

from jgrads._src.testing.differences import Differences, Slope
from jgrads._src.testing.witness import Opinion, Witness


class Finding(NamedTuple):
    """The entry that is furthest off, if any is wrong, and what could not be decided.

    undecided: how many entries.
    disputed: whether differences contradicted one of those, and could not be trusted.
    """

    position: int | None
    excess: float
    undecided: int = 0
    disputed: bool = False


def search(
    differences: Differences,
    witness: Witness | None,
    leaf: int,
    x: np.ndarray,
    gradient: np.ndarray,
    allowed: np.ndarray,
    chosen: np.ndarray,
    probes: int,
    seed: int,
    negligible: float,
) -> Finding:
    """Holds the `chosen` coordinates of `gradient` to the derivative in `x`, within `allowed`.

    `x` is argument number `leaf`. If it has more than `probes` coordinates, groups of them move at
    once along a random direction. A group has the tolerance of a single entry, and is halved if it
    fails or leaves doubt. A doubt of at most `negligible` does not make an entry undecided.
    """
    rng = np.random.default_rng(seed)
    direction = rng.choice([-1, 1], x.size) * rng.uniform(0.5, 1, x.size) * np.fmax(abs(x), 1)
    finite, chosen = np.isfinite(gradient), chosen & np.isfinite(x)
    healthy = rng.permutation(np.flatnonzero(chosen & finite))
    groups = deque(g for g in np.array_split(healthy, probes) if g.size)
    groups.extendleft(np.flatnonzero(chosen & ~finite)[:probes, None])
    scale = np.abs(gradient[finite]).max(initial=0)
    tolerable = max(0.1 * scale, negligible)
    worst, undecided, disputed = Finding(None, 1.0), 0, False
    spare = 2 * probes + 64  # how many more probes the halving may take
    while groups:
        group = groups.popleft()
        v = direction[group]
        unit = float(np.hypot.reduce(abs(v) / np.sqrt(v.size)))
        claim, limit = float(gradient[group] @ v), float(np.median(allowed[group])) * unit
        slope = differences.settle(leaf, group, v, claim, limit)
        off = _excess(claim, slope, limit)
        # A failing group is followed down to one entry, with a far larger budget of probes.
        must_split = off > 1 and worst.position is None and spare > -8 * probes - 512
        may_split = spare > 0 and (off > 1 or slope.doubt > 10 * limit)
        if group.size > 1 and (must_split or may_split):
            spare -= 2
            (groups.extendleft if off > 1 else groups.extend)(np.array_split(group, 2))
        elif group.size == 1 and off > worst.excess:
            opinion = witness.opinion(leaf, group[0]) if witness else None
            trust = _trust(opinion, v[0], claim, slope, limit)
            if trust is None:
                trust = not differences.may_mislead(leaf, group, v, claim, slope, limit)
            if (trust or not disputed) and differences.is_a_tie(leaf, group, v, claim, slope, rng):
                undecided += 1
            elif trust:
                worst = Finding(int(group[0]), off)
            else:
                undecided, disputed = undecided + 1, True
        elif off > 1:
            undecided, disputed = undecided + group.size, True
        elif slope.doubt > max(limit, tolerable * unit) and (scale or slope.moved):
            undecided += group.size
    return worst._replace(undecided=undecided, disputed=disputed)


def _trust(
    opinion: Opinion | None, v: float, claim: float, slope: Slope, limit: float
) -> bool | None:
    """Whether to believe `slope` over `claim`, or None if the second opinion does not settle it."""
    if opinion is None or not np.isfinite(claim):
        return None
    centre, (low, high) = opinion.centre * v, sorted((opinion.low * v, opinion.high * v))
    if low - limit <= claim <= high + limit:
        return False

    def backs_slope(*values: float) -> bool:
        return all(abs(value - slope.value) <= limit + slope.doubt for value in values)

    # Autodiff agrees with the claim at this one point. If it agrees with the slope all around, it
    # may have been led into a special case, as by `where(x == 0, 0, x)`.
    if abs(centre - claim) <= limit:
        return None if backs_slope(low, high) else False
    return True if backs_slope(centre, low, high) else None


def _excess(claim: float, slope: Slope, limit: float) -> float:
    if np.isinf(slope.doubt) or claim == slope.value:
        return 0.0
    room = limit + slope.doubt
    return abs(claim - slope.value) / room if room and np.isfinite(claim) else np.inf
