"""Parses strides, padding, dilations and data format, once, into a `Layout` and a `Window`."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """A data format. Kernels see only channels last."""

    name: str

    @classmethod
    def parse(cls, data_format: str, dimensions: int) -> "Layout":
        """The format of images with 2 or 3 spatial `dimensions`."""
        spatial = "DHW"[-dimensions:]
        return cls(checks.choice("data_format", data_format, (f"N{spatial}C", f"NC{spatial}")))

    @property
    def rank(self) -> int:
        return len(self.name)

    @property
    def channels_first(self) -> bool:
        return self.name[1] == "C"

    def enter(self, argument: str, x: jax.Array) -> jax.Array:
        """Checks the rank of `x`, and moves its channels last."""
        checks.rank(argument, x, self.rank)
        return jnp.moveaxis(x, 1, -1) if self.channels_first else x

    def enter_exactly(self, argument: str, x: jax.Array, shape: Shape, why: str) -> jax.Array:
        """As `enter`, for an array whose channels-last `shape` is already decided."""
        expected = (shape[0], shape[-1], *shape[1:-1]) if self.channels_first else shape
        checks.shape(argument, x, expected, why)
        return self.enter(argument, x)

    def leave(self, x: jax.Array) -> jax.Array:
        return jnp.moveaxis(x, -1, 1) if self.channels_first else x

    def per_axis(self, argument: str, value: Ints, least: int = 1) -> Shape:
        """An attribute with an entry for each axis, reordered to channels last."""
        entries = checks.integers(argument, value, self.rank, least=least)
        return (entries[0], *entries[2:], entries[1]) if self.channels_first else entries

    def spatial(self, argument: str, value: Ints) -> Shape:
        """The spatial entries of an attribute that is 1 on the other axes."""
        entries = self.per_axis(argument, value)
        if entries[0] != 1 or entries[-1] != 1:
            need = f"be 1 on the batch and channel axes of {self.name}"
            raise errors.value_error(argument, need, value)
        return entries[1:-1]

    def padding(self, padding: str, explicit_paddings: Ints | None = None) -> str | Shape:
        """ "SAME", "VALID", or the amounts before and after each spatial axis in turn.

        `explicit_paddings` is None for an op without that attribute.
        """
        options = ("SAME", "VALID") + (() if explicit_paddings is None else ("EXPLICIT",))
        padding = checks.choice("padding", padding, options)
        if explicit_paddings is None:
            return padding
        argument = "explicit_paddings"
        if padding != "EXPLICIT":
            if checks.integers(argument, explicit_paddings):
                need = "be empty unless `padding` is 'EXPLICIT'"
                raise errors.value_error(argument, need, explicit_paddings)
            return padding
        amounts = checks.integers(argument, explicit_paddings, 2 * self.rank, least=0)
        spatial = amounts[4:] if self.channels_first else amounts[2:-2]
        if sum(spatial) != sum(amounts):
            need = f"be 0 on the batch and channel axes of {self.name}"
            raise errors.value_error(argument, need, list(amounts))
        return spatial


@dataclass(frozen=True)
class Window:
    """How a window slides over the spatial axes. Every field has an entry per spatial axis.

    A tap is one position in the window. At output index o, tap t reads the input at
    o·stride + t·dilation − before.
    """

    input: Shape
    size: Shape
    strides: Shape
    dilations: Shape
    before: Shape
    after: Shape

    @classmethod
    def over(
        cls,
        input: Sequence[int],
        size: Sequence[int],
        strides: Sequence[int],
        padding: str | Sequence[int],
        dilations: Sequence[int] | None = None,
        *,
        argument: str,
    ) -> "Window":
        """Resolves `padding`, as `Layout.padding` gives it. `argument` is what set `size`."""
        dilations = dilations or (1,) * len(size)
        spans = spans_of(size, dilations)
        if not isinstance(padding, str):
            before, after = padding[::2], padding[1::2]
        else:
            axes = zip(input, spans, strides, strict=True)
            totals = [_same_padding(*axis) if padding == "SAME" else 0 for axis in axes]
            before, after = [t // 2 for t in totals], [t - t // 2 for t in totals]
        window = cls(*map(tuple, (input, size, strides, dilations, before, after)))
        # As in TensorFlow, a window that overhangs by less than two strides gives an empty result.
        if any(w - n >= 2 * s for w, n, s in zip(spans, window.padded, strides, strict=True)):
            need = f"fit the padded input, of spatial size {window.padded}"
            raise errors.value_error(argument, need, f"a window that spans {spans}")
        return window

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def spans(self) -> Shape:
        return spans_of(self.size, self.dilations)

    @property
    def padded(self) -> Shape:
        return tuple(map(sum, zip(self.before, self.input, self.after, strict=True)))

    @property
    def output(self) -> Shape:
        axes = zip(self.padded, self.spans, self.strides, strict=True)
        return tuple(max(0, (n - span) // stride + 1) for n, span, stride in axes)

    @property
    def pads(self) -> list[tuple[int, int]]:
        return list(zip(self.before, self.after, strict=True))

    @property
    def volume(self) -> int:
        return math.prod(self.size)

    @property
    def taps(self) -> list[Shape]:
        """Every tap, in row-major order."""
        return list(itertools.product(*map(range, self.size)))

    @property
    def is_global(self) -> bool:
        """Whether a single window covers exactly the input."""
        return self.size == self.input == self.padded

    @property
    def is_mostly_padding(self) -> bool:
        """Whether a padded copy of the input would take too much memory.

        An axis whose size `jax.export` leaves open counts as long.
        """
        axes = zip(self.padded, self.input, strict=True)
        return math.prod(m / n for m, n in axes if not checks.is_symbolic(n) and n) > 2.5

    def starts(self, axis: int) -> Any:
        """Along `axis`, where each window's first tap reads. It broadcasts against the output.

        It is a NumPy array, unless `jax.export` leaves the axis's size open.
        """
        library = jnp if checks.is_symbolic(self.output[axis]) else np
        starts = library.arange(self.output[axis], dtype=np.int32) * self.strides[axis]
        others = [i for i in range(self.rank + 2) if i != axis + 1]
        return library.expand_dims(starts - self.before[axis], others)

    def output_shape(self, shape: Shape) -> Shape:
        """A channels-last `shape`, with the output's spatial size."""
        return (shape[0], *self.output, shape[-1])

    def input_shape(self, shape: Shape) -> Shape:
        """A channels-last `shape`, with the input's spatial size."""
        return (shape[0], *self.input, shape[-1])

    def __getitem__(self, axes: slice) -> "Window":
        """The window over some of the spatial axes."""
        return Window(*(getattr(self, field.name)[axes] for field in fields(self)))

    def with_axis(self, axis: int, **entries: int) -> "Window":
        """A copy with the named fields' entries for `axis` replaced."""
        values = {field.name: list(getattr(self, field.name)) for field in fields(self)}
        for name, entry in entries.items():
            values[name][axis] = entry
        return Window(*map(tuple, values.values()))


def _same_padding(n: int, span: int, stride: int) -> int:
    """How much "SAME" pads an axis, on both sides together."""
    if span == 1:
        return 0
    if checks.is_symbolic(n % stride):
        need = f'not depend on a size that is left open. For "SAME", declare one such as {stride}*h'
        raise errors.value_error("padding", need, f"a size of {n} and a stride of {stride}")
    return max(0, span - (n % stride or stride))


def spans_of(size: Sequence[int], dilations: Sequence[int]) -> Shape:
    """How far a dilated window reaches along each axis."""
    return tuple((k - 1) * d + 1 for k, d in zip(size, dilations, strict=True))
