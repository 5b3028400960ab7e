"""The dtypes under TensorFlow's names, and conversions between them."""

import builtins
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes, errors
from jgrads._src.arguments.dtypes import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INTEGER,
    NUMBER,
    REAL,
    DTypes,
    Tensor,
    broadcastable,
    operands,
    widen,
)
from jgrads._src.arguments.public import public
from jgrads._src.ops.arithmetic import Maximum, Minimum
from jgrads._src.ops.casts import Cast, Complex

_NUMBERS = {
    **{"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int16": 5, "int8": 6, "complex64": 8},
    **{"int64": 9, "bool": 10, "bfloat16": 14, "uint16": 17, "complex128": 18, "float16": 19},
    **{"uint32": 22, "uint64": 23},
}


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """A NumPy dtype with the properties of `tf.DType`. JAX and NumPy take it wherever one goes.

    A JAX array's own dtype is NumPy's, so write `as_dtype(x.dtype)` to read these:

    - `name`, `size` in bytes, `as_numpy_dtype`, and TensorFlow's number for it, `as_datatype_enum`.
    - `is_bool`, `is_integer`, `is_unsigned`, `is_floating`, `is_complex` and `is_numeric`.
    - `min` and `max`, the finite range of a real dtype, and `limits`, its range of brightness.
    - `real_dtype`, that of a complex number's parts, and `base_dtype`, which is the dtype itself.
    """

    dtype: np.dtype

    name = property(lambda self: self.dtype.name)
    size = property(lambda self: self.dtype.itemsize)
    as_numpy_dtype = property(lambda self: self.dtype.type)
    base_dtype = property(lambda self: self)
    is_bool = property(lambda self: BOOL.allows(self.dtype))
    is_integer = property(lambda self: INTEGER.allows(self.dtype))
    is_unsigned = property(lambda self: self.dtype.kind == "u")
    is_floating = property(lambda self: FLOAT.allows(self.dtype))
    is_complex = property(lambda self: COMPLEX.allows(self.dtype))
    is_numeric = property(lambda self: NUMBER.allows(self.dtype))
    is_quantized = property(lambda self: False)
    is_numpy_compatible = property(lambda self: True)
    as_datatype_enum = property(lambda self: _NUMBERS[self.name])
    min = property(lambda self: self._range().min)
    max = property(lambda self: self._range().max)

    @property
    def limits(self) -> tuple[Any, Any]:
        if self.is_complex:
            raise ValueError(f"{self.name} has no range of brightness")
        return 0, self.max if self.is_integer else 1

    @property
    def real_dtype(self) -> "DType":
        return DType(np.finfo(self.dtype).dtype) if self.is_complex else self

    def is_compatible_with(self, other: DTypeLike) -> builtins.bool:
        """Whether `other` names this dtype."""
        return self == as_dtype(other)

    def _range(self) -> Any:
        if not REAL.allows(self.dtype):
            raise TypeError(f"{self.name} has no least or greatest value")
        return jnp.iinfo(self.dtype) if self.is_integer else jnp.finfo(self.dtype)

    def __eq__(self, other: object) -> builtins.bool:
        plain: Any = np.float32 if _is_plain_float(other) else other
        return other is not None and self.dtype == getattr(plain, "as_numpy_dtype", plain)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"jgrads.{self.name}"


def _is_plain_float(value: Any) -> builtins.bool:
    return value is float or (isinstance(value, str) and value == "float")


def named_dtype(argument: str, value: DTypeLike, allowed: DTypes = ANY) -> np.dtype:
    """A dtype as TensorFlow reads it: `float` is float32, and None is no dtype."""
    if value is None:
        raise errors.type_error(argument, "be a NumPy or JAX dtype", None)
    return dtypes.attribute(argument, np.float32 if _is_plain_float(value) else value, allowed)


@public
def as_dtype(type_value: DTypeLike) -> DType:
    """A NumPy or JAX dtype, or its name, as a `DType`."""
    named_dtype("type_value", type_value)
    plain = getattr(type_value, "as_numpy_dtype", type_value)
    return float32 if _is_plain_float(type_value) else DType(np.dtype(plain))


bool = DType(np.dtype(np.bool_))
int8, int16, int32, int64 = (DType(np.dtype(f"int{n}")) for n in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (DType(np.dtype(f"uint{n}")) for n in (8, 16, 32, 64))
float16, float32, float64 = (DType(np.dtype(f"float{n}")) for n in (16, 32, 64))
complex64, complex128 = (DType(np.dtype(f"complex{n}")) for n in (64, 128))
bfloat16 = DType(np.dtype(jnp.bfloat16))
half, double = float16, float64


@public
def cast(x: Tensor, dtype: DTypeLike, name: str | None = None) -> jax.Array:
    """`x` as `dtype`. Floats round toward zero to integers, and an imaginary part may be dropped.

    The gradient passes between floating-point and complex dtypes, and stops at any other.
    """
    wanted = named_dtype("dtype", dtype)
    is_wide = isinstance(x, int | np.generic | np.ndarray) and INTEGER.allows(np.asarray(x).dtype)
    if is_wide and FLOAT.allows(wanted):  # with x64 off, it may not fit an integer array
        return jnp.asarray(np.asarray(x).astype(wanted))
    return Cast(x, wanted)


@public
def saturate_cast(value: Tensor, dtype: DTypeLike, name: str | None = None) -> jax.Array:
    """`cast` of a real `value`, after clipping it to the range of `dtype`."""
    (x,), wanted = operands(REAL, value=value), named_dtype("dtype", dtype, NUMBER)
    own, target = DType(x.dtype), DType(wanted).real_dtype
    if own.is_floating and target.is_integer:  # a float may not hold the bounds exactly
        wide = widen(x)
        inside = jnp.where(wide <= float(target.min), np.array(target.min, wanted), Cast(x, wanted))
        return jnp.where(wide >= float(target.max), np.array(target.max, wanted), inside)
    if float(own.min) < float(target.min):
        x = Maximum(x, _within(float(target.min), x.dtype))
    if float(own.max) > float(target.max):
        x = Minimum(x, _within(target.max, x.dtype))
    return Cast(x, wanted)


def _within(bound: Any, dtype: np.dtype) -> np.ndarray:
    """The number of `dtype` that is nearest to `bound` and no further from 0."""
    if INTEGER.allows(dtype):
        return np.array(int(bound), dtype)
    rounded = np.array(bound).astype(dtype)
    is_beyond = abs(float(rounded)) > abs(float(bound))
    return np.nextafter(rounded, np.zeros_like(rounded)) if is_beyond else rounded


@public
def bitcast(input: Tensor, type: DTypeLike, name: str | None = None) -> jax.Array:
    """The bits of `input`, read as the dtype `type`. It has no gradient.

    A narrower `type` adds a last axis for the pieces, and a wider one consumes such an axis.
    """
    (x,), wanted = operands(NUMBER, input=input), named_dtype("type", type, NUMBER)
    pieces, joined = x.dtype.itemsize // wanted.itemsize, wanted.itemsize // x.dtype.itemsize
    if joined > 1:
        checks.shape("input", x, (*x.shape[:-1], joined), f"the pieces of each {wanted}")
    shape = x.shape[:-1] if joined > 1 else (*x.shape, pieces) if pieces > 1 else x.shape
    if COMPLEX.allows(x.dtype):
        x = jnp.stack([x.real, x.imag], -1)
    flat = lax.stop_gradient(x).ravel()
    if not COMPLEX.allows(wanted):
        return flat.view(wanted).reshape(shape)
    parts = flat.view(np.finfo(wanted).dtype)
    return lax.complex(parts[::2], parts[1::2]).reshape(shape)


@public
def complex(real: Tensor, imag: Tensor, name: str | None = None) -> jax.Array:
    """real + i·imag, with broadcasting."""
    real, imag = broadcastable(FLOAT, real=real, imag=imag)
    return Complex(real, imag, np.complex128 if real.dtype == np.float64 else np.complex64)
