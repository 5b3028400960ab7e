"""What a branch or a loop may change beside the values that it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

FITS = ":fits"
"""The entry of the store that says whether each `x[i : i + size]` of a loop has been whole.

A window that passes the end of `x` is shorter, and then the loop cannot be a `scan`.
"""


@dataclass(kw_only=True)
class Scope:
    """`store` has each variable's current value. Branches and loops carry what changes in it."""

    store: dict[str, Any] = field(default_factory=dict)
    can_unroll: bool = False
    """Whether this is the trace of a loop that is unrolled if it cannot be a `scan`."""

    def stored(self, key: str) -> Any:
        """An entry of the store, or the first value of one that it gets only once it is used."""
        return self.store.get(key, np.True_) if key == FITS else self.store[key]
