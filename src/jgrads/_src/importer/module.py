"""`from_tensorflow`, and the module that it returns."""

import contextlib
import os
import sys
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import jax
import jax.extend
import numpy as np
from flax import errors as flax_errors
from flax import nnx

from jgrads._src.arguments import checks
from jgrads._src.arguments.constants import is_staging
from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.flax.constraints import Apply, Checksum, Constrained, Constraining, checksum
from jgrads._src.flax.training import apply_constraints
from jgrads._src.importer import weights as trees
from jgrads._src.importer.sources.selection import Selection, Trainable

# The importer itself is imported within functions, so that users of the layers do not wait for it.
if TYPE_CHECKING:
    from jgrads._src.importer.sources.source import Call, Source

_added_losses: "weakref.WeakKeyDictionary[ImportedModel, tuple[Any, list[Any]]]" = (
    weakref.WeakKeyDictionary()
)
"""For each module, the transform that its latest call was made in, and that call's losses.

They may be traced, so they are no part of the module's state.
"""


class ImportedModel(Constraining):
    """A TensorFlow model whose call is pure JAX. `from_tensorflow` makes one.

    It starts in inference mode. `train()` and `eval()` switch, and `training=` decides one call.

    Attributes:
        weights: the variables, in nested dicts. Trainable ones are `nnx.Param`s, moving statistics
            are `nnx.BatchStat`s, and the others are plain `nnx.Variable`s.
        rngs: the stream that random ops draw from, or None if the model has no such op.
        weights_checksums: of each weight that has a constraint, as it was when that was last
            applied.
        tables: an entry for each lookup table, named for what that holds.
    """

    _has_own_losses = False
    """Whether the latest call was made on this very object. `nnx.jit` makes it on a copy."""
    tables: Mapping[str, Any] = MappingProxyType({})
    _table_count = 0
    _why_not_frozen = (
        "`freeze` cannot change an imported model, whose batch norms are part of its graph. Pass "
        "`trainable=False` to `from_tensorflow`"
    )

    def __init__(self, _parts: tuple[Any, nnx.Rngs | None], /) -> None:
        from jgrads._src.importer.preparing.tables import digests

        source, rngs = _parts
        self._source: Source = source
        self.deterministic = True
        self.weights: dict[str, Any] = nnx.data({})
        self._add(list(source.variables))
        if source.constraints:
            self.weights_checksums = nnx.data(self._checksums(self.weights, Checksum.of))
            self._watch_constraints()
        if names := {name for p in source.known_programs() for name in digests(p.main.nodes)}:
            # A checkpoint of a model with another vocabulary has other keys, and so is refused.
            self.tables = nnx.data(
                {k: nnx.Variable(jax.numpy.ones((), np.float32)) for k in sorted(names)}
            )
            self._table_count = len(names)
        if source.has_new_keys or source.constraints:
            # Orbax refuses an earlier release's checkpoint by listing the keys that it lacks. This
            # one is there to stand in that list.
            self.older_checkpoints_need_upgrade_state = nnx.Variable(jax.numpy.ones((), np.float32))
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
        if training and self._source.constraints:
            from jgrads._src.importer.constraints import require_applicable

            require_applicable(self._source)
        outputs, losses = self._run(call, training)
        self._source.adds_losses |= bool(losses)
        if self._source.adds_losses:
            _added_losses[self] = jax.extend.core.get_opaque_trace_state(), losses
            is_eager = not is_staging() and not checks.is_traced(losses)
            if self._has_own_losses != is_eager:
                with contextlib.suppress(flax_errors.TraceContextError):
                    self._has_own_losses = is_eager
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
        self.apply_constraints()
        named = {v.name: self._variable(key) for key, v in self._source.variables.items()}
        return MappingProxyType({name: v for name, v in named.items() if v is not None})

    @property
    def losses(self) -> list[jax.Array]:
        """Keras's `losses`: those that the latest call added, and then the weights' penalties.

        Raises:
            ValueError: if calls add losses, and the latest was made inside another transform. Also
                if the model's file was saved without its losses.
        """
        from jgrads._src.importer.sources.source import Call

        penalties = self._source.penalties
        added: list[jax.Array] = []
        if isinstance(penalties, str):
            raise ValueError(penalties)
        if self._source.adds_losses:
            transform, added = _added_losses.get(self, (None, []))
            is_current = self._has_own_losses or is_staging() or checks.is_traced(added)
            if transform != jax.extend.core.get_opaque_trace_state() or not is_current:
                raise ValueError(
                    "a call of this model adds losses, which do not leave a transform such as "
                    "`nnx.jit` or `nnx.remat`. Read `losses` in the function that makes the call"
                )
        return added + (self._run(Call(penalties, []), False)[0] if penalties else [])

    def apply_constraints(self) -> None:
        """Applies Keras's constraint to each weight that has changed since it was last applied.

        An optimizer's step or `nnx.update` needs no such call. A module that `nnx.merge` has made
        of stepped parameters does.
        """
        apply_constraints(self)

    def tensor_names(self) -> list[str]:
        """The tensors that the current mode computes, in order. `outputs` takes these names."""
        return self._source.tensor_names(not self.deterministic)

    def copy_to_tensorflow(self, target: Any = None) -> None:
        """Copies the variables into the live original, or into a `target` built the same way.

        Raises:
            ValueError: if the target lacks a variable or has another shape. It is then unchanged.
        """
        from jgrads._src.importer.copying import copy_to, on_host

        copy_to(target, self._source, on_host(self._source, self._values(self._held())))

    def save_to_tensorflow(
        self, path: str | os.PathLike[str], *, original: str | os.PathLike[str] | None = None
    ) -> None:
        """Writes the files that the model was imported from anew, with today's variables.

        This needs no TensorFlow.

        Args:
            path: a new SavedModel's folder, a new checkpoint's prefix or a new frozen graph's file,
                as the original is.
            original: where the original is, if it has moved since the import.

        Raises:
            FileExistsError: if `path` is taken.
            ValueError: if the source was live, or the original is not the model that was imported.
        """
        from jgrads._src.importer.copying import on_host
        from jgrads._src.importer.sources.stored_saving import save

        save(self._source, on_host(self._source, self._values(self._held())), path, original)

    def upgrade_state(self, saved: Mapping[str, Any]) -> dict[Any, Any]:
        """A checkpoint of the first release, with today's keys. Pass the result to `nnx.update`.

        That release numbered Keras's layers in the order in which they were made. So this module's
        source must be built by the same code as the one that was saved.

        Args:
            saved: what Orbax restores when it is given no target. It may be the state of this
                module, of a module that holds it, or of its optimizer.

        Raises:
            ValueError: if the checkpoint is not of this model.
        """
        shapes = {key: v.shape for key, v in self._held().items()}
        return trees.upgraded(saved, self._source.former_keys, shapes, self._beside)

    def _beside(self, weights: Mapping[str, Any]) -> dict[str, Any]:
        """Saved weights count as constrained already, so that they are restored as they are."""
        sums = self._checksums(weights, checksum)
        return {"weights_checksums": sums} if sums else {}

    def _checksums(self, weights: Mapping[str, Any], of: Callable[[Any], Any]) -> dict[str, Any]:
        sums: dict[str, Any] = {}
        for key in self._source.constraints:
            if (weight := trees.find(weights, key)) is not None:
                trees.insert(sums, key, of(weight[...]))
        return sums

    def _applicable(self) -> list[str]:
        """The keys of the weights whose constraint can be applied."""
        from jgrads._src.importer.constraints import refusal

        return [key for key, rule in self._source.constraints.items() if not refusal(rule)]

    def _constraints(self) -> Iterator[tuple[Any, Apply, Any]]:
        from jgrads._src.importer.constraints import compiled

        for key in self._applicable():
            last = trees.find(self.weights_checksums, key)
            yield self._variable(key), compiled(self._source, key), last

    @staticmethod
    def _source_from(plain: Any) -> Any:
        """Pickles call this by its name, so the name must stay."""
        from jgrads._src.importer.storage.sources import source_from

        return source_from(plain)

    def _held(self) -> dict[str, nnx.Variable]:
        """By key. A copy of the module may lack a variable that a later trace found."""
        return {k: v for k in self._source.variables if (v := self._variable(k)) is not None}

    def _values(self, keys: Collection[str]) -> dict[str, jax.Array]:
        """The variables' values. A constraint is applied first, if its weight has changed."""
        trees.require_current_keys(self.weights, self._source.former_keys, self._source.shapes)
        if len(self.tables) > self._table_count:
            raise ValueError(
                "the module was given the state of a model whose lookup tables hold other entries. "
                "Give the source the vocabulary that it was trained with, and import it again"
            )
        values = {key: self._variable(key)[...] for key in keys}
        self._watch_constraints()  # No hook sees a weight being replaced in the dicts of `weights`.
        for key in self._applicable() if self.weights_checksums else ():
            if key in values and isinstance(weight := self._variable(key), Constrained):
                values[key] = weight.for_call(self._source.variables[key].name)
        return values

    def _run(self, call: "Call", training: bool) -> tuple[Any, list[Any]]:
        from jgrads._src.importer.sources.source import execute

        keys = call.program.variables()
        if new := [key for key in keys if self._variable(key) is None]:
            if is_staging() or checks.is_traced((call.arguments, jax.tree.leaves(self.weights))):
                raise ValueError(
                    f"the call uses the variable {self._source.variables[new[0]].name!r}, which "
                    "was not found at import. Call the model once outside any transform, or pass "
                    "example arguments as `inputs`"
                )
            self._add(new)
        values, random_key = self._values(keys), None
        if call.program.is_random() and (random_key := self._next_key(training)) is None:
            call = call._replace(program=call.program.without_stream)
        results, changed = execute(call, self._source, values, random_key)
        for key, value in changed.items():
            self._variable(key).set_value(value)
        return call.finish(results)

    def _next_key(self, training: bool) -> jax.Array | None:
        """None in inference, if a transform closes over the module and so cannot change it."""
        try:
            if self.rngs is None:
                self.rngs = nnx.Rngs(0)["dropout"].fork()
            return self.rngs()
        except flax_errors.TraceContextError:
            if training:
                raise
            return None

    def _variable(self, key: str) -> Any:
        return trees.find(self.weights, key)

    def _add(self, keys: list[str]) -> None:
        for key in keys:
            name, is_trained = self._source.variables[key]
            value = jax.device_put(given := self._source.value(key))
            self._source.shapes[key] = value.shape
            if value.dtype != given.dtype:
                self._source.exact[key] = given
            kind: Any = nnx.BatchStat if "moving_" in name.rpartition("/")[2] else nnx.Variable
            kind = nnx.Param if is_trained and INEXACT.allows(value.dtype) else kind
            kind = Constrained if key in self._source.constraints else kind
            trees.insert(self.weights, key, kind(value))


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
            frozen graph or a TF1 checkpoint. A `.h5` or `.keras` file goes to `from_keras`.
        inputs: the names of the tensors or layers to feed, in order. The default is a signature's.
            For a live source, these may instead be example arguments or `tf.TensorSpec`s.
        outputs: the names of the tensors or layers to return, inner ones too.
        signature: which of a SavedModel's signatures, or of a live object's methods, to import.
        ops: a JAX function for each op that is to be replaced or is not supported. It gets the
            node's inputs by position, and those attributes that it has keywords for.
        rngs: random ops draw from its `dropout` stream. The default is `nnx.Rngs(0)`.
        trainable: which variables become `nnx.Param`s. By default, those that TensorFlow trains.
            True adds a frozen graph's weights, and False leaves none. A function of a name picks
            among those of True. A list names them all, or their layers. A batch norm of which
            nothing is trained is frozen, as in Keras.
        tags: which of a SavedModel's graphs to import, if it has several.

    Raises:
        ValueError: if a file is damaged, a name is unknown or an op is not supported.
        OSError: if a file cannot be read.
    """
    from jgrads._src.importer import keras_models
    from jgrads._src.importer.files.reading import read
    from jgrads._src.importer.sources.live import LiveSource
    from jgrads._src.importer.sources.names import listed
    from jgrads._src.importer.sources.stored_building import stored_source

    supplied = dict(ops or {})
    if not all(isinstance(op, str) and callable(f) for op, f in supplied.items()):
        raise TypeError(f"`ops` must map names of ops to functions, got {ops!r}")
    if rngs is not None and not isinstance(rngs, nnx.Rngs):
        raise TypeError(f"`rngs` must be an `nnx.Rngs`, got {rngs!r}")
    if keras_models.is_keras_file(source):
        others = {"inputs": inputs, "signature": signature, "ops": ops, "tags": tags}
        return keras_models.for_from_tensorflow(source, outputs, trainable, rngs, others)
    fetched, selection = listed("outputs", outputs), Selection(trainable)
    found: Source
    if isinstance(source, str | os.PathLike):
        ends = listed("inputs", inputs), fetched
        found = stored_source(read(source, tags=tags), *ends, signature, supplied, selection)
    elif "tensorflow" in sys.modules or "keras" in sys.modules:
        from jgrads._src.importer.sources.live_original import Original

        found = LiveSource.of(Original(source, inputs, fetched, signature, supplied, selection))
    else:
        raise TypeError(
            f"`source` must be a path or a TensorFlow model, got a {type(source).__name__}"
        )
    return ImportedModel((found, rngs))


# A pickle names these by their module, which is then the public one.
ImportedModel.__module__ = ImportedModel._source_from.__module__ = "jgrads.flax"
