"""A zero padding joins the convolution after it, and any other padding stays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jgrads import accelerate
from tests.support.case import normal
from tests.support.harness import assert_close, quick_jit

EDGES = [(0, 0), (0, 1), (1, 2), (0, 0)]
doubled_and_padded = jax.jit(lambda x, v: lax.pad(2 * x, v, [(*edge, 0) for edge in EDGES]))
JOINED = {
    "jnp.pad": lambda x: jnp.pad(x, EDGES),
    "lax.pad": lambda x: lax.pad(x, np.float32(0), [(*edge, 0) for edge in EDGES]),
}
KEPT = {
    "ones": lambda x: jnp.pad(x, EDGES, constant_values=1),
    "a value that is data": lambda x: jnp.pad(x, EDGES, constant_values=x.mean()),
    "the batch": lambda x: jnp.pad(x, [(1, 0), *EDGES[1:]]),
    "wider than the window": lambda x: jnp.pad(x, [(0, 0), (4, 0), (0, 0), (0, 0)]),
    "a crop": lambda x: lax.pad(x, np.float32(0), [(0, 0, 0), (-1, 1, 0), (1, 1, 0), (0, 0, 0)]),
    "holes": lambda x: lax.pad(x, np.float32(0), [(0, 0, 0), (1, 1, 1), (1, 1, 0), (0, 0, 0)]),
    "more than a pad": lambda x: doubled_and_padded(x, np.float32(0)),
}


@pytest.mark.parametrize("name", JOINED | KEPT)
def test_a_padding_before_a_convolution(name):
    def f(x, w):
        axes, padded = ("NHWC", "HWIO", "NHWC"), (JOINED | KEPT)[name](x)
        y = lax.conv_general_dilated(padded, w, (2, 1), [(1, 0), (0, 0)], dimension_numbers=axes)
        return jnp.sin(y).sum()

    xs = normal(2, 7, 6, 3), normal(3, 3, 3, 4, seed=1) / 4
    assert (" pad[" in str(jax.make_jaxpr(accelerate(f))(*xs))) == (name in KEPT)
    got, expected = (quick_jit(jax.value_and_grad(g, (0, 1)))(*xs) for g in (accelerate(f), f))
    assert_close(got, expected)


def test_a_padded_array_that_is_read_again_stays():
    def f(x):
        padded = jnp.pad(x, [(0, 0), (0, 0), (1, 1)])
        return padded, lax.conv(padded, jnp.ones((1, 1, 3)), (1,), "VALID")

    assert_close(accelerate(f)(normal(1, 1, 5)), f(normal(1, 1, 5)))


STEPS = {
    "a complex factor": lambda x: x * 1j,
    "an imaginary padding": lambda x: jnp.pad(x, [(0, 0), (0, 0), (1, 1)], constant_values=1j),
    "a token": lambda x: jax.jit(lambda x, _: 2 * x)(x, lax.create_token()),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_whose_second_operand_is_no_real_number_stays(name):
    def f(x):
        return lax.conv(STEPS[name](x), jnp.ones((1, 1, 3), x.dtype), (1,), "VALID")

    x = normal(1, 1, 5).astype(np.complex64)
    assert_close(quick_jit(accelerate(f))(x), quick_jit(f)(x))
