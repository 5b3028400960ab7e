"""The ops of `tf.raw_ops` that have no gradient rule of their own, composed from other functions.

Importing this package registers them all. Those marked `plain` are in `jgrads.raw_ops` too.
"""

from jgrads._src.api.raw import (  # noqa: F401
    aliases,
    axes,
    cells,
    counting,
    creation,
    ctc,
    elementwise,
    fused,
    gradients,
    images,
    linalg,
    quantization,
    ragged,
    random,
    selection,
    signal,
    sparse,
    stateless,
    suppression,
    updates,
)
