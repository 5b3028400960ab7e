"""Wraps a kernel in a handler of XLA's FFI, which runs the kernel's tasks on XLA's own threads.

The handler checks the buffers, asks XLA's pool for helpers, and starts to work itself. Threads
claim tasks in order, and wait only for tasks that a running thread has claimed. So a call finishes
even if the pool is too busy to help. No Python runs in a call.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
from collections.abc import Callable, Iterator
from ctypes import Structure, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

from jgrads._src.arguments import xla_ffi as xla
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
    greatest,
    least,
    leave,
    loop,
    reserve,
    type_of,
    when,
)

with contextlib.suppress(ImportError):
    from llvmlite import ir

MOST_BUFFERS, MOST_PHASES, MOST_SIZES = 16, 4, 16
_LINE, _HUGE_PAGE = 64, 2**21


class Plan(Structure):
    """What one call of a kernel does. It is the call's first operand, a constant."""

    _fields_ = (
        ("buffers", c_int64),  # how many operands and results follow it
        ("reach", c_int64 * MOST_BUFFERS),  # how many 4-byte elements of each it may touch
        ("scratch", c_int64),  # the bytes that each thread needs, in whole cache lines
        ("ends", c_int64 * MOST_PHASES),  # how many tasks are done at the end of each phase
        ("sizes", c_int64 * MOST_SIZES),  # the kernel's own
    )


class _Shared(Structure):
    """What the threads of a call share. The last one to let go of it frees it.

    A helper may start after the call has returned. It then finds no task, and reads only this.
    """

    _fields_ = (
        *((counter, c_int64 * 8) for counter in ("claimed", "done")),  # a cache line each
        *((name, c_int64) for name in ("holders", "arrived", "float_mode")),
        ("scratch", c_void_p),
        ("buffers", c_void_p * MOST_BUFFERS),
        ("plan", Plan),
    )


def _field(struct: Pointer, field: Any, element: Element = "int") -> Pointer:
    """The address of a `field` of a ctypes structure."""
    return (struct.of("byte") + field.offset).of(element)


def _follow(struct: Pointer, field: Any, element: Element = "byte") -> Pointer:
    """Where a `field` points."""
    return Pointer(_field(struct, field, "pointer")[0], element)


class Job:
    """One thread's view of a call. A kernel touches memory only inside `tasks`."""

    def __init__(self, shared: Pointer) -> None:
        self._shared, self._plan, self._phase = shared, _field(shared, _Shared.plan), 0
        self._task = Var(_add(_field(shared, _Shared.claimed), 1))
        start = _add(_field(shared, _Shared.arrived), 1) * _field(self._plan, Plan.scratch)[0]
        self.scratch = (_follow(shared, _Shared.scratch) + start).of("float")
        """This thread's own memory. It starts undefined, and is kept from task to task."""

    def tasks(self) -> Iterator[Value]:
        """Loops over this thread's tasks of the next phase, once all earlier phases are done."""
        ends = _field(self._plan, Plan.ends)
        start, stop = ends[self._phase - 1] if self._phase else constant(0), ends[self._phase]
        self._phase += 1
        with as_long_as(lambda: self._task.value < stop):
            _wait(self._shared, start)
            yield self._task.value - start
            _add(_field(self._shared, _Shared.done), 1)
            self._task.value = _add(_field(self._shared, _Shared.claimed), 1)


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
    """An LLVM module whose function "handler" runs `kernel`."""
    module = ir.Module()
    with language.function(module, "work", kernel.lanes) as shared:
        sizes = _field(_field(shared, _Shared.plan), Plan.sizes)
        buffers = _field(shared, _Shared.buffers, "pointer")
        kernel.body(
            Job(shared),
            kernel.sizes(*(sizes[i] for i in range(len(kernel.sizes._fields)))),
            *(Pointer(buffers[i], "float") for i in range(kernel.buffers)),
            **dict(kernel.variant),
        )
    with language.function(module, "help", kernel.lanes) as shared:
        _help(shared)
    with language.function(module, "handler", kernel.lanes) as frame:
        _answer_version(frame)
        plan = _checked_plan(frame, kernel.buffers)
        _run(frame, plan, kernel.buffers)
    # These two do little, and optimizing them would take a quarter of the time to compile.
    for name in ("help", "handler"):
        module.globals[name].attributes.add("noinline")
        module.globals[name].attributes.add("optnone")
    return module


def _answer_version(frame: Pointer) -> None:
    """XLA first calls a handler only to ask for which version of the structs it was made."""
    extension = _follow(frame, xla.CallFrame.extension_start)
    with when(_exists(extension.address)):
        kind = _field(extension, xla.MetadataExtension.type, "int32")[0]
        with when(kind.equals(xla.METADATA_EXTENSION)):
            metadata = _follow(extension, xla.MetadataExtension.metadata)
            version = _field(metadata, xla.Metadata.api_version)
            _fill(version, xla.ApiVersion, major_version=xla.MAJOR, minor_version=xla.version()[1])
            _field(metadata, xla.Metadata.traits, "int32")[0] = 0
            leave()


def _buffer(frame: Pointer, index: Value | int) -> Pointer:
    """A buffer's description. The plan is 0, the other operands follow, and then the results."""
    operands, results = (_field(frame, side) for side in (xla.CallFrame.args, xla.CallFrame.rets))
    count = _field(operands, xla.Buffers.size)[0]
    among_operands = _follow(operands, xla.Buffers.items, "pointer") + index
    among_results = _follow(results, xla.Buffers.items, "pointer") + (index - count)
    item = language.select(count > index, among_operands.address, among_results.address)
    return Pointer(Pointer(item, "pointer")[0], "byte")


def _elements(buffer: Pointer) -> Value:
    """How many elements of 4 bytes a buffer has. One of another dtype counts as empty."""
    dtype, count = _field(buffer, xla.Buffer.dtype, "int32")[0], Var(1)
    for axis in loop(0, _field(buffer, xla.Buffer.rank)[0]):
        count.value *= _follow(buffer, xla.Buffer.dims, "int")[axis]
    return language.select(dtype.equals(xla.FLOAT32) | dtype.equals(xla.INT32), count.value, 0)


def _checked_plan(frame: Pointer, buffers: int) -> Pointer:
    """The call's plan. If that reaches beyond a buffer, the handler returns an error instead."""
    sides = xla.CallFrame.args, xla.CallFrame.rets
    operands, results = (_field(_field(frame, side), xla.Buffers.size)[0] for side in sides)
    misfit = "jgrads: the buffers of a native kernel do not fit its plan"
    _fail_if(frame, (operands + results).differs(1 + buffers), misfit)
    _fail_if(frame, _elements(_buffer(frame, 0)).differs(ctypes.sizeof(Plan) // 4), misfit)
    plan = _follow(_buffer(frame, 0), xla.Buffer.data)
    _fail_if(frame, _field(plan, Plan.buffers)[0].differs(buffers), misfit)
    for i in loop(0, buffers):
        _fail_if(frame, _elements(_buffer(frame, i + 1)) < _field(plan, Plan.reach)[i], misfit)
    return plan


def _run(frame: Pointer, plan: Pointer, buffers: int) -> None:
    tasks = _field(plan, Plan.ends)[MOST_PHASES - 1]
    pool = Pointer(reserve(type_of("int")), "int")
    pool[0] = 1
    _ask(frame, xla.Api.thread_pool_num_threads, xla.NumThreadsArgs, num_threads=pool.address)
    threads = greatest(least(pool[0], tasks), 1)

    pointer, room = type_of("pointer"), greatest(threads * _field(plan, Plan.scratch)[0], _LINE)
    shared = Pointer(call("calloc", pointer, constant(1), constant(ctypes.sizeof(_Shared))), "byte")
    scratch = call("aligned_alloc", pointer, constant(_LINE), room)
    with when(shared.address.equals(_null()) | scratch.equals(_null())):
        call("free", None, shared.address)
        call("free", None, scratch)
        leave(_error(frame, "jgrads: a native kernel is out of memory", xla.RESOURCE_EXHAUSTED))

    for i in loop(0, ctypes.sizeof(Plan) // 8):
        _field(shared, _Shared.plan)[i] = plan.of("int")[i]
    for i in loop(0, buffers):
        buffer = _buffer(frame, i + 1)
        _field(shared, _Shared.buffers, "pointer")[i] = _follow(buffer, xla.Buffer.data).address
        with when(i + 1 >= _field(_field(frame, xla.CallFrame.args), xla.Buffers.size)[0]):
            _ask_for_huge_pages(buffer)
    _field(shared, _Shared.scratch, "pointer")[0] = scratch
    _field(shared, _Shared.holders)[0] = threads
    call("llvm.x86.sse.stmxcsr", None, _field(shared, _Shared.float_mode).address)

    helper = Value(builder().module.globals["help"])
    for _ in loop(1, threads):
        fields = {"task": helper, "data": shared.address}
        with when(_ask(frame, xla.Api.thread_pool_schedule, xla.ScheduleArgs, **fields)):
            _add(_field(shared, _Shared.holders), -1)
    call("work", pointer, shared.address)
    _wait(shared, tasks)
    call("free", None, scratch)
    _let_go(shared)


def _help(shared: Pointer) -> None:
    """A helper treats subnormal numbers as the caller does, so no result depends on its thread."""
    own_mode = reserve(type_of("int32"))
    call("llvm.x86.sse.stmxcsr", None, own_mode)
    call("llvm.x86.sse.ldmxcsr", None, _field(shared, _Shared.float_mode).address)
    call("work", type_of("pointer"), shared.address)
    call("llvm.x86.sse.ldmxcsr", None, own_mode)
    _let_go(shared)


def _ask_for_huge_pages(result: Pointer) -> None:
    """XLA maps large temporaries afresh on each call, and faults on small pages cost as much as
    the arithmetic. This is only a hint, which changes no memory's contents."""
    size, start = _elements(result) * 4, _follow(result, xla.Buffer.data).address.bits_as("int")
    with when(size > _HUGE_PAGE // 16):
        first, last = start // _HUGE_PAGE, (start + size - 1) // _HUGE_PAGE
        span = (first * _HUGE_PAGE).to("pointer"), (last + 1 - first) * _HUGE_PAGE
        call("madvise", type_of("int32"), *span, constant(mmap.MADV_HUGEPAGE, "int32"))


def _null() -> Value:
    return constant(None, "pointer")


def _exists(address: Value) -> Value:
    return address.differs(_null())


def _fill(struct: Pointer, layout: type[Structure], **fields: Value | int) -> None:
    """Writes one of XLA's structs. A Python number is a C `int`."""
    head = {"struct_size": constant(ctypes.sizeof(layout)), "extension_start": _null()}
    for name, value in (head | fields).items():
        _field(struct, getattr(layout, name), "int32")[0] = value


def _call_xla(frame: Pointer, entry: Any, layout: type[Structure], **fields: Value | int) -> Value:
    arguments = Pointer(reserve(type_of("byte"), ctypes.sizeof(layout)), "byte")
    _fill(arguments, layout, **fields)
    function = _follow(_follow(frame, xla.CallFrame.api), entry).address
    return call(function, type_of("pointer"), arguments.address)


def _ask(frame: Pointer, entry: Any, layout: type[Structure], **fields: Value) -> Value:
    """Calls a function of XLA's thread pool, and says whether it failed, as it does without one."""
    error = _call_xla(frame, entry, layout, ctx=_follow(frame, xla.CallFrame.ctx).address, **fields)
    with when(_exists(error)):
        _call_xla(frame, xla.Api.error_destroy, xla.ErrorDestroyArgs, error=error)
    return _exists(error)


def _error(frame: Pointer, message: str, code: int) -> Value:
    module, data = builder().module, bytearray(message.encode() + b"\0")
    text = ir.GlobalVariable(
        module, ir.ArrayType(ir.IntType(8), len(data)), module.get_unique_name()
    )
    text.initializer, text.global_constant = ir.Constant(text.value_type, data), True
    text.linkage = "private"
    return _call_xla(
        frame, xla.Api.error_create, xla.ErrorCreateArgs, message=Value(text), errc=code
    )


def _fail_if(frame: Pointer, test: Value, message: str) -> None:
    with when(test):
        leave(_error(frame, message, xla.INVALID_ARGUMENT))


def _add(counter: Pointer, amount: int) -> Value:
    """Adds atomically, and gives the value before."""
    at, step = counter.address.llvm, constant(amount).llvm
    return Value(builder().atomic_rmw("add", at, step, "acq_rel"))


def _wait(shared: Pointer, tasks: Value) -> None:
    done = _field(shared, _Shared.done).address.llvm
    with as_long_as(
        lambda: Value(builder().load_atomic(done, "acquire", 8, typ=type_of("int"))) < tasks
    ):
        call("sched_yield", type_of("int32"))


def _let_go(shared: Pointer) -> None:
    with when(_add(_field(shared, _Shared.holders), -1).equals(1)):
        call("free", None, shared.address)
