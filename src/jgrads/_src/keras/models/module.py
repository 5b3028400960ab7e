"""The module that `from_keras` returns, which runs a description."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jgrads._src.arguments import checks, errors
from jgrads._src.flax.training import in_mode
from jgrads._src.keras.configs.specs import leaves
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models import storing

Values = dict[d.Name, Any]


class KerasModel(nnx.Module):
    """A Keras model as an NNX module. `from_keras` makes it.

    Each layer with weights or state is an attribute under its Keras name, and a nested model is
    another `KerasModel`. A call looks the attributes up, so assigning to one replaces that layer.
    """

    def __init__(self, description: d.Model, *, rngs: nnx.Rngs) -> None:
        self._text = storing.to_text(description)
        _run(description.setup, {d.SELF: self, d.RNGS: rngs})

    @property
    def _description(self) -> d.Model:
        return storing.from_text(self._text)

    def __call__(
        self,
        inputs: Any,
        training: bool | None = None,
        mask: Any = None,
        *,
        return_mask: bool = False,
    ) -> Any:
        """Takes and returns what the Keras model does. `training` overrides the mode for this call.

        Several inputs come as a list, or as a dict by their names. `mask` and `return_mask` carry
        masks into and out of a nested model.
        """
        with errors.errors_from(f"The model {self._description.name!r}"):
            values = self._take(inputs, mask)
            if training is not None:
                training = checks.flag("training", training)
        values[d.SELF] = self if training is None else in_mode(self, training)
        _run(self._description.steps, values)
        outputs = _evaluate(self._description.outputs, values)
        if return_mask:
            return outputs, _evaluate(one_or_all(self._description.output_masks), values)
        return outputs

    def _take(self, inputs: Any, mask: Any) -> Values:
        model = self._description
        names, labels = leaves(model.inputs, d.Name), [label for label, _ in model.declared]
        keys = sorted(model.inputs) if isinstance(model.inputs, dict) else labels
        if isinstance(inputs, Mapping):
            if lacking := [key for key in keys if key not in inputs]:
                raise errors.value_error("inputs", f"have the keys {keys}", f"no {lacking[0]!r}")
            given = [inputs[key] for key in keys]
        elif len(names) == 1:
            is_wrapped = isinstance(inputs, list | tuple) and len(inputs) == 1
            given = [inputs[0] if is_wrapped and hasattr(inputs[0], "shape") else inputs]
        elif isinstance(inputs, list | tuple):
            given = _flattened(model.inputs, inputs)
        else:
            given = [inputs]
        if len(given) != len(names):
            raise errors.value_error("inputs", f"be {len(names)} arrays, for {labels}", len(given))
        if mask is not None and not any(model.masks):
            raise errors.value_error("mask", "be None, as the Keras model got no mask", "a mask")
        masks = [mask] * len(names) if mask is None or len(names) == 1 else mask
        values = {name: one for name, one in zip(model.masks, masks, strict=True) if name}
        arrays = (_fitted(x, *about) for x, about in zip(given, model.declared, strict=True))
        return values | dict(zip(names, arrays, strict=True))

    def cut(
        self,
        outputs: str | Sequence[str] | None = None,
        inputs: str | Sequence[str] | None = None,
    ) -> "KerasModel":
        """The part of this model that leads from the results of some layers to those of others.

        Both are Keras names, and default to the model's own ends. The part shares its layers with
        this model, so training one trains the other. It leaves out the losses of `add_loss`.
        """
        whole = self._description
        part = dataclasses.replace(whole, steps=tuple(s for s in whole.steps if s.target))
        with errors.errors_from("cut"):
            if outputs is not None:
                ends = _ends(whole, "outputs", outputs)
                part = dataclasses.replace(part, outputs=ends, output_masks=())
            if inputs is not None:
                starts = _ends(whole, "inputs", inputs)
                declared = tuple((name.hint, None) for name in leaves(starts, d.Name))
                masks = (None,) * len(declared)
                part = dataclasses.replace(part, inputs=starts, declared=declared, masks=masks)
            part = d.pruned(part)
            given = d.names_in([part.inputs, part.masks, [step.target for step in part.steps]])
            used = d.names_in([part.outputs, [step.value for step in part.steps]])
            if lacking := sorted({name.hint for name in set(used) - set(given)}):
                need = f"include all that `outputs` depend on, such as {lacking[0]!r}"
                raise errors.value_error("inputs", need, inputs)
        model = KerasModel(dataclasses.replace(part, setup=()), rngs=nnx.Rngs())
        for name in sorted(d.layers_in(part.steps)):
            setattr(model, name, getattr(self, name))
        return model


def one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else list(items)


def _ends(model: d.Model, argument: str, names: str | Sequence[str]) -> d.Tree:
    if not isinstance(names, str):
        return [_ends(model, argument, name) for name in names]
    if names not in model.ends:
        need = f"name layers that the model calls once, such as {list(model.ends)[-5:]}"
        raise errors.value_error(argument, need, repr(names))
    return model.ends[names]


def _flattened(structure: d.Tree, given: Any) -> list[Any]:
    if isinstance(structure, dict) and isinstance(given, Mapping):
        return [x for key in sorted(structure) for x in _flattened(structure[key], given[key])]
    if not isinstance(structure, list | tuple) or len(structure) != len(given):
        return [given] if isinstance(structure, d.Name) else list(given)
    return [x for pair in zip(structure, given, strict=True) for x in _flattened(*pair)]


def _fitted(x: Any, label: str, shape: tuple[int | None, ...] | None) -> Any:
    """`x` with the declared rank. As in Keras, a last axis of size 1 may be missing or extra."""
    x = x if hasattr(x, "shape") and hasattr(x, "reshape") else np.asarray(x)
    if shape is None or x.ndim == len(shape):
        return x
    if x.ndim == len(shape) - 1 and shape[-1] == 1:
        return jnp.expand_dims(x, -1)
    if x.ndim == len(shape) + 1 and x.shape[-1] == 1:
        return jnp.squeeze(x, -1)
    need = f"have the shape {shape} for {label!r}, with a batch axis first"
    raise errors.value_error("inputs", need, f"shape {x.shape}")


def _run(steps: Sequence[d.Step], values: Values) -> None:
    for step in steps:
        if isinstance(step.value, d.Supplied):
            continue  # `building.py` puts the caller's function or module there.
        try:
            _assign(step.target, _evaluate(step.value, values), values)
        except Exception as error:
            error.add_note(f"It arose in the layer {step.layer!r}.")
            raise


def _assign(target: d.Tree, value: Any, values: Values) -> None:
    if isinstance(target, d.Name):
        values[target] = value
    elif isinstance(target, d.Attribute):
        setattr(_evaluate(target.of, values), target.name, value)
    elif target is not None:
        for one, part in zip(target, value, strict=True):
            _assign(one, part, values)


def _evaluate(tree: d.Tree, values: Values) -> Any:
    def value(inner: d.Tree) -> Any:
        return _evaluate(inner, values)

    match tree:
        case d.Name():
            return values[tree]
        case d.Symbol():
            return tree.resolve()
        case d.Model():
            return functools.partial(KerasModel, tree)
        case d.Attribute(of, name):
            return getattr(value(of), name)
        case d.Index(of, key):
            return value(of)[value(key)]
        case d.Call(function, args, kwargs):
            return value(function)(*value(args), **value(kwargs))
        case d.Binary(symbol, left, right):
            return d.OPERATORS[symbol][1](value(left), value(right))
        case d.Default(name, otherwise):
            return value(otherwise) if values[name] is None else values[name]
        case list() | tuple():
            return type(tree)(map(value, tree))
        case dict():
            return {key: value(item) for key, item in tree.items()}
        case slice():
            return slice(value(tree.start), value(tree.stop), value(tree.step))
    return tree
