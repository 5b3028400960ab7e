"""Answers questions that lead from node to node, in time linear in the size of the file."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from jgrads._src.porting.source.file import File

Step = bool | Iterable[Any]


def search(step: Callable[..., Step]) -> Callable[..., bool]:
    """Makes a question of `step(file, node, *settings)`, which answers it or names other nodes.

    The answer is then yes if it is for any of those. They may lead round in a circle, or on for
    thousands of lines. The file keeps every answer, so `step` sees no node twice.
    """

    @functools.wraps(step)
    def question(file: File, start: Any, *settings: Any) -> bool:
        known = file.answers[step, settings]
        asked_by: dict[Any, list[Any]] = defaultdict(list)
        waiting, found = [start], []
        while waiting:
            if (node := waiting.pop()) not in known:
                others = node is not None and step(file, node, *settings)
                known[node] = others is True
                for other in () if isinstance(others, bool) else others:
                    asked_by[other].append(node)
                    waiting.append(other)
            found += [node] * known[node]
        while found:
            found += (askers := asked_by.pop(found.pop(), []))
            known.update(dict.fromkeys(askers, True))
        return known[start]

    return question
