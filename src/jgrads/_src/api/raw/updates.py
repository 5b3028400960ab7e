"""The ops that change part of a variable, as pure functions from its value to its next one."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops import scatter
from jgrads._src.ops.arithmetic import Mul
from jgrads._src.ops.division import Div
from jgrads._src.ops.segments import UnsortedSegmentProd
from jgrads._src.ops.slicing import TensorStridedSliceUpdate

Array = jax.Array
Function = Callable[..., Array]


def _at_points(op: Function) -> Function:
    def update(
        ref: Tensor, indices: Tensor, updates: Tensor, bad_indices_policy: str = ""
    ) -> Array:
        return op(ref, indices, updates, bad_indices_policy)

    return update


def _at_rows(op: Function) -> Function:
    def update(ref: Tensor, indices: Tensor, updates: Tensor) -> Array:
        (x, new), rows = operands(ANY, ref=ref, updates=updates), ids.read("indices", indices)
        if not new.ndim:
            new = jnp.broadcast_to(new, rows.shape + x.shape[1:])
        return op(x, rows.reshape(-1, 1), ids.as_rows("updates", new, "indices", rows))

    return update


def _by_product(op: Function) -> Function:
    """Applies `op` to each row and the product of all its updates."""

    def combine(x: Array, points: Any, updates: Array) -> Array:
        ids.check_range("indices", points[:, 0], x.shape[0])
        return op(x, UnsortedSegmentProd(updates, points[:, 0], x.shape[0]))

    return combine


def _assign_slice(
    ref: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Ints,
    value: Tensor,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return TensorStridedSliceUpdate(ref, begin, end, strides, value, *masks)


_SCATTERS: dict[str, Function] = {
    "Update": scatter.TensorScatterUpdate,
    "Add": scatter.TensorScatterAdd,
    "Sub": scatter.TensorScatterSub,
    "Min": scatter.TensorScatterMin,
    "Max": scatter.TensorScatterMax,
}
_OF_REFERENCES = {
    **{f"ScatterNd{kind}": _at_points(op) for kind, op in _SCATTERS.items()},
    **{f"Scatter{kind}": _at_rows(op) for kind, op in _SCATTERS.items()},
    "ScatterMul": _at_rows(_by_product(Mul)),
    "ScatterDiv": _at_rows(_by_product(Div)),
    "StridedSliceAssign": _assign_slice,
}

UPDATES: dict[str, Function] = {
    prefix + op: update for op, update in _OF_REFERENCES.items() for prefix in ("", "Resource")
}
"""By op name. Each takes the variable's value in place of the variable, and returns its new one."""


def _in_place(op: Function) -> Function:
    """These ops take a tensor. TensorFlow writes over it, and graphs go on with the result."""

    def adapter(x: Tensor, i: Tensor, v: Tensor) -> Array:
        return _at_rows(op)(x, ids.read("i", i) % np.shape(x)[0], v)

    return adapter


for _kind in ("Update", "Add", "Sub"):
    composed(f"Inplace{_kind}")(_in_place(_SCATTERS[_kind]))
