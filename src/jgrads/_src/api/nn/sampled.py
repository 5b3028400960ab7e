"""Losses over many classes that look at the true ones and at a random few of the others."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.api.nn.embedding import embedding_lookup
from jgrads._src.api.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
)
from jgrads._src.api.random.keys import required_key
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, REAL, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.ops.linalg import MatMul

Array = jax.Array


def _chances(classes: Array, count: int) -> Array:
    """Zipf's law: log((k + 2) / (k + 1)) / log(count + 1) for class k."""
    return jnp.log1p(1 / (classes.astype(np.float32) + 1)) / math.log1p(count)


def log_uniform_candidates(key: Array, labels: Array, wanted: int, count: int) -> list[Array]:
    """The first `wanted` distinct classes in a run of draws, and the expected counts.

    Those are the chances that as long a run holds each label, and each candidate. The run itself is
    never made: the candidates win a race, and the wait for each new one is geometric.
    """
    for_race, for_waits = jax.random.split(key)
    chances = _chances(jnp.arange(count, dtype=np.int32), count)
    luck = jax.random.gumbel(for_race, (count,), np.float32, mode="high")
    drawn = lax.top_k(jnp.log(chances) + luck, wanted)[1]
    unseen = chances.at[drawn].set(0).sum() + lax.cumsum(chances[drawn], reverse=True)
    waits = jax.random.exponential(for_waits, (wanted - 1,), np.float32)
    repeats = jnp.floor(waits / -jnp.log1p(-unseen[1:])).sum()

    def expected(classes: Array) -> Array:
        p = _chances(classes, count)
        return jnp.where(repeats == 0, p * wanted, -jnp.expm1((wanted + repeats) * jnp.log1p(-p)))

    return [drawn, expected(labels), expected(drawn)]


def _classes(argument: str, value: Tensor, count: int) -> Array:
    """Whole floats count too, as the labels that Keras hands to a loss."""
    is_float = FLOAT.allows(getattr(value, "dtype", np.dtype(np.int32)))
    read = value.astype(int) if is_float else ids.read(argument, value)  # type: ignore[union-attr]
    ids.check_range(argument, read, count)
    return jnp.asarray(ids.flatten(read, count)).reshape(read.shape)


def _rows(argument: str, table: Tensor, classes: Array, shape: tuple[int, ...]) -> Array:
    with errors.renaming(params=argument, ids="labels"):
        rows = embedding_lookup(table, classes)
    if rows.shape[1:] != shape:
        need = f"have shape {shape} for each class, to suit `inputs`"
        raise errors.value_error(argument, need, rows.shape[1:])
    return rows


def _logits(
    weights: Tensor,
    biases: Tensor,
    labels: Tensor,
    inputs: Tensor,
    num_sampled: Ints,
    num_classes: Ints,
    num_true: Ints,
    sampled_values: Sequence[Tensor] | None,
    remove_accidental_hits: bool,
    key: Array | None,
    seed: int | None = None,
) -> tuple[Array, Array, np.dtype]:
    """The targets and logits of the true classes and then the sampled, and the loss's dtype."""
    (given,) = operands(FLOAT, inputs=inputs)
    checks.rank("inputs", given, 2)
    x, (batch, depth) = widen(given), given.shape
    count = checks.integer("num_classes", num_classes, least=1)
    wanted = checks.integer("num_sampled", num_sampled, least=1)
    true = _classes("labels", labels, count)
    each = checks.integer("num_true", num_true, least=1)
    checks.shape("labels", true, (batch, each), "`num_true` for each row of `inputs`")
    if sampled_values is None:
        if wanted > count:
            raise errors.value_error("num_sampled", f"be at most `num_classes`, {count}", wanted)
        drawn, *expected = log_uniform_candidates(required_key(key, seed), true, wanted, count)
    else:
        drawn, *expected = _candidates(sampled_values, true.shape, wanted, count)

    every = jnp.concatenate([true.ravel(), drawn])
    w, b = (
        _rows(argument, table, every, shape).astype(x.dtype)
        for argument, table, shape in [("weights", weights, (depth,)), ("biases", biases, ())]
    )
    of_true, of_drawn = (jnp.log(lax.stop_gradient(n).astype(x.dtype)) for n in expected)
    cut = batch * each
    right = (x[:, None] * w[:cut].reshape(batch, each, depth)).sum(2) + b[:cut].reshape(true.shape)
    wrong = MatMul(x, w[cut:], transpose_b=True) + (b[cut:] - of_drawn)[None]
    if checks.flag("remove_accidental_hits", remove_accidental_hits):
        is_hit = (true[:, :, None] == drawn[None, None]).any(1)
        wrong = jnp.where(is_hit, np.finfo(np.float32).min.astype(x.dtype), wrong)
    targets = jnp.concatenate([jnp.full_like(right, 1 / each), jnp.zeros_like(wrong)], 1)
    return targets, jnp.concatenate([right - of_true, wrong], 1), given.dtype


def _candidates(
    values: Sequence[Tensor], shape: tuple[int, ...], wanted: int, count: int
) -> list[Array]:
    if len(values) != 3:
        need = "be the candidates, and the expected counts of the labels and of the candidates"
        raise errors.value_error("sampled_values", need, f"{len(values)} entries")
    drawn = _classes("sampled_values", values[0], count)
    checks.shape("sampled_values", drawn, [wanted], "`num_sampled` candidates")
    expected = []
    for value, whole in zip(values[1:], (shape, (wanted,)), strict=True):
        (n,) = operands(REAL, sampled_values=value)
        if n.ndim > len(whole) or any(
            a not in (1, b) for a, b in zip(n.shape[::-1], whole[::-1], strict=False)
        ):
            need = f"have expected counts that broadcast to {whole}"
            raise errors.value_error("sampled_values", need, n.shape)
        expected.append(jnp.broadcast_to(n, whole))
    return [drawn, *expected]


@public
def sampled_softmax_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Tensor,
    inputs: Tensor,
    num_sampled: Ints,
    num_classes: Ints,
    num_true: Ints = 1,
    sampled_values: Sequence[Tensor] | None = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str | None = "sampled_softmax_loss",
    *,
    key: Array | None = None,
) -> Array:
    """Each example's softmax cross entropy, over its true classes and `num_sampled` random ones.

    It stands in during training for the loss of the logits `inputs @ weights.T + biases`. `weights`
    is [num_classes, depth], or a list of shards. `labels` is [batch, num_true], and those classes
    share the target equally. Each logit is lowered by the logarithm of its class's expected count
    in the sample. With `remove_accidental_hits`, an example ignores a candidate that is its label.

    The whole batch shares distinct candidates, drawn from `key` with any `seed` folded in. Class k
    has a chance in proportion to log((k + 2) / (k + 1)), so number the classes from the most
    frequent. For other candidates, pass `sampled_values`: their classes, the expected counts of
    `labels`, and their own. No `key` is then needed.

    The gradient in `weights` and `biases` is dense.
    """
    sizes = num_sampled, num_classes, num_true
    targets, logits, dtype = _logits(
        weights, biases, labels, inputs, *sizes, sampled_values, remove_accidental_hits, key, seed
    )
    return softmax_cross_entropy_with_logits(targets, logits).astype(dtype)


@public
def nce_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Tensor,
    inputs: Tensor,
    num_sampled: Ints,
    num_classes: Ints,
    num_true: Ints = 1,
    sampled_values: Sequence[Tensor] | None = None,
    remove_accidental_hits: bool = False,
    name: str | None = "nce_loss",
    *,
    key: Array | None = None,
) -> Array:
    """Each example's noise-contrastive loss, which tells its true classes from sampled ones.

    It is the sum of the sigmoid cross entropies of the logits of `sampled_softmax_loss`, whose
    arguments it has. A true class has the target 1 / `num_true`, and a sampled one 0.
    """
    sizes = num_sampled, num_classes, num_true
    targets, logits, dtype = _logits(
        weights, biases, labels, inputs, *sizes, sampled_values, remove_accidental_hits, key
    )
    return sigmoid_cross_entropy_with_logits(targets, logits).sum(1).astype(dtype)
