"""Marks the 64-bit values that JAX narrows, where that changes a result."""

import libcst as cst

from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import earlier_value
from jgrads._src.porting.source.trees import Node

_FLOATS = ("float64", "double", "complex128")
_INTEGERS = ("int64", "uint64")
_GROWING = ("Multiply", "Power", "LeftShift")
_GROW = ("multiply", "pow", "square", "left_shift", "reduce_prod", "cumprod")
_NOTE = "JAX computes 64-bit {} in 32 bits, unless `jax_enable_x64` is on"


def _dtypes(file: File, node: Node) -> set[str]:
    """The dtype that `node` may name, or those among the arguments of a call of the libraries."""
    if isinstance(node, cst.Call):
        found = file.target(node.func)
        if not found.path or found.is_unported:
            return set()
        added = (each.partition("+dtype=tf.")[2] for each in found.parameters or ())
        given = (a.value for a in node.args if not isinstance(a.value, cst.Call))
        return {*added, *(name for value in given for name in _dtypes(file, value))}
    path = file.target(node).path or file.imported(node)
    is_known = path.startswith(("jgrads.", "numpy."))
    return {path.rpartition(".")[2] if is_known else trees.string(node) or ""}


def mark_floats(file: File, node: Node) -> None:
    """Marks the first name or call of the file that asks for 64-bit floats."""
    if _dtypes(file, node) & set(_FLOATS) and not file.scopes.is_under(node, cst.Comparison):
        file.mark(node, _NOTE.format("floats"), once=True)


def mark_integers(file: File) -> None:
    """Marks products of 64-bit integers, which may now wrap, and tests for that dtype.

    Any other int64 is most often a label or an index, which fits.
    """
    kinds = file.scopes.kinds
    operands = [
        side
        for node in (*kinds[cst.BinaryOperation], *kinds[cst.AugAssign])
        if type(node.operator).__name__.startswith(_GROWING)
        for _, side in trees.children(node)
    ]
    calls = (n for n in kinds[cst.Call] if file.target(n.func).path.rpartition(".")[2] in _GROW)
    for node in (*operands, *(argument.value for call in calls for argument in call.args)):
        if _is_wide(file, node):
            file.mark(node, _NOTE.format("integers") + ", so this may wrap round")
    for node in kinds[cst.Comparison]:
        sides = node.left, node.comparisons[0].comparator
        is_of_array = any(isinstance(s, cst.Attribute) and s.attr.value == "dtype" for s in sides)
        named = {name for s in sides if file.path(s) for name in _dtypes(file, s)}
        if is_of_array and named & set(_INTEGERS):
            file.mark(node, _NOTE.format("integers") + ", so no array has this dtype")


@search
def _is_wide(file: File, node: Node) -> Step:
    match node:
        case cst.Name():
            return [earlier_value(file, node)]
        case cst.BinaryOperation():
            return [node.left, node.right]
        case cst.Subscript():
            return [node.value]
    return isinstance(node, cst.Call) and bool(_dtypes(file, node) & set(_INTEGERS))
