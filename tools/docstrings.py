"""Turns the source's docstrings into Markdown."""

import inspect
import re
import textwrap
from typing import Any


def paragraphs(documented: Any) -> list[str]:
    """An indented paragraph is a formula, and one that starts with ">>>" is an example."""
    return [_markdown(text) for text in (inspect.getdoc(documented) or "").split("\n\n") if text]


def _section(title: str, body: str) -> str:
    """A list, as under "Args:". An entry is "name: text", and its further lines are indented."""
    entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", textwrap.dedent(body)))
    items = (re.sub(r"^(\w+(?:, \w+)*): ", r"`\1`: ", entry) for entry in entries)
    return f"**{title}**\n\n" + "\n".join(f"- {item}" for item in items)


def _markdown(paragraph: str) -> str:
    if section := re.fullmatch(r"(Args|Attributes|Returns|Raises|Warns):\n(.*)", paragraph, re.S):
        return _section(*section.groups())
    if paragraph.startswith(">>> "):
        return f"```pycon\n{paragraph}\n```"
    if paragraph.startswith("    "):
        return f"```\n{textwrap.dedent(paragraph)}\n```"
    return paragraph if re.match(r"(-|\d\.) ", paragraph) else " ".join(paragraph.split())
