"""Which variables the user's `trainable` picks, and which batch norms that freezes."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

Trainable = bool | Collection[str] | Callable[[str], bool] | None


class Candidate(NamedTuple):
    name: str
    trainable: bool
    """Whether TensorFlow trains it."""
    is_weight: bool
    """Whether TensorFlow would train it if its layer were not frozen."""
    layers: frozenset[str] = frozenset()
    """The names of the layers and the models that it belongs to."""

    def is_in(self, layer: str) -> bool:
        return layer in self.layers or f"/{layer}/" in f"/{self.name}"


class Selection:
    def __init__(self, trainable: Trainable) -> None:
        self._given = trainable
        self._names: set[str] | None = None
        if trainable is not None and not isinstance(trainable, bool) and not callable(trainable):
            listed = [trainable] if isinstance(trainable, str) else trainable
            self._names = {name.removesuffix(":0") for name in listed}
        self.is_default = trainable is None or trainable is True
        self.has_names = self._names is not None
        self.trains_constants = bool(trainable)

    def picks(self, variable: Candidate) -> bool:
        if self._names is not None:
            is_named = variable.name in self._names
            return is_named or (variable.is_weight and any(map(variable.is_in, self._names)))
        if callable(self._given):
            return variable.trainable and bool(self._given(variable.name))
        return variable.trainable and self.is_default

    def require_known(self, variables: Collection[Candidate]) -> None:
        known = [variable.name for variable in variables]
        for name in sorted((self._names or set()).difference(known)):
            if not any(variable.is_in(name) for variable in variables):
                raise ValueError(
                    f"`trainable` names {name!r}, which is neither a layer with weights nor among "
                    f"the variables: {known[:30]}"
                )

    def frozen_norms(self, variables: Mapping[str, Candidate]) -> dict[str, str]:
        """The moving variance for the moving mean of each batch norm that nothing is picked of.

        The paths that `variables` is keyed by end in the names that Keras gives a norm's variables.
        """
        frozen = {}
        for path, mean in () if self.is_default else variables.items():
            if not (parts := re.fullmatch(r"(.*)moving_mean(_\d+)?", path, re.S)):
                continue
            variance, *others = (
                f"{parts[1]}{name}{parts[2] or ''}" for name in ("moving_variance", "gamma", "beta")
            )
            weights = [variables[k] for k in others if k in variables]
            weights = weights or [mean._replace(trainable=True, is_weight=True)]
            if variance in variables and not any(map(self.picks, weights)):
                frozen[path] = variance
        return frozen
