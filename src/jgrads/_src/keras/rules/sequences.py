"""Recurrent layers, attention, masking, and layers that are applied at each step."""

from typing import Any

from jgrads._src.keras.configs.roles import RECURRENT
from jgrads._src.keras.configs.specs import leaves
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Attribute, Binary, Index, Tree, call, method
from jgrads._src.keras.rules import activations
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

_OPTIONS = ("use_bias", "dropout", "recurrent_dropout", "return_sequences", "return_state")
_ON_LAST_AXIS = ("Dense", "Activation", "LeakyReLU", "ReLU", "ELU", "Embedding")


def _recurrent_layer(site: Site, features: int) -> d.Call:
    kind, settings = site.spec.kind, dict[str, Any]()
    if kind not in RECURRENT or site.channels_first or site.get("time_major"):
        raise Unsupported(
            "only Keras's own cells, with the batch first and channels last, are built"
        )
    if kind == "ConvLSTM2D":
        sizes, settings = [site.need("filters"), brief(site.need("kernel_size"))], window(site)
    else:
        sizes = [site.need("units")]
    settings["activation"] = activations.built_in(site, "activation", "tanh")
    if kind != "SimpleRNN":
        gate = activations.built_in(site, "recurrent_activation", "sigmoid")
        settings["recurrent_activation"] = gate
    if kind == "GRU":
        settings["reset_after"] = site.get("reset_after", False)
    settings |= site.settings(*_OPTIONS, "go_backwards", "zero_output_for_mask")
    if site.get("stateful"):
        if kind == "ConvLSTM2D" or site.scope.batch_size is None:
            raise Unsupported("it is stateful, and the size of its states is not known")
        settings |= {"stateful": True, "batch_size": site.scope.batch_size}
    return site.construct(kind, features, *sizes, **settings)


def _passed_on(site: Site, mask: Tensor | None) -> Tensor | None:
    """In Keras 3.16.0, the layers that run over time use a mask and then drop it."""
    return None if site.version == (3, 16, 0) else mask


def _run(site: Site, layer: Tree, like: Site, outputs: int, directions: int) -> list[Tensor]:
    """Calls a recurrent layer, whose results have the form that `like` gives them."""
    x, *states = leaves([site.args, site.kwargs.get("initial_state")], Tensor)
    start = {"initial_state": values(states)} if states else {}
    is_sequence = like.get("return_sequences")
    hints = ["h", "c"] if "LSTM" in like.spec.kind else ["h"]
    hints = hints * directions if like.get("return_state") else []
    # Keras 3 hands on the mask of an input only to a call that has no other tensor.
    is_masked = site.version < (3,) or not states or site.kwargs.get("mask")
    value = call(layer, x.value, **start, **(masking(x) if is_masked else {}), **site.mode())
    labels = [site.name] * outputs + [f"{site.name}_{hint}" for hint in hints]
    names, rank = site.scope.step(value, site.name, *labels), 5 if "Conv" in like.spec.kind else 3
    return [
        Tensor(name, rank, _passed_on(site, x.mask), like.dtype)
        if is_sequence and n < outputs
        else Tensor(name, rank - 1, None, like.dtype)
        for n, name in enumerate(names)
    ]


def _features(site: Site, prefix: str, kind: str) -> int:
    return size(site, f"{prefix}kernel", -2, 4 if kind == "ConvLSTM2D" else 2)


@rule(*RECURRENT)
def _recurrent(site: Site) -> list[Tensor]:
    made = _recurrent_layer(site, _features(site, "", site.spec.kind))
    return _run(site, site.scope.create(site, made, site.weights), site, 1, 1)


@rule("Bidirectional")
def _bidirectional(site: Site) -> list[Tensor]:
    parts = {key: site.inner(part, site.x) for key, part in site.spec.parts.items()}
    if any(part.spec.kind not in RECURRENT or part.spec.is_custom for part in parts.values()):
        raise Unsupported("the layer within it is none of Keras's recurrent layers")
    layers = []
    for key, part in parts.items():
        made = _recurrent_layer(part, _features(site, f"{key}/", part.spec.kind))
        made.kwargs.pop("zero_output_for_mask", None)  # `Bidirectional` decides that.
        layers.append(made)
        part.check_all_read()
    site.get("merge_mode")
    merge = site.spec.config.get("merge_mode", "concat")
    zero = site.scope.writer.in_tensorflow or site.version >= (3,)
    made = site.construct(
        "Bidirectional", *layers, merge_mode=merge, zero_output_for_mask=zero or not site.x.mask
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
    if inner.kind in _ON_LAST_AXIS and not inner.is_custom:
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
    given = dict(zip(("query", "value", "key"), site.args, strict=False)) | site.kwargs
    tensors = {part: given[part] for part in ("query", "value", "key") if given.get(part)}
    query, value, key = (size(site, f"{part}/kernel", 0, 3) for part in ("query", "value", "key"))
    settings = site.settings("value_dim", "dropout", "use_bias", "output_shape", "attention_axes")
    if settings.get("value_dim") == key_dim:
        del settings["value_dim"]
    if (rank := tensors["query"].rank) and settings.get("attention_axes") == (*range(1, rank - 1),):
        del settings["attention_axes"]
    settings["value_features"] = None if value == query else value
    settings["key_features"] = None if key == value else key

    masks: dict[str, Tree] = {}
    for part, tensor in tensors.items() if site.version >= (2, 10) else ():
        explicit = site.kwargs.get(f"{part}_mask")
        masks |= {f"{part}_mask": explicit.value} if explicit else masking(tensor, f"{part}_mask")
    if site.kwargs.get("attention_mask") is not None:
        masks["attention_mask"] = values(site.kwargs["attention_mask"])
    if masks and site.version < (3, 10):
        settings["zero_masked_rows"] = False
    layer = site.layer("MultiHeadAttention", query, heads, key_dim, **settings)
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
