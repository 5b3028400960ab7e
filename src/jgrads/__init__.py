"""TensorFlow's ops and gradients as pure JAX functions.

Tensor code runs after `import jgrads as tf`. The top level, `raw_ops`, `nn`, `math`, `linalg`,
`image`, `signal`, `random`, `bitwise`, `nest`, `quantization` and `debugging` mirror their
namesakes in TensorFlow, and `testing` checks gradients and ports. The layers are imported apart,
as `jgrads.flax`.
"""

import builtins as _builtins
import typing as _typing

import jax as _jax

from jgrads import _moved as _moved
from jgrads import bitwise as bitwise
from jgrads import debugging as debugging
from jgrads import dtypes as dtypes
from jgrads import image as image
from jgrads import linalg as linalg
from jgrads import math as math
from jgrads import nest as nest
from jgrads import nn as nn
from jgrads import quantization as quantization
from jgrads import random as random
from jgrads import raw_ops as raw_ops
from jgrads import signal as signal
from jgrads import testing as testing
from jgrads import types as types
from jgrads._src.accelerate.accelerate import accelerate as accelerate
from jgrads._src.api.control.assertions import Assert as Assert
from jgrads._src.api.control.assertions import assert_equal as assert_equal
from jgrads._src.api.control.assertions import assert_greater as assert_greater
from jgrads._src.api.control.assertions import assert_less as assert_less
from jgrads._src.api.control.assertions import assert_rank as assert_rank
from jgrads._src.api.control.branches import case as case
from jgrads._src.api.control.branches import cond as cond
from jgrads._src.api.control.branches import switch_case as switch_case
from jgrads._src.api.control.gradients import custom_gradient as custom_gradient
from jgrads._src.api.control.gradients import grad_pass_through as grad_pass_through
from jgrads._src.api.control.gradients import recompute_grad as recompute_grad
from jgrads._src.api.control.maps import foldl as foldl
from jgrads._src.api.control.maps import foldr as foldr
from jgrads._src.api.control.maps import map_fn as map_fn
from jgrads._src.api.control.maps import scan as scan
from jgrads._src.api.control.maps import vectorized_map as vectorized_map
from jgrads._src.api.control.printing import print as print
from jgrads._src.api.control.scopes import control_dependencies as control_dependencies
from jgrads._src.api.control.scopes import executing_eagerly as executing_eagerly
from jgrads._src.api.control.scopes import group as group
from jgrads._src.api.control.scopes import inside_function as inside_function
from jgrads._src.api.control.scopes import name_scope as name_scope
from jgrads._src.api.control.scopes import no_op as no_op
from jgrads._src.api.control.scopes import tuple as tuple
from jgrads._src.api.control.tensor_array import TensorArray as TensorArray
from jgrads._src.api.control.while_loop import while_loop as while_loop
from jgrads._src.api.linalg.decompositions import eig as eig
from jgrads._src.api.linalg.decompositions import eigvals as eigvals
from jgrads._src.api.linalg.decompositions import matrix_square_root as matrix_square_root
from jgrads._src.api.linalg.diagonals import eye as eye
from jgrads._src.api.linalg.norms import norm as norm
from jgrads._src.api.linalg.products import einsum as einsum
from jgrads._src.api.linalg.products import matmul as matmul
from jgrads._src.api.linalg.products import tensordot as tensordot
from jgrads._src.api.math.arithmetic import truncatemod as truncatemod
from jgrads._src.api.nn.blocks import space_to_batch as space_to_batch
from jgrads._src.api.tensors.absent import missing_attribute as _missing_attribute
from jgrads._src.api.tensors.aliases import realdiv as realdiv
from jgrads._src.api.tensors.aliases import truncatediv as truncatediv
from jgrads._src.api.tensors.blocks import batch_to_space as batch_to_space
from jgrads._src.api.tensors.blocks import extract_volume_patches as extract_volume_patches
from jgrads._src.api.tensors.blocks import (
    required_space_to_batch_paddings as required_space_to_batch_paddings,
)
from jgrads._src.api.tensors.blocks import space_to_batch_nd as space_to_batch_nd
from jgrads._src.api.tensors.clipping import clip_by_global_norm as clip_by_global_norm
from jgrads._src.api.tensors.clipping import clip_by_norm as clip_by_norm
from jgrads._src.api.tensors.clipping import clip_by_value as clip_by_value
from jgrads._src.api.tensors.creation import constant as constant
from jgrads._src.api.tensors.creation import convert_to_tensor as convert_to_tensor
from jgrads._src.api.tensors.creation import linspace as linspace
from jgrads._src.api.tensors.creation import ones as ones
from jgrads._src.api.tensors.creation import ones_like as ones_like
from jgrads._src.api.tensors.creation import range as range
from jgrads._src.api.tensors.creation import zeros as zeros
from jgrads._src.api.tensors.creation import zeros_like as zeros_like
from jgrads._src.api.tensors.dtypes import DType as DType
from jgrads._src.api.tensors.dtypes import as_dtype as as_dtype
from jgrads._src.api.tensors.dtypes import bfloat16 as bfloat16
from jgrads._src.api.tensors.dtypes import bitcast as bitcast
from jgrads._src.api.tensors.dtypes import bool as bool
from jgrads._src.api.tensors.dtypes import cast as cast
from jgrads._src.api.tensors.dtypes import complex as complex
from jgrads._src.api.tensors.dtypes import complex64 as complex64
from jgrads._src.api.tensors.dtypes import complex128 as complex128
from jgrads._src.api.tensors.dtypes import double as double
from jgrads._src.api.tensors.dtypes import float16 as float16
from jgrads._src.api.tensors.dtypes import float32 as float32
from jgrads._src.api.tensors.dtypes import float64 as float64
from jgrads._src.api.tensors.dtypes import half as half
from jgrads._src.api.tensors.dtypes import int8 as int8
from jgrads._src.api.tensors.dtypes import int16 as int16
from jgrads._src.api.tensors.dtypes import int32 as int32
from jgrads._src.api.tensors.dtypes import int64 as int64
from jgrads._src.api.tensors.dtypes import saturate_cast as saturate_cast
from jgrads._src.api.tensors.dtypes import uint8 as uint8
from jgrads._src.api.tensors.dtypes import uint16 as uint16
from jgrads._src.api.tensors.dtypes import uint32 as uint32
from jgrads._src.api.tensors.dtypes import uint64 as uint64
from jgrads._src.api.tensors.encoding import histogram_fixed_width as histogram_fixed_width
from jgrads._src.api.tensors.encoding import (
    histogram_fixed_width_bins as histogram_fixed_width_bins,
)
from jgrads._src.api.tensors.encoding import one_hot as one_hot
from jgrads._src.api.tensors.encoding import sequence_mask as sequence_mask
from jgrads._src.api.tensors.guards import ensure_shape as ensure_shape
from jgrads._src.api.tensors.guards import guarantee_const as guarantee_const
from jgrads._src.api.tensors.guards import identity as identity
from jgrads._src.api.tensors.guards import identity_n as identity_n
from jgrads._src.api.tensors.guards import stop_gradient as stop_gradient
from jgrads._src.api.tensors.indexing import dynamic_partition as dynamic_partition
from jgrads._src.api.tensors.indexing import dynamic_stitch as dynamic_stitch
from jgrads._src.api.tensors.indexing import gather as gather
from jgrads._src.api.tensors.indexing import gather_nd as gather_nd
from jgrads._src.api.tensors.indexing import scatter_nd as scatter_nd
from jgrads._src.api.tensors.indexing import tensor_scatter_nd_add as tensor_scatter_nd_add
from jgrads._src.api.tensors.indexing import tensor_scatter_nd_max as tensor_scatter_nd_max
from jgrads._src.api.tensors.indexing import tensor_scatter_nd_min as tensor_scatter_nd_min
from jgrads._src.api.tensors.indexing import tensor_scatter_nd_sub as tensor_scatter_nd_sub
from jgrads._src.api.tensors.indexing import tensor_scatter_nd_update as tensor_scatter_nd_update
from jgrads._src.api.tensors.indexing import unravel_index as unravel_index
from jgrads._src.api.tensors.joining import concat as concat
from jgrads._src.api.tensors.joining import parallel_stack as parallel_stack
from jgrads._src.api.tensors.joining import split as split
from jgrads._src.api.tensors.joining import stack as stack
from jgrads._src.api.tensors.joining import unstack as unstack
from jgrads._src.api.tensors.selection import boolean_mask as boolean_mask
from jgrads._src.api.tensors.selection import unique as unique
from jgrads._src.api.tensors.selection import unique_with_counts as unique_with_counts
from jgrads._src.api.tensors.selection import where as where
from jgrads._src.api.tensors.shapes import get_static_value as get_static_value
from jgrads._src.api.tensors.shapes import is_symbolic_tensor as is_symbolic_tensor
from jgrads._src.api.tensors.shapes import is_tensor as is_tensor
from jgrads._src.api.tensors.shapes import rank as rank
from jgrads._src.api.tensors.shapes import shape as shape
from jgrads._src.api.tensors.shapes import shape_n as shape_n
from jgrads._src.api.tensors.shapes import size as size
from jgrads._src.api.tensors.shaping import broadcast_dynamic_shape as broadcast_dynamic_shape
from jgrads._src.api.tensors.shaping import broadcast_to as broadcast_to
from jgrads._src.api.tensors.shaping import expand_dims as expand_dims
from jgrads._src.api.tensors.shaping import fill as fill
from jgrads._src.api.tensors.shaping import meshgrid as meshgrid
from jgrads._src.api.tensors.shaping import repeat as repeat
from jgrads._src.api.tensors.shaping import reshape as reshape
from jgrads._src.api.tensors.shaping import reverse as reverse
from jgrads._src.api.tensors.shaping import reverse_sequence as reverse_sequence
from jgrads._src.api.tensors.shaping import roll as roll
from jgrads._src.api.tensors.shaping import squeeze as squeeze
from jgrads._src.api.tensors.shaping import tile as tile
from jgrads._src.api.tensors.shaping import transpose as transpose
from jgrads._src.api.tensors.slicing import pad as pad
from jgrads._src.api.tensors.slicing import slice as slice
from jgrads._src.api.tensors.slicing import strided_slice as strided_slice
from jgrads._src.api.tensors.sorting import argsort as argsort
from jgrads._src.api.tensors.sorting import searchsorted as searchsorted
from jgrads._src.api.tensors.sorting import sort as sort
from jgrads._src.api.tensors.specs import TensorSpec as TensorSpec
from jgrads._src.api.tensors.specs import broadcast_static_shape as broadcast_static_shape
from jgrads._src.arguments.checks import traced_checks as traced_checks
from jgrads._src.arguments.cpu_kernels import cpu_kernels as cpu_kernels
from jgrads._src.arguments.public import claim as _claim
from jgrads._src.arguments.tensor_shape import TensorShape as TensorShape
from jgrads._src.autodiff.forward_mode import jacfwd as jacfwd
from jgrads._src.autodiff.forward_mode import jvp as jvp
from jgrads.math import abs as abs
from jgrads.math import acos as acos
from jgrads.math import acosh as acosh
from jgrads.math import add as add
from jgrads.math import add_n as add_n
from jgrads.math import argmax as argmax
from jgrads.math import argmin as argmin
from jgrads.math import asin as asin
from jgrads.math import asinh as asinh
from jgrads.math import atan as atan
from jgrads.math import atan2 as atan2
from jgrads.math import atanh as atanh
from jgrads.math import cos as cos
from jgrads.math import cosh as cosh
from jgrads.math import cumsum as cumsum
from jgrads.math import divide as divide
from jgrads.math import equal as equal
from jgrads.math import exp as exp
from jgrads.math import floor as floor
from jgrads.math import greater as greater
from jgrads.math import greater_equal as greater_equal
from jgrads.math import less as less
from jgrads.math import less_equal as less_equal
from jgrads.math import logical_and as logical_and
from jgrads.math import logical_not as logical_not
from jgrads.math import logical_or as logical_or
from jgrads.math import maximum as maximum
from jgrads.math import minimum as minimum
from jgrads.math import multiply as multiply
from jgrads.math import negative as negative
from jgrads.math import not_equal as not_equal
from jgrads.math import pow as pow
from jgrads.math import reduce_all as reduce_all
from jgrads.math import reduce_any as reduce_any
from jgrads.math import reduce_logsumexp as reduce_logsumexp
from jgrads.math import reduce_max as reduce_max
from jgrads.math import reduce_mean as reduce_mean
from jgrads.math import reduce_min as reduce_min
from jgrads.math import reduce_prod as reduce_prod
from jgrads.math import reduce_sum as reduce_sum
from jgrads.math import round as round
from jgrads.math import scalar_mul as scalar_mul
from jgrads.math import sigmoid as sigmoid
from jgrads.math import sign as sign
from jgrads.math import sin as sin
from jgrads.math import sinh as sinh
from jgrads.math import sqrt as sqrt
from jgrads.math import square as square
from jgrads.math import subtract as subtract
from jgrads.math import tan as tan
from jgrads.math import tanh as tanh
from jgrads.math import truediv as truediv

Tensor = _jax.Array
newaxis = None
if not _typing.TYPE_CHECKING:  # a checker would take any name for valid
    __getattr__ = _missing_attribute

# `from jgrads import *` leaves Python's own `abs`, `range`, `random` and the like in place.
_PYTHONS = {*dir(_builtins), "random", "types"}
__all__ = [name for name in dir() if not name.startswith("_") and name not in _PYTHONS]
__version__ = "0.2.0"
_claim(__name__)
