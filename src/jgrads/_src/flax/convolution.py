"""The convolution layers. `convolution_kinds.py` and `sliding.py` hold what they share."""

from jgrads._src.flax.convolution_kinds import Conv, ConvTranspose, DepthwiseConv, SeparableConv

_WITH_CAUSAL = ("valid", "same", "causal")


class Conv1D(Conv):
    """A convolution of sequences, as `keras.layers.Conv1D`.

    `kernel` is (width, in_features / groups, filters), and `bias` is (filters,). With
    `padding="causal"`, each output sees only its own step and earlier ones.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Conv1D
    >>> layer = Conv1D(1, 1, 2, padding="causal", kernel_initializer="ones", rngs=nnx.Rngs(0))
    >>> layer(jnp.array([[[1.0], [2.0], [3.0]]])).ravel().tolist()
    [1.0, 3.0, 5.0]
    """

    _rank = 1
    _paddings = _WITH_CAUSAL


class Conv2D(Conv):
    """A convolution of images, as `keras.layers.Conv2D`.

    `kernel` is (height, width, in_features / groups, filters), and `bias` is (filters,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Conv2D
    >>> layer = Conv2D(3, 8, 3, strides=2, padding="same", rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((1, 9, 9, 3))).shape
    (1, 5, 5, 8)
    """


class Conv3D(Conv):
    """A convolution of volumes, as `keras.layers.Conv3D`.

    `kernel` is (depth, height, width, in_features / groups, filters), and `bias` is (filters,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Conv3D
    >>> layer = Conv3D(1, 4, 3, rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((1, 5, 5, 5, 1))).shape
    (1, 3, 3, 3, 4)
    """

    _rank = 3


class DepthwiseConv1D(DepthwiseConv):
    """`DepthwiseConv2D` for sequences, as `keras.layers.DepthwiseConv1D`.

    `kernel` is (width, in_features, depth_multiplier).
    """

    _rank = 1
    _paddings = _WITH_CAUSAL


class DepthwiseConv2D(DepthwiseConv):
    """A convolution of each channel apart, as `keras.layers.DepthwiseConv2D`.

    `kernel` is (height, width, in_features, depth_multiplier), and `bias` has an entry for each
    output channel. Output channel c · depth_multiplier + m comes from input channel c.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import DepthwiseConv2D
    >>> layer = DepthwiseConv2D(3, 3, depth_multiplier=2, rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((1, 5, 5, 3))).shape
    (1, 3, 3, 6)
    """


class SeparableConv1D(SeparableConv):
    """`SeparableConv2D` for sequences, as `keras.layers.SeparableConv1D`.

    Both kernels have a width and no height.
    """

    _rank = 1
    _paddings = _WITH_CAUSAL


class SeparableConv2D(SeparableConv):
    """A depthwise convolution and then a 1×1 one, as `keras.layers.SeparableConv2D`.

    `depthwise_kernel` is (height, width, in_features, depth_multiplier), `pointwise_kernel` is
    (1, 1, in_features · depth_multiplier, filters), and `bias` is (filters,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import SeparableConv2D
    >>> layer = SeparableConv2D(3, 8, 3, rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((1, 5, 5, 3))).shape
    (1, 3, 3, 8)
    """


class Conv1DTranspose(ConvTranspose):
    """`Conv2DTranspose` for sequences, as `keras.layers.Conv1DTranspose`.

    `kernel` is (width, filters, in_features).
    """

    _rank = 1


class Conv2DTranspose(ConvTranspose):
    """The transpose of a convolution of images, as `keras.layers.Conv2DTranspose`.

    `kernel` is (height, width, filters, in_features), and `bias` is (filters,). With stride s and
    a window that spans k, n rows become n · s for "same" padding and (n − 1) · s + max(k, s) for
    "valid". With `output_padding` p they become (n − 1) · s + p, plus k mod 2 or k respectively.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Conv2DTranspose
    >>> layer = Conv2DTranspose(8, 3, 3, strides=2, padding="same", rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((1, 4, 4, 8))).shape
    (1, 8, 8, 3)
    """


class Conv3DTranspose(ConvTranspose):
    """`Conv2DTranspose` for volumes, as `keras.layers.Conv3DTranspose`.

    `kernel` is (depth, height, width, filters, in_features).
    """

    _rank = 3
