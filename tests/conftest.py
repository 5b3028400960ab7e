import gc
import os

# Set before TensorFlow or JAX loads. oneDNN's kernels break ties in their own way.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # lowering is faster without

import jax
import pytest

pytest.register_assert_rewrite("tests.support.harness")

_CACHE_LIFETIME = 50


def pytest_collection_finish():
    """Tracing makes many objects. Python would keep scanning all of TensorFlow's for garbage."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)


@pytest.fixture
def as_accelerator():
    """Runs, on this CPU, the path that GPU and TPU get."""
    from jgrads import cpu_kernels

    with cpu_kernels("plain"):
        yield


@pytest.fixture(params=["cpu", pytest.param("accelerator", marks=pytest.mark.sample(0.15))])
def on_each_path(request):
    """Runs a test with the CPU's kernels, and again with the portable ones."""
    if request.param == "accelerator":
        request.getfixturevalue("as_accelerator")


@pytest.fixture(autouse=True)
def _bounded_caches(request):
    """Drops compiled programs now and then. Thousands of them exhaust a process's memory maps."""
    yield
    request.session.finished = getattr(request.session, "finished", 0) + 1
    if request.session.finished % _CACHE_LIFETIME == 0:
        jax.clear_caches()
        gc.collect()
