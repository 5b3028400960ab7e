"""Finds the variables of a live object, each with a key that is the same in every process."""

import contextlib
import dis
import inspect
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.saved_model.save_context import save_context

from jgrads._src.importer.files.wiring import Names
from jgrads._src.importer.program import SEED
from jgrads._src.importer.sources.live_keras import Path, is_keras, own_weights, weights_of
from jgrads._src.importer.sources.selection import Candidate
from jgrads._src.importer.sources.source import key_of


class Found(NamedTuple):
    variable: Any
    """A `tf.Variable`."""
    candidate: Candidate
    constraint: Any
    key: str
    counted_key: str
    """The key that it had in the first release."""
    is_by_place: bool = False

    @property
    def name(self) -> str:
        return self.candidate.name


def is_variable(x: Any) -> bool:
    """Whether `x` is a variable of TensorFlow's, or one of Keras 3, which holds such a one."""
    return isinstance(x, tf.Variable) or isinstance(getattr(x, "_value", None), tf.Variable)


def is_numeric(variable: Any) -> bool:
    return variable.dtype.is_numeric or variable.dtype.is_bool


def plain(variable: Any, path: Path) -> Found:
    name = getattr(variable, "path", None) or variable.name.removesuffix(":0")
    inner = variable if isinstance(variable, tf.Variable) else variable.value
    key = key_of(path or name.split("/"))
    candidate = Candidate(name, variable.trainable, variable.trainable)
    return Found(inner, candidate, variable.constraint, key, key)


def _primary(variable: Any) -> Any:
    """The first copy of a distributed variable, or else `variable`. Keras 2 may wrap either."""
    return getattr(getattr(variable, "_variable", variable), "_primary", variable)


def identity_of(variable: Any) -> int:
    """A traced function captures a variable as this object."""
    return id(_primary(variable).handle)


def on_one_device(variables: Iterable[Any]) -> contextlib.AbstractContextManager[Any]:
    """Within this, a trace uses one copy of each distributed variable, as saving a model does."""
    if all(_primary(variable) is variable for variable in variables):
        return contextlib.nullcontext()
    return save_context(tf.saved_model.SaveOptions())


class Contents:
    """The variables and the Keras models among the attributes of `root`, or that it refers to."""

    def __init__(self, root: Any) -> None:
        self.models: list[Any] = []
        self.variables: dict[str, Found] = {}
        self.seeds: dict[int, Found] = {}
        """By identity, the variables that an import draws afresh for each call."""
        self._root = root
        self._seen: dict[int, Any] = {}
        keys, counted_keys, identities = Names(set()), Names(set()), set()
        for found in self._visit(root, ()):
            if (identity := identity_of(found.variable)) not in identities:
                identities.add(identity)
                if SEED.fullmatch(found.name):
                    self.seeds[identity] = found
                elif is_numeric(found.variable):
                    key, counted = keys.fresh(found.key), counted_keys.fresh(found.counted_key)
                    self.variables[key] = found._replace(key=key, counted_key=counted)

    def layers(self) -> list[Any]:
        return list({id(x): x for model in self.models for x in model._flatten_layers()}.values())

    def _visit(self, x: Any, path: Path) -> Iterator[Found]:
        if id(x) in self._seen:
            return
        self._seen[id(x)] = x
        if is_variable(x):
            yield plain(x, path)
        elif is_keras(x):
            self.models.append(x)
            yield from _of_keras(x, path)
        else:
            for name, part in _parts(x, x is self._root):
                yield from self._visit(part, (*path, str(name)) if name != "" else path)


def _parts(x: Any, is_root: bool) -> list[tuple[Any, Any]]:
    if isinstance(x, Mapping):
        return sorted(x.items(), key=lambda item: str(item[0]))
    if isinstance(x, list | tuple):
        return list(enumerate(x))
    if isinstance(x, tf.types.experimental.ConcreteFunction):
        return [("", v) for v in x.variables] if is_root else []
    if hasattr(x, "python_function") or (is_root and inspect.isroutine(x)):
        function = inspect.unwrap(getattr(x, "python_function", x))
        if (owner := getattr(function, "__self__", None)) is not None:
            return [("", owner.target if type(owner).__name__ == "TfMethodTarget" else owner)]
        if not inspect.isfunction(function):
            return [("", function)]
        known = function.__globals__
        used = {name: known[name] for name in _names_in(function.__code__) if name in known}
        return sorted({**used, **inspect.getclosurevars(function).nonlocals}.items())
    if isinstance(x, tf.__internal__.tracking.Trackable):
        parts = [(k, v) for k, v in vars(x).items() if not k.startswith(("_self_", "_tf_"))]
        return sorted(
            parts,
            key=lambda item: (callable(item[1]) and not hasattr(item[1], "variables"), item[0]),
        )
    return []


def _names_in(code: CodeType) -> Iterator[str]:
    """The globals that `code` reads, also in the lambdas and functions that it defines."""
    yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _of_keras(model: Any, root: Path) -> Iterator[Found]:
    trained = set(map(id, model.trainable_weights))
    layers: dict[int, set[str]] = {}
    weights = set(trained)
    for layer in model._flatten_layers():
        for variable in (*layer.weights, *own_weights(layer)):
            layers.setdefault(id(variable), set()).add(layer.name)
        # Each release of Keras lists here what it would train if the layer were not frozen.
        for name in ("_trainable_variables", "_trainable_weights"):
            weights.update(map(id, vars(layer).get(name, ())))
    for variable, path, counted_path, is_by_place in weights_of(model):
        found, at = plain(variable, (*root, *path)), id(variable)
        yield found._replace(
            candidate=Candidate(found.name, at in trained, at in weights, frozenset(layers[at])),
            counted_key=key_of((*root, *counted_path)),
            is_by_place=is_by_place,
        )
