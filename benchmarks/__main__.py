"""Times value plus gradient for jgrads, plain JAX, TensorFlow and PyTorch, in one run.

Prints a Markdown table. The exit status is 1 if a workload misses its floor.
"""

import argparse
import importlib
import os
import sys
import time
from typing import Any

import jax
import numpy as np

from benchmarks import contestants
from benchmarks.contestants import PEERS, Run
from benchmarks.workload import Workload
from benchmarks.workloads import WORKLOADS

TURN_SECONDS = 0.15
COLUMNS = (
    *("Workload", "Shape", "jgrads", "plain JAX", "TensorFlow", "PyTorch"),
    *("× plain JAX", "Floor", "× fastest other", "First call, s (jgrads / plain JAX)"),
)


def timed(run: Run) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_of_turn(run: Run) -> float:
    """The best time of as many calls as fit in a turn."""
    time.sleep(0.02)  # the previous library's threads spin for a while after it returns
    times = [timed(run)[0]]
    while sum(times) < TURN_SECONDS:
        times.append(timed(run)[0])
    return min(times)


def check(workload: Workload, ours: Any, theirs: Any, peer: str) -> None:
    """Refuses to time a workload whose value or gradients differ from the peer's."""
    for part, a, b in zip(("value", "gradient"), ours, theirs, strict=True):
        a, b = (np.concatenate([np.ravel(x) for x in jax.tree.leaves(v)]) for v in (a, b))
        error = np.linalg.norm(a.astype(float) - b) / np.linalg.norm(b.astype(float))
        if not error <= workload.tolerance:
            sys.exit(f"{workload.name}: the {part} differs from {peer}'s by {error:.1e}")


def measure(workload: Workload, peers: list[str], rounds: int) -> tuple[list[str], bool]:
    """The workload's row of the table, and whether it met its floor."""
    runs = contestants.prepare(workload, peers)
    first = {name: timed(run) for name, run in runs.items()}
    if oracle := next((peer for peer in ("tensorflow", "jax") if peer in runs), None):
        check(workload, first["jgrads"][1], first[oracle][1], oracle)
    compiling = " / ".join(f"{first[name][0]:.2f}" for name in ("jgrads", "jax") if name in runs)
    del first

    turns = [{name: best_of_turn(run) for name, run in runs.items()} for _ in range(rounds)]
    best = {name: min(turn[name] for turn in turns) for name in runs}
    others = [best[name] for name in best if name not in ("jgrads", "jax")]
    gain = best["jax"] / best["jgrads"] if "jax" in best else None
    met = gain is None or gain >= workload.floor
    row = [
        workload.name,
        workload.shape,
        *(f"{best[name] * 1e3:.1f}" if name in best else "" for name in ("jgrads", *PEERS)),
        f"{gain:.2f}" if gain else "",
        f"{workload.floor:g}{'' if met else ' MISSED'}" if gain else "",
        f"{min(others) / best['jgrads']:.2f}" if others else "",
        compiling,
    ]
    return row, met


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each library")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.names if name not in WORKLOADS]:
        parser.error(f"no workload named {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    peers = [peer for peer in args.peers if contestants.installed(peer)]
    for peer in args.peers:
        if peer in peers:
            print(f"{peer} {importlib.import_module(peer).__version__}")
        else:
            print(f"{peer} is not installed, and is skipped")
    print(f"Times in ms on {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    status = 0
    for name in args.names or WORKLOADS:
        row, met = measure(WORKLOADS[name], peers, args.rounds)
        print(f"| {' | '.join(row)} |", flush=True)
        status |= not met
    return status


if __name__ == "__main__":
    sys.exit(main())
