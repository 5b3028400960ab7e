"""The attention layers."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import REAL, Tensor, operands, widen
from jgrads._src.arguments.shapes import axes
from jgrads._src.flax import initializers
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, named, read
from jgrads._src.flax.randomness import Stochastic, check_rate
from jgrads._src.ops.softmax import Softmax
from jgrads._src.ops.trigonometry import Sigmoid, Tanh

Array = jax.Array


class Projection(Layer):
    """A dense layer from the last axes, `shape_in`, to `shape_out`. `kernel` has both."""

    def __init__(
        self,
        shape_in: tuple[int, ...],
        shape_out: tuple[int, ...],
        use_bias: bool,
        kernel_initializer: Initializer,
        bias_initializer: Initializer,
        param_dtype: DTypeLike,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(None, param_dtype, None, rngs)
        self.shape_in = shape_in
        # Drawn as a matrix, so that the initializer sees the true numbers of inputs and outputs.
        flat = (math.prod(shape_in), math.prod(shape_out))
        draw = initializers.get("kernel_initializer", kernel_initializer, flat)
        kernel = draw(rngs.params(), flat, self.param_dtype)
        self.kernel = nnx.Param(kernel.reshape(*shape_in, *shape_out))
        self.bias = self._optional_weight(
            "use_bias", use_bias, "bias_initializer", bias_initializer, shape_out, rngs
        )

    def __call__(self, x: Array) -> Array:
        if x.shape[-len(self.shape_in) :] != self.shape_in:
            raise errors.value_error("inputs", f"end in {self.shape_in}", f"shape {x.shape}")
        y = jnp.tensordot(x, read(self.kernel, x.dtype), len(self.shape_in))
        return y if self.bias is None else y + jnp.broadcast_to(read(self.bias, x.dtype), y.shape)


class _Attending(Layer, Stochastic):
    dropout: float

    def _probabilities(self, scores: Array, allowed: Array | None, zero_empty: bool) -> Array:
        """A softmax over the allowed keys. A query with none gets zeros, or else equal shares."""
        if allowed is None:
            return Softmax(widen(scores)).astype(scores.dtype)
        allowed = jnp.broadcast_to(allowed, scores.shape)
        shares = Softmax(jnp.where(allowed, widen(scores), -1e9)).astype(scores.dtype)
        return jnp.where(allowed, shares, 0) if zero_empty else shares

    def _dropped(self, shares: Array, training: bool | None) -> Array:
        if not (self.dropout and self._is_training(training)):
            return shares
        return shares * self._dropout_factors(self.dropout, shares.shape, shares)


def _allowed(
    counts: tuple[int, int],
    causal: bool,
    queries: Tensor | None,
    *keys: Tensor | None,
    window: int | None = None,
) -> Array | None:
    """Which key each query may see, as (batch, queries, keys) with 1 on axes that do not matter."""
    masks = [jnp.asarray(mask, bool)[..., None, :] for mask in keys if mask is not None]
    if queries is not None:
        masks.append(jnp.asarray(queries, bool)[..., None])
    if causal:
        masks.append(jnp.tri(*counts, dtype=bool)[None])
    if window is not None:
        within = jnp.tri(*counts, window - 1, dtype=bool) & ~jnp.tri(*counts, -window, dtype=bool)
        masks.append(within[None])
    return jnp.stack(jnp.broadcast_arrays(*masks)).all(0) if masks else None


class MultiHeadAttention(_Attending):
    """Scaled dot-product attention with several heads, as `keras.layers.MultiHeadAttention`.

    `query`, `key` and `value` each have a `kernel` of (features, num_heads, head size) and a
    `bias`. `attention_output` has a `kernel` of (num_heads, value_dim, *output_shape).
    `value_features` is `in_features` by default, and `key_features` is `value_features`.

    With `num_key_value_heads`, consecutive heads share their keys and values, as in Keras's
    `GroupQueryAttention`. With `sliding_window`, a query sees only the keys that are fewer steps
    away than that. With `use_gate`, the sigmoid of a projection `gate` of the query scales each
    head's result.

    A query whose keys are all masked attends to none with `zero_masked_rows=True`, and to all
    equally with False, as in Keras 2. By default it is the first if the layer has dropout or
    returns its scores, and else the second, as in Keras 3.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import MultiHeadAttention
    >>> layer, x = MultiHeadAttention(8, 2, 4, rngs=nnx.Rngs(0)), jnp.ones((1, 5, 8))
    >>> layer(x, x, use_causal_mask=True).shape
    (1, 5, 8)
    """

    @named
    def __init__(
        self,
        in_features: int,
        num_heads: int,
        key_dim: int,
        value_dim: int | None = None,
        dropout: float = 0.0,
        use_bias: bool = True,
        output_shape: Ints | None = None,
        attention_axes: Ints | None = None,
        *,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        value_features: int | None = None,
        key_features: int | None = None,
        num_key_value_heads: int | None = None,
        sliding_window: int | None = None,
        use_gate: bool = False,
        zero_masked_rows: bool | None = None,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)

        def size(argument: str, value: int | None, default: int = 0) -> int:
            return checks.integer(argument, default if value is None else value, least=1)

        self.in_features = size("in_features", in_features)
        self.num_heads = size("num_heads", num_heads)
        self.key_dim = size("key_dim", key_dim)
        self.value_dim = size("value_dim", value_dim, key_dim)
        value_features = size("value_features", value_features, in_features)
        key_features = size("key_features", key_features, value_features)
        out = checks.integers("output_shape", output_shape or in_features, least=1)
        self.attention_axes = (
            None if attention_axes is None else checks.integers("attention_axes", attention_axes)
        )
        self.dropout = check_rate("dropout", dropout)
        self.zero_masked_rows = zero_masked_rows
        self.sliding_window = (
            None if sliding_window is None else size("sliding_window", sliding_window)
        )
        groups = size("num_key_value_heads", num_key_value_heads, num_heads)
        if num_heads % groups:
            raise errors.value_error("num_key_value_heads", f"divide {num_heads} heads", groups)

        alike: Any = (use_bias, kernel_initializer, bias_initializer, param_dtype, rngs)
        self.query = Projection((in_features,), (num_heads, key_dim), *alike)
        self.key = Projection((key_features,), (groups, key_dim), *alike)
        self.gate = (
            Projection((in_features,), (num_heads, self.value_dim), *alike)
            if checks.flag("use_gate", use_gate)
            else nnx.data(None)
        )
        self.value = Projection((value_features,), (groups, self.value_dim), *alike)
        self.attention_output = Projection((num_heads, self.value_dim), out, *alike)
        self._take_stream(rngs, bool(dropout))

    @named
    def __call__(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        *,
        query_mask: Tensor | None = None,
        value_mask: Tensor | None = None,
        key_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
        use_causal_mask: bool = False,
    ) -> Any:
        """The three masks are (batch, steps), and `attention_mask` is (batch, queries, keys)."""
        q, v, k = (self._input(x) for x in (query, value, value if key is None else key))
        checks.min_rank("query", q, 3)
        given = range(1, q.ndim - 1) if self.attention_axes is None else self.attention_axes
        over = axes("attention_axes", tuple(given), q.ndim)
        # The axes that attention runs over become one, after the heads: (..., heads, steps, size).
        first = q.ndim - len(over)
        places = tuple(range(first, q.ndim))
        gate = None if self.gate is None else Sigmoid(self.gate(q))
        k, v = (x.repeat(self.num_heads // x.shape[-2], -2) for x in (self.key(k), self.value(v)))
        q, k, v = (jnp.moveaxis(x, over, places) for x in (self.query(q), k, v))
        sizes = q.shape[first:-1], k.shape[first:-1]
        q, k, v = (jax.lax.collapse(x, first, -1) for x in (q, k, v))
        scores = (q * self.key_dim**-0.5) @ k.swapaxes(-1, -2)
        whole = (*scores.shape[:-2], *sizes[0], *sizes[1])

        counts = scores.shape[-2], scores.shape[-1]
        by_step = _allowed(
            counts, use_causal_mask, query_mask, value_mask, key_mask, window=self.sliding_window
        )
        allowed = None
        for mask in (jnp.asarray(m, bool) for m in (by_step, attention_mask) if m is not None):
            # A mask lacks the axes of the heads, and perhaps those of the batch.
            at = max(mask.ndim - 2 * len(over), 0)
            mask = jnp.expand_dims(mask, tuple(range(at, at + len(whole) - mask.ndim)))
            mask = jnp.broadcast_to(mask, whole).reshape(scores.shape)
            allowed = mask if allowed is None else allowed & mask
        zero = self.zero_masked_rows
        if zero is None:
            zero = bool(self.dropout or return_attention_scores or q.ndim > 4 or len(over) > 1)
        shares = self._probabilities(scores, allowed, zero)

        y = self._dropped(shares, training) @ v
        y = jnp.moveaxis(y.reshape(*y.shape[:-2], *sizes[0], self.value_dim), places, over)
        y = self.attention_output(y if gate is None else y * gate)
        return (y, shares.reshape(whole)) if return_attention_scores else y


class _OneHead(_Attending):
    def _scores(self, query: Array, key: Array) -> Array:
        raise NotImplementedError

    @named
    def __call__(
        self,
        inputs: Sequence[Tensor],
        mask: Sequence[Tensor | None] | None = None,
        training: bool | None = None,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
    ) -> Any:
        """`inputs` is [query, value] or [query, value, key], and `mask` the first two's masks."""
        if not isinstance(inputs, list | tuple) or len(inputs) not in (2, 3):
            raise errors.type_error("inputs", "be a list of 2 or 3 arrays", type(inputs).__name__)
        query, value, *rest = (self._input(operands(REAL, inputs=x)[0]) for x in inputs)
        query_mask, value_mask = (mask or (None, None))[:2]
        scores = self._scores(query, rest[0] if rest else value)
        allowed = _allowed((scores.shape[-2], scores.shape[-1]), use_causal_mask, None, value_mask)
        shares = self._dropped(self._probabilities(scores, allowed, zero_empty=True), training)
        y = shares @ value
        if query_mask is not None:
            y = jnp.where(jnp.asarray(query_mask, bool)[..., None], y, 0)
        return (y, shares) if return_attention_scores else y


class Attention(_OneHead):
    """Attention with one head and no projections, as `keras.layers.Attention`.

    A score is query · key for the `score_mode` "dot", and `concat_score_weight` · Σ tanh(query +
    key) for "concat". With `use_scale`, the scalar `scale` multiplies the product or the sum.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Attention
    >>> Attention(rngs=nnx.Rngs(0))([jnp.ones((1, 2, 4)), jnp.ones((1, 5, 4))]).shape
    (1, 2, 4)
    """

    @named
    def __init__(
        self,
        use_scale: bool = False,
        score_mode: str = "dot",
        dropout: float = 0.0,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.score_mode = checks.choice("score_mode", score_mode, ("dot", "concat"))
        self.dropout = check_rate("dropout", dropout)
        one = ("initializer", "ones", (), rngs)
        self.scale = self._optional_weight("use_scale", use_scale, *one)
        self.concat_score_weight = self._optional_weight("score_mode", score_mode == "concat", *one)
        self._take_stream(rngs, bool(dropout))

    def _scores(self, query: Array, key: Array) -> Array:
        scale = 1 if self.scale is None else read(self.scale, query.dtype)
        if self.concat_score_weight is None:
            return query @ key.swapaxes(-1, -2) * scale
        sums = query[..., None, :] + key[..., None, :, :]
        return read(self.concat_score_weight, query.dtype) * Tanh(scale * sums).sum(-1)


class AdditiveAttention(_OneHead):
    """`Attention` with the scores Σ scale · tanh(query + key), as in Keras's layer of this name.

    `scale` is (in_features,), with `use_scale`.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import AdditiveAttention
    >>> AdditiveAttention(4, rngs=nnx.Rngs(0))([jnp.ones((1, 2, 4)), jnp.ones((1, 5, 4))]).shape
    (1, 2, 4)
    """

    @named
    def __init__(
        self,
        in_features: int,
        use_scale: bool = True,
        dropout: float = 0.0,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        shape = (checks.integer("in_features", in_features, least=1),)
        self.dropout = check_rate("dropout", dropout)
        self.scale = self._optional_weight(
            "use_scale", use_scale, "initializer", "glorot_uniform", shape, rngs
        )
        self._take_stream(rngs, bool(dropout))

    def _scores(self, query: Array, key: Array) -> Array:
        terms = Tanh(query[..., None, :] + key[..., None, :, :])
        return terms.sum(-1) if self.scale is None else terms @ read(self.scale, query.dtype)
