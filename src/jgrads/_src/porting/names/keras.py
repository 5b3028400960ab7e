"""The names of `tf.keras` that Keras 3 does not have, or has elsewhere."""

from jgrads._src.porting.names.tables import table

# Paths under `tf` that stand for paths under `keras`.
FROM_TENSORFLOW = table("""
keras python.keras compat.v1.keras > keras
initializers losses metrics optimizers > keras.*
constant_initializer > keras.initializers.Constant
ones_initializer > keras.initializers.Ones
zeros_initializer > keras.initializers.Zeros
random_normal_initializer > keras.initializers.RandomNormal
random_uniform_initializer > keras.initializers.RandomUniform
""")

_LOSSES = {
    "kl_divergence": "KLD kld kullback_leibler_divergence",
    "log_cosh": "logcosh",
    "mean_absolute_error": "MAE mae",
    "mean_absolute_percentage_error": "MAPE mape",
    "mean_squared_error": "MSE mse",
    "mean_squared_logarithmic_error": "MSLE msle",
}
_ABBREVIATIONS = "".join(
    f"losses.{short} metrics.{short} > keras.losses.{name}\n"
    for name, shorts in _LOSSES.items()
    for short in shorts.split()
)

_BACKEND = """
abs cos exp round sigmoid sign sin square tanh equal not_equal greater greater_equal less less_equal
    maximum minimum cast > jgrads.*
log > jgrads.math.log
pow > jgrads.pow: x a=y
sqrt > jgrads.porting.clipped_sqrt
clip > jgrads.clip_by_value: x=t min_value=clip_value_min max_value=clip_value_max
sum > jgrads.reduce_sum: x=input_tensor axis keepdims
prod > jgrads.reduce_prod: x=input_tensor axis keepdims
max > jgrads.reduce_max: x=input_tensor axis keepdims
min > jgrads.reduce_min: x=input_tensor axis keepdims
mean std var all any > keras.ops.*
argmax argmin > jgrads.*: x=input axis +axis=-1
cumsum > jgrads.cumsum
cumprod > jgrads.math.cumprod
ones_like zeros_like > jgrads.*: x=input dtype name
shape > jgrads.shape: x=input
int_shape > keras.ops.shape
ndim dtype > keras.ops.*
eval get_value > keras.ops.convert_to_numpy
constant > jgrads.constant: value dtype shape name +dtype=keras.backend.floatx()
cast_to_floatx > jgrads.cast: x +dtype=keras.backend.floatx()
dot > keras.ops.dot: x=x1 y=x2
batch_dot batch_flatten switch > jgrads.porting.*
conv1d conv2d conv3d > keras.ops.conv: x=inputs kernel strides padding data_format dilation_rate
arange > jgrads.range: start stop=limit step=delta dtype +dtype="int32"
reverse > keras.ops.flip: x axes=axis
elu > keras.ops.elu
in_top_k > jgrads.math.in_top_k: predictions targets k
flatten > keras.ops.ravel
reshape > jgrads.reshape: x=tensor shape
expand_dims > jgrads.expand_dims: x=input axis +axis=-1
squeeze > jgrads.squeeze: x=input axis
transpose > jgrads.transpose: x=a
permute_dimensions > jgrads.transpose: x=a pattern=perm
concatenate > jgrads.concat: tensors=values axis +axis=-1
stack > jgrads.stack: x=values axis
repeat_elements > jgrads.repeat: x=input rep=repeats axis
gather > jgrads.gather: reference=params indices
one_hot > jgrads.one_hot: indices num_classes=depth
stop_gradient > jgrads.stop_gradient: variables=input
name_scope > jgrads.name_scope
softmax > jgrads.nn.softmax: x=logits axis
softplus softsign > jgrads.nn.*: x=features
relu > keras.activations.relu: x alpha=negative_slope max_value threshold
l2_normalize > jgrads.math.l2_normalize
binary_crossentropy > jgrads.porting.binary_crossentropy: target output from_logits
    +epsilon=keras.backend.epsilon()
categorical_crossentropy sparse_categorical_crossentropy > keras.ops.*
"""

BACKEND = {f"backend.{name}": row for name, row in table(_BACKEND).items()}

ROWS = (
    BACKEND
    | table(_ABBREVIATIONS)
    | table("layers.experimental.preprocessing > keras.layers")
    | table("backend_config > keras.backend")
    | table("utils.generic_utils.register_keras_serializable > keras.utils.*")
    | table("optimizers.experimental > keras.optimizers")
)

# Keras 3 takes a reduction as a string, and has no "auto", which meant the mean.
CONSTANTS = {
    f"losses.Reduction.{name}": name.lower() for name in ("NONE", "SUM", "SUM_OVER_BATCH_SIZE")
} | {"losses.Reduction.AUTO": "sum_over_batch_size"}
