"""Python's scopes: where each node stands, and which statements give each name its value."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import libcst as cst

from jgrads._src.porting.source.trees import Node, children, dotted, walk

_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_FUNCTIONS = (cst.FunctionDef, cst.Lambda)
_SCOPES = {*_COMPREHENSIONS, *_FUNCTIONS, cst.ClassDef}
_TARGETS = {cst.AssignTarget, cst.AnnAssign, cst.AugAssign, cst.NamedExpr, cst.For, cst.CompFor}
_UNPACKING = (cst.Tuple, cst.List, cst.Element, cst.StarredElement)


@dataclass(eq=False)
class Binding:
    """One place where a name gets a value: an `imported` dotted name, a `value`, or neither."""

    node: Node
    order: int
    imported: str | None = None
    value: cst.BaseExpression | None = None


@dataclass(eq=False)
class Variable:
    """One name in one scope. `preferred[i]` is the one that counts of the bindings up to `i`."""

    bindings: list[Binding] = field(default_factory=list)
    preferred: list[Binding] = field(default_factory=list)
    reads: list[cst.Name] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    node: Node
    outer: "Scope | None"
    variables: dict[str, Variable] = field(default_factory=lambda: defaultdict(Variable))
    shared: set[str] = field(default_factory=set)  # declared `global` or `nonlocal`


@dataclass(slots=True)
class Place:
    parent: Any
    field: str
    scope: Scope
    order: int


def imported_names(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[Any, str, str]]:
    """Each alias of an import, with the name that it binds and the dotted name that this means."""
    base = ""
    if isinstance(node, cst.ImportFrom):
        base = "." * len(node.relative) + (f"{dotted(node.module)}." if node.module else "")
    for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
        path = base + alias.evaluated_name
        if alias.evaluated_alias or base:
            yield alias, alias.evaluated_alias or alias.evaluated_name, path
        else:  # `import a.b` binds `a`
            yield alias, path.partition(".")[0], path.partition(".")[0]


class Scopes:
    """An index of a module, made in one walk."""

    def __init__(self, module: cst.Module) -> None:
        self.places: dict[Node, Place] = {}
        self.reads: dict[str, list[cst.Name]] = defaultdict(list)
        self.bound: dict[str, list[Binding]] = defaultdict(list)  # in any scope
        self.kinds: dict[type, list[Any]] = defaultdict(list)
        self._visit(module, None, "", top := Scope(module, None))
        stars = [n for n in self.kinds[cst.ImportFrom] if isinstance(n.names, cst.ImportStar)]
        if stars and "tf" in self.reads and "tf" not in self.bound:  # `from common import *`
            self._bind("tf", stars[0], top, imported="*.tf")
        for read in itertools.chain(*self.reads.values()):
            self.variable(read).reads.append(read)

    def parent(self, node: Node) -> Any:
        return self.places[node].parent

    def ancestors(self, node: Node) -> Iterator[tuple[Any, str]]:
        """The nodes round `node`, from the inside out, each with the field that leads to it."""
        while (place := self.places[node]).parent is not None:
            yield place.parent, place.field
            node = place.parent

    def code(self, root: Node) -> list[Node]:
        """`root` and the nodes under it, but for the parts of an import, which have no place."""
        return [node for node in walk(root) if node in self.places]

    def function(self, node: Node) -> Any:
        """The function or lambda whose call runs `node`, or None if the import does."""
        scope: Scope | None = self.places[node].scope
        while scope is not None and not isinstance(scope.node, _FUNCTIONS):
            scope = scope.outer
        return scope and scope.node

    def is_written(self, node: Node) -> bool:
        """Whether `node` is assigned to or deleted."""
        while isinstance((place := self.places[node]).parent, _UNPACKING):
            node = place.parent
        kind = type(place.parent)
        return kind in (cst.AsName, cst.Del) or (kind in _TARGETS and place.field == "target")

    def is_read(self, node: cst.Name) -> bool:
        """Whether `node` is a variable whose value is used."""
        field = self.places[node].field
        return field not in ("attr", "keyword", "name", "rest") and not self.is_written(node)

    def variable(self, node: cst.Name) -> Variable:
        """The variable that `node` names. A built-in has no bindings."""
        return self.named(node.value, node)

    def named(self, name: str, place: Node) -> Variable:
        """The variable that `name` would mean at `place`."""
        return self._owner(name, self.places[place].scope).variables[name]

    def latest(self, node: cst.Name) -> Binding | None:
        """The binding that `node` is taken to see: the last before it, or the last of outer ones.

        One in an `except` clause counts last, as does `tf = None` or `del tf` beside an import.
        """
        place = self.places[node]
        owner = self._owner(node.value, place.scope)
        variable, before = owner.variables[node.value], 0
        if not variable.bindings:
            return None
        variable.preferred = variable.preferred or self._preferred(variable.bindings)
        if owner.node is (self.function(node) or owner.node):
            before = bisect.bisect_left(variable.bindings, place.order, key=lambda b: b.order)
        return variable.preferred[before - 1]

    def _preferred(self, bindings: list[Binding]) -> list[Binding]:
        is_imported = any(b.imported for b in bindings)
        doubts = {
            b: (is_imported and self._unbinds(b), self.is_under(b.node, cst.ExceptHandler))
            for b in bindings
        }
        best = bindings[:1]
        for binding in bindings[1:]:
            best.append(min(binding, best[-1], key=doubts.__getitem__))
        return best

    @functools.cached_property
    def members(self) -> set[str]:
        """The names that the classes define, and the attributes that are assigned to."""
        written = {n.attr.value for n in self.kinds[cst.Attribute] if self.is_written(n)}
        return written | {
            name
            for name, found in self.bound.items()
            if any(isinstance(self.places[b.node].scope.node, cst.ClassDef) for b in found)
        }

    def _unbinds(self, binding: Binding) -> bool:
        return dotted(binding.value) == "None" or self.is_under(binding.node, cst.Del)

    def is_under(self, node: Node, kind: Any) -> bool:
        return any(isinstance(outer, kind) for outer, _ in self.ancestors(node))

    def _owner(self, name: str, start: Scope) -> Scope:
        scope = start
        while scope.outer is not None:
            is_visible = scope is start or not isinstance(scope.node, cst.ClassDef)
            if is_visible and name in scope.variables:
                break
            scope = scope.outer
        return scope

    def _bind(self, name: str, node: Node, scope: Scope, **what: Any) -> None:
        if name in scope.shared and scope.outer is not None:
            scope = self._owner(name, scope.outer)
        binding = Binding(node, len(self.places), **what)
        scope.variables[name].bindings.append(binding)
        self.bound[name].append(binding)

    def _visit(self, node: Any, parent: Node | None, field: str, scope: Scope) -> None:
        kind = type(node)
        self.places[node] = Place(parent, field, scope, len(self.places))
        self.kinds[kind].append(node)
        if kind is cst.Name:
            return self._visit_name(node, scope)
        if kind in (cst.Import, cst.ImportFrom):
            for _, name, path in imported_names(node):
                self._bind(name, node, scope, imported=path)
            return None
        if kind in (cst.Global, cst.Nonlocal):
            scope.shared.update(item.name.value for item in node.names)
        inner = Scope(node, scope) if kind in _SCOPES else scope
        # A target is bound after its value has been read, as in `tf = tf.compat.v1`.
        for key, child in sorted(children(node), key=lambda pair: pair[0].startswith("target")):
            is_inside = kind in _COMPREHENSIONS or key in ("body", "params")
            chosen = inner if is_inside else scope
            is_header = kind is cst.Param and key != "name"
            is_first_iterable = kind is cst.CompFor and field == "for_in" and key == "iter"
            if is_header or is_first_iterable:
                chosen = scope.outer or scope
            self._visit(child, node, key, chosen)
        return None

    def _visit_name(self, node: cst.Name, scope: Scope) -> None:
        place = self.places[node]
        parent = place.parent
        if self.is_read(node):
            self.reads[node.value].append(node)
        elif isinstance(parent, cst.AssignTarget):
            self._bind(node.value, node, scope, value=self.parent(parent).value)
        elif isinstance(parent, cst.AnnAssign | cst.NamedExpr):
            while isinstance(scope.node, _COMPREHENSIONS) and scope.outer is not None:
                scope = scope.outer
            self._bind(node.value, node, scope, value=parent.value)
        elif place.field not in ("attr", "keyword") and not isinstance(parent, cst.NameItem):
            self._bind(node.value, node, scope)
