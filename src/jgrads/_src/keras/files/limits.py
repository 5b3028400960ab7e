"""What a Keras file may claim. Each limit is checked before the memory that it guards is taken."""

from jgrads._src.keras.files.archive import Refused

MAX_CONFIG_BYTES = 2**25
"""The architecture's JSON. The largest model of `keras.applications` has a twentieth as much."""

MAX_ENTRIES = 200_000
"""The groups and arrays of a file, and the calls of layers in a model."""

MAX_EXPANSION = 4
FREE_BYTES = 2**26
"""Contents may take `FREE_BYTES` and `MAX_EXPANSION` times the file's size. Keras compresses
nothing, and trained weights shrink by about a tenth if someone else does."""


def allowance(file_size: int) -> int:
    return FREE_BYTES + MAX_EXPANSION * file_size


def check_claim(what: str, claimed: int, limit: int) -> None:
    if claimed > limit:
        raise Refused(f"it claims {claimed:,} bytes for {what}, and the limit is {limit:,}")
