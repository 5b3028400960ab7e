"""Patterns of nodes, and the search for one that ends at a given node.

    Op("Mul", Input("x"), Op("Sigmoid", Input("x")))

A name that stands twice must mean the same both times. A pattern has a fixed size, so trying it
takes constant time.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jgrads._src.importer.calls import output_fields
from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.preparing.pruning import writes

_COMMUTATIVE = ("Add", "AddV2", "Mul", "SquaredDifference")
_IDENTITIES = ("Identity", "_Argument")
_MOST_HOPS = 6
_MOST_ENTRIES = 32


@dataclass(frozen=True)
class Scope:
    """The nodes to search, the functions that they may name, and the ops that a user replaced."""

    nodes: Mapping[str, Node]
    functions: Mapping[str, Function]
    supplied: Collection[str]

    def is_ordinary(self, node: Node) -> bool:
        """Whether `node` has its op's own value and gradient."""
        is_own = node.attrs.get("_gradient_op_type", node.op) == node.op
        return is_own and node.op not in self.supplied

    def ordinary(self, ref: Ref) -> Node | None:
        """The node whose first output is `ref`, if it is ordinary."""
        node = None if ref.position else self.nodes.get(ref.node)
        return node if node and self.is_ordinary(node) else None

    def behind(self, ref: Ref, ops: Collection[str] = ()) -> tuple[Ref, tuple[Node, ...]]:
        """Where `ref` comes from, past a few identities and `ops`, and the nodes on the way."""
        passed: tuple[Node, ...] = ()
        while len(passed) < _MOST_HOPS and (node := self.ordinary(ref)) and node.inputs:
            if node.op not in _IDENTITIES and node.op not in ops:
                break
            ref, passed = node.inputs[0], (*passed, node)
        return ref, passed

    def counted(self, ref: Ref) -> Ref:
        """`ref` by its position among all of its node's outputs, with no field."""
        fields = output_fields(self.nodes[ref.node].op) if ref.node in self.nodes else ()
        return Ref(ref.node, ref.position + (fields.index(ref.field) if ref.field in fields else 0))

    def is_reference(self, ref: Ref) -> bool:
        """Whether `ref` is a variable of TF1, whose value depends on when a node reads it."""
        op = self.nodes[ref.node].op if ref.node in self.nodes else ""
        return op in ("Variable", "VariableV2") or op.startswith("Ref") or writes(op)


@dataclass(frozen=True)
class Match:
    """What a pattern's names stand for, and the nodes that it covers.

    An `Input` is a `Ref`, a `Constant` is an array, and an `Op` is a `Node`.
    """

    named: dict[str, Any] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()

    def naming(self, name: str, value: Any) -> Iterator["Match"]:
        if not name:
            yield self
        elif name not in self.named:
            yield Match(self.named | {name: value}, self.nodes)
        elif _same(self.named[name], value):
            yield self

    def covering(self, *nodes: Node) -> "Match":
        return Match(self.named, self.nodes + nodes)


def _same(a: Any, b: Any) -> bool:
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else a is b or a == b


class Pattern:
    def matches(self, scope: Scope, ref: Ref, so_far: Match) -> Iterator[Match]:
        """Each way in which the tensor `ref` fits, given what has matched `so_far`."""
        raise NotImplementedError

    def __or__(self, other: "Pattern") -> "Pattern":
        return Either(self, other)


@dataclass(frozen=True)
class Either(Pattern):
    first: Pattern
    second: Pattern

    def matches(self, scope: Scope, ref: Ref, so_far: Match) -> Iterator[Match]:
        yield from self.first.matches(scope, ref, so_far)
        yield from self.second.matches(scope, ref, so_far)


@dataclass(frozen=True)
class Input(Pattern):
    """Any tensor. It becomes an input of the fused node."""

    name: str

    def matches(self, scope: Scope, ref: Ref, so_far: Match) -> Iterator[Match]:
        if not scope.is_reference(ref):
            yield from so_far.naming(self.name, ref)


@dataclass(frozen=True)
class Constant(Pattern):
    """A small constant, perhaps cast to a float, for which `test` holds."""

    name: str
    test: Callable[[np.ndarray], Any]

    def matches(self, scope: Scope, ref: Ref, so_far: Match) -> Iterator[Match]:
        ref, passed = scope.behind(ref, ["Cast"])
        node = scope.ordinary(ref)
        value = node.attrs.get("value") if node and node.op == "Const" else None
        if not node or not isinstance(value, np.ndarray) or value.dtype.kind not in "if":
            return
        if value.size > _MOST_ENTRIES:
            return
        for cast in (n for n in reversed(passed) if n.op == "Cast"):
            dtype = cast.attrs.get("DstT")
            if not isinstance(dtype, np.dtype) or cast.attrs.get("Truncate"):
                return
            with np.errstate(all="ignore"):
                value = value.astype(dtype)
        if self.test(value):
            yield from so_far.covering(*passed, node).naming(self.name, value)


def scalar(name: str) -> Pattern:
    return Constant(name, lambda value: value.ndim == 0)


def number(wanted: float) -> Pattern:
    """The scalar that is nearest to `wanted` in its own dtype."""
    return Constant("", lambda v: v.ndim == 0 and v.dtype.kind == "f" and v == v.dtype.type(wanted))


class Op(Pattern):
    """A node of one of `ops`, for which `test` holds. A number stands for a constant."""

    def __init__(
        self,
        ops: str,
        *inputs: Pattern | float,
        name: str = "",
        test: Callable[[Node], Any] = lambda _: True,
    ) -> None:
        self.ops, self.name, self.test = ops.split(), name, test
        self.inputs = [p if isinstance(p, Pattern) else number(p) for p in inputs]

    def matches(self, scope: Scope, ref: Ref, so_far: Match) -> Iterator[Match]:
        ref, passed = scope.behind(ref)
        if node := scope.ordinary(ref):
            yield from self.at(scope, node, so_far.covering(*passed))

    def at(self, scope: Scope, node: Node, so_far: Match) -> Iterator[Match]:
        if node.op not in self.ops or len(node.inputs) != len(self.inputs) or not self.test(node):
            return
        for refs in (node.inputs, node.inputs[::-1])[: 1 + (node.op in _COMMUTATIVE)]:
            found = list(so_far.covering(node).naming(self.name, node))
            for pattern, ref in zip(self.inputs, refs, strict=True):
                found = [new for old in found for new in pattern.matches(scope, ref, old)]
            yield from found


def add(a: Pattern | float, b: Pattern | float) -> Op:
    return Op("AddV2 Add", a, b)


def sub(a: Pattern | float, b: Pattern | float) -> Op:
    return Op("Sub", a, b)


def mul(a: Pattern | float, b: Pattern | float) -> Op:
    return Op("Mul", a, b)
