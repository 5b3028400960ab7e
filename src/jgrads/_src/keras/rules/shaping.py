"""Layers that pool, reshape, pad, crop or rescale. They have no weights, and become plain calls."""

import dataclasses
from typing import Any

import numpy as np

from jgrads._src.keras.models.description import Attribute, Binary, Index, Tree, call, method
from jgrads._src.keras.rules.site import (
    Site,
    Tensor,
    Unsupported,
    brief,
    number,
    rule,
    values,
    with_last_axis,
)


def _spatial(site: Site) -> range:
    return range(1 + site.channels_first, 1 + site.channels_first + site.axes)


def _size(x: Tree, axis: int) -> Tree:
    return Index(Attribute(x, "shape"), axis)


def _per_axis(site: Site, key: str) -> list[Any]:
    value = site.need(key)
    return list(value) if isinstance(value, list | tuple) else [value] * site.axes


@rule("MaxPooling{n}D", "AveragePooling{n}D")
def _pool(site: Site) -> Tensor:
    size, padding = brief(site.need("pool_size")), site.get("padding", "valid").upper()
    if padding == "SAME" and site.scope.writer.backend == "theano":
        raise Unsupported("Theano's windows for 'same' pooling are not TensorFlow's")
    name = f"jgrads.nn.{'max' if site.spec.kind.startswith('Max') else 'avg'}_pool{site.axes}d"
    layout = {"data_format": "NC" + "DHW"[-site.axes :]} if site.channels_first else {}
    strides = brief(site.get("strides", size))
    y = call(name, site.x.value, size, strides=strides, padding=padding, **layout)
    return site.like_input(y, masked=False)


@rule("GlobalMaxPooling{n}D", "GlobalAveragePooling{n}D")
def _global_pool(site: Site) -> Tensor:
    x, axes, is_mean = site.x, brief(tuple(_spatial(site))), "Average" in site.spec.kind
    keep = {"keepdims": True} if site.get("keepdims") else {}
    if is_mean and site.axes == 1 and x.mask is not None and site.version >= (2, 2, 3):
        where = Index(x.mask.value, (slice(None), None)) if axes == 2 else with_last_axis(x.mask)
        y = method(x.value, "mean", axis=axes, where=where, **keep)
    else:
        y = call(f"jgrads.reduce_{'mean' if is_mean else 'max'}", x.value, axis=axes, **keep)
    return site.emit(y, site.axes + 2 if keep else 2)


@rule("Flatten")
def _flatten(site: Site) -> Tensor:
    x = y = site.x.value
    if site.channels_first and site.x.rank != 1:
        y = call("jax.numpy.moveaxis", x, 1, -1)
    return site.emit(method(y, "reshape", _size(x, 0), -1), 2)


@rule("Reshape")
def _reshape(site: Site) -> Tensor:
    x, shape = site.x.value, site.need("target_shape")
    return site.emit(method(x, "reshape", _size(x, 0), *shape), len(shape) + 1)


@rule("Permute")
def _permute(site: Site) -> Tensor:
    order = (0, *site.need("dims"))
    return site.emit(method(site.x.value, "transpose", *order), len(order))


@rule("RepeatVector")
def _repeat_vector(site: Site) -> Tensor:
    rows = Index(site.x.value, (slice(None), None))
    return site.emit(method(rows, "repeat", site.need("n"), axis=1), 3)


@rule("Identity")
def _identity(site: Site) -> Tensor:
    return site.x if site.version >= (3,) else dataclasses.replace(site.x, mask=None)


def _borders(site: Site, key: str) -> dict[int, tuple[int, int]]:
    """For each spatial axis, an amount at its start and one at its end."""
    amounts = [site.need(key)] if site.axes == 1 else _per_axis(site, key)
    pairs = (np.broadcast_to(amount, 2).tolist() for amount in amounts)
    return {axis: (start, end) for axis, (start, end) in zip(_spatial(site), pairs, strict=True)}


@rule("ZeroPadding{n}D")
def _zero_padding(site: Site) -> Tensor:
    borders = _borders(site, "padding")
    pads = [borders.get(axis, (0, 0)) for axis in range(site.axes + 2)]
    y = site.like_input(call("jgrads.pad", site.x.value, pads), masked=False)
    return dataclasses.replace(y, padded=(site.x.value, tuple(pads)))


@rule("Cropping{n}D")
def _cropping(site: Site) -> Tensor:
    borders = _borders(site, "cropping")
    cuts = (borders.get(axis, (0, 0)) for axis in range(max(borders) + 1))
    key = tuple(slice(start or None, -end or None) for start, end in cuts)
    return site.like_input(Index(site.x.value, key), masked=False)


def _on_images(site: Site, function: str, *args: Tree, **options: Any) -> Tensor:
    """Calls a function that takes images with their channels last."""
    x = site.x.value
    if options.get("method") == "bilinear":
        del options["method"]
    x = method(x, "transpose", 0, 2, 3, 1) if site.channels_first else x
    y = call(function, x, *args, **options)
    return site.like_input(method(y, "transpose", 0, 3, 1, 2) if site.channels_first else y, False)


@rule("UpSampling{n}D")
def _up_sampling(site: Site) -> Tensor:
    x = y = site.x.value
    factors = list(zip(_spatial(site), _per_axis(site, "size"), strict=True))
    if (interpolation := site.get("interpolation", "nearest")) == "nearest":
        for axis, factor in factors:
            y = method(y, "repeat", factor, axis=axis)
        return site.like_input(y, masked=False)
    size = tuple(Binary("*", factor, _size(x, axis)) for axis, factor in factors)
    if site.version >= (3,) or site.scope.writer.in_tensorflow:
        return _on_images(site, "jgrads.image.resize", size, method=interpolation)
    if site.channels_first:
        raise Unsupported("TensorFlow 1's bilinear resizing is built only with channels last")
    # TensorFlow 1 put samples at the corners of the pixels, and not at their centres.
    return site.like_input(call("jgrads.raw_ops.ResizeBilinear", x, size), masked=False)


@rule("Resizing")
def _resizing(site: Site) -> Tensor:
    site.get("fill_mode"), site.get("fill_value"), site.get("bounding_box_format")
    size = site.need("height"), site.need("width")
    options = {"method": site.get("interpolation", "bilinear")}
    if site.get("crop_to_aspect_ratio"):
        return _on_images(site, "jgrads.flax.smart_resize", *size, **options)
    options |= {"antialias": True} if site.get("antialias") else {}
    return _on_images(site, "jgrads.image.resize", size, **options)


@rule("CenterCrop")
def _center_crop(site: Site) -> Tensor:
    return _on_images(site, "jgrads.flax.center_crop", site.need("height"), site.need("width"))


@rule("Rescaling")
def _rescaling(site: Site) -> Tensor:
    y = site.x.value
    scale, offset = (
        values(np.array(v, float)) for v in (site.need("scale"), site.get("offset", 0))
    )
    # They are floats, so that images of uint8 do not wrap round.
    if isinstance(scale, float) and 0 < scale < 1 and (whole := round(1 / scale, 1)) == 1 / scale:
        y = Binary("/", y, whole)
    elif scale != 1:
        y = Binary("*", y, scale)
    if isinstance(offset, int | float) and offset < 0:
        y = Binary("-", y, -number(offset))
    elif offset != 0:
        y = Binary("+", y, offset)
    return site.x if y is site.x.value else site.like_input(y, masked=site.version >= (3,))
