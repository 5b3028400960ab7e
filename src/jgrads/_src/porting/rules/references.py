"""Rewrites a dotted name such as `tf.compat.v1.log`."""

import libcst as cst

from jgrads._src.porting.names.targets import (
    UNPORTED,
    V1,
    Target,
    is_namespace,
    is_within,
    normal,
    target,
)
from jgrads._src.porting.rules.arguments import takes_the_same
from jgrads._src.porting.rules.compiled import is_compiler
from jgrads._src.porting.rules.widths import mark_floats
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File

_NEVER_MADE = ("Sparse", "Ragged", "IndexedSlices", "Operation")


def reference(file: File, node: cst.Name | cst.Attribute, path: str) -> cst.BaseExpression:
    """The new spelling of `node`, which is all of a dotted name, and means `path`."""
    found = target(path)
    if found.constant is not None:
        return trees.in_place_of(node, file.string(found.constant, node))
    if file.scopes.places[node].field != "func" and not takes_the_same(found):
        found = refused(path, found)
    if found.note and not _is_harmless(file, node, found):
        file.mark(node, found.note, once=not found.is_unported)
    mark_floats(file, node)
    if found.path == "jgrads.Tensor" and _is_tested_for(file, node):
        found = Target("jgrads.porting.AnyTensor")
    if is_within(normal(path), V1) and is_namespace(path) and not _is_local_alias(file, node):
        file.mark(node, "This was a module of `tf.compat.v1`, and is now its namesake of version 2")
    return _spelled(file, node, found)


def _spelled(file: File, node: cst.Name | cst.Attribute, found: Target) -> cst.BaseExpression:
    """`found` by way of the file's own alias, if that leads there."""
    if found.is_unported:
        file.add_stand_in(node)
    first: cst.BaseExpression = node
    while isinstance(first, cst.Attribute):
        first = first.value
    start = "" if is_dropped(file.path(first) or "") else file.target(first).path
    is_apart = is_within(found.path, "jgrads.porting") and start == "jgrads"
    if start and is_within(found.path, start) and not is_apart:
        new = trees.name(f"{trees.dotted(first)}{found.path[len(start) :]}")
    else:
        new = file.spell(found.path)
    return node if trees.dotted(new) == trees.dotted(node) else trees.in_place_of(node, new)


def is_dropped(path: str) -> bool:
    """Whether the import of `path` goes, as that of `math_ops` does. Each use is spelled anew."""
    return is_compiler(path) or (target(path).is_unported and is_namespace(path))


def refused(path: str, found: Target) -> Target:
    """A stand-in for a function whose arguments must change, where they cannot be seen."""
    old = normal(path).removeprefix("tensorflow.")
    note = f"`{old}` takes other arguments than `{found.path}`. Call that, with its own"
    return Target(f"{UNPORTED}.{old}", note=note)


def _is_tested_for(file: File, node: cst.CSTNode) -> bool:
    """Whether `node` is among the classes of an `isinstance`."""
    for outer, _ in file.scopes.ancestors(node):
        if not isinstance(outer, cst.Arg | cst.Element | cst.Tuple | cst.BinaryOperation):
            return isinstance(outer, cst.Call) and file.builtin(outer.func) == "isinstance"
    return False


def _is_local_alias(file: File, node: cst.CSTNode) -> bool:
    """Whether `node` is given a name whose uses are followed, as in `v1 = tf.compat.v1`."""
    place = file.scopes.places[node]
    if not isinstance(place.parent, cst.Assign) or isinstance(place.scope.node, cst.ClassDef):
        return False
    return all(isinstance(each.target, cst.Name) for each in place.parent.targets)


def _is_harmless(file: File, node: cst.CSTNode, found: Target) -> bool:
    """Whether a stand-in does all that the name did: in an annotation, or in some `isinstance`."""
    if not found.is_unported:
        return False
    for outer, field in file.scopes.ancestors(node):
        if isinstance(outer, cst.Annotation):
            return True
        if isinstance(outer, cst.Subscript) and field == "slice":
            return file.imported(outer.value).startswith("typing.")
        if isinstance(outer, cst.Call):
            is_never_made = any(kind in found.path for kind in _NEVER_MADE)
            return is_never_made and file.builtin(outer.func) == "isinstance"
    return False
