"""Rewrites Python's operators and built-ins where JAX's arrays give them another meaning."""

import libcst as cst

from jgrads._src.api.tensors.dtypes import DType
from jgrads._src.porting.names.installed import in_jgrads
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.scopes import Variable
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import is_tensor

_FUNCTIONS = {
    cst.Add: "add",
    cst.Subtract: "subtract",
    cst.Multiply: "multiply",
    cst.Divide: "divide",
    cst.Power: "pow",
    cst.MatrixMultiply: "matmul",
}


def arithmetic(
    file: File, old: cst.BinaryOperation, new: cst.BinaryOperation
) -> cst.CSTNode | None:
    """Rewrites `tensor * [1.0, 2.0]`. JAX's operators take no lists."""
    name = _FUNCTIONS.get(type(old.operator))
    for tensor, other in ((old.left, old.right), (old.right, old.left)):
        if name and isinstance(other, cst.List | cst.Tuple) and is_tensor(file, tensor):
            after = new.operator.whitespace_after  # type: ignore[attr-defined]
            comma = cst.Comma(new.operator.whitespace_before, after)  # type: ignore[attr-defined]
            if isinstance(comma.whitespace_before, cst.SimpleWhitespace):
                comma = comma.with_changes(whitespace_before=cst.SimpleWhitespace(""))
            operands = [cst.Arg(new.left, comma=comma), cst.Arg(new.right)]
            return trees.in_place_of(new, cst.Call(file.spell(f"jgrads.{name}"), operands))
    return None


def list_index(file: File, old: cst.Subscript, new: cst.Subscript) -> cst.CSTNode | None:
    """Rewrites `x[slices]` with a list, which TensorFlow reads as a tuple and JAX refuses."""
    match old.slice, new.slice:
        case [cst.SubscriptElement(cst.Index(index), comma)], [cst.SubscriptElement(cst.Index(to))]:
            if isinstance(comma, cst.Comma) or file.scopes.is_written(old):
                return None
            is_type = file.scopes.is_under(old, cst.Annotation) or file.imported(old.value)
            if not is_type and _may_be_list(file, index):
                call = trees.call(file.spell("jgrads.porting.item"), new.value, to)
                return trees.in_place_of(new, call)
    return None


@search
def _may_be_list(file: File, node: cst.CSTNode | Variable) -> Step:
    match node:
        case Variable(bindings):
            return [binding.value for binding in bindings]
        case cst.Name():
            return [file.scopes.variable(node)]
        case cst.BinaryOperation(left, cst.Add() | cst.Multiply(), right):
            return [left, right]
        case cst.List(elements):  # names pick the columns of a table
            return not any(isinstance(each.value, cst.BaseString) for each in elements)
        case cst.Call():
            return file.builtin(node.func) == "list"
    return isinstance(node, cst.ListComp)


def identity(file: File, old: cst.Comparison, new: cst.Comparison) -> cst.Comparison | None:
    """Rewrites `x.dtype is tf.float32`. An array's dtype equals that object, and is another."""
    (first, *others), sides = new.comparisons, (old.left, old.comparisons[0].comparator)
    if others or not isinstance(first.operator, cst.Is | cst.IsNot):
        return None
    is_named = any(isinstance(in_jgrads(file.target(side).path), DType) for side in sides)
    are_dtypes = all(isinstance(s, cst.Attribute) and s.attr.value == "dtype" for s in sides)
    if not is_named and not are_dtypes:
        return None
    operator = cst.Equal() if isinstance(first.operator, cst.Is) else cst.NotEqual()
    return new.with_changes(comparisons=[first.with_changes(operator=operator)])


def built_in(file: File, old: cst.Call, new: cst.Call) -> cst.Call | None:
    """Rewrites `abs(x)` for its slope at 0."""
    if file.builtin(old.func) == "abs" and file.scopes.function(old):
        return new.with_changes(func=file.spell("jgrads.porting.absolute"))
    return None
