"""Counts, bins and searches."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.math.counting import bincount
from jgrads._src.api.math.order import in_top_k
from jgrads._src.api.tensors.encoding import histogram_fixed_width
from jgrads._src.api.tensors.indexing import unravel_index
from jgrads._src.api.tensors.sorting import searchsorted
from jgrads._src.arguments import checks, ids
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import INTEGER, REAL, Tensor, operands
from jgrads._src.arguments.registry import composed

Array = jax.Array

composed("UnravelIndex")(unravel_index)


def _count(x: Tensor, size: Ints, weights: Tensor, binary: bool, axis: int = 0) -> Array:
    """Empty `weights` mean 1 for each element, and still give the result its dtype."""
    (length,), dtype = known(size), jnp.result_type(weights)
    used = weights if np.size(weights) and not binary else None
    return bincount(x, used, length, length, dtype, axis=axis, binary_output=binary)


@composed()
def Bincount(arr: Tensor, size: Ints, weights: Tensor) -> Array:
    return _count(arr, size, weights, False)


@composed()
def DenseBincount(input: Tensor, size: Ints, weights: Tensor, binary_output: bool = False) -> Array:
    return _count(input, size, weights, binary_output, -1 if np.ndim(input) else 0)


def _count_rows(
    rows: Any, height: int, values: Tensor, size: Ints, weights: Tensor, binary: bool
) -> Array:
    width, columns = checks.integer("size", *known(size), least=0), ids.read("values", values)
    checks.data("values", columns, lambda v: v >= 0, "be at least 0")
    flat = ids.flatten(columns, width)
    cells = jnp.where((flat >= 0) & (flat < width), rows * width + flat, height * width)
    return _count(cells, height * width, weights, binary).reshape(height, width)


@composed()
def RaggedBincount(
    splits: Tensor, values: Tensor, size: Ints, weights: Tensor, binary_output: bool = False
) -> Array:
    (bounds,) = operands(INTEGER, splits=splits)
    rows = jnp.searchsorted(bounds, jnp.arange(np.size(values)), side="right") - 1
    return _count_rows(rows, bounds.size - 1, values, size, weights, binary_output)


@composed()
def SparseBincount(
    indices: Tensor,
    values: Tensor,
    dense_shape: Ints,
    size: Ints,
    weights: Tensor,
    binary_output: bool = False,
) -> Array:
    shape = checks.integers("dense_shape", *known(dense_shape), 1, 2)
    if len(shape) == 1:
        return _count(values, size, weights, binary_output)
    rows = ids.read("indices", indices)[:, 0]
    return _count_rows(rows, shape[0], values, size, weights, binary_output)


@composed()
def HistogramFixedWidth(
    values: Tensor, value_range: Tensor, nbins: Ints, dtype: DTypeLike = np.int32
) -> Array:
    return histogram_fixed_width(values, value_range, nbins, dtype)


@composed()
def Bucketize(input: Tensor, boundaries: Sequence[float]) -> Array:
    (x,) = operands(REAL, input=input)
    edges = np.asarray(boundaries, np.float32)
    checks.data("boundaries", edges, lambda v: v == np.sort(v), "be sorted")
    return jnp.searchsorted(edges, x, side="right").astype(np.int32)


@composed()
def LowerBound(sorted_inputs: Tensor, values: Tensor, out_type: DTypeLike = np.int32) -> Array:
    return searchsorted(sorted_inputs, values, "left", out_type)


@composed()
def UpperBound(sorted_inputs: Tensor, values: Tensor, out_type: DTypeLike = np.int32) -> Array:
    return searchsorted(sorted_inputs, values, "right", out_type)


@composed("InTopK", "InTopKV2")
def InTopK(predictions: Tensor, targets: Tensor, k: Ints) -> Array:
    return in_top_k(targets, predictions, k)
