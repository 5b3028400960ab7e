"""Keeps a constant of a module from being made up where it depends on a stand-in."""

from collections.abc import Iterator

import libcst as cst

from jgrads._src.porting.names.targets import UNPORTED
from jgrads._src.porting.runtime.stand_ins import ABOUT_DEVICES
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import earlier_value
from jgrads._src.porting.source.trees import Node

DEFERRED = f"{UNPORTED}.deferred"
_READERS = {"all", "any", "bool", "dict", "enumerate", "float", "frozenset", "int", "len", "list"}
_READERS |= {"max", "min", "range", "repr", "round", "set", "sorted", "str", "sum", "tuple", "zip"}


def deferred(
    file: File, old: cst.Assign | cst.AnnAssign, new: cst.Assign | cst.AnnAssign
) -> Node | None:
    """Makes a stand-in of `N` in `N = len(tf.io.gfile.glob(p))`, so that the module imports."""
    if old.value is None or new.value is None or file.scopes.function(old):
        return None
    if not any(_is_stand_in(file, node) for node in _inspected(file, old.value)):
        return None
    file.mark(old, "This value is not computed until what it reads is ported, and `deferred` goes")
    file.add_stand_in(old.value)
    body = trees.grouped(new.value) if isinstance(new.value, cst.Tuple) else new.value
    return new.with_changes(
        value=trees.call(file.spell(DEFERRED), cst.Lambda(cst.Parameters(), body))
    )


def _inspected(file: File, node: Node) -> Iterator[Node]:
    """The parts of `node` of which Python takes the truth, the entries, the number or the text."""
    match node:
        case cst.Lambda():
            return
        case cst.CompFor():
            yield node.iter
        case cst.IfExp() | cst.CompIf():
            yield node.test
        case cst.BooleanOperation():
            yield node.left
        case cst.UnaryOperation(cst.Not()) | cst.FormattedStringExpression():
            yield node.expression
        case cst.StarredElement() | cst.Arg(star="*"):
            yield node.value
        case cst.ComparisonTarget(cst.In() | cst.NotIn()):
            yield node.comparator
        case cst.BinaryOperation(cst.BaseString(), cst.Modulo()):
            yield from trees.walk(node.right)
        case cst.Call() if _reads(file, node.func):
            yield from (argument.value for argument in node.args if not argument.keyword)
    for _, child in trees.children(node):
        yield from _inspected(file, child)


def _reads(file: File, function: Node) -> bool:
    if isinstance(function, cst.Attribute) and isinstance(function.value, cst.BaseString):
        return True
    is_plain = file.imported(function).startswith(("numpy.", "math.", "os.", "json."))
    return is_plain or file.builtin(function) in _READERS


@search
def _is_stand_in(file: File, node: Node) -> Step:
    """Whether `node` gives a stand-in, other than a list of devices."""
    if node in file.stand_ins:
        return not ABOUT_DEVICES.search(file.path(node) or "")
    match node:
        case cst.Name():
            return [earlier_value(file, node)]
        case cst.Attribute() | cst.Subscript():
            return [node.value]
        case cst.Call():
            return [node.func]
        case cst.BinaryOperation():
            return [node.left, node.right]
        case cst.Comparison(left, [cst.ComparisonTarget(_, cst.BaseString() | cst.BaseNumber())]):
            return [left]
    return False
