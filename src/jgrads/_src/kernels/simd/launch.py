"""One call of a kernel: its plan, the check of that plan, and the custom call that runs it."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments.window import Shape
from jgrads._src.kernels.simd import compiler
from jgrads._src.kernels.simd.job import MOST_PHASES, Kernel, Plan

Array = jax.Array | np.ndarray


def table(integers: Any) -> np.ndarray:
    """An operand that a kernel reads as 64-bit integers. JAX may have only 32-bit ones."""
    return np.ascontiguousarray(integers, np.int64).ravel().view(np.int32)


def shares_of(work: int, least: int, most: int = 64) -> int:
    """Into how many tasks to cut `work`, so that each has at least `least` of it.

    The number of threads has no say, so results are the same on any number of cores.
    """
    return max(1, min(most, work // least))


@dataclass(frozen=True)
class Launch:
    body: Callable[..., None]
    """The kernel, as `job.Kernel` describes it."""
    sizes: Any
    """A named tuple of the integers that the body reads."""
    tasks: Sequence[int]
    """How many tasks each phase has."""
    results: Sequence[Shape]
    """The shapes of the results, which are float32. Memory that tasks share is a result too."""
    reach: Sequence[int]
    """How many elements of each operand and result the body may touch, by `sizes` and tables."""
    scratch: int = 0
    """The floats in each thread's `job.scratch`."""
    variant: Mapping[str, object] = field(default_factory=dict)
    """The body's keywords. Each combination is compiled apart."""

    def __call__(self, *operands: Array) -> Sequence[jax.Array]:
        self._check(operands)
        variant = tuple(self.variant.items())
        kernel = Kernel(
            self.body, type(self.sizes), len(self.reach), variant, compiler.host_lanes()
        )
        return run(kernel, self._plan(), operands, self.results)

    def _check(self, operands: Sequence[Array]) -> None:
        """The handler checks the sizes again, in the buffers that XLA really passes."""
        have = [math.prod(shape) for shape in (*(x.shape for x in operands), *self.results)]
        fits = len(have) == len(self.reach) and all(
            0 <= reach <= size for reach, size in zip(self.reach, have, strict=True)
        )
        if not fits or any(x.dtype not in (np.float32, np.int32) for x in operands):
            dtypes = ", ".join(str(x.dtype) for x in operands)
            raise AssertionError(
                f"jgrads planned `{self.body.__name__}` to reach {list(self.reach)} elements of"
                f" buffers that have {have}, with operands of {dtypes}"
            )

    def _plan(self) -> Plan:
        tasks = [*self.tasks, *[0] * (MOST_PHASES - len(self.tasks))]
        ends, lines = tuple(itertools.accumulate(tasks)), -(-self.scratch // 16)
        return Plan(reach=tuple(self.reach), scratch=64 * lines, ends=ends, sizes=tuple(self.sizes))


def run(
    kernel: Kernel, plan: Plan, operands: Sequence[Array], results: Sequence[Shape]
) -> Sequence[jax.Array]:
    name, plan.kernel = compiler.target(kernel)
    types = [jax.ShapeDtypeStruct(shape, np.float32) for shape in results]
    return jax.ffi.ffi_call(name, types)(np.frombuffer(bytes(plan), np.int32), *operands)
