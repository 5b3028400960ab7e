"""Whether what is done with a shape or a dtype needs TensorFlow's classes for them."""

from typing import Any

import libcst as cst
import numpy as np

from jgrads._src.api.tensors.dtypes import DType
from jgrads._src.arguments.tensor_shape import TensorShape
from jgrads._src.porting.source.file import File

# The members that a tuple and NumPy's dtype lack, and the methods that an array does.
OWN = {
    "shape": {name for name in dir(TensorShape) if not hasattr((), name) and name[0] != "_"},
    "dtype": {name for name in dir(DType) if not hasattr(np.dtype, name) and name[0] != "_"},
}
METHODS = ("get_shape", "set_shape", "numpy")

_TAKE_TUPLES = ("len", "list", "tuple", "enumerate", "zip", "reversed", "print", "str")


def member_of(file: File, node: cst.CSTNode) -> str | None:
    """The `m` of `node.m` or of `node[a:b].m`."""
    parent = file.scopes.parent(node)
    if isinstance(parent, cst.Subscript) and parent.value is node and _is_slice(parent):
        return member_of(file, parent)
    return parent.attr.value if isinstance(parent, cst.Attribute) else None


def _is_slice(node: cst.Subscript) -> bool:
    return isinstance(node.slice[0].slice, cst.Slice)


def is_plain(file: File, node: cst.CSTNode, kind: str, seen: set[cst.CSTNode]) -> bool:
    """Whether all that is done with `node` means the same for a tuple, or for NumPy's dtype."""
    place = file.scopes.places[node]
    match parent := place.parent:
        case cst.Attribute():
            return parent.attr.value not in OWN[kind]
        case cst.Subscript():
            return not _is_slice(parent) or is_plain(file, parent, kind, seen)
        case cst.Arg():
            return bool(parent.star) or _takes_plain(file, file.scopes.parent(parent), kind)
        case cst.Assign():
            return all(_are_uses_plain(file, t.target, kind, seen) for t in parent.targets)
        case cst.Comparison() | cst.ComparisonTarget():
            return kind == "dtype" or _compares_plain(file, parent)
        case cst.Call():  # a function of this name, such as `np.shape`
            return True
        case cst.For() | cst.CompFor() | cst.StarredElement() | cst.FormattedStringExpression():
            return True
    return file.scopes.is_under(node, cst.Raise) and not isinstance(parent, cst.BinaryOperation)


def _takes_plain(file: File, call: Any, kind: str) -> bool:
    if not isinstance(call, cst.Call):
        return True
    if file.path(call.func):  # a tuple is a nest, and a `TensorShape` one leaf
        return not file.target(call.func).path.startswith(("jgrads.nest.", "keras.tree."))
    if file.builtin(call.func) in _TAKE_TUPLES:
        return True
    if file.imported(call.func).startswith(("numpy.", "jax.", "inspect.", "logging.")):
        return True
    name = call.func.attr.value if isinstance(call.func, cst.Attribute) else None
    return name in ("format", "astype", "reshape", "add_weight", *METHODS, *OWN[kind])


def _are_uses_plain(file: File, target: Any, kind: str, seen: set[cst.CSTNode]) -> bool:
    if isinstance(target, cst.Tuple | cst.List):
        return True
    if not isinstance(target, cst.Name) or file.scopes.function(target) is None:
        return False
    bindings = file.scopes.bindings(target)
    if any(isinstance(file.scopes.parent(b.node), cst.AugAssign) for b in bindings):
        return False
    uses = [
        n for n in file.scopes.reads.get(target.value, []) if file.scopes.bindings(n) is bindings
    ]
    fresh = [use for use in uses if use not in seen]
    seen.update(fresh)
    return all(is_plain(file, use, kind, seen) for use in fresh)


def _compares_plain(file: File, node: Any) -> bool:
    """Whether a shape meets only tuples. Unlike a `TensorShape`, a tuple equals no list."""
    whole = node if isinstance(node, cst.Comparison) else file.scopes.parent(node)
    if isinstance(whole.comparisons[0].operator, cst.Is | cst.IsNot):
        return True
    sides = [whole.left, *(each.comparator for each in whole.comparisons)]
    sides = [
        side.value if isinstance(side, cst.Subscript) and _is_slice(side) else side
        for side in sides
    ]
    return all(
        isinstance(side, cst.Tuple)
        or (isinstance(side, cst.Attribute) and side.attr.value == "shape")
        for side in sides
    )
