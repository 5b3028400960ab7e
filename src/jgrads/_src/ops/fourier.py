"""Fourier transforms: complex and real, over the last one, two or three axes."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import FftType
from jax.typing import DTypeLike

from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import (
    COMPLEX,
    FLOAT,
    Tensor,
    accumulator,
    attribute,
    operands,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import along
from jgrads._src.autodiff.once import kept_apart
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels.backend import around_cpu_fault
from jgrads._src.kernels.framing import resized

Array = jax.Array
Lengths = tuple[int, ...]

INVERSES = (FftType.IFFT, FftType.IRFFT)
_MOST_AXES = 3  # that XLA transforms at once


@op
def FFT(input: Tensor, name: str | None = None) -> Array:
    """The discrete Fourier transform of the last axis: yₖ = Σⱼ xⱼ·exp(−2πi·jk / n).

    Gradient: FFT(g), since the transform's matrix is symmetric.
    """
    return _complex(input, FftType.FFT, 1)


@op
def IFFT(input: Tensor, name: str | None = None) -> Array:
    """The inverse of `FFT`: xⱼ = Σₖ yₖ·exp(2πi·jk / n) / n.

    Gradient: IFFT(g).
    """
    return _complex(input, FftType.IFFT, 1)


@op
def FFT2D(input: Tensor, name: str | None = None) -> Array:
    """`FFT` of each of the last two axes.

    Gradient: FFT2D(g).
    """
    return _complex(input, FftType.FFT, 2)


@op
def IFFT2D(input: Tensor, name: str | None = None) -> Array:
    """`IFFT` of each of the last two axes.

    Gradient: IFFT2D(g).
    """
    return _complex(input, FftType.IFFT, 2)


@op
def FFT3D(input: Tensor, name: str | None = None) -> Array:
    """`FFT` of each of the last three axes.

    Gradient: FFT3D(g).
    """
    return _complex(input, FftType.FFT, 3)


@op
def IFFT3D(input: Tensor, name: str | None = None) -> Array:
    """`IFFT` of each of the last three axes.

    Gradient: IFFT3D(g).
    """
    return _complex(input, FftType.IFFT, 3)


@op
def RFFT(
    input: Tensor,
    fft_length: checks.Ints,
    Tcomplex: DTypeLike = np.complex64,
    name: str | None = None,
) -> Array:
    """The first n // 2 + 1 bins of the `FFT` of a real signal, as the dtype `Tcomplex`.

    `fft_length` is [n]. The last axis is first cut to n samples, or padded with zeros.

    Gradient: n·IRFFT(conj(g) / w), and 0 for samples that were cut. w is 1 at bin 0 and at bin
    n / 2, and 2 at the others, each of which stands for its mirror image too.
    """
    return _from_real(input, fft_length, Tcomplex, 1)


@op
def IRFFT(
    input: Tensor, fft_length: checks.Ints, Treal: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """The inverse of `RFFT`: a real signal of n samples, as the dtype `Treal`.

    `fft_length` is [n]. The last axis is first cut to n // 2 + 1 bins, or padded with zeros. The
    imaginary parts of bin 0 and of bin n / 2 are not read.

    Gradient: conj(RFFT(g))·w / n with the w of `RFFT`, and 0 for bins that were cut.
    """
    return _to_real(input, fft_length, Treal, 1)


@op
def RFFT2D(
    input: Tensor,
    fft_length: checks.Ints,
    Tcomplex: DTypeLike = np.complex64,
    name: str | None = None,
) -> Array:
    """`RFFT` of the last axis, then `FFT` of the one before it.

    `fft_length` is [m, n], to which those axes are first cut or padded.

    Gradient: m·n·IRFFT2D(conj(g) / w) with the w of `RFFT`, and 0 for samples that were cut.
    """
    return _from_real(input, fft_length, Tcomplex, 2)


@op
def IRFFT2D(
    input: Tensor, fft_length: checks.Ints, Treal: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """The inverse of `RFFT2D`: `IFFT` of the last axis but one, then `IRFFT` of the last.

    `fft_length` is [m, n]. Those axes are first cut or padded to m and n // 2 + 1.

    Gradient: conj(RFFT2D(g))·w / (m·n) with the w of `RFFT`, and 0 for bins that were cut.
    """
    return _to_real(input, fft_length, Treal, 2)


def _complex(input: Tensor, kind: FftType, rank: int) -> Array:
    (z,) = operands(COMPLEX, input=input)
    checks.min_rank("input", z, rank)
    return transform(z, kind, z.shape[-rank:])


def _from_real(input: Tensor, fft_length: checks.Ints, Tcomplex: DTypeLike, rank: int) -> Array:
    (x,) = operands(FLOAT, input=input)
    checks.min_rank("input", x, rank)
    dtype = attribute("Tcomplex", Tcomplex, COMPLEX)
    x = x.astype(np.promote_types(accumulator(x.dtype), np.finfo(dtype).dtype))
    return transform(x, FftType.RFFT, parse_lengths(fft_length, x, rank)).astype(dtype)


def _to_real(input: Tensor, fft_length: checks.Ints, Treal: DTypeLike, rank: int) -> Array:
    (z,) = operands(COMPLEX, input=input)
    checks.min_rank("input", z, rank)
    dtype = attribute("Treal", Treal, FLOAT)
    z = z.astype(np.promote_types(z.dtype, accumulator(dtype)))
    return transform(z, FftType.IRFFT, parse_lengths(fft_length, z, rank)).astype(dtype)


def parse_lengths(fft_length: checks.Ints, x: Array, rank: int) -> Lengths:
    """The lengths of a transform of `x`. Only an empty array has one of length 0."""
    return checks.integers("fft_length", fft_length, rank, least=0 if 0 in x.shape else 1)


def transform(x: Array, kind: FftType, lengths: Lengths) -> Array:
    """A transform of the last axes of `x`, which are first cut or padded to what it reads."""
    sizes = _half_spectrum(lengths) if kind == FftType.IRFFT else lengths
    for axis, size in enumerate(sizes, -len(sizes)):
        x = resized(x, size, axis)
    return _fft(widen(x), kind=kind, lengths=lengths)


def _half_spectrum(lengths: Lengths) -> Lengths:
    *others, n = lengths
    return (*others, n // 2 + 1 if n != 0 else 0)


def _transform(x: Array, kind: FftType, lengths: Lengths) -> Array:
    """XLA's CPU kernel fails at run time if it inherits a transposed layout, as from a solve."""
    fft = partial(lax.fft, fft_type=kind, fft_lengths=lengths)
    return around_cpu_fault(partial(kept_apart, fft), fft, x)


@differentiable
def _fft(x: Array, *, kind: FftType, lengths: Lengths) -> Array:
    if 0 in x.shape:
        sizes = _half_spectrum(lengths) if kind == FftType.RFFT else lengths
        dtype = x.real.dtype if kind == FftType.IRFFT else np.promote_types(x.dtype, np.complex64)
        return jnp.zeros(x.shape[: -len(sizes)] + sizes, dtype)

    def outer(z: Array) -> Array:
        each = FftType.IFFT if kind in INVERSES else FftType.FFT
        for axis in range(-len(lengths), -_MOST_AXES):
            z = _transform(z.swapaxes(axis, -1), each, (lengths[axis],)).swapaxes(axis, -1)
        return z

    if kind in INVERSES:
        return _transform(outer(x), kind, lengths[-_MOST_AXES:])
    return outer(_transform(x, kind, lengths[-_MOST_AXES:]))


@_fft.gradient
def _fft_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, *, kind: FftType, lengths: Lengths
) -> tuple[Array]:
    if kind in (FftType.FFT, FftType.IFFT):
        return (_fft(g, kind=kind, lengths=lengths),)
    n = lengths[-1]
    has_mirror_image = 2 * np.arange(n // 2 + 1) % n != 0
    weights = (1 + has_mirror_image) / math.prod(lengths)
    if kind == FftType.RFFT:
        return (_fft(_conjugate_times(g, 1 / weights), kind=FftType.IRFFT, lengths=lengths),)
    return (_conjugate_times(_fft(g, kind=FftType.RFFT, lengths=lengths), weights),)


def _conjugate_times(z: Array, weights: np.ndarray) -> Array:
    """conj(z)·weights, for real weights along the last axis."""
    w = along(jnp.asarray(weights, z.real.dtype), -1, z.ndim)
    return lax.complex(z.real * w, z.imag * -w)
