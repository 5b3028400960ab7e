"""Checks for any JAX function and its gradients. Test data is in `jgrads.testing.strategies`."""

from jgrads._src.arguments.public import claim as _claim
from jgrads._src.testing.comparison import Comparison, ComparisonRow, compare
from jgrads._src.testing.gradients import GradientError, check_grads

__all__ = ["Comparison", "ComparisonRow", "GradientError", "check_grads", "compare"]
_claim(__name__)
