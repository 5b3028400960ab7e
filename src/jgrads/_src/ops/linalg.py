"""Matrix products."""

from typing import Any

import jax

from jgrads._src import checks
from jgrads._src.checks import op
from jgrads._src.dtypes import NUMBER, Tensor, operands
from jgrads._src.kernels.matmul import contract
from jgrads._src.op import transparent


@op
def MatMul(
    a: Tensor,
    b: Tensor,
    transpose_a: bool = False,
    transpose_b: bool = False,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> jax.Array:
    """The product of two matrices, each transposed first if asked, without conjugation.

    `grad_a` and `grad_b` are hints to TensorFlow's compiler, and have no effect.
    """
    a, b = operands(NUMBER, a=a, b=b)
    checks.rank("a", a, 2)
    checks.rank("b", b, 2)
    a_axis = 0 if checks.flag("transpose_a", transpose_a) else 1
    b_axis = 1 if checks.flag("transpose_b", transpose_b) else 0
    if a.shape[a_axis] != b.shape[b_axis]:
        need = f"have size {a.shape[a_axis]} on axis {b_axis}, to match `a` of shape {a.shape}"
        raise checks.value_error("b", need, f"shape {b.shape}")
    return _matmul(a, b, a_axis=a_axis, b_axis=b_axis)


@transparent
def _matmul(a: jax.Array, b: jax.Array, *, a_axis: int, b_axis: int) -> jax.Array:
    return contract(a, b, a_axis, b_axis)


@_matmul.gradient
def _matmul_gradient(
    g: jax.Array, _y: Any, a: jax.Array, b: jax.Array, *, a_axis: int, b_axis: int
) -> tuple[jax.Array, jax.Array]:
    da = contract(g, b, 1, 1 - b_axis) if a_axis == 1 else contract(b, g, 1 - b_axis, 1)
    db = contract(a, g, 1 - a_axis, 0) if b_axis == 0 else contract(g, a, 0, 1 - a_axis)
    return da, db
