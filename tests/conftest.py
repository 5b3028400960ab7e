import gc
import os

# Set before TensorFlow or JAX loads. oneDNN's kernels break ties in their own way.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # lowering is faster without
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # tests start other processes

import jax
import pytest

pytest.register_assert_rewrite("tests.support.harness")
pytest_plugins = ["tests.support.compiling"]

# A GPU rounds the factors of a float32 product to 10 bits by default, which no oracle does.
if jax.default_backend() != "cpu":
    jax.config.update("jax_default_matmul_precision", "highest")


class _Module(pytest.Module):
    """A test module that is skipped if it imports TensorFlow or Keras, which is not installed."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            name = getattr(error.__cause__, "name", None) or ""
            if name.partition(".")[0] not in ("tensorflow", "keras", "tf_keras"):
                raise
        pytest.skip(f"needs {name}", allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    return _Module.from_parent(parent, path=module_path)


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
