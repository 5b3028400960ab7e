"""Writes docs/graph-ops.md from the importer's tables and TensorFlow's gradient registry."""

import textwrap
from pathlib import Path

import tensorflow as tf

from jgrads._src.arguments.registry import OPS, exported
from jgrads._src.importer.preparing.tables import LOOKUPS, TABLES
from jgrads._src.importer.support import is_supported
from tests.api.raw.cases import CASES
from tests.api.raw.unsupported import UNSUPPORTED

PATH = Path(__file__).parents[1] / "docs" / "graph-ops.md"
INTRODUCTION = """\
# Ops in imported graphs

`jgrads.flax.from_tensorflow` runs each node of a graph with the op of the same name in the
[op reference](reference.md), and so with that op's [departures](departures.md). This page lists
the further ops that it runs, and those that have a gradient in TensorFlow 2.22 and that it cannot
run. `make generate` writes it.

The reference's queue, stack and session ops take jgrads' own objects in place of TensorFlow's
handles, so a graph cannot use them. To get past an op that is missing, feed a later tensor through
`inputs`, or supply the op through `ops`.
"""
EAGER = """\
These ops run on concrete inputs, and under an eager `jax.grad`. Inside `jit` they run if the inputs
that decide the shape are constants, and otherwise raise a `TypeError`. Non-maximum suppression with
`pad_to_max_output_size` works under `jit`, and so does `RaggedTensorToTensor` with a given width.
"""
DIFFERENCES = """\
| Ops | jgrads | TensorFlow |
|---|---|---|
| Random ops with state | The same distributions, from JAX's Threefry. Ops that were given one `seed` draw alike, from the module's `rngs`. A seed fixes a fractional pool's grid | Philox |
| Stateless random ops | TensorFlow's numbers, as in [`random`](random.md). They come from Philox whatever `alg` says | Threefry if `alg` asks for it |
| `StatelessParameterizedTruncatedNormal` | The gradient in `means` and `stddevs` holds the bounds fixed | It is taken as if the bounds moved too |
| `ResizeBilinearGrad`, `FakeQuant*Gradient`, `QuantizeAndDequantizeV4Grad`, `SparseAddGrad`, `SparseSparseMaximum`, `SparseSparseMinimum` | Their true gradient. A penalty on a gradient thus trains through a resize | No gradient |
| `FusedPadConv2D` | Each image of a batch gets its own result | On CPU, a small batch can get the first image's result for every image |
"""  # noqa: E501
TITLES = {
    "": "Constants, shapes, functions, control flow, variables, lists and tables of numbers",
    "elementwise": "Tests, remainders and bits",
    "creation": "Making tensors",
    "updates": "Updating rows",
    "axes": "Arithmetic on shapes and axes",
    "counting": "Counts, bins and searches",
    "selection": "Selecting",
    "random": "Random",
    "stateless": "Stateless random",
    "gradients": "Gradients, as `tf.GradientTape` leaves them",
    "cells": "Recurrent cells",
    "ctc": "Decoding",
    "fused": "General and fused convolutions and products",
    "images": "Images",
    "suppression": "Non-maximum suppression",
    "linalg": "Matrices",
    "signal": "Signals",
    "quantization": "Quantization",
    "sparse": "Sparse tensors",
    "ragged": "Ragged tensors",
    "aliases": "Other names of ops, and hints for devices and debuggers",
}
"""By the module in `api/raw/` that registers an op. The evaluator runs the first group."""


def listed(ops):
    return ", ".join(f"`{op}`" for op in sorted(ops))


def paragraph(text):
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def module_of(op):
    return OPS[op].family.rpartition(".")[2] if op in OPS else ""


def further():
    """The supported ops that are not raw ops, by kind."""
    groups = {}
    for op in {*filter(is_supported, dir(tf.raw_ops)), *OPS, *TABLES, *LOOKUPS} - exported().keys():
        groups.setdefault(TITLES[module_of(op)], []).append(op)
    return {title: groups[title] for title in TITLES.values() if title in groups}


def page():
    missing = sum(map(len, UNSUPPORTED.values()))
    count = f"Every op that has a gradient function in TensorFlow runs, but for these {missing}."
    refused = (f"| {reason} | {listed(ops)} |" for reason, ops in UNSUPPORTED.items())
    rows = (f"| {title} | {listed(ops)} |" for title, ops in further().items())
    parts = [
        INTRODUCTION,
        "## Ops that cannot be run",
        count,
        "\n".join(["| Reason | Ops |", "|---|---|", *refused]),
        "## Ops beyond the reference",
        "\n".join(["| Kind | Ops |", "|---|---|", *rows]),
        "## Shapes that depend on data",
        EAGER,
        paragraph(listed({case.op for case in CASES if case.eager})),
        "## Where these ops differ from TensorFlow",
        DIFFERENCES,
    ]
    return "\n\n".join(part.rstrip() for part in parts) + "\n"
