"""Describes a Keras layer in plain data, which a file can hold too."""

import re
import sys
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from jgrads._src.flax.activations import KNOWN

# Activations are compared by their values here, as one name can stand for different functions.
PROBE = np.array([[-7.0, -2.75, -1.25, -0.25, 0.375, 1.5, 2.5, 7.0]], np.float32)

_ATTRIBUTES = (
    "axis",
    "data_format",
    "dilation_rate",
    "epsilon",
    "equation",
    "go_backwards",
    "groups",
    "kernel_size",
    "lora_alpha",
    "lora_rank",
    "mask_zero",
    "merge_mode",
    "momentum",
    "output_padding",
    "padding",
    "quantization_mode",
    "recurrent_dropout",
    "renorm",
    "reset_after",
    "rms_scaling",
    "strides",
    "trainable",
)


@dataclass(frozen=True, eq=False)
class KerasLayer:
    """`kind` is the nearest class of Keras's own, less its rank: "Conv" for a `Conv2D`."""

    path: str
    kind: str
    settings: dict[str, Any]


def describe(layer: Any, path: str) -> KerasLayer:
    own = (c for c in type(layer).__mro__ if c.__module__.split(".")[0] in ("keras", "tf_keras"))
    kind = re.sub(r"\dD", "", next(own, object).__name__)
    settings = {name: getattr(layer, name) for name in _ATTRIBUTES if hasattr(layer, name)}
    if kind.endswith("Attention"):
        config = _attempt(lambda: layer.get_config()) or {}
        settings |= {name: config.get(name) for name in ("dropout", "sliding_window")}
    settings["input_shape"] = _attempt(lambda: layer.get_build_config()["input_shape"])
    settings["rounds_inputs"] = getattr(layer, "inputs_quantizer", True) is not None
    before = _attempt(lambda: layer.input._keras_history[0]) if "Conv" in kind else None
    settings["padded_before"] = type(before).__name__.startswith("ZeroPadding")
    settings = {name: _plain(value) for name, value in settings.items()}
    if kind.endswith(("Dense", "Cell", "RNN", "GRU", "LSTM")) or "Conv" in kind:
        for name in ("activation", "recurrent_activation"):
            if callable(function := getattr(layer, name, None)):
                settings[name] = _activation(function)
    return KerasLayer(path, kind, settings)


def from_config(path: str, kind: str, config: dict[str, Any]) -> KerasLayer:
    """The same from a file's config, which tells less than the live layer."""
    kind, rank = re.sub(r"\dD", "", kind), re.findall(r"(\d)D", kind)
    settings = {name: _plain(config[name]) for name in _ATTRIBUTES if name in config}
    settings |= {"input_shape": None, "rounds_inputs": True}
    settings["padded_before"] = config.get("padded_before", False)
    if rank:  # Old files leave out what they had no choice in.
        settings["data_format"] = settings.get("data_format") or "channels_last"
        settings.setdefault("groups", 1)
        for name in ("kernel_size", "strides", "dilation_rate"):
            settings[name] = np.broadcast_to(settings.get(name, 1), int(rank[0])).tolist()
    if kind.endswith("Attention"):
        settings["dropout"] = config.get("dropout")
    if kind.startswith("GRU"):
        settings.setdefault("reset_after", False)
    for name in ("activation", "recurrent_activation"):
        if isinstance(called := config.get(name), str) and called in KNOWN:
            settings[name] = {"name": called, "values": _values(KNOWN[called], jnp.asarray)}
    return KerasLayer(path, kind, settings)


def _activation(function: Any) -> dict[str, Any]:
    """Its name, and its values at `PROBE` unless it has weights or cannot be called there."""
    values = None
    if not getattr(function, "weights", None) and getattr(function, "built", True):
        # Some of Keras 2's take only tensors. Where there is a Keras 2, TensorFlow is loaded.
        tensor = getattr(sys.modules.get("tensorflow"), "constant", np.asarray)
        values = _values(function, np.asarray) or _values(function, tensor)
    return {"name": getattr(function, "__name__", type(function).__name__), "values": values}


def _values(function: Any, convert: Any) -> Any:
    return _attempt(lambda: np.asarray(function(convert(PROBE)), np.float64).tolist())


def _attempt(read: Any) -> Any:
    """`read()`, or None. What a layer can tell of itself varies with its class and with Keras."""
    try:
        return read()
    except Exception:
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float) else None
