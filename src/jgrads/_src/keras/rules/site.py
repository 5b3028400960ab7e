"""What a rule gets: one call of one layer, and the means to write its statements."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import jax
import numpy as np

from jgrads._src.keras.configs.packing import Packed, weights_of
from jgrads._src.keras.configs.specs import Spec, leaves, mapped
from jgrads._src.keras.files.archive import Writer
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Tree

HALF = ("float16", "bfloat16")

# Settings that no rule needs: how weights start, shapes that may be stale, speed, and what
# `penalties.py` reads.
_IDLE = re.compile(
    r"name|trainable|dtype|seed|batch_shape|input_(dtype|dim|length)|implementation|unroll|autocast"
    r"|\w+_(initializer|init|regularizer|constraint)|unit_forget_bias|synchronized|fused|renorm_momentum|consume_less"
    r"|cache_enabled|custom_name|use_cudnn|(query|key|value)_shape|rng_type"
    r"|flash_attention"
)


class Unsupported(Exception):
    """The layer has no counterpart here. The text says why."""


@dataclass(frozen=True)
class Tensor:
    """What is known of a value. `dtype` is that of the Keras policy that made it.

    `padded` is the value and the amounts that a `ZeroPadding` layer made it of.
    """

    value: Tree
    rank: int | None = None
    mask: "Tensor | None" = None
    dtype: str = "float32"
    padded: tuple[Tree, tuple[tuple[int, int], ...]] | None = None


class Scope(Protocol):
    """The model that is being described."""

    writer: Writer
    batch_size: int | None
    layers: Mapping[str, Any] | None
    """What the caller supplies. None stands for methods that are yet to be written."""

    def step(self, value: Tree, layer: str, *hints: str) -> list[d.Name]: ...

    def add(self, name: str, value: Tree, layer: str) -> Tree: ...

    def create(self, site: "Site", value: Tree, weights: dict[str, Packed]) -> Tree: ...

    def supplied(self, site: "Site", name: str, kind: str, cause: str) -> Tree: ...

    def apply(self, site: "Site") -> list[Tensor]: ...


@dataclass
class Site:
    """`name` is what the layer goes by, which for a wrapped layer is its wrapper's name.

    `used_outputs` is one more than the highest index of an output that the model uses. `steps` is
    set if the batch holds so many steps of each sample, which the layer must get one at a time.
    """

    scope: Scope
    spec: Spec
    name: str
    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)
    used_outputs: int = 1
    steps: Tree = None
    _read: set[str] = field(default_factory=set)

    @property
    def version(self) -> tuple[int, ...]:
        return self.scope.writer.version

    @property
    def inputs(self) -> list[Tensor]:
        return leaves(self.args[0], Tensor)

    @property
    def x(self) -> Tensor:
        return self.inputs[0]

    @property
    def axes(self) -> int:
        """The spatial axes that the class has in its name: 2 for `Conv2D`."""
        return int(re.findall(r"(\d)D", self.spec.kind)[0])

    @property
    def channels_first(self) -> bool:
        return self.get("data_format") == "channels_first"

    @functools.cached_property
    def weights(self) -> dict[str, Packed]:
        return weights_of(self.spec, self.scope.writer)

    @property
    def dtype(self) -> str:
        """What Keras computes the layer in. An `Embedding` may name the dtype of its input."""
        policy = self.spec.config.get("dtype")
        if isinstance(policy, dict):
            policy = policy["config"].get("name") or "quantized"
        name = str(policy or "float32").removeprefix("mixed_")
        if "_from_" in name or name == "quantized":
            raise Unsupported("it is quantized. Use the model as it was before `quantize`")
        return name if name in (*HALF, "float64") else "float32"

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        value = self.spec.config.get(key)
        return default if value is None else value

    def need(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise Unsupported(f"it lacks the setting {key!r} of Keras's {self.spec.kind}")
        return value

    def settings(self, *keys: str) -> dict[str, Any]:
        """Those of `keys` that the config has."""
        return {key: tupled(value) for key in keys if (value := self.get(key)) is not None}

    def check_all_read(self) -> None:
        """A setting that no rule knows may change the result, unless it is off."""
        for key, value in self.spec.config.items():
            is_off = value is None or value is False or value in ([], {}, "channels_last")
            if not (is_off or key in self._read or _IDLE.fullmatch(key)):
                raise Unsupported(f"its setting {key}={value!r:.60} is not supported")

    def emit(self, value: Tree, rank: int | None, mask: Tensor | None = None) -> Tensor:
        (name,) = self.scope.step(value, self.name, self.name)
        return Tensor(name, rank, mask, self.dtype)

    def like_input(self, value: Tree, masked: bool = True) -> Tensor:
        """A result with the input's rank, and with its mask unless the layer drops masks."""
        return self.emit(value, self.x.rank, self.x.mask if masked else None)

    def new_mask(self, value: Tree, rank: int | None) -> Tensor:
        return Tensor(self.scope.step(value, self.name, "mask")[0], rank)

    def construct(self, kind: str, *args: Tree, **settings: Tree) -> d.Call:
        """A call that makes a layer of `jgrads.flax`, with no argument that is at its default."""
        symbol = d.Symbol(kind if "." in kind else f"jgrads.flax.{kind}")
        defaults = _defaults(symbol.resolve())
        if "dtype" in defaults and self.dtype in HALF:
            settings["dtype"] = d.Symbol(f"jax.numpy.{self.dtype}")
        if "param_dtype" in defaults and self.dtype == "float64" and has_float64():
            settings["param_dtype"] = d.Symbol("jax.numpy.float64")
        kept = {k: v for k, v in settings.items() if k not in defaults or v != defaults[k]}
        return d.Call(symbol, args, kept | ({"rngs": d.RNGS} if "rngs" in defaults else {}))

    def layer(self, kind: str, *args: Tree, **settings: Tree) -> Tree:
        """Makes the layer, with its weights, an attribute of the module, and gives that."""
        return self.scope.create(self, self.construct(kind, *args, **settings), self.weights)

    def stepwise(self, layer: Tree) -> Tree:
        return layer if self.steps is None else d.call("jgrads.flax.stepwise", layer, self.steps)

    def inner(self, spec: Spec, x: Tensor, name: str | None = None) -> "Site":
        """A call of a layer that this one wraps."""
        return Site(self.scope, spec, name or self.name, [x], dict(self.kwargs))

    def forced_mode(self) -> bool | None:
        """The `training` that the call was built with, if that holds whatever the model's is.

        Before 3.16, Keras 3 wrote each default here, and let the model's mode override it.
        """
        training = self.kwargs.get("training")
        return None if (3,) <= self.version < (3, 16) or training is None else bool(training)

    def mode(self) -> dict[str, bool]:
        return {} if (training := self.forced_mode()) is None else {"training": training}


Rule = Callable[[Site], Tensor | list[Tensor]]
SomeRule = TypeVar("SomeRule", bound=Rule)
RULES: dict[str, Rule] = {}


def rule(*kinds: str) -> Callable[[SomeRule], SomeRule]:
    """Registers a rule for Keras classes. "{n}" in a name stands for 1, 2 and 3."""

    def register(function: SomeRule) -> SomeRule:
        RULES.update({kind.format(n=n): function for kind in kinds for n in (1, 2, 3)})
        return function

    return register


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    """A recurrent layer passes `**options` on to its base class."""
    found: dict[str, Any] = {}
    for base in (base for base in kind.__mro__ if "__init__" in vars(base)):
        parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
        found = {p.name: p.default for p in parameters} | found
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    return found


def has_float64() -> bool:
    return jax.dtypes.canonicalize_dtype(np.float64) == np.float64


def tupled(value: Any) -> Any:
    return tuple(map(tupled, value)) if isinstance(value, list | tuple) else value


def brief(sizes: Any) -> Any:
    """One number for a size that is the same on every axis."""
    is_even = isinstance(sizes, list | tuple) and len(set(tupled(sizes))) == 1
    return tupled(sizes[0] if is_even else sizes)


def number(value: Any) -> Any:
    """Keras 2 stores 0.3 as its float32, 0.30000001192092896. This gives the short form back."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        short = float(str(np.float32(value)))
        return short if len(repr(value)) > 15 else value
    return value


def values(tree: Any) -> Tree:
    """The arguments of a call as trees: each tensor by its name, and each array as a call."""

    def of(leaf: Tensor | np.ndarray) -> Tree:
        if isinstance(leaf, Tensor):
            return leaf.value
        listed = mapped(number, leaf.tolist(), float)
        return d.call("jax.numpy.array", listed) if leaf.ndim else listed

    return mapped(of, tree, Tensor | np.ndarray)


def plus(rank: int | None, change: int) -> int | None:
    return None if rank is None else rank + change


def masking(x: Tensor, keyword: str = "mask") -> dict[str, Tree]:
    return {} if x.mask is None else {keyword: x.mask.value}


def with_last_axis(mask: Tensor) -> Tree:
    return d.Index(mask.value, (..., None))
