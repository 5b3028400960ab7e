"""The runtime: XLA's structs, the check of a plan, threads, and processes that hold other LLVMs."""

import ctypes
import queue
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
import pytest

from jgrads import nn
from jgrads._src.arguments import xla_ffi as xla
from jgrads._src.kernels.simd import compiler
from jgrads._src.kernels.simd.job import Kernel
from jgrads._src.kernels.simd.language import loop
from jgrads._src.kernels.simd.launch import Launch
from jgrads._src.kernels.simd.vectors import share
from tests.kernels.simd import guarded

pytestmark = guarded.needs_kernels

STRUCTS = {
    "Api_Version": xla.ApiVersion,
    "Metadata": xla.Metadata,
    "Metadata_Extension": xla.MetadataExtension,
    "Buffer": xla.Buffer,
    "Args": xla.Buffers,
    "Rets": xla.Buffers,
    "Error_Create_Args": xla.ErrorCreateArgs,
    "Error_Destroy_Args": xla.ErrorDestroyArgs,
    "ThreadPool_Schedule_Args": xla.ScheduleArgs,
    "ThreadPool_NumThreads_Args": xla.NumThreadsArgs,
    "Api": xla.Api,
    "CallFrame": xla.CallFrame,
}
ENTRIES = {
    "error_create": "XLA_FFI_Error_Create",
    "error_destroy": "XLA_FFI_Error_Destroy",
    "thread_pool_schedule": "XLA_FFI_ThreadPool_Schedule",
    "thread_pool_num_threads": "XLA_FFI_ThreadPool_NumThreads",
}
CONSTANTS = {
    "API_MAJOR": xla.MAJOR,
    "API_MINOR": xla.version()[1],
    "Extension_Metadata": xla.METADATA_EXTENSION,
    "Error_Code_INVALID_ARGUMENT": xla.INVALID_ARGUMENT,
    "Error_Code_RESOURCE_EXHAUSTED": xla.RESOURCE_EXHAUSTED,
    "DataType_S32": xla.INT32,
    "DataType_F32": xla.FLOAT32,
}


def name_in_c(struct, field):
    if struct == "Metadata_Extension" and field != "metadata":
        return f"extension_base.{field}"
    return struct.lower() if field == "items" else ENTRIES.get(field, field)


@pytest.mark.skipif(not shutil.which("c++"), reason="only a C++ compiler can read the header")
def test_the_structs_are_those_of_the_installed_header():
    claims = [f"XLA_FFI_{name} == {value}" for name, value in CONSTANTS.items()]
    for name, struct in STRUCTS.items():
        for field, _ in struct._fields_:
            if field.startswith("_"):
                continue
            ours, theirs = getattr(struct, field), name_in_c(name, field)
            claims.append(f"offsetof(XLA_FFI_{name}, {theirs}) == {ours.offset}")
            claims.append(f"sizeof(((XLA_FFI_{name}*)0)->{theirs}) == {ours.size}")
        if name.endswith("_Args"):  # XLA reads all of what it is passed
            claims.append(f"sizeof(XLA_FFI_{name}) == {ctypes.sizeof(struct)}")
    source = "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["c++", "-fsyntax-only", "-fpermissive", "-include", xla.header(), "-xc++", "-"]
    run = subprocess.run(command, input=source, capture_output=True, text=True)
    assert not run.returncode, run.stderr


def test_another_major_version_gets_no_kernels(monkeypatch):
    monkeypatch.setattr(xla, "version", lambda: (xla.MAJOR + 1, 0))
    assert compiler.host_lanes.__wrapped__() == 0


class Sizes(NamedTuple):
    length: int
    shares: int


def _reverse_twice(job, p, x, y, between):
    """Each task of the second phase reads what another one wrote in the first."""
    for source, target in (x, between), (between, y):
        for task in job.tasks():
            for i in loop(*share(task, p.shares, p.length)):
                target[i] = source[p.length - 1 - i] + 1


def reversing(length, reach=None):
    shapes, reach = [(length,)] * 2, [reach or length] * 3
    return Launch(_reverse_twice, Sizes(length, 37), [37, 37], shapes, reach)


X = np.arange(50_000, dtype=np.float32)


@pytest.mark.parametrize("pool", ["prompt", "late", "failing", "missing"])
def test_a_call_finishes_whatever_the_pool_does(pool):
    for threads in range(1, 9):
        with guarded.in_place_of_xla(guarded.WIDTHS[-1], threads=threads, pool=pool):
            np.testing.assert_array_equal(reversing(len(X))(X)[0], X + 2)


@pytest.mark.parametrize("x, reach", [(X[1:], None), (X, -1), (X.astype(np.float16), None)])
def test_a_plan_that_does_not_fit_is_refused_while_tracing(x, reach):
    with pytest.raises(AssertionError, match="planned `_reverse_twice` to reach"):
        jax.eval_shape(reversing(len(X), reach), x)


def as_operand(plan):
    return np.frombuffer(bytes(plan), np.int32)


def of_another_kernel(plan):
    plan.kernel += 1
    return plan


MISFITS = {
    "a short operand": lambda plan: ([as_operand(plan), X[1:]], [X.shape] * 2),
    "a short result": lambda plan: ([as_operand(plan), X], [X.shape, (7,)]),
    "a narrow dtype": lambda plan: ([as_operand(plan), X.astype(np.int8)], [X.shape] * 2),
    "a missing result": lambda plan: ([as_operand(plan), X], [X.shape]),
    "a short plan": lambda plan: ([as_operand(plan)[:-1], X], [X.shape] * 2),
    "an unknown kernel": lambda plan: ([as_operand(of_another_kernel(plan)), X], [X.shape] * 2),
}


@pytest.mark.parametrize("name", MISFITS)
def test_the_handler_refuses_buffers_that_do_not_fit(name):
    kernel, plan = (
        Kernel(_reverse_twice, Sizes, 3, (), compiler.host_lanes()),
        reversing(len(X))._plan(),
    )
    target, plan.kernel = compiler.target(kernel)
    operands, shapes = MISFITS[name](plan)
    call = jax.ffi.ffi_call(target, [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes])
    with pytest.raises(Exception, match="unknown" if "unknown" in name else "do not fit its plan"):
        jax.block_until_ready(jax.jit(lambda: call(*operands))())


def _fill(job, _sizes, _x, y, *, value):
    for _ in job.tasks():
        y[0] = value


def filling(value):
    return jax.jit(
        lambda x: Launch(_fill, Sizes(0, 0), [1], [(1,)], [0, 1], 0, {"value": value})(x)
    )


def test_a_call_waits_for_a_kernel_that_is_still_being_compiled(monkeypatch):
    filling(1.0)(X)[0].block_until_ready()  # the handler is compiled
    may_start, real = threading.Event(), compiler.machine_code
    monkeypatch.setattr(compiler, "machine_code", lambda *a: may_start.wait() and real(*a))
    program = filling(2.0).lower(X).compile()
    threading.Timer(0.1, may_start.set).start()
    assert np.asarray(program(X)[0]) == 2


def test_a_kernel_that_fails_to_compile_is_an_error(monkeypatch):
    filling(1.0)(X)[0].block_until_ready()
    shown = queue.Queue()
    monkeypatch.setattr(threading, "excepthook", shown.put)
    monkeypatch.setattr(compiler, "machine_code", lambda *_: 1 // 0)
    with pytest.raises(Exception, match="a native kernel failed to compile"):
        jax.block_until_ready(filling(3.0)(X))
    assert shown.get().exc_type is ZeroDivisionError


def test_a_kernel_is_compiled_where_no_thread_can_start():
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError):
        assert np.asarray(filling(4.0)(X)[0]) == 4


def test_an_interrupted_first_call_can_be_made_again():
    interrupted = mock.patch.object(threading.Thread, "start", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        filling(5.0)(X)
    assert np.asarray(filling(5.0)(X)[0]) == 5


def test_scratch_memory_that_cannot_be_had_is_an_error():
    greedy = Launch(_fill, Sizes(0, 0), [1], [(1,)], [0, 1], 2**55, {"value": 1.0})
    with pytest.raises(Exception, match="a native kernel is out of memory"):
        jax.block_until_ready(jax.jit(lambda x: greedy(x))(X))


def test_concurrent_calls_give_the_same_bits():
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(s, np.float32) for s in ((8, 24, 24, 16), (3, 3, 16, 32)))
    step = jax.jit(jax.grad(lambda x, w: (nn.conv2d(x, w, 1, "SAME") ** 2).sum(), (0, 1)))
    assert "jgrads_filter_gradient" in step.lower(x, w).as_text()
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: jax.device_get(step(x, w)), range(80))
    for other in others:
        np.testing.assert_equal(other, first)


SCRIPT = """
import sys
{before}
import jax, numpy as np, jgrads
x, w = np.ones((4, 20, 20, 8), np.float32), np.ones((3, 3, 8, 16), np.float32)
step = jax.jit(jax.value_and_grad(lambda w: jgrads.nn.conv2d(x, w, 1, "VALID").sum()))
assert ("@jgrads_convolve" in step.lower(w).as_text()) == {is_native}
value, dw = step(w)
assert value == 4 * 18 * 18 * 16 * 72 and (dw == 4 * 18 * 18).all()
{after}
for _ in range(50):
    step(w)  # still running as Python shuts down
"""
NUMBA = "import numba; assert numba.njit(lambda v: v + 1)(1) == 2"
PROCESSES = {
    "without llvmlite": (None, "sys.modules['llvmlite'] = None", ""),
    "after TensorFlow": ("tensorflow", "import tensorflow as tf; tf.ones(3) + 1", ""),
    "before TensorFlow": ("tensorflow", "", "import tensorflow as tf; tf.ones(3) + 1"),
    "beside Numba": ("numba", f"import tensorflow; {NUMBA}", NUMBA),
}


@pytest.mark.parametrize("name", PROCESSES)
@pytest.mark.sample(0.3)
@pytest.mark.occasional
def test_a_process_of_its_own(name):
    library, before, after = PROCESSES[name]
    if library:
        pytest.importorskip(library)
    script = SCRIPT.format(before=before, after=after, is_native=bool(library))
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not run.returncode, run.stderr


EXITING = """
import atexit
import jax, numpy as np, jgrads
from jgrads._src.kernels.simd import compiler
x, pending = np.ones((256, 256), np.float32), []
def dispatch(op):
    pending.append(jax.jit(lambda x: op(x @ x))(x))
def at_exit():
    dispatch(jgrads.nn.softmax)
    print(np.asarray(pending[0])[0, 0] * 256)
    compiler._start = lambda thread: None  # as if Ctrl-C had ended the wait for that thread
    dispatch(jgrads.nn.log_softmax)
atexit.register(at_exit)
"""


@pytest.mark.occasional
def test_first_calls_at_exit_work_and_let_the_process_end():
    run = subprocess.run([sys.executable, "-c", EXITING], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "1.0\n"), run.stderr
