"""The state of one call of a program, and the record of the ops that need it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jgrads._src.importer.model import Function, FunctionName, Node
from jgrads._src.staging.scope import Scope
from jgrads._src.staging.values import Handle

NO_STREAM = (
    "the model draws random numbers, and a transform that closes over the module cannot advance "
    "its stream. Pass the module to `nnx.jit` as an argument"
)

DRAWS = ":draws"
"""The entry of the store that counts random draws, so that each step of a loop has its own."""
_SEEDED = np.uint32(2**32 - 1)  # a count that no call reaches


class Narrowed(NamedTuple):
    """A value from the caller or a supplied op, which may have 32 bits where the graph has 64."""

    value: Any
    position: int | None = None
    """Which input it is computed from, if that was traced."""
    lost: np.dtype | None = None
    """The 64-bit dtype that the graph gives that input, once a node has shown it."""

    def used_as(self, dtype: Any) -> "Narrowed":
        is_wider = isinstance(dtype, np.dtype) and dtype.itemsize > self.value.dtype.itemsize
        is_first = self.position is not None and self.lost is None
        return self._replace(lost=dtype) if is_first and is_wider else self


@dataclass
class Run(Scope):
    """One call of a program. `evaluate` runs a function of it, and `key` feeds its random ops."""

    evaluate: Callable[["Run", Function, list[Any]], list[Any]]
    functions: Mapping[str, Function]
    supplied: Mapping[str, Callable[..., Any]]
    key: jax.Array | None
    trainable: frozenset[str] = frozenset()
    guard: Any = None
    """Inside a branch of TF1 whose condition is traced: whether that branch is the one taken."""
    indices: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    """By `id`, each traced index and its parts. Some may be static, as in `x[i, 1:]`."""
    x64: bool | None = None
    """The caller's `jax_enable_x64`, if the program has 64-bit tensors."""
    narrowed: dict[int, Narrowed] = field(default_factory=dict)
    """By the `id` of their values."""

    def call(self, function: FunctionName, arguments: list[Any]) -> list[Any]:
        return self.evaluate(self, self.functions[function.name], arguments)

    def read(self, value: Any) -> Any:
        """`value`, or the variable's if it is a reference."""
        return self.store[value.key] if isinstance(value, Handle) and value.is_reference else value

    def stored(self, key: str) -> Any:
        is_first_draw = key.startswith(DRAWS) and key not in self.store
        return np.uint32(0) if is_first_draw else super().stored(key)

    def next_key(self, drawer: str = "", seed: Sequence[int] = ()) -> jax.Array:
        """A fresh key. Each `drawer` that has the same `seed` gets the same sequence of keys."""
        if self.key is None:
            raise ValueError(NO_STREAM)
        key, entry = self.key, DRAWS
        if seed:
            words = np.array(seed, np.int64).view(np.uint32)
            key = functools.reduce(jax.random.fold_in, [_SEEDED, *words], key)
            entry = f"{DRAWS} of {drawer}"
        count = self.stored(entry)
        self.store[entry] = count + np.uint32(1)
        return jax.random.fold_in(key, count)


Plumbing = Callable[[Run, Node, list[Any]], Any]

PLUMBING: dict[str, Plumbing] = {}
"""The ops that are the importer's own, since they handle more than arrays."""


def plumbing(*ops: str) -> Callable[[Plumbing], Plumbing]:
    def register(function: Plumbing) -> Plumbing:
        PLUMBING.update(dict.fromkeys(ops, function))
        return function

    return register
