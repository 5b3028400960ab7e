"""Gives each layer of a config its arrays from the file, in Keras's order."""

import re
from collections import Counter
from collections.abc import Iterator

from jgrads._src.keras.configs.roles import STATISTICS, is_frozen, roles
from jgrads._src.keras.configs.specs import MODELS, Spec
from jgrads._src.keras.files.archive import Archive, Group, Refused, Stored, Writer

# A zip sorts the layers within a layer by their attributes. This is the order of their weights.
INNER_LAYERS = {
    "cell": "",
    "forward_layer": "forward_layer",
    "backward_layer": "backward_layer",
    "query_dense": "query",
    "key_dense": "key",
    "gate_dense": "gate",
    "value_dense": "value",
    "output_dense": "attention_output",
}


def attach(model: Spec, archive: Archive, writer: Writer) -> None:
    # Keras 3 marks only the later mentions of a layer that nested models share.
    everyone = model.leaves()
    marked = {(one.name, one.kind): one.identity for one in everyone if one.identity}
    for layer in everyone if writer.version >= (3,) else ():
        layer.identity = layer.identity or marked.get((layer.name, layer.kind))
    if archive.keyed_by == "class":
        _by_class(model, archive.weights, writer, set())
    else:
        _by_name(model, archive.weights)
        for layer in everyone:
            layer.arrays = _by_role(layer)
    stored = {one.identity: one.arrays for one in everyone if one.identity and one.arrays}
    for layer in everyone:
        layer.arrays = layer.arrays or stored.get(layer.identity, [])
    # Its `to_json` marks none. There, the later mentions are those that got no arrays.
    first = {(one.name, one.kind): one.arrays for one in reversed(everyone)}
    for layer in everyone if archive.keyed_by == "class" else ():
        layer.arrays = layer.arrays or first[layer.name, layer.kind]


def _misfit(model: Spec, cause: str) -> Refused:
    return Refused(f"the weights do not fit the model {model.name!r}: {cause}")


def ordered(group: Group) -> Iterator[tuple[tuple[str, ...], Stored]]:
    """The arrays within a group of a zip, each after the attributes that lead to its layer."""
    yield from (((), array) for array in group.arrays)
    rank = {key: n for n, key in enumerate(INNER_LAYERS)}
    for key in sorted(group.groups, key=lambda key: rank.get(key.lstrip("_"), len(rank))):
        yield from (((key, *path), array) for path, array in ordered(group.groups[key]))


def _by_class(spec: Spec, group: Group, writer: Writer, seen: set[object]) -> None:
    if spec.kind == "TimeDistributed":
        _by_class(spec.layers[0], group.groups.get("layer", Group()), writer, seen)
    elif spec.kind in MODELS:
        listed = group.groups.get("layers") or group.groups.get("_pipeline_layers", Group())
        left, counts = dict(listed.groups), Counter[str]()
        for layer in (layer for layer in spec.layers if not layer.kind.startswith("ops.")):
            count = counts[layer.key]
            counts[layer.key] += 1
            if layer.identity is not None and layer.identity in seen:
                continue  # A shared layer is stored where it is first mentioned.
            seen.add(layer.identity)
            key = f"{layer.key}_{count}" if count else layer.key
            if writer.version < (3,):  # Some versions of Keras 2 count 0, 2, 4.
                alike = (k for k in left if re.fullmatch(rf"{re.escape(layer.key)}(_\d+)?", k))
                key = min(alike, key=lambda k: (len(k), k), default=key)
            _by_class(layer, left.pop(key, Group()), writer, seen)
        if extra := [key for key, rest in left.items() if rest.everything()]:
            raise _misfit(spec, f"it has no layer for the arrays of {extra[0]!r}")
    elif spec.kind == "RNN" and spec.parts:  # Its cells go by class and counter too.
        cells = Spec(spec.name, "Sequential", "", {}, layers=list(spec.parts.values()))
        _by_class(
            cells, Group(groups={"layers": group.groups["cell"].groups["cells"]}), writer, seen
        )
        spec.arrays = [array for cell in cells.layers for array in cell.arrays]
    else:
        spec.arrays = [a._replace(name="/".join((*path, a.name))) for path, a in ordered(group)]


def _by_name(spec: Spec, group: Group) -> None:
    if not spec.layers:
        spec.arrays = group.everything()
    elif not group.groups:
        _share_out(spec, group.arrays)
    else:
        for layer, inner in _paired(spec, group):
            _by_name(layer, inner)


def _by_role(layer: Spec) -> list[Stored]:
    """The layer's arrays in the order of its roles. Keras lists the frozen ones last.

    The config does not tell every weight that is frozen, so the arrays' names decide if they can.
    """
    if len(wanted := roles(layer)) != len(layer.arrays):
        return layer.arrays
    named = [[one for one in layer.arrays if _is_named_for(role, one)] for role in wanted]
    if len({found[0].key for found in named if len(found) == 1}) == len(wanted):
        return [array for (array,) in named]
    listed = sorted(wanted, key=lambda role: is_frozen(layer, role))
    return [layer.arrays[listed.index(role)] for role in wanted]


def _is_named_for(role: str, array: Stored) -> bool:
    """As "forward_layer/bias" is to "both/forward_lstm/lstm_cell/bias:0"."""
    *scopes, name = array.name.partition(":")[0].split("/")
    part, _, own = role.rpartition("/")
    is_within = not part or any(one.startswith(part.removesuffix("layer")) for one in scopes[-2:])
    return name == own and is_within


def _is_weighted(layer: Spec) -> bool:
    return any(roles(leaf) for leaf in layer.leaves())


def _paired(model: Spec, group: Group) -> list[tuple[Spec, Group]]:
    """By name where the names agree, and else by order, as Keras pairs them."""
    named = {layer.name: layer for layer in model.layers}
    filled = {name: inner for name, inner in group.groups.items() if inner.everything()}
    weighted = [layer for layer in model.layers if _is_weighted(layer)]
    if {layer.name for layer in weighted} <= set(filled) <= set(named):
        return [(named[name], inner) for name, inner in filled.items()]
    for layers in (model.layers, [one for one in model.layers if one.kind != "InputLayer"]):
        pairs = list(zip(layers, group.groups.values(), strict=False))
        fits = all(inner.everything() for layer, inner in pairs if layer in weighted)
        if fits and len(layers) == len(group.groups):
            return pairs
    if len(weighted) != len(filled):
        cause = f"it has {len(weighted)} layers with weights, and the file has {len(filled)}"
        raise _misfit(model, cause)
    return list(zip(weighted, filled.values(), strict=True))


def _share_out(model: Spec, arrays: list[Stored]) -> None:
    """HDF5 has one list for all of a nested model, with the trainable weights first."""
    everyone = model.leaves()
    if len(everyone) == 1:
        everyone[0].arrays = arrays
        return
    # The second mention of a shared layer has no arrays of its own.
    layers = list({one.identity or id(one): one for one in reversed(everyone)}.values())[::-1]
    shares = _by_scope(layers, arrays) or _by_order(layers, arrays)
    if shares is None:
        wanted = sum(len(roles(layer)) for layer in layers)
        raise _misfit(model, f"its layers take {wanted} arrays, and its {len(arrays)} are others")
    for layer, share in zip(layers, shares, strict=True):
        layer.arrays = share


def _by_scope(layers: list[Spec], arrays: list[Stored]) -> list[list[Stored]] | None:
    """The arrays of each layer, if the name of each array holds the name of just one layer."""
    places = {layer.name.replace("/", "\0"): n for n, layer in enumerate(layers)}
    shares: list[list[Stored]] = [[] for _ in layers]
    for array in arrays:
        parts = array.name.split("/")[:-1]
        scopes = {"\0".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)[-4:]}
        if len(owners := scopes & places.keys()) != 1:
            return None
        shares[places[owners.pop()]].append(array)
    counts = ((len(roles(layer)), len(share)) for layer, share in zip(layers, shares, strict=True))
    fits = len(places) == len(layers) and all(wanted in (0, got) for wanted, got in counts)
    return shares if fits else None


def _by_order(layers: list[Spec], arrays: list[Stored]) -> list[list[Stored]] | None:
    slots = [(n, role) for n, layer in enumerate(layers) for role in roles(layer)]

    def is_fixed(slot: tuple[int, str]) -> bool:
        layer = layers[slot[0]]
        return is_frozen(layer, slot[1]) or slot[1] in STATISTICS or layer.kind == "Normalization"

    def is_statistic(name: str) -> bool:
        return bool(re.search(r"(moving|running)_(mean|variance|std)\b", name))

    # Keras 2.3 lists a nested model's weights layer by layer. Where the statistics lie tells which.
    for order in (sorted(slots, key=is_fixed), slots):
        pairs = list(zip(order, arrays, strict=False))
        agree = all(is_statistic(role) == is_statistic(array.name) for (_, role), array in pairs)
        if agree and len(order) == len(arrays):
            shares: list[list[Stored]] = [[] for _ in layers]
            for (n, _), array in pairs:
                shares[n].append(array)
            return shares
    return None
