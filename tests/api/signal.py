"""Calls of `jgrads.signal`."""

import numpy as np

import jgrads
from tests.api.call import call
from tests.support.case import Bad, Known, f32, normal
from tests.support.peers import tf

AUDIO, X = normal(2, 17), normal(2, 5)


def spectrum(*shape):
    return normal(*shape, dtype=np.complex64)


def over_axes_2_and_1(function, scale):
    """TensorFlow has no CPU kernel for its n-D transforms."""

    def transform(input_tensor, **_):
        return tf.transpose(function(tf.transpose(input_tensor, [0, 2, 1])), [0, 2, 1]) * scale

    return transform


def nd(name, x, norm, scale):
    theirs = over_axes_2_and_1(getattr(tf.signal, f"{name}2d"), scale)
    return call(f"signal.{name}nd", input_tensor=x, axes=[-1, 1], norm=norm, _tf=theirs)


def inverted_hamming(library):
    return library.signal.inverse_stft_window_fn(2, library.signal.hamming_window)


RENAMED = [
    *(
        call(f"signal.{name}", input=spectrum(2, 3, 2, 4))
        for name in ("fft", "ifft", "fft2d", "ifft2d", "fft3d", "ifft3d")
    ),
    call("signal.rfft", input_tensor=X),
    call("signal.rfft", input_tensor=X, fft_length=[8]),
    call("signal.irfft", input_tensor=spectrum(2, 3)),
    call("signal.irfft", input_tensor=spectrum(2, 3), fft_length=[7]),
    call("signal.rfft2d", input_tensor=normal(2, 3, 4), fft_length=[4, 5]),
    call("signal.irfft2d", input_tensor=spectrum(2, 3, 4)),
    # TensorFlow has no gradient for these two.
    call("signal.rfft3d", input_tensor=normal(2, 3, 2, 4), fft_length=[2, 3, 5], _orders=1),
    call("signal.irfft3d", input_tensor=spectrum(2, 3, 2, 4), _orders=1),
    call("signal.frame", signal=np.arange(7) % 3 == 0, frame_length=2, frame_step=3),
    call("signal.frame", signal=X, frame_length=6, frame_step=1),
    call("signal.frame", signal=X, frame_length=3, frame_step=2, pad_end=True, axis=0),
    call("signal.overlap_and_add", signal=normal(2, 3, 5), frame_step=2),
    call("signal.overlap_and_add", signal=normal(0, 3), frame_step=2, _orders=1),
    *(
        call(f"signal.{name}_window", window_length=n, periodic=periodic)
        for name, n, periodic in [
            ("hann", 6, True),
            ("hann", 5, True),
            ("hann", 1, True),
            ("hamming", 6, False),
            ("hamming", 0, True),
        ]
    ),
    call("signal.vorbis_window", window_length=5),
    call("signal.kaiser_window", window_length=1),
    call("signal.kaiser_bessel_derived_window", window_length=7),
    call("signal.linear_to_mel_weight_matrix"),
    call("signal.linear_to_mel_weight_matrix", num_spectrogram_bins=1),
]

COMPOSED = [
    nd("fft", spectrum(2, 3, 4), None, 1),
    nd("ifft", spectrum(2, 3, 4), "forward", 12),
    nd("rfft", normal(2, 3, 4), "ortho", 12**-0.5),
    nd("irfft", spectrum(2, 3, 4), "ortho", 4),
    call("signal.fftshift", x=X, axes=-1),
    call("signal.fftshift", x=np.arange(12, dtype=np.int32).reshape(3, 4)),
    call("signal.ifftshift", x=normal(2, 3, 5), axes=[1, -1]),
    call("signal.kaiser_window", window_length=6),
    call("signal.kaiser_window", window_length=5, beta=f32(-3)),
    call("signal.kaiser_bessel_derived_window", window_length=8),
    call("signal.kaiser_bessel_derived_window", window_length=8, beta=f32(0.5)),
    *(
        call("signal.dct", input=X, type=type, n=n, norm=norm)
        for type, n, norm in [
            (2, None, None),
            (1, 4, None),
            (2, 8, "ortho"),
            (3, None, None),
            (4, None, "ortho"),
        ]
    ),
    call("signal.idct", input=X, norm="ortho"),
    call("signal.idct", input=X, type=3, n=3),
    call("signal.stft", signals=AUDIO, frame_length=6, frame_step=4),
    call(
        "signal.stft",
        signals=AUDIO,
        frame_length=5,
        frame_step=3,
        fft_length=7,
        window_fn=None,
        pad_end=True,
    ),
    call("signal.inverse_stft", stfts=spectrum(2, 3, 5), frame_length=6, frame_step=4),
    call(
        "signal.inverse_stft",
        stfts=spectrum(3, 3),
        frame_length=7,
        frame_step=2,
        fft_length=5,
        window_fn=inverted_hamming(jgrads),
        _tf=lambda window_fn, **rest: tf.signal.inverse_stft(
            window_fn=inverted_hamming(tf), **rest
        ),
    ),
    call("signal.mdct", signals=AUDIO, frame_length=8),
    call("signal.mdct", signals=AUDIO, frame_length=4, window_fn=None, pad_end=True, norm="ortho"),
    call("signal.inverse_mdct", mdcts=normal(2, 3, 4)),
    call("signal.inverse_mdct", mdcts=normal(3, 2), window_fn=None, norm="ortho"),
    call("signal.linear_to_mel_weight_matrix", num_mel_bins=3, num_spectrogram_bins=9),
    call(
        "signal.linear_to_mel_weight_matrix",
        num_mel_bins=3,
        num_spectrogram_bins=9,
        sample_rate=f32(8000),
        _orders=1,  # TensorFlow has no gradient in the rate
    ),
    call("signal.mfccs_from_log_mel_spectrograms", log_mel_spectrograms=X),
]

TESTED_IN = {"signal.inverse_stft_window_fn": "test_signal.py"}

FRAMES = {"signal": X, "frame_length": 2, "frame_step": 1}
STFT = {"signals": X, "frame_length": 2, "frame_step": 1}
MEL = "signal.linear_to_mel_weight_matrix"

BAD = [
    Bad("signal.fft", {"input": X}, "input", error=TypeError),
    Bad("signal.rfft2d", {"input_tensor": X[0]}, "input_tensor", ("rank 2 or more",)),
    Bad("signal.irfft", {"input_tensor": spectrum(2, 1)}, "fft_length", ("at least 1",)),
    Bad("signal.rfftnd", {"input_tensor": X, "axes": [1, -1]}, "axes", ("once",)),
    Bad("signal.rfftnd", {"input_tensor": X, "axes": []}, "axes"),
    Bad("signal.rfftnd", {"input_tensor": X, "axes": [0], "fft_length": [2, 2]}, "fft_length"),
    Bad("signal.rfftnd", {"input_tensor": X, "norm": "unit"}, "norm"),
    Bad("signal.fftshift", {"x": X, "axes": 2}, "axes"),
    Bad("signal.frame", FRAMES | {"frame_step": 0}, "frame_step"),
    Bad("signal.frame", FRAMES | {"axis": 2}, "axis"),
    Bad("signal.frame", FRAMES | {"pad_end": True, "pad_value": [1]}, "pad_value"),
    Bad("signal.overlap_and_add", {"signal": X[0], "frame_step": 1}, "signal"),
    Bad("signal.hann_window", {"window_length": 4, "dtype": int}, "dtype", error=TypeError),
    Bad("signal.kaiser_window", {"window_length": -1}, "window_length"),
    Bad("signal.dct", {"input": X, "type": 5}, "type"),
    Bad("signal.dct", {"input": X, "type": 1, "norm": "ortho"}, "norm"),
    Bad("signal.dct", {"input": X[:, :1], "type": 1}, "input", ("2 or more",)),
    Bad("signal.idct", {"input": X, "n": 0}, "n"),
    Bad("signal.idct", {"input": X, "norm": "forward"}, "norm"),
    Bad("signal.stft", STFT | {"fft_length": 0}, "fft_length"),
    Bad("signal.stft", STFT | {"window_fn": "hann"}, "window_fn", error=TypeError),
    Bad("signal.stft", STFT | {"window_fn": lambda n, dtype: [1]}, "window_fn", ("(2,)",)),
    Bad("signal.inverse_stft_window_fn", {"frame_step": 0}, "frame_step"),
    Bad("signal.mdct", {"signals": X, "frame_length": 6}, "frame_length", ("multiple of 4",)),
    Bad("signal.inverse_mdct", {"mdcts": X}, "mdcts", ("even",)),
    Bad(MEL, {"lower_edge_hertz": 4000}, "lower_edge_hertz"),
    Bad(MEL, {"sample_rate": 7000}, "sample_rate", ("twice",)),
    Bad(
        "signal.mfccs_from_log_mel_spectrograms",
        {"log_mel_spectrograms": X[:, :0]},
        "log_mel_spectrograms",
    ),
]

KNOWN = [
    Known(
        "∇ `signal.rfft3d` of a 1×1×2 array, cotangent [3, 1]",
        lambda lib: lib.grad(lib.tf.signal.rfft3d, [[[1, 2]]], g=np.complex64([[[3, 1]]])),
        [4, 2],
        tensorflow="error",
    ),
    Known(
        "d `signal.linear_to_mel_weight_matrix`(1, 3, rate, 0, 1000) / d rate at 2800",
        lambda lib: lib.grad(
            lambda rate: lib.tf.signal.linear_to_mel_weight_matrix(1, 3, rate, 0.0, 1000.0), 2800
        ),
        -1 / (2800 * np.log(17 / 7)),
        tensorflow=0,
    ),
]
