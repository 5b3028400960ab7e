"""Compiles a kernel for this processor, once in a process, and registers it with XLA."""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import platform
import sys
import threading

import jax

from jgrads._src.arguments import xla_ffi
from jgrads._src.kernels.simd.handler import Kernel, emit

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
    """Compiles an LLVM module, and gives the address of its function "handler"."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    processor = host if lanes == _widest() else (_OTHERS[lanes], "")
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(*processor, opt=2, jit=True)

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
    # The code is never freed, since XLA may still be running it while Python shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, context)))
    return engine.get_function_address("handler")


def target_name(kernel: Kernel) -> str:
    """The name under which XLA calls `kernel`."""
    with _lock:
        return _registered(kernel)


@functools.cache
def _registered(kernel: Kernel) -> str:
    text = str(emit(kernel))
    # The name follows the code, so a stored executable never meets a kernel of another release.
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    name = f"jgrads_{kernel.body.__name__.strip('_')}_{digest}"
    if name not in _names:
        handler = xla_ffi.Handler(machine_code(text, kernel.lanes))
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
        _names.add(name)
    return name


_names: set[str] = set()
"""Two variants may have the same code, and XLA takes each name once."""
