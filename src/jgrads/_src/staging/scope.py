"""What a branch or a loop may change beside the values that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from jgrads._src.staging.values import Value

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

    DEFAULTS: ClassVar[Mapping[str, Value]] = {FITS: np.True_}
    """The value of each entry that the store gets only once something uses it."""

    def stored(self, key: str) -> Any:
        return self.store[key] if key in self.store else self.DEFAULTS[key]
