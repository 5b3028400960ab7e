"""Carries the updates of NNX variables out of a trace that is not one of NNX's own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

from jgrads._src.autodiff.primitives import merge


def call_in_trace(
    trace: Callable[[Callable[[], Any]], Any], f: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """`trace(lambda: f(*args, **kwargs))`, where `f` may change the modules that it is given.

    A module can change only in the trace that made it. So `f` gets copies, and the variables that
    it changed are then written to the originals. A copy that it returns becomes its original.
    """
    while isinstance(f, functools.partial):
        args, kwargs, f = (*f.args, *args), f.keywords | kwargs, f.func
    if inspect.ismethod(f):
        args, f = (f.__self__, *args), f.__func__
    nodes, call_with = _taken_out((f, args, kwargs))
    graph, state = nnx.split(nodes)
    before = {path: jax.tree.leaves(value) for path, value in nnx.to_flat_state(state)}
    originals = _all_nodes(nodes)

    def is_changed(path: Any, value: Any) -> bool:
        now = jax.tree.leaves(value)
        return path not in before or list(map(id, now)) != list(map(id, before[path]))

    def on_copies() -> Any:
        copies = nnx.merge(graph, state, copy=True)
        inside = _all_nodes(copies)
        places = {id(node): i for i, node in enumerate(inside)}
        function, positional, named = call_with(copies)
        returned, result_with = _taken_out(function(*positional, **named))
        after = nnx.to_flat_state(nnx.state(copies))
        changes = nnx.from_flat_state([entry for entry in after if is_changed(*entry)])
        return changes, result_with, nnx.split([places.get(id(node), node) for node in returned])

    changes, result_with, parts = trace(on_copies)
    nnx.update(nodes, changes)
    return result_with([x if _is_node(x) else originals[x] for x in nnx.merge(*parts)])


def _taken_out(tree: Any) -> tuple[list[Any], Callable[[list[Any]], Any]]:
    """The modules and variables in `tree`, and a function that puts others in their places.

    That function is a pytree of the remaining leaves, so it can be returned from a trace.
    """
    leaves, structure = jax.tree.flatten(tree, is_leaf=_is_node)
    flags = list(map(_is_node, leaves))
    if not any(flags):
        return [], jax.tree_util.Partial(lambda tree, _: tree, tree)

    def rebuild(rest: list[Any], nodes: list[Any]) -> Any:
        return jax.tree.unflatten(structure, merge(rest, flags, nodes))

    rest = merge(leaves, flags, [None] * len(leaves))
    return list(filter(_is_node, leaves)), jax.tree_util.Partial(rebuild, rest)


def _all_nodes(nodes: list[Any]) -> list[Any]:
    return [x for _, x in nnx.iter_graph(nodes) if _is_node(x)]


def _is_node(x: Any) -> bool:
    return isinstance(x, nnx.Pytree | nnx.Variable)
