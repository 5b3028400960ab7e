"""LU factors, and the exponential and logarithm of a matrix."""

from typing import NamedTuple

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.linalg import decompositions, lu
from jgrads._src.api.raw.exporting import plain, plain_as
from jgrads._src.arguments.dtypes import Tensor

_HAS_ONE = "The true one. TensorFlow's op has none."
MatrixExponential = plain_as("MatrixExponential", decompositions.expm, _HAS_ONE)
MatrixLogarithm = plain_as("MatrixLogarithm", decompositions.logm, _HAS_ONE)


class Factors(NamedTuple):
    lu: jax.Array
    p: jax.Array


@plain
def Lu(input: Tensor, output_idx_type: DTypeLike = np.int32, name: str | None = None) -> Factors:
    """The factors L and U of each matrix in one array, and the order `p` of its rows, as in
    `linalg.lu`.

    Gradient: The true one, for a fixed `p`. TensorFlow has none.
    """
    return Factors(*lu.lu(input, output_idx_type))
