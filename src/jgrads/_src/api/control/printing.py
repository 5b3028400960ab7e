"""`print`, which shows traced values when the program runs, in TensorFlow's format."""

import builtins
import pprint
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jgrads._src.api import nest
from jgrads._src.api.control.callbacks import adapter
from jgrads._src.api.tensors.shapes import is_tensor
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.constants import are_open_sizes, is_staging, listed
from jgrads._src.arguments.dtypes import FLOAT

_OPTIONS = {"output_stream": None, "summarize": 3, "sep": " ", "end": "\n", "name": None}


def _number(x: Any) -> str:
    if x.dtype.kind == "c":
        return f"({_number(x.real)}{'' if np.signbit(x.imag) else '+'}{_number(x.imag)}j)"
    if not FLOAT.allows(x.dtype):
        return str(int(x))
    kind, digits = (np.float64, (15, 17)) if x.dtype == np.float64 else (np.float32, (6, 9))
    short, full = (f"{float(x):.{n}g}" for n in digits)
    return short if kind(short) == kind(x) else full


def _text(x: np.ndarray, ends: int, depth: int = 1) -> str:
    """The first and last `ends` entries along each axis, or all if `ends` is negative."""
    if not x.ndim:
        return _number(x)
    is_whole = ends < 0 or len(x) <= 2 * ends
    shown = range(len(x)) if is_whole else [*range(ends), None, *range(len(x) - ends, len(x))]
    gap = "\n" * (x.ndim - 1) + " " * depth if x.ndim > 1 else " "
    return f"[{gap.join('...' if i is None else _text(x[i], ends, depth + 1) for i in shown)}]"


class _Place:
    """Stands for the tensor `number` while a structure is laid out. No repr holds a raw NUL."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __repr__(self) -> str:
        return f"\0{self.number}\0"


def _pieces(value: Any, tensors: list[Any]) -> list[str | int]:
    """The text of `value`, with a number for each tensor: its place once added to `tensors`."""
    if isinstance(value, str):
        return [value]

    def placed(x: Any) -> Any:
        if not (is_tensor(x) or isinstance(x, np.number | np.bool_) or checks.is_symbolic(x)):
            return x
        tensors.append(jax.numpy.asarray(listed(x)) if are_open_sizes(listed(x)) else x)
        return _Place(len(tensors) - 1)

    parts = pprint.pformat(nest.map_structure(placed, value)).split("\0")
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _writer(stream: Any, end: str) -> Callable[[str], Any]:
    if stream is None or hasattr(stream, "write"):
        return lambda text: builtins.print(text, end=end, file=stream or sys.stderr, flush=True)
    if callable(stream):
        return stream
    if not (isinstance(stream, str) and stream.startswith("file://")):
        need = "be a text stream, a logging function, or 'file://' and a path"
        raise errors.value_error("output_stream", need, repr(stream))

    def append(text: str) -> None:
        with open(stream.removeprefix("file://"), "a", encoding="utf-8") as file:
            file.write(text + end)

    return append


@adapter
def print(*inputs: Any, **kwargs: Any) -> None:
    """Prints tensors, structures of them and other objects. Under `jit` it prints in every run.

    It takes these keywords:

    - `output_stream`: `sys.stderr` by default. Any text stream, a function such as `logging.info`,
      or "file://" and the path of a file to add to.
    - `summarize`: how many entries to show at each end of an axis. It is 3, and −1 shows all.
    - `sep` and `end`, as in Python's `print`.

    Under `vmap` each example prints apart. In a process with several devices, the prints of one
    compiled program may come in any order.
    """
    if unknown := kwargs.keys() - _OPTIONS.keys():
        raise errors.value_error("kwargs", f"be among {', '.join(_OPTIONS)}", sorted(unknown))
    options: dict[str, Any] = _OPTIONS | {k: v for k, v in kwargs.items() if v is not None}
    ends = checks.integer("summarize", options["summarize"])
    write = _writer(options["output_stream"], options["end"])
    tensors: list[Any] = []
    lines = [_pieces(value, tensors) for value in inputs]

    def show(*values: Any) -> None:
        texts = [_text(np.asarray(x), ends) for x in values]
        words = ("".join(p if isinstance(p, str) else texts[p] for p in line) for line in lines)
        write(options["sep"].join(words))

    if is_staging() or checks.is_traced(tensors):
        # JAX refuses an ordered effect in a program that spans devices.
        jax.debug.callback(show, *tensors, ordered=jax.device_count() == 1)
    else:
        show(*tensors)
