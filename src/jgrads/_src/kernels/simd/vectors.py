"""Steps that several kernels share, written in `language`."""

import math
from collections.abc import Callable, Iterator, Sequence

from jgrads._src.kernels.elementary import LN2_HIGH
from jgrads._src.kernels.simd.language import (
    Value,
    constant,
    fma,
    greatest,
    intrinsic,
    lanes,
    loop,
    shuffle,
    when,
)

AHEAD = 512
"""How many floats ahead a pass through memory prefetches."""


def along(length: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over the vectors of a row. Gives each one's start, and the elements from there on."""
    for start in loop(0, length, lanes()):
        yield start, length - start


def along_unmasked(length: Value) -> Iterator[tuple[Value, Value]]:
    """As `along`, with the body emitted twice, so that only a last, partial vector needs masks."""
    whole = length // lanes() * lanes()
    for start in loop(0, whole, lanes()):
        yield start, constant(lanes())
    with when(whole < length):
        yield whole, length - whole


def along_by_fours(length: Value) -> Iterator[list[tuple[Value, Value]]]:
    """As `along_unmasked`, in lists of four vectors while so many are left, and then of one."""
    n = lanes()
    whole = length // (4 * n) * (4 * n)
    for start in loop(0, whole, 4 * n):
        yield [(start + i * n, constant(n)) for i in range(4)]
    for start, count in along_unmasked(length - whole):
        yield [(whole + start, count)]


def share(index: Value, count: Value, total: Value) -> tuple[Value, Value]:
    """The bounds of one of `count` even shares of `total` things."""
    return index * total // count, (index + 1) * total // count


def across(combine: Callable[[Value, Value], Value], x: Value) -> Value:
    """All lanes of `x` combined in pairs, as a scalar."""
    width = lanes()
    while width := width // 2:
        x = combine(x, shuffle(x, x, [i ^ width for i in range(lanes())]))
    return x.lane(0)


def total(x: Value) -> Value:
    """The sum of the lanes."""
    return across(lambda a, b: a + b, x)


def transposed(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square of vectors. Each round interleaves the two halves of the square."""
    n, square = lanes(), list(rows)
    halves = [[start + i // 2 + i % 2 * n for i in range(n)] for start in (0, n // 2)]
    for _ in range(n.bit_length() - 1):
        pairs = zip(square[: n // 2], square[n // 2 :], strict=True)
        square = [shuffle(a, b, picks) for a, b in pairs for picks in halves]
    return square


def _split_exponential(x: Value) -> tuple[Value, Value]:
    """2ⁿ and e with exp(x) = 2ⁿ·(1 + e), for x ≤ 0 or NaN.

    n is the integer nearest to x / ln 2. e is Taylor's series, whose terms are added in pairs: one
    long chain of steps would leave the processor waiting.
    """
    rounder = 1.5 * 2**23 + 127  # adding it rounds to n, and leaves n + 127 in the low bits
    held = greatest(x, -88.0)  # there n is −127, for which the bits of 2ⁿ are those of 0
    shifted = fma(held, 1 / math.log(2), rounder)
    n = shifted - rounder
    r = fma(n, LN2_HIGH - math.log(2), fma(n, -LN2_HIGH, held))
    square = r * r
    low, middle, high = (
        fma(r, 1 / math.factorial(k + 1), 1 / math.factorial(k)) for k in (2, 4, 6)
    )
    series = fma(fma(high, square, middle), square * square, fma(low, square, r))
    return (shifted.bits_as("int32") << 23).bits_as("float"), series


def decay(x: Value) -> Value:
    """exp(x) for x ≤ 0 or NaN, to about one unit in the last place. Below 2⁻¹²⁶ it may be 0."""
    power_of_two, series = _split_exponential(x)
    return fma(series, power_of_two, power_of_two)


def decay_less_one(x: Value) -> Value:
    """exp(x) − 1 for x ≤ 0 or NaN, which keeps its digits near 0."""
    power_of_two, series = _split_exponential(x)
    return fma(series, power_of_two, power_of_two - 1.0)


def is_finite(x: Value) -> Value:
    return intrinsic("fabs", x) < math.inf
