"""Loads Keras weights into an NNX module: all of them, or none."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from flax import nnx

from jgrads._src.flax.constraints import load
from jgrads._src.keras.weights import placing, settings
from jgrads._src.keras.weights.layouts import Link
from jgrads._src.keras.weights.matching import Names
from jgrads._src.keras.weights.pairing import Plan
from jgrads._src.keras.weights.sources import Layout


def load_keras_weights(
    module: nnx.Module, source: Any, *, names: Names | None = None, layout: Layout | None = None
) -> None:
    """Copies Keras weights into `module`, by name, and casts them to its variables' dtypes.

    `source` is a Keras model or layer, a mapping of paths such as "conv/kernel" to arrays, or the
    path of a `.h5`, `.weights.h5`, `.keras` or `.npz` file. `module` may be abstract, as
    `nnx.eval_shape` makes it. Its random streams then get fixed keys, which `nnx.reseed` replaces.

    A variable's path is made of the attributes that lead to it, except that a module with a `name`
    goes by that. A weight goes to the variable whose path ends most like its own, and the two must
    agree in at least the layer's name and the weight's. `names` first rewrites Keras's paths: a
    mapping replaces parts, as in {"dense_1": "head"}, and a function gets each whole path. A
    replacement of None leaves those weights out.

    A weight is converted where the layer has another layout than Keras's, and LoRA factors are
    merged. Every weight must find a variable that can take it, and every `nnx.Param` and
    `nnx.BatchStat` a weight. If not, a `ValueError` lists each one with the cause, and `module` is
    unchanged. A `UserWarning` lists the settings, such as `epsilon`, that differ from Keras's.

    Plain arrays may not show how they are laid out, as a kernel for an `nnx.ConvTranspose` with
    equal channel counts does not. `layout="keras"` then has them converted, and `layout="flax"`
    copied. It has no effect on a live model or a file from `save_keras_weights`.

    >>> from flax import nnx
    >>> from jgrads.flax import Dense, load_keras_weights
    >>> model = nnx.Sequential(Dense(2, 1, name="head", rngs=nnx.Rngs(0)))
    >>> load_keras_weights(model, {"head/kernel": [[1.0], [2.0]], "head/bias": [0.5]})
    >>> model([[1.0, 1.0]]).tolist()
    [[3.5]]
    """
    plan = Plan("load_keras_weights", module, source, names, layout)
    notes: list[str] = []
    updates = [
        (slot.variable, placing.like(slot.variable, array, notes.append))
        for slot, (_, array) in plan.arrays(notes.append).items()
    ]
    loaded = {id(variable) for variable, _ in updates}
    updates += placing.random_state(module, loaded, notes.append)
    # The warning comes first, so that the module is unchanged where a filter makes it an error.
    if notes := [*settings.differences(plan.links), *_untied(plan.links), *notes]:
        lines = "".join(f"\n  {note}" for note in dict.fromkeys(notes))
        text = f"load_keras_weights: `module` may not behave as the Keras model does:{lines}"
        warnings.warn(text, stacklevel=2)
    for variable, value in updates:
        load(variable, value)


def _untied(links: list[Link]) -> Iterator[str]:
    copies = defaultdict(list)
    for link in links:
        copies[link.weight].append(link.slot.label)
    for weight, labels in copies.items():
        if len(labels) > 1:
            yield f"{weight.label} is shared in Keras, and {' and '.join(labels)} will train apart"
