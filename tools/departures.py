"""Writes docs/departures.md from the `Known` records."""

from pathlib import Path

import numpy as np

from jgrads._src.arguments.registry import exported
from tests.api.records import KNOWN
from tests.support.records import FAMILIES
from tools.reference import anchor, title

PATH = Path(__file__).parents[1] / "docs" / "departures.md"
INTRODUCTION = """\
# Departures from TensorFlow

jgrads gives TensorFlow 2.22's answers, except where those are wrong, NaN or missing and a true
value exists. Each row shows one kind of departure. A test computes both columns, and
`make generate` writes this page from the same records.

Values are float32 unless a row says otherwise. ∇ is the gradient of the output's sum. A gradient
that TensorFlow returns as `None` shows as 0. Complex gradients follow JAX's convention, which is
the conjugate of TensorFlow's, so TensorFlow's are conjugated here to compare.

In the row under [Convolution](#convolution), TensorFlow's answer is the better one. Like JAX,
jgrads multiplies the padding too, and 0 times an infinite weight is NaN.

One departure has no row, since TensorFlow's Python package cannot run the op. `NewConv2D` applies
`stride_w` and `dilation_w` to the width, where the registered op applies them to the height.

The rows are grouped as the [op reference](reference.md) is. Those of the friendly functions and
the layers come last.
"""
HEADER = "| Case | jgrads | TensorFlow |\n|---|---|---|"


def show(value):
    if isinstance(value, str):
        return value
    if np.ndim(value):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, int):
        return str(value)
    return f"{value:.6g}".replace("nan", "NaN")


def groups():
    """The departures of each family of ops, and then those of the friendly functions."""
    with_ops = {
        op.family.rpartition(".")[2]: op.family for op in exported().values() if not op.is_composed
    }
    records = {name: getattr(family, "KNOWN", []) for name, family in FAMILIES.items()}
    friendly = [k for name in records if name not in with_ops for k in records[name]]
    every = {title(with_ops[name]): records[name] for name in records if name in with_ops}
    every["Functions and layers"] = friendly + KNOWN
    departures = {name: [k for k in ks if k.tensorflow is not None] for name, ks in every.items()}
    return {name: rows for name, rows in departures.items() if rows}


def page():
    parts = [INTRODUCTION.rstrip(), "\n".join(f"- [{name}](#{anchor(name)})" for name in groups())]
    for name, rows in groups().items():
        lines = (f"| {k.title} | {show(k.value)} | {show(k.tensorflow)} |" for k in rows)
        parts += [f"## {name}", "\n".join([HEADER, *lines])]
    return "\n\n".join(parts) + "\n"
