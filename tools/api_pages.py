"""The site's reference: a page for each public module, with an entry for each of its names."""

import inspect
import re
import typing
from types import ModuleType
from typing import Any

import jax

import jgrads
from tests import public_api
from tools.docstrings import paragraphs


def _directive(kind: str, head: str, body: list[str], depth: int = 3) -> str:
    fence = ":" * depth
    return "\n\n".join([f"{fence}{{py:{kind}}} {head}", *body, fence])


def _described(name: str, value: Any) -> list[str]:
    if not (found := paragraphs(value)):
        raise ValueError(f"{name} is public, and needs a docstring")
    return found


def _member(key: str, member: Any) -> str:
    if isinstance(member, property):
        return _directive("property", key, paragraphs(member))
    text = paragraphs(member) if member.__doc__ else []
    return _directive("method", key + public_api.signature(member), text)


def _spelled(value: Any) -> str:
    """A constant, or a type of another library's."""
    if parts := typing.get_args(value):
        return " or ".join(map(_spelled, parts))
    return "`jax.Array`" if value is jax.Array else f"`{getattr(value, '__name__', value)}`"


def entry(name: str, value: Any) -> str:
    if isinstance(value, jgrads.DType):
        return _directive("data", name, [f"The {{py:class}}`~jgrads.DType` of {value.name}."])
    if not callable(value) or not getattr(value, "__module__", "").startswith("jgrads"):
        return _directive("data", name, [f"This is {_spelled(value)}."])
    if not inspect.isclass(value):
        return _directive("function", name + public_api.signature(value), _described(name, value))
    # Only Flax calls `set_view`.
    members = [_member(key, one) for key, one in public_api.members(value) if key != "set_view"]
    head = name + public_api.constructor(value)
    return _directive("class", head, [*_described(name, value), *members], depth=4)


def page(module: ModuleType) -> str:
    own = {name: getattr(module, name) for name in public_api.exported(module)}
    entries = [entry(name, value) for name, value in own.items() if not inspect.ismodule(value)]
    head = f"# `{module.__name__}`\n\n```{{py:module}} {module.__name__}\n```"
    return "\n\n".join([head, *paragraphs(module), *entries]) + "\n"


def pages() -> dict[str, str]:
    """The Markdown for each module but `raw_ops`, which has `docs/reference.md`."""
    modules = [m for m in public_api.modules() if m.__name__ != "jgrads.raw_ops"]
    return {module.__name__: page(module) for module in modules}


def with_links(text: str) -> str:
    """A page of docs/, in whose section "Functions" each name leads to its entry.

    A table there has a module in its head, and a row may name a module of its own.
    """
    before, title, rest = text.partition("\n## Functions\n")
    tables, next_title, after = rest.partition("\n## ")
    lines, table = [], "jgrads"
    for line in tables.split("\n"):
        if head := re.fullmatch(r"\| `(jgrads[\w.]*)` \| \|", line):
            table = head[1]
        elif (row := re.fullmatch(r"\| (.*) \| ([\w ]+) \|", line)) and row[2] != "Names":
            own = re.fullmatch(r"`(?:math\.)?(\w+)`", row[1])
            module = f"{table}.{own[1]}" if own else table
            links = (f"{{py:obj}}`~{module}.{name}`" for name in row[2].split())
            line = f"| {row[1]} | {' '.join(links)} |"
        lines.append(line)
    return before + title + "\n".join(lines) + next_title + after
