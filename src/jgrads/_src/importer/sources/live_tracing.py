"""Has TensorFlow trace a live object: how it is called, with which inputs, and what it returns."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx

from jgrads._src.importer.model import Ref, Spec
from jgrads._src.importer.sources.arguments import ordered, plain
from jgrads._src.importer.sources.live_graph import ref_of
from jgrads._src.importer.sources.live_keras import is_keras

_CONVERTING = ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED)


class Recorded(NamedTuple):
    """`returned` is the result, with a `Ref` for each tensor."""

    concrete: Any
    specs: list[Spec]
    returned: Any
    losses: list[Ref] | None
    """Those that the call added. None if an inner `tf.function` hides some."""
    layers: dict[str, Any]
    """The outputs of the layers that were asked for, by name."""


def callee_of(root: Any, signature: str | None) -> Callable[..., Any]:
    """What to call: `root`, or its signature or method of that name."""
    signatures = getattr(root, "signatures", {})
    if signature is None and not callable(root) and "serving_default" in signatures:
        signature = "serving_default"
    callee = (
        root if signature is None else signatures.get(signature, getattr(root, signature, None))
    )
    if not callable(callee):
        what = (
            "is not callable" if signature is None else f"has no signature or method {signature!r}"
        )
        raise TypeError(f"the {type(root).__name__} {what}. Name what to call with `signature`")
    return callee


def _function_of(callee: Any) -> Any:
    """The function whose parameters a call of `callee` fills."""
    is_function = inspect.isroutine(callee) or isinstance(callee, functools.partial)
    return callee if is_function or hasattr(callee, "python_function") else callee.__call__


def with_free_mode(callee: Any) -> Any:
    """`callee`, or its Python if an `input_signature` leaves `training` at its default."""
    function = callee if is_keras(callee) else _function_of(callee)
    stated = getattr(function, "input_signature", None)
    if stated is None or not hasattr(function, "python_function"):
        return callee
    position = position_of_training(function.python_function, False)
    return function.python_function if position is not None and position >= len(stated) else callee


def position_of_training(callee: Any, has_layers: bool) -> int | None:
    """Where `training` stands among the parameters, or None if there is no such mode."""
    function = callee if is_keras(callee) else _function_of(callee)
    if not is_keras(callee) and _stated(function):
        return None
    inner = getattr(function, "python_function", function)
    if getattr(inner, "__name__", "") == "__call__":
        inner = inner.__self__ if is_keras(getattr(inner, "__self__", None)) else inner
    parameters = inspect.signature(inner.call if is_keras(inner) else function).parameters
    if "training" in parameters:
        is_named = parameters["training"].kind is inspect.Parameter.KEYWORD_ONLY
        return sys.maxsize if is_named else list(parameters).index("training")
    # Keras passes it on to its inner layers, and so does a wrapper that takes any keyword.
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return sys.maxsize if is_keras(inner) or (takes_any and has_layers) else None


def _stated(function: Any) -> Any:
    """The (args, kwargs) that a `tf.function` or a concrete function insists on, if it does."""
    if (signature := getattr(function, "input_signature", None)) is not None:
        return tuple(signature), {}
    return getattr(function, "structured_input_signature", None)


def spec_of(x: Any) -> Spec:
    dtype = tf.as_dtype(x.dtype)
    shape = (
        None
        if getattr(x.shape, "rank", 0) is None
        else tuple(n if isinstance(n, int) else -1 for n in x.shape)
    )
    is_numeric = dtype.is_numeric or dtype.is_bool
    return Spec(jax.numpy.dtype(dtype.as_numpy_dtype) if is_numeric else dtype.name, shape)


def known_inputs(callee: Any) -> Any:
    """The (args, kwargs) that `callee` is known to take, as things with shapes and dtypes."""
    if not is_keras(callee):
        return plain(_stated(callee) or _stated(getattr(callee, "__call__", None)))  # noqa: B004
    try:
        inputs = callee.inputs
        nested = getattr(callee, "_inputs_struct", getattr(callee, "_nested_inputs", inputs))
    except (AttributeError, ValueError):  # a subclass, or a single layer
        return None
    if not inputs:
        return None
    return (
        inputs[0] if len(inputs) == 1 and not isinstance(nested, Mapping) else plain(nested),
    ), {}


def input_names(callee: Any) -> list[str]:
    """The names of a Keras model's input layers, in the order in which a trace takes them."""
    inputs = jax.tree.leaves(known_inputs(callee)) if is_keras(callee) else []
    return [x._keras_history[0].name for x in inputs]


def _call(callee: Any, args: Any, kwargs: Any) -> Any:
    return callee(*args, **kwargs)


def _converted_call(callee: Any, args: Any, kwargs: Any) -> Any:
    """As in `tf.function`, Python's `if` and `for` on tensors become nodes."""
    return tf.__internal__.autograph.tf_convert(_call, _CONVERTING)(callee, args, kwargs)


def _losses(models: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The losses that calls have added to Keras's `models`, and the penalties on their weights.

    Keras lists both as `losses`. It computes the penalties anew each time, so two readings differ
    in just those.
    """
    first, second = ([x for model in models for x in model.losses] for _ in range(2))
    kept = set(map(id, second))
    return list({id(x): x for x in first if id(x) in kept}.values()), [
        x for x in first if id(x) not in kept
    ]


def record_penalties(models: Sequence[Any], weights: Sequence[Any]) -> Any:
    """A concrete function for the penalties of Keras's `models`, and of further `weights`."""

    def penalties() -> list[Any]:
        return _losses(models)[1] + [weight.regularizer(weight) for weight in weights]

    return tf.function(penalties, autograph=False).get_concrete_function()


def record_constraint(constraint: Any, variable: Any) -> Any:
    spec = tf.TensorSpec(variable.shape, variable.dtype)
    return tf.function(lambda weight: constraint(weight)).get_concrete_function(spec)


@contextlib.contextmanager
def _tapped(layer: Any, keep: Callable[[Any], None]) -> Iterator[None]:
    """Within this, `keep` gets each output of `layer`, as tensors that nothing else gives."""
    call, own = layer.call, vars(layer).get("call")

    def apart(y: Any) -> Any:
        copy = tf.identity(y) if tf.is_tensor(y) else y
        if (mask := getattr(y, "_keras_mask", None)) is not None:
            copy._keras_mask = mask
        return copy

    @tf.autograph.experimental.do_not_convert
    def tap(*args: Any, **kwargs: Any) -> Any:
        outputs = tf.nest.map_structure(apart, _converted_call(call, args, kwargs))
        keep(outputs)
        return outputs

    tap.__signature__ = inspect.signature(call)
    vars(layer)["call"] = tap
    try:
        yield
    finally:
        del vars(layer)["call"]
        vars(layer).update({"call": own} if own else {})


def record(
    callee: Any,
    structure: Any,
    leaves: Sequence[Any],
    models: Sequence[Any],
    layers: Mapping[str, Any],
) -> Recorded:
    """Traces a call whose arguments are `leaves` in `structure`. Each `Spec` is a tensor.

    The losses are those of Keras's `models`. The outputs of `layers` are noted too.
    """
    found: list[Any] = []

    def as_ref(y: Any) -> Any:
        if isinstance(y, tf.RaggedTensor | tf.SparseTensor):
            raise TypeError(
                f"the model returns a {type(y).__name__}, and JAX has only dense arrays"
            )
        if not tf.is_tensor(y) and not hasattr(y, "__tf_tensor__"):
            return y
        found.append(tf.identity(tf.convert_to_tensor(y)))
        return ref_of(found[-1])

    results: list[Any] = []

    def run(*tensors: Any) -> list[Any]:
        given = iter(tensors)
        args, kwargs = structure.unflatten(
            next(given) if isinstance(x, Spec) else x for x in leaves
        )
        found.clear()
        graph, seen = tf.compat.v1.get_default_graph(), {}

        def is_here(x: Any) -> bool:
            return tf.is_symbolic_tensor(x) and x.graph is graph

        def note(name: str, outputs: Any) -> None:
            if name not in seen and all(map(is_here, tf.nest.flatten(outputs))):
                seen[name] = plain(tf.nest.map_structure(ref_of, outputs))

        with contextlib.ExitStack() as taps:
            for name, layer in layers.items():
                taps.enter_context(_tapped(layer, functools.partial(note, name)))
            outputs = _converted_call(callee, plain(args), plain(kwargs))
        returned = jax.tree.map(as_ref, ordered(outputs))
        added = _losses(models)[0]
        is_known = all(
            is_here(x) or (is_keras(callee) and not tf.is_symbolic_tensor(x)) for x in added
        )
        losses = [ref_of(tf.identity(x)) for x in added] if is_known else None
        results[:] = returned, losses, seen
        return found

    specs = [x for x in leaves if isinstance(x, Spec)]
    stated = (
        tf.TensorSpec(x.shape and [None if n < 0 else n for n in x.shape], x.dtype) for x in specs
    )
    return Recorded(
        tf.function(run, autograph=False).get_concrete_function(*stated), specs, *results
    )
