"""Decides which weight fills which variable, and refuses a source that does not fit the module."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import ANY, FLOAT, INTEGER, REAL
from jgrads._src.keras.weights import layouts, matching, merging, slots, sources
from jgrads._src.keras.weights.layouts import Link
from jgrads._src.keras.weights.matching import Names
from jgrads._src.keras.weights.slots import Slot, held
from jgrads._src.keras.weights.sources import Layout, Weight, as_array


class Plan:
    """The pairs of a module and a source, with what is wrong with them by name alone."""

    def __init__(
        self,
        caller: str,
        module: nnx.Module,
        source: Any,
        names: Names | None,
        layout: Layout | None,
    ) -> None:
        with errors.errors_from(caller):
            if not isinstance(module, nnx.Module):
                raise errors.type_error("module", "be an `nnx.Module`", type(module).__name__)
            if layout not in (None, "keras", "flax"):
                raise errors.value_error("layout", "be 'keras', 'flax' or None", repr(layout))
            weights = sources.read(source)
            renamed = matching.rename([weight.paths for weight in weights], names)
        self.weights = weights = [
            weight
            if weight.layers
            else dataclasses.replace(weight, renamed=new[0], layout=weight.layout or layout)
            for weight, new in zip(weights, renamed, strict=True)
        ]
        paths = [[path for path in new if path is not None] for new in renamed]
        found = slots.find(module, {part for new in paths for path in new for part in path})
        certain, tied = matching.pair(paths, [slot.paths for slot in found])
        families = sources.families(weights)

        self.caller = caller
        self.slots = {id(slot.variable): slot for slot in found}
        self.links = [Link(weights[w], families[weights[w]], found[v]) for w, v in certain]
        self._labels = {
            weight: weight.label
            + (f" (as {'/'.join(new[0])})" if new and new[0] not in weight.paths else "")
            for weight, new in zip(weights, paths, strict=True)
        }
        self._rivals: dict[Weight, list[Slot]] = defaultdict(list)
        for w, v in tied:
            self._rivals[weights[w]].append(found[v])
        used = {*self._rivals, *(link.weight for link in self.links)}
        used |= {piece for w in used for piece in merging.pieces(w, families[w]).values()}
        # A shared weight that `names` leaves out in its first place may go unused in the others.
        wanted = [w for w, new in zip(weights, renamed, strict=True) if new[0] is not None]
        self._extra = [weight for weight in wanted if weight not in used]

    def arrays(self, warn: Callable[[str], None]) -> dict[Slot, tuple[Weight, Any]]:
        """What each variable is to hold, and from which weight. One error lists every fault."""
        filled: dict[Slot, tuple[Weight, Any]] = {}
        faults: list[str] = []
        loaded = {link.weight for link in self.links}
        settled = {link.slot for link in self.links}.union(*self._rivals.values())
        for link in self.links:
            label = self._labels[link.weight]
            try:
                value = merging.merged(link.weight, link.family, loaded)
                parts = [(link.slot.variable, value)]
                if ANY.allows(value.dtype):
                    parts = layouts.convert(link, value, warn)
            except merging.Refusal as refusal:
                faults.append(f"refused: {label} {refusal}")
                continue
            if _looks_quantized(link, value):
                warn(f"{label} is {value.dtype}, as a quantized kernel is, and has no scale")
            for variable, array in parts:
                slot = self.slots[id(variable)]
                if slot in filled:
                    faults.append(f"ambiguous: {label} fits {slot.label} as another weight does")
                elif fault := _misfit(label, array, slot):
                    faults.append(fault)
                filled[slot] = link.weight, array
        if faults := [*self._unpaired(settled | set(filled)), *faults]:
            kinds = {fault.partition(":")[0] for fault in faults}
            misnamed = "ambiguous" in kinds or {"missing", "extra"} <= kinds
            raise ValueError(
                f"{self.caller}: `source` must have one weight for each variable of `module`, got"
                + "".join(f"\n  {fault}" for fault in faults)
                + "\nNothing was loaded."
                + (
                    " Where names differ, give layers a `name`, or pass `names`."
                    if misnamed
                    else ""
                )
            )
        return filled

    def _unpaired(self, settled: set[Slot]) -> Iterator[str]:
        for slot in self.slots.values():
            if slot not in settled and isinstance(slot.variable, nnx.Param | nnx.BatchStat):
                yield f"missing: {slot.label}, of shape {held(slot.variable).shape}"
        for weight in self._extra:
            mode = weight.settings.get("quantization_mode")
            cause = f", of a layer that is quantized to {mode}" if mode else ""
            yield f"extra: {self._labels[weight]}{cause}"
        for weight, choices in self._rivals.items():
            doubt = "as another weight does" if len(choices) == 1 else "equally"
            fits = " and ".join(slot.label for slot in choices)
            yield f"ambiguous: {self._labels[weight]} fits {fits} {doubt}"


def _looks_quantized(link: Link, value: Any) -> bool:
    bare = link.weight.name in ("kernel", "embeddings") and not merging.pieces(*link[:2])
    return bare and value.dtype == np.int8 and FLOAT.allows(held(link.slot.variable).dtype)


def _misfit(label: str, value: Any, slot: Slot) -> str | None:
    old = held(slot.variable)
    lossy = any(
        kinds.allows(old.dtype) and not kinds.allows(value.dtype) for kinds in (INTEGER, REAL)
    )
    if not ANY.allows(value.dtype) or lossy:
        return f"wrong dtype: {label} is {value.dtype}, and {slot.label} is {old.dtype}"
    if value.shape != old.shape:
        return f"misshapen: {label} is {value.shape}, and {slot.label} is {old.shape}"
    if (beyond := _out_of_range(value, old.dtype)) is not None:
        return f"out of range: {label} holds {beyond}, and {slot.label} is {old.dtype}"
    return None


def _out_of_range(value: Any, dtype: np.dtype) -> Any:
    """An entry that the cast to `dtype` would wrap around or make infinite, if there is one."""
    if not REAL.allows(dtype) or checks.is_traced(value) or jnp.can_cast(value.dtype, dtype):
        return None
    if not getattr(value, "is_fully_addressable", True):
        return None
    value = np.asarray(value)
    with np.errstate(all="ignore"):
        cast = value.astype(dtype)
        lost = cast != value if INTEGER.allows(dtype) else np.isfinite(value) & ~np.isfinite(cast)
    return value[lost][0] if lost.any() else None


class Pairing(Mapping[str, str]):
    """Maps each variable's path in `nnx.state(module)` to the path of its Keras weight."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._paths = {slot.key: w.label for slot, (w, _) in plan.arrays(_ignore).items()}

    def __getitem__(self, key: str) -> str:
        return self._paths[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return f"Pairing({self._paths})"

    def weights(self) -> dict[str, Any]:
        """The source's weights as they are now, under the module's paths and in its layouts."""
        return {slot.key: array for slot, (_, array) in self._plan.arrays(_ignore).items()}

    def gradients(self, gradients: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
        """Keras's gradients, under the module's paths and in its layouts.

        `gradients` is a list in the order of the Keras model's `trainable_weights`, or a mapping
        from weights' paths. None stands for zeros, and `IndexedSlices` for the dense array.
        """
        found = {}
        with errors.errors_from("Pairing.gradients"):
            given = self._by_weight(gradients)
            for link in self._plan.links:
                if link.weight in given:
                    dense = _dense(given[link.weight], link.weight)
                    for variable, array in layouts.convert(link, dense, _ignore, gradient=True):
                        found[self._plan.slots[id(variable)].key] = array
        return found

    def _by_weight(self, gradients: Any) -> dict[Weight, Any]:
        weights = self._plan.weights
        if isinstance(gradients, Mapping):
            by_path = {path: weight for weight in weights for path in weight.paths}
            if unknown := [key for key in gradients if sources.split(key) not in by_path]:
                raise errors.value_error("gradients", "have the weights' paths as keys", unknown)
            return {by_path[sources.split(key)]: value for key, value in gradients.items()}
        trainable = [(w, w.position) for w in weights if w.position is not None]
        if not isinstance(gradients, Sequence) or not trainable:
            need = "be a mapping, or a list if `source` tells which weights are trainable"
            raise errors.type_error("gradients", need, type(gradients).__name__)
        if len(gradients) != (count := 1 + max(position for _, position in trainable)):
            need = f"have an entry for each of the {count} trainable weights"
            raise errors.value_error("gradients", need, len(gradients))
        return {weight: gradients[position] for weight, position in trainable}


def _ignore(_warning: str) -> None:
    pass


def _dense(gradient: Any, weight: Weight) -> Any:
    like = as_array(weight.value)
    if gradient is None:
        return np.zeros(like.shape, like.dtype)
    if hasattr(gradient, "dense_shape"):
        rows, dense = as_array(gradient.values), np.zeros(as_array(gradient.dense_shape))
        np.add.at(dense, as_array(gradient.indices), rows)
        gradient = dense.astype(rows.dtype)
    gradient = as_array(gradient)
    if gradient.shape != like.shape:
        need = f"have shape {like.shape} for {weight.label}"
        raise errors.value_error("gradients", need, f"shape {gradient.shape}")
    return gradient


def pair_keras_weights(
    module: nnx.Module, source: Any, *, names: Names | None = None, layout: Layout | None = None
) -> Pairing:
    """The pairs that `load_keras_weights` makes of the same arguments. Nothing is loaded.

    The result maps each variable's path in `nnx.state(module)` to the path of its Keras weight.
    Its `gradients(keras_gradients)` and `weights()` give Keras's arrays under the module's paths
    and in its layouts, ready for `jgrads.testing.compare`.

    >>> from flax import nnx
    >>> from jgrads.flax import Dense, pair_keras_weights
    >>> model = nnx.Sequential(Dense(1, 1, use_bias=False, name="head", rngs=nnx.Rngs(0)))
    >>> pairing = pair_keras_weights(model, {"head/kernel": [[1.0]]})
    >>> dict(pairing)
    {'layers/0/kernel': 'head/kernel'}
    >>> pairing.gradients({"head/kernel": [[0.5]]})
    {'layers/0/kernel': array([[0.5]])}
    """
    return Pairing(Plan("pair_keras_weights", module, source, names, layout))
