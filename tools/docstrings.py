"""Turns the source's docstrings into Markdown."""

import inspect
import re
import textwrap
from typing import Any


def paragraphs(documented: Any) -> list[str]:
    """An indented paragraph is a formula, and one that starts with ">>>" is an example."""
    return [_markdown(text) for text in (inspect.getdoc(documented) or "").split("\n\n") if text]


def _markdown(paragraph: str) -> str:
    if paragraph.startswith(">>> "):
        return f"```pycon\n{paragraph}\n```"
    if paragraph.startswith("    "):
        return f"```\n{textwrap.dedent(paragraph)}\n```"
    return paragraph if re.match(r"(-|\d\.) ", paragraph) else " ".join(paragraph.split())
