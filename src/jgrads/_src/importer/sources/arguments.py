"""The arguments of a call of a live model, as the key of its trace."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax

from jgrads._src.importer.model import Ref, Spec


def is_array(x: Any) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype")


def _with_dicts_as(kind: type, x: Any) -> Any:
    if isinstance(x, Mapping):
        return kind({key: _with_dicts_as(kind, value) for key, value in x.items()})
    if isinstance(x, Spec | Ref) or not isinstance(x, list | tuple):
        return x
    items = [_with_dicts_as(kind, item) for item in x]
    if hasattr(x, "_fields"):
        return type(getattr(x, "__wrapped__", x))(*items)
    return items if isinstance(x, list) else tuple(items)


def plain(nest: Any) -> Any:
    """`nest` with Python's own containers in place of those that TensorFlow and Keras track."""
    return _with_dicts_as(dict, nest)


def ordered(nest: Any) -> Any:
    """`nest`, such that JAX keeps the order of its dicts. It sorts a plain dict by its keys."""
    return _with_dicts_as(OrderedDict, nest)


def flattened(nest: Any) -> tuple[list[Any], Any]:
    """The leaves and the structure of `nest`. A `Spec` or a `Ref` is one leaf."""
    return jax.tree.flatten(nest, lambda x: isinstance(x, Spec | Ref))


@dataclass(frozen=True)
class Arguments:
    """A call's (args, kwargs), flattened, with a `Spec` for each array."""

    structure: Any
    leaves: tuple[Any, ...]
    types: tuple[type, ...]
    """Those of the leaves. Without them, 1, 1.0 and True would share a trace."""

    @staticmethod
    def of(args: Any, kwargs: Any, spec_of: Any = None) -> "Arguments":
        leaves, structure = flattened((args, kwargs))
        specs = tuple(spec_of(x) if spec_of and is_array(x) else x for x in leaves)
        return Arguments(structure, specs, tuple(map(type, specs)))

    def nested(self) -> Any:
        return self.structure.unflatten(self.leaves)
