"""Layers to chain at random. Each maps images of `SHAPE`, and the parameters, to images.

They keep their values near 1 and their slopes moderate, so that rounding stays small in any order.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jgrads as tf
from jgrads import raw_ops as ops
from jgrads._src.flax.activations import BY_NAME
from tests.support.case import normal

SHAPE = N, H, W, C = 3, 12, 12, 4
ONES = [1, 1, 1, 1]
ROWS = np.arange(N * H, dtype=np.int32)
POINTS = np.int32([[0, 1], [2, 5], [0, 1], [1, 11]])


def parameters(seed):
    """Some scales are negative, so that the zeros of a ReLU come to tie for a maximum."""
    scale = (1 + normal(C, seed=seed) / 4) * np.float32([1, -1, 1, 1])
    shapes = {"offset": (C,), "kernel": (3, 3, C, C), "matrix": (C, C), "gates": (2 * C, 4 * C)}
    return {k: normal(*shape, seed=seed + 1) / 4 for k, shape in shapes.items()} | {"scale": scale}


def grown(y):
    """Images that a pool has made smaller, repeated to `SHAPE`."""
    return y if y.shape == SHAPE else y.repeat(H // y.shape[1], 1).repeat(W // y.shape[2], 2)


def onto(x, y):
    """A layer's result that lacks some of the axes of its input `x`, mixed into that."""
    return x / 2 + y


def rows(x):
    return x.reshape(N * H, W * C)


def definite(x):
    """A well-conditioned matrix for each row of each image."""
    x = tf.tanh(x)
    return tf.matmul(x, x, transpose_a=True) / W + jnp.eye(C)


def on_matrices(function):
    return lambda x, p: tf.matmul(x, function(definite(x))) / 2


def layer_norm(x, p):
    mean, variance = tf.nn.moments(x, [1, 2, 3], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, p["offset"], p["scale"], 1e-3)


def batch_norm(training):
    def layer(x, p):
        statistics = p["offset"], p["scale"] ** 2
        return ops.FusedBatchNormV3(x, p["scale"], p["offset"], *statistics, is_training=training).y

    return layer


def fractional_pool(x, p):
    return ops.FractionalMaxPool(x, [1, 1.9, 1.9, 1], deterministic=True, seed=1, seed2=1).output


def routed(x, p):
    parts = ops.DynamicPartition(rows(x), ROWS % 3, 3, size=H)
    scaled = [part * (i + 1) / 2 for i, part in enumerate(parts.outputs)]
    return ops.DynamicStitch(parts.indices, scaled, size=N * H).reshape(SHAPE)


def recurrent(x, p):
    state, peepholes = jnp.zeros((N * W, C)), [p["offset"]] * 3
    steps = x.swapaxes(0, 1).reshape(H, N * W, C)
    h = ops.BlockLSTMV2(H, steps, state, state, p["gates"], *peepholes, p["gates"][0]).h
    return onto(x, h.reshape(H, N, W, C).swapaxes(0, 1))


def ctc(x, p):
    labels, lengths = np.int32([[1, 2], [2, 2], [3, 1]]), np.int32([2, 2, 1])
    loss = tf.nn.ctc_loss(labels, x[:, :, 0], lengths, np.full(N, H), False, blank_index=0)
    return onto(x, tf.sin(loss / 8)[:, None, None, None])


def queued(x, p):
    queue = ops.QueueEnqueue(ops.Queue([np.float32], [SHAPE], 1), [tf.cos(x)])
    return x * ops.QueueDequeue(queue).components[0]


def banded(x, p):
    bands = tf.tanh(x[..., :3].swapaxes(2, 3)) + np.float32([[0], [4], [0]])
    return 4 * ops.TridiagonalSolve(bands, x)


def sparse(x, p):
    points = np.int64([[0, 1], [0, 3], [2, 0], [2, 2], [2, 3]])
    values = ops.SparseSoftmax(points, x[0, 0, :5, 0], [C, C])
    return onto(x, tf.matmul(x, ops.SparseToDense(points, [C, C], values, 0.0)))


def hsv(x, p):
    colors = ops.RGBToHSV(tf.sigmoid(x[..., :3] + np.float32([1, 0, -1])))
    return tf.concat([colors[..., 1:], x[..., 2:]], -1)


def spectrum(x, p):
    spread = definite(x) + np.diag(np.float32([0, 3, 6, 9]))
    return onto(x, (tf.linalg.eigh(spread)[0] + tf.linalg.svd(spread)[0])[:, :, None] / 20)


def fourier(x, p):
    return tf.signal.irfft(tf.signal.rfft(x) * tf.complex(p["scale"][:3], p["offset"][:3]))


def framed(x, p):
    frames = tf.signal.frame(rows(x), 8, 4)
    return tf.signal.overlap_and_add(tf.sin(frames), 4).reshape(SHAPE) / 2


def patches(x, p):
    found = ops.ExtractImagePatches(x, [1, 2, 2, 1], ONES, ONES, "SAME")
    return found[..., :C] - found[..., -C:] / 2


def warped(x, p):
    transform = np.float32([[0.9, 0.1, 0.3, -0.1, 1.1, 0.2, 0, 0]])
    return ops.ImageProjectiveTransformV3(x, transform, [H, W], 0.0, "BILINEAR")


def of_values(function):
    return lambda x, p: function(x)


NORMS = {
    "batch norm": ("batch_norm", batch_norm(True)),
    "frozen batch norm": ("batch_norm", batch_norm(False)),
    "layer norm": ("affine", layer_norm),
    "l2 norm": ("unit_length", lambda x, p: 6 * tf.math.l2_normalize(x, [1, 3])),
    "local norm": ("lrn", lambda x, p: ops.LRN(x, 1)),
    "centring": ("reductions", lambda x, p: (x - x.mean((0, 1, 2))) * p["scale"] + p["offset"]),
    "scale and shift": ("arithmetic", lambda x, p: tf.add(tf.multiply(x, p["scale"]), p["offset"])),
}
ACTIVATIONS = {
    name: (family, of_values(getattr(tf.nn, name)))
    for family, names in [
        ("activations", "relu relu6 leaky_relu elu selu softplus softsign"),
        ("gated", "gelu silu"),
        ("unary", "tanh sigmoid"),
    ]
    for name in names.split()
} | {"hard silu": ("layer_activations", of_values(BY_NAME["hard_silu"]))}
SELECTIONS = {
    "max pool": ("max_pool", lambda x, p: tf.nn.max_pool2d(x, 2, 2, "VALID")),
    "overlapping pool": ("max_pool", lambda x, p: tf.nn.max_pool2d(x, 3, 2, "SAME")),
    "wide pool": ("max_pool", lambda x, p: tf.nn.max_pool2d(x, 9, 4, "SAME")),
    "global pool": ("max_pool", lambda x, p: onto(x, tf.nn.max_pool2d(x, H, 1, "VALID"))),
    "fractional pool": ("fractional_pool", fractional_pool),
    "dilation": (
        "dilation",
        lambda x, p: ops.Dilation2D(x, p["kernel"][..., 0], ONES, ONES, "SAME"),
    ),
    "maximum of images": ("reductions", lambda x, p: onto(x, tf.reduce_max(x, [1, 2], True))),
    "minimum of channels": ("reductions", lambda x, p: onto(x, tf.reduce_min(x, -1, True))),
    "maximum of channels": (
        "reductions",
        lambda x, p: jnp.sin(tf.reduce_max(x, -1, True) * p["scale"]),
    ),
    "top k": ("order", lambda x, p: tf.tile(tf.math.top_k(x, 2).values, [1, 1, 1, 2])),
    "nth element": ("order", lambda x, p: onto(x, ops.NthElement(x, 1)[..., None])),
    "isotonic": ("order", lambda x, p: ops.IsotonicRegression(x).output),
    "segment maximum": (
        "segments",
        lambda x, p: onto(x, ops.UnsortedSegmentMax(rows(x), ROWS % H, H).reshape(H, W, C)),
    ),
    "scatter maximum": ("scatter", lambda x, p: ops.TensorScatterMax(x, POINTS, x[2, :4])),
    "maximum of two": ("arithmetic", lambda x, p: tf.maximum(x, x[:, ::-1])),
    "clip": ("guards", lambda x, p: ops.ClipByValue(x, -0.75, 0.875) + x / 4),
    "hsv": ("color", hsv),
    "log softmax": ("softmax", lambda x, p: tf.nn.log_softmax(x) + 1),
    "log sum exp": ("logsumexp", lambda x, p: onto(x, tf.reduce_logsumexp(x, 2, True) / 3)),
    "running log sum exp": ("scans", lambda x, p: tf.math.cumulative_logsumexp(x, 2) - 2),
}
OTHERS = {
    "convolution": ("convolution", lambda x, p: tf.nn.conv2d(x, p["kernel"], 1, "SAME")),
    "depthwise": (
        "convolution",
        lambda x, p: tf.nn.depthwise_conv2d(x, p["kernel"][..., :1], ONES, "SAME"),
    ),
    "average pool": ("avg_pool", lambda x, p: tf.nn.avg_pool2d(x, 3, 1, "SAME")),
    "banded": ("banded", banded),
    "bias": ("bias", lambda x, p: ops.BiasAdd(x, p["offset"])),
    "blocks": ("blocks", lambda x, p: tf.nn.depth_to_space(x, 2).reshape(SHAPE)),
    "modulus": ("casts", lambda x, p: tf.abs(tf.complex(x, p["scale"])) - 1),
    "ctc": ("ctc", ctc),
    "determinant": ("determinants", on_matrices(lambda a: a / tf.linalg.det(a)[..., None, None])),
    "band": ("diagonals", lambda x, p: onto(x, tf.linalg.band_part(x, 3, 1))),
    "quotient": ("division", lambda x, p: tf.divide(2 * x, 1 + x * x)),
    "einsum": ("einsum", lambda x, p: onto(x, tf.einsum("nhwc,cd->nwhd", x, p["matrix"]))),
    "cholesky": ("factorizations", on_matrices(tf.linalg.cholesky)),
    "fourier": ("fourier", fourier),
    "frames": ("framing", framed),
    "fully connected": (
        "fused",
        lambda x, p: ops.NewFullyConnected(x.reshape(-1, C), p["matrix"], p["offset"]).reshape(
            SHAPE
        ),
    ),
    "gather": ("gather", lambda x, p: tf.gather(x, ROWS[:H] * 5 % 11, axis=1)),
    "stack": ("joining", lambda x, p: tf.stack(tf.unstack(x, axis=3)[::-1], 3)),
    "l2 loss": ("l2_loss", lambda x, p: x / (0.5 + ops.L2Loss(x) / x.size)),
    "least squares": (
        "least_squares",
        lambda x, p: onto(x, tf.matmul(x, tf.linalg.lstsq(definite(x), x[:, :, :C])) / 4),
    ),
    "product": ("linalg", lambda x, p: onto(x, tf.matmul(x, p["matrix"]))),
    "select": ("logic", lambda x, p: tf.where(tf.less(x, 0.0), x / 2, tf.sin(x))),
    "logistic loss": (
        "logistic_loss",
        lambda x, p: tf.nn.weighted_cross_entropy_with_logits(tf.sigmoid(x[::-1]), x, 2.0) - 1,
    ),
    "lstm": ("lstm", recurrent),
    "matrix exponential": ("matrix_functions", on_matrices(lambda a: tf.linalg.expm(a / 4))),
    "mirror": (
        "padding",
        lambda x, p: tf.pad(x[:, 1:-1], [[0, 0], [1, 1], [0, 0], [0, 0]], "REFLECT"),
    ),
    "patches": ("patches", patches),
    "poisson loss": ("poisson_loss", lambda x, p: tf.nn.log_poisson_loss(x, tf.tanh(x)) / 2),
    "angle": ("polar", lambda x, p: tf.atan2(x, 1 + p["scale"] ** 2)),
    "power": ("powers", lambda x, p: tf.pow(1 + tf.sigmoid(x), 2 * p["scale"]) - 1),
    # The grid is so fine that it matters little if rounding moves a value to the next level.
    "quantization": ("quantization", lambda x, p: ops.FakeQuantWithMinMaxArgs(x, -1, 1, 16)),
    "roll": ("reordering", lambda x, p: tf.roll(x, [1, -2], [1, 2])),
    "resize": ("resize", lambda x, p: tf.image.resize(x[:, :7, :9], [H, W], "bicubic")),
    "routing": ("routing", routed),
    "running product": ("scans", lambda x, p: tf.math.cumprod(tf.cos(x), 3)),
    "line": ("sequences", lambda x, p: x * ops.LinSpace(p["scale"][0], p["offset"][0], C)),
    "transpose": ("shaping", lambda x, p: tf.transpose(x, [0, 2, 1, 3])),
    "slice": ("slicing", lambda x, p: ops.StridedSlice(x, [0, 1, 0], SHAPE[:3], [1, 2, 2])),
    "inverse": ("solvers", on_matrices(lambda a: 2 * tf.linalg.inv(a))),
    "sparse": ("sparse", sparse),
    "bessel": ("special_bessel", lambda x, p: 2 * ops.BesselJ1(x)),
    "log gamma": ("special_gamma", lambda x, p: ops.Lgamma(2 + tf.sin(x))),
    "error function": ("special_integrals", of_values(ops.Erf)),
    "spectrum": ("spectra", spectrum),
    "queue": ("state", queued),
    "sine": ("trigonometry", of_values(ops.Sin)),
    "tanh gradient": ("unary_gradients", lambda x, p: ops.TanhGrad(tf.sin(x), x)),
    "variance": ("variance", lambda x, p: x / (0.5 + tf.math.reduce_variance(x, [1, 2], True))),
    "warp": ("warp", warped),
}
LAYERS = NORMS | ACTIVATIONS | SELECTIONS | OTHERS
"""By name: the family of ops that a layer stands for, and the layer."""


# What follows a pool decides how XLA fuses it, so these take its result as it is.
OF_ANY_SIZE = {*NORMS, *ACTIVATIONS, "convolution", "depthwise", "average pool", "bias"}


def network(names):
    """A loss after these layers, with its gradient in the images and the parameters."""
    weights = normal(*SHAPE, seed=99)

    def loss(x, p):
        for name in names:
            x = LAYERS[name][1](x if name in OF_ANY_SIZE else grown(x), p)
        return (jnp.sin(x + 1) * weights[:, : x.shape[1], : x.shape[2]]).sum()

    return jax.value_and_grad(loss, (0, 1))
