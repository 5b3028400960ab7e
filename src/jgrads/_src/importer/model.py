"""A TensorFlow graph as plain Python values, whether it came from a file or from a live model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

DType = np.dtype | str
"""NumPy's dtype, or TensorFlow's name for one that holds no numbers, such as "string"."""

Shape = tuple[int, ...] | None
"""A size of -1 is unknown, and None is an unknown rank."""


class Ref(NamedTuple):
    """An output of a node. Inside a function, `position` counts within the output named `field`."""

    node: str
    position: int = 0
    field: str = ""


class Spec(NamedTuple):
    dtype: DType
    shape: Shape


class FunctionName(NamedTuple):
    """The value of an attribute that names a function, such as a loop's body."""

    name: str


class CustomGradient(NamedTuple):
    """The gradient that `tf.custom_gradient` gave an `IdentityN` node.

    `function` takes a cotangent for each of the node's outputs, and then `captures`, which are
    tensors beside the node. Its results are the gradients of the node's inputs at `positions`.
    """

    function: str
    captures: tuple[Ref, ...]
    positions: tuple[int, ...]


class Node(NamedTuple):
    """One op. It runs after the nodes that `controls` names.

    An attribute is a str, int, float, bool, `DType`, `Shape`, NumPy array, `FunctionName`, or a
    list of these. A tensor of strings is an array of `bytes` objects. Defaults may be missing.
    """

    name: str
    op: str
    inputs: tuple[Ref, ...] = ()
    controls: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = {}
    gradient: CustomGradient | None = None


class Function(NamedTuple):
    """A `Ref` to a parameter has its name as `node`. `controls` run though no result needs them."""

    parameters: tuple[str, ...]
    nodes: dict[str, Node]
    results: tuple[Ref, ...]
    controls: tuple[str, ...] = ()


class Graph(NamedTuple):
    nodes: dict[str, Node]
    functions: dict[str, Function]


class Signature(NamedTuple):
    """Named tensors of a graph. `training` is the same call in training mode, if there is one."""

    inputs: dict[str, Ref]
    outputs: dict[str, Ref]
    training: "Signature | None" = None


class StoredVariable(NamedTuple):
    """`name` is TensorFlow's, with no ":0". `read` gives the value, and verifies its checksum."""

    name: str
    spec: Spec
    trainable: bool
    read: Callable[[], np.ndarray]


@dataclass
class StoredModel:
    """What a model's files hold. `variables` is keyed by the name of each variable's node.

    `specs` has what the signatures state of their tensors.
    `updates` names the nodes that a TF1 training step runs to update moving statistics.
    """

    path: str
    kind: str
    graph: Graph
    signatures: dict[str, Signature] = field(default_factory=dict)
    variables: dict[str, StoredVariable] = field(default_factory=dict)
    updates: tuple[str, ...] = ()
    specs: dict[Ref, Spec] = field(default_factory=dict)
