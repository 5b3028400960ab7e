"""Walks a model's calls from its outputs back, and has the rules write its description."""

import contextlib
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from jgrads._src.keras.configs.packing import Packed
from jgrads._src.keras.configs.specs import MODELS, Ref, Spec, leaves, mapped
from jgrads._src.keras.files import limits
from jgrads._src.keras.files.archive import Refused, Stored, Writer
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models import wiring
from jgrads._src.keras.models.description import Tree
from jgrads._src.keras.models.identifiers import Namespace, identifier
from jgrads._src.keras.models.module import KerasModel, one_or_all
from jgrads._src.keras.rules import custom, merging, penalties
from jgrads._src.keras.rules.site import (
    HALF,
    RULES,
    Site,
    Tensor,
    Unsupported,
    plus,
    values,
)

Path = tuple[str, ...]
_RESERVED = (*dir(KerasModel), "deterministic", "use_running_average", "dtype", "set_view")
_WHY_NO_RULE = {
    "Lambda": "its function is code",
    "TextVectorization": "JAX has no strings. With `lambda ids: ids`, the model takes token ids",
}


class Gap(NamedTuple):
    """A layer that someone must supply. `keys` are the names that `layers` may have for it."""

    path: Path
    node: d.Supplied
    keys: tuple[str, ...]
    arrays: list[Stored]
    trainable: bool


@dataclasses.dataclass
class Described:
    """A model, the weight for each path of a variable, and what the file leaves open."""

    model: d.Model
    weights: list[tuple[Path, Packed]]
    gaps: list[Gap]


@dataclasses.dataclass
class _Whole:
    """What a model and those nested in it share."""

    writer: Writer
    layers: Mapping[str, Any] | None
    batch_size: int | None
    shared_seeds: set[int]
    weights: list[tuple[Path, Packed]] = dataclasses.field(default_factory=list)
    gaps: list[Gap] = dataclasses.field(default_factory=list)
    owners: dict[object, Path] = dataclasses.field(default_factory=dict)
    ties: list[d.Step] = dataclasses.field(default_factory=list)


def describe(spec: Spec, writer: Writer, layers: Mapping[str, Any] | None) -> Described:
    """`layers` is what the caller supplies, or None if a method is to be written for each gap."""
    shape = wiring.input_layers(spec)[0].config.get("batch_shape") or [None]
    given = (layer.config.get("seed") for layer in spec.leaves())
    seeds = Counter(seed for seed in given if isinstance(seed, int))
    whole = _Whole(writer, layers, shape[0], {seed for seed, n in seeds.items() if n > 1})
    model = _Scope(whole, ()).model(spec, None)
    model = dataclasses.replace(model, setup=(*model.setup, *whole.ties))
    return Described(model, whole.weights, whole.gaps)


def _seeded(step: d.Step, seed: int) -> list[d.Step]:
    """Layers with one seed draw alike, so that an image and its mask are flipped together.

    The metadata tells that to whoever gives an abstract module its keys.
    """
    if "rngs" not in step.value.kwargs:
        return [step]
    rngs = d.call("flax.nnx.Rngs", dropout=seed % 2**31)
    made = dataclasses.replace(step.value, kwargs=step.value.kwargs | {"rngs": rngs})
    marked = d.method(d.attributes(step.target, ("rngs", "key")), "set_metadata", seed=seed)
    return [dataclasses.replace(step, value=made), d.Step(None, marked, step.layer)]


class _Scope:
    """One model, nested or not, while its statements are collected."""

    def __init__(self, whole: _Whole, path: Path) -> None:
        self.whole, self.path = whole, path
        self.writer, self.batch_size, self.layers = whole.writer, whole.batch_size, whole.layers
        self._setup: list[d.Step] = []
        self._steps: list[d.Step] = []
        self._namespace = Namespace(_RESERVED)
        self._attributes: dict[object, d.Attribute] = {}
        self._nested: dict[Spec, tuple[d.Model, _Scope]] = {}
        self._count = 0
        self.results: list[Tensor] = []
        self.calls = 0  # of layers, those in nested models included
        self.notes_losses = False

    def _name(self, hint: str) -> d.Name:
        self._count += 1
        return d.Name(self._count, hint)

    def step(self, value: Tree, layer: str, *hints: str) -> list[d.Name]:
        names = [self._name(hint) for hint in hints]
        target = names[0] if len(names) == 1 else tuple(names) or None
        self._steps.append(d.Step(target, value, layer))
        return names

    def add(self, name: str, value: Tree, layer: str) -> Tree:
        """A layer that notes a loss. Each call of a shared layer adds one, so each gets its own."""
        attribute, _ = self._attribute(object(), name)
        self._setup.append(d.Step(attribute, value, layer))
        self.notes_losses = True
        return attribute

    def _attribute(self, key: object, name: str) -> tuple[d.Attribute, bool]:
        """The attribute for `key`, and whether it is new. A shared layer asks at each call."""
        is_new = key not in self._attributes
        if is_new:
            fresh = self._namespace.fresh(identifier(name, "layer"))
            self._attributes[key] = d.Attribute(d.SELF, fresh)
        return self._attributes[key], is_new

    def create(self, site: Site, value: Tree, weights: dict[str, Packed]) -> Tree:
        weights = {role: w for role, w in weights.items() if not role.startswith("activation/")}
        # These may find the layer unsupported, and must do so before it is entered.
        list(penalties.metadata(site, None, weights))
        layer, is_new = self._attribute(site.name, site.name)
        if not is_new:
            return layer
        is_frozen = not site.spec.trainable and site.spec.kind != "Normalization"
        value = d.call("jgrads.flax.freeze", value) if weights and is_frozen else value
        steps = [d.Step(layer, value, site.name)]
        for key, part in site.spec.parts.items():
            if not (is_frozen or part.trainable or key == "activation"):
                frozen = d.call("jgrads.flax.freeze", d.Attribute(layer, key))
                steps.append(d.Step(None, frozen, site.name))
        is_noise = not weights and "Attention" not in site.spec.kind
        if is_noise and (seed := site.spec.config.get("seed")) in self.whole.shared_seeds:
            steps = _seeded(steps[0], seed)
        self._setup += [*steps, *penalties.metadata(site, layer, weights)]
        path = (*self.path, layer.name)
        self.whole.weights += [((*path, *role.split("/")), one) for role, one in weights.items()]
        if site.spec.arrays:  # Another nested model may have this very layer.
            owner = self.whole.owners.setdefault(
                site.spec.identity or site.spec.arrays[0].key, path
            )
            if owner != path:
                tie = d.Step(d.attributes(d.SELF, path), d.attributes(d.SELF, owner), site.name)
                self.whole.ties.append(tie)
        return layer

    def supplied(self, site: Site, name: str, kind: str, cause: str) -> Tree:
        spec = None if kind in ("activation", "mask") else site.spec
        layer, is_new = self._attribute(("supplied", kind, name), name)
        if is_new:
            arrays = [array for one in (spec.leaves() if spec else ()) for array in one.arrays]
            node = d.Supplied(name, kind, cause, tuple(array.shape for array in arrays))
            keys = custom.keys(spec, name) if spec else (name,)
            self._setup.append(d.Step(layer, node, name))
            self.whole.gaps.append(
                Gap((*self.path, layer.name), node, keys, arrays, site.spec.trainable)
            )
        return layer

    def apply(self, site: Site) -> list[Tensor]:
        """The results of one call, by its rule or else by a function that is to be supplied."""
        lists: list[list[Any]] = [self._setup, self._steps, self.whole.weights, self.whole.gaps]
        lengths, attributes = list(map(len, lists)), len(self._attributes)
        try:
            return self._by_rule(site)
        except Unsupported as error:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            while len(self._attributes) > attributes:
                self._namespace.release(self._attributes.popitem()[1].name)
            results = custom.by_caller(site, str(error))
        # Keras adds this penalty outside a layer's own code. Any other kind is the caller's.
        with contextlib.suppress(Unsupported):
            results = penalties.on_activity(site, results)
        return results

    def _by_rule(self, site: Site) -> list[Tensor]:
        spec = site.spec
        rule = RULES.get("ops" if spec.kind.startswith("ops.") else spec.kind.rpartition(">")[2])
        if self.layers and (spec.name in self.layers or (rule and spec.kind in self.layers)):
            raise Unsupported("the caller replaces it")
        if spec.kind in MODELS:
            return self._call_nested(site)
        if rule is None or spec.is_custom or ">" in spec.kind:
            raise Unsupported(_WHY_NO_RULE.get(spec.kind, "its class is not built in"))
        if any(x.dtype == "string" for x in leaves(site.args, Tensor)):
            raise Unsupported("it takes text, and JAX has no strings")
        if not spec.layers and not spec.kind.startswith("ops.") and "Op" not in spec.kind:
            site.args[0] = mapped(lambda x: self._cast(site, x), site.args[0], Tensor)
        results = rule(site)
        site.weights  # noqa: B018, which refuses arrays that the layer has no use for
        site.check_all_read()
        results = results if isinstance(results, list) else [results]
        return penalties.on_activity(site, results)

    def _cast(self, site: Site, x: Tensor) -> Tensor:
        """Keras casts a layer's inputs to its dtype. The layers with weights do that here too."""
        if x.dtype == site.dtype or not {x.dtype, site.dtype} & set(HALF) or site.spec.arrays:
            return x
        cast = d.method(x.value, "astype", d.Symbol(f"jax.numpy.{site.dtype}"))
        return site.emit(cast, x.rank, x.mask)

    def _call_nested(self, site: Site) -> list[Tensor]:
        layer, is_new = self._attribute(site.name, site.name)
        if is_new:
            scope = _Scope(self.whole, (*self.path, layer.name))
            self._nested[site.spec] = scope.model(site.spec, site.inputs), scope
            made = d.call(self._nested[site.spec][0], rngs=d.RNGS)
            self._setup.append(d.Step(layer, made, site.name))
        model, scope = self._nested[site.spec]
        results = scope.results
        self.calls += scope.calls
        self.notes_losses |= scope.notes_losses
        if scope.notes_losses and not is_new:  # This call would replace the last one's losses.
            noted = d.call("jgrads.flax.regularization_loss", layer, weights=False)
            penalties.add_loss(site, f"{site.name}_loss", noted)
        pairs = list(zip(site.inputs, model.masks, strict=True))
        if any(x.mask and not taken for x, taken in pairs):
            raise Unsupported("it gets a mask in one of its calls, and none in its first")
        kwargs: dict[str, Tree] = {}
        if any(x.mask for x in site.inputs):
            kwargs["mask"] = values(one_or_all([x.mask for x in site.inputs]))
        function: Tree = layer
        if (training := site.forced_mode()) is not None:
            function = d.call("jgrads.flax.in_mode", layer, training=training)

        given = iter(site.inputs)
        names = {name: next(given).value for name in leaves(model.inputs, d.Name)}
        inputs = mapped(names.get, model.inputs, d.Name)
        outputs = mapped(lambda _: self._name(site.name), model.outputs, d.Name)
        masks = [y.mask and Tensor(self._name("mask"), y.mask.rank) for y in results]
        target = outputs
        if any(masks) and site.steps is None:
            target, kwargs["return_mask"] = (outputs, values(one_or_all(masks))), True
        self._steps.append(
            d.Step(target, d.call(site.stepwise(function), inputs, **kwargs), site.name)
        )
        parts = zip(leaves(outputs, d.Name), results, masks, strict=True)
        return [
            Tensor(name, y.rank, None if target is outputs else m, y.dtype) for name, y, m in parts
        ]

    def _enter(self, spec: Spec, layer: Spec, name: d.Name, outer: Tensor | None) -> Tensor:
        """An input as the layers see it. The outermost model casts it, as Keras does."""
        shape = layer.config.get("batch_shape")
        rank = len(shape) if shape else outer.rank if outer else None
        if outer is None and wiring.takes_text(spec, layer):
            return Tensor(name, dtype="string")
        if outer is None:
            dtype = d.Symbol(f"jax.numpy.{wiring.input_dtype(spec, layer)}")
            cast = d.call("jax.numpy.asarray", name, dtype)
            return Tensor(self.step(cast, layer.name, layer.name)[0], rank)
        value = name
        if outer.rank and rank and outer.rank == rank - 1:  # A last axis of size 1 may be missing.
            (value,) = self.step(
                d.method(
                    name,
                    "reshape",
                    d.Binary("+", d.Index(d.Attribute(name, "shape"), slice(rank - 1)), (1,)),
                ),
                layer.name,
                layer.name,
            )
        return Tensor(value, rank, None, outer.dtype)

    def model(self, spec: Spec, outer: list[Tensor] | None) -> d.Model:
        """`outer` holds the inputs of a nested model's first call."""
        tensors: dict[tuple[str, int], list[Tensor]] = {}
        inputs, masks, declared = {}, list[d.Name | None](), []
        for n, (ref, layer) in enumerate(
            zip(leaves(spec.inputs, Ref), wiring.input_layers(spec), strict=True)
        ):
            inputs[ref] = self._name(layer.name)
            x = self._enter(spec, layer, inputs[ref], outer[n] if outer else None)
            masks.append(self._name("mask") if outer and outer[n].mask else None)
            if given := masks[-1]:
                (mask,) = self.step(
                    d.Default(given, merging.all_steps(x.value)), layer.name, "mask"
                )
                x = dataclasses.replace(x, mask=Tensor(mask, plus(x.rank, -1)))
            tensors[ref.layer, ref.call] = [x]
            shape = None if x.dtype == "string" else layer.config.get("batch_shape")
            declared.append((layer.name, tuple(shape) if shape else None))

        lost = wiring.lost_masks(spec, self.writer)

        def tensor(ref: Ref, user: wiring.Key = ("", -1)) -> Tensor:
            x = tensors[ref.layer, ref.call][ref.output]
            x = dataclasses.replace(x, mask=None) if ref in lost.get(user, ()) else x
            return x if ref.rank is None else dataclasses.replace(x, rank=ref.rank)

        used: dict[tuple[str, int], int] = defaultdict(lambda: 1)
        for ref in leaves([spec.outputs, [list(c) for one in spec.layers for c in one.calls]], Ref):
            used[ref.layer, ref.call] = min(max(used[ref.layer, ref.call], ref.output + 1), 1024)
        for layer, call in wiring.in_order(spec):
            args, kwargs = mapped(
                partial(tensor, user=(layer.name, call)), list(layer.calls[call]), Ref
            )
            site = Site(self, layer, layer.name, wiring.first_by_position(args, kwargs), kwargs)
            site.used_outputs = used[layer.name, call]
            tensors[layer.name, call] = self.apply(wiring.with_given_masks(site))
            self.calls += 1
            if self.calls > limits.MAX_ENTRIES:
                raise Refused(f"it has over {limits.MAX_ENTRIES:,} calls of layers")

        self.results = leaves(mapped(tensor, spec.outputs, Ref), Tensor)
        once = {layer.name for layer in spec.layers if len(layer.calls) <= 1}
        model = d.Model(
            name=spec.name,
            setup=tuple(self._setup),
            inputs=mapped(inputs.get, spec.inputs, Ref),
            steps=tuple(self._steps),
            outputs=values(mapped(tensor, spec.outputs, Ref)),
            masks=tuple(masks),
            output_masks=tuple(y.mask.value if y.mask else None for y in self.results)
            if outer
            else (),
            declared=tuple(declared),
            ends={
                name: values(one_or_all(ys)) for (name, _), ys in tensors.items() if name in once
            },
        )
        return self._without_idle_masks(d.pruned(model))

    def _without_idle_masks(self, model: d.Model) -> d.Model:
        """Nobody need say which mask a custom layer passes on, if no layer uses that."""
        used = {(*self.path, name) for name in d.layers_in(model.steps)}
        own = (gap for gap in self.whole.gaps if gap.path[:-1] == self.path)
        idle = {gap.path for gap in own if gap.node.kind == "mask"} - used
        self.whole.gaps[:] = [gap for gap in self.whole.gaps if gap.path not in idle]
        gone = [d.Attribute(d.SELF, path[-1]) for path in idle]
        return dataclasses.replace(
            model, setup=tuple(s for s in model.setup if s.target not in gone)
        )
