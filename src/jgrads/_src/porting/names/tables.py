"""Reads the tables of names that do not carry over as they are.

A row is `old [old …] > new: parameters`. Without `> new` the name stays, and without parameters the
arguments do. A `*` in `new` is the last part of `old`. The parameters are those of the old
function, in order:

    axis            is passed on under the same name
    dim=axis        is passed on under another
    -optimize       has no bearing on the result, and is dropped
    +axis=-1        is added, unless the call has it

A row that goes on over several lines indents the later ones.
"""

import re
from typing import NamedTuple


class Row(NamedTuple):
    new: str
    parameters: tuple[str, ...] | None = None


def table(text: str) -> dict[str, Row]:
    rows = {}
    for line in re.sub(r"\n +", " ", text).strip().splitlines():
        names, colon, parameters = line.partition(":")
        old, _, new = names.partition(">")
        for name in old.split():
            target = new.strip().replace("*", name.rpartition(".")[2]) or name
            rows[name] = Row(target, tuple(parameters.split()) if colon else None)
    return rows


def split(path: str, known: dict[str, Row] | dict[str, str]) -> tuple[str, str]:
    """The longest start of a dotted `path` that is in `known`, or "", and what follows it."""
    start = path
    while start and start not in known:
        start = start.rpartition(".")[0]
    return start, path[len(start) :]
