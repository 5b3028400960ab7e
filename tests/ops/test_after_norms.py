"""Ops that select keep their winners when XLA fuses the layers before them."""

import jax
import jax.numpy as jnp
import numpy as np

import jgrads


def test_a_max_pool_after_a_norm_has_the_gradient_of_its_separate_steps():
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(shape, np.float32) for shape in [(3, 12, 12, 4), (3, 3, 4, 4)])
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)

    def loss(x):
        x = jgrads.raw_ops.FusedBatchNormV3(jgrads.nn.relu(x), ones, zeros, zeros, ones).y
        x = jgrads.nn.max_pool2d(x, 2, 2, "VALID")
        return jnp.sin(jgrads.nn.conv2d(x, w, 1, "SAME") + 1).sum()

    np.testing.assert_allclose(jax.jit(jax.grad(loss))(x), jax.grad(loss)(x), atol=1e-4)
