"""Convolutions whose dilation or padding is spelled with other ops."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.importer.model import Node
from jgrads._src.importer.patterns.fusions import spelled
from jgrads._src.importer.patterns.matching import Constant, Input, Op, Pattern
from jgrads._src.ops.convolution import Convolution
from jgrads._src.staging.values import is_static

_FORMATS = {4: ("NHWC", "NCHW"), 5: ("NDHWC", "NCDHW")}


def _valid_convolution(of: Pattern) -> Op:
    def is_valid(node: Node) -> bool:
        return node.attrs.get("padding") == "VALID" and not node.attrs.get("explicit_paddings")

    ops = "Conv2D DepthwiseConv2dNative Conv3D"
    return Op(ops, of, Input("w"), name="conv", test=is_valid)


_SPLIT = Op("SpaceToBatchND", Input("x"), Input("block"), Input("pads"))
# A 1-D convolution is a 2-D one, on an image with a new axis of length 1.
_EXPANDED = Op("ExpandDims", _SPLIT, Constant("new_axis", lambda v: v.size == 1))
_CONVOLVED = _valid_convolution(_SPLIT) | Op("Squeeze", _valid_convolution(_EXPANDED), name="drop")


@spelled(Op("BatchToSpaceND", _CONVOLVED, Input("joined"), Input("crops")))
def dilated(
    x: Any,
    w: Any,
    block: Any,
    pads: Any,
    joined: Any,
    crops: Any,
    conv: Node,
    new_axis: np.ndarray | None = None,
    drop: Node | None = None,
) -> jax.Array | None:
    """Cropping the result is the same as padding the input less."""
    if not _are_sizes(block, pads, joined, crops) or block.ndim != 1 or not hasattr(x, "ndim"):
        return None
    if not np.array_equal(block, joined) or not pads.shape == crops.shape == (block.size, 2):
        return None
    if block.size >= x.ndim or 0 in block or (crops > pads).any():
        return None
    sizes = zip(x.shape[1:], pads.sum(1).tolist(), block.tolist(), strict=False)
    if any((n + padding) % rate != 0 for n, padding, rate in sizes):
        return None
    if any(n != 1 for name in ("strides", "dilations") for n in conv.attrs.get(name, ())):
        return None
    rest = x.ndim - 1 - block.size
    rates = [1, *block.tolist(), *[1] * rest]
    amounts = [[0, 0], *(pads - crops).tolist(), *[[0, 0]] * rest]
    if drop is None or new_axis is None:
        return _convolved(conv, x, w, amounts, rates)
    rank = x.ndim + 1
    axis = new_axis.item() + rank * (new_axis.item() < 0)
    if not 0 < axis < rank or drop.attrs.get("squeeze_dims") not in ([axis], [axis - rank]):
        return None
    rates.insert(axis, 1)
    amounts.insert(axis, [0, 0])
    y = _convolved(conv, jnp.expand_dims(x, axis), w, amounts, rates)
    return None if y is None or y.shape[axis] != 1 else y.squeeze(axis)


@spelled(_valid_convolution(Op("Pad", Input("x"), Input("pads"))))
def padded(x: Any, w: Any, pads: Any, conv: Node) -> jax.Array | None:
    if not _are_sizes(pads) or pads.shape != (getattr(x, "ndim", None), 2):
        return None
    return _convolved(conv, x, w, pads.tolist(), conv.attrs.get("dilations", [1] * x.ndim))


def _are_sizes(*values: Any) -> bool:
    return all(is_static(v) and v.dtype.kind == "i" and (v >= 0).all() for v in values)


def _convolved(
    conv: Node, x: Any, w: Any, pads: list[list[int]], rates: list[int]
) -> jax.Array | None:
    """`conv` with these paddings and dilations, if they are on its spatial axes alone."""
    rank = 5 if conv.op == "Conv3D" else 4
    layout = conv.attrs.get("data_format", _FORMATS[rank][0])
    if x.ndim != rank or len(rates) != rank or layout not in _FORMATS[rank]:
        return None
    if any(pads[axis] != [0, 0] or rates[axis] != 1 for axis in (0, layout.index("C"))):
        return None
    amounts, depthwise = [n for pair in pads for n in pair], conv.op == "DepthwiseConv2dNative"
    settings = conv.attrs["strides"], "EXPLICIT", amounts, layout, rates
    return Convolution(rank - 2, *settings, depthwise=depthwise).forward(x, w)
