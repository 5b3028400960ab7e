"""A TensorFlow graph as plain Python values, whether it came from a file or from a live model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.staging.values import Shape

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
"""The ops of variables. In a program, their attribute `key` says which variable each one is."""

DType = np.dtype | str
"""NumPy's dtype, or TensorFlow's name for one that holds no numbers, such as "string"."""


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
    losses: tuple[Ref, ...] = ()
    """Those that the call adds, as an activity regularizer does."""
    with_losses: "Signature | None" = None
    """The same call in a graph that computes its losses too, if it adds any."""


class StoredVariable(NamedTuple):
    """`name` is TensorFlow's, with no ":0". `read` gives the value, and verifies its checksum."""

    name: str
    spec: Spec
    trainable: bool
    read: Callable[[], np.ndarray]
    places: tuple[str, ...] = ()
    """Its keys in the checkpoint. Some releases of Keras 3 save a variable twice."""
    extents: tuple[tuple[int, int], ...] = ()
    """The slice of that tensor, if this is a part of a partitioned variable."""
    attributes: tuple[str, ...] = ()
    """The attributes, keys and indices that lead to it from the root of a TF2 SavedModel."""
    is_weight: bool = False
    """Whether it would be trained if its layer were not frozen."""
    constraint: Mapping[str, Any] | None = None
    """As Keras describes it."""
    statistic_of: str | None = None
    """The name of the `Normalization` layer whose mean or variance this is."""


@dataclass
class StoredModel:
    """What a model's files hold. `variables` is keyed by the name of each variable's node."""

    path: str
    kind: str
    graph: Graph
    file: Path
    """The one that holds the graph."""
    index: Path | None = None
    tags: tuple[str, ...] | None = None
    signatures: dict[str, Signature] = field(default_factory=dict)
    variables: dict[str, StoredVariable] = field(default_factory=dict)
    specs: dict[Ref, Spec] = field(default_factory=dict)
    """What the signatures state of their tensors."""
    init: tuple[str, ...] = ()
    """The nodes that TensorFlow runs once it has restored the variables."""
    updates: tuple[str, ...] = ()
    """The nodes that a TF1 training step runs to update moving statistics."""
    losses: tuple[Ref, ...] = ()
    """TF1's `regularization_losses`, of weights and of activations."""
    penalties: tuple[Ref, ...] = ()
    """The results of the regularizers of Keras 2's weights."""
    has_objects: bool = False
    """Whether it is a SavedModel of TF2."""
    is_keras: bool = False
    is_export: bool = False
    """Whether Keras saved only what serving needs, as Keras 3 always does."""
    shows_noise: bool = True
    """False if Keras's seeds were not saved, so that nothing shows whether there is dropout."""
