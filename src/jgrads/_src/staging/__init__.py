"""Branches, loops and lists under `jit`, for `import jgrads as tf` and imported graphs alike."""
