"""The figures of one benchmark run, and their table."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LIBRARIES = {"jgrads": "jgrads", "jax": "plain JAX", "tensorflow": "TensorFlow", "torch": "PyTorch"}
PEERS = tuple(LIBRARIES)[1:]
COLUMNS = (
    *("Workload", "Shape", "jgrads, ms", "Without the extra, ms", "Limit, ms", "Floor"),
    *(f"× {LIBRARIES[peer]}" for peer in PEERS),
    *("First call, s", "Saved, MB"),
)


@dataclass(frozen=True)
class Result:
    """One workload's figures, by library. Times are in seconds, and `saved` is in bytes."""

    name: str
    kind: str
    shape: str
    floor: float
    limit: float
    best: dict[str, float]
    first_call: dict[str, float]
    saved: dict[str, int]

    def gain(self, *peers: str) -> float | None:
        """jgrads' speed over that of the fastest of `peers`, if any of them ran."""
        times = [self.best[peer] for peer in peers if peer in self.best]
        return min(times) / self.best["jgrads"] if times else None

    @property
    def missed(self) -> bool:
        return (gain := self.gain("jax")) is not None and gain < self.floor

    def row(self) -> str:
        def pair(values: dict[str, float] | dict[str, int], unit: float) -> str:
            return " / ".join(f"{values[k] / unit:.1f}" for k in ("jgrads", "jax") if k in values)

        return line(
            [
                *(self.name, self.shape, figure(self.best["jgrads"] * 1e3)),
                figure(self.best["tuned"] * 1e3) if "tuned" in self.best else "",
                figure(self.limit * 1e3),
                f"{self.floor:g}{' MISSED' * self.missed}" if "jax" in self.best else "",
                *(figure(self.gain(peer)) for peer in PEERS),
                *(pair(self.first_call, 1), pair(self.saved, 1e6)),
            ]
        )


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 3 else 1 if value < 30 else 0}f}"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(columns: Sequence[str] = COLUMNS) -> str:
    return f"{line(columns)}\n{'|---' * len(columns)}|"


def mean_gain(results: Iterable[Result], *peers: str) -> float | None:
    """The geometric mean of `Result.gain`, over the workloads that any of `peers` ran."""
    gains = [gain for result in results if (gain := result.gain(*peers))]
    return statistics.geometric_mean(gains) if gains else None


def by_kind(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The results of each kind, from the largest gain over the fastest peer down."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.kind, []).append(result)
    return {k: sorted(v, key=lambda r: -(r.gain(*PEERS) or 0)) for k, v in groups.items()}


def summary(results: Sequence[Result]) -> str:
    """A table of geometric means."""
    rows = [header(("Kind", "× plain JAX", "× the fastest peer", "At the least"))]
    for kind, group in (by_kind(results) | {"All": list(results)}).items():
        least = min(filter(None, (result.gain(*PEERS) for result in group)), default=None)
        gains = mean_gain(group, "jax"), mean_gain(group, *PEERS), least
        rows.append(line([kind, *map(figure, gains)]))
    return "\n".join(rows)
