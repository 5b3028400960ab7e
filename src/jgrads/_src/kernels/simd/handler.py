"""The one handler of XLA's FFI that runs every kernel, on XLA's own threads.

It finds the kernel that a plan names, checks the buffers, asks XLA's pool for helpers, and starts
to work itself. No Python runs in a call.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
from ctypes import Structure, c_int64
from typing import Any

from jgrads._src.arguments import xla_ffi as xla
from jgrads._src.kernels.simd import language
from jgrads._src.kernels.simd.job import (
    MOST_PHASES,
    Plan,
    Shared,
    add,
    field,
    follow,
    latest,
    wait,
)
from jgrads._src.kernels.simd.language import (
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

_LINE, _HUGE_PAGE = 64, 2**21
_MISFIT = "jgrads: the buffers of a native kernel do not fit its plan"
COMPILING, FAILED = 0, -1


class Entry(Structure):
    """A kernel in the list that the handler searches."""

    _fields_ = (
        ("next", c_int64),  # an address, or 0 at the end
        ("kernel", c_int64),  # as in `Plan`
        ("buffers", c_int64),  # how many operands and results follow its plan
        ("work", c_int64),  # the address of its code, or `COMPILING` or `FAILED`
    )


def emit(head: Entry) -> Llvm:
    """An LLVM module whose function "main" is the handler, for the kernels that follow `head`."""
    module = ir.Module()
    with language.function(module, "help", 1) as shared:
        _help(shared)
    with language.function(module, "main", 1) as frame:
        _answer_version(frame)
        plan = _plan(frame)
        entry = _entry(frame, plan, head)
        buffers = field(entry, Entry.buffers)[0]
        _check(frame, plan, buffers)
        _run(frame, plan, buffers, _compiled(frame, entry))
    return module


def _answer_version(frame: Pointer) -> None:
    """XLA first calls a handler only to ask for which version of the structs it was made."""
    extension = follow(frame, xla.CallFrame.extension_start)
    with when(_exists(extension.address)):
        kind = field(extension, xla.MetadataExtension.type, "int32")[0]
        with when(kind.equals(xla.METADATA_EXTENSION)):
            metadata = follow(extension, xla.MetadataExtension.metadata)
            version = field(metadata, xla.Metadata.api_version)
            _fill(version, xla.ApiVersion, major_version=xla.MAJOR, minor_version=xla.version()[1])
            field(metadata, xla.Metadata.traits, "int32")[0] = 0
            leave()


def _buffer(frame: Pointer, index: Value | int) -> Pointer:
    """A buffer's description. The plan is 0, the other operands follow, and then the results."""
    operands, results = (field(frame, side) for side in (xla.CallFrame.args, xla.CallFrame.rets))
    count = field(operands, xla.Buffers.size)[0]
    among_operands = follow(operands, xla.Buffers.items, "pointer") + index
    among_results = follow(results, xla.Buffers.items, "pointer") + (index - count)
    return Pointer(language.either_address(count > index, among_operands, among_results)[0], "byte")


def _elements(buffer: Pointer) -> Value:
    """How many elements of 4 bytes a buffer has. One of another dtype counts as empty."""
    dtype, count = field(buffer, xla.Buffer.dtype, "int32")[0], Var(1)
    for axis in loop(0, field(buffer, xla.Buffer.rank)[0]):
        count.value *= follow(buffer, xla.Buffer.dims, "int")[axis]
    return language.select(dtype.equals(xla.FLOAT32) | dtype.equals(xla.INT32), count.value, 0)


def _count(frame: Pointer) -> Value:
    """How many operands and results the call has, with the plan."""
    operands, results = (field(frame, side) for side in (xla.CallFrame.args, xla.CallFrame.rets))
    return field(operands, xla.Buffers.size)[0] + field(results, xla.Buffers.size)[0]


def _plan(frame: Pointer) -> Pointer:
    _fail_if(frame, _count(frame).equals(0), _MISFIT)
    _fail_if(frame, _elements(_buffer(frame, 0)).differs(ctypes.sizeof(Plan) // 4), _MISFIT)
    return follow(_buffer(frame, 0), xla.Buffer.data)


def _entry(frame: Pointer, plan: Pointer, head: Entry) -> Pointer:
    """The entry of the plan's kernel."""
    address = Var(ctypes.addressof(head))

    def entry() -> Pointer:
        return Pointer(address.value.to("pointer"), "byte")

    with as_long_as(lambda: field(entry(), Entry.kernel)[0].differs(field(plan, Plan.kernel)[0])):
        address.value = latest(field(entry(), Entry.next))
        _fail_if(frame, address.value.equals(0), "jgrads: a plan names an unknown native kernel")
    return entry()


def _check(frame: Pointer, plan: Pointer, buffers: Value) -> None:
    """If the plan reaches beyond a buffer, the handler returns an error."""
    _fail_if(frame, _count(frame).differs(buffers + 1), _MISFIT)
    for i in loop(0, buffers):
        _fail_if(frame, _elements(_buffer(frame, i + 1)) < field(plan, Plan.reach)[i], _MISFIT)


def _compiled(frame: Pointer, entry: Pointer) -> Value:
    """The address of a kernel's code, for which its first call may have to wait.

    Python stops the compiler's thread when it shuts down, and XLA then waits for this call.
    """
    work = field(entry, Entry.work)
    python_runs = constant(ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p).value)
    with as_long_as(lambda: latest(work).equals(COMPILING)):
        has_stopped = call(python_runs, type_of("int32")).equals(0)
        _fail_if(frame, has_stopped, "jgrads: Python stopped before a native kernel was compiled")
        call("usleep", type_of("int32"), constant(500, "int32"))
    _fail_if(frame, work[0].equals(FAILED), "jgrads: a native kernel failed to compile")
    return work[0].to("pointer")


def _run(frame: Pointer, plan: Pointer, buffers: Value, work: Value) -> None:
    tasks = field(plan, Plan.ends)[MOST_PHASES - 1]
    pool = Pointer(reserve(type_of("int")), "int")
    pool[0] = 1
    _ask(frame, xla.Api.thread_pool_num_threads, xla.NumThreadsArgs, num_threads=pool.address)
    threads = greatest(least(pool[0], tasks), 1)

    pointer, room = type_of("pointer"), greatest(threads * field(plan, Plan.scratch)[0], _LINE)
    shared = Pointer(call("calloc", pointer, constant(1), constant(ctypes.sizeof(Shared))), "byte")
    scratch = call("aligned_alloc", pointer, constant(_LINE), room)
    with when(shared.address.equals(_null()) | scratch.equals(_null())):
        call("free", None, shared.address)
        call("free", None, scratch)
        leave(_error(frame, "jgrads: a native kernel is out of memory", xla.RESOURCE_EXHAUSTED))

    for i in loop(0, ctypes.sizeof(Plan) // 8):
        field(shared, Shared.plan)[i] = plan.of("int")[i]
    for i in loop(0, buffers):
        buffer = _buffer(frame, i + 1)
        field(shared, Shared.buffers, "pointer")[i] = follow(buffer, xla.Buffer.data).address
        with when(i + 1 >= field(field(frame, xla.CallFrame.args), xla.Buffers.size)[0]):
            _ask_for_huge_pages(buffer)
    field(shared, Shared.work, "pointer")[0] = work
    field(shared, Shared.scratch, "pointer")[0] = scratch
    field(shared, Shared.holders)[0] = threads
    call("llvm.x86.sse.stmxcsr", None, field(shared, Shared.float_mode).address)

    helper = Value(builder().module.globals["help"])
    for _ in loop(1, threads):
        fields = {"task": helper, "data": shared.address}
        with when(_ask(frame, xla.Api.thread_pool_schedule, xla.ScheduleArgs, **fields)):
            add(field(shared, Shared.holders), -1)
    call(work, pointer, shared.address)
    wait(shared, tasks)
    call("free", None, scratch)
    _let_go(shared)


def _help(shared: Pointer) -> None:
    """A helper treats subnormal numbers as the caller does, so no result depends on its thread."""
    own_mode = reserve(type_of("int32"))
    call("llvm.x86.sse.stmxcsr", None, own_mode)
    call("llvm.x86.sse.ldmxcsr", None, field(shared, Shared.float_mode).address)
    call(follow(shared, Shared.work).address, type_of("pointer"), shared.address)
    call("llvm.x86.sse.ldmxcsr", None, own_mode)
    _let_go(shared)


def _ask_for_huge_pages(result: Pointer) -> None:
    """XLA maps large temporaries afresh on each call, and faults on small pages cost as much as
    the arithmetic. This is only a hint, which changes no memory's contents."""
    size, start = _elements(result) * 4, follow(result, xla.Buffer.data).address.bits_as("int")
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
        field(struct, getattr(layout, name), "int32")[0] = value


def _call_xla(frame: Pointer, entry: Any, layout: type[Structure], **fields: Value | int) -> Value:
    arguments = Pointer(reserve(type_of("byte"), ctypes.sizeof(layout)), "byte")
    _fill(arguments, layout, **fields)
    function = follow(follow(frame, xla.CallFrame.api), entry).address
    return call(function, type_of("pointer"), arguments.address)


def _ask(frame: Pointer, entry: Any, layout: type[Structure], **fields: Value) -> Value:
    """Calls a function of XLA's thread pool, and says whether it failed, as it does without one."""
    error = _call_xla(frame, entry, layout, ctx=follow(frame, xla.CallFrame.ctx).address, **fields)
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


def _let_go(shared: Pointer) -> None:
    with when(add(field(shared, Shared.holders), -1).equals(1)):
        call("free", None, shared.address)
