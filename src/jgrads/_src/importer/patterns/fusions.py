"""The record of fusions, and the node that runs one.

A fused node holds the nodes that it replaced. Shapes and dtypes are known only when it runs, and if
its kernel does not take them, it runs those nodes instead.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jgrads._src.importer.model import Node
from jgrads._src.importer.patterns.matching import Match, Op, Scope
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging.values import is_static

F = TypeVar("F", bound=Callable[..., Any])
Finder = Callable[[Scope, Node], Iterator[Match]]

FUSED = "_Fused"


class Fusion(NamedTuple):
    kernel: str
    find: Finder


FUSIONS: dict[str, list[Fusion]] = {}
"""By the op of the pattern's last node."""
KERNELS: dict[str, Callable[..., Any]] = {}


def fusion(ops: str, find: Finder) -> Callable[[F], F]:
    """Registers a kernel for what `find` matches at a node of one of `ops`.

    The kernel gets the match's names as keywords. It returns None for operands that it refuses.
    """

    def register(kernel: F) -> F:
        KERNELS[kernel.__name__] = kernel
        for op in ops.split():
            FUSIONS.setdefault(op, []).append(Fusion(kernel.__name__, find))
        return kernel

    return register


def spelled(
    *patterns: Op, then: Callable[[Scope, Match], Match] = lambda _, match: match
) -> Callable[[F], F]:
    """Registers a kernel for any of `patterns`. `then` may add names to a match."""

    def find(scope: Scope, node: Node) -> Iterator[Match]:
        if scope.is_ordinary(node):
            yield from (then(scope, m) for p in patterns for m in p.at(scope, node, Match()))

    return fusion(" ".join({op: None for p in patterns for op in p.ops}), find)


def is_wide(*xs: Any) -> bool:
    """Whether all are float32, or all float64. Half precision is left to round as it is spelled."""
    if not all(isinstance(x, jax.Array) or is_static(x) for x in xs):
        return False
    dtypes = {jax.dtypes.canonicalize_dtype(x.dtype) for x in xs if x.dtype != object}
    return all(x.dtype != object for x in xs) and dtypes in ({_SINGLE}, {_DOUBLE})


_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


@plumbing(FUSED)
def _fused(run: Run, node: Node, inputs: list[Any]) -> Any:
    inputs, result = list(map(run.read, inputs)), None
    if not all(map(is_static, inputs)):  # these are folded, node by node
        operands = dict(zip(node.attrs["names"], inputs, strict=True))
        result = KERNELS[node.attrs["kernel"]](**operands, **node.attrs["settings"])
    # A kernel may have one more output for other kernels. They get None where it did not run.
    return [*run.evaluate(run, node.attrs["plain"], inputs), None] if result is None else result
