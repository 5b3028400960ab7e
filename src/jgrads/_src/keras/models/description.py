"""A model as plain data: the statements of its `__init__` and `__call__`, as small trees.

`module.py` evaluates these trees and `printing.py` writes them down, so the two cannot disagree.
Lists, tuples, dicts, slices and constants stand for themselves within a tree. Text from a file
appears only as a constant, or as an identifier that `identifiers.py` has made.
"""

import dataclasses
import functools
import operator
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Tree = Any
"""A node of this module, a constant, or a list, tuple, dict or slice of trees."""


class Node:
    pass


@dataclass(frozen=True)
class Name(Node):
    """A local variable. Each is assigned once, and `hint` is what a person might call it."""

    number: int
    hint: str


@dataclass(frozen=True)
class Symbol(Node):
    """A public object, such as "jgrads.nn.relu". The path is one of ours, and never the file's."""

    path: str

    def resolve(self) -> Any:
        """Looked up as the printed source does, so that both call the very same object."""
        return _resolved(self.path)


@dataclass(frozen=True)
class Attribute(Node):
    of: Tree
    name: str


@dataclass(frozen=True)
class Index(Node):
    of: Tree
    key: Tree


@dataclass(frozen=True)
class Call(Node):
    function: Tree
    args: tuple[Tree, ...]
    kwargs: dict[str, Tree]


@dataclass(frozen=True)
class Binary(Node):
    """`symbol` is a key of `OPERATORS`."""

    symbol: str
    left: Tree
    right: Tree


@dataclass(frozen=True)
class Default(Node):
    """`name`, or `value` if `name` is None."""

    name: Name
    value: Tree


@dataclass(frozen=True)
class Supplied(Node):
    """Stands in `setup` for a layer that the file does not define, with its weights' shapes."""

    name: str
    kind: str
    cause: str
    shapes: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Step(Node):
    """`target = value`, or only `value` if `target` is None. `layer` is the Keras name."""

    target: Tree
    value: Tree
    layer: str = ""


@dataclass(frozen=True)
class Model(Node):
    """A module's class. In `setup`, `SELF` and `RNGS` are the arguments of `__init__`.

    Attributes:
        inputs, outputs: what `__call__` takes and returns.
        masks, output_masks: for a nested model, a mask or None for each input and each output.
        declared: the Keras name and the shape of each input, with None for what is unknown.
        ends: by Keras name, the result of each layer that is called once.
    """

    name: str
    setup: tuple[Step, ...]
    inputs: Tree
    steps: tuple[Step, ...]
    outputs: Tree
    masks: tuple[Name | None, ...]
    output_masks: tuple[Name | None, ...]
    declared: tuple[tuple[str, tuple[int | None, ...] | None], ...]
    ends: dict[str, Tree]


SELF, RNGS = Name(-1, "self"), Name(-2, "rngs")

OPERATORS = {
    "!=": (0, operator.ne),
    "|": (1, operator.or_),
    "&": (2, operator.and_),
    "+": (3, operator.add),
    "-": (3, operator.sub),
    "*": (4, operator.mul),
    "/": (4, operator.truediv),
}
"""How tightly each binds, and what it does."""

_resolved = functools.cache(pkgutil.resolve_name)


def call(function: str | Tree, /, *args: Tree, **kwargs: Tree) -> Call:
    return Call(Symbol(function) if isinstance(function, str) else function, args, kwargs)


def method(of: Tree, name: str, /, *args: Tree, **kwargs: Tree) -> Call:
    return Call(Attribute(of, name), args, kwargs)


def attributes(of: Tree, path: tuple[str, ...]) -> Tree:
    return functools.reduce(Attribute, path, of)


def walk(tree: Tree) -> Iterator[Node]:
    """Every node in `tree`, short of those within a nested model."""
    if isinstance(tree, Node):
        yield tree
        fields = () if isinstance(tree, Model) else dataclasses.fields(tree)  # type: ignore[arg-type]
        tree = [getattr(tree, one.name) for one in fields]
    elif isinstance(tree, slice):
        tree = tree.start, tree.stop, tree.step
    elif isinstance(tree, dict):
        tree = list(tree.values())
    for item in tree if isinstance(tree, list | tuple) else ():
        yield from walk(item)


def names_in(tree: Tree) -> list[Name]:
    return [node for node in walk(tree) if isinstance(node, Name) and node not in (SELF, RNGS)]


def layers_in(tree: Tree) -> set[str]:
    """The attributes of `self` that `tree` mentions."""
    return {node.name for node in walk(tree) if isinstance(node, Attribute) and node.of == SELF}


def pruned(model: Model) -> Model:
    """`model`, less the steps that its outputs do not need, or whose results it gets as inputs.

    A step with no target notes a loss, and stays.
    """
    given = set(names_in([model.inputs, model.masks]))
    needed, steps = set(names_in([model.outputs, model.output_masks])), []
    for step in reversed(model.steps):
        if step.target is None or needed.intersection(names_in(step.target)) - given:
            needed.update(names_in(step.value))
            steps.append(step)
    known = given.union(names_in([step.target for step in steps]))
    ends = {name: end for name, end in model.ends.items() if known.issuperset(names_in(end))}
    return dataclasses.replace(model, steps=tuple(reversed(steps)), ends=ends)
