"""Prints how time and peak memory grow when the segment workloads grow tenfold.

Memory is XLA's count of the compiled program's arguments, outputs and temporaries.
"""

import argparse
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks.timing import race
from benchmarks.workload import Inputs
from benchmarks.workloads.segments import workloads


def measure(function: Callable[..., jax.Array], inputs: Inputs) -> tuple[float, float]:
    """Milliseconds and megabytes for the value and the gradient in `x`."""

    def run(g: jax.Array, x: jax.Array, **ids: jax.Array) -> Any:
        y, pullback = jax.vjp(lambda x: function(x, **ids), x)
        return y, pullback(g)

    g = np.random.default_rng(1).standard_normal(jax.eval_shape(function, **inputs).shape, "f4")
    g, inputs = jax.device_put((g, inputs))
    compiled = jax.jit(run).lower(g, **inputs).compile()
    best = race({"run": lambda: jax.block_until_ready(compiled(g, **inputs))}, rounds=4)["run"]
    memory = compiled.memory_analysis()
    size = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return best * 1e3, size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--library", choices=("jgrads", "jax"), default="jgrads")
    parser.add_argument("--scale", type=int, default=1, help="the smaller size, in workloads")
    args = parser.parse_args()

    print(f"jax {jax.__version__}\n\n| Workload | Time, ms | Memory, MB |\n|---|---|---|")
    for pair in zip(workloads(args.scale), workloads(10 * args.scale), strict=True):
        results = [
            measure(getattr(w, args.library), w.inputs(np.random.default_rng(0))) for w in pair
        ]
        cells = (f"{a:.1f} → {b:.1f} ({b / a:.1f}×)" for a, b in zip(*results, strict=True))
        print(f"| {pair[0].name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
