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

    A module can change only in the trace that made it. So `f` gets copies, and those that it
    changed are then written to the originals. A copy that it returns becomes its original.
    """
    while type(f).__call__ is functools.partial.__call__:
        args, kwargs, f = (*f.args, *args), f.keywords | kwargs, f.func  # type: ignore[attr-defined]
    if inspect.ismethod(f):
        args, f = (f.__self__, *args), f.__func__
    nodes, call_with = _taken_out((f, args, kwargs))
    originals, tag = _all_nodes(nodes), object()

    def on_copies() -> Any:
        with nnx.merge_context(tag, True) as context:
            copies = context.merge(graph, state)
        before, inside = list(map(_Snapshot, copies)), _all_nodes(copies)
        function, positional, named = call_with(copies)
        returned, result_with = _taken_out(function(*positional, **named))
        # The others are not written to, since a module that an outer `jit` closes over cannot be.
        changed = [x for x, old in zip(copies, before, strict=True) if old.differs(_Snapshot(x))]
        places = {id(node): i for i, node in enumerate(inside)}
        with nnx.split_context(tag) as context:
            return result_with, context.split((changed, [places.get(id(x), x) for x in returned]))

    with nnx.update_context(tag):
        with nnx.split_context(tag) as context:
            graph, state = context.split(nodes)
        result_with, parts = trace(on_copies)
        with nnx.merge_context(tag, False) as merging:
            _, returned = merging.merge(*parts)
    return result_with([x if _is_node(x) else originals[x] for x in returned])


class _Snapshot:
    """A module's structure and static attributes, and the objects and arrays that it holds."""

    def __init__(self, node: Any) -> None:
        self.graph, state = nnx.split(node, graph=True)
        self.held = [*_all_nodes([node]), *jax.tree.leaves(state)]

    def differs(self, other: "_Snapshot") -> bool:
        return list(map(id, self.held)) != list(map(id, other.held)) or self.graph != other.graph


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
    return [x for _, x in nnx.iter_graph(nodes, graph=True) if _is_node(x)]


def _is_node(x: Any) -> bool:
    return isinstance(x, nnx.Pytree | nnx.Variable)
