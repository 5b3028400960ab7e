"""Layers that change their input at random in training, and pass it on in inference."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.flax.layer import named
from jgrads._src.flax.randomness import Stochastic, check_rate

Array = jax.Array

_SELU_FLOOR = -1.7580993408473766


class Perturbing(Stochastic):
    def _perturb(self, x: Array) -> Array:
        raise NotImplementedError

    @named
    def __call__(self, inputs: Tensor, training: bool | None = None) -> Array:
        """`training` overrides the mode for this call. Integers come out as floats."""
        x = jnp.asarray(inputs)
        x = x if jnp.issubdtype(x.dtype, jnp.floating) else x.astype(jnp.float32)
        return self._perturb(x).astype(x.dtype) if self._is_training(training) else x


class GaussianNoise(Perturbing):
    """Adds normal noise of deviation `stddev` in training, as `keras.layers.GaussianNoise`."""

    @named
    def __init__(self, stddev: float, *, rngs: nnx.Rngs) -> None:
        self.stddev = checks.number("stddev", stddev)
        self._take_stream(rngs)

    def _perturb(self, x: Array) -> Array:
        return x + self.stddev * jax.random.normal(self.rngs(), x.shape, x.dtype)


class _AtRate(Perturbing):
    @named
    def __init__(self, rate: float, *, rngs: nnx.Rngs) -> None:
        self.rate = check_rate("rate", rate)
        self._take_stream(rngs)


class GaussianDropout(_AtRate):
    """Multiplies by normal noise in training, as `keras.layers.GaussianDropout`.

    The noise has mean 1 and variance rate / (1 − rate), as the factors of plain dropout have.
    """

    def _perturb(self, x: Array) -> Array:
        stddev = math.sqrt(self.rate / (1 - self.rate))
        return x * (1 + stddev * jax.random.normal(self.rngs(), x.shape, x.dtype))


class AlphaDropout(_AtRate):
    """Dropout for SELU networks, as `keras.layers.AlphaDropout`.

    A dropped entry becomes SELU's lowest value. Standard normal input keeps its mean and variance.
    """

    def _perturb(self, x: Array) -> Array:
        kept = jax.random.bernoulli(self.rngs(), 1 - self.rate, x.shape)
        variance = (1 - self.rate) * (1 + self.rate * _SELU_FLOOR**2)
        return (jnp.where(kept, x, _SELU_FLOOR) - self.rate * _SELU_FLOOR) / math.sqrt(variance)


class StochasticDepth(_AtRate):
    """Drops whole samples with probability `rate` in training, and scales up the others."""

    def _perturb(self, x: Array) -> Array:
        return x * self._dropout_factors(self.rate, (x.shape[0], *[1] * (x.ndim - 1)), x)


class InferenceOnly(Perturbing):
    """Stands for a Keras layer of the class `kind`, whose random change jgrads does not have.

    In inference it passes its input on, as that layer does. In training it raises an error.
    """

    def __init__(self, kind: str) -> None:
        self.kind, self.deterministic = kind, False

    def _perturb(self, x: Array) -> Array:
        raise NotImplementedError(
            f"jgrads does not have what Keras's {self.kind} does in training. Put a function or a "
            "module in this layer's place: `lambda x: x` trains without it"
        )
