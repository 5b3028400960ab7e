"""Lets a module import where Python itself would read a stand-in. No value is made up."""

from collections.abc import Iterator
from typing import Any

import libcst as cst

from jgrads._src.porting.names.targets import UNPORTED
from jgrads._src.porting.runtime.stand_ins import ABOUT_DEVICES
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.changes import changed
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.functions import called, named
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import earlier_value
from jgrads._src.porting.source.trees import Node

DEFERRED = f"{UNPORTED}.deferred"
_READERS = {"all", "any", "bool", "dict", "enumerate", "float", "frozenset", "int", "len", "list"}
_READERS |= {"max", "min", "range", "repr", "round", "set", "sorted", "str", "sum", "tuple", "zip"}
_READERS |= {"filter", "iter", "map", "next", "reversed"}
_ORDERS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)
_SKIPPED = "The import skips this until what it reads is ported. Then remove the `try`"


def deferred(
    file: File, old: cst.Assign | cst.AnnAssign, new: cst.Assign | cst.AnnAssign
) -> Node | None:
    """Makes a stand-in of `N` in `N = len(tf.io.gfile.glob(p))`, so that the module imports."""
    if old.value is None or new.value is None or file.scopes.function(old):
        return None
    if not _reads_stand_in(file, old.value):
        return None
    file.mark(old, "This value is not computed until what it reads is ported, and `deferred` goes")
    file.add_stand_in(old.value)
    body = trees.grouped(new.value) if isinstance(new.value, cst.Tuple) else new.value
    return new.with_changes(
        value=trees.call(file.spell(DEFERRED), cst.Lambda(cst.Parameters(), body))
    )


def guarded(file: File, old: Any, new: Any) -> cst.Try | None:
    """Puts a statement that may stop at a stand-in in a `try`, as `if tf.io.gfile.exists(p):`.

    If it does stop, whatever it would have changed becomes a stand-in.
    """
    scopes = file.scopes
    if not file.stand_ins or scopes.function(old) or _is_elif(file, old):
        return None
    if not _may_stop(file, old) or _leaves_loop(file, old) or _is_seen_to(file, old):
        return None
    found, own = changed(file, old), scopes.places[old].scope
    if any(own.variables.get(name) is not variable for variable, name in found.items()):
        return None  # the body of a class cannot rebind a variable of the module
    file.mark(old, _SKIPPED)
    file.doubtful.update(found)
    value = trees.call(file.spell(DEFERRED))
    targets = [cst.AssignTarget(cst.Name(name)) for name in found.values()]
    line = cst.SimpleStatementLine([cst.Assign(targets, value) if targets else cst.Expr(value)])
    handler = cst.ExceptHandler(cst.IndentedBlock([line]), cst.Name("NotImplementedError"))
    body = cst.IndentedBlock([new.with_changes(leading_lines=[])])
    return cst.Try(body, [handler], leading_lines=new.leading_lines)


def _is_elif(file: File, node: Node) -> bool:
    return isinstance(node, cst.If) and file.scopes.places[node].field == "orelse"


def _leaves_loop(file: File, statement: Node) -> bool:
    """Whether `statement` has a `break` or `continue` of a loop outside it."""
    inside = set(trees.walk(statement))
    for jump in (node for node in inside if isinstance(node, cst.Break | cst.Continue)):
        outer = (n for n, field in file.scopes.ancestors(jump) if field == "body")
        if next((n for n in outer if isinstance(n, cst.For | cst.While)), None) not in inside:
            return True
    return False


def _is_seen_to(file: File, statement: Node) -> bool:
    """Whether an earlier run guarded `statement`, or only a script runs it, which is to raise."""
    for outer in (statement, *(node for node, _ in file.scopes.ancestors(statement))):
        match outer:
            case cst.If(cst.Comparison(cst.Name("__name__"), [cst.ComparisonTarget(cst.Equal())])):
                return True
            case cst.Try(handlers=[cst.ExceptHandler(body)]):
                calls = (node for node in trees.walk(body) if isinstance(node, cst.Call))
                if any(file.path(call.func) == DEFERRED for call in calls):
                    return True
    return False


def _may_stop(file: File, statement: Node) -> bool:
    """Whether `statement` may stop in its own lines, or in a part that cannot be skipped alone."""
    parts = [statement]
    if isinstance(statement, cst.For | cst.While):
        inner = (n for n in trees.walk(statement.body) if isinstance(n, cst.If))
        parts += [n for n in inner if _leaves_loop(file, n)]
    nodes = [each for part in parts for each in _evaluated(file, part)]
    names = (n.func.value for n in nodes if isinstance(n, cst.Call) and type(n.func) is cst.Name)
    return any(_stops(file, n) for n in nodes) or any(_function_stops(file, n) for n in names)


def _stops(file: File, node: Node) -> bool:
    if isinstance(node, cst.Attribute):
        return node.attr.value == "__version__" and _is_stand_in(file, node)
    if isinstance(node, cst.Name):
        return file.scopes.is_read(node) and file.scopes.variable(node) in file.doubtful
    return any(_is_stand_in(file, each) for each in _inspected(file, node))


@search
def _function_stops(file: File, name: str) -> Step:
    """Whether a function of this name reads or returns a stand-in, or calls one that does."""
    found = named(file, name)
    for node in (each for function in found for each in file.scopes.code(function)):
        if _stops(file, node) or (isinstance(node, cst.Return) and _is_stand_in(file, node.value)):
            return True
    return called(found)


def _evaluated(file: File, root: Node) -> Iterator[Node]:
    """`root` and the code under it, without blocks, lambdas, imports and deferred values."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not isinstance(node, cst.IndentedBlock | cst.Lambda | cst.Import | cst.ImportFrom):
            yield node
            is_assignment = isinstance(node, cst.Assign | cst.AnnAssign)
            parts = (child for _, child in trees.children(node))
            waiting += [each for each in parts if not (is_assignment and _is_put_off(file, each))]


def _is_put_off(file: File, value: Node) -> bool:
    return value in file.stand_ins and not isinstance(value, cst.Attribute)


def _reads_stand_in(file: File, value: Node) -> bool:
    nodes = _evaluated(file, value)
    return any(_is_stand_in(file, each) for node in nodes for each in _inspected(file, node))


def _inspected(file: File, node: Node) -> Iterator[Node]:
    """The parts of `node` of which Python takes the truth, the entries, the number or the text."""
    match node:
        case cst.CompFor() | cst.For():
            yield node.iter
        case cst.IfExp() | cst.CompIf() | cst.If() | cst.While() | cst.Assert():
            yield node.test
        case cst.Assign([cst.AssignTarget(cst.Tuple() | cst.List()), *_]):
            yield node.value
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
        case cst.BooleanOperation() | cst.BinaryOperation():
            return [node.left, node.right]
        case cst.Attribute() | cst.Subscript():
            return [node.value]
        case cst.Call():
            return [node.func]
        case cst.Comparison(left, [cst.ComparisonTarget(operator, right)]):
            is_literal = isinstance(right, cst.BaseString | cst.BaseNumber)
            return (is_literal or isinstance(operator, _ORDERS)) and [left, right]
    return False
