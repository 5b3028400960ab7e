"""Counts, bins and searches."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.math.counting import bincount
from jgrads._src.api.math.order import in_top_k
from jgrads._src.api.raw.exporting import plain, plain_as
from jgrads._src.api.tensors.creation import convert_to_tensor
from jgrads._src.api.tensors.encoding import histogram_fixed_width
from jgrads._src.api.tensors.indexing import unravel_index
from jgrads._src.api.tensors.sorting import searchsorted
from jgrads._src.arguments import checks, ids
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import INTEGER, REAL, Tensor, operands

Array = jax.Array

UnravelIndex = plain_as("UnravelIndex", unravel_index)


def _count(x: Tensor, size: Ints, weights: Tensor, binary: bool, axis: int = 0) -> Array:
    """Empty `weights` mean 1 for each element, and still give the result its dtype."""
    (length,), w = known(size), convert_to_tensor(weights)
    used = w if w.size and not binary else None
    return bincount(x, used, length, length, w.dtype, axis=axis, binary_output=binary)


@plain
def Bincount(arr: Tensor, size: Ints, weights: Tensor, name: str | None = None) -> Array:
    """The sum of the `weights` of each value in [0, size). Larger values are left out.

    Empty `weights` count 1 for each element, and still give the result its dtype.

    Gradient: Each weight gets the g of its bin.
    """
    return _count(arr, size, weights, False)


@plain
def DenseBincount(
    input: Tensor, size: Ints, weights: Tensor, binary_output: bool = False, name: str | None = None
) -> Array:
    """`Bincount` of a vector, or of each row of a matrix. With `binary_output`, a count is 0 or 1.

    Gradient: That of `Bincount`.
    """
    return _count(input, size, weights, binary_output, -1 if np.ndim(input) else 0)


def _count_rows(
    rows: Any, height: int, values: Tensor, size: Ints, weights: Tensor, binary: bool
) -> Array:
    width, columns = checks.integer("size", *known(size), least=0), ids.read("values", values)
    checks.data("values", columns, lambda v: v >= 0, "be at least 0")
    flat = ids.flatten(columns, width)
    cells = jnp.where((flat >= 0) & (flat < width), rows * width + flat, height * width)
    return _count(cells, height * width, weights, binary).reshape(height, width)


@plain
def RaggedBincount(
    splits: Tensor,
    values: Tensor,
    size: Ints,
    weights: Tensor,
    binary_output: bool = False,
    name: str | None = None,
) -> Array:
    """`DenseBincount` of the rows `values[splits[i]:splits[i + 1]]`.

    Gradient: That of `Bincount`.
    """
    (bounds,) = operands(INTEGER, splits=splits)
    rows = jnp.searchsorted(bounds, jnp.arange(np.size(values)), side="right") - 1
    return _count_rows(rows, bounds.size - 1, values, size, weights, binary_output)


@plain
def SparseBincount(
    indices: Tensor,
    values: Tensor,
    dense_shape: Ints,
    size: Ints,
    weights: Tensor,
    binary_output: bool = False,
    name: str | None = None,
) -> Array:
    """`DenseBincount` of the `values` of a sparse vector or matrix.

    Gradient: That of `Bincount`.
    """
    shape = checks.integers("dense_shape", *known(dense_shape), 1, 2)
    if len(shape) == 1:
        return _count(values, size, weights, binary_output)
    rows = ids.read("indices", indices)[:, 0]
    return _count_rows(rows, shape[0], values, size, weights, binary_output)


@plain
def HistogramFixedWidth(
    values: Tensor,
    value_range: Tensor,
    nbins: Ints,
    dtype: DTypeLike = np.int32,
    name: str | None = None,
) -> Array:
    """How many `values` lie in each of `nbins` equal parts of `value_range`.

    Those outside it count for the nearest part.

    Gradient: None.
    """
    return histogram_fixed_width(values, value_range, nbins, dtype)


@plain
def Bucketize(input: Tensor, boundaries: Sequence[float], name: str | None = None) -> Array:
    """How many of the sorted `boundaries` are at most each element, as int32.

    Gradient: None.
    """
    (x,) = operands(REAL, input=input)
    edges = np.asarray(boundaries, np.float32)
    checks.data("boundaries", edges, lambda v: v == np.sort(v), "be sorted")
    return jnp.searchsorted(edges, x, side="right").astype(np.int32)


@plain
def LowerBound(
    sorted_inputs: Tensor, values: Tensor, out_type: DTypeLike = np.int32, name: str | None = None
) -> Array:
    """For each value, how many entries in its row of `sorted_inputs` are below it.

    Gradient: None.
    """
    return searchsorted(sorted_inputs, values, "left", out_type)


@plain
def UpperBound(
    sorted_inputs: Tensor, values: Tensor, out_type: DTypeLike = np.int32, name: str | None = None
) -> Array:
    """For each value, how many entries in its row of `sorted_inputs` are not above it.

    Gradient: None.
    """
    return searchsorted(sorted_inputs, values, "right", out_type)


@plain
def InTopK(predictions: Tensor, targets: Tensor, k: Ints, name: str | None = None) -> Array:
    """Whether each row's target is among its `k` largest `predictions`.

    Gradient: None.

    Ties: All classes that tie at the boundary count as inside.
    """
    return in_top_k(targets, predictions, k)


@plain
def InTopKV2(predictions: Tensor, targets: Tensor, k: Ints, name: str | None = None) -> Array:
    """`InTopK`, under the name that takes `k` as a tensor. It is static here.

    Gradient: None.

    Ties: As in `InTopK`.
    """
    return InTopK(predictions, targets, k)
