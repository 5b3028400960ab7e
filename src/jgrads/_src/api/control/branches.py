"""Branches. A concrete condition picks one in Python, and a traced one becomes `lax.switch`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.api.control.callbacks import (
    adapter,
    as_tensors,
    callback,
    predicate,
    put_together,
    taken_apart,
    tensors,
)
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.staging.branches import choose
from jgrads._src.staging.carrying import Mismatch
from jgrads._src.staging.scope import Scope

Branch = Callable[[], Any]


def _switch(index: Any, branches: Sequence[Branch]) -> Any:
    if not checks.is_traced(index):
        return tensors(branches[int(index)]())
    structures = []

    def flat(branch: Branch) -> list[Any]:
        leaves, structure = taken_apart(branch())
        structures.append((_outline(jax.tree.unflatten(structure, leaves)), structure))
        if structures[0][0] != structures[-1][0]:
            got = f"{structures[0][1]} and {structure}"
            raise TypeError(f"{errors.speaker()}: branches must return one structure, got {got}")
        return leaves

    try:
        leaves = choose(Scope(), index, [functools.partial(flat, branch) for branch in branches])
    except Mismatch as error:
        raise errors.NotStatic(f"{errors.speaker()}: {error}") from None
    return put_together(structures[-1][1], as_tensors(leaves))


def _outline(result: Any) -> Any:
    """The structure of a branch's result, in which a list may stand for a tuple."""
    if type(result) in (list, tuple):
        return list(map(_outline, result))
    return jax.tree.structure(result)


@adapter
def cond(
    pred: Tensor,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
) -> Any:
    """`true_fn()` if `pred` holds, and otherwise `false_fn()`.

    If `pred` is traced, the two must return the same structure, shapes and dtypes.
    """
    branches = callback("false_fn", false_fn), callback("true_fn", true_fn)
    chosen = predicate("pred", pred)
    return _switch(chosen if isinstance(chosen, bool) else chosen.astype(int), branches)


@adapter
def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """The result of the first function whose condition holds, or else of `default`.

    It is an error if none holds and there is no `default`, or if several do and it is `exclusive`.
    Unless `strict`, a result that is a list of one entry becomes that entry.
    """
    pairs = list(pred_fn_pairs)
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        need = "be a list of one or more (condition, function) pairs"
        raise errors.type_error("pred_fn_pairs", need, repr(pred_fn_pairs))
    holds = [predicate("pred_fn_pairs", pred) for pred, _ in pairs]
    branches = [callback("pred_fn_pairs", function) for _, function in pairs]
    if exclusive:
        need = "have at most one true condition if `exclusive`"
        checks.assertion("pred_fn_pairs", sum(holds), lambda n: n <= 1, need)
    if default is None:
        need = "have a true condition if there is no `default`"
        checks.assertion("pred_fn_pairs", sum(holds), lambda n: n >= 1, need)
    branches.append(branches[-1] if default is None else callback("default", default))
    holds.append(True)
    first = jnp.argmax(jnp.array(holds)) if checks.is_traced(holds) else holds.index(True)
    result = _switch(first, branches)
    return (
        result[0] if not strict and type(result) in (list, tuple) and len(result) == 1 else result
    )


@adapter
def switch_case(
    branch_index: Tensor,
    branch_fns: Sequence[Branch] | Sequence[tuple[int, Branch]] | Mapping[int, Branch],
    default: Branch | None = None,
    name: str | None = "switch_case",
) -> Any:
    """The result of the function numbered `branch_index`.

    An index out of range runs `default`, or without one the last function.
    """
    listed: list[Any] = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    numbered = dict(enumerate(listed) if all(map(callable, listed)) else listed)
    if not listed or sorted(numbered) != list(range(len(listed))):
        need = "have functions numbered 0, 1, … without a gap or a repeat"
        raise errors.value_error("branch_fns", need, sorted(numbered))
    branches = [callback("branch_fns", numbered[i]) for i in range(len(listed))]
    if default is not None:
        branches.append(callback("default", default))
    index = ids.read("branch_index", branch_index)
    if index.ndim:
        raise errors.value_error("branch_index", "be a scalar", f"shape {index.shape}")
    valid, last = (index >= 0) & (index < len(listed)), len(branches) - 1
    if isinstance(index, jax.Array):
        return _switch(jnp.where(valid, index, last), branches)
    return _switch(index if valid else last, branches)
