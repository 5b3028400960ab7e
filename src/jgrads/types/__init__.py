"""Types for annotations, with the names of `tf.types`."""

from jgrads.types import experimental as experimental

__all__ = ["experimental"]
