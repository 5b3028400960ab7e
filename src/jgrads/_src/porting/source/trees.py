"""Walks and builds libcst's trees.

libcst's own visitors copy every node, blanks and commas too, and with its metadata providers take
several times as long as parsing. These pass over layout, and copy only what changes.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import libcst as cst

Node = cst.CSTNode

_LAYOUT = re.compile(
    r".*whitespace.*|[lr](par|bracket|brace)|.*(comma|colon)|dot|equal|operator|star"
    r"|leading_lines|lines_after_decorators|header|footer"
)


@functools.cache
def _fields(kind: type) -> tuple[str, ...]:
    return tuple(f.name for f in dataclasses.fields(kind) if not _LAYOUT.fullmatch(f.name))


@functools.cache
def _is_node(kind: type) -> bool:
    return issubclass(kind, Node)


def children(node: Node) -> Iterator[tuple[str, Node]]:
    """The nodes under `node` that hold code, each with the name of its field."""
    for field in _fields(type(node)):
        value = getattr(node, field)
        for child in value if type(value) in (list, tuple) else (value,):
            if _is_node(type(child)):  # type: ignore[arg-type]
                yield field, child


def walk(node: Node) -> Iterator[Node]:
    """`node` and all the code under it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed([child for _, child in children(node)])


def with_children(node: Node, rewrite: Callable[[Any], Any]) -> Any:
    """`node` with `rewrite(child)` for each child. In a sequence, a list stands for its entries."""
    changes = {}
    for field in _fields(type(node)):
        old = getattr(node, field)
        if type(old) in (list, tuple):
            new = [rewrite(child) for child in old]
            if any(a is not b for a, b in zip(old, new, strict=True)):
                changes[field] = [n for x in new for n in (x if isinstance(x, list) else [x])]
        elif _is_node(type(old)) and (new := rewrite(old)) is not old:  # type: ignore[arg-type]
            changes[field] = new
    try:
        return node.with_changes(**changes) if changes else node
    except cst.CSTValidationError:  # in `return(x).numpy()`, a bracket stood in for the blank
        return node.with_changes(**{k: _parenthesized(v) for k, v in changes.items()})


def _parenthesized(node: Any) -> Any:
    if isinstance(node, list) and node and isinstance(node[0], cst.WithItem):
        return [node[0].with_changes(item=_parenthesized(node[0].item)), *node[1:]]
    if not isinstance(node, cst.BaseExpression):
        return node
    return node.with_changes(
        lpar=[cst.LeftParen(), *node.lpar], rpar=[*node.rpar, cst.RightParen()]
    )


def comments(node: Node, known: dict[Node, list[str]]) -> list[str]:
    """The comments inside `node`. `known` keeps those of the nodes that have been seen."""
    if node not in known:
        values = (getattr(node, field.name) for field in dataclasses.fields(node))
        parts = [x for v in values for x in (v if type(v) in (list, tuple) else (v,))]
        inner = [c for x in parts if _is_node(type(x)) for c in comments(x, known)]  # type: ignore[arg-type]
        known[node] = [node.value] if type(node) is cst.Comment else inner
    return known[node]


def dotted(node: Node | None) -> str | None:
    """The text of a name such as `a.b.c`, or None for any other node."""
    if isinstance(node, cst.Attribute):
        return (base := dotted(node.value)) and f"{base}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else None


def name(text: str) -> cst.Name | cst.Attribute:
    """The inverse of `dotted`."""
    base, _, last = text.rpartition(".")
    return cst.Attribute(name(base), cst.Name(last)) if base else cst.Name(last)


def call(function: cst.BaseExpression, *values: cst.BaseExpression) -> cst.Call:
    return cst.Call(function, [cst.Arg(value) for value in values])


def keyword(argument: cst.Arg, key: str) -> cst.Arg:
    """`argument`, passed as `key=`."""
    blank = cst.SimpleWhitespace("")
    equal = argument.equal if argument.keyword else cst.AssignEqual(blank, blank)
    return argument.with_changes(keyword=cst.Name(key), equal=equal)


def in_place_of(old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
    """`new`, inside the parentheses of `old`."""
    return new.with_changes(lpar=[*old.lpar, *new.lpar], rpar=[*new.rpar, *old.rpar])


def grouped(node: cst.BaseExpression) -> cst.BaseExpression:
    """`node`, in parentheses if an operator beside it could bind more tightly."""
    if node.lpar or isinstance(node, cst.Name | cst.Attribute | cst.Call | cst.BaseString):
        return node
    return _parenthesized(node)


def string(node: Node | None) -> str | None:
    """The text between the quotes of a plain string literal."""
    return node.raw_value if isinstance(node, cst.SimpleString) and not node.prefix else None
