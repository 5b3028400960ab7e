"""TensorFlow's ops and gradients as pure JAX functions. The ops are in `jgrads.raw_ops`."""

from jgrads import raw_ops
from jgrads._src.forward_mode import jacfwd, jvp

__all__ = ["jacfwd", "jvp", "raw_ops"]
__version__ = "0.1.0"
