"""Keras and TensorFlow models as NNX modules, NNX layers like Keras 3's, and a weight loader."""

from jgrads._src.arguments.public import claim as _claim
from jgrads._src.flax.activations import activation
from jgrads._src.flax.attention import AdditiveAttention, Attention, MultiHeadAttention
from jgrads._src.flax.augmentation import (
    RandomBrightness,
    RandomContrast,
    RandomFlip,
    RandomRotation,
    RandomTranslation,
    RandomZoom,
)
from jgrads._src.flax.convolution import (
    Conv1D,
    Conv1DTranspose,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
    DepthwiseConv1D,
    DepthwiseConv2D,
    SeparableConv1D,
    SeparableConv2D,
)
from jgrads._src.flax.cropping import RandomCrop, center_crop, smart_resize
from jgrads._src.flax.dense import Dense, EinsumDense
from jgrads._src.flax.elementwise import LayerScale, PReLU
from jgrads._src.flax.embedding import Embedding, EmbeddingBag
from jgrads._src.flax.noise import (
    AlphaDropout,
    GaussianDropout,
    GaussianNoise,
    InferenceOnly,
    StochasticDepth,
)
from jgrads._src.flax.normalization import BatchNormalization
from jgrads._src.flax.recurrent import (
    GRU,
    LSTM,
    Bidirectional,
    ConvLSTM1D,
    ConvLSTM2D,
    ConvLSTM3D,
    SimpleRNN,
)
from jgrads._src.flax.sample_norms import (
    GroupNormalization,
    LayerNormalization,
    Normalization,
    RMSNormalization,
)
from jgrads._src.flax.training import (
    L1L2,
    ActivityRegularization,
    AddLoss,
    Frozen,
    MinMaxNorm,
    apply_constraints,
    freeze,
    in_mode,
    regularization_loss,
    stepwise,
    unfreeze,
)
from jgrads._src.importer.keras_models import from_keras, to_keras
from jgrads._src.importer.module import ImportedModel, from_tensorflow
from jgrads._src.keras.models.module import KerasModel
from jgrads._src.keras.weights.loading import load_keras_weights
from jgrads._src.keras.weights.pairing import pair_keras_weights
from jgrads._src.keras.weights.sources import save_keras_weights

__all__ = [
    "GRU",
    "L1L2",
    "LSTM",
    "ActivityRegularization",
    "AddLoss",
    "AdditiveAttention",
    "AlphaDropout",
    "Attention",
    "BatchNormalization",
    "Bidirectional",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "ConvLSTM1D",
    "ConvLSTM2D",
    "ConvLSTM3D",
    "Dense",
    "DepthwiseConv1D",
    "DepthwiseConv2D",
    "EinsumDense",
    "Embedding",
    "EmbeddingBag",
    "Frozen",
    "GaussianDropout",
    "GaussianNoise",
    "GroupNormalization",
    "ImportedModel",
    "InferenceOnly",
    "KerasModel",
    "LayerNormalization",
    "LayerScale",
    "MinMaxNorm",
    "MultiHeadAttention",
    "Normalization",
    "PReLU",
    "RMSNormalization",
    "RandomBrightness",
    "RandomContrast",
    "RandomCrop",
    "RandomFlip",
    "RandomRotation",
    "RandomTranslation",
    "RandomZoom",
    "SeparableConv1D",
    "SeparableConv2D",
    "SimpleRNN",
    "StochasticDepth",
    "activation",
    "apply_constraints",
    "center_crop",
    "freeze",
    "from_keras",
    "from_tensorflow",
    "in_mode",
    "load_keras_weights",
    "pair_keras_weights",
    "regularization_loss",
    "save_keras_weights",
    "smart_resize",
    "stepwise",
    "to_keras",
    "unfreeze",
]
_claim(__name__)
