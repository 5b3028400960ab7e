"""A network compiled as a whole, with XLA's default options, has the gradient of its single steps.

XLA fuses across ops, and may then compute one value twice and round the two differently. No test
of an op alone can see what that does to a rule.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jgrads import cpu_kernels
from tests.networks.layers import (
    ACTIVATIONS,
    LAYERS,
    NORMS,
    SELECTIONS,
    SHAPE,
    network,
    parameters,
)
from tests.support.case import normal
from tests.support.records import FAMILIES

TOLERANCE = 2e-4
COUNT = 300


def drawn(seed):
    """Five to eight layers. The first seeds go through every layer, so each family has its turn."""
    rng, names = np.random.default_rng(seed), list(LAYERS)
    chosen = [names[seed % len(names)], *rng.choice(names, rng.integers(4, 8))]
    return list(map(str, rng.permutation(chosen)))


def error(compiled, stepwise, seed):
    """The largest difference in a gradient, relative to the largest entry of any."""
    arguments = jax.tree.map(jnp.asarray, (normal(*SHAPE, seed=seed), parameters(seed)))
    got, expected = (jax.tree.leaves(f(*arguments)[1]) for f in (compiled, stepwise))
    whole = max(np.abs(b).max() for b in expected)
    assert 0 < whole < np.inf
    # A parameter that a norm cancels has a gradient of pure rounding, far below the others'.
    # That of the images is all 0 if a layer has met only values beyond its bounds.
    scales = [np.abs(expected[0]).max() or whole, *[whole] * (len(expected) - 1)]
    return np.max([np.abs(a - b).max() / s for a, b, s in zip(got, expected, scales, strict=True)])


def assert_same_gradient(compiled, stepwise):
    """On two inputs out of three, at least.

    Now and then rounding takes a value across a kink, and then both gradients are right. A fault
    in a rule shows on nearly every input. So the tolerance needs no room for such a value.
    """
    errors = []
    for seed in range(3):
        errors.append(error(compiled, stepwise, seed))
        if sum(e <= TOLERANCE for e in errors) == 2:
            return
    pytest.fail(f"the gradients differ by {errors}")


def test_every_family_of_ops_has_a_layer_that_is_drawn():
    used = {name for seed in range(COUNT) for name in drawn(seed)}
    assert {LAYERS[name][0] for name in used} == set(FAMILIES)


@pytest.mark.sample(0.015)
@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_network(seed):
    print(names := drawn(seed))
    assert_same_gradient(jax.jit(stepwise := network(names)), stepwise)


# A quick run always takes the pairs in which jax 0.10.2 is known to round a value in two ways.
ALWAYS = [
    ("batch norm", "max pool"),
    ("centring", "max pool"),
    ("centring", "maximum of channels"),
    ("centring", "nth element"),
    ("centring", "segment maximum"),
]


@pytest.mark.parametrize(
    "before, selection",
    [
        pytest.param(*pair, marks=pytest.mark.sample(1 if pair in ALWAYS else 0.01))
        for pair in itertools.product(NORMS | ACTIVATIONS, SELECTIONS)
    ],
)
@cpu_kernels("tuned")  # XLA fuses nothing into a native kernel, which would hide such a fault
def test_an_op_that_selects_right_after_a_norm_or_an_activation(before, selection):
    stepwise = network(["leaky_relu", before, selection, "convolution"])
    assert_same_gradient(jax.jit(stepwise), stepwise)


def test_a_fourier_transform_before_an_op_that_wants_another_layout(on_each_path):
    stepwise = network(["fourier", "band", "banded"])
    assert_same_gradient(jax.jit(stepwise), stepwise)
