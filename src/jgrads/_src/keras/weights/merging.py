"""Makes one array of a kernel that Keras stores in pieces: with LoRA factors, or quantized."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from jgrads._src.keras.weights.sources import Weight, as_array

_KERNELS = ("kernel", "embeddings", "reverse_embeddings")


class Refusal(Exception):
    """A weight has no exact counterpart in the module. The text goes on from the weight's name."""


def pieces(weight: Weight, family: Mapping[str, Weight]) -> dict[str, Weight]:
    """The other weights of its layer that the value of `weight` depends on, by name."""
    return {name: family[name] for name in _piece_names(weight.name) if name in family}


def _piece_names(name: str) -> list[str]:
    if name not in _KERNELS:
        return []
    return [f"lora_{name}_a", f"lora_{name}_b", f"{name}_scale", f"{name}_zero", "g_idx"]


def lora_scale(weight: Weight) -> float | None:
    """What multiplies the product of the factors. A plain mapping does not tell."""
    rank = weight.settings.get("lora_rank")
    return (weight.settings.get("lora_alpha") or rank) / rank if rank else None


def merged(weight: Weight, family: Mapping[str, Weight], loaded: Container[Weight]) -> Any:
    """The array that the Keras layer computes with.

    Pieces among `loaded` have variables of their own in the module, which then does the merging.
    """
    value, name = as_array(weight.value), weight.name
    if lost := [other for other in _piece_names(name) if other in weight.lost]:
        raise Refusal(
            f"needs {' and '.join(lost)}, which the file's description lists and `source` lacks"
        )
    left = {key: piece for key, piece in pieces(weight, family).items() if piece not in loaded}
    factors = [left.pop(f"lora_{name}_{side}", None) for side in "ab"]
    if left:
        value = _dequantized(weight, value, left)
    if not any(factors):
        return value
    a, b = factors
    if a is None or b is None:
        raise Refusal("has two LoRA factors, which must both be loaded or both be merged")
    if (scale := lora_scale(weight)) is None:
        raise Refusal(
            f"has the LoRA factors {a.name} and {b.name}, and only the Keras layer knows their "
            "scale. Pass the live model, or a file from `save_keras_weights`"
        )
    return _wide(value) + scale * (_wide(a.value) @ _wide(b.value))


def _dequantized(weight: Weight, codes: Any, scales: Mapping[str, Weight]) -> Any:
    """Only int8 weights that meet unrounded inputs have a float kernel that does the same."""
    mode = weight.settings.get("quantization_mode")
    if codes.dtype == np.int8 and mode in ("int8", None) and len(scales) == 1:
        scale = as_array(next(iter(scales.values())).value)
        if weight.name == "embeddings" and codes.ndim == 2 and scale.shape == codes.shape[:1]:
            return _wide(codes) / _wide(scale)[:, None]
        if weight.kind == "Dense" and not weight.settings["rounds_inputs"]:
            return _wide(codes) / _wide(scale)
    rounds = mode == "float8" or (mode == "int8" and weight.settings["rounds_inputs"])
    cause = "Keras rounds the layer's inputs too" if rounds else "the loader cannot decode it"
    raise Refusal(
        f"is quantized{f' to {mode}' if mode else ''}, with {' and '.join(scales)}, and {cause}. "
        "Load the model as it was before `quantize`"
    )


def _wide(value: Any) -> np.ndarray:
    array = np.asarray(as_array(value))
    return array if array.dtype == np.float64 else array.astype(np.float32)
