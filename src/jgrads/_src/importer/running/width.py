"""Gives a model's 64-bit tensors 64 bits, whatever `jax_enable_x64` says.

A program that has any runs with x64 on. Its nodes that have none run under the caller's setting, so
they compile as they would in any other model. Results and variables leave in the caller's dtypes.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Node
from jgrads._src.importer.patterns.fusions import FUSED
from jgrads._src.importer.preparing.widths import MOVES, NARROWER, is_wide, states_wide
from jgrads._src.importer.running.run import PLUMBING, Narrowed, Run
from jgrads._src.importer.running.switches import MERGES, SWITCHES
from jgrads._src.staging.values import Optional, is_static

_MEETS = (
    *("Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "Sub", "FloorDiv"),
    *("RealDiv", "Bucketize", "LowerBound", "UpperBound", "_Lookup"),
)
"""Ops whose constants are on the scale of their data. The large factor of a hash is not."""
_SENTINEL = 2**62  # a constant beyond this stands for infinity
_LARGEST_EXACT = {"i": 2**31, "u": 2**32, "f": 2**24, "c": 2**24}


def step(run: Run, node: Node, inputs: list[Any], compute: Callable[[list[Any]], Any]) -> Any:
    """`compute(inputs)`, which runs `node`, in the width that the node has in TensorFlow."""
    marks = [run.narrowed.get(id(x)) for x in inputs]
    if any(marks):
        stated = _input_dtypes(node, len(inputs))
        marks = [mark and mark.used_as(dtype) for mark, dtype in zip(marks, stated, strict=True)]
        inputs = [_widened(x, d) if m else x for x, d, m in zip(inputs, stated, marks, strict=True)]
        _refuse_lost_bits(node, inputs, marks)
    is_op = node.op in (FUSED, *run.supplied) or not (
        node.op in PLUMBING or node.op in SWITCHES + MERGES
    )
    has_wide = states_wide(node) or any(is_wide(run.read(x)) for x in inputs)
    with jax.enable_x64(run.x64 or has_wide or not is_op):
        result = compute(inputs)
    carried = _carried(node, marks)
    if carried or node.op in run.supplied:
        for y in jax.tree.leaves(result):
            run.narrowed[id(y)] = carried._replace(value=y) if carried else Narrowed(y)
    return result


def _input_dtypes(node: Node, count: int) -> list[Any]:
    """The dtype that the node states for its data, at each input. A loop or a branch lists them."""
    names = ("Tin", "SrcT", "Tparams", "T", "element_dtype", "dtype")
    stated = next((node.attrs[name] for name in names if name in node.attrs), None)
    return ([None] * count + stated)[-count:] if isinstance(stated, list) else [stated] * count


def _widened(x: Any, dtype: Any) -> Any:
    return x.astype(dtype) if is_wide(dtype) and getattr(x, "dtype", None) == NARROWER[dtype] else x


def _carried(node: Node, marks: list[Narrowed | None]) -> Narrowed | None:
    """The mark of the input whose values the node passes on."""
    if node.op in ("Pack", "ConcatV2"):
        return next((mark for mark in marks if mark and mark.lost is not None), None)
    if not marks or marks[0] is None or marks[0].lost is None:
        return None
    if node.op == "Cast":  # a float that the graph narrows has lost nothing by being narrowed early
        return marks[0] if marks[0].lost.kind in "iu" or is_wide(node.attrs["DstT"]) else None
    return marks[0] if node.op in MOVES else None


def _refuse_lost_bits(node: Node, inputs: list[Any], marks: list[Narrowed | None]) -> None:
    """JAX narrows the arguments of a jitted function, which cannot be seen in their values."""
    mark = next((mark for mark in marks if mark and mark.lost is not None), None)
    if node.op not in _MEETS or mark is None or mark.lost is None:
        return
    given = [x.parts[0] if isinstance(x, Optional) and x.parts else x for x in inputs[:2]]
    for constant in (*filter(is_static, given), np.array(node.attrs.get("boundaries", []))):
        sizes = abs(constant.real.astype(float)) if constant.dtype != object else np.zeros(0)
        if (largest := sizes[sizes < _SENTINEL].max(initial=0)) > _LARGEST_EXACT[mark.lost.kind]:
            raise TypeError(
                f"it meets input {mark.position} with the constant {largest:.6g}, so that input "
                f"needs the 64 bits of {mark.lost}. JAX has narrowed it to 32. Turn x64 on, "
                'with `jax.config.update("jax_enable_x64", True)`'
            )


def of_unknown_dtype(value: Any) -> Any:
    """An input whose dtype the graph does not state, in JAX's default width if it fits that.

    Python's numbers have 64 bits in NumPy, and most often stand for tensors of 32.
    """
    dtype = jax.dtypes.canonicalize_dtype(value.dtype)
    with np.errstate(all="ignore"):
        narrow = value.astype(dtype)
    return value if is_static(value) and _is_cut(value, narrow).any() else narrow


def marked_arguments(arguments: list[Any]) -> dict[int, Narrowed]:
    """The arguments that may stand for 64-bit tensors. A traced one may have lost bits."""
    return {
        id(x): Narrowed(x, i if checks.is_traced(x) else None)
        for i, x in enumerate(arguments)
        if x.dtype in NARROWER.values()
    }


def wide_variable(name: str, value: Any, dtype: np.dtype, exact: np.ndarray | None) -> Any:
    """A variable in TensorFlow's `dtype`. `exact` is the value that it had there at the import.

    An entry that has not changed since gets the bits back that the module could not hold.
    """
    wide = _widened(value, dtype)
    if wide is value or exact is None or exact.shape != value.shape:
        return wide
    with np.errstate(all="ignore"):
        held = exact.astype(value.dtype)
        lost = np.where((exact == held) | np.isnan(exact), 0, exact - held)
    if not lost.any():
        return wide
    if (is_cut := _is_cut(exact, held)).any():
        need = f"keep its entries that do not fit {value.dtype}, unless `jax_enable_x64` is on"
        checks.data(name, checks.value_if_known(value), lambda v: (v == held) | ~is_cut, need)
    return jnp.where(is_cut, exact, wide + jnp.where(value == held, lost, 0))


def _is_cut(wide: Any, narrow: Any) -> Any:
    """Which entries wrapped around or overflowed. A float that is only rounded fits."""
    if wide.dtype.kind in "iu":
        return wide != narrow.astype(wide.dtype)
    return (abs(narrow) == np.inf) & (abs(wide) != np.inf)


def narrowed(name: str, value: Any, is_checked: bool = True) -> Any:
    """`value` in 32 bits, for a caller that has x64 off."""
    if not is_wide(value):
        return value
    dtype = NARROWER[value.dtype]
    with np.errstate(all="ignore"):
        if is_checked:
            need = f"fit {dtype}, unless `jax_enable_x64` is on"
            known = checks.value_if_known(value)
            checks.data(name, known, lambda v: ~_is_cut(v, v.astype(dtype)), need)
        return value.astype(dtype)
