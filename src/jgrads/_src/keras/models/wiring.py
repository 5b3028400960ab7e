"""Reads a model's wiring: its inputs, the order of its calls, and the arguments of each."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from jgrads._src.keras.configs.specs import Ref, Spec, leaves, mapped
from jgrads._src.keras.files.archive import Refused, Writer
from jgrads._src.keras.rules.site import Site, Tensor, has_float64

Key = tuple[str, int]
"""A layer's name, and the number of one of its calls."""


def input_layers(spec: Spec) -> list[Spec]:
    layers = {layer.name: layer for layer in spec.layers}
    return [layers[ref.layer] for ref in leaves(spec.inputs, Ref)]


def in_order(spec: Spec) -> Iterator[tuple[Spec, int]]:
    """Each call that the outputs and the added losses need, after those that it needs.

    Of two branches the longer comes first, as people write an encoder before its decoder.
    """
    depths: dict[Key, int] = {}
    for layer, number in _depth_first(spec, {}):
        refs = leaves(list(layer.calls[number]), Ref)
        before = (depths.get((ref.layer, ref.call), 0) for ref in refs)
        depths[layer.name, number] = 1 + max(before, default=0)
    return _depth_first(spec, depths)


def _depth_first(spec: Spec, depths: dict[Key, int]) -> Iterator[tuple[Spec, int]]:
    layers = {layer.name: layer for layer in spec.layers}
    done = {(ref.layer, ref.call) for ref in leaves(spec.inputs, Ref)}
    pending = [(layer.name, 0) for layer in reversed(spec.layers) if layer.kind == "AddLoss"]
    pending += [(ref.layer, ref.call) for ref in reversed(leaves(spec.outputs, Ref))]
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
        needed.sort(key=lambda call: -depths.get(call, 0))
        pending += reversed(needed)


def lost_masks(spec: Spec, writer: Writer) -> dict[Key, set[Ref]]:
    """For each call, the inputs that have lost their masks by the time Keras runs it.

    Since Keras 3.8, a `MultiHeadAttention` strips the masks off the very tensors that it gets. So
    the residual sum after it sees none.
    """
    stripping = {layer.name for layer in spec.layers if layer.key == "multi_head_attention"}
    if writer.version < (3, 8) or not stripping:
        return {}
    # Keras runs the calls that are furthest from the outputs first, and else as it meets them here.
    distances, taken = dict[Key, int](), dict[Key, list[Ref]]()
    for layer, number in reversed(list(_depth_first(spec, {}))):
        key = layer.name, number
        taken[key], further = (
            leaves(list(layer.calls[number]), Ref),
            distances.setdefault(key, 0) + 1,
        )
        for before in ((ref.layer, ref.call) for ref in taken[key]):
            distances[before] = max(further, distances.get(before, 0))
    stripped, lost = set[Ref](), {}
    for key in sorted(distances, key=lambda key: -distances[key]):
        lost[key] = stripped.intersection(taken.get(key, ()))
        stripped.update(taken.get(key, ()) if key[0] in stripping else ())
    return lost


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


def _users(model: Spec, layer: Spec) -> list[Spec]:
    return [
        one
        for one in model.layers
        if any(ref.layer == layer.name for ref in leaves([list(c) for c in one.calls], Ref))
    ]


def takes_text(model: Spec, layer: Spec) -> bool:
    """Such an input goes uncast to what the caller supplies. A `Sequential` may not say so."""
    kinds = {one.kind for one in _users(model, layer)}
    return layer.config.get("dtype") == "string" or "TextVectorization" in kinds


def input_dtype(model: Spec, layer: Spec) -> str:
    """Keras declares ids as floats by default. They are taken as integers where that is the same.

    With a mask it is not: 0.5 picks row 0, and is no padding.
    """
    users, dtype = _users(model, layer), layer.config.get("dtype") or "float32"
    if users and all(one.kind == "Embedding" and not one.config.get("mask_zero") for one in users):
        return "int32"
    if dtype in ("int64", "uint64", "float64") and not has_float64():
        return dtype.replace("64", "32")
    if not re.fullmatch(r"bool|bfloat16|float(16|32|64)|u?int(8|16|32|64)", dtype):
        raise Refused(f"its input {layer.name!r} is of type {dtype!r}, which is no real number")
    return dtype
