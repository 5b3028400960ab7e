"""A parameter that takes its constraint as soon as it is read after an update."""

from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

Apply = Callable[[Any, Any], tuple[jax.Array, jax.Array] | None]
"""From a weight and its checksum to both after the constraint, or None if they are abstract."""

_STORED: Any = vars(nnx.Variable)["_raw_value"]


class Constrained(nnx.Param):
    """An `nnx.Param` with a constraint of Keras's. A gradient of this class is left as it is.

    Flax has no hook that an optimizer's step passes, so this stands in for the slot of the value.
    The constraint waits for the next reading, since a restored checksum comes after its weight.
    """

    __slots__ = ("__dict__",)

    def watch(self, apply: Apply, checksum: nnx.Variable) -> None:
        """Makes this a module's weight. Copies, as in gradients and moments, are not watched."""
        vars(self).setdefault("_watch", (apply, checksum))

    @property
    def _raw_value(self) -> Any:
        if vars(self).get("_is_due") and self._can_update:  # a closure cannot change it
            apply, checksum = vars(self)["_watch"]
            if checksum._can_update and (new := apply(_STORED.__get__(self), checksum.get_value())):
                _STORED.__set__(self, new[0])
                checksum.set_value(new[1])
            vars(self)["_is_due"] = False
        return _STORED.__get__(self)

    @_raw_value.setter
    def _raw_value(self, value: Any) -> None:
        _STORED.__set__(self, value)
        vars(self)["_is_due"] = "_watch" in vars(self)
