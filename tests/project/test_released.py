"""What a release offered still works, and what users stored with it opens."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from flax import nnx

from jgrads._src.jaxprs.walk import equations
from jgrads.flax import ImportedModel
from tests import public_api
from tests.project import stored
from tests.support.harness import assert_close

RELEASES = sorted(Path(__file__).with_name("released").iterdir())
STORED = [
    pytest.param((release, prefix), id=prefix + release.name)
    for release in RELEASES
    for prefix in stored.KINDS
    if (release / f"{prefix}model.pickle").exists()
]


@pytest.fixture(
    scope="module",
    params=[*STORED, pytest.param((None, "imported-"), id="now", marks=pytest.mark.sample(0))],
)
def files(request, tmp_path_factory):
    """A folder, and the start of the names of one model's files in it."""
    folder, prefix = request.param
    if folder is None:
        stored.write(folder := tmp_path_factory.mktemp("now"), prefix)
    return folder, prefix


def assert_gives_the_stored_outputs(model, folder, prefix):
    _, run = stored.KINDS[prefix]
    with np.load(folder / f"{prefix}outputs.npz") as expected:
        assert_close(run(model), dict(expected))


def test_a_pickled_model_runs(files):
    folder, prefix = files
    model = pickle.loads((folder / f"{prefix}model.pickle").read_bytes())
    assert_gives_the_stored_outputs(model, *files)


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
    graph, state = nnx.split(make())
    with ocp.StandardCheckpointer() as checkpointer:
        restored = checkpointer.restore(folder / f"{prefix}checkpoint", state)
    assert_gives_the_stored_outputs(nnx.merge(graph, restored), *files)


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
