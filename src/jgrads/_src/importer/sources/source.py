"""What every source of a model gives: its variables, and a program for each call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

import jax
import numpy as np

from jgrads._src.arguments import checks, dtypes, errors, sharding, traced
from jgrads._src.autodiff.x64 import keeping_x64
from jgrads._src.importer.model import Spec
from jgrads._src.importer.program import Program
from jgrads._src.importer.running import width
from jgrads._src.importer.running.evaluation import evaluate
from jgrads._src.importer.running.run import Run
from jgrads._src.staging.values import array

Ops = Mapping[str, Callable[..., Any]]


class Variable(NamedTuple):
    """`name` is TensorFlow's. Where that repeats, later ones have a suffix."""

    name: str
    trainable: bool


class Call(NamedTuple):
    """`finish` maps the program's results to the model's outputs and the losses that it added."""

    program: Program
    arguments: list[Any]
    finish: Callable[[list[Any]], tuple[Any, list[Any]]] = lambda results: (results, [])


@dataclass(eq=False, kw_only=True, repr=False)
class Source(ABC):
    """The static part of an imported module. Copies of the module share it."""

    variables: dict[str, Variable]
    """By key: a path whose parts are joined by "/". Stored checkpoints depend on the keys."""
    ops: Ops
    may_be_random: bool
    adds_losses: bool = False
    """Whether any call so far has given losses."""
    penalties: Program | str | None = None
    """Computes the regularizers of the weights. Text says why they are not known."""
    constraints: dict[str, Program | Mapping[str, Any] | str] = field(default_factory=dict)
    """By key: a program, Keras's description of one of its own, or why it cannot be applied."""
    compiled_constraints: dict[str, Callable[..., Any]] = field(default_factory=dict)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By key, each variable's shape at the import."""
    exact: dict[str, np.ndarray] = field(default_factory=dict)
    """By key, the first value of each variable that has more bits in TensorFlow than in JAX."""
    former_keys: dict[str, str | None] = field(default_factory=dict)
    """Today's key for each one that was another in the first release, or None if it is gone."""
    has_new_keys: bool = False
    """Whether no checkpoint of the first release fits, however the model was built then."""

    def __deepcopy__(self, _memo: Any) -> "Source":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds plain data, and names only the public class."""
        from jgrads._src.importer.module import ImportedModel
        from jgrads._src.importer.storage.sources import plain_source

        return ImportedModel._source_from, (plain_source(self),)

    @abstractmethod
    def value(self, key: str) -> np.ndarray:
        """The variable's value in the source. A file's is read once."""

    @abstractmethod
    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Call: ...

    @abstractmethod
    def takes(self, name: str) -> bool:
        """Whether a call has an argument of this name."""

    @abstractmethod
    def targets(self, root: Any) -> tuple[Any, dict[str, Any]]:
        """A live `root`, or the original if that is None, and its variables by key."""

    @abstractmethod
    def tensor_names(self, training: bool) -> list[str]: ...

    @abstractmethod
    def known_programs(self) -> list[Program]:
        """Those of the calls that are prepared so far."""


def key_of(parts: Iterable[str]) -> str:
    """Names as a path that is safe as a file's, and none of whose parts reads as a number."""

    def safe(part: str) -> str:
        text = quote(part, safe="", errors="backslashreplace").replace(".", "%2E")
        return re.sub(r"^[\d-]", r"_\g<0>", text) or "_"

    return "/".join(map(safe, parts))


@traced.guarded
def fed(name: str, value: Any, spec: Spec | None) -> Any:
    """`value` as the input `name`. Host data stays NumPy's, so that a flag or a size is static."""
    if not isinstance(value, jax.Array):
        value = jax.numpy.asarray(value) if checks.is_traced(value) else np.asarray(value)
    if not dtypes.ANY.allows(value.dtype) or isinstance(spec and spec.dtype, str):
        need = "hold numbers, since JAX has no strings. Feed a later tensor with `inputs`"
        raise errors.type_error(name, need, spec.dtype if spec else value.dtype)
    if spec is None:
        return width.of_unknown_dtype(value)
    if not fits(value.shape, spec.shape):
        wanted = ", ".join("any" if n < 0 else str(n) for n in spec.shape or ())
        raise errors.value_error(name, f"have shape ({wanted})", value.shape)
    # Host data keeps all 64 bits. A JAX array gets them from the nodes that use it.
    is_host = isinstance(value, np.ndarray)
    dtype = np.dtype(spec.dtype) if is_host else jax.dtypes.canonicalize_dtype(spec.dtype)
    is_cut = dtypes.INEXACT.allows(value.dtype) and not dtypes.INEXACT.allows(dtype)
    if is_cut or (value.dtype.kind == "c" and dtype.kind != "c"):
        raise errors.type_error(name, f"have dtype {dtype}", value.dtype)
    if dtypes.INTEGER.allows(dtype) and not np.can_cast(value.dtype, dtype):
        own, wanted_range = np.iinfo(value.dtype), np.iinfo(dtype)
        low, high = max(own.min, wanted_range.min), min(own.max, wanted_range.max)
        low, high = np.array([low, high], value.dtype)
        checks.data(name, value, lambda v: (v >= low) & (v <= high), f"fit {dtype}")
    return value.astype(dtype) if is_host else jax.lax.convert_element_type(value, dtype)


def fits(shape: tuple[Any, ...], stated: tuple[int, ...] | None) -> bool:
    if stated is None:
        return True
    return len(shape) == len(stated) and all(
        m in (-1, n) for n, m in zip(shape, stated, strict=True)
    )


def execute(
    call: Call, source: Source, values: dict[str, Any], key: jax.Array | None
) -> tuple[list[Any], dict[str, Any]]:
    """The results of `call`'s program, and the new values of the variables that it assigned."""
    program = call.program
    trainable = frozenset(k for k, variable in source.variables.items() if variable.trainable)
    x64, widths = jax.enable_x64.value, program.widths

    def run(arguments: list[Any], values: dict[str, Any], key: Any) -> Any:
        state = Run(evaluate, program.functions, source.ops, key, trainable, store=dict(values))
        with jax.enable_x64(x64 or widths.is_wide), errors.errors_from("model"):
            if widths.is_wide:
                state.x64, state.narrowed = x64, width.marked_arguments(arguments)
            for k, dtype in widths.variables.items():
                state.store[k] = width.wide_variable(name(k), values[k], dtype, source.exact.get(k))
            before = dict(state.store)
            results = list(map(state.read, evaluate(state, program.main, arguments)))
            changed = {k: state.store[k] for k, old in before.items() if state.store[k] is not old}
            if widths.is_wide and not x64:
                pairs = enumerate(zip(results, widths.may_not_fit, strict=True))
                results = [width.narrowed(f"output {i}", *pair) for i, pair in pairs]
                changed = {k: width.narrowed(name(k), new) for k, new in changed.items()}
        try:
            return list(map(array, results)), changed
        except TypeError as error:
            raise TypeError(
                f"an output cannot be returned: {error}. Choose others with `outputs`"
            ) from None

    def name(key: str) -> str:
        return source.variables[key].name if key in source.variables else key

    inputs = call.arguments, values, key
    if widths.is_wide and not x64:
        results, changed = keeping_x64(
            lambda *xs: sharding.call(run, xs, {}), *inputs, has_floats=widths.has_floats
        )
    else:
        results, changed = sharding.call(run, inputs, {})
    return results, {k: sharding.like(new, jax.typeof(values[k])) for k, new in changed.items()}
