"""Layers, activations and losses, with the names, parameters and defaults of `tf.nn`."""

from jgrads._src.api.math.aliases import sigmoid, softplus, softsign, tanh
from jgrads._src.api.math.l2_normalize import l2_normalize
from jgrads._src.api.math.order import approx_max_k, approx_min_k, in_top_k, top_k
from jgrads._src.api.math.reductions import zero_fraction
from jgrads._src.api.math.softmax import log_softmax, softmax
from jgrads._src.api.nn.activations import (
    bias_add,
    crelu,
    elu,
    gelu,
    leaky_relu,
    relu,
    relu6,
    selu,
    silu,
    swish,
)
from jgrads._src.api.nn.blocks import (
    depth_to_space,
    space_to_batch,
    space_to_depth,
    with_space_to_batch,
)
from jgrads._src.api.nn.convolution import (
    atrous_conv2d,
    atrous_conv2d_transpose,
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    conv_transpose,
    convolution,
)
from jgrads._src.api.nn.ctc import collapse_repeated, ctc_loss, ctc_unique_labels
from jgrads._src.api.nn.ctc_decoding import ctc_beam_search_decoder as ctc_beam_search_decoder
from jgrads._src.api.nn.ctc_decoding import ctc_greedy_decoder as ctc_greedy_decoder
from jgrads._src.api.nn.depthwise import (
    depthwise_conv2d,
    depthwise_conv2d_backprop_filter,
    depthwise_conv2d_backprop_input,
    separable_conv2d,
)
from jgrads._src.api.nn.dropout import dropout
from jgrads._src.api.nn.embedding import embedding_lookup
from jgrads._src.api.nn.fractional import fractional_avg_pool, fractional_max_pool
from jgrads._src.api.nn.isotonic import isotonic_regression
from jgrads._src.api.nn.losses import (
    compute_average_loss,
    l2_loss,
    log_poisson_loss,
    scale_regularization_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits,
)
from jgrads._src.api.nn.morphology import dilation2d, erosion2d
from jgrads._src.api.nn.normalization import (
    batch_norm_with_global_normalization,
    batch_normalization,
    local_response_normalization,
    lrn,
    moments,
    normalize_moments,
    sufficient_statistics,
    weighted_moments,
)
from jgrads._src.api.nn.pooling import (
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_pool_with_argmax,
    pool,
)
from jgrads._src.api.nn.sampled import nce_loss as nce_loss
from jgrads._src.api.nn.sampled import sampled_softmax_loss as sampled_softmax_loss
from jgrads._src.arguments.public import claim as _claim

__all__ = [
    "approx_max_k",
    "approx_min_k",
    "atrous_conv2d",
    "atrous_conv2d_transpose",
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm_with_global_normalization",
    "batch_normalization",
    "bias_add",
    "collapse_repeated",
    "compute_average_loss",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "conv_transpose",
    "convolution",
    "crelu",
    "ctc_beam_search_decoder",
    "ctc_greedy_decoder",
    "ctc_loss",
    "ctc_unique_labels",
    "depth_to_space",
    "depthwise_conv2d",
    "depthwise_conv2d_backprop_filter",
    "depthwise_conv2d_backprop_input",
    "dilation2d",
    "dropout",
    "elu",
    "embedding_lookup",
    "erosion2d",
    "fractional_avg_pool",
    "fractional_max_pool",
    "gelu",
    "in_top_k",
    "isotonic_regression",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "local_response_normalization",
    "log_poisson_loss",
    "log_softmax",
    "lrn",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_with_argmax",
    "moments",
    "nce_loss",
    "normalize_moments",
    "pool",
    "relu",
    "relu6",
    "sampled_softmax_loss",
    "scale_regularization_loss",
    "selu",
    "separable_conv2d",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "softsign",
    "space_to_batch",
    "space_to_depth",
    "sparse_softmax_cross_entropy_with_logits",
    "sufficient_statistics",
    "swish",
    "tanh",
    "top_k",
    "weighted_cross_entropy_with_logits",
    "weighted_moments",
    "with_space_to_batch",
    "zero_fraction",
]
_claim(__name__)
