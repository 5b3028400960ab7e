"""The gradient ops that a `tf.GradientTape` leaves in a graph. Each is its raw op's pullback.

So they depart from TensorFlow where the raw op's gradient does, and can be differentiated again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import FLOAT, INTEGER, Tensor, broadcastable, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops import fractional_pool, max_pool, quantization, resize, segments
from jgrads._src.ops.dilation import Dilation2D
from jgrads._src.ops.lrn import LRN
from jgrads._src.ops.special_gamma import Igamma, gamma_sample_slope
from jgrads._src.ops.warp import CropAndResize

Array = jax.Array
Function = Callable[..., Array]


def _pulled(function: Function, g: Tensor, *inputs: Tensor) -> tuple[Array, ...]:
    """The gradients of `inputs`, from the gradient `g` of `function`'s output."""
    y, pullback = jax.vjp(function, *map(jnp.asarray, inputs))
    (g,) = operands(FLOAT, gradient=g)
    checks.shape("gradient", g, y.shape, "that of the op's output")
    return pullback(g.astype(y.dtype))


def _transposed(function: Function, g: Tensor, shape: Any, dtype: DTypeLike | None = None) -> Array:
    """The gradient of the input of a linear `function`, of which only the shape is known."""
    dtype = dtypes.attribute("T", dtype or jnp.result_type(g), FLOAT)
    return _pulled(function, g, jnp.zeros(checks.integers("shape", shape, least=0), dtype))[0]


def _register_resize(op: Function) -> None:
    @composed(f"{op.__name__}Grad")
    def adapter(
        grads: Tensor,
        original_image: Tensor,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> Array:
        attributes = np.shape(grads)[1:3], align_corners, half_pixel_centers
        return _pulled(lambda x: op(x, *attributes), grads, original_image)[0]


_register_resize(resize.ResizeBilinear)
_register_resize(resize.ResizeBicubic)


@composed()
def ResizeNearestNeighborGrad(
    grads: Tensor, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    batch, *new, channels = np.shape(grads)
    shape = (batch, *checks.integers("size", size, 2), channels)
    attributes = new, align_corners, half_pixel_centers
    return _transposed(lambda x: resize.ResizeNearestNeighbor(x, *attributes), grads, shape)


@composed()
def ScaleAndTranslateGrad(
    grads: Tensor,
    original_image: Tensor,
    scale: Tensor,
    translation: Tensor,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    others = np.shape(grads)[1:3], scale, translation, kernel_type, antialias
    return _pulled(lambda x: resize.ScaleAndTranslate(x, *others), grads, original_image)[0]


@composed()
def CropAndResizeGradImage(
    grads: Tensor,
    boxes: Tensor,
    box_ind: Tensor,
    image_size: Ints,
    T: DTypeLike,
    method: str = "bilinear",
) -> Array:
    others = boxes, box_ind, np.shape(grads)[1:3], method
    return _transposed(lambda x: CropAndResize(x, *others), grads, image_size, T)


@composed()
def CropAndResizeGradBoxes(
    grads: Tensor, image: Tensor, boxes: Tensor, box_ind: Tensor, method: str = "bilinear"
) -> Array:
    size = np.shape(grads)[1:3]
    return _pulled(lambda b: CropAndResize(image, b, box_ind, size, method), grads, boxes)[0]


@composed()
def LRNGrad(
    input_grads: Tensor,
    input_image: Tensor,
    output_image: Tensor,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
) -> Array:
    return _pulled(lambda x: LRN(x, depth_radius, bias, alpha, beta), input_grads, input_image)[0]


@composed()
def Dilation2DBackpropInput(
    input: Tensor, filter: Tensor, out_backprop: Tensor, strides: Ints, rates: Ints, padding: str
) -> Array:
    return _pulled(lambda x: Dilation2D(x, filter, strides, rates, padding), out_backprop, input)[0]


@composed()
def Dilation2DBackpropFilter(
    input: Tensor, filter: Tensor, out_backprop: Tensor, strides: Ints, rates: Ints, padding: str
) -> Array:
    return _pulled(lambda w: Dilation2D(input, w, strides, rates, padding), out_backprop, filter)[0]


@composed()
def MaxPoolGradWithArgmax(
    input: Tensor,
    grad: Tensor,
    argmax: Tensor,
    ksize: Ints,
    strides: Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> Array:
    return _pulled(lambda x: max_pool.MaxPool(x, ksize, strides, padding), grad, input)[0]


@composed()
def MaxPoolGradGradWithArgmax(
    input: Tensor,
    grad: Tensor,
    argmax: Tensor,
    ksize: Ints,
    strides: Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> Array:
    pooled = max_pool.MaxPool(input, ksize, strides, padding)
    return max_pool.MaxPoolGradGrad(input, pooled, grad, ksize, strides, padding)


composed("MaxPoolGradGradV2")(max_pool.MaxPoolGradGrad)


def _on_grid(
    core: Callable[..., Any], rows: Tensor, columns: Tensor, overlapping: bool
) -> Function:
    bounds = operands(INTEGER, row_pooling_sequence=rows, col_pooling_sequence=columns)
    grid = [v.astype(np.int32) for v in bounds]
    return lambda x: jax.tree.leaves(core(x, *grid, overlapping=overlapping))[0]


@composed()
def FractionalMaxPoolGrad(
    orig_input: Tensor,
    orig_output: Tensor,
    out_backprop: Tensor,
    row_pooling_sequence: Tensor,
    col_pooling_sequence: Tensor,
    overlapping: bool = False,
) -> Array:
    grid = row_pooling_sequence, col_pooling_sequence, overlapping
    return _pulled(_on_grid(fractional_pool.maximum, *grid), out_backprop, orig_input)[0]


@composed()
def FractionalAvgPoolGrad(
    orig_input_tensor_shape: Ints,
    out_backprop: Tensor,
    row_pooling_sequence: Tensor,
    col_pooling_sequence: Tensor,
    overlapping: bool = False,
) -> Array:
    pool = _on_grid(
        fractional_pool.average, row_pooling_sequence, col_pooling_sequence, overlapping
    )
    return _transposed(pool, out_backprop, orig_input_tensor_shape)


class SparseRows(NamedTuple):
    output: Array
    sorted_unique_indices: Tensor


def _register_sparse_segment(op: Function) -> None:
    @composed(f"{op.__name__}Grad")
    def dense(grad: Tensor, indices: Tensor, segment_ids: Tensor, output_dim0: Ints) -> Array:
        count, *row = np.shape(grad)
        reduce = partial(op, indices=indices, segment_ids=segment_ids, num_segments=count)
        return _transposed(reduce, grad, [checks.integer("output_dim0", output_dim0), *row])

    @composed(f"{op.__name__}GradV2")
    def sparse(
        grad: Tensor, indices: Tensor, segment_ids: Tensor, dense_output_dim0: Ints
    ) -> SparseRows:
        used, places = np.unique(*known(indices), return_inverse=True)
        return SparseRows(dense(grad, places, segment_ids, used.size), used)


for _op in (segments.SparseSegmentSum, segments.SparseSegmentMean, segments.SparseSegmentSqrtN):
    _register_sparse_segment(_op)


@composed()
def FakeQuantWithMinMaxArgsGradient(
    gradients: Tensor,
    inputs: Tensor,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    others = min, max, num_bits, narrow_range
    return _pulled(lambda x: quantization.FakeQuantWithMinMaxArgs(x, *others), gradients, inputs)[0]


class FakeQuantGradients(NamedTuple):
    backprops_wrt_input: Array
    backprop_wrt_min: Array
    backprop_wrt_max: Array


def _register_fake_quant(op: Function) -> None:
    @composed(f"{op.__name__}Gradient")
    def adapter(
        gradients: Tensor,
        inputs: Tensor,
        min: Tensor,
        max: Tensor,
        num_bits: int = 8,
        narrow_range: bool = False,
    ) -> FakeQuantGradients:
        quantize = partial(op, num_bits=num_bits, narrow_range=narrow_range)
        return FakeQuantGradients(*_pulled(quantize, gradients, inputs, min, max))


_register_fake_quant(quantization.FakeQuantWithMinMaxVars)
_register_fake_quant(quantization.FakeQuantWithMinMaxVarsPerChannel)


class RangeGradients(NamedTuple):
    input_backprop: Array
    input_min_backprop: Array
    input_max_backprop: Array


@composed()
def QuantizeAndDequantizeV4Grad(
    gradients: Tensor, input: Tensor, input_min: Tensor, input_max: Tensor, axis: int = -1
) -> RangeGradients:
    quantize = partial(quantization.QuantizeAndDequantizeV4, range_given=True, axis=axis)
    return RangeGradients(*_pulled(quantize, gradients, input, input_min, input_max))


def _igamma_slopes(**inputs: Tensor) -> tuple[Array, ...]:
    a, x = jnp.broadcast_arrays(*dtypes.broadcastable(FLOAT, **inputs))
    return _pulled(Igamma, jnp.ones_like(a), a, x)


@composed()
def IgammaGradA(a: Tensor, x: Tensor) -> Array:
    return _igamma_slopes(a=a, x=x)[0]


@composed()
def RandomGammaGrad(alpha: Tensor, sample: Tensor) -> Array:
    """How a sample moves with `alpha` while its quantile, Igamma(alpha, sample), stays."""
    return gamma_sample_slope(
        *jnp.broadcast_arrays(*broadcastable(FLOAT, alpha=alpha, sample=sample))
    )
