"""An importer of TensorFlow models, NNX layers like Keras 3's, and a loader of Keras weights."""

from jgrads._src.flax.convolution import (
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    DepthwiseConv2D,
    SeparableConv2D,
)
from jgrads._src.flax.dense import Dense
from jgrads._src.flax.embedding import EmbeddingBag
from jgrads._src.flax.normalization import BatchNormalization
from jgrads._src.importer.module import ImportedModel, from_tensorflow
from jgrads._src.keras.weights.loading import load_keras_weights
from jgrads._src.keras.weights.pairing import pair_keras_weights
from jgrads._src.keras.weights.sources import save_keras_weights

__all__ = [
    "BatchNormalization",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Dense",
    "DepthwiseConv2D",
    "EmbeddingBag",
    "ImportedModel",
    "SeparableConv2D",
    "from_tensorflow",
    "load_keras_weights",
    "pair_keras_weights",
    "save_keras_weights",
]
