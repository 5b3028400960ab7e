"""Draws runs saved by `python -m benchmarks --json` as one chart, with a panel for each run."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.results import LIBRARIES, PEERS, Result

STYLES = {"jax": ("#2166ac", "o"), "tensorflow": ("#e08214", "s"), "torch": ("#762a83", "^")}
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="runs of the same workloads")
    parser.add_argument("--output", type=Path, default=Path("docs/performance.png"))
    args = parser.parse_args()

    runs = [json.loads(path.read_text(encoding="utf-8")) for path in args.runs]
    names = [result["name"] for result in runs[0]["results"]]
    size = (1.5 + 4.5 * len(runs), 1.5 + 0.25 * len(names))
    figure = plt.figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)[0]
    for panel, run in zip(panels, runs, strict=True):
        results = [Result(**result) for result in run["results"]]
        for peer in PEERS:
            ran = [result for result in results if peer in result.best]
            color, marker = STYLES[peer]
            gains, rows = [r.gain(peer) for r in ran], [names.index(r.name) for r in ran]
            panel.scatter(gains, rows, color=color, marker=marker, label=LIBRARIES[peer], zorder=2)
        panel.axvspan(TICKS[0], 1, color="#fbe3e0", label="jgrads is slower")
        panel.set(xscale="log", title=f"jax {run['jax']}", xlabel="jgrads' speed ÷ the peer's")
        panel.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        panel.set_xlim(left=TICKS[0])
        panel.minorticks_off()
        panel.grid(color="#dddddd")
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
