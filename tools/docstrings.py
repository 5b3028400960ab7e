"""Turns the source's docstrings and signatures into Markdown."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any


def parameters(function: Callable[..., Any]) -> str:
    """What stands between a signature's brackets, without annotations."""

    class Named(str):
        __repr__ = str.__str__

    def plain(p: inspect.Parameter) -> inspect.Parameter:
        is_named = p.default is not p.empty and hasattr(p.default, "__name__")
        default = Named(p.default.__name__) if is_named else p.default
        return p.replace(annotation=p.empty, default=default)

    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(p) for p in given if p.name != "self"]))[1:-1]


def paragraphs(documented: Any) -> list[str]:
    """An indented paragraph is a formula, and one that starts with ">>>" is an example."""
    return [_markdown(text) for text in (inspect.getdoc(documented) or "").split("\n\n") if text]


def _markdown(paragraph: str) -> str:
    if paragraph.startswith(">>> "):
        return f"```pycon\n{paragraph}\n```"
    if paragraph.startswith("    "):
        return f"```\n{textwrap.dedent(paragraph)}\n```"
    return paragraph if re.match(r"(-|\d\.) ", paragraph) else " ".join(paragraph.split())
