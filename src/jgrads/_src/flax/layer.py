"""What the layers share: a name, two dtypes, weights, and errors that say which layer spoke."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors, traced
from jgrads._src.arguments.dtypes import FLOAT, REAL, DTypes, Tensor, attribute, operands
from jgrads._src.flax import initializers
from jgrads._src.flax.constraints import (
    Apply,
    Checksum,
    Constrained,
    Constraining,
    Constraint,
    if_changed,
)
from jgrads._src.flax.initializers import Initializer

Method = TypeVar("Method", bound=Callable[..., Any])

_CASTABLE = DTypes("a real or bool dtype", (*REAL.kinds, jnp.bool_))
_if_changed = functools.lru_cache(256)(if_changed)


def named(method: Method) -> Method:
    """Marks a layer's `__init__` or `__call__`, whose errors and profile then carry its name."""

    @functools.wraps(method)
    def wrapper(self: "Layer", *args: Any, **kwargs: Any) -> Any:
        kind, name = type(self).__name__, kwargs.get("name", getattr(self, "name", None))
        speaker = f"{kind} {name!r}" if name else kind
        if isinstance(self, Constraining):
            # A weight may have been replaced by a copy. `__setattr__` would be too early for this,
            # since the weight's checksum may be replaced next.
            self._watch_constraints()
        with errors.errors_from(speaker), jax.named_scope(str(name or kind)):
            return traced.guarded(method)(self, *args, **kwargs)

    return cast(Method, wrapper)


class Layer(Constraining):
    def __init__(
        self, dtype: DTypeLike | None, param_dtype: DTypeLike, name: str | None, rngs: nnx.Rngs
    ) -> None:
        if name is not None and not (isinstance(name, str) and name):
            raise errors.type_error("name", "be a string that is not empty, or None", repr(name))
        if not callable(getattr(rngs, "params", None)):
            raise errors.type_error("rngs", "be an `nnx.Rngs` that gives `params` keys", repr(rngs))
        self.name = name
        # Scalar types, since a float64 `np.dtype` equals None and `jit` would mistake the layers.
        self.dtype = None if dtype is None else attribute("dtype", dtype, FLOAT).type
        self.param_dtype = attribute("param_dtype", param_dtype, FLOAT).type

    def constrain(self, **constraints: Constraint) -> None:
        """Has each named weight pass through its function after every update, as in Keras.

        It makes new variables, so call it before you tie weights or make the optimizer.

        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> from jgrads.flax import Dense
        >>> from jgrads.nn import relu
        >>> layer = Dense(1, 2, rngs=nnx.Rngs(0))
        >>> layer.constrain(bias=relu)
        >>> nnx.update(layer, {"bias": jnp.array([-1.0, 2.0])})
        >>> layer.bias[...].tolist()
        [0.0, 2.0]
        """
        with errors.errors_from("constrain"):
            for name, constraint in constraints.items():
                if not isinstance(getattr(self, name, None), nnx.Variable):
                    raise errors.value_error(name, "be a weight of the layer", "no such weight")
                if not callable(constraint):
                    raise errors.type_error(name, "be a function of the weight", repr(constraint))
        for name, constraint in constraints.items():
            old = getattr(self, name)
            kind = Constrained if isinstance(old, nnx.Param) else type(old)
            metadata = old.get_metadata() | {"constraint": constraint}
            setattr(self, name, kind.from_metadata(old.get_raw_value(), metadata))
        self._track_constraints(constraints)

    def _track_constraints(self, renewed: Iterable[str]) -> None:
        """Takes new checksums of the `renewed` weights, or drops those that are not needed."""
        sums = dict(self.weights_checksums)
        for name in renewed:
            sums.pop(name, None)
            if isinstance(weight := getattr(self, name), Constrained):
                sums[name] = Checksum.of(weight.get_value())
        if sums:
            self.weights_checksums = nnx.data(sums)
            self._watch_constraints()
        elif self.weights_checksums:
            del self.weights_checksums

    def _constraints(self) -> Iterator[tuple[Any, Apply, Any]]:
        for name, last in self.weights_checksums.items():
            if isinstance(weight := getattr(self, name, None), Constrained):
                yield weight, _if_changed(weight.get_metadata("constraint")), last

    def _weight(
        self,
        argument: str,
        initializer: Initializer,
        shape: tuple[int, ...],
        rngs: nnx.Rngs,
        kind: type[nnx.Variable] = nnx.Param,
        dtype: np.dtype | None = None,
    ) -> nnx.Variable:
        draw = initializers.get(argument, initializer, shape)
        variable = kind(draw(rngs.params(), shape, self.param_dtype if dtype is None else dtype))
        if (got := np.shape(variable.get_value())) != shape:
            raise errors.value_error(argument, f"give an array of shape {shape}", f"shape {got}")
        return variable

    def _optional_weight(self, switch: str, wanted: bool, *weight: Any) -> nnx.Variable | None:
        """`_weight(*weight)`, or None if the argument called `switch` is off."""
        return self._weight(*weight) if checks.flag(switch, wanted) else nnx.data(None)

    def _input(self, inputs: Tensor) -> jax.Array:
        """`inputs` in `dtype`, or else in what their dtype and the parameters' promote to."""
        (x,) = operands(_CASTABLE, inputs=inputs)
        if self.dtype is not None:
            return x.astype(self.dtype)
        held = [v.get_value().dtype for v in vars(self).values() if isinstance(v, nnx.Param)]
        return x.astype(jnp.result_type(x, *(held or [self.param_dtype])))


def read(weight: nnx.Variable, dtype: DTypeLike | None = None) -> jax.Array:
    if isinstance(weight, Constrained):
        return jnp.asarray(weight.for_call("weight"), dtype)
    return jnp.asarray(weight[...], dtype)


def check_features(x: jax.Array, axis: int, count: int, argument: str = "in_features") -> None:
    if x.shape[axis] != count:
        need = f"have size {count} (`{argument}`) on axis {axis}"
        raise errors.value_error("inputs", need, f"shape {x.shape}")
