"""What a benchmark workload is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.peer_layers import TensorFlow, Torch
from examples.layers import Jgrads, PlainJax

Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class Workload:
    """One function as each library spells it. It takes `inputs` by keyword and returns one array.

    Floating-point inputs are differentiated, unless `constants` names them. PyTorch stores an input
    whose name ends in "filter" as it likes them, outputs first, behind a view of the given shape.
    The TensorFlow and PyTorch functions get their library's module first. `floor` is the least
    speed-up over plain JAX, and `tolerance` bounds the relative error against the first of
    `oracles` that runs. A workload that `is_model` is checked as `agreement.py` says instead.
    """

    name: str
    shape: str
    inputs: Callable[[np.random.Generator], Inputs]
    jgrads: Callable[..., Any]
    jax: Callable[..., Any] | None
    tensorflow: Callable[..., Any]
    torch: Callable[..., Any] | None
    floor: float = 0.9
    tolerance: float = 1e-4
    is_model: bool = False
    oracles: tuple[str, ...] = ("tensorflow", "jax")
    constants: frozenset[str] = field(default_factory=frozenset)


def normal(**shapes: tuple[int, ...]) -> Callable[[np.random.Generator], Inputs]:
    """Standard normal float32 inputs of the given shapes."""
    return lambda rng: {k: rng.standard_normal(s, np.float32) for k, s in shapes.items()}


def on_layers(
    name: str, shape: str, inputs: Any, function: Callable[..., Any], **options: Any
) -> Workload:
    """A workload written once, as `function(layers, **inputs)`."""
    return Workload(
        name,
        shape,
        inputs,
        jgrads=lambda **inputs: function(Jgrads(), **inputs),
        jax=lambda **inputs: function(PlainJax(), **inputs),
        tensorflow=lambda tf, **inputs: function(TensorFlow(tf), **inputs),
        torch=lambda torch, **inputs: function(Torch(torch), **inputs),
        **options,
    )
