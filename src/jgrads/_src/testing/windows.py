"""The record of a sliding window that the `windows` strategy draws."""

from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """A window and an input that it fits. The tuples have an entry for each spatial axis.

    Attributes:
        input: the spatial size of the input.
        size: the number of taps.
        strides, dilations: the steps between windows, and between taps.
        padding: "SAME", "VALID" or "EXPLICIT".
        pads: the amounts before and after each axis, whatever `padding` is.
        data_format: such as "NHWC" or "NCDHW".
    """

    input: Shape
    size: Shape
    strides: Shape
    dilations: Shape
    padding: str
    pads: tuple[tuple[int, int], ...]
    data_format: str

    @property
    def output(self) -> Shape:
        """The spatial size of the output."""
        axes = zip(self.input, self.pads, self.size, self.dilations, self.strides, strict=True)
        return tuple((n + sum(pad) - (k - 1) * d - 1) // s + 1 for n, pad, k, d, s in axes)

    def input_shape(self, batch: int, channels: int) -> Shape:
        """The whole shape of an input, in `data_format`."""
        return tuple(self._arrange(batch, self.input, channels))

    def output_shape(self, batch: int, channels: int) -> Shape:
        """The whole shape of an output, in `data_format`."""
        return tuple(self._arrange(batch, self.output, channels))

    @property
    def conv_attributes(self) -> dict[str, Any]:
        """Keywords for a convolution of `raw_ops`, whose filter's shape starts with `size`."""
        return {"dilations": self._arrange(1, self.dilations, 1), **self._attributes()}

    @property
    def pool_attributes(self) -> dict[str, Any]:
        """Keywords for a pool of `raw_ops`."""
        if set(self.dilations) != {1}:
            need = "be 1 for a pool, as `windows(max_dilation=1)` draws them"
            raise ValueError(f"Window: `dilations` must {need}, got {self.dilations}")
        return {"ksize": self._arrange(1, self.size, 1), **self._attributes()}

    def _attributes(self) -> dict[str, Any]:
        attributes = {
            "strides": self._arrange(1, self.strides, 1),
            "padding": self.padding,
            "data_format": self.data_format,
        }
        if self.padding == "EXPLICIT":
            pairs = self._arrange((0, 0), self.pads, (0, 0))
            attributes["explicit_paddings"] = [amount for pair in pairs for amount in pair]
        return attributes

    def _arrange(self, batch: Any, spatial: tuple[Any, ...], channels: Any) -> list[Any]:
        channels_first = self.data_format[1] == "C"
        return [batch, channels, *spatial] if channels_first else [batch, *spatial, channels]
