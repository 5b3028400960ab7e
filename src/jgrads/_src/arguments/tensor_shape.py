"""A shape that may be known only in part. Every public function takes one in place of a list."""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments import checks, errors


class _Size:
    """An entry of `TensorShape.dims`."""

    value: Any

    def is_compatible_with(self, other: Any) -> bool:
        return TensorShape([self]).is_compatible_with([other])

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def merge_with(self, other: Any) -> "_Size":
        return _entry(TensorShape([self]).merge_with([other])[0])


class _KnownSize(_Size, int):
    value = property(int)


@dataclass(frozen=True, eq=False)
class _OpenSize(_Size):
    """One that is None or symbolic. None is neither equal to a size nor unequal."""

    value: Any

    def __eq__(self, other: Any) -> Any:
        other = getattr(other, "value", other)
        return None if self.value is None or other is None else self.value == other

    def __ne__(self, other: Any) -> Any:
        return None if (is_equal := self == other) is None else not is_equal


def _entry(size: Any) -> _Size:
    return _KnownSize(size) if isinstance(size, int) else _OpenSize(size)


def _size(size: Any) -> Any:
    size = size.value if isinstance(size, _OpenSize) else size
    if size is None or checks.is_symbolic(size):
        return size
    with errors.errors_from_outermost("TensorShape"):
        if checks.is_traced(size):
            raise errors.not_static("dims", "be static")
        try:
            size = int(operator.index(size))
        except TypeError:
            raise errors.type_error("dims", "hold integers or None", repr(size)) from None
        if size < 0:
            raise errors.value_error("dims", "have sizes of at least 0, or None", size)
    return size


class TensorShape:
    """The sizes of a tensor's axes, with TensorFlow's methods. It never changes.

    `dims` is a sequence of sizes, or one size. None is an unknown size, and None alone an unknown
    rank. A JAX array's own shape is a tuple, so write `TensorShape(x.shape)` to call these methods.
    It can be indexed, sliced, iterated, joined with `+` and compared with a list or a tuple. Every
    function of jgrads takes it for a shape or a tensor, and those of JAX for a shape.

    >>> import jgrads as tf
    >>> shape = tf.TensorShape([None, 3]).merge_with(tf.ones([2, 3]).shape) + [4]
    >>> shape, shape.rank, tf.zeros(shape[1:]).shape
    (TensorShape([2, 3, 4]), 3, (3, 4))
    """

    __slots__ = ("_sizes",)
    _sizes: tuple[Any, ...] | None

    def __init__(self, dims: Any) -> None:
        if dims is None or isinstance(dims, TensorShape):
            self._sizes = None if dims is None else dims._sizes
            return
        if isinstance(dims, jax.Array) and not checks.is_traced(dims):
            dims = np.asarray(dims)  # under `jit`, iterating would trace its entries
        is_sequence = isinstance(dims, Iterable) and getattr(dims, "ndim", 1) != 0
        self._sizes = tuple(map(_size, dims if is_sequence else [dims]))

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if that is unknown."""
        return None if self._sizes is None else len(self._sizes)

    @property
    def ndims(self) -> int | None:
        """Another name for `rank`."""
        return self.rank

    @property
    def dims(self) -> list[Any] | None:
        """The sizes as objects with `value` and `merge_with`, or None if the rank is unknown."""
        return None if self._sizes is None else list(map(_entry, self._sizes))

    def as_list(self) -> list[Any]:
        """The sizes. It raises `ValueError` if the rank is unknown."""
        self._require(self._sizes is not None, "have a known rank")
        return list(self._sizes or ())

    def num_elements(self) -> Any:
        """The product of the sizes, or None if one is unknown."""
        return math.prod(self) if self.is_fully_defined() else None

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self._sizes is not None and all(n is not None for n in self._sizes)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some tensor could have both shapes."""
        other = TensorShape(other)
        if not self or not other:
            return True
        return self.rank == other.rank and all(
            n is None or m is None or n == m for n, m in zip(self, other, strict=True)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor of this shape also has the `TensorShape` `other`."""
        is_shape = isinstance(other, TensorShape)
        return is_shape and self.most_specific_compatible_shape(other) == other

    def merge_with(self, other: Any) -> "TensorShape":
        """All that either shape knows. It raises `ValueError` if they disagree."""
        self.assert_is_compatible_with(other := TensorShape(other))
        if not self or not other:
            return self or other
        return TensorShape([m if n is None else n for n, m in zip(self, other, strict=True)])

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        """What the two shapes agree on. The rest is unknown."""
        other = TensorShape(other)
        if not self or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape([n if n == m else None for n, m in zip(self, other, strict=True)])

    def most_specific_common_supertype(self, others: Iterable[Any]) -> "TensorShape | None":
        """What this and all `others` agree on, or None if one of them is no `TensorShape`."""
        shared = self
        for other in others:
            if not isinstance(other, TensorShape):
                return None
            shared = shared.most_specific_compatible_shape(other)
        return shared

    def concatenate(self, other: Any) -> "TensorShape":
        """These axes and then those of `other`, as `+` gives."""
        other = TensorShape(other)
        return TensorShape([*self, *other] if self and other else None)

    def with_rank(self, rank: int | None) -> "TensorShape":
        """This shape, which must have `rank` axes. An unknown rank becomes `rank`."""
        if rank is None:
            return self
        self.assert_has_rank(rank)
        return self or TensorShape([None] * int(rank))

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        """This shape, which must not be known to have fewer than `rank` axes."""
        self._require(not self or len(self) >= rank, f"have rank {rank} or more")
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        """This shape, which must not be known to have more than `rank` axes."""
        self._require(not self or len(self) <= rank, f"have rank {rank} or less")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raises `ValueError` if the rank is known and is not `rank`."""
        self._require(self.rank in (None, rank), f"have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        """Raises `ValueError` if both ranks are known and differ."""
        self.with_rank(TensorShape(other).rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raises `ValueError` unless `is_compatible_with(other)`."""
        self._require(self.is_compatible_with(other), f"be compatible with {TensorShape(other)}")

    def assert_is_fully_defined(self) -> None:
        """Raises `ValueError` unless `is_fully_defined()`."""
        self._require(self.is_fully_defined(), "be known in full")

    def _require(self, holds: bool, need: str) -> None:
        if not holds:
            with errors.errors_from_outermost("TensorShape"):
                raise errors.value_error("shape", need, self)

    def __getitem__(self, key: Any) -> Any:
        if self._sizes is not None:
            return TensorShape(self._sizes[key]) if isinstance(key, slice) else self._sizes[key]
        if not isinstance(key, slice):
            return None
        self._require(key.step is None, "have a known rank to be sliced with a step")
        start = key.start or 0
        is_open = key.stop is None or min(start, key.stop) < 0
        return self if is_open else TensorShape([None] * (key.stop - start))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._sizes is not None

    def __add__(self, other: Any) -> "TensorShape":
        return self.concatenate(other)

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self._sizes == TensorShape(other)._sizes
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._sizes,)

    def __repr__(self) -> str:
        return f"TensorShape({self.as_list() if self else None})"

    def __str__(self) -> str:
        return str(self._sizes) if self else "<unknown>"


def as_argument(shape: TensorShape) -> Any:
    """`shape` as a function takes it: a list, or None for an unknown rank."""
    if not shape:
        return None
    return shape.as_list() or np.zeros(0, np.int32)  # an empty list would count as floats
