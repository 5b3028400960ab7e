"""What `python -m jgrads port` writes calls to, where no one name of jgrads keeps the meaning."""

from jgrads._src.arguments.public import claim as _claim
from jgrads._src.porting.runtime.compiling import device as device
from jgrads._src.porting.runtime.compiling import function as function
from jgrads._src.porting.runtime.compiling import own_copy as own_copy
from jgrads._src.porting.runtime.declaring import Gauge as Gauge
from jgrads._src.porting.runtime.declaring import Module as Module
from jgrads._src.porting.runtime.declaring import no_summary as no_summary
from jgrads._src.porting.runtime.declaring import unchanged as unchanged
from jgrads._src.porting.runtime.keras_backend import batch_dot as batch_dot
from jgrads._src.porting.runtime.keras_backend import batch_flatten as batch_flatten
from jgrads._src.porting.runtime.keras_backend import binary_crossentropy as binary_crossentropy
from jgrads._src.porting.runtime.keras_backend import clipped_sqrt as clipped_sqrt
from jgrads._src.porting.runtime.keras_backend import keras_on_jax as keras_on_jax
from jgrads._src.porting.runtime.keras_backend import switch as switch
from jgrads._src.porting.runtime.keras_backend import warn_of as warn_of
from jgrads._src.porting.runtime.members import AnyTensor as AnyTensor
from jgrads._src.porting.runtime.members import absolute as absolute
from jgrads._src.porting.runtime.members import dtype as dtype
from jgrads._src.porting.runtime.members import get_shape as get_shape
from jgrads._src.porting.runtime.members import item as item
from jgrads._src.porting.runtime.members import numpy as numpy
from jgrads._src.porting.runtime.members import set_shape as set_shape
from jgrads._src.porting.runtime.members import shape as shape
from jgrads._src.porting.runtime.replicas import ReduceOp as ReduceOp
from jgrads._src.porting.runtime.replicas import get_replica_context as get_replica_context
from jgrads._src.porting.runtime.replicas import get_strategy as get_strategy
from jgrads._src.porting.runtime.replicas import has_strategy as has_strategy
from jgrads._src.porting.runtime.stand_ins import unported as unported
from jgrads._src.porting.runtime.v1 import ResizeMethodV1 as ResizeMethodV1
from jgrads._src.porting.runtime.v1 import cond_v1 as cond_v1
from jgrads._src.porting.runtime.v1 import dimension as dimension
from jgrads._src.porting.runtime.v1 import dimension_at_index as dimension_at_index
from jgrads._src.porting.runtime.v1 import dimension_value as dimension_value
from jgrads._src.porting.runtime.v1 import div_v1 as div_v1
from jgrads._src.porting.runtime.v1 import is_version_2 as is_version_2
from jgrads._src.porting.runtime.v1 import resize_v1 as resize_v1
from jgrads._src.porting.runtime.v1 import softmax_cross_entropy_v1 as softmax_cross_entropy_v1
from jgrads._src.porting.runtime.v1 import where_v1 as where_v1
from jgrads._src.porting.runtime.v1 import while_loop_v1 as while_loop_v1
from jgrads._src.porting.runtime.v1_losses import ReductionV1 as ReductionV1
from jgrads._src.porting.runtime.v1_losses import absolute_difference_v1 as absolute_difference_v1
from jgrads._src.porting.runtime.v1_losses import (
    compute_weighted_loss_v1 as compute_weighted_loss_v1,
)
from jgrads._src.porting.runtime.v1_losses import hinge_loss_v1 as hinge_loss_v1
from jgrads._src.porting.runtime.v1_losses import huber_loss_v1 as huber_loss_v1
from jgrads._src.porting.runtime.v1_losses import log_loss_v1 as log_loss_v1
from jgrads._src.porting.runtime.v1_losses import mean_squared_error_v1 as mean_squared_error_v1
from jgrads._src.porting.runtime.v1_losses import sigmoid_loss_v1 as sigmoid_loss_v1
from jgrads._src.porting.runtime.v1_losses import softmax_loss_v1 as softmax_loss_v1

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
