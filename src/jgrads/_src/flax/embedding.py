"""The embedding and the embedding bag."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.api.nn.embedding import embedding_lookup
from jgrads._src.arguments import checks, errors, sharding
from jgrads._src.arguments import ids as row_ids
from jgrads._src.arguments.dtypes import BOOL, FLOAT, REAL, Tensor, operands, widen
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, named, read
from jgrads._src.ops.arithmetic import Mul
from jgrads._src.ops.division import DivNoNan
from jgrads._src.ops.gather import gather_rows
from jgrads._src.ops.segments import (
    SegmentSum,
    SparseSegmentMean,
    SparseSegmentSqrtN,
    SparseSegmentSum,
)
from jgrads._src.ops.unary import Sqrt

Array = jax.Array

_FUSED = {
    "sum": SparseSegmentSum,
    "mean": SparseSegmentMean,
    "sqrtn": SparseSegmentSqrtN,
}


class Embedding(Layer):
    """Looks up each id's row of a table, as `keras.layers.Embedding`.

    `embeddings` is (input_dim, output_dim). Ids that come as floats are rounded toward zero. Masks
    are passed by hand, so for Keras's `mask_zero=True`, give later layers `mask=ids != 0`.

    >>> from flax import nnx
    >>> from jgrads.flax import Embedding
    >>> Embedding(10, 4, rngs=nnx.Rngs(0))([[7, 1, 0]]).shape
    (1, 3, 4)
    """

    @named
    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Initializer = "uniform",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.input_dim = checks.integer("input_dim", input_dim, least=1)
        self.output_dim = checks.integer("output_dim", output_dim, least=1)
        shape = (self.input_dim, self.output_dim)
        self.embeddings = self._weight(
            "embeddings_initializer", embeddings_initializer, shape, rngs
        )

    @named
    def __call__(self, ids: Tensor) -> Array:
        ids = ids if isinstance(ids, jax.Array) else np.asarray(ids)
        if FLOAT.allows(ids.dtype):
            ids = ids.astype(np.int32)
        rows = embedding_lookup(read(self.embeddings), ids)
        return rows if self.dtype is None else rows.astype(self.dtype)


class EmbeddingBag(Layer):
    """Looks up a bag of ids in a table, and combines their rows into one.

    `embeddings` is (input_dim, output_dim), as in `keras.layers.Embedding`. The combiners are those
    of `tf.nn.embedding_lookup_sparse`: with weights w, "sum" is Σ w · row, "mean" divides that by
    Σ w, and "sqrtn" by √(Σ w²). A bag with no weight gives 0. With `mask_zero`, id 0 is padding.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import EmbeddingBag
    >>> bag = EmbeddingBag(10, 1, "ones", mask_zero=True, combiner="sum", rngs=nnx.Rngs(0))
    >>> bag(jnp.array([[4, 7, 1], [2, 0, 0]])).tolist()
    [[3.0], [1.0]]
    >>> bag([4, 7, 1, 2], segment_ids=[0, 0, 0, 1]).tolist()
    [[3.0], [1.0]]
    """

    @named
    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Initializer = "uniform",
        *,
        mask_zero: bool = False,
        combiner: str = "mean",
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.input_dim = checks.integer("input_dim", input_dim, least=1)
        self.output_dim = checks.integer("output_dim", output_dim, least=1)
        self.mask_zero = checks.flag("mask_zero", mask_zero)
        self.combiner = checks.choice("combiner", combiner, list(_FUSED))
        shape = (self.input_dim, self.output_dim)
        self.embeddings = self._weight(
            "embeddings_initializer", embeddings_initializer, shape, rngs
        )

    @named
    def __call__(
        self,
        ids: Tensor,
        segment_ids: Tensor | None = None,
        *,
        weights: Tensor | None = None,
        mask: Tensor | None = None,
        num_segments: int | None = None,
    ) -> Array:
        """Each bag is the last axis of `ids`, or the ids that share one of `segment_ids`.

        `segment_ids` is a sorted vector as long as `ids`. If it is traced, `num_segments` says how
        many bags there are. `weights` and `mask` have the shape of `ids`. Where `mask` is False,
        the id and the weight are ignored, whatever they are.
        """
        table = read(self.embeddings)
        return sharding.call(self._bags, (table, ids, segment_ids, weights, mask, num_segments), {})

    def _bags(
        self,
        table: Array,
        ids: Tensor,
        segment_ids: Tensor | None,
        weights: Tensor | None,
        mask: Tensor | None,
        num_segments: int | None,
    ) -> Array:
        picked = row_ids.read("ids", ids)
        if segment_ids is None:
            if num_segments is not None:
                need = "be None unless `segment_ids` is given"
                raise errors.value_error("num_segments", need, num_segments)
            checks.min_rank("ids", picked, 1)  # type: ignore[arg-type]
            num_segments = math.prod(picked.shape[:-1])
            bags: Any = _runs(num_segments, picked.shape[-1])
        else:
            bags = row_ids.read("segment_ids", segment_ids)
            checks.rank("ids", picked, 1)  # type: ignore[arg-type]
            checks.shape("segment_ids", bags, picked.shape, "that of `ids`")

        dtype = table.dtype if self.dtype is None else np.dtype(self.dtype)
        if dtype.itemsize > table.dtype.itemsize:  # to narrow, it is cheaper to round the result
            table = table.astype(dtype)
        keep = self._kept(picked, mask)
        where: Any = jnp.where if checks.is_traced((picked, keep)) else np.where
        row_ids.check_range("ids", picked if keep is None else where(keep, picked, 0), len(table))
        flat = row_ids.flatten(picked, len(table))
        if keep is None and weights is None:
            y = _FUSED[self.combiner](table, flat, bags, num_segments=num_segments)
        else:
            found = gather_rows(widen(table), flat)
            w = jnp.ones(picked.shape, found.dtype)
            if weights is not None:
                w = operands(REAL, weights=weights)[0].astype(found.dtype)
                checks.shape("weights", w, picked.shape, "that of `ids`")
            if keep is not None:
                found, w = jnp.where(keep.reshape(-1, 1), found, 0), jnp.where(keep, w, 0)
            y = self._combine(found, w.reshape(-1, 1), bags, num_segments)
        if segment_ids is None:
            y = y.reshape(*picked.shape[:-1], self.output_dim)
        return y.astype(dtype)

    def _kept(self, ids: row_ids.Ids, mask: Tensor | None) -> Any:
        """Which ids count, or None if all do. It is concrete if `ids` and `mask` are."""
        if mask is None:
            return ids != 0 if self.mask_zero else None
        (checked,) = operands(BOOL, mask=mask)
        checks.shape("mask", checked, ids.shape, "that of `ids`")
        keep = checked if checks.is_traced(mask) else np.asarray(mask, bool)
        return keep & (ids != 0) if self.mask_zero else keep

    def _combine(self, found: Array, w: Array, bags: row_ids.Ids, count: int | None) -> Array:
        def total(x: Array) -> Array:
            return SegmentSum(x, bags, num_segments=count)

        sums = total(Mul(found, w))
        if self.combiner == "sum":
            return sums
        return DivNoNan(sums, total(w) if self.combiner == "mean" else Sqrt(total(w * w)))


def _runs(count: int, length: int) -> row_ids.Ids:
    """The segment ids of `count` bags of one `length`. Concrete ones need no check under `jit`."""
    if jax.export.is_symbolic_dim(count) or jax.export.is_symbolic_dim(length):
        return jax.lax.broadcasted_iota(np.int32, (count, length), 0).ravel()
    return np.repeat(np.arange(count, dtype=np.int32), length)
