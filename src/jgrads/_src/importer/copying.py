"""Takes an imported module's values back to TensorFlow."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.sources.source import Source


def on_host(source: Source, values: Mapping[str, jax.Array]) -> dict[str, np.ndarray]:
    """`values` as NumPy's. An entry that has not changed has all its first bits again."""
    if checks.is_traced(values):
        raise TypeError("copying to TensorFlow needs values. Call it outside any transform")
    result = {key: np.asarray(value) for key, value in values.items()}
    for key, exact in source.exact.items():
        if key in result and result[key].shape == exact.shape:
            with np.errstate(all="ignore"):
                is_same = exact.astype(result[key].dtype) == result[key]
            result[key] = np.where(is_same, exact, result[key])
    return result


def copy_to(target: Any, source: Source, values: Mapping[str, np.ndarray]) -> None:
    """Assigns all of `values` to a live `target`, or none. None stands for the original."""
    root, variables = source.targets(target)
    from jgrads._src.importer.sources.live_targets import refresh

    for key, value in values.items():
        name = source.variables[key].name
        if key not in variables:
            raise ValueError(f"the target has no variable for {name!r}")
        if not variables[key].shape.is_compatible_with(value.shape):
            raise ValueError(
                f"{name!r} has shape {value.shape}, and the target's {variables[key].shape}"
            )
    for key, value in values.items():
        variables[key].assign(np.asarray(value, variables[key].dtype.as_numpy_dtype))
    refresh(root)
