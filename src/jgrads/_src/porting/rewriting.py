"""Ports the source of one module."""

import ast
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import libcst as cst

from jgrads._src.porting.rules import (
    calls,
    compiled,
    deferring,
    imports,
    layers,
    members,
    operators,
    preamble,
    references,
    widths,
)
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File

_FRAMES = 12_000  # Python takes a sum of some 3,000 terms, and each is three calls deeper here

_STATEMENTS = (cst.If, cst.For, cst.While, cst.SimpleStatementLine)

# For each kind of node, the first rule that returns something decides.
_RULES: dict[type, tuple[Callable[[File, Any, Any], Any], ...]] = {
    cst.AnnAssign: (deferring.deferred,),
    cst.Arg: (compiled.passed_on,),
    cst.Assign: (preamble.backend, deferring.deferred),
    cst.Attribute: (members.attribute, members.size_value),
    cst.AugAssign: (compiled.not_in_place,),
    cst.BinaryOperation: (operators.arithmetic,),
    cst.Call: (
        members.inspection,
        compiled.class_of,
        calls.library_call,
        members.method,
        operators.built_in,
        layers.add_weight,
        imports.by_name,
    ),
    cst.Comparison: (operators.identity,),
    cst.FunctionDef: (layers.mark_method,),
    cst.Name: (members.parameter,),
    cst.Raise: (layers.refusal,),
    cst.Subscript: (operators.list_index,),
}


def ported(source: bytes, packages: Collection[str] = ()) -> bytes:
    """`source` for jgrads, in its own encoding and layout. Bad Python raises `SyntaxError`.

    `packages` names those that are ported together with it.
    """
    with warnings.catch_warnings(action="ignore"):  # of escapes such as "\d" in the source
        ast.parse(source)  # its messages are better, and it refuses what is nested too deeply
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _FRAMES)
        try:
            return _ported(source, packages)
        finally:
            sys.setrecursionlimit(limit)


def _ported(source: bytes, packages: Collection[str]) -> bytes:
    try:
        module = cst.parse_module(source)
    except cst.ParserSyntaxError as error:
        raise SyntaxError(error.message, (None, error.raw_line, None, None)) from None
    file = File(module, source.decode(module.encoding), packages)
    if not (file.libraries or members.shows_tensors(file) or imports.has_lookup(file)):
        return source
    file.compiled = compiled.functions(file)
    compiled.mark_control_flow(file)
    compiled.mark_effects(file)
    widths.mark_integers(file)
    new = preamble.added(file, _rewritten(file, module))
    return source if new is module else new.bytes


def _rewritten(file: File, old: Any) -> Any:
    """The node that replaces `old`, or a list of them."""
    kind = type(old)
    if kind is cst.Name and not file.scopes.is_read(old):
        return old
    if kind in (cst.Name, cst.Attribute) and (path := file.path(old)):
        return references.reference(file, old, path)
    if kind is cst.Call and file.path(old.func) == deferring.DEFERRED:  # from an earlier run
        file.add_stand_in(old)
        return old
    if kind in (cst.Import, cst.ImportFrom):
        found = imports.statement(file, old)
        return old if found is None else _keeping_comments(file, old, old, found)
    if kind is cst.Decorator and compiled.is_dropped(file, old):
        return _keeping_comments(file, old, old, [])
    if kind is cst.Call and (function := compiled.wrapped(file, old)):
        plain = trees.in_place_of(old, trees.grouped(_rewritten(file, function)))
        return _keeping_comments(file, old, old, plain)
    new = trees.with_children(old, lambda child: _rewritten(file, child))
    for rule in _RULES.get(kind, ()):
        if (found := rule(file, old, new)) is not None:
            new = new if found is new else _keeping_comments(file, old, new, found)
            break
    if kind in _STATEMENTS:
        new = deferring.guarded(file, old, new) or new
    if old in file.comments:
        comments = [cst.EmptyLine(comment=cst.Comment(text)) for text in file.comments[old]]
        new = new.with_changes(leading_lines=[*new.leading_lines, *comments])
    return imports.lines(file, old, new) if type(new) is cst.SimpleStatementLine else new


def _keeping_comments(file: File, place: cst.CSTNode, before: cst.CSTNode, after: Any) -> Any:
    """`after`. The comments that it lost, as with a dropped argument, go above the statement."""
    known = file.answers[trees.comments]
    if comments := trees.comments(before, known):
        nodes = after if isinstance(after, list) else [after]
        kept = [text for node in nodes for text in trees.comments(node, known)]
        for text in (Counter(comments) - Counter(kept)).elements():
            file.comment(place, text)
    return after
