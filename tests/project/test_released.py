"""What a release offered still works, and what users stored with it opens."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from flax import nnx

from jgrads._src.jaxprs.walk import equations
from jgrads.flax import ImportedModel, from_tensorflow
from tests import public_api
from tests.project import stored
from tests.support.harness import assert_close

RELEASES = sorted(Path(__file__).with_name("released").iterdir())
MARKS = {"0.2.0": pytest.mark.sample(0.2)}  # it has many kinds, and the largest
STORED = [
    pytest.param((release, prefix), id=prefix + release.name, marks=MARKS.get(release.name, ()))
    for release in RELEASES
    for prefix in stored.KINDS
    if (release / f"{prefix}model.pickle").exists()
]
NUMBERED_BY_MAKING = Path(__file__).with_name("released") / "0822c24", "shuffled-"
"""Its keys rank the layers as they were made, which is not as they stand in the model."""


@pytest.fixture(scope="module", params=STORED)
def files(request):
    """A folder, and the start of the names of one model's files in it."""
    return request.param


def assert_gives_the_stored_outputs(model, folder, prefix):
    _, run = stored.KINDS[prefix]
    with np.load(folder / f"{prefix}outputs.npz") as expected:
        assert_close(run(model), dict(expected))


def test_every_released_layer_is_in_a_stored_pickle():
    surfaces = "".join((release / "surface.txt").read_text("utf-8") for release in RELEASES)
    classes = set(re.findall(r"^jgrads\.flax\.([A-Z]\w*)", surfaces, re.M))
    data = b"".join(path.read_bytes() for release in RELEASES for path in release.glob("*.pickle"))
    # A pickle holds a name with its length in front.
    assert {name for name in classes if bytes([len(name)]) + name.encode() in data} == classes


def test_a_pickled_model_runs(files):
    folder, prefix = files
    model = pickle.loads((folder / f"{prefix}model.pickle").read_bytes())
    assert_gives_the_stored_outputs(model, *files)


@pytest.mark.sample(0.2)
def test_a_pickled_model_is_pickled_again_and_keeps_its_fusions(files):
    folder, prefix = files
    model = pickle.loads((folder / f"{prefix}model.pickle").read_bytes())
    again = pickle.loads(pickle.dumps(model))
    _, run = stored.KINDS[prefix]
    first, second = (jax.make_jaxpr(lambda m=m: run(nnx.clone(m)))() for m in (model, again))
    assert [e.primitive for e in equations(first)] == [e.primitive for e in equations(second)]


def test_a_pickle_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match="a later release of jgrads stored this model"):
        ImportedModel._source_from({"version": 1000})


def test_an_orbax_checkpoint_restores(files):
    folder, prefix = files
    make, _ = stored.KINDS[prefix]
    graph, state = nnx.split(model := make())
    with ocp.StandardCheckpointer() as checkpointer:
        if files == NUMBERED_BY_MAKING:
            with pytest.raises(ValueError, match="upgrade_state"):
                checkpointer.restore(folder / f"{prefix}checkpoint", state)
            saved = checkpointer.restore(folder / f"{prefix}checkpoint")
            nnx.update(model, model.upgrade_state(saved))
            assert_gives_the_stored_outputs(model, *files)
            return
        restored = checkpointer.restore(folder / f"{prefix}checkpoint", state)
    assert_gives_the_stored_outputs(nnx.merge(graph, restored), *files)


def test_former_keys_never_reach_the_wrong_variables(tmp_path):
    folder, prefix = NUMBERED_BY_MAKING
    old = pickle.loads((folder / f"{prefix}model.pickle").read_bytes())
    new, twin = stored.KINDS[prefix][0](), stored.shuffled(range(4))
    with pytest.raises(ValueError, match="Build the model just as it was"):
        from_tensorflow(twin).upgrade_state(nnx.to_pure_dict(nnx.state(old)))

    old.copy_to_tensorflow(twin)
    assert_close(twin(stored.IMAGES).numpy(), old(stored.IMAGES))

    first, second = (nnx.Optimizer(m, optax.adam(0.1), wrt=nnx.Param) for m in (old, new))
    first.update(nnx.clone(old), nnx.state(old, nnx.Param))
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "saved", nnx.state(first))
        checkpointer.wait_until_finished()
        nnx.update(second, new.upgrade_state(checkpointer.restore(tmp_path / "saved")))
    moments = (
        first.opt_state[0].mu["weights"]["dense_2"],
        second.opt_state[0].mu["weights"]["dense_at_0"],
    )
    assert_close(*(moment["kernel"][...] for moment in moments))

    nnx.update(new, nnx.state(old))
    with pytest.raises(ValueError, match="restore through `upgrade_state`"):
        new(stored.IMAGES)


def widens(line, released):
    """Whether `line` is `released`, or has only more parameters at the end, each with a default."""
    start, bracket, end = released.partition(") ->" if ") ->" in released else ")\n")
    added = r"(, \*)?(, \w+=[^,]+)*" if bracket else ""
    return re.fullmatch(re.escape(start) + added + re.escape(bracket + end), line)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_name_or_parameter_is_lost(release):
    current = public_api.record().splitlines(keepends=True)
    changed = set((release / "surface.txt").read_text("utf-8").splitlines(True)) - set(current)
    assert not [old for old in changed if not any(widens(line, old) for line in current)]


def test_a_pickle_of_a_moved_function_loads_before_jgrads_is_imported():
    program = """
import pickle
gelu = pickle.loads(b"cjgrads._src.nn.activations\\ngelu\\n.")
import jgrads
assert gelu is jgrads.nn.gelu
"""
    subprocess.run([sys.executable, "-c", program], check=True)
