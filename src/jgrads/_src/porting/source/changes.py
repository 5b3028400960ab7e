"""Which variables a statement of a module may change."""

from collections.abc import Iterator

import libcst as cst

from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.functions import reached
from jgrads._src.porting.source.scopes import Variable, imported_names
from jgrads._src.porting.source.trees import Node

_IN_PLACE = {"add", "append", "clear", "discard", "extend", "fill", "insert", "pop", "popitem"}
_IN_PLACE |= {"appendleft", "remove", "reverse", "setdefault", "sort", "update"}
_CONTAINERS = (cst.BaseList, cst.BaseDict, cst.BaseSet)


def changed(file: File, statement: Node) -> dict[Variable, str]:
    """The variables that `statement`, or a function that it calls, binds or changes in place.

    Each comes with its name. Those that are local to a function or class inside it are left out.
    """
    scopes = file.scopes
    found: dict[Variable, str] = {}
    for part in reached(file, [statement]):
        for node in scopes.code(part if part is statement else part.body):  # type: ignore[attr-defined]
            for name in _changed_by(file, node):
                if (variable := scopes.named(name, node)) is scopes.named(name, statement):
                    found[variable] = name
    return found


def _changed_by(file: File, node: Node) -> Iterator[str]:
    scopes = file.scopes
    match node:
        case cst.Import() | cst.ImportFrom():
            yield from (name for _, name, _ in imported_names(node))
        case cst.FunctionDef() | cst.ClassDef():
            yield node.name.value
        case cst.Name() if scopes.is_written(node):
            yield node.value
        case cst.Attribute() | cst.Subscript() if scopes.is_written(node):
            yield from _owner(file, node)
        case cst.Call(cst.Attribute(owner, cst.Name(method))) if method in _IN_PLACE:
            yield from _owner(file, owner)
        case cst.Expr(cst.Call(function, arguments)) if trees.dotted(function) in scopes.bound:
            given = (a.value for a in arguments if isinstance(a.value, cst.Name))
            yield from (name.value for name in given if _is_container(file, name))


def _owner(file: File, node: Node) -> list[str]:
    """The `a` of `a.b[c]`, unless it was imported."""
    while isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    if not isinstance(node, cst.Name) or (binding := file.scopes.latest(node)) is None:
        return []
    return [] if binding.imported or file.path(node) else [node.value]


def _is_container(file: File, name: cst.Name) -> bool:
    value = (binding := file.scopes.latest(name)) and binding.value
    if isinstance(value, cst.Call):
        is_built_in = file.builtin(value.func) in ("list", "dict", "set")
        return is_built_in or file.imported(value.func).startswith(("collections.", "numpy."))
    return isinstance(value, _CONTAINERS)
