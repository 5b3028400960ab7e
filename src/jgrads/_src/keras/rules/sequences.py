"""Recurrent layers, attention, masking, and layers that are applied at each step."""

import dataclasses
from typing import Any

from jgrads._src.keras.configs.roles import RECURRENT
from jgrads._src.keras.configs.specs import leaves
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Attribute, Binary, Index, Tree, call, method
from jgrads._src.keras.rules import activations, random
from jgrads._src.keras.rules.site import (
    Site,
    Tensor,
    Unsupported,
    brief,
    masking,
    number,
    plus,
    rule,
    values,
    with_last_axis,
)
from jgrads._src.keras.rules.weighted import size, window

_OPTIONS = ("use_bias", "return_sequences", "return_state", "go_backwards", "zero_output_for_mask")
_ATTENTION_ARGUMENTS = """query value key query_mask value_mask key_mask attention_mask
    return_attention_scores training use_causal_mask"""
_ON_LAST_AXIS = ("Dense", "Activation", "LeakyReLU", "ReLU", "ELU", "Embedding")


def _recurrent_layer(site: Site, features: int) -> d.Call:
    kind, settings = site.spec.kind, dict[str, Any]()
    if kind not in RECURRENT or site.channels_first or site.get("time_major"):
        raise Unsupported(
            "only Keras's own cells, with the batch first and channels last, are built"
        )
    if "Conv" in kind:
        sizes, settings = [site.need("filters"), brief(site.need("kernel_size"))], window(site)
    else:
        sizes = [site.need("units")]
    settings["activation"] = activations.built_in(site, "activation", "tanh")
    if kind != "SimpleRNN":
        gate = activations.built_in(site, "recurrent_activation", "sigmoid")
        settings["recurrent_activation"] = gate
    if kind == "GRU":
        settings["reset_after"] = site.get("reset_after", False)
    for key, setting in site.settings("dropout", "recurrent_dropout").items():
        settings[key] = random.rate(site, setting) if setting != 1 else 0.0
    settings |= site.settings(*_OPTIONS)
    if site.get("stateful"):
        if "Conv" in kind or site.scope.batch_size is None:
            raise Unsupported("it is stateful, and the size of its states is not known")
        settings |= {"stateful": True, "batch_size": site.scope.batch_size}
    return site.construct(kind, features, *sizes, **settings)


def _passed_on(site: Site, mask: Tensor | None) -> Tensor | None:
    """In Keras 3.16.0, the layers that run over time use a mask and then drop it."""
    return None if site.version == (3, 16, 0) else mask


def _used_mask(site: Site, has_states: bool) -> Tensor | None:
    """Keras 3 hands on the mask of an input only to a call that has no other tensor."""
    is_used = site.version < (3,) or not has_states or site.kwargs.get("mask")
    return site.x.mask if is_used else None


def _run(site: Site, layer: Tree, like: Site, outputs: int, directions: int) -> list[Tensor]:
    """Calls a recurrent layer, whose results have the form that `like` gives them."""
    x, *states = leaves([site.args, site.kwargs.get("initial_state")], Tensor)
    start = {"initial_state": values(states)} if states else {}
    is_sequence = like.get("return_sequences")
    hints = ["h", "c"] if "LSTM" in like.spec.kind else ["h"]
    hints = hints * directions if like.get("return_state") else []
    mask = masking(x) if _used_mask(site, bool(states)) else {}
    value = call(layer, x.value, **start, **mask, **site.mode())
    labels = [site.name] * outputs + [f"{site.name}_{hint}" for hint in hints]
    names, rank = site.scope.step(value, site.name, *labels), 3 + _window_axes(like)
    return [
        Tensor(name, rank, _passed_on(site, x.mask), like.dtype)
        if is_sequence and n < outputs
        else Tensor(name, rank - 1, None, like.dtype)
        for n, name in enumerate(names)
    ]


def _window_axes(site: Site) -> int:
    return site.axes if "Conv" in site.spec.kind else 0


def _features(site: Site, prefix: str, like: Site) -> int:
    return size(site, f"{prefix}kernel", -2, 2 + _window_axes(like))


@rule(*RECURRENT)
def _recurrent(site: Site) -> list[Tensor]:
    made = _recurrent_layer(site, _features(site, "", site))
    return _run(site, site.scope.create(site, made, site.weights), site, 1, 1)


def _parts(site: Site) -> tuple[dict[str, Site], dict[str, d.Call]]:
    """The recurrent layers or cells within a layer, and the call that makes each."""
    parts = {key: site.inner(part, site.x) for key, part in site.spec.parts.items()}
    if not parts or any(p.spec.kind not in RECURRENT or p.spec.is_custom for p in parts.values()):
        raise Unsupported("what runs within it is none of Keras's recurrent layers or cells")
    layers = {key: _recurrent_layer(p, _features(site, f"{key}/", p)) for key, p in parts.items()}
    for part in parts.values():
        part.check_all_read()
    return parts, layers


@rule("RNN")
def _stacked_cells(site: Site) -> list[Tensor]:
    """No cell looks at those above it, so each can take the whole sequence in its turn."""
    cells = list(site.spec.parts.values())
    for cell in cells:
        cell.config |= site.settings("stateful", "return_state") | {"return_sequences": True}
    if cells:
        cells[0].config |= site.settings("go_backwards")
        cells[-1].config |= site.settings("return_sequences", "zero_output_for_mask")
    parts, layers = _parts(site)
    stack = site.scope.create(site, call("flax.nnx.Dict", **layers), site.weights)
    x, *starts = leaves([site.args, site.kwargs.get("initial_state")], Tensor)
    mask, states = _used_mask(site, bool(starts)), []
    for key, part in parts.items():
        count = 2 if part.spec.kind == "LSTM" else 1
        part.args, starts = [dataclasses.replace(x, mask=mask), starts[:count]], starts[count:]
        part.kwargs = {"training": site.kwargs.get("training"), "mask": mask}
        x, *last = _run(part, Attribute(stack, key), part, 1, 1)
        states += last
        if mask and part.get("go_backwards"):
            mask = site.new_mask(Index(mask.value, (slice(None), slice(None, None, -1))), 2)
    mask = _passed_on(site, site.x.mask) if site.get("return_sequences") else None
    return [dataclasses.replace(x, mask=mask), *states]


@rule("Bidirectional")
def _bidirectional(site: Site) -> list[Tensor]:
    parts, layers = _parts(site)
    for made in layers.values():
        made.kwargs.pop("zero_output_for_mask", None)  # `Bidirectional` decides that.
    site.get("merge_mode")
    merge = site.spec.config.get("merge_mode", "concat")
    zero = site.scope.writer.in_tensorflow or site.version >= (3,)
    made = site.construct(
        "Bidirectional",
        *layers.values(),
        merge_mode=merge,
        zero_output_for_mask=zero or not site.x.mask,
    )
    layer = site.scope.create(site, made, site.weights)
    return _run(site, layer, parts["forward_layer"], 1 if merge else 2, 2)


@rule("Masking")
def _masking(site: Site) -> Tensor:
    x, padding = site.x, number(site.get("mask_value", 0.0))
    mask = site.new_mask(method(Binary("!=", x.value, padding), "any", -1), plus(x.rank, -1))
    return site.emit(call("jax.numpy.where", with_last_axis(mask), x.value, 0), x.rank, mask)


@rule("TimeDistributed")
def _time_distributed(site: Site) -> Tensor:
    x, (inner,) = site.x, site.spec.layers
    if site.version >= (3,):  # It goes round `__call__`, where this penalty is taken.
        inner.config.pop("activity_regularizer", None)
    is_plain = not inner.is_custom and not inner.config.get("activity_regularizer")
    if inner.kind in _ON_LAST_AXIS and is_plain:
        (y,) = site.scope.apply(site.inner(inner, x))
        return (
            y if site.version < (3,) else Tensor(y.value, y.rank, _passed_on(site, x.mask), y.dtype)
        )

    def joined(t: Tensor) -> Tree:
        return call("jax.lax.collapse", t.value, 0, 2)

    def apart(value: Tree) -> Tree:
        steps = Index(Attribute(x.value, "shape"), slice(None, 2))
        return method(
            value, "reshape", Binary("+", steps, Index(Attribute(value, "shape"), slice(1, None)))
        )

    is_deep = x.mask is not None and (x.mask.rank or 0) > 2
    mask = site.new_mask(joined(x.mask), plus(x.mask.rank, -1)) if x.mask and is_deep else None
    step = site.inner(inner, site.emit(joined(x), plus(x.rank, -1), mask))
    # Keras 3 calls the layer once for each step, so each step has batch statistics of its own.
    if site.version >= (3,) and any(one.kind == "BatchNormalization" for one in inner.leaves()):
        step.steps = Index(Attribute(x.value, "shape"), 1)
    (y,) = site.scope.apply(step)
    result, mask = site.emit(apart(y.value), plus(y.rank, 1)), x.mask
    if site.version < (3,) and y.mask is not None:
        mask = site.new_mask(apart(y.mask.value), plus(y.mask.rank, 1))
    elif site.version < (3,) and mask is not None and is_deep:
        mask = site.new_mask(method(mask.value, "any", tuple(range(2, mask.rank or 0))), 2)
    return Tensor(result.value, result.rank, _passed_on(site, mask), y.dtype)


def _switches(site: Site) -> dict[str, Any]:
    keys = ("return_attention_scores", "use_causal_mask")
    return {key: True for key in keys if site.kwargs.get(key)} | site.mode()


def _attended(site: Site, value: d.Call, query: Tensor, rank: int | None) -> list[Tensor]:
    scores = [f"{site.name}_scores"] if "return_attention_scores" in value.kwargs else []
    y, *rest = site.scope.step(value, site.name, site.name, *scores)
    return [Tensor(y, rank, query.mask, site.dtype), *(Tensor(name) for name in rest)]


@rule("MultiHeadAttention")
def _multi_head_attention(site: Site) -> list[Tensor]:
    heads, key_dim = site.need("num_heads"), site.need("key_dim")
    by_position = dict(zip(_ATTENTION_ARGUMENTS.split(), site.args, strict=False))
    given = site.kwargs = by_position | site.kwargs
    tensors = {part: given[part] for part in ("query", "value", "key") if given.get(part)}
    query, value, key = (size(site, f"{part}/kernel", 0, 3) for part in ("query", "value", "key"))
    settings = site.settings("value_dim", "dropout", "use_bias", "output_shape", "attention_axes")
    settings |= site.settings("num_key_value_heads", "sliding_window", "use_gate")
    if settings.get("value_dim") == key_dim:
        del settings["value_dim"]
    if (rank := tensors["query"].rank) and settings.get("attention_axes") == (*range(1, rank - 1),):
        del settings["attention_axes"]
    settings["value_features"] = None if value == query else value
    settings["key_features"] = None if key == value else key

    masks: dict[str, Tree] = {}
    for part, tensor in tensors.items() if site.version >= (2, 10) else ():
        # Since 3.8 the layer reads the query's mask off the tensor, whatever it is given.
        is_ignored = part == "query" and site.version >= (3, 8) and "multi" in site.spec.key
        explicit = None if is_ignored else site.kwargs.get(f"{part}_mask")
        masks |= {f"{part}_mask": explicit.value} if explicit else masking(tensor, f"{part}_mask")
    if site.kwargs.get("attention_mask") is not None:
        masks["attention_mask"] = values(site.kwargs["attention_mask"])
    if masks and site.version < (3, 10):
        settings["zero_masked_rows"] = False
    layer = site.layer("MultiHeadAttention", query, num_heads=heads, key_dim=key_dim, **settings)
    made = call(layer, *values(list(tensors.values())), **masks, **_switches(site))
    extra = len(site.weights["attention_output/kernel"].shape) - 3
    return _attended(site, made, tensors["query"], plus(rank, extra))


@rule("Attention", "AdditiveAttention")
def _attention(site: Site) -> list[Tensor]:
    site.need("use_scale")  # Many people have called a class of their own `Attention`.
    settings, sizes = site.settings("use_scale", "dropout"), []
    if site.spec.kind == "Attention":
        settings |= site.settings("score_mode")
    else:
        site.get("score_mode")
        sizes = [size(site, "scale", 0, 1) if site.weights else 1]
    layer, switches = site.layer(site.spec.kind, *sizes, **settings), _switches(site)
    if site.get("causal"):
        switches["use_causal_mask"] = True
    if any(masks := [x.mask for x in site.inputs[:2]]):
        switches["mask"] = values(masks)
    return _attended(site, call(layer, values(site.inputs), **switches), site.x, site.x.rank)
