"""Nested structures as TensorFlow sees them.

They are not JAX's pytrees: None is a leaf, an `OrderedDict` goes by its sorted keys, and every
mapping and sequence is a structure without being registered.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, MutableMapping, Sequence
from typing import Any

from jgrads._src.arguments import errors


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _is_attrs(value: Any) -> bool:
    return hasattr(type(value), "__attrs_attrs__")


def _is_custom(value: Any) -> bool:
    return hasattr(type(value), "__tf_flatten__") and hasattr(type(value), "__tf_unflatten__")


def _children(structure: Any) -> list[Any]:
    if isinstance(structure, Mapping):
        return [structure[key] for key in sorted(structure)]
    if _is_attrs(structure):
        return [getattr(structure, field.name) for field in structure.__attrs_attrs__]
    return list(structure.__tf_flatten__()[1] if _is_custom(structure) else structure)


def _like(structure: Any, children: list[Any]) -> Any:
    """A structure of the same class that holds `children`. A mapping keeps its keys' order."""
    kind: Any = type(structure)
    if isinstance(structure, Mapping):
        values = dict(zip(sorted(structure), children, strict=True))
        values = {key: values[key] for key in structure}
        if not isinstance(structure, MutableMapping):
            return kind(values)
        result = kind(structure.default_factory) if kind is defaultdict else kind()  # type: ignore[attr-defined]
        for key, value in values.items():
            result[key] = value
        return result
    if _is_named_tuple(structure) or _is_attrs(structure):
        return kind(*children)
    if _is_custom(structure):
        return structure.__tf_unflatten__(structure.__tf_flatten__()[0], tuple(children))
    return children if isinstance(structure, MappingView | range) else kind(children)


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a structure, and not a leaf.

    Structures are mappings and their views, sequences other than strings, `attrs` classes, and
    classes with `__tf_flatten__` and `__tf_unflatten__`. Arrays, None, sets and dataclasses
    are leaves.
    """
    is_container = isinstance(seq, Mapping | MappingView | Sequence)
    return (is_container and not isinstance(seq, str | bytes)) or _is_attrs(seq) or _is_custom(seq)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`, depth first. A mapping's values come in the order of sorted keys.

    There are no composite tensors in jgrads, so `expand_composites` has no effect in this module.

    >>> import jgrads as tf
    >>> tf.nest.flatten({"b": (1, None), "a": [2]})
    [2, 1, None]
    """
    if not is_nested(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def _packed(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    return _like(structure, [_packed(child, leaves) for child in _children(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """`structure` with the entries of `flat_sequence` for leaves. It undoes `flatten`."""
    with errors.errors_from("pack_sequence_as"):
        if not is_nested(flat_sequence) or isinstance(flat_sequence, Mapping):
            raise errors.type_error("flat_sequence", "be a sequence", type(flat_sequence).__name__)
        if len(flat_sequence) != (count := len(flatten(structure))):
            need = f"have an entry for each of the {count} leaves of `structure`"
            raise errors.value_error("flat_sequence", need, len(flat_sequence))
    return _packed(structure, iter(flat_sequence))


def _are_of_one_kind(a: Any, b: Any) -> bool:
    if _is_named_tuple(a) and _is_named_tuple(b):
        return (type(a).__name__, a._fields) == (type(b).__name__, b._fields)
    shared = (isinstance(a, kind) and isinstance(b, kind) for kind in (list, Mapping))
    return type(a) is type(b) or any(shared)


def _compare(argument: str, a: Any, b: Any, check_types: bool, path: str = "") -> None:
    need = f"match the first structure{path and ' at '}{path}, which has"
    kinds = f"{need} a {type(a).__name__}", f"a {type(b).__name__}"
    if is_nested(a) != is_nested(b):
        raise errors.value_error(argument, *kinds)
    if not is_nested(a):
        return
    if check_types and not _are_of_one_kind(a, b):
        raise errors.type_error(argument, *kinds)
    if check_types and isinstance(a, Mapping) and set(a) != set(b):
        raise errors.value_error(argument, f"{need} the keys {list(a)}", list(b))
    left, right = _children(a), _children(b)
    if len(left) != len(right):
        raise errors.value_error(argument, f"{need} {len(left)} entries", len(right))
    keys = sorted(a) if isinstance(a, Mapping) else range(len(left))
    for key, x, y in zip(keys, left, right, strict=True):
        _compare(argument, x, y, check_types, f"{path}[{key!r}]")


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises `ValueError` unless the two are nested alike. Their leaves may differ.

    With `check_types`, mappings must have the same keys, and containers of different classes, such
    as a list and a tuple, raise `TypeError`.
    """
    with errors.errors_from("assert_same_structure"):
        _compare("nest2", nest1, nest2, check_types)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """The first structure, with `func(*leaves)` in place of the leaves that all have at each place.

    The keywords are `check_types` and `expand_composites`, as in `assert_same_structure`.
    """
    with errors.errors_from("map_structure"):
        if not callable(func):
            raise errors.type_error("func", "be a function", repr(func))
        if not structure:
            raise errors.value_error("structure", "be one or more structures", "none")
        if unknown := kwargs.keys() - {"check_types", "expand_composites"}:
            need = "be check_types or expand_composites"
            raise errors.value_error("kwargs", need, sorted(unknown))
        for other in structure[1:]:
            _compare("structure", structure[0], other, kwargs.get("check_types", True))
    results = [func(*leaves) for leaves in zip(*map(flatten, structure), strict=True)]
    return _packed(structure[0], iter(results))
