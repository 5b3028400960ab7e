"""Writes docs/reference.md from the ops' signatures and docstrings: `python -m tools.reference`.

A docstring starts with the formula. It must have a paragraph that starts with "Gradient:", and it
may have one that starts with "Ties:" or "Kinks:".
"""

import ast
import inspect
import textwrap
from pathlib import Path

from jgrads import raw_ops

PATH = Path(__file__).parents[1] / "docs" / "reference.md"
LABELS = ("Gradient", "Ties", "Kinks")
FAMILIES = {
    "Unary": ("unary", "trigonometry"),
    "Unary gradient ops": ("unary_gradients",),
    "Binary": ("arithmetic", "division", "powers", "polar"),
    "Comparisons and selections": ("logic",),
    "Special functions": ("special_gamma", "special_integrals", "special_bessel"),
    "Complex numbers and casts": ("casts",),
    "Reductions and scans": ("reductions", "scans"),
    "Sequences": ("sequences",),
    "Linear algebra": ("linalg",),
    "Activations and bias": ("activations", "bias"),
    "Softmax and losses": ("softmax", "l2_loss"),
    "Convolution": ("convolution", "dilation", "fused"),
    "Pooling": ("avg_pool", "max_pool", "fractional_pool"),
    "Normalization": ("batch_norm", "lrn"),
    "Order statistics": ("order",),
    "Segments": ("segments",),
    "Routing": ("routing",),
    "State": ("state",),
}
"""Each family's files in `jgrads/_src/ops/`."""

INTRODUCTION = """\
# Op reference

Every op in `jgrads.raw_ops`, with its formula, its gradient, and its rule at ties and kinks.
[Ops](ops.md) has the rules that they share. `python -m tools.reference` writes this page from the
docstrings.

In a gradient, g is the cotangent of the output and ∂x is that of the input x. It is summed over the
axes along which x was broadcast. "None" means that no gradient passes.
"""


def families() -> dict[str, list[str]]:
    """The names of each family's ops, by the file that `raw_ops` imports them from."""
    family_of = {file: title for title, files in FAMILIES.items() for file in files}
    names = {title: [] for title in FAMILIES}
    for node in ast.parse(inspect.getsource(raw_ops)).body:
        if isinstance(node, ast.ImportFrom):
            names[family_of[node.module.rpartition(".")[2]]] += [a.name for a in node.names]
    return {title: sorted(ops) for title, ops in names.items()}


def signature(name: str) -> str:
    parts = []
    for p in inspect.signature(getattr(raw_ops, name)).parameters.values():
        if p.kind is p.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = p.default.__name__ if isinstance(p.default, type) else repr(p.default)
        parts.append(p.name if p.default is p.empty else f"{p.name}={default}")
    return f"`{name}({', '.join(parts)})`"


def sections(name: str) -> tuple[list[str], dict[str, str]]:
    """The paragraphs that describe an op, and its labelled ones by label."""
    description, rules = [], {}
    for paragraph in inspect.getdoc(getattr(raw_ops, name)).split("\n\n"):
        label, _, text = paragraph.partition(": ")
        if label in LABELS:
            rules[label] = " ".join(text.split())
        elif paragraph.startswith("    "):
            description.append(f"```\n{textwrap.dedent(paragraph)}\n```")
        else:
            description.append(paragraph if paragraph[:2] == "- " else " ".join(paragraph.split()))
    if not description or "Gradient" not in rules:
        raise ValueError(f"{name}'s docstring needs a formula and a 'Gradient:' paragraph")
    return description, rules


def entry(name: str) -> str:
    description, rules = sections(name)
    bullets = "\n".join(f"- **{label}:** {rules[label]}" for label in LABELS if label in rules)
    return "\n\n".join([f"### {name}", signature(name), *description, bullets])


def page() -> str:
    index, body = ["| Family | Ops |", "|---|---|"], []
    for title, names in families().items():
        index.append(f"| {title} | {' '.join(f'[{n}](#{n.lower()})' for n in names)} |")
        body += [f"## {title}", *map(entry, names)]
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(index), *body]) + "\n"


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
