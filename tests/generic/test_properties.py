"""Random shapes, dtypes, attributes and data for every op, held to `tests/support/laws.py`.

Each round compiles one call of each op. A test's id and `--data-seed` decide what it draws, so a
failure can be repeated. For a longer search, of about three minutes of CPU time a round:

    JGRADS_PROPERTY_ROUNDS=10 make test-all ARGS="tests/generic/test_properties.py --data-seed 1"
"""

import os

import jax
import pytest

from tests.support.draws import Draw
from tests.support.laws import LAWS, Trial
from tests.support.records import GENERATORS

ROUNDS = int(os.environ.get("JGRADS_PROPERTY_ROUNDS", "1"))
DATA_SETS = 6


def draw_calls(op, key):
    return [GENERATORS[op](op, Draw((op, key), data_set)) for data_set in range(DATA_SETS)]


def describe(call):
    inputs = jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", call.inputs)
    return f"{call.op} of {inputs} with {call.attrs}"


def test_data_sets_share_a_program_and_rounds_do_not():
    for op in GENERATORS:
        assert len({describe(call) for call in draw_calls(op, 0)}) == 1
        assert len({describe(GENERATORS[op](op, Draw(key))) for key in range(5)}) > 1


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("op", GENERATORS)
@pytest.mark.parametrize("round", range(ROUNDS))
def test_laws(op, round, request):
    calls = draw_calls(op, (round, request.config.getoption("--data-seed")))
    print(describe(calls[0]))
    trial = Trial(calls)
    for law in LAWS:
        law(trial)
