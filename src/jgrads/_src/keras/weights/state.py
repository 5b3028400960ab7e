"""Which of a module's variables are no weights in Keras."""

from typing import Any

from flax import nnx

from jgrads._src.flax.constraints import Checksum
from jgrads._src.flax.recurrence import RecurrentState
from jgrads._src.flax.training import ActivityLoss

BOOKKEEPING = (nnx.RngState, Checksum)
"""State that no stored array is loaded into. A checksum is renewed when its weight is loaded."""

LEFT_BY_CALLS = (RecurrentState, ActivityLoss)
"""State that starts at 0. Keras's files lack it, but a converted model's arrays hold it."""


def is_weight(node: Any) -> bool:
    """Whether `node` is a variable of the kind that Keras stores."""
    return isinstance(node, nnx.Variable) and not isinstance(node, (*BOOKKEEPING, *LEFT_BY_CALLS))
