"""Random numbers from a seed, with the names, parameters and defaults of `tf.random`.

A seed is a pair of integers, which may be traced, or a JAX key. It gives the numbers that it gives
in TensorFlow on a CPU.
"""

import typing as _typing

from jgrads._src.api.random.stateless import Algorithm as Algorithm
from jgrads._src.api.random.stateless import fold_in as fold_in
from jgrads._src.api.random.stateless import split as split
from jgrads._src.api.random.stateless import stateless_binomial as stateless_binomial
from jgrads._src.api.random.stateless import stateless_categorical as stateless_categorical
from jgrads._src.api.random.stateless import stateless_gamma as stateless_gamma
from jgrads._src.api.random.stateless import stateless_normal as stateless_normal
from jgrads._src.api.random.stateless import (
    stateless_parameterized_truncated_normal as stateless_parameterized_truncated_normal,
)
from jgrads._src.api.random.stateless import stateless_poisson as stateless_poisson
from jgrads._src.api.random.stateless import (
    stateless_truncated_normal as stateless_truncated_normal,
)
from jgrads._src.api.random.stateless import stateless_uniform as stateless_uniform
from jgrads._src.api.tensors.absent import missing_random as _missing_random
from jgrads._src.arguments.public import claim as _claim
from jgrads.random import experimental as experimental

if not _typing.TYPE_CHECKING:  # a checker would take any name for valid
    __getattr__ = _missing_random

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
