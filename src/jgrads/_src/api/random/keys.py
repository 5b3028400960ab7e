"""The `key=` that takes the place of TensorFlow's global random state."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import random_key


def required_key(key: jax.Array | None, seed: int | None = None) -> jax.Array:
    """`key`, with any `seed` folded in. A seed alone would draw the same numbers in every step."""
    if key is None:
        raise errors.value_error("key", "be given, such as `jax.random.key(0)`", None)
    if seed is None:
        return random_key(key)
    return jax.random.fold_in(random_key(key), np.uint32(checks.integer("seed", seed) % 2**32))


def is_key(value: Any) -> bool:
    """Whether `value` is a typed JAX key. A raw one is a pair of integers."""
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
