"""The nested arguments and results of a saved `tf.function`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from jgrads._src.importer.files.schema import Message, as_dict
from jgrads._src.importer.files.tensors import dtype_of, shape_of
from jgrads._src.importer.model import Spec


class Slot(NamedTuple):
    """The place of a tensor."""

    name: str
    spec: Spec


def structure_of(value: Message) -> Any:
    """Lists and dicts of `Slot`s and Python's scalars. Any other kind of value is `...`."""
    match kind := value.WhichOneof("kind"):
        case "none_value":
            return None
        case "float64_value" | "int64_value" | "string_value" | "bool_value":
            return getattr(value, kind)
        case "tensor_spec_value":
            spec = value.tensor_spec_value
            return Slot(spec.name, Spec(dtype_of(spec.dtype), shape_of(spec.shape)))
        case "list_value" | "tuple_value":
            return [structure_of(item) for item in getattr(value, kind).values]
        case "dict_value":  # TensorFlow flattens a dict in the order of its keys.
            fields = as_dict(value.dict_value.fields)
            return {key: structure_of(fields[key]) for key in sorted(fields)}
        case "named_tuple_value":
            return {pair.key: structure_of(pair.value) for pair in value.named_tuple_value.values}
    return ...


def leaves(structure: Any) -> Iterator[Any]:
    if isinstance(structure, list | dict):
        for item in structure.values() if isinstance(structure, dict) else structure:
            yield from leaves(item)
    else:
        yield structure


def slots(structure: Any) -> list[Slot]:
    return [leaf for leaf in leaves(structure) if isinstance(leaf, Slot)]


def specs_of(places: list[Slot]) -> tuple[Spec, ...]:
    return tuple(place.spec for place in places)


class Parameters(NamedTuple):
    """Of a Python function: the names of the positional ones, and the defaults of any."""

    names: list[str]
    defaults: dict[str, Any]

    def bind(self, arguments: Any) -> dict[str, Any] | None:
        """A trace's arguments by name, in the order in which its function takes their tensors."""
        match arguments:
            case [list(positional), dict(keywords)]:
                names = self.names + [f"args_{i}" for i in range(len(positional))]
                return dict(zip(names, positional, strict=False)) | keywords
        return None


def parameters_of(function_spec: Message) -> Parameters:
    fields = structure_of(function_spec.fullargspec)

    def field(name: str, kind: type) -> Any:
        value = fields.get(name) if isinstance(fields, dict) else None
        return value if isinstance(value, kind) else kind()

    names = [str(name) for name in field("args", list)][function_spec.is_method :]
    defaults = dict(zip(reversed(names), reversed(field("defaults", list)), strict=False))
    return Parameters(names, defaults | field("kwonlydefaults", dict))
