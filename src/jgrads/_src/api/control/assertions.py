"""Assertions. Concrete data raises `ValueError` at once, and traced data when it is run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.tensors.dtypes import DType, as_dtype, named_dtype
from jgrads._src.api.tensors.shapes import shape_of
from jgrads._src.arguments import checks, dtypes, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.constants import listed
from jgrads._src.arguments.dtypes import (
    ANY,
    BOOL,
    FLOAT,
    INEXACT,
    INTEGER,
    REAL,
    DTypes,
    Tensor,
    operands,
)
from jgrads._src.arguments.public import public

Valid = Callable[[Any, Any], Any]


def _saying(need: str, message: str | None) -> str:
    return need if message is None or not str(message) else f"{need} ({message})"


def _operands(allowed: DTypes, **values: Tensor) -> list[Any]:
    """`values`, broadcast together. They are NumPy's unless one is traced."""
    known = jax.tree.map(checks.value_if_known, values)
    with checks.at_once(known):
        arrays = dtypes.broadcastable(allowed, **known)
    return list((jnp if checks.is_traced(arrays) else np).broadcast_arrays(*arrays))


def _compare(allowed: DTypes, valid: Valid, need: str, x: Any, y: Any, message: Any) -> None:
    x, y = _operands(allowed, x=x, y=y)
    checks.assertion("x", x, lambda v: valid(v, y), _saying(need, message))


def _named(name: str, assertion: Callable[..., None]) -> Callable[..., None]:
    assertion.__name__ = assertion.__qualname__ = name
    return public(assertion)


def _comparison(name: str, allowed: DTypes, valid: Valid, need: str) -> Callable[..., None]:
    def assertion(
        x: Tensor,
        y: Tensor,
        message: str | None = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> None:
        _compare(allowed, valid, need, x, y, message)

    assertion.__doc__ = f"Requires each element of `x` to {need}, with broadcasting."
    return _named(name, assertion)


def _sign(name: str, valid: Valid, need: str) -> Callable[..., None]:
    def assertion(
        x: Tensor, message: str | None = None, summarize: int | None = None, name: str | None = None
    ) -> None:
        _compare(REAL, valid, need, x, 0, message)

    assertion.__doc__ = f"Requires each element of `x` to {need}."
    return _named(name, assertion)


assert_equal = _comparison("assert_equal", ANY, operator.eq, "equal `y`")
assert_less = _comparison("assert_less", REAL, operator.lt, "be less than `y`")
assert_less_equal = _comparison("assert_less_equal", REAL, operator.le, "be at most `y`")
assert_greater = _comparison("assert_greater", REAL, operator.gt, "be greater than `y`")
assert_greater_equal = _comparison("assert_greater_equal", REAL, operator.ge, "be at least `y`")
assert_positive = _sign("assert_positive", operator.gt, "be positive")
assert_negative = _sign("assert_negative", operator.lt, "be negative")
assert_non_positive = _sign("assert_non_positive", operator.le, "be at most 0")
assert_non_negative = _sign("assert_non_negative", operator.ge, "be at least 0")


@public
def assert_none_equal(
    x: Tensor,
    y: Tensor,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> None:
    """Requires each element of `x` to differ from `y`, with broadcasting."""
    _compare(ANY, operator.ne, "differ from `y`", x, y, message)


@public
def assert_near(
    x: Tensor,
    y: Tensor,
    rtol: Tensor | None = None,
    atol: Tensor | None = None,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Requires |x − y| < atol + rtol·|y|. Both default to 10 times the dtype's epsilon."""
    x, y = _operands(INEXACT, x=x, y=y)
    default = 10 * float(jnp.finfo(jnp.result_type(x)).eps)
    relative, absolute = (
        _operands(REAL, tolerance=default if t is None else t)[0] for t in (rtol, atol)
    )

    def is_near(a: Any, b: Any) -> Any:
        return abs(a - b) < absolute + relative * abs(b)

    _compare(INEXACT, is_near, "be near `y`", x, y, message)


@public
def Assert(
    condition: Tensor, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> None:
    """Requires `condition`. The error shows those entries of `data` that are not traced."""
    message = " ".join(str(entry) for entry in data if not checks.is_traced(entry))
    (holds,) = _operands(BOOL, condition=condition)
    checks.assertion("condition", holds, lambda v: v, _saying("hold", message))


def _require_rank(argument: str, x: Tensor, valid: Callable[[int], bool], need: str) -> None:
    if not valid(len(shape := shape_of(argument, x))):
        raise errors.value_error(argument, need, f"rank {len(shape)}, shape {shape}")


@public
def assert_rank(x: Tensor, rank: Ints, message: str | None = None, name: str | None = None) -> None:
    """Requires `x` to have `rank` axes."""
    n = checks.integer("rank", rank)
    _require_rank("x", x, n.__eq__, _saying(f"have rank {n}", message))


@public
def assert_rank_at_least(
    x: Tensor, rank: Ints, message: str | None = None, name: str | None = None
) -> None:
    """Requires `x` to have `rank` axes or more."""
    n = checks.integer("rank", rank)
    _require_rank("x", x, n.__le__, _saying(f"have rank {n} or more", message))


@public
def assert_rank_in(
    x: Tensor, ranks: Ints, message: str | None = None, name: str | None = None
) -> None:
    """Requires the number of axes of `x` to be one of `ranks`."""
    allowed = checks.integers("ranks", ranks)
    need = f"have rank {' or '.join(map(str, allowed))}"
    _require_rank("x", x, allowed.__contains__, _saying(need, message))


@public
def assert_scalar(tensor: Tensor, message: str | None = None, name: str | None = None) -> None:
    """Requires `tensor` to have no axes."""
    _require_rank("tensor", tensor, lambda n: n == 0, _saying("be a scalar", message))


@public
def assert_integer(x: Tensor, message: str | None = None, name: str | None = None) -> None:
    """Requires `x` to have an integer dtype, and raises `TypeError` otherwise."""
    if not INTEGER.allows(dtype := operands(ANY, x=x)[0].dtype):
        raise errors.type_error("x", _saying("have an integer dtype", message), dtype)


@public
def assert_type(
    tensor: Tensor, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> None:
    """Requires `tensor` to have the dtype `tf_type`, and raises `TypeError` otherwise."""
    wanted = dtypes.attribute("tf_type", tf_type, ANY)
    if (dtype := operands(ANY, tensor=tensor)[0].dtype) != wanted:
        raise errors.type_error("tensor", _saying(f"have dtype {wanted}", message), dtype)


@public
def assert_shapes(
    shapes: Sequence[tuple[Tensor, Sequence[Any] | None]],
    data: Any = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> None:
    """Requires each tensor in a list of pairs to have the shape beside it.

    A size is a number, a name that must stand for one size throughout, or None or "." for any.
    A first entry of `...` or "*" stands for any leading axes. A scalar counts as of shape (1,).
    """
    named: dict[Any, Any] = {}
    for number, (x, pattern) in enumerate(
        shapes.items() if isinstance(shapes, Mapping) else shapes
    ):
        pattern = listed(pattern)
        if pattern is not None and not _matches(actual := shape_of("shapes", x), [*pattern], named):
            known = "".join(f", {key} = {size}" for key, size in named.items())
            need = _saying(f"have the shape {tuple(pattern)} in entry {number}{known}", message)
            raise errors.value_error("shapes", need, actual)


def _matches(shape: tuple[int, ...], pattern: list[Any], named: dict[Any, Any]) -> bool:
    if is_open := bool(pattern) and (pattern[0] is ... or str(pattern[0]) == "*"):
        pattern = pattern[1:]
    if not pattern:
        return is_open or shape in ((), (1,))
    shape = shape or (1,)
    if len(shape) < len(pattern) or (len(shape) > len(pattern) and not is_open):
        return False
    return all(
        size == (int(key) if key.isdigit() else named.setdefault(key, size))
        for size, key in zip(shape[-len(pattern) :], map(str, pattern), strict=True)
        if key not in ("None", ".")
    )


@public
def assert_same_float_dtype(
    tensors: Sequence[Tensor | None] | None = None, dtype: DTypeLike | None = None
) -> DType:
    """The one floating-point dtype of `tensors` and `dtype`, or float32 if there is none of them.

    An entry of None is skipped. Differing dtypes, or another kind of dtype, raise `ValueError`.
    """
    found = [operands(ANY, tensors=x)[0].dtype for x in tensors or () if x is not None]
    found += [] if dtype is None else [named_dtype("dtype", dtype)]
    if len(set(found)) > 1 or not all(map(FLOAT.allows, found)):
        need = "have one floating-point dtype, which is `dtype` if that is given"
        raise errors.value_error("tensors", need, ", ".join(map(str, dict.fromkeys(found))))
    return as_dtype(found[0] if found else np.float32)


def assert_proper_iterable(values: Any) -> None:
    """Raises `TypeError` unless `values` can be iterated, and is neither an array nor a string."""
    if isinstance(values, jax.Array | np.ndarray | str | bytes) or not hasattr(values, "__iter__"):
        with errors.errors_from("assert_proper_iterable"):
            need = "be an iterable other than an array or a string"
            raise errors.type_error("values", need, type(values).__name__)
