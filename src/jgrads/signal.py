"""Fourier transforms and spectrograms, with the names, parameters and defaults of `tf.signal`."""

from jgrads._src.api.signal.cosine import dct as dct
from jgrads._src.api.signal.cosine import idct as idct
from jgrads._src.api.signal.fourier import fft as fft
from jgrads._src.api.signal.fourier import fft2d as fft2d
from jgrads._src.api.signal.fourier import fft3d as fft3d
from jgrads._src.api.signal.fourier import fftnd as fftnd
from jgrads._src.api.signal.fourier import fftshift as fftshift
from jgrads._src.api.signal.fourier import ifft as ifft
from jgrads._src.api.signal.fourier import ifft2d as ifft2d
from jgrads._src.api.signal.fourier import ifft3d as ifft3d
from jgrads._src.api.signal.fourier import ifftnd as ifftnd
from jgrads._src.api.signal.fourier import ifftshift as ifftshift
from jgrads._src.api.signal.fourier import irfft as irfft
from jgrads._src.api.signal.fourier import irfft2d as irfft2d
from jgrads._src.api.signal.fourier import irfft3d as irfft3d
from jgrads._src.api.signal.fourier import irfftnd as irfftnd
from jgrads._src.api.signal.fourier import rfft as rfft
from jgrads._src.api.signal.fourier import rfft2d as rfft2d
from jgrads._src.api.signal.fourier import rfft3d as rfft3d
from jgrads._src.api.signal.fourier import rfftnd as rfftnd
from jgrads._src.api.signal.frames import frame as frame
from jgrads._src.api.signal.frames import overlap_and_add as overlap_and_add
from jgrads._src.api.signal.mel import linear_to_mel_weight_matrix as linear_to_mel_weight_matrix
from jgrads._src.api.signal.mel import (
    mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms,
)
from jgrads._src.api.signal.short_time import inverse_mdct as inverse_mdct
from jgrads._src.api.signal.short_time import inverse_stft as inverse_stft
from jgrads._src.api.signal.short_time import inverse_stft_window_fn as inverse_stft_window_fn
from jgrads._src.api.signal.short_time import mdct as mdct
from jgrads._src.api.signal.short_time import stft as stft
from jgrads._src.api.signal.windows import hamming_window as hamming_window
from jgrads._src.api.signal.windows import hann_window as hann_window
from jgrads._src.api.signal.windows import (
    kaiser_bessel_derived_window as kaiser_bessel_derived_window,
)
from jgrads._src.api.signal.windows import kaiser_window as kaiser_window
from jgrads._src.api.signal.windows import vorbis_window as vorbis_window
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
