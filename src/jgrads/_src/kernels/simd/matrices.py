"""An array as a matrix whose rows are shared among tasks, and sums down its columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from jgrads._src.arguments.window import Shape
from jgrads._src.kernels.simd import compiler, streams
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    constant,
    lanes,
    least,
    loop,
    splat,
)
from jgrads._src.kernels.simd.launch import shares_of
from jgrads._src.kernels.simd.vectors import along, share

T = TypeVar("T", int, Value)

ROWS = 16
"""The rows whose sums stay in registers."""


class Matrix(NamedTuple, Generic[T]):
    """An array as a matrix, whose rows are cut into a share for each task."""

    rows: T
    columns: T
    shares: T


class _Whole(Matrix[T]):
    """A matrix whose rows are whole vectors. It is compiled apart, with no masks."""


def along_row(p: Matrix[Value]) -> Iterator[tuple[Value, Value]]:
    """Loops over the vectors of a row, as `vectors.along` does."""
    for start, count in along(p.columns):
        yield start, constant(lanes()) if isinstance(p, _Whole) else count


def streamed(result: Pointer, p: Matrix[Value]) -> Pointer:
    """`result`, for a kernel that writes its rows from start to end and does not read them."""
    is_large = (p.rows * p.columns >= streams.LARGE) & (p.columns % lanes()).equals(0)
    return streams.Streamed(result, is_large)


def needs_no_masks(columns: int) -> bool:
    """Whether rows are whole vectors, on a processor whose masks cost time. AVX-512's cost none."""
    return (width := compiler.host_lanes()) < 16 and columns % width == 0


def matrix(shape: Shape, leading: int, least_rows: int = 1) -> Matrix[int]:
    """The matrix whose rows are the first `leading` axes of `shape`."""
    rows, columns = math.prod(shape[:leading]), math.prod(shape[leading:])
    shares = min(shares_of(rows * columns, 2**14), shares_of(rows, least_rows))
    return (_Whole if needs_no_masks(columns) else Matrix)(rows, columns, shares)


def room_for_sums(p: Matrix[int]) -> int:
    """The floats that `ColumnSums` takes."""
    lanes = compiler.host_lanes()
    return p.shares * -(-p.columns // lanes) * lanes * 4


class ColumnSums:
    """Two sums in float64 for each column, which every share adds up apart."""

    def __init__(self, p: Matrix[Value], memory: Pointer) -> None:
        self._p, self._memory = p, memory.of("double")
        self._padded = (p.columns + (lanes() - 1)) // lanes() * lanes()

    def _of(self, index: Value, column: Value | int) -> Pointer:
        return self._memory + 2 * (index * self._padded + column)

    def add_up(
        self, index: Value, block: Callable[[Value, Value, Value, Value], Sequence[Value]]
    ) -> None:
        """`block(first, last, column, count)` gives the two sums of some of a share's rows."""
        for rows in self.blocks(index):
            for column, count in along_row(self._p):
                self.add(index, column, block(*rows, column, count))

    def blocks(self, index: Value) -> Iterator[tuple[Value, Value]]:
        """Clears a share's sums, and loops over its rows, `ROWS` at a time."""
        for i in loop(0, 2 * self._padded, lanes()):
            self._of(index, 0)[i] = splat(0.0, "double")
        first, last = share(index, self._p.shares, self._p.rows)
        for start in loop(first, last, ROWS):
            yield start, least(start + ROWS, last)

    def add(self, index: Value, column: Value, pair: Sequence[Value]) -> None:
        sums = self._of(index, column)
        for i, term in enumerate(pair):
            sums[i * lanes()] = sums.load(i * lanes()) + term.to("double")

    def totals(self, column: Value) -> list[Value]:
        """Adds the shares in a fixed order."""
        sums = [Var(splat(0.0, "double")) for _ in range(2)]
        for index in loop(0, self._p.shares):
            for i, sum in enumerate(sums):
                sum.value += self._of(index, column).load(i * lanes())
        return [sum.value for sum in sums]
