"""Prints how time and memory grow when the workloads that index or factorize grow tenfold.

Data is the compiled program's arguments and outputs, and memory adds its temporaries.
"""

import argparse
from typing import Any

import jax

from benchmarks import contestants
from benchmarks.results import header, line
from benchmarks.timing import race
from benchmarks.workload import Inputs, Workload
from benchmarks.workloads import ctc, einsum, factorizations, gather, images, segments


def measure(workload: Workload, library: str) -> tuple[float, float, float]:
    """Milliseconds, and megabytes of data and of memory, for the value and the gradient."""

    def run(variables: Inputs, constants: Inputs, g: jax.Array) -> Any:
        y, pullback = jax.vjp(lambda v: getattr(workload, library)(**v, **constants), variables)
        return y, pullback(g)

    data = jax.device_put(contestants.data(workload))
    compiled = jax.jit(run, keep_unused=True).lower(*data).compile()
    best = race({"run": lambda: jax.block_until_ready(compiled(*data))}, rounds=2)["run"]
    memory = compiled.memory_analysis()
    size = memory.argument_size_in_bytes + memory.output_size_in_bytes
    return best * 1e3, size / 1e6, (size + memory.temp_size_in_bytes) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--library", choices=("jgrads", "jax"), default="jgrads")
    parser.add_argument("--scale", type=int, default=1, help="the smaller size, in workloads")
    args = parser.parse_args()

    print(f"jax {jax.__version__}\n\n{header(('Workload', 'Time, ms', 'Data, MB', 'Memory, MB'))}")
    for workloads in (m.workloads for m in (ctc, einsum, factorizations, gather, images, segments)):
        for pair in zip(workloads(args.scale), workloads(10 * args.scale), strict=True):
            results = [measure(workload, args.library) for workload in pair]
            cells = (f"{a:.1f} → {b:.1f} ({b / a:.1f}×)" for a, b in zip(*results, strict=True))
            print(line([pair[0].name, *cells]), flush=True)


if __name__ == "__main__":
    main()
