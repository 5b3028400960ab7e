"""Lists a module's variables, each with the paths under which Keras may hold its weight."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from flax import nnx

from jgrads._src.flax.convolution_kinds import Conv, DepthwiseConv
from jgrads._src.flax.recurrence import Recurrent
from jgrads._src.flax.recurrent import Bidirectional
from jgrads._src.keras.weights.sources import Path, split
from jgrads._src.keras.weights.state import BOOKKEEPING

# The keys and nodes that lead from the module to a variable. The module's own key is None.
_Route = tuple[tuple[str | None, Any], ...]

_NORM = {"scale": "gamma", "bias": "beta"}
_CELL = {"dense_i/kernel": "kernel", "dense_h/kernel": "recurrent_kernel"}

# What Keras calls the variables of a layer, where it differs.
_ALSO_CALLED: tuple[tuple[Any, dict[str, str]], ...] = (
    ((DepthwiseConv, Conv, nnx.Conv), {"kernel": "depthwise_kernel"}),  # in Keras 2
    ((nnx.LayerNorm, nnx.GroupNorm, nnx.InstanceNorm), _NORM),
    (nnx.BatchNorm, _NORM | {"mean": "moving_mean", "var": "moving_variance"}),
    (nnx.Embed, {"embedding": "embeddings"}),
    (nnx.PReLU, {"negative_slope": "alpha"}),
    (nnx.LoRALinear, {"lora/lora_a": "lora_kernel_a", "lora/lora_b": "lora_kernel_b"}),
    (nnx.MultiHeadAttention, {f"out/{k}": f"attention_output/{k}" for k in ("kernel", "bias")}),
    ((nnx.SimpleCell, nnx.GRUCell), _CELL | {"dense_i/bias": "bias"}),
    (Recurrent, {name: name for name in ("kernel", "recurrent_kernel", "bias")}),  # in its cell
    (nnx.OptimizedLSTMCell, _CELL | {"dense_h/bias": "bias"}),
    # The input gate's variables stand for those of all four gates, which Keras joins.
    (nnx.LSTMCell, {"ii/kernel": "kernel", "hi/kernel": "recurrent_kernel", "hi/bias": "bias"}),
)

CELLS = (nnx.SimpleCell, nnx.GRUCell, nnx.OptimizedLSTMCell, nnx.LSTMCell)


@dataclass(frozen=True, eq=False)
class Slot:
    """A variable that can take a weight.

    Attributes:
        key: the attributes that lead to it, joined by "/", as in `nnx.state`.
        paths: all that a weight may be matched with. Errors give the first.
        layers: the node that owns it, and then those around that one.
    """

    variable: nnx.Variable
    key: str
    paths: list[Path]
    layers: tuple[Any, ...]

    @property
    def label(self) -> str:
        return "/".join(self.paths[0])

    @property
    def layer(self) -> Any:
        """What stands for the Keras layer: the owner, or the recurrent cell that it is part of."""
        return next((node for node in self.layers[:2] if isinstance(node, CELLS)), self.layers[0])


def held(variable: nnx.Variable) -> Any:
    """The variable's array or, if it is abstract, its shape and dtype."""
    value = variable.get_value()
    return value if hasattr(value, "dtype") else jnp.asarray(value)


def find(module: nnx.Module, parts: set[str]) -> list[Slot]:
    """`parts` are those of the weights' paths, which show how Keras named its inner layers."""
    nodes = {tuple(map(str, path)): node for path, node in nnx.iter_graph(module, graph=True)}
    children: dict[int, dict[str, Any]] = defaultdict(dict)
    for path, node in nodes.items():
        if path and path[:-1] in nodes:
            children[id(nodes[path[:-1]])][path[-1]] = node
    # `iter_graph` gives a shared node once, under one of its parents. This adds the others.
    known = {id(node) for node in nodes.values()}
    for node in nodes.values():
        for key, child in _attributes(node):
            if id(child) in known and isinstance(child, nnx.Pytree | nnx.Variable | list | dict):
                children[id(node)].setdefault(str(key), child)
    routes = defaultdict(list)
    for route in _routes(((None, module),), children):
        routes[id(route[-1][1])].append(route)

    cells = sorted(
        p for p in parts if re.fullmatch(r"((conv_)?lstm|gru|simple_rnn)_cell(_\d+)?", p)
    )
    slots = []
    for path, node in nodes.items():
        if not isinstance(node, BOOKKEEPING) and (ways := routes.pop(id(node), None)):
            ways.sort(key=lambda route: tuple(key for key, _ in route[1:]) != path)
            paths = dict.fromkeys(p for route in ways for p in _paths(route, parts, cells))
            layers = tuple(layer for _, layer in ways[0][-2::-1])
            slots.append(Slot(node, "/".join(path), list(paths), layers))
    return slots


def _attributes(node: Any) -> Any:
    if isinstance(node, nnx.Pytree):
        return vars(node).items()
    if isinstance(node, Mapping):
        return node.items()
    return enumerate(node) if isinstance(node, list | tuple) else ()


def _routes(route: _Route, children: dict[int, dict[str, Any]]) -> Iterator[_Route]:
    if isinstance(route[-1][1], nnx.Variable):
        yield route
    for key, child in children[id(route[-1][1])].items():
        if all(child is not node for _, node in route):
            yield from _routes((*route, (key, child)), children)


def _paths(route: _Route, parts: set[str], cells: list[str]) -> Iterator[Path]:
    parents = [None, *(node for _, node in route[:-1])]
    steps = [_called(parent, *step, parts) for parent, step in zip(parents, route, strict=True)]
    spellings = [steps]
    for depth in range(1, min(len(route), 3)):
        layer, inside = route[-1 - depth][1], "/".join(str(key) for key, _ in route[-depth:])
        for kind, table in _ALSO_CALLED:
            if isinstance(layer, kind) and inside in table:
                between = [
                    (),
                    *((cell,) for cell in cells if isinstance(layer, (*CELLS, Recurrent))),
                ]
                spellings.append([*steps[:-depth], between, [split(table[inside])]])
    for spelling in spellings:
        for choice in itertools.product(*spelling):
            yield tuple(itertools.chain(*choice))


def _called(parent: Any, key: str | None, node: Any, parts: set[str]) -> list[Path]:
    """What one step of a route may add to a path."""
    name = getattr(node, "name", None) if isinstance(node, nnx.Module) else None
    own = split(name) if isinstance(name, str) else () if key is None else (key,)
    if isinstance(parent, nnx.RNN) and key == "cell":
        return [own, ()]
    if isinstance(parent, nnx.Bidirectional | Bidirectional) and str(key).startswith(
        ("forward_", "backward_")
    ):
        direction = f"{str(key).partition('_')[0]}_"
        return [own, *((part,) for part in sorted(parts) if part.startswith(direction))]
    return [own]
