"""A live Keras model, `tf.Module` or `tf.function`, traced anew for each kind of call.

This file does not import TensorFlow. So a pickle opens without it, and runs the traces that it has.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments import dtypes, errors
from jgrads._src.importer.model import Ref, Spec
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.arguments import Arguments, flattened, is_array, ordered, plain
from jgrads._src.importer.sources.source import Call, Source, fed, fits

_HIDDEN_LOSSES = (
    "a layer adds a loss inside a `tf.function`, which TensorFlow does not let out of it. Import "
    "the Keras model itself, with no `tf.function` around its layers"
)


def is_ref(x: Any) -> bool:
    return isinstance(x, Ref)


@dataclass(frozen=True)
class Trace:
    """A call's program. Its results are the tensors in `returned`, and then the call's losses."""

    program: Program
    specs: list[Spec | None]
    returned: Any

    def finish(self, results: list[Any]) -> tuple[Any, list[Any]]:
        rest = iter(results)
        leaves, structure = flattened(self.returned)
        outputs = [next(rest) if is_ref(y) else y for y in leaves]
        return plain(structure.unflatten(outputs)), list(rest)


@dataclass(eq=False, kw_only=True, repr=False)
class LiveSource(Source):
    """Keeps the traces of an `Original`, which a pickle leaves out."""

    usual: Arguments | None
    """What the model is known to take. One trace serves all calls that fit this."""
    is_stated: bool
    """Whether the model insists on `usual`, and converts its inputs. Examples only suggest it."""
    feeds: list[str] | None
    training_at: int | None
    traces: dict[Arguments, Trace]
    has_counted_keys: bool = False
    """Whether the keys are the first release's, as in a pickle of that."""
    lost_mode: str | None = None
    """Why it cannot train, if it is a loaded signature that holds only inference."""
    original: Any = None

    @staticmethod
    def of(original: Any) -> "LiveSource":
        source = LiveSource(
            variables=original.variables,
            ops=original.ops,
            may_be_random=True,
            usual=original.usual,
            is_stated=original.is_stated,
            feeds=original.feeds,
            training_at=original.training_at,
            traces={},
            original=original,
        )
        source.may_be_random = source._probe()
        original.describe(source)
        return source

    def value(self, key: str) -> np.ndarray:
        return self.original.value(key)

    def takes(self, name: str) -> bool:
        return name == "training" and self.training_at is not None

    def tensor_names(self, training: bool) -> list[str]:
        return self._latest(training).program.tensor_names()

    def known_programs(self) -> list[Program]:
        return [trace.program for trace in self.traces.values()]

    def targets(self, root: Any) -> tuple[Any, dict[str, Any]]:
        if root is None and self.original is None:
            raise ValueError("a pickle does not hold the original. Pass a model to copy to")
        from jgrads._src.importer.sources import live_targets, live_variables

        if self.has_counted_keys:
            return root, live_targets.by_order(self.variables, root)
        root = self.original.root if root is None else root
        is_own = root is getattr(self.original, "root", None)
        found = self.original.found if is_own else live_variables.Contents(root).variables
        return root, {key: x.variable for key, x in found.items()}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Call:
        kwargs = {k: v for k, v in kwargs.items() if not _is_mode(k, v)}
        # A model may iterate over a dict of inputs, unless it states which keys it takes.
        args, kwargs = (args, kwargs) if self.is_stated else ordered((args, kwargs))
        arrays = [x for x in jax.tree.leaves((args, kwargs)) if is_array(x)]
        given = Arguments.of(args, kwargs, _spec)
        if self.feeds and (len(args) != len(self.feeds) or len(arrays) > len(args)):
            raise TypeError(f"the model takes the inputs {self.feeds}, by position")
        if self.usual and (self.feeds or _fit(given, self.usual, self.is_stated)):
            given = self.usual
        trace = self._trace(self._in_mode(given, training))
        if training and self.lost_mode:
            raise ValueError(f"in training mode, {self.lost_mode}, or import the Keras model")
        with errors.errors_from("model"):
            pairs = zip(args if self.feeds else arrays, trace.specs, strict=True)
            arguments = [fed(f"input {i}", x, spec) for i, (x, spec) in enumerate(pairs)]
        return Call(trace.program, arguments, trace.finish)

    def _in_mode(self, given: Arguments, training: bool) -> Arguments:
        args, kwargs = given.nested()
        if self.training_at is None or len(args) > self.training_at:
            return given
        return Arguments.of(args, type(kwargs)({"training": training, **kwargs}))

    def _trace(self, given: Arguments) -> Trace:
        if given not in self.traces:
            if self.original is None:
                raise ValueError("this needs a new trace, and a pickle does not hold the original")
            if self.original.is_named:  # inference shows which state the named outputs depend on
                inference = self._in_mode(_without_mode(given), False)
                if inference != given:
                    self._trace(inference)
            self._keep(given, self.original.record(given))
            if self.original.is_named and not isinstance(self.penalties, str):
                self.penalties = self.original.penalties()
        return self.traces[given]

    def _keep(self, given: Arguments, recorded: Any) -> None:
        self.traces[given] = self.original.converted(recorded)
        self.lost_mode = self.original.lost_mode(self.traces[given].program)
        if recorded.losses is None:
            self.penalties = _HIDDEN_LOSSES

    def _probe(self) -> bool:
        """Traces both modes, to refuse early and find every variable. Says if one may be random."""
        for training in (False, True)[: 1 + self.takes("training")]:
            if self.usual is None:
                return True
            given = self._in_mode(self.usual, training)
            try:
                recorded = self.original.record(given)
            except (NotImplementedError, TypeError, ValueError):
                if self.feeds:
                    raise
                self.usual = None  # it may need every size, so each call gets its own trace
                return True
            with contextlib.suppress(ValueError) if training else contextlib.nullcontext():
                self._keep(given, recorded)
        return any(trace.program.is_random() for trace in self.traces.values())

    def _latest(self, training: bool) -> Trace:
        if not self.traces:
            raise ValueError("the model has not been traced yet. Call it once")
        usual = self.usual and self.traces.get(self._in_mode(self.usual, training))
        return usual or next(reversed(self.traces.values()))


def _is_mode(name: str, value: Any) -> bool:
    return name == "training" and isinstance(value, bool)


def _without_mode(given: Arguments) -> Arguments:
    args, kwargs = given.nested()
    return Arguments.of(args, type(kwargs)((k, v) for k, v in kwargs.items() if not _is_mode(k, v)))


def _spec(x: Any) -> Spec:
    dtype = np.dtype(getattr(x.dtype, "as_numpy_dtype", x.dtype))
    shape = tuple(n if isinstance(n, int) else -1 for n in x.shape)
    return Spec(dtype if dtypes.ANY.allows(dtype) else "string", shape)


def _fit(given: Arguments, usual: Arguments, is_stated: bool) -> bool:
    def fit(a: Any, b: Any) -> bool:
        if not isinstance(a, Spec) or not isinstance(b, Spec):
            return type(a) is type(b) and a == b
        if isinstance(a.dtype, str) or isinstance(b.dtype, str):
            return False
        loses = dtypes.INEXACT.allows(a.dtype) and not dtypes.INEXACT.allows(b.dtype)
        is_same = jax.dtypes.canonicalize_dtype(a.dtype) == jax.dtypes.canonicalize_dtype(b.dtype)
        return (not loses if is_stated else is_same) and fits(a.shape or (), b.shape)

    return given.structure == usual.structure and all(map(fit, given.leaves, usual.leaves))
