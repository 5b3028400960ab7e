"""Random windows, for the generators of convolutions, pools and dilation."""

import math

from jgrads._src.testing.windows import Window  # its public module needs Hypothesis

IMPLICIT = ("VALID", "SAME")
ANY_PADDING = (*IMPLICIT, "EXPLICIT")


def draw_window(draw, dimensions=2, paddings=IMPLICIT, *, dilated=False, formats=2):
    """A window of any kind, or now and then of a kind that has a kernel of its own."""
    kind = draw.pick(*["any"] * 6, "square", "square", "pointwise", "global", "large")
    padding = "VALID" if kind == "global" else draw.pick(*paddings)
    dilated, side, step = dilated and draw.chance(0.35), draw.pick(2, 3, 3), draw.integer(1, 2)

    def axis():
        size, stride = draw.size(4 if dimensions == 2 else 3), draw.size(3)
        if kind in ("square", "pointwise"):
            size, stride = side if kind == "square" else 1, step
        elif kind == "large":
            size = draw.integer(6, 9) if dimensions == 2 else 4
        rate = draw.size(3) if dilated else 1
        span = (size - 1) * rate + 1
        if kind == "global":
            return span, size, stride, rate, (0, 0)
        slack = draw.integer(0, 6 if dimensions == 2 else 3)
        if padding == "SAME":
            extent = draw.integer(1, span) + slack
            total = max((math.ceil(extent / stride) - 1) * stride + span - extent, 0)
            return extent, size, stride, rate, (total // 2, total - total // 2)
        pads = tuple(draw.integer(0, span - 1) * (padding == "EXPLICIT") for _ in range(2))
        return max(span - sum(pads), 1) + slack, size, stride, rate, pads

    extents, size, strides, rates, pads = zip(*(axis() for _ in range(dimensions)), strict=True)
    spatial = "DHW"[-dimensions:]
    data_format = draw.pick(*(f"N{spatial}C", f"NC{spatial}", f"N{spatial}C")[: 2 * formats - 1])
    return Window(extents, size, strides, rates, padding, pads, data_format)
