"""docs/accuracy.md: each op's worst error beside JAX's and TensorFlow's."""

import itertools
import platform
import textwrap
from pathlib import Path

import jax
import numpy as np

from tests.accuracy.special import SPECIAL
from tests.accuracy.sweep import AIM, DIGITS, ROOT_RADIUS, errors, jax_results, jgrads_results
from tests.accuracy.unary import UNARY
from tests.support.peers import tf

PATH = Path(__file__).parents[2] / "docs" / "accuracy.md"
DENSITY = 80
# Its derivative takes a step for each unit that x lies below zero.
TENSORFLOW_FLOOR = {"Digamma": -1e6}

PAGE = """\
# Accuracy

The worst relative error of each unary and special op, and of its first derivatives, against mpmath.
The aim is 1e-5 in float32 and 1e-11 in float64, and errors above it are in bold.
`python -m tests.accuracy` writes this page in a few minutes. These figures are from jax {jax} and
TensorFlow {tf} on an {machine} CPU. The tests hold jgrads to the aim on a coarser grid.

## Where jgrads misses the aim

{misses}

In two regions, a denser or wider search than the sweep's finds float32 errors above the aim.
Both come from rounding a large exponent, and float64 has neither:

- Igamma, Igammac and Betainc, and their derivatives, in tails below about 1e-10, by a little.
- Polygamma at orders above about 100, where the error is about the order times 1e-7.

## Special functions

∂x is the derivative in the input `x`. A dash marks a function or derivative that the library lacks.
JAX's `expi` is not measured, nor TensorFlow's Digamma below −1e6: their loops take too long.

{special}

## Elementary functions

{unary}

## Method

- Float32 is measured with x64 off. The reference is mpmath at {digits} digits or more, at the exact
  value of the rounded input. Derivatives come from `jax.grad` and `tf.GradientTape`.
- A unary op gets about {count} log-spaced points of each sign that its domain has, from the least
  normal number to the greatest. Most lie in 0.1…100. Others close in on the edges of the domain,
  on poles and on the point where exp overflows.
- Igamma gets `a` from 1e-12 to 1e6, and Betainc `a` and `b` from 1e-8 to 1e5, with `x` at the ends,
  around the mode and far into both tails. Zeta gets `x` from 1 + 1e-6 to 100 and Polygamma orders
  up to 100, with a second input from −100 to 1e20. `tests/accuracy/points.py` has the details.
- Results below the least normal number divided by epsilon, 1e-31 in float32, count as underflow:
  their error is measured relative to that bound. A result that overflows must be infinite.
- An error of 1 or more means that no digit is right, and NaN that a point gave NaN.
- Poles are left out: the tests of edges hold those.
- Relative error means little beside a root at which two terms cancel. So points within {radius} of
  such a root, or within that fraction of an input below 1, are left out for:
{roots}.
"""


def tensorflow_results(subject, xs):
    """The points that TensorFlow gets, and {quantity: array} for them."""
    xs = tuple(x[xs[-1] > TENSORFLOW_FLOOR.get(subject.op, -np.inf)] for x in xs)
    inputs = dict(zip(subject.inputs, map(tf.constant, xs), strict=True))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = getattr(tf.raw_ops, subject.op)(**inputs)
    found = {"value": y, **tape.gradient(y, inputs)}
    return xs, {name: np.asarray(v) for name, v in found.items() if v is not None}


def show(error, dtype):
    if error == 0:
        return "0"
    text = "NaN" if error == np.inf else "≥ 1" if error >= 0.995 else f"{error:.1e}"
    return f"**{text}**" if error > AIM[dtype] else text


def label(quantity):
    return quantity if quantity == "value" else f"∂{quantity}"


def miss(subject, quantity, dtype, ranked, count):
    """A row for the points of `ranked` that are above the aim, if there are any."""
    above = list(itertools.takewhile(lambda worst: worst.error > AIM[dtype], ranked))
    if not above:
        return []
    at = ", ".join(f"{n} = {v:.7g}" for n, v in zip(subject.inputs, above[0].at, strict=True))
    return [
        f"| {subject.op} {label(quantity)}, {np.dtype(dtype).name} | {len(above)} of {count} "
        f"| {above[0].error:.1e} at {at} | {max(abs(worst.truth) for worst in above):.0e} |"
    ]


def table(subjects):
    """The table of worst errors, and the rows for jgrads' misses."""
    libraries = ("jgrads", "JAX", "TensorFlow")
    columns = [f"{name}, {np.dtype(dtype).name}" for dtype in AIM for name in libraries]
    rows, misses = [f"| Op | Of | {' | '.join(columns)} |", "|---" * 8 + "|"], []
    for subject in subjects:
        cells = {quantity: [] for quantity in subject.exact}
        for dtype in AIM:
            xs = subject.points(dtype, DENSITY)
            ours = jgrads_results(subject, xs)
            plain = jax_results(subject.jax, subject, xs) if subject.jax else {}
            theirs = tensorflow_results(subject, xs)
            for quantity, row in cells.items():
                for points, results in ((xs, ours), (xs, plain), theirs):
                    if quantity in results:
                        worst = next(errors(subject, quantity, points, results[quantity]))
                        row.append(show(worst.error, dtype))
                    else:
                        row.append("–")
                ranked = errors(subject, quantity, xs, ours[quantity])
                misses += miss(subject, quantity, dtype, ranked, len(xs[0]))
        rows += [f"| {subject.op} | {label(q)} | {' | '.join(row)} |" for q, row in cells.items()]
    return "\n".join(rows), misses


def text():
    (special, first), (unary, second) = table(SPECIAL), table(UNARY)
    heading = ["| Result | Points | Worst | Largest true value among them |", "|---|---|---|---|"]
    roots = (f"{s.op} ({', '.join(map(label, s.roots))})" for s in SPECIAL + UNARY if s.roots)
    return PAGE.format(
        jax=jax.__version__,
        tf=tf.__version__,
        machine=platform.machine(),
        misses="\n".join(heading + first + second)
        if first + second
        else "It meets the aim at every point of the sweep below.",
        special=special,
        unary=unary,
        digits=DIGITS,
        count=5 * DENSITY,
        radius=ROOT_RADIUS,
        roots=textwrap.fill(", ".join(roots), 99, initial_indent="  ", subsequent_indent="  "),
    )
