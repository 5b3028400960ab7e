"""Whether what is done with a shape or a dtype needs TensorFlow's classes for them."""

from typing import Any

import libcst as cst
import numpy as np

from jgrads._src.api.tensors.dtypes import DType
from jgrads._src.arguments.tensor_shape import TensorShape
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.scopes import Variable
from jgrads._src.porting.source.searching import Step, search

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


@search
def needs_class(file: File, node: cst.CSTNode | Variable, kind: str) -> Step:
    """Whether any use of `node` may mean something else for a tuple, or for NumPy's dtype."""
    scopes = file.scopes
    if isinstance(node, Variable):
        owners = (scopes.parent(binding.node) for binding in node.bindings)
        return any(isinstance(owner, cst.AugAssign) for owner in owners) or node.reads
    match parent := scopes.parent(node):
        case cst.Attribute():
            return parent.attr.value in OWN[kind]
        case cst.Subscript():
            return _is_slice(parent) and [parent]
        case cst.Arg():
            return not parent.star and not _takes_plain(file, scopes.parent(parent), kind)
        case cst.Assign():
            targets = (each.target for each in parent.targets)
            whole = [t for t in targets if not isinstance(t, cst.Tuple | cst.List)]
            local = [t for t in whole if isinstance(t, cst.Name) and scopes.function(t)]
            return len(local) < len(whole) or map(scopes.variable, local)
        case cst.Comparison() | cst.ComparisonTarget():
            return kind != "dtype" and not _compares_plain(file, parent)
        case cst.Call():  # a function of this name, such as `np.shape`
            return False
        case cst.For() | cst.CompFor() | cst.StarredElement() | cst.FormattedStringExpression():
            return False
    return isinstance(parent, cst.BinaryOperation) or not scopes.is_under(node, cst.Raise)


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
