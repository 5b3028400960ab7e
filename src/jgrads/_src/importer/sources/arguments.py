"""The arguments of a call of a live model, as the key of its trace."""

from dataclasses import dataclass
from typing import Any

import jax

from jgrads._src.importer.model import Ref, Spec


def is_array(x: Any) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype")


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
