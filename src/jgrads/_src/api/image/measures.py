"""Differences between neighbouring pixels, and similarities between images."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image.conversion import convert_image_dtype
from jgrads._src.arguments import checks, errors, matrices
from jgrads._src.arguments import images as arguments
from jgrads._src.arguments.dtypes import FLOAT, REAL, DTypes, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.kernels.backend import only_if
from jgrads._src.kernels.image.variance import local_moments
from jgrads._src.ops.activations import Relu
from jgrads._src.ops.arithmetic import Mul, SquaredDifference
from jgrads._src.ops.convolution import DepthwiseConv2dNative
from jgrads._src.ops.division import RealDiv
from jgrads._src.ops.powers import Pow
from jgrads._src.ops.reductions import Prod, Sum
from jgrads._src.ops.unary import Abs, Log

Array = jax.Array
Pair = tuple[Array, Array]

_SIGNED = DTypes("a signed or floating-point dtype", (jnp.signedinteger, jnp.floating))
_IMAGE = [-3, -2, -1]
_FIVE_SCALES = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_MOST_CANCELLATION = 2**12  # with the default k2, pixels of up to about twice `max_val`


@public
def image_gradients(image: Tensor) -> tuple[Array, Array]:
    """(dy, dx): the pixel below each, and the one to its right, less itself. The last are 0."""
    x = arguments.read("image", image, 4)
    dy = jnp.pad(jnp.diff(x, axis=1), [(0, 0), (0, 1), (0, 0), (0, 0)])
    return dy, jnp.pad(jnp.diff(x, axis=2), [(0, 0), (0, 0), (0, 1), (0, 0)])


@public
def sobel_edges(image: Tensor) -> Array:
    """The vertical and the horizontal Sobel filter of a batch, on a new last axis.

    The images are mirrored about their edges' pixels.
    """
    x = arguments.read("image", image, 4, allowed=FLOAT)
    if 1 in x.shape[1:3]:
        raise errors.value_error("image", "have at least two rows and columns", x.shape)
    padded = jnp.pad(widen(x), [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
    down, across = padded[:, 2:] - padded[:, :-2], padded[:, :, 2:] - padded[:, :, :-2]
    dy = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    dx = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    return jnp.stack([dy, dx], -1).astype(x.dtype)


@public
def total_variation(images: Tensor, name: str | None = None) -> Array:
    """For each image, the sum of |a − b| over all pairs of neighbours in a row or a column."""
    x = arguments.read("images", images, 3, 4, allowed=_SIGNED)
    down, across = (Sum(Abs(jnp.diff(x, axis=axis)), _IMAGE) for axis in (-3, -2))
    return down + across


def _compared(max_val: Tensor, **pair: Tensor) -> tuple[Array, Array, Array]:
    """Two images in float32, with their batches broadcast, and `max_val` on the same scale."""
    (first, a), (second, b) = ((k, arguments.read(k, v)) for k, v in pair.items())
    if a.shape[-3:] != b.shape[-3:]:
        raise errors.value_error(second, f"end in {a.shape[-3:]}, as `{first}` does", b.shape)
    shape = checks.broadcast(**{first: a, second: b})
    peak = operands(REAL, max_val=max_val)[0].astype(a.dtype)
    a, b, peak = (convert_image_dtype(v, np.float32) for v in (a, b, peak))
    return jnp.broadcast_to(a, shape), jnp.broadcast_to(b, shape), peak


def _for_each(peak: Array, shape: tuple[int, ...]) -> Array:
    """`max_val` as a scalar, or else in `shape`."""
    if not peak.ndim:
        return peak
    if (
        not matrices.broadcasts(peak.shape, shape)
        or jnp.broadcast_shapes(peak.shape, shape) != shape
    ):
        raise errors.value_error("max_val", f"broadcast to {shape}", f"shape {peak.shape}")
    return jnp.broadcast_to(peak, shape)


@public
def psnr(a: Tensor, b: Tensor, max_val: Tensor, name: str | None = None) -> Array:
    """The peak signal-to-noise ratio of each pair: 10·log₁₀(max_val² / mean((a − b)²)).

    `max_val` broadcasts to the batch axes.
    """
    x, y, peak = _compared(max_val, a=a, b=b)
    peak = _for_each(peak, x.shape[:-3])
    return 10 / math.log(10) * (2 * Log(peak) - Log(SquaredDifference(x, y).mean(_IMAGE)))


def _window(filter_size: int, filter_sigma: float, x: Array, scales: int = 1) -> np.ndarray:
    """A Gaussian's weights along one axis. It must fit `x` at the coarsest of its scales."""
    size = checks.integer("filter_size", filter_size, least=1)
    sigma = checks.number("filter_sigma", filter_sigma)
    if not sigma > 0:
        raise errors.value_error("filter_sigma", "be positive", sigma)
    least = (size - 1) * 2 ** (scales - 1) + 1
    if any(n < least for n in x.shape[-3:-1]):
        need = f"have at least {least} rows and columns, for a `filter_size` of {size}"
        raise errors.value_error("img1", need, x.shape)
    squares = (np.arange(size) - (size - 1) / 2) ** 2
    weights = np.exp((squares.min() - squares) / (2 * sigma**2))
    return (weights / weights.sum()).astype(np.float32)


def _blurred(x: Array, window: np.ndarray) -> Array:
    y = x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])
    column = np.tile(window[:, None, None, None], (1, 1, x.shape[-1], 1))
    for weights in (column, column.swapaxes(0, 1)):
        y = DepthwiseConv2dNative(y, weights, [1, 1, 1, 1], "VALID")
    return y.reshape(*x.shape[:-3], *y.shape[1:])


def _similarities(
    x: Array, y: Array, peak: Array, window: np.ndarray, k1: float, k2: float
) -> tuple[Array, Array]:
    """For each window and channel, how alike the means are, and how alike the rest is.

    Each is 1 less a quotient, whose numerator comes from x − y and so suits close images.
    """
    peak = _for_each(peak, (*x.shape[:-3], 1, 1, x.shape[-1]))
    c1, c2 = ((checks.number(k, v) * peak) ** 2 for k, v in (("k1", k1), ("k2", k2)))
    return _by_windows(x, y, c1, c2, tuple(window.tolist()))


@functools.partial(jax.jit, static_argnums=4)  # or each eager call would compile its branch
def _by_windows(x: Array, y: Array, c1: Array, c2: Array, weights: tuple[float, ...]) -> Pair:
    window = np.array(weights, np.float32)

    def quotients(mean_x: Array, mean_y: Array, of_error: Array, of_both: Array) -> Pair:
        gap, level = SquaredDifference(mean_x, mean_y), Mul(mean_x, mean_x) + Mul(mean_y, mean_y)
        return 1 - RealDiv(gap, level + c1), 1 - RealDiv(of_error, of_both + c2)

    def from_squares() -> Pair:
        maps = jnp.concatenate([x, y, SquaredDifference(x, y), Mul(x, x) + Mul(y, y)], -1)
        mean_x, mean_y, error, power = jnp.split(_blurred(maps, window), 4, -1)
        gap, level = SquaredDifference(mean_x, mean_y), Mul(mean_x, mean_x) + Mul(mean_y, mean_y)
        return quotients(mean_x, mean_y, error - gap, power - level)

    @jax.checkpoint
    def of_channel(pair: Pair) -> tuple[Array, ...]:
        a, b = (z[..., None] for z in pair)
        moments = jax.checkpoint(lambda z: local_moments(z, window))
        means, variances = jax.lax.map(moments, jnp.stack([a, b, a - b]))
        return means[0], means[1], variances[2], variances[0] + variances[1]

    @jax.checkpoint
    def from_differences() -> Pair:
        """A channel at a time, since every call sets aside the memory that this needs."""
        parts = jax.lax.map(of_channel, (jnp.moveaxis(x, -1, 0), jnp.moveaxis(y, -1, 0)))
        return quotients(*(jnp.moveaxis(part[..., 0], 0, -1) for part in parts))

    # A mean of squares less a squared mean cancels if the pixels are large beside `max_val`.
    largest = jax.lax.stop_gradient(jnp.maximum(abs(x), abs(y))).max(initial=0)
    return only_if((largest**2 > _MOST_CANCELLATION * c2).any(), from_differences, from_squares)


@public
def ssim(
    img1: Tensor,
    img2: Tensor,
    max_val: Tensor,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Array:
    """The structural similarity of each pair of images, in float32.

    It is the mean, over channels and Gaussian windows, of (2·μ₁·μ₂ + c₁) / (μ₁² + μ₂² + c₁) times
    (2·σ₁₂ + c₂) / (σ₁² + σ₂² + c₂), where cᵢ = (kᵢ·max_val)². `return_index_map` keeps the windows
    apart. `max_val` broadcasts to [..., 1, 1, channels].
    """
    x, y, peak = _compared(max_val, img1=img1, img2=img2)
    index = Mul(*_similarities(x, y, peak, _window(filter_size, filter_sigma, x), k1, k2))
    return index.mean(-1 if checks.flag("return_index_map", return_index_map) else _IMAGE)


def _halved(x: Array) -> Array:
    """The means of 2×2 blocks. An odd side repeats its last pixel."""
    *batch, height, width, channels = x.shape
    x = jnp.pad(x, [*[(0, 0)] * len(batch), (0, height % 2), (0, width % 2), (0, 0)], "edge")
    return x.reshape(*batch, -(-height // 2), 2, -(-width // 2), 2, channels).mean((-4, -2))


@public
def ssim_multiscale(
    img1: Tensor,
    img2: Tensor,
    max_val: Tensor,
    power_factors: Sequence[float] = _FIVE_SCALES,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Array:
    """A product of similarities, with the images halved for each of `power_factors` but the first.

    The last scale gives all of `ssim`, and the others its second factor. Each is averaged over the
    windows, raised to 0 if negative, and taken to its power. The channels' products are averaged.
    """
    x, y, peak = _compared(max_val, img1=img1, img2=img2)
    powers = arguments.coordinates("power_factors", power_factors).astype(np.float32)
    if powers.ndim != 1 or not powers.size:
        raise errors.value_error("power_factors", "be a vector of one or more", powers.shape)
    window, factors = _window(filter_size, filter_sigma, x, len(powers)), []
    for _ in range(len(powers) - 1):
        factors.append(_similarities(x, y, peak, window, k1, k2)[1].mean((-3, -2)))
        x, y = _halved(x), _halved(y)
    factors.append(Mul(*_similarities(x, y, peak, window, k1, k2)).mean((-3, -2)))
    return Prod(Pow(Relu(jnp.stack(factors, -1)), powers), -1).mean(-1)
