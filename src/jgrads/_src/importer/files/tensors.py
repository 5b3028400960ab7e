"""TensorFlow's dtypes, shapes and tensors as NumPy's."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.schema import DATA_TYPES, REFERENCE, Message
from jgrads._src.importer.files.table import Cursor
from jgrads._src.importer.model import DType
from jgrads._src.staging.values import Shape


def _named(name: str) -> DType:
    name = {"float": "float32", "double": "float64", "half": "float16"}.get(name, name)
    if name in ("invalid", "string", "resource", "variant") or name.startswith("q"):
        return name
    return np.dtype(getattr(ml_dtypes, name, name))


_DTYPES = {number: _named(name.lower()) for number, name in enumerate(DATA_TYPES)}
_DTYPES |= {number + REFERENCE: dtype for number, dtype in _DTYPES.items()}

_VERSION_FIELD = 3

# The field that lists a dtype's values, and the dtype of its items. Small integers use `int_val`.
_LISTS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "float16": ("half_val", "int32"),
    "bfloat16": ("half_val", "int32"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
    "object": ("string_val", "object"),
}


def dtype_of(number: int) -> DType:
    return _DTYPES.get(number, "unknown")


def storage_of(dtype: DType) -> np.dtype | None:
    """The dtype of an array of such values. Quantized ones are held as plain integers."""
    if not isinstance(dtype, str):
        return dtype
    if dtype.startswith("q"):
        return np.dtype(dtype[1:])
    return np.dtype(object) if dtype == "string" else None


def shape_of(shape: Message) -> Shape:
    return None if shape.unknown_rank else tuple([max(dim.size, -1) for dim in shape.dim])


def known_shape(message: Message) -> tuple[int, ...]:
    shape = shape_of(message)
    if shape is None or -1 in shape:
        raise ValueError("a tensor's shape is not fully known")
    if len(shape) > limits.MAX_RANK:
        raise ValueError(f"a tensor has {len(shape):,} axes, and the limit is {limits.MAX_RANK}")
    return shape


@dataclass
class Allowance:
    """Counts the bytes that a graph's constants claim beyond those that they store."""

    repeated: int = 0
    padded: int = 0

    def claim(self, size: int, *, padded: bool) -> None:
        self.repeated += size
        self.padded += size * padded
        for what, claimed, limit in (
            ("a constant claims", size, limits.MAX_REPEATED_BYTES),
            ("the constants claim", self.repeated, limits.MAX_REPEATED_TOTAL_BYTES),
            ("the constants claim", self.padded, limits.MAX_PADDED_TOTAL_BYTES),
        ):
            if claimed > limit:
                raise ValueError(
                    f"{what} {claimed:,} bytes that the file does not hold, "
                    f"and the limit is {limit:,}"
                )


def _listed(tensor: Message, dtype: np.dtype) -> np.ndarray:
    if dtype.name.startswith(("float8", "float4")):
        return np.frombuffer(tensor.float8_val, dtype)
    field, item = _LISTS.get(dtype.name, ("int_val", "int32"))
    items = getattr(tensor, field)
    values = np.fromiter(items, item, len(items))
    if field == "half_val":
        return values.astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        return values[: len(values) // 2 * 2].view(dtype)
    return values.astype(dtype, copy=False)


def _refuse_stray_values(tensor: Message, dtype: np.dtype) -> None:
    """A tensor with no values is all zeros, unless they are in a field that is not read."""
    stray = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_val")]
    unknown: Message = UnknownFieldSet(tensor)
    stray += [f"number {f.field_number}" for f in unknown if f.field_number != _VERSION_FIELD]
    if stray:
        raise ValueError(f"a {dtype} constant has its values in the wrong field, {stray[0]}")


def _packed_strings(content: bytes, count: int) -> np.ndarray:
    cursor = Cursor(content)
    lengths = [cursor.varint() for _ in range(count)]
    return np.array([cursor.take(length) for length in lengths], object)


def array_of(tensor: Message, allowance: Allowance) -> np.ndarray | None:
    """None for a resource or a variant, which no array can hold."""
    dtype = storage_of(dtype_of(tensor.dtype))
    if dtype is None:
        return None
    shape = known_shape(tensor.tensor_shape)
    count = math.prod(shape)
    if content := tensor.tensor_content:
        if dtype.hasobject:
            return _packed_strings(content, count).reshape(shape)
        if len(content) != count * dtype.itemsize:
            raise ValueError(f"a {dtype} constant of shape {shape} holds {len(content):,} bytes")
        return np.frombuffer(content, dtype).reshape(shape)
    values = _listed(tensor, dtype)
    if count and not len(values):
        _refuse_stray_values(tensor, dtype)
    if len(values) >= count:
        return values[:count].reshape(shape)
    allowance.claim(count * dtype.itemsize, padded=len(values) > 1)
    if len(values) > 1:
        padded = np.full(count, values[-1], dtype)
        padded[: len(values)] = values
        return padded.reshape(shape)
    if not len(values):
        values = np.array([b""], object) if dtype.hasobject else np.zeros(1, dtype)
    return np.broadcast_to(values.reshape(()), shape)
