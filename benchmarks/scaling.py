"""Prints how time and peak memory grow when the segment workloads grow tenfold.

Run it with `python -m benchmarks.scaling`. Memory is XLA's count of the compiled program's
arguments, outputs and temporaries.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks.__main__ import best_of_turn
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
    turns = [best_of_turn(lambda: jax.block_until_ready(compiled(g, **inputs))) for _ in range(4)]
    memory = compiled.memory_analysis()
    size = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return min(turns) * 1e3, size / 1e6


def main() -> None:
    print(f"jax {jax.__version__}\n\n| Workload | Library | Time, ms | Memory, MB |\n{'|---' * 4}|")
    for pair in zip(workloads(1), workloads(10), strict=True):
        inputs = [workload.inputs(np.random.default_rng(0)) for workload in pair]
        for library in ("jgrads", "jax"):
            results = [measure(getattr(w, library), i) for w, i in zip(pair, inputs, strict=True)]
            cells = (f"{a:.1f} → {b:.1f} ({b / a:.1f}×)" for a, b in zip(*results, strict=True))
            print(f"| {pair[0].name} | {library} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
