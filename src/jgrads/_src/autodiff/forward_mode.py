"""Forward mode through any `custom_vjp`, by transposing the whole function's backward pass.

jgrads' own ops do not need this. `jax.jvp` refuses those of other libraries, such as `odeint`.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.autodiff.primitives import in_some


def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`jax.jvp`, for functions that may hold other libraries' `custom_vjp`s.

    Returns `fun(*primals)` and its derivative along `tangents`, then the auxiliary output if
    `has_aux`. `fun` must work in reverse mode, so it may not differentiate a `lax.while_loop`.
    """
    primals, tangents = jax.jvp(lambda *xs: xs, primals, tangents)  # JAX's checks of the pair
    y, pushforward, *aux = _linearize(fun, primals, has_aux)
    return y, pushforward(*tangents), *aux


def jacfwd(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """`jax.jacfwd`, for the functions that `jvp` takes: the Jacobian, a column at a time."""
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    columns = tuple(range(len(numbers))) if isinstance(argnums, Sequence) else 0

    @functools.wraps(fun)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        def of_chosen(*chosen: Any) -> Any:
            merged = list(args)
            for number, value in zip(numbers, chosen, strict=True):
                merged[number] = value
            return fun(*merged, **kwargs)

        primals = [args[number] for number in numbers]
        y, pushforward, *aux = _linearize(of_chosen, primals, has_aux)
        # JAX lays out the Jacobian of a stand-in, whose only derivative is `pushforward`.
        stand_in = jax.custom_jvp(lambda *_: y)
        stand_in.defjvp(lambda _, tangents: (y, pushforward(*tangents)))
        result = jax.jacfwd(stand_in, columns, holomorphic=holomorphic)(*primals)
        return (result, *aux) if has_aux else result

    return jacobian


def with_derivatives_of(twin: Callable[..., Any], fun: Callable[..., Any], *args: Any) -> Any:
    """`fun(*args)`, for which `twin`, the same function spelled otherwise, is differentiated."""
    leaves, structure = jax.tree.flatten(args)
    result = jax.custom_jvp(lambda *xs: fun(*jax.tree.unflatten(structure, xs)))

    def rule(xs: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        moved = [not isinstance(t, jax.custom_derivatives.SymbolicZero) for t in tangents]
        flat = in_some(lambda *xs: twin(*jax.tree.unflatten(structure, xs)), xs, moved)
        return jax.jvp(flat, (list(compress(xs, moved)),), (list(compress(tangents, moved)),))

    result.defjvp(rule, symbolic_zeros=True)
    return result(*leaves)


def _linearize(fun: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> tuple[Any, ...]:
    """The output, the map from input tangents to its tangent, and any auxiliary output."""
    y, pullback, *aux = jax.vjp(fun, *primals, has_aux=has_aux)  # type: ignore[call-overload]
    # The pullback is linear, so any point will do but zero, where it may mask a derivative.
    _, transposed = jax.vjp(pullback, jax.tree.map(_unit_cotangent, y))
    return y, lambda *tangents: transposed(tangents)[0], *aux


def _unit_cotangent(y: Any) -> Any:
    if jnp.issubdtype(jax.typeof(y).dtype, jnp.inexact):
        return jnp.ones_like(y)
    return np.zeros(np.shape(y), jax.dtypes.float0)
