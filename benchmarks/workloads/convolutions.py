"""Convolutions with the shapes that U-Nets, small classifiers, audio and video models have."""

from typing import Any

from jax import lax

from benchmarks.workload import Workload, normal
from benchmarks.workloads.layers import describe
from jgrads import nn

Shape = tuple[int, ...]


def conv(
    name: str, x: Shape, size: Shape, outputs: int, stride: int = 1, padding: str = "SAME"
) -> Workload:
    """A convolution of any rank. With a stride, PyTorch's windows sit a pixel off the others'."""
    rank = len(size)
    axes = "DHW"[-rank:]
    numbers = (f"N{axes}C", f"{axes}IO", f"N{axes}C")

    def on_torch(torch: Any, x: Any, filter: Any) -> Any:
        pads = [k // 2 * (padding == "SAME") for k in size]
        w = filter.permute(rank + 1, rank, *range(rank))
        y = getattr(torch, f"conv{rank}d")(x.movedim(-1, 1), w, None, stride, pads)
        return y.movedim(1, -1)

    return Workload(
        name,
        f"{describe(x)} → {outputs}",
        normal(x=x, filter=(*size, x[-1], outputs)),
        jgrads=lambda x, filter: getattr(nn, f"conv{rank}d")(x, filter, stride, padding),
        jax=lambda x, filter: lax.conv_general_dilated(
            x, filter, (stride,) * rank, padding, dimension_numbers=numbers
        ),
        tensorflow=lambda tf, x, filter: tf.nn.convolution(x, filter, stride, padding),
        torch=on_torch,
    )


def transposed(name: str, x: Shape, outputs: int) -> Workload:
    """Doubles the height and the width, with a 4×4 filter."""
    shape = (x[0], 2 * x[1], 2 * x[2], outputs)
    return Workload(
        name,
        f"{describe(x)} → {describe(shape[1:])}",
        normal(x=x, filter=(4, 4, outputs, x[-1])),
        jgrads=lambda x, filter: nn.conv2d_transpose(x, filter, shape, 2),
        jax=lambda x, filter: lax.conv_transpose(x, filter, (2, 2), "SAME", transpose_kernel=True),
        tensorflow=lambda tf, x, filter: tf.nn.conv2d_transpose(x, filter, shape, 2),
        torch=lambda torch, x, filter: torch.conv_transpose2d(
            x.movedim(-1, 1), filter.permute(3, 2, 0, 1), None, 2, 1
        ).movedim(1, -1),
    )


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the batch."""
    return [
        conv("unet-16", (4 * scale, 128, 128, 16), (3, 3), 16),
        conv("unet-32", (4 * scale, 128, 128, 32), (3, 3), 32),
        transposed("unet-transposed", (4 * scale, 64, 64, 64), 32),
        conv("lenet5x5", (64 * scale, 12, 12, 20), (5, 5), 50, padding="VALID"),
        conv("audio-conv9", (8 * scale, 8000, 32), (9,), 32),
        conv("video3x3x3", (2 * scale, 8, 28, 28, 32), (3, 3, 3), 64),
        conv("stem7x7", (8 * scale, 128, 128, 3), (7, 7), 64, stride=2),
    ]
