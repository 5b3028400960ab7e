"""For each class of Keras, the Flax layer or the jgrads calls that compute the same."""

# Importing a module enters its rules in `site.RULES`.
from jgrads._src.keras.rules import (  # noqa: F401
    activations,
    merging,
    operations,
    penalties,
    random,
    sequences,
    shaping,
    weighted,
)
