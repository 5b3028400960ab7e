"""A live Keras model, `tf.Module` or `tf.function`, traced anew for each kind of call.

This file does not import TensorFlow. So a pickle opens without it, and runs the traces that it has.
"""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jgrads._src.arguments import dtypes, errors
from jgrads._src.importer.model import Ref, Spec
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.source import Call, Variable, fed, fits


def is_ref(x: Any) -> bool:
    return isinstance(x, Ref)


def _is_array(x: Any) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype")


class Arguments(NamedTuple):
    """A call's (args, kwargs), flattened, with a `Spec` for each array."""

    structure: Any
    leaves: tuple[Any, ...]

    @staticmethod
    def of(args: Any, kwargs: Any, spec_of: Any = None) -> "Arguments":
        leaves, structure = jax.tree.flatten((args, kwargs), lambda x: isinstance(x, Spec))
        specs = (spec_of(x) if spec_of and _is_array(x) else x for x in leaves)
        return Arguments(structure, tuple(specs))

    def key(self) -> Any:
        return self, tuple(map(type, self.leaves))  # since 1 == 1.0 == True


@dataclass(frozen=True)
class Trace:
    """A call's program. `of_weights` computes the losses that no input has a part in."""

    program: Program
    specs: list[Spec | None]
    returned: Any
    of_weights: Program | None

    def finish(self, results: list[Any]) -> tuple[Any, list[Any]]:
        rest = iter(results)
        leaves, structure = jax.tree.flatten(self.returned, is_ref)
        outputs = [next(rest) if is_ref(y) else y for y in leaves]
        return jax.tree.unflatten(structure, outputs), list(rest)


class LiveSource:
    """Keeps the traces of an `Original`. One for the inputs that it states serves all that fit."""

    adds_losses = False

    def __init__(self, original: Any) -> None:
        self._original, self.ops = original, original.ops
        self.variables: dict[str, Variable] = original.variables
        self._usual: Arguments | None = original.usual
        self._feeds: list[str] | None = original.feeds
        self._training_at: int | None = original.training_at
        self._traces: dict[Any, Trace] = {}
        self.may_be_random = self._probe()

    def __deepcopy__(self, _memo: Any) -> "LiveSource":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_original": None}

    def value(self, key: str) -> np.ndarray:
        return np.asarray(self._original.live[key].numpy())

    def takes(self, name: str) -> bool:
        return name == "training" and self._training_at is not None

    def tensor_names(self, training: bool) -> list[str]:
        return self._latest(training).program.tensor_names()

    def weight_losses(self, training: bool) -> Call | None:
        program = self._latest(training).of_weights
        return Call(program, [], lambda results: (None, results)) if program else None

    def targets(self, root: Any) -> dict[str, Any]:
        if root is None and self._original is None:
            raise ValueError("a pickle does not hold the original. Pass a model to copy to")
        if root is None or root is getattr(self._original, "root", None):
            return self._original.live
        from jgrads._src.importer.sources.live_variables import keyed

        return {key: found.variable for key, found in keyed(root).items()}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Call:
        arrays = [x for x in jax.tree.leaves((args, kwargs)) if _is_array(x)]
        given = Arguments.of(args, {k: v for k, v in kwargs.items() if not _is_mode(k, v)}, _spec)
        if self._feeds and (len(args) != len(self._feeds) or len(arrays) > len(args)):
            raise TypeError(f"the model takes the inputs {self._feeds}, by position")
        if self._usual and (self._feeds or _fit(given, self._usual)):
            given = self._usual
        trace = self._trace(self._in_mode(given, training))
        with errors.errors_from("model"):
            pairs = zip(args if self._feeds else arrays, trace.specs, strict=True)
            arguments = [fed(f"input {i}", x, spec) for i, (x, spec) in enumerate(pairs)]
        return Call(trace.program, arguments, trace.finish)

    def _in_mode(self, given: Arguments, training: bool) -> Arguments:
        args, kwargs = given.structure.unflatten(given.leaves)
        if self._training_at is None or len(args) > self._training_at:
            return given
        return Arguments.of(args, {"training": training} | kwargs)

    def _trace(self, given: Arguments) -> Trace:
        if given.key() not in self._traces:
            if self._original is None:
                raise ValueError("this needs a new trace, and a pickle does not hold the original")
            self._traces[given.key()] = self._original.converted(self._original.record(given))
        return self._traces[given.key()]

    def _probe(self) -> bool:
        """Traces both modes, to refuse early and find every variable. Says if one may be random."""
        for training in (False, True)[: 1 + self.takes("training")]:
            if self._usual is None:
                return True
            given = self._in_mode(self._usual, training)
            try:
                recorded = self._original.record(given)
            except (NotImplementedError, TypeError, ValueError):
                if self._feeds:
                    raise
                self._usual = None  # it may need every size, so each call gets its own trace
                return True
            with contextlib.suppress(ValueError) if training else contextlib.nullcontext():
                self._traces[given.key()] = self._original.converted(recorded)
        return any(trace.program.is_random() for trace in self._traces.values())

    def _latest(self, training: bool) -> Trace:
        if not self._traces:
            raise ValueError("the model has not been traced yet. Call it once")
        usual = self._usual and self._traces.get(self._in_mode(self._usual, training).key())
        return usual or next(reversed(self._traces.values()))


def _is_mode(name: str, value: Any) -> bool:
    return name == "training" and isinstance(value, bool)


def _spec(x: Any) -> Spec:
    dtype = np.dtype(getattr(x.dtype, "as_numpy_dtype", x.dtype))
    shape = tuple(n if isinstance(n, int) else -1 for n in x.shape)
    return Spec(dtype if dtypes.ANY.allows(dtype) else "string", shape)


def _fit(given: Arguments, usual: Arguments) -> bool:
    def fit(a: Any, b: Any) -> bool:
        if not isinstance(a, Spec) or not isinstance(b, Spec):
            return type(a) is type(b) and a == b
        if isinstance(a.dtype, str) or isinstance(b.dtype, str):
            return False
        loses = dtypes.INEXACT.allows(a.dtype) and not dtypes.INEXACT.allows(b.dtype)
        return not loses and fits(a.shape or (), b.shape)

    return given.structure == usual.structure and all(map(fit, given.leaves, usual.leaves))
