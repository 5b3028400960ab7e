"""Decorators that change a function's gradient."""

import functools
import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import ad

from jgrads._src.api.control.callbacks import tensors
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.constants import is_staging
from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.autodiff import primitives
from jgrads._src.autodiff.given_rule import with_rule
from jgrads._src.jaxprs.walk import evaluate, opened, rebind

Function = Callable[..., Any]

_depth: ContextVar[int] = ContextVar("depth", default=0)
"""How many rules are being traced, one within another."""
_MOST_DEPTH = 2


def _is_tensor(x: Any) -> bool:
    return isinstance(x, jax.Array | np.ndarray | np.generic | int | float | complex)


def _on_arrays(function: Function, args: Any) -> tuple[Function, list[Any]]:
    """`function` of the JAX arrays in `args` alone, and those arrays. The rest stays static."""
    leaves, structure = jax.tree.flatten(args)

    def call(*arrays: Any) -> Any:
        given = iter(arrays)
        merged = [next(given) if isinstance(x, jax.Array) else x for x in leaves]
        return function(*jax.tree.unflatten(structure, merged))

    return call, [x for x in leaves if isinstance(x, jax.Array)]


def custom_gradient(f: Function | None = None) -> Function:
    """Decorates a function that returns its result and `grad`, a function that gives its gradient.

    `grad` gets a cotangent for each output. It returns a gradient, or None, for each tensor among
    the positional arguments, and follows TensorFlow's convention for complex numbers. It decides
    forward mode and higher orders too.

    `grad` says nothing of a keyword argument, or of a value that `f` closes over. Differentiating
    the result in one of those is an error: pass it by position, or through `stop_gradient`.
    """
    if f is None:
        return custom_gradient

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        if _depth.get() < _MOST_DEPTH:
            return with_traced_rule(args, kwargs)
        # A rule may call its own function, as that of a linear solve does. Tracing every rule at
        # its call would then never end, so this one is traced only if it is differentiated.
        call, arrays = _on_arrays(with_traced_rule, (args, kwargs))
        return primitives.attach(call, tensors(f(*args, **kwargs)[0]), *arrays)

    def with_traced_rule(args: Any, kwargs: Any) -> Any:
        inputs = [isinstance(x, jax.Array) for x in jax.tree.leaves(args) if _is_tensor(x)]
        call, xs = _on_arrays(lambda *args: f(*args, **kwargs), args)
        result, grad = call(*map(jnp.asarray, lax.stop_gradient(xs)))
        ys, structure = jax.tree.flatten(tensors(result))
        if not checks.is_traced((xs, ys)):
            return jax.tree.unflatten(structure, ys)
        xs, ys = list(map(jnp.asarray, xs)), list(map(jnp.asarray, ys))
        gs, types = [y if INEXACT.allows(y.dtype) else None for y in ys], list(map(jax.typeof, xs))

        def again(gs: Any, xs: Any) -> list[jax.Array]:
            return _gradients(call(*map(jnp.asarray, xs))[1], gs, inputs, types)

        first, saved = _closed(lambda gs: _gradients(grad, gs, inputs, types), gs)
        is_abstract = is_staging() or checks.is_traced(list(map(checks.value_if_known, xs)))
        later, outer = _closed(again, gs, xs) if is_abstract else (lambda _, *a: again(*a), [])
        rule = _Rule(first, later, (len(ys), len(xs), len(saved)))
        # Each call has a rule of its own, so a compiled `with_rule` would never serve again.
        with jax.disable_jit():
            ruled = with_rule(*ys, *xs, *lax.stop_gradient(saved), *outer, count=len(ys), rule=rule)
        return jax.tree.unflatten(structure, ruled)

    return decorated


def _closed(function: Function, *examples: Any) -> tuple[Function, list[jax.Array]]:
    """`function`, traced, with the traced values that it closes over as a new first argument.

    JAX may take a gradient after the trace that made those values has ended.
    """
    try:
        with errors.holding(_depth, _depth.get() + 1):
            jaxpr, consts = opened(jax.make_jaxpr(function)(*examples))
    except Exception as error:  # a `grad` that fails matters only if the gradient is taken
        return functools.partial(_raise, error), []
    is_traced = [isinstance(x, jax.core.Tracer) for x in consts]
    fixed = [None if traced else x for x, traced in zip(consts, is_traced, strict=True)]

    def run(closure: Sequence[jax.Array], *args: Any) -> list[Any]:
        consts = primitives.merge(fixed, is_traced, closure)
        return evaluate(jaxpr, jax.tree.leaves(args), rebind, consts=consts)

    return run, list(itertools.compress(consts, is_traced))


def _raise(error: Exception, *_: Any) -> NoReturn:
    raise error


@dataclass(frozen=True, eq=False)
class _Rule:
    """The rule for the operands: results, arguments, and what `first` and `later` close over."""

    first: Function
    """The user's `grad`, on the values that it saved from the forward pass."""
    later: Function
    """The same as a function of the arguments, by running `f` again, for higher orders."""
    counts: tuple[int, int, int]

    def __call__(self, cotangents: Sequence[Any], operands: Sequence[jax.Array]) -> list[Any]:
        rest = iter(operands)
        ys, xs, saved = (list(itertools.islice(rest, n)) for n in self.counts)
        gs = [
            (jnp.zeros_like(y) if g is None else g) if INEXACT.allows(y.dtype) else None
            for g, y in zip(cotangents, ys, strict=True)
        ]
        given, structure = jax.tree.flatten((outer := list(rest), gs, xs))
        grads = primitives.attach(
            lambda *given: self.later(*jax.tree.unflatten(structure, given)),
            self.first(saved, lax.stop_gradient(gs)),
            *given,
        )
        # The arguments reached `f` as constants. So a result is differentiated here only if it
        # depends on a keyword argument or a closed-over value that is.
        return [*[_refuse] * len(ys), *grads, *[None] * (len(saved) + len(outer))]


def _refuse() -> NoReturn:
    raise ValueError(
        "custom_gradient: the result is differentiated in a keyword argument, or in a value that "
        "the function closes over, and `grad` gives no gradient for those. Pass it as a positional "
        "argument, or through `stop_gradient`"
    )


def _gradients(grad: Function, gs: Any, is_array: list[bool], types: list[Any]) -> list[jax.Array]:
    """What `grad` gives, in JAX's terms: a gradient for each JAX array among the arguments."""
    grads = jax.tree.leaves(grad(*jax.tree.map(jnp.conj, gs)), is_leaf=lambda x: x is None)
    with errors.errors_from("custom_gradient"):
        if len(grads) < len(is_array):
            need = f"return a gradient or None for each of the {len(is_array)} tensor arguments"
            raise errors.value_error("grad", need, len(grads))
        return list(map(_conformed, itertools.compress(grads, is_array), types))


def _conformed(g: Any, x: Any) -> jax.Array:
    if not INEXACT.allows(x.dtype):
        return jnp.zeros(x.shape, np.float32)
    if g is None:
        return ad.zeros_like_aval(x)  # sharded as the input is
    if jnp.shape(g) != x.shape:
        raise errors.value_error("grad", f"return its input's shape, {x.shape}", jnp.shape(g))
    return jnp.asarray(g, x.dtype).conj()


def grad_pass_through(f: Function) -> Function:
    """`f`, with the gradient of the identity. That is the straight-through estimator."""
    return custom_gradient(lambda *args, **kwargs: (f(*args, **kwargs), lambda *gs: gs))


def recompute_grad(f: Function) -> Function:
    """`f`, run again in the backward pass so that it saves no intermediate: `jax.checkpoint`."""

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        call, arrays = _on_arrays(lambda args, kwargs: f(*args, **kwargs), (args, kwargs))
        return jax.checkpoint(call)(*arrays)

    return decorated
