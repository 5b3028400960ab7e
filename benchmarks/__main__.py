"""Times value plus gradient for jgrads, plain JAX, TensorFlow and PyTorch, in one run.

Prints a Markdown table. The exit status is 1 if a workload misses its floor.
"""

import argparse
import dataclasses
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

import jax

from benchmarks import contestants, results
from benchmarks.agreement import MODEL_TOLERANCE, off_the_kinks, require_agreement
from benchmarks.costs import Machine, saved_bytes
from benchmarks.results import PEERS, Result
from benchmarks.timing import race, timed
from benchmarks.workload import Workload
from benchmarks.workloads import KIND_OF, WORKLOADS, at_scale

GPU_SCALE = 8


def check(workload: Workload, data: contestants.Data, results: dict[str, Any], peer: str) -> None:
    """Refuses to time a workload whose value or gradients differ from the peer's."""
    tolerance = workload.tolerance
    if workload.is_model:
        weights = {name: off_the_kinks(name, value) for name, value in data.variables.items()}
        runs = contestants.prepare(workload, [peer], data._replace(variables=weights), False)
        results, tolerance = {name: run() for name, run in runs.items()}, MODEL_TOLERANCE
    for part, a, b in zip(("value", "gradient"), results["jgrads"], results[peer], strict=True):
        require_agreement(f"{workload.name}: from {peer}'s, the {part}", a, b, tolerance)


def measure(
    workload: Workload, peers: list[str], rounds: int, machine: Machine, with_tuned: bool
) -> Result:
    data = contestants.data(workload)
    jax.clear_caches()  # so that the first call pays for all its tracing
    runs = contestants.prepare(workload, peers, data, with_tuned)
    first = {name: timed(run) for name, run in runs.items()}
    if oracle := next((peer for peer in workload.oracles if peer in runs), None):
        check(workload, data, {name: result for name, (_, result) in first.items()}, oracle)
    first_call = {name: seconds for name, (seconds, _) in first.items()}
    del first

    best = race(runs, rounds)
    inputs = data.variables, data.constants
    saved = {k: saved_bytes(getattr(workload, k), *inputs) for k in ("jgrads", "jax") if k in runs}
    limit = machine.limit(workload.jax or workload.jgrads, *inputs)
    about = workload.name, KIND_OF[workload.name], workload.shape
    return Result(*about, workload.floor, limit, best, first_call, saved)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each library")
    parser.add_argument("--scale", type=int, help=f"of batches (default: 1; {GPU_SCALE} on GPU)")
    parser.add_argument("--tuned", action="store_true", help="also time without native kernels")
    parser.add_argument("--json", type=Path, help="also save the figures, for benchmarks.chart")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.names if name not in WORKLOADS]:
        parser.error(f"no workload named {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    if args.rounds < 1 or (args.scale is not None and args.scale < 1):
        parser.error("--rounds and --scale must be at least 1")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves PyTorch some memory
    if contestants.on_gpu():
        jax.config.update("jax_default_matmul_precision", "highest")  # float32, and not TF32
    workloads = at_scale(args.scale or (GPU_SCALE if contestants.on_gpu() else 1))
    peers = [peer for peer in args.peers if contestants.installed(peer)]
    for peer in args.peers:
        if peer in peers:
            print(f"{peer} {importlib.import_module(peer).__version__}")
        else:
            print(f"{peer} is not installed{' for a GPU' * contestants.on_gpu()}, and is skipped")
    machine = Machine.measure(args.rounds, GPU_SCALE if contestants.on_gpu() else 1)
    print(
        f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores: copies at "
        f"{machine.bandwidth / 1e9:.0f} GB/s, multiplies at {machine.flops / 1e9:.0f} GFLOP/s\n"
    )
    print(results.header())
    measured = []
    for name in args.names or WORKLOADS:
        measured.append(measure(workloads[name], peers, args.rounds, machine, args.tuned))
        print(measured[-1].row(), flush=True)
        if args.json:  # after each workload, so that a run that stops keeps its figures
            run = {"jax": jax.__version__, "results": list(map(dataclasses.asdict, measured))}
            args.json.write_text(json.dumps(run), encoding="utf-8")
    print(f"\n{results.summary(measured)}")
    return any(result.missed for result in measured)


if __name__ == "__main__":
    sys.exit(main())
