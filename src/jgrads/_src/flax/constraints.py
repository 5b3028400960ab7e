"""Keras's constraints on weights, which its optimizers apply after each step.

An Optax step knows nothing of them. So a module keeps a checksum of each constrained weight, and
the constraint is applied when the weight has changed. As in Keras, a weight that breaks its
constraint at the start stays as it is until its first step.

Flax has no public hook that an optimizer's step passes, or that runs when it rebuilds a module. So
`Constrained` and `Constraining` override private names. They call none of their own accord. If
Flax stops using those, the next gradient raises an error, and no weight goes wrong.
"""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.errors import TraceContextError

from jgrads._src.arguments import checks, errors, traced
from jgrads._src.autodiff.forward_mode import with_derivatives_of

Array = jax.Array
Constraint = Callable[[Array], Array]
Apply = Callable[[Array, Array], tuple[Array, Array]]
"""From a weight and its last checksum to both after the constraint."""

_APPLIED = (
    "have had its constraint applied since its last step. Call `apply_constraints()` on the module "
    "after each step, and keep all the state that it then has. The move that is left must be 0"
)


@jax.jit
def checksum(weight: Array) -> Array:
    """Integers add exactly, so this is the same however it is compiled or sharded."""
    kind = np.uint16 if weight.itemsize == 2 else np.uint32
    bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(weight), kind).astype(np.uint32)
    # Each entry is mixed with its place, so that a rise in one and a fall in another do not cancel.
    for axis in (*range(bits.ndim), None):
        bits += 0 if axis is None else jax.lax.broadcasted_iota(np.uint32, bits.shape, axis)
        bits = (bits ^ bits >> 16) * np.uint32(0x9E3779B1)
    total = (bits ^ bits >> 16).sum(dtype=np.uint32)
    # As two floats, since `jax.grad` refuses a module that holds integers. Neither is 0.
    return jnp.stack([total >> 16, total & 0xFFFF]).astype(np.float32) + 1


def if_changed(constraint: Constraint) -> Apply:
    """`constraint`, compiled, for a weight whose checksum is no longer the last one.

    The gradient passes unchanged, since it is that of the weight which Keras would hold.
    """

    def apply(weight: Array, last: Array) -> tuple[Array, Array]:
        if last.ndim > 1:  # a stack of modules
            return jax.vmap(apply)(weight, last)
        fixed, last = jax.lax.stop_gradient((weight, last))
        # In a module that holds gradients or an optimizer's moments, the checksum is 0.
        is_same = (checksum(fixed) == last).all() | (last == 0).all()
        new = jnp.where(is_same, fixed, constraint(fixed).astype(fixed.dtype))
        return new + (weight - fixed), jnp.where(is_same, last, checksum(new))

    return jax.jit(apply)


class Checksum(nnx.Variable):
    """Of a weight, as it was when its constraint was last applied."""

    @classmethod
    def of(cls, weight: Any) -> Self:
        is_abstract = isinstance(weight, jax.ShapeDtypeStruct)
        value = jax.ShapeDtypeStruct((2,), np.float32) if is_abstract else checksum(weight)
        return cls(value, weight_shape=weight.shape)


class Constrained(nnx.Param):
    """An `nnx.Param` that takes its constraint as soon as it is read after an update.

    The constraint waits for that reading, since a restored checksum comes after its weight. Only
    the weights of a module are watched, and not their copies, as in gradients and moments.
    """

    __slots__ = ("__dict__",)

    def watch(self, apply: Apply, last: Checksum) -> None:
        vars(self).setdefault("_watch", (apply, last))

    def constrain(self) -> None:
        """Applies the constraint, if the weight has changed since that was last done."""
        own = vars(self)
        if "_watch" not in own:
            return
        last, was_due, own["_is_due"] = own["_watch"][1], own.get("_is_due"), False
        try:
            for variable in (self, last):  # Flax refuses this in a transform that closes over it.
                variable.set_raw_value(variable.get_raw_value())
        except TraceContextError:
            own["_is_due"] = was_due
            return
        own["_is_due"] = False
        if result := self._applied():
            self.set_value(result[0])
            last.set_value(result[1])
            own["_is_due"] = False

    def load(self, value: Array) -> None:
        """Sets the weight with no constraint applied, as Keras's `set_weights` does."""
        self.set_value(value)
        if watch := vars(self).get("_watch"):
            watch[1].set_value(checksum(value))

    def for_call(self, name: str) -> Array:
        """The weight to compute with. It has no gradient if the constraint still had to move it.

        That happens in a loop that steps the parameters apart from the module. It would take its
        next step from the weight as it was before the constraint, and so drift away from Keras's.
        """
        if "_watch" not in vars(self):
            raise ValueError(
                "a weight with a constraint was moved out of its layer, which applied that. Call "
                "`constrain` on the layer that has it now, or assign a new `nnx.Param`"
            )
        weight = self[...]
        if (result := self._applied()) is None:
            return weight

        @traced.guarded
        def checked(new: Array, old: Array) -> Array:
            rounding = 1e-6 + max(1e-5, 2 * float(jnp.finfo(new.dtype).eps)) * abs(old)
            moved = jnp.where(abs(new - old) > rounding, abs(new - old), 0)
            with errors.errors_from("model"):
                checks.no_loss(name, moved, lambda v: v == 0, _APPLIED)
            return new

        return with_derivatives_of(checked, lambda new, _: new, result[0], weight)

    def _applied(self) -> tuple[Array, Array] | None:
        """None if the state is abstract, or holds other things than weights, such as norms."""
        apply, last = vars(self)["_watch"]
        weight, sums = self.get_value(), last.get_value()
        if not all(isinstance(x, jax.Array | np.ndarray) for x in (weight, sums)):
            return None
        return apply(weight, sums) if weight.shape == sums.shape[:-1] + last.weight_shape else None

    @property
    def _raw_value(self) -> Any:
        if vars(self).get("_is_due"):
            self.constrain()
        return vars(self)["_value"]

    @_raw_value.setter
    def _raw_value(self, value: Any) -> None:
        vars(self).update(_value=value, _is_due="_watch" in vars(self))


def load(variable: nnx.Variable, value: Array) -> None:
    """Gives any variable a stored value, which does not count as a step."""
    (variable.load if isinstance(variable, Constrained) else variable.set_value)(value)


class Constraining(nnx.Module):
    """A module that tells each of its `Constrained` weights where its checksum is."""

    weights_checksums: Mapping[str, Any] = MappingProxyType({})
    """The name sorts after those of the weights, so that Flax reads them first."""

    def _constraints(self) -> Iterable[tuple[Any, Apply, Any]]:
        """Each weight that has a constraint, with that and its checksum."""
        raise NotImplementedError

    def _watch_constraints(self) -> None:
        for weight, apply, last in self._constraints() if self.weights_checksums else ():
            if isinstance(weight, Constrained) and isinstance(last, Checksum):
                weight.watch(apply, last)

    # These are the three ways in which Flax makes a module with no call of `__init__`.
    def _graph_node_init(self, attributes: Iterable[tuple[str | int, Any]]) -> None:
        super()._graph_node_init(attributes)
        self._watch_constraints()

    @classmethod
    def _pytree__unflatten(cls, static: Any, node_attrs: Iterable[Any]) -> Self:
        module = super()._pytree__unflatten(static, node_attrs)
        module._watch_constraints()
        return module

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._watch_constraints()
