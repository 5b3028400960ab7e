"""Has TensorFlow trace a live object: how it is called, with which inputs, and what it returns."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import tensorflow as tf

from jgrads._src.importer.model import Ref, Spec
from jgrads._src.importer.sources.live_graph import ref_of
from jgrads._src.importer.sources.live_variables import is_keras


class Recorded(NamedTuple):
    """`returned` is the result, with a `Ref` for each tensor."""

    concrete: Any
    specs: list[Spec]
    returned: Any
    losses: list[Ref]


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


def position_of_training(callee: Any) -> int | None:
    """Where `training` stands among the parameters, or None if there is no such mode."""
    is_function = inspect.isroutine(callee) or hasattr(callee, "python_function")
    method = callee.call if is_keras(callee) else callee if is_function else callee.__call__
    parameters = list(inspect.signature(method).parameters)
    if "training" in parameters and (is_keras(callee) or not _stated(method)):
        return parameters.index("training")
    return sys.maxsize if is_keras(callee) else None  # Keras passes it on to inner layers


def _stated(function: Any) -> Any:
    """The (args, kwargs) that a `tf.function` or a concrete function insists on, if it does."""
    if (signature := getattr(function, "input_signature", None)) is not None:
        return tuple(signature), {}
    return getattr(function, "structured_input_signature", None)


def plain(x: Any) -> Any:
    """`x` with Python's own containers in place of those that TensorFlow and Keras track."""
    if isinstance(x, Mapping):
        return {key: plain(value) for key, value in x.items()}
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return type(getattr(x, "__wrapped__", x))(*map(plain, x))
    if isinstance(x, list | tuple):
        return (list if isinstance(x, list) else tuple)(map(plain, x))
    return x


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


def _call(callee: Any, args: Any, kwargs: Any) -> Any:
    return callee(*args, **kwargs)


def record(callee: Any, structure: Any, leaves: Sequence[Any]) -> Recorded:
    """Traces a call whose arguments are `leaves` in `structure`. Each `Spec` is a tensor."""
    found: list[Any] = []
    # As in `tf.function`, Python's `if` and `for` on tensors become nodes.
    autograph = tf.__internal__.autograph
    converted_call = autograph.tf_convert(_call, autograph.control_status_ctx())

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
        returned = jax.tree.map(as_ref, plain(converted_call(callee, args, kwargs)))
        losses = (
            [ref_of(tf.convert_to_tensor(x)) for x in callee.losses] if is_keras(callee) else []
        )
        results[:] = returned, losses
        return found

    specs = [x for x in leaves if isinstance(x, Spec)]
    stated = (
        tf.TensorSpec(x.shape and [None if n < 0 else n for n in x.shape], x.dtype) for x in specs
    )
    return Recorded(
        tf.function(run, autograph=False).get_concrete_function(*stated), specs, *results
    )
