"""`while_loop`, which has a gradient wherever JAX can give it one."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from jgrads._src.api.control.callbacks import (
    adapter,
    as_tensors,
    callback,
    predicate,
    put_together,
    taken_apart,
)
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import INTEGER, Tensor, operands
from jgrads._src.staging import limits
from jgrads._src.staging.carrying import Mismatch
from jgrads._src.staging.loops import Loop
from jgrads._src.staging.scope import Scope

_MOST_STEPS = 2**31 - 1  # the count is an int32


@adapter
def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Tensor | None = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and returns them.

    Eagerly it is a Python loop. Under `jit` it has a gradient if constants decide or bound the
    number of iterations, as `i < shape(x)[0]`, `(i < 5) & (sum(y) < 100)` and a static
    `maximum_iterations` do. Any other has derivatives in forward mode only.
    A loop whose variables change shape needs a static condition, and is unrolled.
    `shape_invariants`, `parallel_iterations` and `swap_memory` have no effect.
    """
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise errors.type_error("loop_vars", "be a list or tuple, and not empty", repr(loop_vars))
    test, advance = callback("cond", cond), callback("body", body)
    start, structure = taken_apart(loop_vars)
    limit: Any = maximum_iterations
    most_bounded = limits.MOST_BOUNDED_STEPS
    if checks.is_symbolic(limit):
        limit = jax.numpy.asarray(limit)
    if checks.is_traced(limit):
        limit = operands(INTEGER, maximum_iterations=limit)[0].reshape(())
    elif limit is not None:
        limit = min(checks.integer("maximum_iterations", limit, least=0), _MOST_STEPS - 1)
        most_bounded = max(most_bounded, limit + 1)

    def tested(variables: list[Any], taken: Any) -> list[Any]:
        holds = predicate("cond", test(*put_together(structure, variables)))
        holds = holds if limit is None else (taken < limit) & holds
        return [*variables, taken, holds if checks.is_traced(holds) else np.array(holds)]

    def step(scope: Scope, values: list[Any]) -> list[Any]:
        *variables, taken, _ = values
        with errors.in_users_trace(scope.can_unroll):
            later = taken_apart(advance(*put_together(structure, variables)))[0]
            if len(later) != len(variables):
                need = f"return as many tensors as `loop_vars` has, {len(variables)}"
                raise errors.value_error("body", need, len(later))
            return tested(later, taken + np.int32(1))

    loop = Loop(step, [True] * (len(start) + 1), _MOST_STEPS, most_bounded)
    try:
        *final, _, _ = loop.run(Scope(), tested(start, np.int32(0)))
    except Mismatch as error:
        need = (
            f"keep the shapes and dtypes of `loop_vars`, such as {error.first}, if `cond` is traced"
        )
        raise errors.not_static("body", need, error.second) from None
    result = put_together(structure, as_tensors(final))
    return result if back_prop else lax.stop_gradient(result)
