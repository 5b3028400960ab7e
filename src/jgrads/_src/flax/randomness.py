"""What the layers that draw random numbers in training share: a mode, and a stream of keys."""

import jax
import jax.numpy as jnp
from flax import nnx

from jgrads._src.arguments import checks, errors


class Stochastic(nnx.Module):
    """`train()`, `eval()` and `nnx.view` set `deterministic`, as they do for `nnx.Dropout`."""

    deterministic: bool = False
    rngs: nnx.RngStream

    def _take_stream(self, rngs: nnx.Rngs, wanted: bool = True) -> None:
        """A layer that never draws holds no stream, so that its state is only its weights."""
        self.deterministic = False
        self.rngs = rngs["dropout"].fork() if wanted else nnx.data(None)  # type: ignore[assignment]

    def set_view(self, deterministic: bool | None = None) -> None:
        """Lets `nnx.view` choose the mode.

        Args:
          deterministic: True for inference, and False for training.
        """
        if deterministic is not None:
            self.deterministic = deterministic

    def _is_training(self, training: bool | None) -> bool:
        return not self.deterministic if training is None else checks.flag("training", training)

    def _dropout_factors(self, rate: float, shape: tuple[int, ...], like: jax.Array) -> jax.Array:
        """0 with probability `rate`, and else what keeps the mean at 1."""
        kept = jax.random.bernoulli(self.rngs(), 1 - rate, shape)
        return jnp.where(kept, 1 / (1 - rate), 0).astype(like.dtype)


def check_rate(argument: str, rate: float) -> float:
    if not 0 <= checks.number(argument, rate) < 1:
        raise errors.value_error(argument, "lie in [0, 1)", rate)
    return rate
