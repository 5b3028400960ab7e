# Each target makes the environment that it needs, but for those named *-device.
# Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
ARGS ?=

.PHONY: demo test test-all test-device lint docs generate bench bench-device notebooks clean

demo: .venv-demo/ready
	.venv-demo/bin/python -m examples.train_digits $(ARGS)
	.venv-demo/bin/python -m examples.accelerate_flax

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q -n auto --maxprocesses 8 $(ARGS)

test-all: .venv-test/ready
	.venv-test/bin/python -m pytest -q -n auto --maxprocesses 8 --all $(ARGS)

# This one runs in your own environment, with its own jax, which also needs pytest.
ON_DEVICE = tests/device tests/networks $(addprefix tests/generic/test_,oracles.py known.py properties.py)
test-device:
	PYTHONPATH="src$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON) -m pytest -q $(ON_DEVICE) $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

docs: .venv-docs/ready
	.venv-docs/bin/python -m tools.site

generate: .venv-test/ready
	.venv-test/bin/python -m tools.generate

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

# For a GPU. It runs in your own environment, beside PyTorch if that is there, and needs optax.
bench-device:
	PYTHONPATH="src$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON) -m benchmarks $(ARGS)

notebooks: .venv-notebooks/ready
	.venv-notebooks/bin/python -m tools.run_notebooks

clean:
	rm -rf .venv-demo .venv-test .venv-bench .venv-docs .venv-notebooks

# Keras 2 asks for TensorFlow's build for GPUs, which would overwrite the one for CPUs.
EXTRA_test = --no-deps "tf-keras==2.22.*"

# Modules are compiled when first used, and kept: compiling all of them would slow the install.
unexport PYTHONDONTWRITEBYTECODE
.PRECIOUS: .venv-%/ready
.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --no-compile --editable ".[$*]"
	$(if $(EXTRA_$*),.venv-$*/bin/python -m pip install --quiet --no-compile $(EXTRA_$*))
	touch $@
