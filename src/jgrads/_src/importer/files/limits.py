"""What a file may claim. Each limit is checked before the memory that it guards is taken."""

MAX_MESSAGE_BYTES = 2**31 - 1
"""A binary graph. Protocol buffers hold no more, so TensorFlow cannot write a larger one."""

MAX_TEXT_BYTES = 2**26
"""A graph in text form, whose parser is a hundred times slower and needs far more memory."""

MAX_NODES = 2_000_000
"""Of a graph and its functions together. The largest real models have a tenth as many."""

MAX_REPEATED_BYTES = 2**30
"""One constant that is given as a shape and a value to repeat, so that a few bytes can claim it."""

MAX_REPEATED_TOTAL_BYTES = 2**32
"""All such constants of a graph. Old graphs give each of an optimizer's slots one of zeros."""

MAX_PADDED_TOTAL_BYTES = 2**28
"""Those among them that list several values and repeat the last. Only these take memory here."""

MAX_INDEX_BYTES = 2**26
"""A checkpoint's index, on disk or expanded. A variable takes about a hundred bytes of it."""

MAX_INDEX_ENTRIES = 1_000_000
"""The tensors of a checkpoint."""

MAX_REUSE = 4
"""How many times over the variables may use a checkpoint's bytes. Real ones use them once."""

MAX_METHODS = 64
MAX_TRACES = 64
"""The functions of a SavedModel's root, and the traces of each, that may become signatures."""

MAX_STEPS = 2_000_000
"""Of joining saved functions to their arguments and captures. So many take a few seconds."""

MAX_KEY_BYTES = 4096
"""A name under which a saver restores a variable. Real ones have a few hundred at most."""

MAX_RANK = 64
"""The axes of a stored tensor. NumPy allows no more."""
