"""Matrix ops that TensorFlow gives no gradient. Here they have one."""

from typing import NamedTuple

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.linalg import decompositions, lu
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed

composed("MatrixExponential")(decompositions.expm)
composed("MatrixLogarithm")(decompositions.logm)


class Factors(NamedTuple):
    lu: jax.Array
    p: jax.Array


@composed()
def Lu(input: Tensor, output_idx_type: DTypeLike = np.int32) -> Factors:
    return Factors(*lu.lu(input, output_idx_type))
