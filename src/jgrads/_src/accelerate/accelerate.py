"""`jgrads.accelerate`."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from jgrads._src.accelerate.rewrite import MATCHERS, Tuned
from jgrads._src.arguments import cpu_kernels, errors
from jgrads._src.autodiff.marking import marked_p, run_marked
from jgrads._src.jaxprs import walk

P = ParamSpec("P")
R = TypeVar("R")


def accelerate(f: Callable[P, R], *, log: Callable[[str], Any] | None = None) -> Callable[P, R]:
    """`f`, with its convolutions and pools on kernels that are tuned for CPU, forward and backward.

    Results and derivatives are those of `f` up to rounding, and other platforms compile `f` as it
    is. `f` is traced, as by `jax.jit`, but the leaves of its arguments may be any objects. NNX
    modules among them are updated in place. `log`, such as `print`, gets a line for each
    convolution and pool whenever `f` is traced, which names the kernel that it gets.

    >>> import jax, jax.numpy as jnp, jgrads
    >>> def smooth(x):
    ...     return jax.lax.reduce_window(x, 0.0, jax.lax.add, (2,), (1,), "VALID")
    >>> jgrads.accelerate(smooth, log=print)(jnp.arange(4.0)).tolist()
    reduce_window_sum of float32[4]: shifted sums
    [1.0, 3.0, 5.0]
    """
    with errors.errors_from("accelerate"):
        for argument, value in {"f": f, "log": log or print}.items():
            if not callable(value):
                raise errors.type_error(argument, "be a function", repr(value))
    run = functools.partial(
        run_marked, kind=Tuned, observe=log and functools.partial(_describe, log)
    )

    @functools.wraps(f, updated=())
    def accelerated(*args: P.args, **kwargs: P.kwargs) -> R:
        if cpu_kernels.chosen.value == "plain":
            return f(*args, **kwargs)
        if "flax.nnx" not in sys.modules:  # then no argument is a module
            return run(lambda: f(*args, **kwargs))
        from jgrads._src.accelerate.nnx_updates import call_in_trace

        return call_in_trace(run, f, args, kwargs)

    return accelerated


def _describe(log: Callable[[str], Any], program: walk.Program) -> None:
    for eqn in walk.equations(program):
        if eqn.primitive is not marked_p or not isinstance(eqn.params["original"], Tuned):
            continue
        original = eqn.params["original"]
        if original.body is not None:
            _describe(log, original.body)
        elif original.primitive.name in MATCHERS:
            types = " and ".join(f"{x.dtype}{list(x.shape)}" for x in original.inputs)
            found = original.replacement
            log(f"{original} of {types}: {found.name if found else 'left as it is'}")
