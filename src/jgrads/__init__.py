"""TensorFlow's ops and gradients as pure JAX functions. The ops are in `jgrads.raw_ops`."""

from jgrads import raw_ops

__all__ = ["raw_ops"]
__version__ = "0.1.0"
