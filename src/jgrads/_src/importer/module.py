"""`from_tensorflow`, and the module that it returns."""

import os
import sys
import warnings
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import jax
import numpy as np
from flax import errors as flax_errors
from flax import nnx

from jgrads._src.arguments import checks
from jgrads._src.arguments.constants import is_staging
from jgrads._src.arguments.dtypes import INEXACT

Trainable = bool | Collection[str] | Callable[[str], bool] | None

_OWN = "%"  # holds a variable whose name is also the start of other variables' names
_added_losses: "weakref.WeakKeyDictionary[ImportedModel, list[Any]]" = weakref.WeakKeyDictionary()
"""Those of each module's latest call. They may be traced, so they are no part of its state."""


class ImportedModel(nnx.Module):
    """A TensorFlow model whose call is pure JAX. `from_tensorflow` makes one.

    It starts in inference mode. `train()` and `eval()` switch, and `training=` decides one call.

    Attributes:
        weights: the variables, in nested dicts. Trainable ones are `nnx.Param`s, moving statistics
            are `nnx.BatchStat`s, and the others are plain `nnx.Variable`s.
        rngs: the stream that random ops draw from, or None if the model has no such op.
    """

    def __init__(self, _parts: tuple[Any, Trainable, nnx.Rngs | None], /) -> None:
        source, trainable, rngs = _parts
        self._source, self.deterministic = source, True
        self._trains_any_found = trainable is None or trainable is True
        is_trained = _selection(trainable, source.variables)
        for key, variable in source.variables.items():
            source.variables[key] = variable._replace(trainable=is_trained(variable))
        self.weights: dict[str, Any] = nnx.data({})
        self._add(list(source.variables))
        stream = (
            (nnx.Rngs(0) if rngs is None else rngs)["dropout"] if source.may_be_random else None
        )
        self.rngs = nnx.data(stream and stream.fork())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The source's outputs. Assignments to its variables take effect."""
        training = not self.deterministic
        if kwargs.get("training", False) is None:
            del kwargs["training"]
        if "training" in kwargs and not self._source.takes("training"):
            training = bool(kwargs.pop("training"))
        elif isinstance(kwargs.get("training"), bool):
            training = kwargs["training"]
        call = self._source.call(args, kwargs, training)
        outputs, losses = self._run(call, training)
        self._source.adds_losses |= bool(losses)
        if self._source.adds_losses:
            _added_losses[self] = losses
        return outputs

    def set_view(self, deterministic: bool | None = None) -> None:
        """Sets the mode for `nnx.view`.

        Args:
            deterministic: True for inference, and False for training.
        """
        if deterministic is not None:
            self.deterministic = deterministic

    @property
    def variables(self) -> Mapping[str, nnx.Variable]:
        """The variables by TensorFlow's names. Where a name repeats, later ones get a suffix."""
        named = {v.name: self._variable(key) for key, v in self._source.variables.items()}
        return MappingProxyType({name: v for name, v in named.items() if v is not None})

    @property
    def losses(self) -> list[jax.Array]:
        """Keras's `losses`: those that the latest call added, and then the weights' penalties.

        Raises:
            ValueError: if calls add losses, and were all made inside another transform.
        """
        if self._source.adds_losses and self not in _added_losses:
            raise ValueError(
                "a call of this model adds losses, which do not leave a transform such as "
                "`nnx.jit` or `nnx.remat`. Read `losses` in the function that makes the call"
            )
        training = not self.deterministic
        call = self._source.weight_losses(training)
        return _added_losses.get(self, []) + (self._run(call, training)[1] if call else [])

    def tensor_names(self) -> list[str]:
        """The tensors that the current mode computes, in order. `outputs` takes these names."""
        return self._source.tensor_names(not self.deterministic)

    def copy_to_tensorflow(self, target: Any = None) -> None:
        """Copies the variables into the live original, or into a `target` built the same way.

        Raises:
            ValueError: if the target lacks a variable or has another shape. It is then unchanged.
        """
        targets = self._source.targets(target)
        values = {k: v[...] for k in self._source.variables if (v := self._variable(k)) is not None}
        if checks.is_traced(values):
            raise TypeError("`copy_to_tensorflow` needs values. Call it outside any transform")
        for key, value in values.items():
            name = self._source.variables[key].name
            if key not in targets:
                raise ValueError(f"the target has no variable for {name!r}")
            if not targets[key].shape.is_compatible_with(value.shape):
                raise ValueError(
                    f"{name!r} has shape {value.shape}, and the target's {targets[key].shape}"
                )
        for key, value in values.items():
            targets[key].assign(np.asarray(value, targets[key].dtype.as_numpy_dtype))

    @staticmethod
    def _source_from(plain: Any) -> Any:
        """Pickles call this by its name, so the name must stay."""
        from jgrads._src.importer.storage.sources import source_from

        return source_from(plain)

    def _run(self, call: Any, training: bool) -> tuple[Any, list[Any]]:
        from jgrads._src.importer.sources.source import execute

        keys = call.program.variables()
        if new := [key for key in keys if self._variable(key) is None]:
            if is_staging() or checks.is_traced((call.arguments, jax.tree.leaves(self.weights))):
                raise ValueError(
                    f"the call uses the variable {self._source.variables[new[0]].name!r}, which "
                    "was not found at import. Call the model once outside any transform, or pass "
                    "example arguments as `inputs`"
                )
            for key in () if self._trains_any_found else new:
                self._source.variables[key] = self._source.variables[key]._replace(trainable=False)
            self._add(new)
        variables: dict[str, Any] = {key: self._variable(key) for key in keys}
        values = {key: variable[...] for key, variable in variables.items()}
        random_key = self._next_key(training) if call.program.is_random() else None
        results, changed = execute(call, self._source, values, random_key)
        for name, value in changed.items():
            variables[name].set_value(value)
        return call.finish(results)

    def _next_key(self, training: bool) -> jax.Array:
        if self.rngs is None:
            self.rngs = nnx.Rngs(0)["dropout"].fork()
        try:
            return self.rngs()
        except flax_errors.TraceContextError:
            # A transform that closes over the module cannot advance the stream. Inference often has
            # dropout at a rate of 0, where that does no harm.
            if training:
                raise
            return jax.random.fold_in(self.rngs.key[...], self.rngs.count[...])

    def _variable(self, key: str) -> nnx.Variable | None:
        found: Any = self.weights
        for part in key.split("/"):
            found = found.get(part) if isinstance(found, dict) else None
        return found.get(_OWN) if isinstance(found, dict) else found

    def _add(self, keys: list[str]) -> None:
        for key in keys:
            name, is_trained = self._source.variables[key]
            value = _on_device(name, self._source.value(key))
            kind: Any = nnx.BatchStat if "moving_" in name.rpartition("/")[2] else nnx.Variable
            kind = nnx.Param if is_trained and INEXACT.allows(value.dtype) else kind
            place = self.weights
            *folders, last = key.split("/")
            for part in folders:
                if not isinstance(place.setdefault(part, {}), dict):
                    place[part] = {_OWN: place[part]}
                place = place[part]
            if last in place:
                place, last = place[last], _OWN
            place[last] = kind(value)


def _on_device(name: str, value: np.ndarray) -> jax.Array:
    dtype = jax.dtypes.canonicalize_dtype(value.dtype)
    if dtype != value.dtype and dtype.kind in "iu" and (value.astype(dtype) != value).any():
        warnings.warn(
            f"variable {name!r} does not fit {dtype}, and wraps around. Set `jax_enable_x64`",
            stacklevel=5,
        )
    return jax.device_put(value)


def _selection(trainable: Trainable, variables: Mapping[str, Any]) -> Callable[[Any], bool]:
    if trainable is None or isinstance(trainable, bool):
        return lambda v: v.trainable and trainable is not False
    if callable(trainable):
        return lambda v: v.trainable and bool(trainable(v.name))
    wanted = {
        name.removesuffix(":0")
        for name in ([trainable] if isinstance(trainable, str) else trainable)
    }
    known = [v.name for v in variables.values()]
    if unknown := sorted(wanted.difference(known)):
        raise ValueError(
            f"`trainable` names {unknown[0]!r}, which is not among the variables: {known[:30]}"
        )
    return lambda v: v.name in wanted


def from_tensorflow(
    source: Any,
    *,
    inputs: Any = None,
    outputs: str | Sequence[str] | None = None,
    signature: str | None = None,
    ops: Mapping[str, Callable[..., Any]] | None = None,
    rngs: nnx.Rngs | None = None,
    trainable: Trainable = None,
    tags: str | Collection[str] | None = None,
) -> ImportedModel:
    """A TensorFlow or Keras model as an NNX module, whose call is pure JAX on jgrads ops.

    A live model is called like the original, and returns the same structure. A file needs no
    TensorFlow. Its model takes the inputs by name or in order, and returns a dict.

    Args:
        source: a Keras model, a `tf.Module` or a `tf.function`; or the path of a SavedModel, a
            frozen graph or a TF1 checkpoint.
        inputs: the names of the tensors to feed, in order. A signature's are the default, sorted.
            For a live source, these may instead be example arguments or `tf.TensorSpec`s.
        outputs: the names of the tensors to return, inner ones too, or of a Keras model's layers.
        signature: which of a SavedModel's signatures, or of a live object's methods, to import.
        ops: a JAX function for each op that is to be replaced or is not supported. It gets the
            node's inputs by position, and those attributes that it has keywords for.
        rngs: random ops draw from its `dropout` stream. The default is `nnx.Rngs(0)`.
        trainable: which variables become `nnx.Param`s. By default, those that TensorFlow trains.
            True adds a frozen graph's weights, and False leaves none. A function of a name picks
            among those of True. A list names them all.
        tags: which of a SavedModel's graphs to import, if it has several.

    Raises:
        ValueError: if a file is damaged, a name is unknown or an op is not supported.
        OSError: if a file cannot be read.
    """
    # Imported here, so that those who only use the layers do not wait for the importer.
    from jgrads._src.importer.files.reading import read
    from jgrads._src.importer.sources.live import LiveSource
    from jgrads._src.importer.sources.names import listed
    from jgrads._src.importer.sources.stored import StoredSource

    supplied = dict(ops or {})
    if not all(isinstance(op, str) and callable(f) for op, f in supplied.items()):
        raise TypeError(f"`ops` must map names of ops to functions, got {ops!r}")
    if rngs is not None and not isinstance(rngs, nnx.Rngs):
        raise TypeError(f"`rngs` must be an `nnx.Rngs`, got {rngs!r}")
    fetched = listed("outputs", outputs)
    found: Any
    if isinstance(source, str | os.PathLike):
        ends = listed("inputs", inputs), fetched
        found = StoredSource.of(
            read(source, tags=tags), *ends, signature, supplied, bool(trainable)
        )
    elif "tensorflow" in sys.modules or "keras" in sys.modules:
        from jgrads._src.importer.sources.live_original import Original

        found = LiveSource.of(Original(source, inputs, fetched, signature, supplied))
    else:
        raise TypeError(
            f"`source` must be a path or a TensorFlow model, got a {type(source).__name__}"
        )
    return ImportedModel((found, trainable, rngs))


# A pickle names these by their module, which is then the public one.
ImportedModel.__module__ = ImportedModel._source_from.__module__ = "jgrads.flax"
from_tensorflow.__module__ = "jgrads.flax"
