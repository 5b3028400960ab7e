"""Further Fourier transforms, and the front end of speech models."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.raw.exporting import plain
from jgrads._src.api.signal import fourier
from jgrads._src.api.signal.short_time import stft
from jgrads._src.arguments import checks, dtypes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import COMPLEX, FLOAT, Tensor, operands
from jgrads._src.ops.casts import ComplexAbs
from jgrads._src.ops.unary import Sqrt

Array = jax.Array


@plain
def FFTND(input: Tensor, fft_length: Ints, axes: Ints, name: str | None = None) -> Array:
    """`signal.fftnd`, with the norm "backward".

    Gradient: The transposed transform. TensorFlow has none.
    """
    return fourier.fftnd(input, fft_length, axes)


@plain
def IFFTND(input: Tensor, fft_length: Ints, axes: Ints, name: str | None = None) -> Array:
    """`signal.ifftnd`, with the norm "backward".

    Gradient: The transposed transform. TensorFlow has none.
    """
    return fourier.ifftnd(input, fft_length, axes)


@plain
def RFFTND(
    input: Tensor,
    fft_length: Ints,
    axes: Ints,
    Tcomplex: DTypeLike = np.complex64,
    name: str | None = None,
) -> Array:
    """`signal.rfftnd`, with the norm "backward".

    Gradient: The transposed transform. TensorFlow has none.
    """
    dtype = dtypes.attribute("Tcomplex", Tcomplex, COMPLEX)
    return fourier.rfftnd(input, fft_length, axes).astype(dtype)


@plain
def IRFFTND(
    input: Tensor,
    fft_length: Ints,
    axes: Ints,
    Treal: DTypeLike = np.float32,
    name: str | None = None,
) -> Array:
    """`signal.irfftnd`, with the norm "backward".

    Gradient: The transposed transform. TensorFlow has none.
    """
    return fourier.irfftnd(input, fft_length, axes).astype(dtypes.attribute("Treal", Treal, FLOAT))


@plain
def RFFT3D(
    input: Tensor, fft_length: Ints, Tcomplex: DTypeLike = np.complex64, name: str | None = None
) -> Array:
    """`RFFTND` over the last three axes.

    Gradient: That of `RFFTND`.
    """
    return RFFTND(input, fft_length, [-3, -2, -1], Tcomplex)


@plain
def IRFFT3D(
    input: Tensor, fft_length: Ints, Treal: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """`IRFFTND` over the last three axes.

    Gradient: That of `IRFFTND`.
    """
    return IRFFTND(input, fft_length, [-3, -2, -1], Treal)


@plain
def AudioSpectrogram(
    input: Tensor,
    window_size: int,
    stride: int,
    magnitude_squared: bool = False,
    name: str | None = None,
) -> Array:
    """The magnitudes of `signal.stft`, from [samples, channels] to [channels, frames, bins].

    Gradient: The true one. TensorFlow has none.
    """
    (x,) = operands(FLOAT, input=input)
    checks.rank("input", x, 2)
    bins = stft(x.T, window_size, stride)
    return bins.real**2 + bins.imag**2 if magnitude_squared else ComplexAbs(bins)


def _mel_triangles(bins: int, rate: int, low: float, high: float, count: int) -> np.ndarray:
    """A [bins, count] matrix. The bins within half a bin above `low` are left out."""
    width, places = rate / 2 / (bins - 1), np.arange(bins)
    mels, first, last = (np.log1p(hertz / 700) for hertz in (places * width, low, high))
    corners = (mels - first) / (last - first) * (count + 1)
    used = (places >= int(1.5 + low / width)) & (places <= int(high / width))
    return used[:, None] * np.maximum(1 - abs(corners[:, None] - np.arange(1, count + 1)), 0)


@plain
def Mfcc(
    spectrogram: Tensor,
    sample_rate: Ints,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Array:
    """The cosine transform of the logarithms of mel bands, from squared magnitudes.

    Gradient: The true one. TensorFlow has none.
    """
    (x,), count = operands(FLOAT, spectrogram=spectrogram), filterbank_channel_count
    checks.rank("spectrogram", x, 3)
    rate = checks.integer("sample_rate", sample_rate, least=1)
    mel = _mel_triangles(x.shape[2], rate, lower_frequency_limit, upper_frequency_limit, count)
    angles = np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * np.pi / count
    cosines = np.sqrt(2 / count) * np.cos(angles)
    return jnp.log(jnp.maximum(Sqrt(x) @ mel.astype(x.dtype), 1e-12)) @ cosines.astype(x.dtype)
