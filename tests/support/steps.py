"""Training steps that the tests of constraints share."""

import functools

import jax
from flax import nnx


def step_with_parameters_apart(graph, loss, apply_constraints):
    """A compiled step of SGD at a rate of 0.5, from the `nnx.Param`s and the other state to both.

    If `applies` is true, the stepped module goes through `apply_constraints`.
    """

    @functools.partial(jax.jit, static_argnums=2)
    def step(params, rest, applies):
        grads = jax.grad(lambda p: loss(nnx.merge(graph, p, rest, copy=True)))(params)
        model = nnx.merge(graph, jax.tree.map(lambda w, g: w - g / 2, params, grads), rest)
        if applies:
            apply_constraints(model)
        return nnx.state(model, nnx.Param, ...)

    return step
