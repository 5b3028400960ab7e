"""The README's first example, a SavedModel and a Keras file need only an install of jgrads."""

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.keras.files import layer, normal, sequential, write_h5
from tests.support.peers import tf

ROOT = Path(__file__).parents[2]

# Everything that `pip install .` does not bring is made unimportable.
ONLY_RUNTIME_DEPENDENCIES = """
import sys
absent = ["tensorflow", "keras", "torch", "sklearn", "tqdm", "pytest", "hypothesis"]
sys.modules.update(dict.fromkeys(absent))
"""


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_example(python, prelude, cwd):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", readme, re.S)[1]
    promised = re.findall(r"^print\(.*  # (.*)$", example, re.M)
    program = f"{prelude}\n{example}\nimport jgrads.flax, jgrads.testing"
    assert promised and run(python, "-c", program, cwd=cwd).splitlines() == promised


def test_the_first_example_prints_what_it_says(tmp_path):
    check_example(sys.executable, ONLY_RUNTIME_DEPENDENCIES, tmp_path)


IMPORT = """
import os
import jax, numpy as np, optax, orbax.checkpoint as ocp
from flax import nnx
from jgrads.flax import from_keras, from_tensorflow

model, x = {model}, np.float32([[1, 0], [0, 1], [1, 1]])
checkpointer, folder = ocp.StandardCheckpointer(), os.path.abspath("{folder}")
predict = lambda model: jax.tree.leaves(model(x))[0]
"""
TRAIN = """
optimizer = nnx.Optimizer(model, optax.sgd(0.2), wrt=nnx.Param)
slope = nnx.grad(lambda model: ((predict(model) - x @ np.float32([[2], [3]])) ** 2).sum())
step = nnx.jit(lambda model, optimizer: optimizer.update(model, slope(model)))
for _ in range(50):
    step(model, optimizer)
checkpointer.save(folder, nnx.state(model))
checkpointer.wait_until_finished()
"""
OPEN = """
nnx.update(model, checkpointer.restore(folder, nnx.state(model)))
print(*(f"{y:.3f}" for y in predict(model)[:, 0]))
"""


def check_training(python, prelude, cwd, model, folder):
    start = prelude + IMPORT.format(model=model, folder=folder)
    run(python, "-c", start + TRAIN, cwd=cwd)
    assert run(python, "-c", start + OPEN, cwd=cwd) == "2.000 3.000 5.000\n"


def check_keras_file(python, prelude, cwd):
    dense = layer("Dense", "dense", units=1, use_bias=False, batch_input_shape=[None, 2])
    write_h5(cwd / "modèle 1.h5", sequential(dense), {"dense": {"kernel:0": normal(2, 1)}})
    check_training(python, prelude, cwd, 'from_keras("modèle 1.h5")', "from_h5")


def check_saved_model(python, prelude, cwd):
    module = tf.Module()
    module.kernel = tf.Variable(tf.zeros([2, 1]), name="dense/kernel")
    serve = tf.function(lambda x: {"y": x @ module.kernel}).get_concrete_function(
        tf.TensorSpec([None, 2])
    )
    tf.saved_model.save(module, str(cwd / "modèle 1"), serve)
    check_training(python, prelude, cwd, 'from_tensorflow("modèle 1/")', "trained")


def test_a_saved_model_trains_and_opens_again_with_no_tensorflow(tmp_path):
    check_saved_model(sys.executable, ONLY_RUNTIME_DEPENDENCIES, tmp_path)


@pytest.mark.lengthy  # it installs every dependency again
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_install_of_the_last_commit(source, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = str(tmp_path / "env" / "bin" / "python")
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", target, cwd=tmp_path)
        (target,) = tmp_path.glob("jgrads-*.whl")
        assert "jgrads/py.typed" in zipfile.ZipFile(target).namelist()
    run(python, "-m", "pip", "install", "--no-compile", target, cwd=tmp_path)
    prelude = "import importlib.util\nassert not importlib.util.find_spec('tensorflow')"
    check_example(python, prelude, tmp_path)
    run(python, "-m", "pip", "install", "--no-compile", "optax", "orbax-checkpoint", cwd=tmp_path)
    check_saved_model(python, prelude, tmp_path)
    check_keras_file(python, prelude, tmp_path)
