"""Maps, scans and folds over the first axis."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.api.control.callbacks import adapter, callback, tensors
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.constants import constant, is_staging
from jgrads._src.arguments.dtypes import ANY, INEXACT, operands
from jgrads._src.staging.limits import MOST_UNROLLED_STEPS


def _rows(elems: Any, *, may_broadcast: bool = False) -> tuple[Any, int]:
    """`elems` as a pytree of arrays, and their common length."""
    elems = jax.tree.map(lambda x: operands(ANY, elems=x)[0], elems)
    for x in (leaves := jax.tree.leaves(elems)):
        checks.min_rank("elems", x, 1)
    lengths = list(dict.fromkeys(x.shape[0] for x in leaves))
    if may_broadcast and len(lengths) > 1:
        lengths = [n for n in lengths if n != 1]
    if len(lengths) != 1:
        raise errors.value_error("elems", "have one length", [x.shape for x in leaves])
    return elems, lengths[0]


def _kept_static(given: Any, rows: jax.Array) -> Any:
    """`rows`, as a constant if they were `given` as one, since `jit` would trace `rows[i]`."""
    is_kept = is_staging() and not checks.is_traced(given) and not INEXACT.allows(rows.dtype)
    return constant(np.asarray(given, rows.dtype)) if is_kept else rows


def _unrolled(call: Callable[[Any], Any], rows: Any, length: int) -> Any:
    results = [tensors(call(jax.tree.map(itemgetter(i), rows))) for i in range(length)]
    return jax.tree.map(lambda *each: jnp.stack(each), *results)


def _accumulate(
    fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, back_prop: bool, reverse: bool
) -> tuple[Any, Any]:
    """The last accumulator, and all of them. JAX drops whichever is not used."""
    call, (elems, length) = callback("fn", fn), _rows(elems)
    start, head = tensors(initializer), None
    if initializer is None:
        if length == 0:
            raise errors.value_error("elems", "have an entry if there is no `initializer`", 0)
        first, rest = (slice(-1, None), slice(-1)) if reverse else (slice(1), slice(1, None))
        head, elems = (jax.tree.map(lambda x, part=p: x[part], elems) for p in (first, rest))
        start = jax.tree.map(lambda x: x[0], head)

    def step(total: Any, x: Any) -> tuple[Any, Any]:
        leaves = jax.tree.leaves(tensors(call(total, x)))  # a list may stand for a tuple
        return (jax.tree.unflatten(jax.tree.structure(start), leaves),) * 2

    last, every = lax.scan(step, start, elems, reverse=reverse)
    if head is not None:
        parts = (every, head) if reverse else (head, every)
        every = jax.tree.map(lambda *xs: jnp.concatenate(xs), *parts)
    return (last, every) if back_prop else lax.stop_gradient((last, every))


@adapter
def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `total = fn(total, row)` over the rows of `elems`, stacked.

    `total` starts as `initializer`, or else as the first row. `parallel_iterations`, `swap_memory`
    and `infer_shape` have no effect.
    """
    return _accumulate(fn, elems, initializer, back_prop, reverse)[1]


@adapter
def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `scan`."""
    return _accumulate(fn, elems, initializer, back_prop, False)[0]


@adapter
def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """`foldl`, from the last row to the first."""
    return _accumulate(fn, elems, initializer, back_prop, True)[0]


@adapter
def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """`fn` of each row of `elems` in turn, stacked. `fn` is traced, as in `lax.map`.

    If `fn` needs a row's value, as `x[:i]` does, and that is static, the map is unrolled. The
    result's structure and dtypes are those that `fn` returns, so of the options only `back_prop`
    has an effect.
    """
    call, (rows, length) = callback("fn", fn), _rows(elems)
    is_static = not all(map(checks.is_traced, jax.tree.leaves(elems)))
    can_unroll = is_static and 0 < length <= MOST_UNROLLED_STEPS
    try:
        with errors.in_users_trace(can_unroll):
            results = lax.map(lambda x: tensors(call(x)), rows)
    except errors.NotStatic:
        if not can_unroll:
            raise
        results = _unrolled(call, jax.tree.map(_kept_static, elems, rows), length)
    return results if back_prop else lax.stop_gradient(results)


@adapter
def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """`fn` of all rows of `elems` at once, as in `jax.vmap`. An array of one row is broadcast."""
    call, (elems, length) = callback("fn", fn), _rows(elems, may_broadcast=True)
    rows = jax.tree.map(lambda x: jnp.broadcast_to(x, (length, *x.shape[1:])), elems)
    return jax.vmap(lambda x: tensors(call(x)))(rows)
