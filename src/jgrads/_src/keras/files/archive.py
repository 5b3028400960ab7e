"""What every container holds, as plain data, and the wording of errors about a file."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np


class Stored(NamedTuple):
    """One array, which is read only when it is asked for.

    Attributes:
        name: what Keras called the weight, as in "dense/kernel:0". A zip tells only a number.
        key: where it lies in its container, for writing it back.
        is_frozen: whether Keras is known not to train it. Only a live model tells.
    """

    name: str
    key: str
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]
    is_frozen: bool = False


@dataclass
class Group:
    """The arrays of a layer in Keras's order, and the groups of the layers within it.

    `name` is the layer's, where a group has a key of another kind and the file tells the name too.
    """

    arrays: list[Stored] = field(default_factory=list)
    groups: dict[str, "Group"] = field(default_factory=dict)
    name: str | None = None

    def everything(self) -> list[Stored]:
        return [*self.arrays, *(a for group in self.groups.values() for a in group.everything())]


class Writer(NamedTuple):
    """The Keras that wrote a file. `version` is empty if the file does not say."""

    version: tuple[int, ...] = ()
    in_tensorflow: bool = False
    backend: str | None = None

    @classmethod
    def named(cls, version: object, backend: object = None) -> "Writer":
        found = re.match(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", str(version))
        numbers = tuple(int(n) for n in found.groups("0")) if found else ()
        inside = str(version).endswith("-tf") or (2, 4) <= numbers < (3,)
        return cls(numbers, inside, backend if isinstance(backend, str) else None)


class Archive(NamedTuple):
    """An open model.

    Attributes:
        config: the architecture as JSON gives it, or None in a file of weights alone.
        keyed_by: "name" if each group has its layer's name, and "class" if it has the class and a
            counter, as in "layers/dense_1".
        copy: writes a copy of the file to a path, with new values for the arrays of some keys.
    """

    config: Any
    writer: Writer
    weights: Group
    keyed_by: Literal["name", "class"]
    copy: Callable[[Any, dict[str, np.ndarray]], None] | None = None


class FileError(ValueError):
    """An error that already names its file."""


@contextlib.contextmanager
def naming(file: object) -> Iterator[None]:
    """Turns whatever bad data causes into a `ValueError` that starts with the file's name."""
    try:
        yield
    except FileError:
        raise
    except RecursionError:
        cause = "it is nested too deeply"
    except MemoryError:
        cause = "it does not fit in memory"
    except ValueError as error:
        cause = str(error)
    except (TypeError, LookupError, AttributeError, ArithmeticError) as error:
        # A config may hold any JSON anywhere, such as a number where a list of layers belongs.
        detail = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FileError(f"Cannot read {file}: its config is damaged ({detail}).") from error
    else:
        return
    raise FileError(f"Cannot read {file}: {cause.rstrip('.')}.") from None


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """For calls into `h5py`, `zipfile` and `json`, which have no one class for bad data."""
    try:
        yield
    except (Refused, MemoryError, RecursionError):
        raise
    except Exception as error:
        raise Refused(f"it is cut short or damaged ({str(error)[:200]})") from None


class Refused(ValueError):
    """Says why a file is not read, in words that follow its name."""
