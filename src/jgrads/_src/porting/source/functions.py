"""Which of a file's functions call which. They are told by name, methods too."""

from collections.abc import Iterable

import libcst as cst

from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.trees import Node


def last_name(node: Node) -> str:
    """The `f` of `f` or `self.f`."""
    return (trees.dotted(node) or "").removeprefix("self.")


def named(file: File, name: str) -> list[Node]:
    """The functions and methods that are called `name`."""
    owners = (file.scopes.parent(binding.node) for binding in file.scopes.bound.get(name, []))
    return [owner for owner in owners if isinstance(owner, cst.FunctionDef)]


def called(nodes: Iterable[Node]) -> set[str]:
    """The names of what is called inside `nodes`."""
    return {last_name(n.func) for f in nodes for n in trees.walk(f) if isinstance(n, cst.Call)}


def reached(file: File, start: Iterable[Node]) -> list[Node]:
    """The nodes of `start` and the functions to which their calls lead, in the file's order."""
    found, names = set(start), set[str]()
    fresh = list(found)
    while fresh:
        names |= (new := called(fresh) - names)
        fresh = [function for name in new for function in named(file, name)]
        found.update(fresh)
    return sorted(found, key=lambda node: file.scopes.places[node].order)
