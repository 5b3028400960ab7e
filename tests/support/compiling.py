"""Compiling is most of the suite's time, so a run does as little of it as it can."""

import gc
import shutil
from pathlib import Path

import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

# These test how calls and files become ops. XLA fuses their programs as it does a user's, but does
# not optimize the machine code. The ops themselves, and networks of them, get optimized code.
UNOPTIMIZED = ("api/raw", "flax", "importer", "keras", "porting", "staging", "testing")
CACHE_LIFETIME, MOST_MAPS = 500, 20_000
_MAPS = Path("/proc/self/maps")


@pytest.fixture(scope="session", autouse=True)
def _programs_on_disk(tmp_path_factory):
    """Many tests compile the same program, and reading it back takes a tenth of the time.

    Each worker has a folder of its own, since JAX may read an entry while another process writes
    it. A folder named by `JAX_COMPILATION_CACHE_DIR` is kept for later runs.
    """
    folder = tmp_path_factory.mktemp("programs")
    jax.config.update(
        "jax_compilation_cache_dir", jax.config.jax_compilation_cache_dir or str(folder)
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()
    yield
    shutil.rmtree(folder)


@pytest.fixture(scope="module", autouse=True)
def _code_generation(request):
    is_unoptimized = request.node.nodeid.removeprefix("tests/").startswith(UNOPTIMIZED)
    if jax.config.read("jax_disable_most_optimizations") and not is_unoptimized:
        jax.clear_caches()  # the programs in memory are found whatever this option says
    jax.config.update("jax_disable_most_optimizations", is_unoptimized)


@pytest.fixture(autouse=True)
def _bounded_caches(request):
    """Drops compiled programs now and then. Linux allows a process only 65,530 memory maps."""
    yield
    request.session.finished = finished = getattr(request.session, "finished", 0) + 1
    is_full = finished % 5 == 0 and _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > MOST_MAPS
    if is_full or finished % CACHE_LIFETIME == 0:
        jax.clear_caches()
        gc.collect()
