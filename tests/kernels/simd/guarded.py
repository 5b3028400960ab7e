"""Stands in for XLA: calls a kernel's handler on guarded buffers, with any number of threads.

Every buffer and the scratch memory touch a page that may not be read, so a stray access ends the
process. Operands are read-only, and results and scratch memory start as NaN.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import threading
from unittest import mock

import jax
import numpy as np
import pytest

from jgrads._src.arguments import xla_ffi as xla
from jgrads._src.kernels.simd import compiler, handler, job, launch, streams

WIDTHS = [4, 8, 16] if compiler.host_lanes() else []
DRAWS = int(os.environ.get("NATIVE_DRAWS", 12))
"""The random shapes that each property test tries."""
needs_kernels = pytest.mark.skipif(not WIDTHS, reason="native kernels cannot run here")

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_libc.free.argtypes = (ctypes.c_void_p,)
_GUARD = 64 * mmap.PAGESIZE


def guarded(values, at_end=True, writable=True):
    """A copy of `values` that ends, or else starts, at a guard."""
    room = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * _GUARD), np.uint8)
    start = _GUARD + (room - values.nbytes) * at_end
    copy = np.ndarray(values.shape, values.dtype, memory, start)
    copy[...] = values
    assert not _libc.mprotect(memory.ctypes.data, len(memory), 0)
    access = mmap.PROT_READ | mmap.PROT_WRITE * writable
    assert not _libc.mprotect(memory.ctypes.data + _GUARD, room, access)
    return copy


_scratch = {}


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
def _allocate(_alignment, size):
    memory = guarded(np.full(size // 4, np.nan, np.float32))
    _scratch[memory.ctypes.data] = memory
    return memory.ctypes.data


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _free(address):
    if _scratch.pop(address, None) is None:
        _libc.free(address)


@functools.cache
def _handler():
    """An entry that the handler finds for any plan whose kernel is 0, and the handler."""
    from llvmlite import binding

    text = str(handler.emit(entry := handler.Entry()))
    for name, function in {"aligned_alloc": _allocate, "free": _free}.items():
        binding.add_symbol(f"guarded_{name}", ctypes.cast(function, ctypes.c_void_p).value)
        assert f'@"{name}"' in text
        text = text.replace(f'@"{name}"', f'@"guarded_{name}"')
    return entry, xla.Handler(compiler.machine_code(text, 8))


@functools.cache
def _work(kernel):
    return compiler.machine_code(str(job.emit(kernel)), kernel.lanes)


def _buffers(arrays):
    def described(x):
        dtype = {"float32": xla.FLOAT32, "int32": xla.INT32}.get(x.dtype.name, 0)
        dims = (ctypes.c_int64 * x.ndim)(*x.shape)
        return ctypes.pointer(xla.Buffer(dtype=dtype, data=x.ctypes.data, rank=x.ndim, dims=dims))

    items = (ctypes.POINTER(xla.Buffer) * len(arrays))(*map(described, arrays))
    return xla.Buffers(size=len(arrays), items=items)


class Refused(Exception):
    """The handler returned an error."""


def call(kernel, plan, operands, results, *, threads=1, at_end=True, pool="prompt"):
    """As `launch.run`. A "late" pool starts helpers once the buffers are gone, a "failing" one
    refuses them, and a "missing" one does not even tell its size."""
    helpers, messages, errors = [], [], set()

    def new_error(message):
        messages.append(message)
        errors.add(len(messages))
        return len(messages)

    def count(arguments):
        if pool == "missing":
            return new_error("no pool")
        arguments.contents.num_threads[0] = threads

    def schedule(arguments):
        if pool == "failing":
            return new_error("no helper")
        task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(arguments.contents.task)
        helpers.append(threading.Thread(target=task, args=[arguments.contents.data]))
        if pool == "prompt":
            helpers[-1].start()

    entries = {
        "error_create": lambda arguments: new_error(arguments.contents.message.decode()),
        "error_destroy": lambda arguments: errors.remove(arguments.contents.error),
        "thread_pool_num_threads": count,
        "thread_pool_schedule": schedule,
    }
    api = xla.Api(**{name: dict(xla.Api._fields_)[name](f) for name, f in entries.items()})
    plan = np.frombuffer(bytes(plan), np.int32)
    inputs = [guarded(np.asarray(x), at_end, writable=False) for x in (plan, *operands)]
    outputs = [guarded(np.full(shape, np.nan, np.float32), at_end) for shape in results]
    frame = xla.CallFrame(api=ctypes.pointer(api), args=_buffers(inputs), rets=_buffers(outputs))
    entry, handle = _handler()
    entry.buffers, entry.work = kernel.buffers, _work(kernel)
    if error := handle(ctypes.pointer(frame)):
        raise Refused(messages[error - 1])
    values = [y.copy() for y in outputs]
    del inputs, outputs, frame
    for helper in helpers:
        if pool == "late":
            helper.start()
        helper.join()
    assert not errors
    return values


@contextlib.contextmanager
def in_place_of_xla(width, **options):
    """Within this, kernels are planned for vectors of `width`, and run at once through `call`.

    A small result counts as large, so that random shapes meet both kinds of store.
    """
    with (
        mock.patch.object(streams, "LARGE", 2**11),
        mock.patch.object(compiler, "host_lanes", lambda: width),
        mock.patch.object(launch, "run", functools.partial(call, **options)),
    ):
        yield


def on_any_threads(rng, width, kernel, *args, **keywords):
    """The results of `kernel`, which have the same bits on one thread and on up to eight."""

    def compute():
        return jax.device_get(kernel(*args, **keywords))

    with in_place_of_xla(width, at_end=False):
        alone = compute()
    with in_place_of_xla(width, threads=int(rng.integers(2, 9))):
        np.testing.assert_equal(compute(), alone)
    return alone


def spoiled(rng, x):
    """`x` with a few elements that are not finite."""
    x = x.copy()
    x.flat[rng.integers(0, x.size, 2)] = rng.choice([np.nan, np.inf, -np.inf], 2)
    return x


def assert_within(got, want, bound, label=""):
    """`got` is within `bound` of a finite `want`, and equals any other."""
    got, finite = np.asarray(got), np.isfinite(want)
    assert got.shape == want.shape and got.dtype == np.float32, label
    np.testing.assert_array_equal(got[~finite], want[~finite], label)
    excess = abs(got[finite] - want[finite]) - np.broadcast_to(bound, want.shape)[finite]
    assert (excess <= 0).all(), f"{label}: {excess.max()} beyond the bound"
