"""Times contestants in turns, so that a busy spell of the machine falls on all of them."""

import time
from collections.abc import Callable, Mapping
from typing import Any

TURN_SECONDS = 0.15


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def _best_of_turn(run: Callable[[], Any], seconds: float) -> float:
    time.sleep(seconds / 8)  # the previous library's threads spin for a while after it returns
    times = [timed(run)[0]]
    # After a pause, the system may have to fetch memory again, which slows a large step's first
    # few calls. A training loop never pauses, so a turn goes on while its calls get faster.
    while sum(times) < seconds or len(times) < 2 or times[-1] < 0.95 * min(times[:-1]):
        times.append(timed(run)[0])
    return min(times)


def race(
    runs: Mapping[str, Callable[[], Any]], rounds: int, seconds: float = TURN_SECONDS
) -> dict[str, float]:
    """Each run's best time in seconds. In a round, each makes calls for at least `seconds`."""
    turns = [{k: _best_of_turn(run, seconds) for k, run in runs.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in runs}
