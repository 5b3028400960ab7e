"""Writes docs/reference.md from the ops' signatures and docstrings.

A docstring starts with the formula. It must have a paragraph that starts with "Gradient:", and it
may have one that starts with "Ties:" or "Kinks:".
"""

import inspect
import re
import sys
from pathlib import Path

from jgrads import raw_ops
from jgrads._src.arguments.registry import exported
from tests import public_api
from tools.docstrings import paragraphs

PATH = Path(__file__).parents[1] / "docs" / "reference.md"
LABELS = ("Gradient", "Ties", "Kinks")

INTRODUCTION = """\
# Op reference

Every op in `jgrads.raw_ops`, with its formula, its gradient, and its rule at ties and kinks.
[Ops](ops.md) has the rules that they share. `make generate` writes this page from the source.

In a gradient, g is the cotangent of the output and ∂x is that of the input x. It is summed over the
axes along which x was broadcast. "None" means that no gradient passes. An op's tensors may be
traced, and its other arguments are static.
"""


def families() -> dict[str, list[str]]:
    """The names of the ops that each module defines."""
    names: dict[str, list[str]] = {}
    for _, family, name in sorted((op.is_composed, op.family, n) for n, op in exported().items()):
        names.setdefault(family, []).append(name)
    return names


def title(family: str) -> str:
    """A module's docstring starts with its family's title, up to a colon or a full stop."""
    return re.split("[:.]", inspect.getdoc(sys.modules[family]))[0]


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def sections(name: str) -> tuple[list[str], dict[str, str]]:
    """The paragraphs that describe an op, and its labelled ones by label."""
    description, rules = [], {}
    for paragraph in paragraphs(getattr(raw_ops, name)):
        label, _, text = paragraph.partition(": ")
        if label in LABELS:
            rules[label] = text
        else:
            description.append(paragraph)
    if not description or "Gradient" not in rules:
        raise ValueError(f"{name}'s docstring needs a formula and a 'Gradient:' paragraph")
    return description, rules


def entry(name: str) -> str:
    description, rules = sections(name)
    listed = {"Tensors": exported()[name].arrays, "Outputs": exported()[name].outputs}
    facts = {label: ", ".join(f"`{n}`" for n in names) for label, names in listed.items() if names}
    bullets = "\n".join(f"- **{label}:** {text}" for label, text in (facts | rules).items())
    signature = f"`{name}{public_api.signature(getattr(raw_ops, name))}`"
    return "\n\n".join([f"### {name}", signature, *description, bullets])


def page() -> str:
    index, body = ["| Family | Ops |", "|---|---|"], []
    for family, names in families().items():
        index.append(f"| {title(family)} | {' '.join(f'[{n}](#{anchor(n)})' for n in names)} |")
        body += [f"## {title(family)}", *map(entry, names)]
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(index), *body]) + "\n"
