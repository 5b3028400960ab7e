"""Reads a model's wiring: its inputs, the order of its calls, and the arguments of each."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jgrads._src.keras.configs.specs import Ref, Spec, leaves, mapped
from jgrads._src.keras.files import limits
from jgrads._src.keras.files.archive import Refused
from jgrads._src.keras.rules.site import (
    HALF,
    Site,
    Tensor,
    has_float64,
)


def input_layers(spec: Spec) -> list[Spec]:
    layers = {layer.name: layer for layer in spec.layers}
    return [layers[ref.layer] for ref in leaves(spec.inputs, Ref)]


def in_order(spec: Spec) -> Iterator[tuple[Spec, int]]:
    """Each call that the outputs need, after those that it needs."""
    layers = {layer.name: layer for layer in spec.layers}
    done = {(ref.layer, ref.call) for ref in leaves(spec.inputs, Ref)}
    pending = [(ref.layer, ref.call) for ref in reversed(leaves(spec.outputs, Ref))]
    started = set()
    while pending:
        name, number = key = pending[-1]
        if key in done:
            pending.pop()
            continue
        if name not in layers or not 0 <= number < len(layers[name].calls):
            raise Refused(f"its config is damaged: it uses a call of {name!r} that it lacks")
        refs = leaves(list(layers[name].calls[number]), Ref)
        if not (needed := [(r.layer, r.call) for r in refs if (r.layer, r.call) not in done]):
            done.add(key)
            yield layers[name], number
        elif key in started:
            raise Refused(f"its config is damaged: the layer {name!r} depends on itself")
        started.add(key)
        pending += reversed(needed)
        if len(started) > limits.MAX_ENTRIES:
            raise Refused(f"it has over {limits.MAX_ENTRIES:,} calls of layers")


def first_by_position(args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Keras 3 keeps a first argument that was given by keyword among the keywords."""
    key = next((key for key in ("inputs", "sequences", "query", "x") if key in kwargs), None)
    return args if args or key is None else [kwargs.pop(key)]


def with_given_masks(site: Site) -> Site:
    """A `mask` argument takes the place of the masks that came with the inputs."""
    given = site.kwargs.get("mask")
    masks = iter(given if isinstance(given, list | tuple) else [given])

    def masked(x: Tensor) -> Tensor:
        mask = next(masks, None)
        return dataclasses.replace(x, mask=mask) if isinstance(mask, Tensor) else x

    if site.args:
        site.args[0] = mapped(masked, site.args[0], Tensor)
    return site


def input_dtype(model: Spec, layer: Spec) -> str:
    """Keras declares ids as floats by default. They are taken as integers where that is the same.

    With a mask it is not: 0.5 picks row 0, and is no padding.
    """
    users = [
        one
        for one in model.layers
        if any(ref.layer == layer.name for ref in leaves([list(c) for c in one.calls], Ref))
    ]
    dtype = layer.config.get("dtype") or "float32"
    if users and all(one.kind == "Embedding" and not one.config.get("mask_zero") for one in users):
        return "int32"
    if dtype in ("int64", "float64") and not has_float64():
        return dtype.replace("64", "32")
    known = (*HALF, "bool", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
    if dtype not in known:
        raise Refused(f"its input {layer.name!r} is of type {dtype}, and JAX takes only numbers")
    return dtype
