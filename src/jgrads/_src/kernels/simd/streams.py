"""Writes a large result past the cache.

An ordinary store first reads its cache line from memory, and evicts another that is still needed.
"""

import contextlib

from jgrads._src.kernels.simd.language import (
    Operand,
    Pointer,
    Value,
    both_ways,
    builder,
    lanes,
    select,
    when,
)

with contextlib.suppress(ImportError):
    from llvmlite import ir

LARGE = 3 * 2**19
"""The floats in a result so large that little of it would stay in the cache for the next op."""


class Streamed(Pointer):
    """A result that the kernel writes in whole cache lines, and does not read.

    Its stores pass the cache if it `is_large`, and are ordinary ones if not.
    """

    def __init__(self, result: Pointer, is_large: Value) -> None:
        super().__init__(result.address, result.element)
        self._is_large = is_large
        # Such a store faults unless it is aligned. No address passes a test of all its bits.
        self._bits = select(is_large, 4 * lanes() - 1, -1)

    def store(self, index: Operand, x: Value, count: Value | None = None) -> None:
        at = (self + index).address
        passes = (at.bits_as("int") & self._bits).equals(0)
        for does_pass in both_ways(passes if count is None else passes & (count >= lanes())):
            if does_pass:
                hint = builder().module.add_metadata([ir.IntType(32)(1)])
                builder().store(x.llvm, at.llvm, 4 * lanes()).set_metadata("nontemporal", hint)
            else:
                super().store(index, x, count)

    def prefetch(self, index: Operand) -> None:
        with when(~self._is_large):
            super().prefetch(index)
