"""Finds the settings in which a layer differs from the Keras layer whose weights it takes."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jgrads._src.flax import activations
from jgrads._src.flax.attention import MultiHeadAttention
from jgrads._src.flax.convolution_kinds import Conv, ConvTranspose, SeparableConv
from jgrads._src.flax.dense import Dense, EinsumDense
from jgrads._src.flax.embedding import EmbeddingBag
from jgrads._src.flax.layer import Layer
from jgrads._src.flax.normalization import BatchNormalization
from jgrads._src.flax.recurrence import Recurrent
from jgrads._src.flax.recurrent import Bidirectional
from jgrads._src.flax.sample_norms import GroupNormalization, LayerNormalization, RMSNormalization
from jgrads._src.flax.sliding import Sliding
from jgrads._src.keras.weights.keras_layer import PROBE, KerasLayer
from jgrads._src.keras.weights.layouts import Link
from jgrads._src.keras.weights.slots import CELLS
from jgrads._src.keras.weights.sources import Weight

# The Keras kinds that a layer stands for. The first row that fits it counts.
_KINDS: tuple[tuple[Any, tuple[str, ...]], ...] = (
    ((Dense, EinsumDense), ("Dense", "EinsumDense")),
    ((ConvTranspose, nnx.ConvTranspose), ("ConvTranspose",)),
    (SeparableConv, ("SeparableConv",)),
    ((Sliding, nnx.Conv), ("Conv", "DepthwiseConv")),
    ((BatchNormalization, nnx.BatchNorm), ("BatchNormalization",)),
    (nnx.LayerNorm, ("LayerNormalization",)),
    (nnx.RMSNorm, ("RMSNormalization",)),
    ((nnx.GroupNorm, nnx.InstanceNorm), ("GroupNormalization",)),
    (GroupNormalization, ("GroupNormalization",)),
    (LayerNormalization, ("LayerNormalization",)),
    (RMSNormalization, ("RMSNormalization",)),
    (EmbeddingBag, ("Embedding",)),
    (Recurrent, ("SimpleRNN", "GRU", "LSTM", "ConvLSTM", "RNN")),
    (Bidirectional, ("Bidirectional",)),
    (MultiHeadAttention, ("MultiHeadAttention", "GroupedQueryAttention")),
    (CELLS, ("SimpleRNNCell", "GRUCell", "LSTMCell")),
    (nnx.RNN, ("RNN", "SimpleRNN", "GRU", "LSTM")),
    (nnx.Bidirectional, ("Bidirectional",)),
    (nnx.MultiHeadAttention, ("MultiHeadAttention", "GroupedQueryAttention")),
)

# The settings that the other layers of `jgrads.flax` hold under Keras's names.
_NAMED_ALIKE = """activation axis dropout epsilon go_backwards groups merge_mode
    recurrent_activation recurrent_dropout reset_after rms_scaling sliding_window"""


def differences(links: Iterable[Link]) -> Iterator[str]:
    """A line for each setting that differs, in the paired layers and in those that wrap them."""
    seen = set()
    for weight, _, slot in links:
        for depth, ours in enumerate(slot.layers):
            kinds = next((names for kind, names in _KINDS if isinstance(ours, kind)), ())
            theirs = next((layer for layer in weight.layers if layer.kind in kinds), None)
            if theirs is None and _is_norm(weight.kind) and any(map(_is_norm, kinds)):
                theirs = weight.layers[0]
            if theirs is None and depth == 0:
                yield from _across_separable(weight, ours, kinds)
            if theirs is None or (theirs, id(ours)) in seen:
                continue
            seen.add((theirs, id(ours)))
            if theirs.kind not in kinds:
                yield f"{theirs.path} is a {theirs.kind} in Keras, and a {type(ours).__name__} here"
            else:
                yield from _compare(theirs, ours, _direction(ours, slot.layers[depth + 1 :]))


def _is_norm(kind: str | None) -> bool:
    return kind is not None and kind.endswith("Normalization")


def _direction(layer: Any, around: tuple[Any, ...]) -> dict[str, Any]:
    """`nnx.Bidirectional` sets the direction of its two layers, whatever they say."""
    if isinstance(layer, nnx.RNN) and around and isinstance(around[0], nnx.Bidirectional):
        return {"go_backwards": layer is not around[0].forward_rnn}
    return {}


def _across_separable(weight: Weight, ours: Any, kinds: tuple[str, ...]) -> Iterator[str]:
    """Compares one step of a separable convolution, on either side, with a layer of its own.

    The depthwise step has the window, and the pointwise step the activation.
    """
    if "kernel_size" not in weight.settings or not weight.name.endswith("kernel"):
        return
    theirs, ones = weight.layers[0], [1] * len(weight.settings["kernel_size"])
    point = {"kernel_size": ones, "strides": ones, "dilation_rate": ones, "padding": "valid"}
    if theirs.kind == "SeparableConv" and "DepthwiseConv" in kinds:
        step = weight.name.removesuffix("_kernel")
        linear = {"activation": {"name": "linear", "values": PROBE.tolist()}}
        settings = theirs.settings | (linear if step == "depthwise" else point)
        part = KerasLayer(f"the {step} step of {theirs.path}", theirs.kind, settings)
        yield from _compare(part, ours, {})
    elif theirs.kind in ("Conv", "DepthwiseConv") and "SeparableConv" in kinds:
        is_point = theirs.kind == "Conv" and theirs.settings["kernel_size"] == ones
        yield from _compare(theirs, ours, point if is_point else {"activation": None})


def _compare(theirs: KerasLayer, layer: Any, imposed: dict[str, Any]) -> Iterator[str]:
    """`imposed` holds what counts in place of the layer's own settings."""
    if isinstance(layer, nnx.SimpleCell):  # Keras has no such option.
        theirs = KerasLayer(theirs.path, theirs.kind, theirs.settings | {"residual": False})
    for name, ours in (_settings(layer, theirs.settings | {"kind": theirs.kind}) | imposed).items():
        if name in theirs.settings and not _agree(name, theirs.settings, ours):
            wanted, got = _shown(theirs.settings[name]), _shown(ours)
            got = "another function of that name" if got == wanted else got
            yield f"{theirs.path} has {name}={wanted} in Keras, and {got} here"


def _settings(layer: Any, keras: dict[str, Any]) -> dict[str, Any]:
    """The layer's settings under Keras's names, less those that cannot matter beside `keras`."""
    if isinstance(layer, Dense):
        return {"activation": layer.activation}
    if isinstance(layer, Sliding | nnx.Conv | nnx.ConvTranspose):
        return _convolution(layer, keras)
    if isinstance(layer, BatchNormalization | nnx.BatchNorm):
        ours = {"epsilon": layer.epsilon, "axis": layer.axis, "renorm": False}
        if keras.get("trainable", True):  # Freezing a layer in the port is a choice, and no slip.
            return ours | {"momentum": layer.momentum}
        return ours | {"trainable": getattr(layer, "trainable", True)}
    if isinstance(layer, nnx.LayerNorm | nnx.RMSNorm):
        return {"epsilon": layer.epsilon, "axis": layer.reduction_axes, "rms_scaling": False}
    if isinstance(layer, nnx.GroupNorm):
        return {"epsilon": layer.epsilon, "axis": -1, "groups": layer.num_groups}
    if isinstance(layer, nnx.InstanceNorm):
        return {"epsilon": layer.epsilon, "axis": layer.feature_axes, "groups": layer.num_features}
    if isinstance(layer, EmbeddingBag):
        return {"mask_zero": layer.mask_zero}
    if isinstance(layer, GroupNormalization) and layer.num_features == (layer.groups,):
        groups = -1 if keras.get("groups") == -1 else layer.groups  # Both mean one for a channel.
        return {"epsilon": layer.epsilon, "axis": layer.axis, "groups": groups}
    if isinstance(layer, Layer | Bidirectional):
        return {name: getattr(layer, name) for name in _NAMED_ALIKE.split() if hasattr(layer, name)}
    if isinstance(layer, nnx.RNN):
        return {"go_backwards": layer.reverse}
    if isinstance(layer, nnx.Bidirectional):
        return {"merge_mode": _merge_mode(layer.merge_fn)}
    if isinstance(layer, nnx.MultiHeadAttention):
        return {"dropout": layer.dropout_rate, "sliding_window": None}
    cell = {"activation": layer.activation_fn, "recurrent_dropout": 0.0}
    if isinstance(layer, nnx.SimpleCell):
        return cell | {"residual": layer.residual}
    return cell | {"recurrent_activation": layer.gate_fn}


def _convolution(layer: Any, keras: dict[str, Any]) -> dict[str, Any]:
    if isinstance(layer, Sliding):
        names = ("strides", "dilation_rate", "padding", "data_format", "activation")
        ours = {name: getattr(layer, name) for name in names}
        ours["output_padding"] = getattr(layer, "output_padding", None)
    else:
        rank = len(layer.kernel_size)
        ours = {
            "strides": _per_axis(layer.strides, rank),
            "dilation_rate": _per_axis(layer.kernel_dilation, rank),
            "data_format": "channels_last",
        }
        if isinstance(layer.padding, str):
            ours |= {"padding": layer.padding.lower(), "output_padding": None}
        elif isinstance(layer, nnx.Conv):
            pads = _per_axis(layer.padding, rank) if layer.padding else (0,) * rank
            ours["padding"] = tuple(_per_axis(pad, 2) for pad in pads)
    if isinstance(layer, Conv | nnx.Conv) and keras["kind"] == "Conv":
        ours["groups"] = layer.feature_group_count if isinstance(layer, nnx.Conv) else layer.groups
    if keras["padded_before"]:  # The port may have folded a `ZeroPadding` layer into this one.
        ours.pop("padding", None)
    return ours


def _per_axis(value: Any, rank: int) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) else (1 if value is None else value,) * rank


def _merge_mode(merge: Any) -> Any:
    modes = {(2.0, 6.0): "concat", (8.0,): "sum", (12.0,): "mul", (4.0,): "ave"}
    try:
        result = merge(np.full((1, 1, 1), 2.0, np.float32), np.full((1, 1, 1), 6.0, np.float32))
        return None if isinstance(result, tuple | list) else modes[tuple(np.ravel(result).tolist())]
    except Exception:  # It is the user's function, and need not take arrays of this shape.
        return merge


def _agree(name: str, keras: dict[str, Any], ours: Any) -> bool:
    theirs = keras[name]
    if name.endswith("activation"):
        return _same_activation(theirs, ours)
    if name == "axis":
        return _same_axes(theirs, ours, len(keras["input_shape"] or ()))
    if name == "padding":
        return theirs == ours or _pads(theirs, keras) == _pads(ours, keras)
    if name == "merge_mode" and callable(ours):
        return True
    if isinstance(theirs, float) and isinstance(ours, int | float | np.floating):
        return math.isclose(theirs, ours, rel_tol=1e-6)
    return bool(theirs == (list(ours) if isinstance(ours, tuple) else ours))


def _same_activation(theirs: dict[str, Any], ours: Any) -> bool:
    """True also where it cannot be told, as for an activation with weights."""
    ours = "linear" if ours is None else ours
    # Keras 2 and 3 mean different functions by `hard_sigmoid`.
    if ours == theirs["name"] and ours != "hard_sigmoid":
        return True
    if theirs["values"] is None or isinstance(ours, nnx.Module):
        return "linear" not in (ours, theirs["name"])
    try:
        values = np.asarray(activations.apply(ours, jnp.asarray(PROBE)))
    except Exception:  # It is the user's function, and need not take an array of this shape.
        return theirs["name"] != "linear"
    wanted = np.asarray(theirs["values"])
    return values.shape == wanted.shape and np.allclose(values, wanted, 1e-5, 1e-5, equal_nan=True)


def _same_axes(theirs: Any, ours: Any, rank: int) -> bool:
    a, b = (np.ravel(axes) for axes in (theirs, ours))
    if rank:
        return set(a % rank) == set(b % rank)
    return set(a) == set(b) or (a.min() < 0) != (b.min() < 0)


def _pads(padding: Any, keras: dict[str, Any]) -> Any:
    """What `padding` adds before and after each axis, or its name if that depends on the input."""
    spans = [
        (k - 1) * d + 1 for k, d in zip(keras["kernel_size"], keras["dilation_rate"], strict=True)
    ]
    if not isinstance(padding, str):
        return padding
    if padding == "valid" or max(spans) == 1:
        return ((0, 0),) * len(spans)
    if padding == "causal":
        return tuple((span - 1, 0) for span in spans)
    if padding != "same" or "output_padding" in keras:
        return padding
    shape = keras["input_shape"] or [None] * (len(spans) + 2)
    sizes = shape[-len(spans) :] if keras["data_format"] == "channels_first" else shape[1:-1]
    pads = []
    for size, span, stride in zip(sizes, spans, keras["strides"], strict=False):
        if size is None and stride > 1:
            return padding
        total = max(span - 1 - ((size or 1) - 1) % stride, 0)
        pads.append((total // 2, total - total // 2))
    return tuple(pads)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return repr(value["name"])
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        return f"the function {getattr(value, '__module__', None) or ''}.{name}"
    return repr(tuple(value) if isinstance(value, list) else value)
