"""Rearranges a Keras weight, or its gradient, for a layer that lays it out in another way."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from flax import nnx

from jgrads._src.flax.convolution_kinds import Conv, ConvTranspose, DepthwiseConv
from jgrads._src.flax.dense import Dense, EinsumDense
from jgrads._src.keras.weights import equations
from jgrads._src.keras.weights.merging import Refusal, lora_scale
from jgrads._src.keras.weights.slots import CELLS, Slot, held
from jgrads._src.keras.weights.sources import Weight

Parts = list[tuple[nnx.Variable, Any]]


class Link(NamedTuple):
    """A weight, all the weights of its layer by name, and the slot that it was paired with."""

    weight: Weight
    family: Mapping[str, Weight]
    slot: Slot


def convert(link: Link, value: Any, warn: Callable[[str], None], gradient: bool = False) -> Parts:
    """The variables that `value` fills, each with its array. The caller checks their shapes."""
    layer, variable = link.slot.layer, link.slot.variable
    if isinstance(layer, CELLS) and value.ndim and _has_keras_gates(link):
        if isinstance(layer, nnx.GRUCell):
            return _gru(link, value, gradient)
        if isinstance(layer, nnx.LSTMCell):
            return _lstm(link, value)
    if isinstance(layer, nnx.LoRA) and link.weight.name == "lora_kernel_b":
        scale, label = lora_scale(link.weight), link.weight.label
        # A bare `nnx.LoRA` leaves the sum with the kernel's part, and so the scale, to its caller.
        within = any(isinstance(node, nnx.LoRALinear) for node in link.slot.layers[1:2])
        if scale is not None and (within or layer.base_module is not None):
            value = value / scale if gradient else value * scale
        elif scale != 1:
            warn(f"{label} is loaded without Keras's scale, which is lora_alpha / lora_rank")
    elif variable is getattr(layer, "kernel", None):
        if isinstance(layer, Dense | EinsumDense | nnx.Linear | nnx.LinearGeneral | nnx.Einsum):
            value = _linear_kernel(link, value)
        elif value.ndim >= 2:
            value = _convolution_kernel(link, value, warn)
    return [(variable, value)]


def _convolution_kernel(link: Link, value: Any, warn: Callable[[str], None]) -> Any:
    weight, layer, shape = link.weight, link.slot.layer, held(link.slot.variable).shape
    theirs = "DepthwiseConv" if weight.name == "depthwise_kernel" else weight.kind
    if theirs not in ("Conv", "ConvTranspose", "DepthwiseConv"):
        theirs = None

    if isinstance(layer, ConvTranspose | nnx.ConvTranspose):
        if theirs in ("ConvTranspose", None):
            mirrored = isinstance(layer, nnx.ConvTranspose) and not layer.transpose_kernel
            return _mirrored(link, value, warn) if mirrored else value
    elif isinstance(layer, Conv | nnx.Conv):
        # With a group for each channel, (..., channels, m) is (..., 1, channels · m).
        groups = layer.feature_group_count if isinstance(layer, nnx.Conv) else layer.groups
        joined = (*value.shape[:-2], 1, groups * value.shape[-1])
        if theirs in ("DepthwiseConv", None) and value.shape[-2] == groups and joined == shape:
            return value.reshape(shape)
        if theirs in ("Conv", None):
            return value
    elif isinstance(layer, DepthwiseConv):
        if theirs in ("DepthwiseConv", None):
            return value
        joined = (*shape[:-2], 1, shape[-2] * shape[-1])
        if theirs == "Conv" and weight.settings["groups"] == shape[-2] and value.shape == joined:
            return value.reshape(shape)
    else:
        return value
    raise Refusal(
        f"is the kernel of a Keras {theirs} layer, and {link.slot.label} that of a "
        f"{type(layer).__name__}, which computes something else"
    )


def _linear_kernel(link: Link, value: Any) -> Any:
    """Orders the kernel's axes as the layer's own equation has them."""
    weight, layer = link.weight, link.slot.layer
    theirs = equations.LAST_AXIS if weight.kind == "Dense" else weight.settings.get("equation")
    if weight.kind not in ("Dense", "EinsumDense") or weight.name != "kernel" or not theirs:
        return value
    rank = equations.input_rank(theirs, weight.settings["input_shape"])
    ours = equations.of(layer, rank)
    order = equations.kernel_order(theirs, ours, rank) if ours else None
    if order is None:
        does = f"computes {ours!r}" if ours else f"cannot take inputs of {rank} axes"
        raise Refusal(
            f"is for the equation {theirs!r}, and the {type(layer).__name__} of {link.slot.label} "
            f"{does}. If the module makes up for that, pass the arrays in a plain mapping"
        )
    if order == sorted(order) or len(order) != value.ndim:
        return value
    if isinstance(layer, nnx.LoRALinear) and "lora_kernel_a" in link.family:
        raise Refusal(f"is for the equation {theirs!r}, and its LoRA factors would stay transposed")
    return value.transpose(order)


def _mirrored(link: Link, value: Any, warn: Callable[[str], None]) -> Any:
    """For `nnx.ConvTranspose`, which by default reverses the window and has its inputs first."""
    weight = link.weight
    turned = value[(slice(None, None, -1),) * (value.ndim - 2)].swapaxes(-1, -2)
    if weight.layout or weight.kind == "ConvTranspose":
        return value if weight.layout == "flax" else turned
    if value.shape != held(link.slot.variable).shape:
        return turned
    if turned.shape != value.shape:
        return value  # Only Flax's layout has this shape.
    if weight.layers or weight.is_live:
        return turned
    maker = "".join(weight.paths[0][-2:-1])
    if weight.numbered or re.fullmatch(r"conv[123]d_transpose(_\d+)?", maker):
        # An array that was converted beforehand may have kept its key.
        warn(
            f"{weight.label} is converted from Keras's layout, going by its name alone. Pass "
            '`layout="keras"` to confirm that, or `layout="flax"` to have it copied'
        )
        return turned
    raise Refusal(
        f"fits {link.slot.label} in Keras's layout and in Flax's, and `source` does not tell which "
        'it has. Pass `layout="keras"` to convert it or `layout="flax"` to copy it, or else pass '
        "the live model or a file from `save_keras_weights`"
    )


def _has_keras_gates(link: Link) -> bool:
    """Arrays for a cell have Keras's layout, unless only Flax's names were given for them."""
    if link.weight.layout:
        return link.weight.layout == "keras"
    # Flax's paths name a linear layer within the cell, such as "dense_i". Keras's do not.
    scope = (link.weight.renamed or ())[-2:-1]
    return "recurrent_kernel" in link.family or scope not in ((), link.slot.paths[0][-2:-1])


def _lstm(link: Link, value: Any) -> Parts:
    """Keras joins the four gates' arrays along the last axis, and `nnx.LSTMCell` has each apart."""
    cell, size = link.slot.layer, link.slot.layer.hidden_features
    inputs, hidden = (cell.ii, cell.if_, cell.ig, cell.io), (cell.hi, cell.hf, cell.hg, cell.ho)
    gates = inputs if link.slot.layers[0] in inputs else hidden
    name = "kernel" if link.slot.variable is link.slot.layers[0].kernel else "bias"
    _check_gates(link, value, 4)
    return [(getattr(g, name), value[..., n * size : (n + 1) * size]) for n, g in enumerate(gates)]


def _gru(link: Link, value: Any, gradient: bool) -> Parts:
    """Keras's gates run update, reset, candidate. Flax's run reset, update, candidate."""
    cell, size = link.slot.layer, link.slot.layer.hidden_features
    _check_gates(link, value, 3)
    is_bias = link.slot.variable is link.slot.layers[0].bias
    if link.weight.settings.get("reset_after") is False or (is_bias and value.ndim == 1):
        summed = "" if link.weight.layers else ". If it is the sum of a bias's two rows, pass both"
        raise Refusal(
            "is from a GRU with `reset_after=False`, which applies the reset gate before the "
            f"recurrent kernel. `nnx.GRUCell` applies it after{summed}"
        )
    value = value[..., np.r_[size : 2 * size, :size, 2 * size : 3 * size]]
    if not is_bias or value.shape != (2, 3 * size):
        return [(link.slot.variable, value)]
    on_input, on_state = value
    if cell.dense_h.bias is not None and cell.dense_i.bias is not None:
        return [(cell.dense_i.bias, on_input), (cell.dense_h.bias, on_state)]
    if gradient:
        return [(link.slot.variable, on_input)]
    # The two rows are just added, except in the candidate, where the reset gate scales the second.
    if on_state[2 * size :].any():
        raise Refusal(
            "has a recurrent bias for the candidate state, and `nnx.GRUCell` has none. Give the "
            f"cell one: `cell.dense_h = nnx.Linear({size}, {3 * size}, rngs=rngs)`"
        )
    return [(link.slot.variable, on_input + on_state)]


def _check_gates(link: Link, value: Any, count: int) -> None:
    cell = link.slot.layer
    if value.shape[-1] != count * cell.hidden_features:
        raise Refusal(
            f"is {value.shape}, and the {type(cell).__name__} of {link.slot.label} has "
            f"{count} gates of {cell.hidden_features} units"
        )
