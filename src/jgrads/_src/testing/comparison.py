"""The comparison of two sets of named arrays, such as a model's activations and its port's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.testing import numerics

Status = Literal["ok", "differs", "nan", "shape", "missing", "extra"]

_MASK = 1e4  # an entry this large that both sides share is taken for a mask


@dataclass(frozen=True)
class ComparisonRow:
    """How the two arrays of one name compare.

    Attributes:
        name: the keys that lead to it, joined by "/".
        status: "ok", "differs", "nan", "shape", "missing" from `got`, or "extra" in it.
        expected_shape, got_shape: None on a side that lacks the name.
        error: the largest absolute difference.
        relative_error: that, over the root mean square of the expected array.
        index: of the entry that is furthest outside the tolerance, or nearest to it.
        expected, got: the two values there.

    The last five are None if there are no entries to compare.
    """

    name: str
    status: Status
    expected_shape: tuple[int, ...] | None
    got_shape: tuple[int, ...] | None
    error: float | None = None
    relative_error: float | None = None
    index: tuple[int, ...] | None = None
    expected: complex | None = None
    got: complex | None = None


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. It is true if all arrays agree, and prints as a table."""

    rows: tuple[ComparisonRow, ...]

    @property
    def first(self) -> ComparisonRow | None:
        """The first row that diverges, if any does."""
        return next((row for row in self.rows if row.status != "ok"), None)

    def __bool__(self) -> bool:
        return self.first is None

    def __repr__(self) -> str:
        return f"<Comparison: {self._verdict()}>"

    def __str__(self) -> str:
        first = self.first
        table = [("", "name", "shape", "error", "relative", "status")]
        for row in self.rows:
            shapes = dict.fromkeys(s for s in (row.expected_shape, row.got_shape) if s is not None)
            errors = ("" if e is None else f"{e:.1e}" for e in (row.error, row.relative_error))
            mark, shape = ">" * (row is first), " vs ".join(map(str, shapes))
            table.append((mark, row.name, shape, next(errors), next(errors), row.status))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join([*lines, self._verdict()])

    def _verdict(self) -> str:
        row = self.first
        if row is None:
            return f"All {len(self.rows)} agree."
        if row.index is not None:
            why = f"at index {row.index}, expected {row.expected:.9g}, got {row.got:.9g}"
        elif row.status == "shape":
            why = f"expected shape {row.expected_shape}, got {row.got_shape}"
        else:
            why = f"it is only in `{'expected' if row.status == 'missing' else 'got'}`"
        count = sum(row.status != "ok" for row in self.rows)
        return f"{count} of {len(self.rows)} diverge. The first is {row.name}: {why}."


def compare(
    got: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    reverse: bool = False,
    verbose: bool = True,
) -> Comparison:
    """Compares two sets of named arrays, prints a table, and points to the first that diverges.

    Args:
        got: nested mappings, sequences or other pytrees of NumPy, JAX or TensorFlow arrays. Names
            join keys with "/", so {"a": {"b": x}} matches {"a/b": x}. As in TensorFlow's
            gradients, None stands for zeros and `IndexedSlices` for the dense array.
        expected: the same for the other side. Its order is the order of the table.
        rtol: the error allowed, relative to the expected entry. By default it is that of
            `check_grads` for the coarser of the two dtypes, and 0 between integers.
        atol: the error allowed on top of that. By default it is `rtol` times the root mean square
            of the expected array, leaving out masks: entries beyond ±1e4 that both sides share.
        equal_nan: whether NaN on both sides counts as agreement.
        reverse: go from the last name to the first, as a backward pass does.
        verbose: whether to print the table.

    Returns:
        A `Comparison`, so that a test can say `assert compare(got, expected)`.

    >>> from jgrads.testing import compare
    >>> result = compare({"a": 1.0, "b": 2.5}, {"a": 1.0, "b": 2.0}, verbose=False)
    >>> result.first.name
    'b'
    """
    numerics.check_tolerances("compare", rtol=rtol, atol=atol)
    ours, theirs = _named("got", got), _named("expected", expected)
    if not ours and not theirs:
        raise ValueError(f"compare: `expected` must hold at least one array, got {expected!r}")
    rows = []
    for name in [*list(theirs)[:: -1 if reverse else 1], *(n for n in ours if n not in theirs)]:
        if name not in ours:
            rows.append(ComparisonRow(name, "missing", np.shape(theirs[name]), None))
        elif name not in theirs:
            rows.append(ComparisonRow(name, "extra", None, np.shape(ours[name])))
        else:
            rows.append(_row(name, ours[name], theirs[name], rtol, atol, equal_nan))
    result = Comparison(tuple(rows))
    if verbose:
        print(result)
    return result


@np.errstate(all="ignore")
def _row(
    name: str, got: Any, expected: Any, rtol: float | None, atol: float | None, equal_nan: bool
) -> ComparisonRow:
    if got is None:
        got = np.zeros(()) if expected is None else np.zeros_like(expected)
    if expected is None:
        expected = np.zeros_like(got)
    shapes = expected.shape, got.shape
    if got.shape != expected.shape or not got.size:
        return ComparisonRow(name, "ok" if got.shape == expected.shape else "shape", *shapes)
    inexact = numerics.is_inexact(got) or numerics.is_inexact(expected)
    if rtol is None:
        rtol = numerics.tolerance(numerics.coarsest((got.dtype, expected.dtype))) * inexact
    a, b = (x.astype(complex if np.iscomplexobj(x) else float) for x in (got, expected))
    error = numerics.distance(a, b)
    if not inexact:  # float64 does not tell all 64-bit integers apart
        error = np.where(got == expected, 0, np.maximum(error, 1))
    if not equal_nan:
        error = np.where(np.isnan(b), np.inf, error)
    typical = _root_mean_square(b[np.isfinite(b) & ((a != b) | (abs(b) < _MASK))])
    allowed = rtol * numerics.magnitude(b) + (rtol * typical if atol is None else atol)
    off = numerics.excess(error, allowed)
    nan = (np.isnan(a) | np.isnan(b)) & (error > 0)
    at = numerics.index_of(np.argmax(nan if nan.any() else off), a.shape)
    status: Status = "nan" if nan.any() else "differs" if off[at] > 1 else "ok"
    relative = float(numerics.excess(error.max(), np.float64(typical)))
    values = (x[at].item() for x in ((b, a) if inexact else (expected, got)))
    return ComparisonRow(name, status, *shapes, float(error.max()), relative, at, *values)


def _root_mean_square(x: np.ndarray) -> float:
    top = numerics.largest(x)
    return top and top * float(np.sqrt(np.mean(np.abs(x / top) ** 2)))


def _named(argument: str, tree: Any) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for keys, leaf in _leaves((), tree):
        name = "/".join(keys) or "array"
        if name in arrays:
            raise ValueError(f"compare: `{argument}` must name each array once, got {name!r} twice")
        arrays[name] = None if leaf is None else _as_numpy(leaf)
        if leaf is not None and not _is_numeric(arrays[name].dtype):
            got = f"{type(leaf).__name__} at {name!r}"
            raise TypeError(f"compare: `{argument}` must hold arrays of numbers, got {got}")
    return arrays


def _is_numeric(dtype: np.dtype) -> bool:
    return dtype == np.bool_ or jnp.issubdtype(dtype, jnp.number)


def _is_sliced(value: Any) -> bool:
    return all(hasattr(value, field) for field in ("values", "indices", "dense_shape"))


def _leaves(keys: tuple[str, ...], tree: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Like JAX's flattening, but in each mapping's own order, and keeping None."""
    children: list[tuple[Any, Any]]
    if isinstance(tree, Mapping):
        children = list(tree.items())
    elif tree is None or _is_sliced(tree) or jax.tree_util.all_leaves([tree]) or _is_list(tree):
        yield keys, tree
        return
    else:
        paths = jax.tree.leaves_with_path(tree, is_leaf=lambda node: node is not tree)
        if hasattr(tree, "shape") and len(paths) == 1:  # a box around an array, as Flax has
            yield from _leaves(keys, paths[0][1])
            return
        children = [(jax.tree_util.keystr(path, simple=True), child) for path, child in paths]
    for key, child in children:
        yield from _leaves((*keys, *map(str, key if isinstance(key, tuple) else (key,))), child)


def _is_list(value: Any) -> bool:
    """Whether `value` spells out an array in Python numbers."""
    if not isinstance(value, list) or not value:
        return False
    return all(type(item) in (bool, int, float, complex) or _is_list(item) for item in value)


def _as_numpy(value: Any) -> np.ndarray:
    if not _is_sliced(value):
        return np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    values, indices = _as_numpy(value.values), _as_numpy(value.indices)
    dense = np.zeros(_as_numpy(value.dense_shape), numerics.double(values.dtype))
    np.add.at(dense, tuple(indices.T) if indices.ndim == 2 else indices, values)
    return dense.astype(values.dtype)
