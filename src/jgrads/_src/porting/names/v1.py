"""The names of `tf.compat.v1` that differ from TensorFlow 2's. Any other means the same in both.

The tests hold these rows, and that rule, to TensorFlow's own signatures.
"""

from jgrads._src.porting.names.tables import table

_MOVED = """
accumulate_n angle betainc ceil conj cumprod digamma erf erfc expm1 floordiv floormod igamma igammac
    imag invert_permutation is_finite is_inf is_nan is_non_decreasing is_strictly_increasing lbeta
    lgamma log log1p log_sigmoid logical_xor mod polygamma real reciprocal rint rsqrt segment_max
    segment_mean segment_min segment_prod segment_sum squared_difference unsorted_segment_max
    unsorted_segment_mean unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n
    unsorted_segment_sum zeta debugging.is_finite debugging.is_inf debugging.is_nan
    debugging.is_non_decreasing debugging.is_strictly_increasing > math.*
cholesky cholesky_solve cross global_norm matrix_transpose qr svd trace > linalg.*
fft fft2d fft3d ifft ifft2d ifft3d > signal.*
fake_quant_with_min_max_args fake_quant_with_min_max_vars fake_quant_with_min_max_vars_per_channel
    > quantization.*
check_numerics assert_integer assert_type assert_proper_iterable assert_same_float_dtype
    is_numeric_tensor > debugging.*
manip.reshape manip.reverse manip.roll manip.scatter_nd manip.space_to_batch_nd manip.tile > *
spectral > signal
diag > linalg.tensor_diag
diag_part > linalg.tensor_diag_part
div_no_nan > math.divide_no_nan
floor_div > math.floordiv
lin_space > linspace
linalg.transpose > linalg.matrix_transpose
matrix_band_part > linalg.band_part
matrix_determinant > linalg.det
matrix_diag > linalg.diag
matrix_diag_part > linalg.diag_part
matrix_inverse > linalg.inv
matrix_set_diag > linalg.set_diag
matrix_solve > linalg.solve
matrix_solve_ls > linalg.lstsq
matrix_triangular_solve > linalg.triangular_solve
random_crop > image.random_crop
reverse_v2 > reverse
self_adjoint_eig > linalg.eigh
self_adjoint_eigvals > linalg.eigvalsh
tensor_scatter_add > tensor_scatter_nd_add
tensor_scatter_sub > tensor_scatter_nd_sub
tensor_scatter_update > tensor_scatter_nd_update
where_v2 > where
batch_to_space_nd manip.batch_to_space_nd > batch_to_space
nn.avg_pool_v2 > nn.avg_pool
nn.max_pool_v2 > nn.max_pool
nn.depthwise_conv2d_native > raw_ops.DepthwiseConv2dNative
image.resize_image_with_crop_or_pad > image.resize_with_crop_or_pad
image.transpose_image > image.transpose
image.resize_bilinear > raw_ops.ResizeBilinear: images size align_corners name half_pixel_centers
image.resize_bicubic > raw_ops.ResizeBicubic: images size align_corners name half_pixel_centers
image.resize_nearest_neighbor > raw_ops.ResizeNearestNeighbor: images size align_corners name
    half_pixel_centers
enable_eager_execution > no_op: -config -device_policy -execution_mode
enable_v2_behavior enable_v2_tensorshape enable_control_flow_v2
    enable_tensor_equality enable_resource_variables > no_op
"""

_TENSORS = """
argmax argmin math.argmax math.argmin: input axis name dimension=axis output_type
arg_max > argmax: input dimension=axis output_type name
arg_min > argmin: input dimension=axis output_type name
boolean_mask: tensor mask name axis
constant: value dtype shape name -verify_shape
convert_to_tensor: value dtype name preferred_dtype=dtype_hint dtype_hint
convert_to_tensor_or_sparse_tensor convert_to_tensor_or_indexed_slices > convert_to_tensor:
    value dtype name
expand_dims: input axis name dim=axis
gather: params indices validate_indices name axis batch_dims
gather_nd manip.gather_nd > gather_nd: params indices name batch_dims bad_indices_policy
norm linalg.norm: tensor ord axis keepdims name keep_dims=keepdims
ones_like zeros_like: tensor=input dtype name -optimize
pad: tensor paddings mode name constant_values
reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_sum
    math.reduce_all math.reduce_any math.reduce_logsumexp math.reduce_max math.reduce_mean
    math.reduce_min math.reduce_prod math.reduce_sum:
    input_tensor axis keepdims name reduction_indices=axis keep_dims=keepdims
reverse_sequence: input seq_lengths seq_axis batch_axis name seq_dim=seq_axis batch_dim=batch_axis
shape size: input name out_type
squeeze: input axis name squeeze_dims=axis
transpose: a perm name conjugate
bincount math.bincount > math.bincount: arr weights minlength maxlength dtype
confusion_matrix math.confusion_matrix > math.confusion_matrix:
    labels predictions num_classes dtype name weights
count_nonzero math.count_nonzero > math.count_nonzero:
    input_tensor=input axis keepdims dtype name reduction_indices=axis keep_dims=keepdims input
to_bfloat16 > cast: x name +dtype=tf.bfloat16
to_complex64 > cast: x name +dtype=tf.complex64
to_complex128 > cast: x name +dtype=tf.complex128
to_double > cast: x name +dtype=tf.float64
to_float > cast: x name +dtype=tf.float32
to_int32 > cast: x name +dtype=tf.int32
to_int64 > cast: x name +dtype=tf.int64
"""

_COMPARISONS = "equal none_equal less less_equal greater greater_equal"
_SIGNS = "positive negative non_positive non_negative"
_ASSERTIONS = "".join(
    f"assert_{name} debugging.assert_{name} > debugging.*: {first} -data -summarize message name\n"
    for names, first in [
        (_COMPARISONS, "x y"),
        (_SIGNS, "x"),
        ("near", "x y rtol atol"),
        ("rank rank_at_least", "x rank"),
        ("rank_in", "x ranks"),
    ]
    for name in names.split()
)

_NETWORKS = """
assert_scalar debugging.assert_scalar > debugging.*: tensor name message
verify_tensor_all_finite debugging.assert_all_finite > debugging.assert_all_finite:
    t=x msg=message name x message
math.in_top_k nn.in_top_k: predictions targets k name
math.softmax math.log_softmax nn.softmax nn.log_softmax: logits axis name dim=axis
nn.avg_pool nn.avg_pool2d > nn.avg_pool2d: value=input ksize strides padding data_format name input
nn.max_pool > nn.max_pool2d: value=input ksize strides padding data_format name input
nn.max_pool_with_argmax: input ksize strides padding data_format Targmax=output_dtype name
    output_dtype include_batch_in_index
nn.batch_norm_with_global_normalization: t=input m=mean v=variance beta gamma variance_epsilon
    scale_after_normalization name input mean variance
nn.conv1d: value=input filters stride padding -use_cudnn_on_gpu data_format name input dilations
nn.conv2d: input filter=filters strides padding -use_cudnn_on_gpu data_format dilations name filters
nn.conv3d: input filter=filters strides padding data_format dilations name filters
nn.conv2d_transpose nn.conv3d_transpose: value=input filter=filters output_shape strides padding
    data_format name input filters dilations
nn.convolution: input filter=filters padding strides dilation_rate=dilations name data_format
    filters dilations
nn.crelu: features name axis
nn.depth_to_space nn.space_to_depth depth_to_space space_to_depth > nn.*:
    input block_size name data_format
nn.depthwise_conv2d: input filter strides padding rate=dilations name data_format dilations
nn.separable_conv2d: input depthwise_filter pointwise_filter strides padding rate=dilations name
    data_format dilations
nn.dilation2d: input filter=filters strides rates=dilations padding name filters dilations
    +data_format="NHWC"
nn.erosion2d: value kernel=filters strides rates=dilations padding name +data_format="NHWC"
nn.embedding_lookup: params ids partition_strategy name -validate_indices max_norm
nn.moments: x axes shift name keep_dims=keepdims keepdims
nn.sufficient_statistics: x axes shift keep_dims=keepdims name keepdims
nn.weighted_moments: x axes frequency_weights name keep_dims=keepdims keepdims
nn.pool: input window_shape pooling_type padding dilation_rate=dilations strides name data_format
    dilations
nn.softmax_cross_entropy_with_logits_v2 > nn.softmax_cross_entropy_with_logits:
    labels logits axis name dim=axis
nn.sparse_softmax_cross_entropy_with_logits: labels logits name
nn.weighted_cross_entropy_with_logits: labels logits pos_weight name targets=labels
image.crop_and_resize: image boxes box_ind=box_indices crop_size method extrapolation_value name
    box_indices
extract_image_patches image.extract_image_patches > image.extract_patches:
    images ksizes=sizes strides rates padding name sizes
"""

_OTHER_MEANINGS = """
where > porting.where_v1
div > porting.div_v1
Dimension > porting.dimension
dimension_value dimension_at_index > porting.*
cond > porting.cond_v1: pred true_fn false_fn strict name fn1=true_fn fn2=false_fn
while_loop > porting.while_loop_v1: cond body loop_vars shape_invariants parallel_iterations
    back_prop swap_memory name maximum_iterations return_same_structure
nn.softmax_cross_entropy_with_logits > porting.softmax_cross_entropy_v1:
    labels logits dim=axis name axis
image.resize image.resize_images > porting.resize_v1
image.ResizeMethod > porting.ResizeMethodV1
executing_eagerly_outside_functions > porting.is_version_2
losses.Reduction > porting.ReductionV1
losses.compute_weighted_loss > porting.*_v1: losses weights -scope -loss_collection reduction
losses.mean_squared_error > porting.*_v1: labels predictions weights -scope -loss_collection
    reduction
losses.huber_loss > porting.*_v1: labels predictions weights delta -scope -loss_collection reduction
losses.absolute_difference > porting.*_v1: labels predictions weights -scope -loss_collection
    reduction
losses.log_loss > porting.*_v1: labels predictions weights epsilon -scope -loss_collection reduction
losses.hinge_loss > porting.*_v1: labels logits weights -scope -loss_collection reduction
losses.sigmoid_cross_entropy > porting.sigmoid_loss_v1: multi_class_labels logits weights
    label_smoothing -scope -loss_collection reduction
losses.softmax_cross_entropy > porting.softmax_loss_v1: onehot_labels logits weights label_smoothing
    -scope -loss_collection reduction
losses.add_loss > no_op: -loss -loss_collection
name_scope: name default_name -values
"""

ROWS = table(_MOVED + _TENSORS + _ASSERTIONS + _NETWORKS + _OTHER_MEANINGS)

# jgrads has these names with TensorFlow 2's meaning, which no change of arguments turns into v1's.
_OTHERWISE = {
    "image.resize_image_with_pad": (
        "Version 1 samples at other points than version 2. Use `porting.resize_v1` and `pad`"
    ),
    "nn.dropout": "Use `nn.dropout` with a `key=`, and with `rate = 1 - keep_prob`",
    "batch_to_space space_to_batch nn.space_to_batch nn.ctc_loss nn.fractional_avg_pool "
    "nn.fractional_max_pool nn.ctc_beam_search_decoder nn.nce_loss nn.sampled_softmax_loss "
    "image.extract_glimpse tuple": (
        "The function of this name in jgrads has TensorFlow 2's arguments and defaults"
    ),
}
OTHERWISE = {name: advice for names, advice in _OTHERWISE.items() for name in names.split()}

# Private modules whose functions are those of `tf.compat.v1`, and their namespace there.
_INTERNALS = {
    "": "framework.constant_op framework.dtypes framework.ops framework.tensor "
    "framework.tensor_shape framework.tensor_spec ops.array_ops ops.array_ops_stack ops.check_ops "
    "ops.clip_ops ops.control_flow_assert ops.control_flow_ops ops.linalg_ops "
    "ops.math_ops ops.sort_ops ops.special_math_ops",
    "nn.": "ops.nn ops.nn_impl ops.nn_ops",
    "nest.": "util.nest",
}
INTERNALS = {name: public for public, names in _INTERNALS.items() for name in names.split()}
UNLIKE_INTERNALS = ("bincount", "mod", "nn.max_pool_with_argmax")  # these are the raw ops there
