"""An op keeps the x64 setting of its call, when JAX transforms or lowers it later."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from jgrads import accelerate, math, nn

X, FAR = np.float32([0.25, 1.5, -2, 0.75]), 3e10
WIDE = np.float64(X) + FAR


def in_region(op):
    def f(x):
        with jax.enable_x64(True):
            return op(x.astype(np.float64) + FAR).astype(np.float32)

    return f


TRANSFORMS = {
    "grad": lambda f: jax.grad(lambda x: f(x).sum()),
    "grad of jit": lambda f: jax.grad(lambda x: jax.jit(f)(x).sum()),
    "jvp of jit": lambda f: lambda x: jax.jvp(jax.jit(f), (x,), (jnp.ones(4),))[1],
    "grad of vmap of jit": lambda f: jax.grad(lambda x: jax.vmap(jax.jit(f))(x).sum()),
    "grad of checkpoint": lambda f: jax.jit(jax.grad(lambda x: jax.checkpoint(f)(x).sum())),
    "grad of scan": lambda f: jax.grad(lambda x: lax.map(f, x).sum()),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_first_derivatives(name):
    assert_allclose(TRANSFORMS[name](in_region(math.cos))(X), -np.sin(WIDE), rtol=1e-6)


def test_the_second_derivative():
    hessian = jax.jit(jax.hessian(lambda x: in_region(math.cos)(x).sum()))(X)
    assert_allclose(hessian, np.diag(-np.cos(WIDE)), rtol=1e-6)


def test_a_rule_that_compares_its_inputs():
    slope = jax.jit(jax.grad(in_region(lambda x: nn.softmax(x)[0])))(X)
    p = np.exp(X) / np.exp(X).sum()
    assert_allclose(slope, p[0] * (np.eye(4)[0] - p), rtol=1e-5)


def test_an_accelerated_pool():
    pool = in_region(lambda x: lax.reduce_window(x, -np.inf, lax.max, (2,), (2,), "VALID") - FAR)
    assert_allclose(jax.jit(jax.grad(lambda x: accelerate(pool)(x).sum()))(X), [0, 1, 0, 1])
