"""Calls of `jgrads.nn`."""

import jax
import numpy as np

from jgrads import nn
from tests.api.call import call
from tests.support.case import f32, integers, normal, ties, uniform
from tests.support.peers import tf

X, KINKS, CUBE = normal(2, 3), f32([-7, -1, 0, 0.5, 6, 7]), normal(2, 3, 4)
SEQUENCE, IMAGE, VOLUME = normal(2, 7, 2), normal(2, 5, 6, 2), normal(1, 3, 4, 5, 2)
W1, W2, W3 = normal(3, 2, 3), normal(2, 3, 2, 3), normal(2, 2, 3, 2, 3)
PAIRS = [[0, 0], [1, 0], [2, 1], [0, 0]]
LABELS, TABLE = uniform(0, 1, 2, 3), normal(5, 3)
C = [normal(4, seed=1), uniform(0.5, 2, 4), normal(4, seed=2), normal(4, seed=3)]
STATISTICS = dict(zip(["mean", "variance", "offset", "scale"], C, strict=True))
KEY = jax.random.key(3)


def each(names, **arguments):
    return [call(f"nn.{name}", **arguments) for name in names.split()]


def first(x):
    """`x` with its channels first."""
    return np.moveaxis(x, -1, 1)


def _depthwise_in_1d(input, filters, stride, padding):
    kernel = tf.reshape(filters, [1, 3, 2, 2])
    return tf.nn.depthwise_conv2d(input[:, None], kernel, [1, stride, stride, 1], padding)[:, 0]


def _padded(function):
    return lambda input, padding, **rest: function(tf.pad(input, padding), padding="VALID", **rest)


def _with_our_mask(x, rate, key, noise_shape=None, seed=None):
    kept = nn.dropout(np.ones(x.shape, np.float32), 0.25, noise_shape, seed, key=key) > 0
    noise = np.asarray(kept, np.float32)
    return tf.nn.experimental.general_dropout(x, rate, lambda shape, dtype: tf.constant(noise))


def _window_sums(x, dimensions, padding):
    """Sums pairs along axis 2, in either library."""
    assert (dimensions, padding) == (1, "VALID")
    return x[:, :, 1:] + 2 * x[:, :, :-1]


RENAMED = [
    *each("relu relu6 elu selu", features=KINKS, _orders=2),
    *each("l2_loss", t=X, _orders=2),
    *each("lrn local_response_normalization", input=IMAGE, depth_radius=1, beta=0.75, _orders=2),
]

CONVOLUTIONS = [
    *each("conv1d", input=SEQUENCE, filters=W1, stride=2, padding="SAME"),
    *each(
        "conv1d",
        input=first(SEQUENCE),
        filters=W1,
        stride=[1, 1, 1],
        padding="VALID",
        data_format="NCHW",
        dilations=[2],
        _xla=True,
    ),
    *each("conv1d", input=normal(2, 3, 5, 2), filters=W1[:1], stride=[2], padding="VALID"),
    *each(
        "conv1d",
        input=SEQUENCE,
        filters=normal(3, 1, 4),
        stride=2,
        padding="SAME",
        _tf=_depthwise_in_1d,
    ),
    *each("conv2d", input=IMAGE, filters=W2, strides=[2, 1], padding=PAIRS),
    *each(
        "conv2d",
        input=first(IMAGE)[None],
        filters=W2,
        strides=2,
        padding="SAME",
        data_format="NCHW",
        dilations=[1, 1, 2, 1],
        _xla=True,
    ),
    *each(
        "conv2d",
        input=integers(-3, 4, 1, 3, 4, 2),
        filters=integers(-3, 4, 2, 2, 2, 1),
        strides=1,
        padding="SAME",
    ),
    *each("conv3d", input=VOLUME, filters=W3, strides=[1, 1, 2, 2, 1], padding="SAME"),
    *each(
        "conv3d",
        input=VOLUME,
        filters=W3,
        strides=[1, 2, 1, 2, 1],
        padding=[[0, 0], [2, 1], *PAIRS[1:]],
        _tf=_padded(tf.nn.conv3d),
    ),
    *each("convolution", input=SEQUENCE, filters=W1, dilations=2, padding="SAME"),
    *each("convolution", input=IMAGE, filters=W2, dilations=[2, 1], padding=PAIRS),
    # In 3-D, TensorFlow's gradients fail unless `data_format` is given.
    *each("convolution", input=VOLUME[None], filters=W3, strides=2, data_format="NDHWC"),
    *each("atrous_conv2d", value=IMAGE, filters=W2, rate=2, padding="SAME"),
    *each(
        "conv1d_transpose conv_transpose",
        input=normal(2, 4, 3),
        filters=W1,
        output_shape=[2, 8, 2],
        strides=2,
    ),
    *each(
        "conv1d_transpose",
        input=normal(2, 3, 3),
        filters=W1,
        output_shape=[2, 2, 7],
        strides=1,
        padding="VALID",
        data_format="NCW",
        dilations=2,
        _xla=True,
    ),
    *each(
        "conv2d_transpose conv_transpose",
        input=normal(2, 3, 3, 3),
        filters=W2,
        output_shape=[2, 5, 6, 2],
        strides=2,
    ),
    *each(
        "conv2d_transpose",
        input=normal(2, 3, 7, 3),
        filters=W2,
        output_shape=[2, 5, 6, 2],
        strides=[2, 1],
        padding=PAIRS,
    ),
    *each(
        "conv3d_transpose conv_transpose",
        input=normal(1, 2, 2, 3, 3),
        filters=W3,
        output_shape=[1, 3, 4, 5, 2],
        strides=2,
    ),
    *each(
        "atrous_conv2d_transpose",
        value=normal(2, 5, 6, 3),
        filters=W2,
        output_shape=[2, 5, 6, 2],
        rate=3,
        padding="SAME",
    ),
    *each(
        "atrous_conv2d_transpose",
        value=normal(2, 3, 2, 3),
        filters=W2,
        output_shape=[2, 5, 6, 2],
        rate=2,
        padding="VALID",
    ),
    *each(
        "depthwise_conv2d", input=IMAGE, filter=W2, strides=[1, 2, 2, 1], padding=PAIRS, _orders=2
    ),
    *each(
        "depthwise_conv2d",
        input=IMAGE,
        filter=W2,
        strides=[1, 1, 1, 1],
        padding="SAME",
        dilations=[3, 2],
        _orders=2,
    ),
    *each(
        "depthwise_conv2d_backprop_input",
        input_sizes=[2, 5, 6, 2],
        filter=W2,
        out_backprop=normal(2, 3, 4, 6),
        strides=[1, 2, 2, 1],
        padding=PAIRS,
        _orders=2,
    ),
    *each(
        "depthwise_conv2d_backprop_filter",
        input=IMAGE,
        filter_sizes=[2, 3, 2, 3],
        out_backprop=normal(2, 3, 3, 6),
        strides=[1, 2, 2, 1],
        padding="SAME",
        _orders=2,
    ),
    *each(
        "separable_conv2d",
        input=IMAGE,
        depthwise_filter=W2,
        pointwise_filter=normal(1, 1, 6, 4),
        strides=[1, 2, 2, 1],
        padding="SAME",
        _orders=2,
    ),
    *each(
        "separable_conv2d",
        input=first(IMAGE),
        depthwise_filter=W2,
        pointwise_filter=normal(1, 1, 6, 4),
        strides=[1, 1, 1, 1],
        padding="VALID",
        data_format="NCHW",
        dilations=[2, 1],
        _xla=True,
        _orders=2,
    ),
]

# TensorFlow lacks the second derivative of a padded max pool, of dilation and of fractional pools.
POOLS = [
    *each(
        "avg_pool max_pool avg_pool1d max_pool1d",
        input=ties(2, 7, 2),
        ksize=3,
        strides=2,
        padding="SAME",
    ),
    *each(
        "avg_pool1d max_pool1d",
        input=first(SEQUENCE),
        ksize=[2],
        strides=[1, 1, 2],
        padding="VALID",
        data_format="NCW",
        _xla=True,
    ),
    *each(
        "max_pool1d",
        input=SEQUENCE,
        ksize=3,
        strides=2,
        padding=[[0, 0], [2, 1], [0, 0]],
        _orders=2,
    ),
    *each(
        "max_pool1d", input=SEQUENCE, ksize=[1, 1, 2], strides=[1, 1, 2], padding="VALID", _orders=1
    ),
    *each("avg_pool2d max_pool2d avg_pool", input=IMAGE, ksize=[2, 3], strides=2, padding="SAME"),
    *each("max_pool", input=IMAGE, ksize=[1, 2, 3, 1], strides=2, padding=PAIRS, _orders=2),
    *each(
        "avg_pool max_pool",
        input=first(IMAGE),
        ksize=2,
        strides=[1, 2],
        padding="SAME",
        data_format="NCHW",
        _xla=True,
    ),
    *each(
        "max_pool2d",
        input=normal(1, 2, 4, 4, 4),
        ksize=2,
        strides=2,
        padding="VALID",
        data_format="NCHW_VECT_C",
        _xla=True,
        _orders=1,
    ),
    *each(
        "avg_pool3d max_pool3d avg_pool max_pool",
        data_format="NDHWC",
        input=VOLUME,
        ksize=2,
        strides=[1, 2, 2],
        padding="SAME",
    ),
    *each(
        "max_pool_with_argmax",
        input=IMAGE,
        ksize=2,
        strides=[2, 1],
        padding="SAME",
        include_batch_in_index=True,
        _orders=2,
    ),
    *each(
        "pool", input=ties(2, 5, 6, 2), window_shape=[2, 2], pooling_type="MAX", dilations=[3, 2]
    ),
    *each(
        "pool", input=SEQUENCE, window_shape=[3], pooling_type="AVG", strides=[2], padding="SAME"
    ),
    *each(
        "pool",
        input=first(SEQUENCE),
        window_shape=[2],
        pooling_type="AVG",
        dilations=[3],
        data_format="NCW",
        _xla=True,
    ),
    *each("pool", input=VOLUME, window_shape=[2, 2, 2], pooling_type="AVG", dilations=[1, 2, 3]),
    # Whole ratios leave nothing to chance.
    *each(
        "fractional_max_pool fractional_avg_pool",
        value=normal(2, 4, 6, 2),
        pooling_ratio=[1, 2, 3, 1],
        overlapping=True,
        seed=1,
        _orders=2,
    ),
    *each(
        "fractional_max_pool",
        value=normal(2, 4, 6, 2),
        pooling_ratio=2.0,
        pseudo_random=True,
        seed=1,
        _orders=2,
    ),
    *each(
        "dilation2d",
        input=IMAGE,
        filters=W2[..., 0],
        strides=[1, 2, 1, 1],
        padding="SAME",
        data_format="NHWC",
        dilations=[1, 1, 2, 1],
        _orders=2,
    ),
    *each(
        "erosion2d",
        value=ties(2, 5, 6, 2),
        filters=ties(2, 3, 2),
        strides=[1, 2, 1, 1],
        padding="SAME",
        data_format="NHWC",
        dilations=[1, 1, 2, 1],
        _orders=2,
    ),
]

BLOCKS = [
    *each("space_to_depth", input=normal(2, 4, 6, 3), block_size=2),
    *each("depth_to_space", input=normal(2, 2, 3, 8), block_size=2),
    *each(
        "space_to_depth depth_to_space",
        input=normal(1, 8, 2, 4),
        block_size=2,
        data_format="NCHW",
        _xla=True,
    ),
    *each("space_to_batch", input=IMAGE, block_shape=[2, 3], paddings=[[1, 0], [2, 1]]),
    *each("space_to_batch", input=integers(0, 9, 2, 4), block_shape=[2], paddings=[[0, 0]]),
    *each(
        "with_space_to_batch",
        input=IMAGE,
        dilation_rate=[4],
        padding="VALID",
        op=_window_sums,
        spatial_dims=[2],
    ),
    *each(
        "with_space_to_batch",
        input=first(SEQUENCE),
        dilation_rate=[3],
        padding="SAME",
        op=_window_sums,
        filter_shape=[2, 9, 9],
        data_format="NCW",
    ),
]

ACTIVATIONS = [
    *each("leaky_relu", features=KINKS, alpha=0.25),
    *each("leaky_relu", features=np.int32([-3, 2])),
    *each("crelu", features=ties(2, 3), axis=0),
    *each("gelu silu swish", features=KINKS),
    *each("gelu", features=KINKS / 2, approximate=True),
    *each("silu", features=KINKS, beta=f32(0.7)),
    *each("bias_add", value=CUBE, bias=C[0]),
    *each("bias_add", value=CUBE, bias=X[0], data_format="NCW"),
    *each("bias_add", value=VOLUME, bias=X[:, 0], data_format="NDHWC"),
]

LOSSES = [
    *each(
        "softmax_cross_entropy_with_logits",
        labels=np.eye(3, dtype=np.int32)[integers(0, 3, 2, 4)].swapaxes(1, 2),
        logits=CUBE,
        axis=1,
    ),
    # TensorFlow cannot differentiate labels that broadcast.
    *each("softmax_cross_entropy_with_logits", labels=[0.25, 0, 0.75], logits=X),
    *each("softmax_cross_entropy_with_logits", labels=f32([0.25, 0, 0.75]), logits=X[0], _orders=2),
    *each("sparse_softmax_cross_entropy_with_logits", labels=integers(0, 4, 2, 3), logits=CUBE),
    *each("sparse_softmax_cross_entropy_with_logits", labels=1, logits=X[0]),
    *each("sigmoid_cross_entropy_with_logits", labels=f32([0, 1, 0.3, 1, 0, 1]), logits=KINKS),
    *each(
        "weighted_cross_entropy_with_logits", labels=LABELS, logits=X, pos_weight=f32([0.2, 1, 3])
    ),
    *each(
        "log_poisson_loss",
        targets=f32([[0.5, 1, 2], [3, 9, 1.5]]),
        log_input=X,
        compute_full_loss=True,
    ),
    *each("log_poisson_loss", targets=f32([0, 1, 4]), log_input=X[0]),
    *each(
        "compute_average_loss", per_example_loss=X, sample_weight=f32([0, 2]), global_batch_size=8
    ),
    *each("compute_average_loss", per_example_loss=X[0], sample_weight=X[1, :, None]),
    *each("compute_average_loss", per_example_loss=X[:0], _orders=1),
    *each("scale_regularization_loss", regularization_loss=X),
]

NORMALIZATIONS = [
    *each("moments", x=CUBE, axes=[0, 1]),
    *each("moments", x=X, axes=-1, keepdims=True),
    *each("moments", x=X, axes=None),
    *each("moments", x=integers(-9, 9, 4, 3), axes=[0]),
    *each(
        "weighted_moments",
        x=CUBE,
        axes=[0, 2],
        frequency_weights=f32([[1, 2, 0, 1], [0] * 4, [3] * 4]),
    ),
    *each("weighted_moments", x=X, axes=[1], frequency_weights=np.int32([1, 0, 2]), keepdims=True),
    *each("sufficient_statistics", x=CUBE, axes=[0, -2], shift=C[0], keepdims=True),
    *each("sufficient_statistics", x=X, axes=[1]),
    *each("normalize_moments", counts=f32(6), mean_ss=C[0], variance_ss=C[1], shift=C[2]),
    *each("normalize_moments", counts=f32(6), mean_ss=C[0], variance_ss=C[1], shift=None),
    *each("batch_normalization", x=CUBE, **STATISTICS, variance_epsilon=1e-3),
    *each(
        "batch_normalization",
        x=CUBE,
        mean=X[..., None],
        variance=LABELS[..., None],
        offset=None,
        scale=C[0],
        variance_epsilon=f32(0.1),
    ),
    *each(
        "batch_normalization",
        x=CUBE,
        mean=X[0, :, None],
        variance=LABELS[:1, :, None],
        offset=None,
        scale=None,
        variance_epsilon=0.1,
    ),
    *each("batch_normalization", x=X[:, :1], **STATISTICS, variance_epsilon=1e-3),
    *(
        call(
            "nn.batch_norm_with_global_normalization",
            input=CUBE[None],
            mean=C[0],
            variance=C[1],
            beta=C[2],
            gamma=C[3],
            variance_epsilon=1e-3,
            scale_after_normalization=scaled,
        )
        for scaled in (True, False)
    ),
]

OTHERS = [
    *each("embedding_lookup", params=TABLE, ids=np.int32([[4, 0], [4, 2]])),
    *each(
        "embedding_lookup", params=[TABLE[:3], TABLE[3:]], ids=[3, 2, 4], max_norm=1.5, _orders=2
    ),
    *each(
        "embedding_lookup",
        params=f32([[3, 4], [0, 0], [6, 8], [1, 1]]),
        ids=[0, 1, 2, 3],
        max_norm=f32(5),
        _orders=2,
    ),
    *each("embedding_lookup", params=integers(0, 9, 4, 2, 2), ids=3),
    *each("dropout", x=CUBE, rate=0.25, key=KEY, _tf=_with_our_mask),
    *each(
        "dropout",
        x=CUBE,
        rate=f32(0.25),
        noise_shape=[None, 1, 4],
        seed=7,
        key=KEY,
        _tf=_with_our_mask,
    ),
    *each("dropout", x=X, rate=0),
    *each("isotonic_regression", inputs=normal(6, 2), decreasing=False, axis=0, _orders=2),
    *each("isotonic_regression", inputs=np.int8([[1, 3, 2, 0]])),
]

COMPOSED = [*CONVOLUTIONS, *POOLS, *BLOCKS, *ACTIVATIONS, *LOSSES, *NORMALIZATIONS, *OTHERS]
