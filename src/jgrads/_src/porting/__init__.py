"""Rewrites TensorFlow source for jgrads. Only `runtime/` is imported by the code that results."""
