"""`TensorLike` is the union of what may stand for a tensor: arrays, numbers, lists and tuples."""

from jgrads._src.api.tensors.specs import TensorLike as TensorLike

__all__ = ["TensorLike"]
