"""Compiles a kernel for this processor, once in a process, and registers it with XLA.

LLVM works on a thread of its own, while JAX lowers and compiles the rest of the program.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import os
import platform
import sys
import threading
from typing import Any, NamedTuple

import jax

from jgrads._src.arguments import xla_ffi
from jgrads._src.kernels.simd import handler
from jgrads._src.kernels.simd.job import Kernel, emit

with contextlib.suppress(ImportError):
    import llvmlite

_OLDEST_LLVMLITE = (0, 45)
_OTHERS = {16: "x86-64-v3", 8: "x86-64-v3", 4: "x86-64-v2"}
"""LLVM's names for processors that run other widths than the host's. It splits wider vectors."""
_lock = threading.Lock()


@functools.cache
def host_lanes() -> int:
    """The floats in this processor's vectors, or 0 if native kernels cannot run here.

    They need `jgrads[cpu]`, Linux on x86-64 with AVX2, and a jaxlib whose structs they know.
    """
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return 0
    if not importlib.util.find_spec("llvmlite") or xla_ffi.version()[0] != xla_ffi.MAJOR:
        return 0
    # Numba may have brought an older llvmlite along.
    if tuple(map(int, llvmlite.__version__.split(".")[:2])) < _OLDEST_LLVMLITE:
        return 0
    return _widest()


def _widest() -> int:
    from llvmlite import binding  # it loads all of LLVM, so it waits until it is needed

    has = binding.get_host_cpu_features()
    if not (has["avx2"] and has["fma"]):
        return 0
    return 16 if has["avx512f"] and has["avx512vl"] and has["avx512dq"] else 8


def machine_code(text: str, lanes: int) -> int:
    """Compiles an LLVM module, and gives the address of its function "main"."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    processor = host if lanes == _widest() else (_OTHERS[lanes], "")
    system = binding.Target.from_triple(binding.get_process_triple())
    machine = system.create_target_machine(*processor, opt=2, jit=True)

    context = binding.create_context()  # Numba may be using the global one
    module = binding.parse_assembly(text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    # Kernels are unrolled and vectorized as they are written.
    options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    _keep((engine, context))
    return engine.get_function_address("main")


def _keep(memory: Any) -> None:
    """Keeps `memory` for ever, since XLA may still be using it while Python shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))


class Target(NamedTuple):
    name: str
    """The name under which XLA calls a kernel."""
    digest: int
    """What its plans name it by."""


def target(kernel: Kernel) -> Target:
    with _lock:
        return _target(kernel)


@functools.cache
def _target(kernel: Kernel) -> Target:
    return _registered(kernel.body.__name__.strip("_"), str(emit(kernel)), kernel.buffers)


@functools.cache  # two variants may have the same code
def _registered(name: str, text: str, buffers: int) -> Target:
    # The name follows the code, so a stored executable never meets a kernel of another release.
    digest = hashlib.sha256(f"{buffers} {text}".encode()).hexdigest()[:12]
    found = Target(f"jgrads_{name}_{digest}", int(digest, 16))
    head, function = _handler()
    jax.ffi.register_ffi_target(found.name, jax.ffi.pycapsule(function), platform="cpu")
    entry = handler.Entry(head.next, found.digest, buffers, handler.COMPILING)
    _keep(entry)
    _start(threading.Thread(target=_compile, args=(text, entry), name=found.name, daemon=False))
    head.next = ctypes.addressof(entry)  # last, so no call waits for work that never began
    return found


def _start(thread: threading.Thread) -> None:
    """Starts `thread`, or does its work at once if Python cannot start it or wait for it."""
    if threading.main_thread().is_alive():  # it is not in an `atexit` function
        with contextlib.suppress(RuntimeError):  # the process is at its limit of threads
            thread.start()
            # A child that began while LLVM's lock was held could never use Numba.
            os.register_at_fork(before=thread.join)
            return
    thread.run()


def _compile(text: str, entry: handler.Entry) -> None:
    address = handler.FAILED
    try:
        address = machine_code(text, host_lanes())
    finally:
        entry.work = address


@functools.cache
def _handler() -> tuple[handler.Entry, Any]:
    """The head of the list of kernels, and the handler that searches it."""
    head = handler.Entry(work=handler.FAILED)
    _keep(head)
    return head, xla_ffi.Handler(machine_code(str(handler.emit(head)), host_lanes()))
