"""Draws a run saved by `python -m benchmarks --json`: every workload, and the means by kind."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import LIBRARIES, PEERS, Result, by_kind, figure, mean_gain

STYLES = {"jax": ("#2166ac", "o"), "tensorflow": ("#e08214", "s"), "torch": ("#762a83", "^")}
TICKS = (0.5, 1, 2, 4, 8, 16, 32, 64, 128)
LABEL = "jgrads' speed ÷ the peer's, for value and gradient"
Groups = dict[str, list[Result]]


def _draw(panel: Axes, results: list[Result]) -> None:
    for peer in PEERS:
        ran = {row: r.gain(peer) for row, r in enumerate(results) if peer in r.best}
        color, marker = STYLES[peer]
        panel.scatter(
            list(ran.values()),
            list(ran),
            color=color,
            marker=marker,
            label=LIBRARIES[peer],
            zorder=2,
        )
    panel.axvspan(0.01, 1, color="#fbe3e0", label="jgrads is slower")
    panel.set_yticks(range(len(results)), [result.name for result in results])
    panel.set_ylim(len(results) - 0.4, -0.6)
    panel.grid(color="#dddddd")


def every_workload(groups: Groups) -> Figure:
    rows = [len(results) for results in groups.values()]
    chart = plt.figure(figsize=(7.5, 2 + 0.23 * sum(rows)), layout="constrained")
    panels = chart.subplots(len(rows), sharex=True, height_ratios=rows, squeeze=False)[:, 0]
    for panel, (kind, results) in zip(panels, groups.items(), strict=True):
        panel.set_xscale("log")
        _draw(panel, results)
        panel.set_title(kind, loc="left", fontsize="medium", fontweight="bold")
    gains = [g for results in groups.values() for r in results for p in PEERS if (g := r.gain(p))]
    panels[-1].set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    panels[-1].set(xlabel=LABEL, xlim=(min(TICKS[0], *gains) / 1.1, max(gains) * 1.3))
    panels[-1].minorticks_off()
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return chart


def means(groups: Groups) -> Figure:
    chart = plt.figure(figsize=(7.5, 2.7), layout="constrained")
    panels = chart.subplots(1, len(PEERS), sharey=True)
    for panel, peer in zip(panels, PEERS, strict=True):
        gains = [mean_gain(results, peer) or 0 for results in groups.values()]
        bars = panel.barh(list(groups), gains, color=STYLES[peer][0])
        panel.bar_label(bars, [f"{figure(gain)}×" for gain in gains], padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(xticks=[], xlim=(0, 1.4 * max(1, *gains)), frame_on=False)
        panel.set_title(f"over {LIBRARIES[peer]}", loc="left", fontsize="medium")
        panel.tick_params(left=False)
    panels[0].invert_yaxis()
    chart.supxlabel(f"{LABEL}. The line marks a tie.", fontsize="medium")
    return chart


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("docs"))
    args = parser.parse_args()
    run = json.loads(args.run.read_text(encoding="utf-8"))
    groups = by_kind(Result(**result) for result in run["results"])
    every_workload(groups).savefig(args.folder / "performance.png", dpi=100)
    means(groups).savefig(args.folder / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
