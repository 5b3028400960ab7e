"""What Keras's `fit` does beside the loss: modes, frozen layers, regularizers and constraints.

A weight's regularizer and constraint are metadata of its variable, so they stay with the weight
when its layer is moved or wrapped.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import errors as flax_errors
from flax import nnx

from jgrads._src.arguments.dtypes import widen
from jgrads._src.flax.constraints import Constrained
from jgrads._src.flax.layer import Layer
from jgrads._src.flax.normalization import BatchNormalization
from jgrads._src.flax.randomness import Stochastic
from jgrads._src.ops.unary import Abs

Array = jax.Array
Module = TypeVar("Module", bound=nnx.Module)

_EPSILON = 1e-7  # Keras's, which keeps a norm of 0 out of a division


class Frozen(nnx.Variable):
    """A weight that `freeze` took out of training. It is no `nnx.Param`, so optimizers skip it."""


def freeze(module: Module) -> Module:
    """Takes `module` out of training, as `trainable = False` does in Keras, and returns it.

    Each `nnx.Param` becomes a `Frozen`, and each `BatchNormalization` keeps to its moving
    statistics. Make the optimizer afterwards.

    >>> from flax import nnx
    >>> from jgrads.flax import Dense, freeze
    >>> len(nnx.state(freeze(Dense(2, 1, rngs=nnx.Rngs(0))), nnx.Param))
    0
    """
    return _with_norms(_retyped(module, lambda v: isinstance(v, nnx.Param), Frozen), False)


def unfreeze(module: Module) -> Module:
    """Undoes `freeze`, and returns `module`. Make a new optimizer afterwards."""
    return _with_norms(_retyped(module, lambda v: isinstance(v, Frozen), nnx.Param), True)


def freeze_weights(module: nnx.Module, weights: Iterable[nnx.Variable]) -> None:
    """Takes these variables of `module` out of training, and leaves its batch norms as they are."""
    if chosen := {id(weight) for weight in weights if isinstance(weight, nnx.Param)}:
        _retyped(module, lambda v: id(v) in chosen, Frozen)


def _with_norms(module: Module, trainable: bool) -> Module:
    for _, layer in nnx.iter_modules(module):
        if isinstance(layer, BatchNormalization):
            layer.trainable = trainable
    return module


def _retyped(module: Module, is_chosen: Callable[[Any], bool], new: type[nnx.Variable]) -> Module:
    made: dict[int, tuple[nnx.Variable, nnx.Variable]] = {}  # A tied weight stays tied.

    def is_leaf(node: Any) -> bool:
        return isinstance(node, nnx.Variable | nnx.Module)

    def holds(value: Any) -> bool:
        return any(map(is_chosen, jax.tree.leaves(value, is_leaf)))

    def retyped(layer: nnx.Module, node: Any) -> Any:
        if not is_chosen(node):
            return node
        if id(node) not in made:
            is_constrained = isinstance(layer, Layer) and node.has_metadata("constraint")
            kind = Constrained if is_constrained and new is nnx.Param else new
            made[id(node)] = node, kind.from_metadata(node.get_raw_value(), node.get_metadata())
        return made[id(node)][1]

    # An attribute may also be a list or a dict of variables.
    holders = [
        (layer, [name for name, value in vars(layer).items() if holds(value)])
        for _, layer in nnx.iter_modules(module)
    ]
    for layer, names in holders:
        if names and (cause := getattr(layer, "_why_not_frozen", None)):
            raise ValueError(cause)
    for layer, names in holders:
        for name in names:
            old = vars(layer)[name]
            setattr(layer, name, jax.tree.map(partial(retyped, layer), old, is_leaf=is_leaf))
        if isinstance(layer, Layer):
            layer._track_constraints(names)
    return module


def in_mode(module: Module, training: bool) -> Module:
    """A view of `module` in one mode. It shares the variables, and leaves `module` as it is.

    `in_mode(base, training=False)(x)` is Keras's `base(x, training=False)`.
    """
    mode = {"deterministic": not training, "use_running_average": not training}
    return nnx.with_attributes(module, raise_if_not_found=False, graph=True, **mode)


@dataclass(frozen=True)
class L1L2:
    """The regularizer l1 · Σ |x| + l2 · Σ x², as `keras.regularizers.L1L2`."""

    l1: float = 0.0
    l2: float = 0.0

    def __call__(self, x: Array) -> Array:
        x, total = widen(x), jnp.zeros((), jnp.float32)
        if self.l1:
            total += self.l1 * Abs(x).sum()
        if self.l2:
            total += self.l2 * jnp.square(x).sum()
        return total


@dataclass(frozen=True)
class MinMaxNorm:
    """The constraint that the norms over `axis` lie in [min_value, max_value].

    Each use moves a norm `rate` of the way there. This is also Keras's `MaxNorm`, and with both
    bounds at 1 its `UnitNorm`.
    """

    min_value: float = 0.0
    max_value: float = 1.0
    rate: float = 1.0
    axis: int | tuple[int, ...] = 0

    def __call__(self, x: Array) -> Array:
        norms = jnp.sqrt(jnp.square(widen(x)).sum(self.axis, keepdims=True))
        wanted = self.rate * norms.clip(self.min_value, self.max_value) + (1 - self.rate) * norms
        return (x * (wanted / (_EPSILON + norms))).astype(x.dtype)


class ActivityLoss(nnx.Variable):
    """What the latest call of an `AddLoss` or an `ActivityRegularization` adds to the loss."""


class AddLoss(Stochastic):
    """Returns its input, and notes its sum for `regularization_loss`, as Keras's `add_loss` does.

    Each call replaces the last one's loss.
    """

    def __init__(self) -> None:
        self.deterministic = False
        self.loss = ActivityLoss(jnp.zeros((), jnp.float32))

    def _of(self, inputs: Array) -> Array:
        return widen(inputs).sum()

    def __call__(self, inputs: Array) -> Array:
        try:
            self.loss.set_value(self._of(inputs).astype(self.loss.dtype))
        except flax_errors.TraceContextError:
            # `jax.jit(lambda x: model(x))` cannot change the model, and inference need not.
            if not self.deterministic:
                raise
        return inputs


class ActivityRegularization(AddLoss):
    """Returns its input, and notes an L1 and L2 penalty on it for `regularization_loss`.

    With `per_sample` the penalty is divided by the batch size, as in `tf.keras` and since Keras
    3.14. Each call replaces the last one's penalty.
    """

    def __init__(self, l1: float = 0.0, l2: float = 0.0, *, per_sample: bool = True) -> None:
        super().__init__()
        self.regularizer, self.per_sample = L1L2(l1, l2), per_sample

    def _of(self, inputs: Array) -> Array:
        return self.regularizer(inputs) / (inputs.shape[0] if self.per_sample else 1)


def _variables(module: nnx.Module) -> Iterator[nnx.Variable]:
    return (
        node for _, node in nnx.iter_graph(module, graph=True) if isinstance(node, nnx.Variable)
    )


def regularization_loss(module: nnx.Module, *, weights: bool = True) -> Array:
    """What Keras adds to the loss: the penalties on trainable weights, and what calls have noted.

    Call it within the loss function, after the model. A weight's penalty is the function in its
    variable's `regularizer` metadata. `weights=False` leaves those out. A frozen weight counts only
    if its `always_penalized` metadata is True, which gives the loss of Keras 2.

    >>> from flax import nnx
    >>> from jgrads.flax import L1L2, Dense, regularization_loss
    >>> layer = Dense(2, 3, kernel_initializer="ones", rngs=nnx.Rngs(0))
    >>> layer.kernel.set_metadata(regularizer=L1L2(l2=0.5))
    >>> regularization_loss(layer).item()
    3.0
    """
    total = jnp.zeros((), jnp.float32)
    for variable in _variables(module):
        if isinstance(variable, ActivityLoss):
            total += variable[...]
        elif weights and variable.has_metadata("regularizer"):
            is_trained = isinstance(variable, nnx.Param)
            if is_trained or variable.get_metadata("always_penalized", False):
                total += variable.get_metadata("regularizer")(variable[...])
    return total


def apply_constraints(module: nnx.Module) -> None:
    """Applies the constraints in a module that `nnx.merge` has made of stepped parameters.

    After an optimizer's step or `nnx.update`, layers and imported models have applied theirs
    already, and none is applied twice. Any other `nnx.Param` passes through the function in its
    `constraint` metadata, at each call.
    """
    for variable in _variables(module):
        if isinstance(variable, Constrained):
            variable.constrain()
        elif isinstance(variable, nnx.Param) and variable.has_metadata("constraint"):
            variable.set_value(variable.get_metadata("constraint")(variable[...]))


def stepwise(layer: nnx.Module, steps: int) -> Callable[..., Array]:
    """`layer`, for a batch that holds `steps` consecutive rows of each sample.

    In training it is called once for each step, as by Keras 3's `TimeDistributed`, so that each
    step has batch statistics of its own. A `mask` is divided as the batch is.
    """

    def apply(x: Array, mask: Array | None = None, **options: Any) -> Array:
        def of(rows: slice) -> Array:
            masks = {} if mask is None else {"mask": mask[rows]}
            return layer(x[rows], **options, **masks)  # type: ignore[operator]

        norms = (m for _, m in nnx.iter_modules(layer) if isinstance(m, BatchNormalization))
        if not any(norm._is_training(options.get("training"), None) for norm in norms):
            return of(slice(None))
        results = [of(slice(step, None, steps)) for step in range(steps)]
        return jax.lax.collapse(jnp.stack(results, 1), 0, 2)

    return apply
