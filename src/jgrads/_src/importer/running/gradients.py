"""Nodes to which `tf.custom_gradient` gave a gradient of their own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.autodiff.given_rule import with_rule
from jgrads._src.importer.model import Function, Node
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.ops.arithmetic import AddV2, Mul, Sub
from jgrads._src.ops.guards import Identity
from jgrads._src.ops.unary import Neg
from jgrads._src.staging.values import Handle, array, is_static

_THREEFRY = "threefry2x32"
_STAND_INS: dict[tuple[str, int], Callable[..., jax.Array]] = {
    ("Identity", 1): Identity,
    ("Neg", 1): Neg,
    ("Add", 2): AddV2,
    ("AddV2", 2): AddV2,
    ("Sub", 2): Sub,
    ("Mul", 2): Mul,
}
"""By name and number of inputs, the ops whose gradients read nothing of a node but its inputs."""


@dataclass(frozen=True)
class _Rule:
    """Runs a gradient function. A random one has its key as the last operand.

    Equal rules share one compiled program.
    """

    identity: tuple[Any, ...]
    count: int
    positions: tuple[int, ...]
    function: Function = field(compare=False)
    captures: tuple[Any, ...] = field(compare=False)
    """Static values and handles. None stands for the next operand, as a handle's value is."""
    run: Run = field(compare=False)

    def __call__(self, cotangents: tuple[Any, ...], operands: tuple[Any, ...]) -> list[Any]:
        rest, run, captures = (
            iter(operands[self.count :]),
            replace(self.run, store={}, narrowed={}),
            [],
        )
        for capture in self.captures:
            if isinstance(capture, Handle):
                run.store[capture.key] = next(rest)
            captures.append(next(rest) if capture is None else capture)
        run.key = next((jax.random.wrap_key_data(words, impl=_THREEFRY) for words in rest), None)
        pairs = zip(cotangents, operands, strict=False)
        given = [jnp.zeros_like(x) if g is None else g.conj() for g, x in pairs]
        results = run.evaluate(run, self.function, given + captures)
        grads: list[Any] = [None] * len(operands)
        for i, grad in zip(self.positions, results, strict=True):
            if INEXACT.allows(operands[i].dtype):
                grads[i] = _shaped_like(array(grad).conj(), operands[i])
        return grads


def _shaped_like(grad: jax.Array, x: jax.Array) -> jax.Array:
    return grad.reshape(x.shape) if grad.size == x.size else jnp.broadcast_to(grad, x.shape)


def _hashable(value: Any) -> Any:
    return (value.dtype, value.shape, *value.flat) if is_static(value) else value


@plumbing("_CustomGradient")
def _custom_gradient(run: Run, node: Node, inputs: list[Any]) -> Any:
    count, function = node.attrs["count"], run.functions[node.attrs["gradient"].name]
    inputs = list(map(run.read, inputs))
    values, captures = inputs[:count], inputs[count:]
    if not any(isinstance(x, jax.core.Tracer) for x in values):
        return values
    # TensorFlow passes a variable's handle among the values, for the variable's gradient.
    operands = [run.store[x.key] if isinstance(x, Handle) else array(x) for x in values]
    fixed = [
        x if isinstance(x, Handle) or (is_static(x) and x.size <= 64) else None for x in captures
    ]
    for capture, kept in zip(captures, fixed, strict=True):
        if not is_static(kept):
            operands.append(array(capture) if kept is None else run.store[capture.key])
    if node.attrs.get("is_random") and run.key is not None:
        operands.append(jax.random.bits(run.next_key(), (2,), "uint32"))
    empty = Run(run.evaluate, run.functions, run.supplied, None, x64=run.x64)
    identity = (id(function), run.x64, *map(_hashable, fixed))
    rule = _Rule(identity, count, node.attrs["positions"], function, tuple(fixed), empty)
    results = with_rule(*operands, count=count, rule=rule)
    return [y if isinstance(x, jax.Array) else x for x, y in zip(values, results, strict=True)]


def with_gradient_of(other: jax.Array, value: jax.Array) -> jax.Array:
    """`value`, whose cotangent goes to `other` instead."""
    return with_rule(jax.lax.stop_gradient(value), other, count=1, rule=_to_second)[0]


def _to_second(cotangents: tuple[Any, ...], _operands: Any) -> list[Any]:
    return [None, cotangents[0]]


@dataclass(frozen=True)
class _Lost:
    node: str
    kind: str

    def __call__(self, _cotangents: Any, _operands: Any) -> list[Any]:
        raise LookupError(
            f"node {self.node!r} has the custom gradient {self.kind!r}, which was not kept with "
            "the graph. Import the live model, or save it with "
            "`tf.saved_model.SaveOptions(experimental_custom_gradients=True)`"
        )


def with_other_gradient(node: Node, inputs: list[Any], results: Any) -> Any:
    """The results of a node whose gradient is not its op's, and is not in the graph either.

    `gradient_override_map` may name another op's gradient. Any other name stood for Python code.
    """
    label = node.attrs["_gradient_op_type"]
    stand_in = _STAND_INS.get((label, len(inputs)))
    if stand_in and isinstance(results, jax.core.Tracer):
        other = stand_in(*map(array, inputs))
        if (other.shape, other.dtype) == (results.shape, results.dtype):
            return with_gradient_of(other, results)
    rule = _Lost(node.name, label)

    def guarded(y: Any) -> Any:
        return with_rule(y, count=1, rule=rule)[0] if isinstance(y, jax.core.Tracer) else y

    return jax.tree.map(guarded, results)
