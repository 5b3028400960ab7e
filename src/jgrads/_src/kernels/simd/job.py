"""What a kernel sees of a call: its plan, its buffers, and the tasks that its threads share.

Threads claim tasks in order, and wait only for tasks that a running thread has claimed. So a call
finishes even if no other thread comes to help.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from ctypes import Structure, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

from jgrads._src.kernels.simd import language
from jgrads._src.kernels.simd.language import (
    Element,
    Llvm,
    Pointer,
    Value,
    Var,
    as_long_as,
    builder,
    call,
    constant,
    type_of,
)

with contextlib.suppress(ImportError):
    from llvmlite import ir

MOST_BUFFERS, MOST_PHASES, MOST_SIZES = 16, 4, 16


class Plan(Structure):
    """What one call of a kernel does. It is the call's first operand, a constant."""

    _fields_ = (
        ("kernel", c_int64),  # a digest of its code
        ("reach", c_int64 * MOST_BUFFERS),  # the 4-byte elements of each buffer that it may touch
        ("scratch", c_int64),  # the bytes that each thread needs, in whole cache lines
        ("ends", c_int64 * MOST_PHASES),  # how many tasks are done at the end of each phase
        ("sizes", c_int64 * MOST_SIZES),  # the kernel's own
    )


class Shared(Structure):
    """What the threads of a call share. The last one to let go of it frees it.

    A helper may start after the call has returned. It then finds no task, and reads only this.
    """

    _fields_ = (
        *((counter, c_int64 * 8) for counter in ("claimed", "done")),  # a cache line each
        *((name, c_int64) for name in ("holders", "arrived", "float_mode")),
        ("work", c_void_p),  # the kernel's code
        ("scratch", c_void_p),
        ("buffers", c_void_p * MOST_BUFFERS),
        ("plan", Plan),
    )


def field(struct: Pointer, member: Any, element: Element = "int") -> Pointer:
    """The address of a `member` of a ctypes structure."""
    return (struct.of("byte") + member.offset).of(element)


def follow(struct: Pointer, member: Any, element: Element = "byte") -> Pointer:
    """Where a `member` points."""
    return Pointer(field(struct, member, "pointer")[0], element)


class Job:
    """One thread's view of a call. A kernel touches memory only inside `tasks`."""

    def __init__(self, shared: Pointer) -> None:
        self._shared, self._plan, self._phase = shared, field(shared, Shared.plan), 0
        self._task = Var(add(field(shared, Shared.claimed), 1))
        start = add(field(shared, Shared.arrived), 1) * field(self._plan, Plan.scratch)[0]
        self.scratch = (follow(shared, Shared.scratch) + start).of("float")
        """This thread's own memory. It starts undefined, and is kept from task to task."""

    def tasks(self) -> Iterator[Value]:
        """Loops over this thread's tasks of the next phase, once all earlier phases are done."""
        ends = field(self._plan, Plan.ends)
        start, stop = ends[self._phase - 1] if self._phase else constant(0), ends[self._phase]
        self._phase += 1
        with as_long_as(lambda: self._task.value < stop):
            wait(self._shared, start)
            yield self._task.value - start
            call("llvm.x86.sse.sfence", None)  # for what `streams` wrote
            add(field(self._shared, Shared.done), 1)
            self._task.value = add(field(self._shared, Shared.claimed), 1)


@dataclass(frozen=True)
class Kernel:
    """All that decides a kernel's code, which knows no shapes."""

    body: Callable[..., None]
    """`body(job, sizes, *operands, *results, **dict(variant))` emits the code."""
    sizes: type[Any]
    """A named tuple of integers, which the body gets with a `Value` in each field."""
    buffers: int
    variant: tuple[tuple[str, object], ...]
    lanes: int


def emit(kernel: Kernel) -> Llvm:
    """An LLVM module whose function "main" is one thread's work, from the address of `Shared`."""
    module = ir.Module()
    with language.function(module, "main", kernel.lanes) as shared:
        sizes = field(field(shared, Shared.plan), Plan.sizes)
        buffers = field(shared, Shared.buffers, "pointer")
        kernel.body(
            Job(shared),
            kernel.sizes(*(sizes[i] for i in range(len(kernel.sizes._fields)))),
            *(Pointer(buffers[i], "float") for i in range(kernel.buffers)),
            **dict(kernel.variant),
        )
    return module


def add(counter: Pointer, amount: int) -> Value:
    """Adds atomically, and gives the value before."""
    at, step = counter.address.llvm, constant(amount).llvm
    return Value(builder().atomic_rmw("add", at, step, "acq_rel"))


def latest(word: Pointer) -> Value:
    """Reads an integer that another thread writes."""
    return Value(builder().load_atomic(word.address.llvm, "acquire", 8, typ=type_of("int")))


def wait(shared: Pointer, tasks: Value) -> None:
    """Returns once so many tasks are done."""
    with as_long_as(lambda: latest(field(shared, Shared.done)) < tasks):
        call("sched_yield", type_of("int32"))
