"""TensorFlow's ops, with the names, parameters and defaults of `tf.raw_ops`."""

from jgrads._src.ops.activations import Relu, Relu6, Relu6Grad, ReluGrad
from jgrads._src.ops.arithmetic import Add, AddV2, Mul
from jgrads._src.ops.avg_pool import AvgPool, AvgPool3D, AvgPool3DGrad, AvgPoolGrad
from jgrads._src.ops.batch_norm import (
    FusedBatchNorm,
    FusedBatchNormGrad,
    FusedBatchNormGradV2,
    FusedBatchNormGradV3,
    FusedBatchNormV2,
    FusedBatchNormV3,
)
from jgrads._src.ops.bias import BiasAdd
from jgrads._src.ops.convolution import (
    Conv2D,
    Conv2DBackpropFilter,
    Conv2DBackpropInput,
    Conv3D,
    Conv3DBackpropFilterV2,
    Conv3DBackpropInputV2,
    DepthwiseConv2dNative,
    DepthwiseConv2dNativeBackpropFilter,
    DepthwiseConv2dNativeBackpropInput,
)
from jgrads._src.ops.linalg import MatMul
from jgrads._src.ops.max_pool import (
    MaxPool,
    MaxPool3D,
    MaxPool3DGrad,
    MaxPool3DGradGrad,
    MaxPoolGrad,
    MaxPoolGradGrad,
    MaxPoolGradV2,
    MaxPoolV2,
    MaxPoolWithArgmax,
)
from jgrads._src.ops.reductions import Mean, Sum
from jgrads._src.ops.softmax import (
    LogSoftmax,
    Softmax,
    SoftmaxCrossEntropyWithLogits,
    SparseSoftmaxCrossEntropyWithLogits,
)

__all__ = [
    "Add",
    "AddV2",
    "AvgPool",
    "AvgPool3D",
    "AvgPool3DGrad",
    "AvgPoolGrad",
    "BiasAdd",
    "Conv2D",
    "Conv2DBackpropFilter",
    "Conv2DBackpropInput",
    "Conv3D",
    "Conv3DBackpropFilterV2",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
    "FusedBatchNorm",
    "FusedBatchNormGrad",
    "FusedBatchNormGradV2",
    "FusedBatchNormGradV3",
    "FusedBatchNormV2",
    "FusedBatchNormV3",
    "LogSoftmax",
    "MatMul",
    "MaxPool",
    "MaxPool3D",
    "MaxPool3DGrad",
    "MaxPool3DGradGrad",
    "MaxPoolGrad",
    "MaxPoolGradGrad",
    "MaxPoolGradV2",
    "MaxPoolV2",
    "MaxPoolWithArgmax",
    "Mean",
    "Mul",
    "Relu",
    "Relu6",
    "Relu6Grad",
    "ReluGrad",
    "Softmax",
    "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits",
    "Sum",
]
