"""Finds the variables of a live object, each with a path that is the same in every process.

TensorFlow's own names are not: Keras numbers its layers by how many the process has made.
"""

import dis
import inspect
import re
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

import tensorflow as tf

from jgrads._src.importer.program import SEED
from jgrads._src.importer.sources.source import key_of, unused

Path = tuple[str, ...]


class Found(NamedTuple):
    path: Path
    name: str
    trainable: bool
    variable: Any
    """A `tf.Variable`."""


def is_keras(x: Any) -> bool:
    """Whether `x` is a layer or a model of Keras 3 or Keras 2."""
    return not isinstance(x, type) and hasattr(type(x), "_flatten_layers")


def plain(variable: Any, path: Path, trainable: bool | None = None) -> Found:
    name = getattr(variable, "path", None) or variable.name.removesuffix(":0")
    is_trained = variable.trainable if trainable is None else trainable
    inner = variable if isinstance(variable, tf.Variable) else variable.value
    return Found(path or tuple(name.split("/")), name, is_trained, inner)


def is_numeric(variable: Any) -> bool:
    return variable.dtype.is_numeric or variable.dtype.is_bool


def keyed(root: Any) -> dict[str, Found]:
    """The variables of `root` that an import holds, each once, by key."""
    result: dict[str, Found] = {}
    seen = set()
    for found in _variables_of(root):
        if id(found.variable.handle) not in seen and is_numeric(found.variable):
            seen.add(id(found.variable.handle))
            if not SEED.fullmatch(found.name):
                result[unused(key_of(found.path), result)] = found
    return result


def _variables_of(root: Any) -> Iterator[Found]:
    """The variables among the attributes of `root`, or that a function refers to. Some repeat."""
    seen: dict[int, Any] = {}

    def visit(x: Any, path: Path) -> Iterator[Found]:
        if id(x) in seen:
            return
        seen[id(x)] = x
        if isinstance(x, tf.Variable) or isinstance(getattr(x, "_value", None), tf.Variable):
            yield plain(x, path)
        elif is_keras(x):
            yield from _of_keras(x, path)
        else:
            for name, part in _parts(x, x is root):
                yield from visit(part, (*path, str(name)) if name != "" else path)

    return visit(root, ())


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
    names = _renumbered({id(x): (x.name, _usual_names(x)) for x in model._flatten_layers()})

    def visit(layer: Any, path: Path) -> Iterator[Found]:
        inner = list(layer._flatten_layers(include_self=False, recursive=False))
        theirs = {id(v) for child in inner for v in child.weights}
        states = tf.nest.flatten(getattr(layer, "_states", []))  # Keras 2 has them apart
        own = [v for v in layer.weights if id(v) not in theirs]
        own += [v for v in states if isinstance(v, tf.Variable)]
        ends = {id(v): v.name.removesuffix(":0").rpartition("/")[2] for v in own}
        short = {key: (name, ["variable"]) for key, name in ends.items()}
        short_names = _renumbered(short)
        for v in own:
            yield plain(v, (*path, short_names[id(v)]), id(v) in trained)
        for child in inner:
            yield from visit(child, (*path, names[id(child)]))

    return visit(model, root)


def _usual_names(layer: Any) -> list[str]:
    kind = type(layer).__name__.replace("_", "").lower()
    return [kind, "model"] if kind == "functional" else [kind]


def _renumbered(names: dict[int, tuple[str, list[str]]]) -> dict[int, str]:
    """Numbers the names that Keras made up, such as "dense_7", as a new process would."""
    split = {}
    for key, (name, usual) in names.items():
        match = re.fullmatch(r"(.*?)(?:_(\d+))?", name, re.S)
        if match and match[1].replace("_", "").lower() in usual:
            split[key] = match[1], int(match[2] or 0)
    result = {key: name for key, (name, _) in names.items()}
    for key, (base, number) in split.items():
        rank = len({n for b, n in split.values() if b == base and n < number})
        result[key] = f"{base}_{rank}" if rank else base
    return result
