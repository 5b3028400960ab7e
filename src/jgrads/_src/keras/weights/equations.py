"""Compares the einsum equations of two linear layers, whatever their letters."""

import string
from typing import Any

from flax import nnx

from jgrads._src.flax.dense import EinsumDense

LAST_AXIS = "...a,ab->...b"


def of(layer: Any, rank: int) -> str | None:
    """What `layer` computes on inputs of `rank` axes. None if it cannot take them."""
    if isinstance(layer, nnx.Einsum):
        return layer.einsum_str
    if isinstance(layer, EinsumDense):
        return layer.equation
    if not isinstance(layer, nnx.LinearGeneral):
        return LAST_AXIS
    if not all(-rank <= axis < rank for axis in layer.axis):
        return None
    inputs = string.ascii_letters[:rank]
    summed = "".join(inputs[axis] for axis in sorted(axis % rank for axis in layer.axis))
    new = string.ascii_letters[rank : rank + len(layer.out_features)]
    kept = "".join(label for label in inputs if label not in summed)
    return f"{inputs},{inputs[: len(layer.batch_axis)]}{summed}{new}->{kept}{new}"


def input_rank(equation: str, input_shape: list[Any] | None) -> int:
    """Without a shape, an ellipsis counts as one axis."""
    inputs = equation.split(",")[0].replace(" ", "")
    return len(input_shape) if input_shape and "..." in inputs else len(inputs.replace("...", "."))


def kernel_order(theirs: str, ours: str, rank: int) -> list[int] | None:
    """The transposition of their kernel with which our equation gives their result, if any does."""
    (their_ends, their_kernel), (our_ends, our_kernel) = (
        _numbered(e, rank) for e in (theirs, ours)
    )
    if their_ends != our_ends or sorted(their_kernel) != sorted(our_kernel):
        return None
    if their_kernel == our_kernel:
        return list(range(len(our_kernel)))
    distinct = len(set(our_kernel)) == len(our_kernel)
    return [their_kernel.index(label) for label in our_kernel] if distinct else None


def _numbered(equation: str, rank: int) -> tuple[list[list[int]], list[int]]:
    """The labels of the input and result, and of the kernel, as numbers in order of appearance.

    Leading axes that only pass through are left out, since a port may batch in another way.
    """
    inputs, kernel, result = equation.replace(" ", "").replace("->", ",").split(",")
    elided = "".join(chr(0x100 + n) for n in range(rank - len(inputs.replace("...", ""))))
    inputs, result = inputs.replace("...", elided), result.replace("...", elided)
    while inputs and inputs[0] == result[:1] and inputs[0] not in kernel:
        inputs, result = inputs[1:], result[1:]
    number = list(dict.fromkeys(inputs + result + kernel)).index
    return [list(map(number, inputs)), list(map(number, result))], list(map(number, kernel))
