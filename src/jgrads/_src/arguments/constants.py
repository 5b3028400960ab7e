"""Keeps arithmetic on shapes static under `jit`.

There JAX traces every operation, even one on constants, so `concat([shape(x)[:-1], [2]], 0)` could
not be a shape. A public function that got only integer constants is run at once instead. Its result
is NumPy's, so that the caller's `+ 1` and `[0]` are not traced either.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments.checks import is_symbolic, is_traced
from jgrads._src.arguments.dtypes import ANY, INEXACT
from jgrads._src.arguments.scalars import as_size
from jgrads._src.arguments.tensor_shape import TensorShape, as_argument
from jgrads._src.jaxprs.now import computing_now

# A larger result would be a large constant in the program, where it was cheap to compute.
_MOST_INTEGERS = 65_536
_MOST_FLOATS = 16  # enough for the scale of each axis


def _taking_tracers(name: str) -> Any:
    def method(self: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        if is_traced((args, kwargs)):
            return getattr(jnp.asarray(self), name)(*args, **kwargs)
        return as_size(getattr(np.ndarray, name)(self, *args, **kwargs))

    return method


class Constant(np.ndarray):
    """A static array. Like a JAX array it takes traced indices, has `at`, and never changes."""

    __getitem__, take, clip, dot, searchsorted = map(
        _taking_tracers, ("__getitem__", "take", "clip", "dot", "searchsorted")
    )

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        has_list = context is not None and any(isinstance(x, list | tuple) for x in context[1])
        if has_list and array.dtype.kind == self.dtype.kind:  # NumPy reads a list as 64-bit
            array = array.astype(self.dtype)
        return constant(array)

    @property
    def at(self) -> Any:
        return jnp.asarray(self).at

    def _not_in_place(self, _other: Any) -> Any:
        return NotImplemented  # so `n += 1` is `n = n + 1`

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _not_in_place
    __ipow__ = __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _not_in_place


def constant(value: Any) -> Any:
    """A concrete array as a `Constant`, or as a NumPy scalar if it has no axes."""
    array = np.asarray(value)
    return array.view(Constant) if array.ndim else as_size(array[()])


def wraps_array(value: Any) -> bool:
    """Whether `value` holds a JAX array and is none itself, as a variable of Keras does."""
    converts = hasattr(type(value), "__jax_array__")
    return converts and not isinstance(value, jax.Array) and not is_symbolic(value)


def listed(value: Any) -> Any:
    """`value` with each array of symbolic sizes, as `shape` gives under `jax.export`, as a list.

    A `TensorShape` becomes a list too, and a variable its array.
    """
    if type(value) in (list, tuple) and any(
        isinstance(v, Constant | TensorShape) or wraps_array(v) for v in value
    ):
        return type(value)(map(listed, value))
    if wraps_array(value):
        return value.__jax_array__()
    if isinstance(value, TensorShape):
        return as_argument(value)
    return value.tolist() if isinstance(value, Constant) and value.dtype == object else value


def are_open_sizes(value: Any) -> bool:
    """Whether `value` holds static sizes, some of them symbolic. NumPy can arrange those."""
    return any(map(is_symbolic, jax.tree.leaves(value))) and not is_traced(value)


def is_staging() -> bool:
    """Whether operations are being recorded, as under `jit`, and not run."""
    return is_traced(jax.lax.neg(np.int32(0)))


def folded(
    run: Callable[[], Any], results: Any, inputs: Sequence[Any], freeze: Callable[[jax.Array], Any]
) -> Any:
    """`run()` of static `inputs`, computed now and passed through `freeze`, or None if it is large.

    `results` has the shapes and dtypes of what `run` gives.
    """
    most = max(_MOST_INTEGERS, 2 * sum(np.size(x) for x in inputs if not _is_dtype(x)))
    if not all(_is_small(y, most) for y in jax.tree.leaves(results)):
        return None
    with computing_now():
        results = run()
    # An eager `shard_map` traces even this.
    return results if is_traced(results) else jax.tree.map(freeze, results)


def _is_small(y: Any, most_integers: int) -> bool:
    most = _MOST_FLOATS if INEXACT.allows(y.dtype) else most_integers
    return ANY.allows(y.dtype) and not is_symbolic(y.size) and y.size <= most


def keeping_static(run: Callable[[], Any], arguments: Any) -> Any:
    """`run()`, as constants if it is traced although its `arguments` are integer constants."""
    results = run()
    outputs = results if isinstance(results, list | tuple) else [results]
    if not outputs or not all(isinstance(y, jax.Array) for y in outputs):
        return results
    inputs = jax.tree.leaves(arguments)
    if not all(map(_is_static, inputs)) or not is_traced(results):
        return results
    known = folded(run, outputs, inputs, _frozen) if all(map(_suits_numpy, outputs)) else None
    return results if known is None else known


def _frozen(y: jax.Array) -> Any:
    """`y` as a constant.

    NumPy has no weak types, which let a Python number take on its neighbour's dtype. So a weak
    float stays a JAX array, and weak integers become int32 if they fit, as in TensorFlow.
    """
    if y.weak_type and INEXACT.allows(y.dtype):
        return y
    array = np.asarray(y)
    if y.weak_type and y.ndim and y.dtype == np.int64 and (array == array.astype(np.int32)).all():
        array = array.astype(np.int32)
    return constant(array)


def _is_static(x: Any) -> bool:
    """Floats count if they are scalars or came from integers, as in `ceil(height / 2)`."""
    if isinstance(x, Constant) or not isinstance(x, jax.Array | np.ndarray):
        return isinstance(x, Constant | np.generic | int | float | str) or _is_dtype(x)
    if is_traced(x) or not ANY.allows(x.dtype):
        return False
    return not INEXACT.allows(x.dtype) or (getattr(x, "weak_type", False) and x.ndim == 0)


def _is_dtype(x: Any) -> bool:
    return isinstance(x, type | np.dtype) or hasattr(x, "as_numpy_dtype")


def _suits_numpy(y: jax.Array) -> bool:
    """Whether a user's arithmetic on `y` keeps its dtype in NumPy, which widens half precision."""
    is_plain = y.dtype in (np.float32, np.float64) and not (y.weak_type and y.ndim)
    return is_plain or not INEXACT.allows(y.dtype)
