"""A few calls of each adapter that is not random."""

from functools import partial

import numpy as np
from tensorflow.python.eager import context, execute

from tests.api.raw.support import Static, call, i64
from tests.support.case import f32, integers, normal, ties, uniform
from tests.support.peers import tf

raw = tf.raw_ops
eager = partial(call, eager=True)
i32 = partial(np.asarray, dtype=np.int32)
long = partial(np.asarray, dtype=np.int64)
X, IMAGES, NOTHING = normal(3, 4), normal(2, 5, 6, 3), f32([])
ODD = f32([np.nan, -np.inf, np.inf, 0, 1])
BITS, SHIFTS = np.int8([-128, -5, 0, 7, 127, -1]), np.int8([1, -2, 3, 9, 7, 100])

ELEMENTWISE = [
    *(call(op, ODD) for op in ("IsFinite", "IsInf", "IsNan", "ZerosLike", "OnesLike")),
    call("ZerosLike", X > 0),
    call("Snapshot", X, oracle=tf.identity),
    *(call(op, X > -0.5, [-1], keep_dims=True) for op in ("All", "Any")),
    call("All", X > 0, []),
    call("Any", X > 0, 0),
    *(call("ToBool", x) for x in (f32(0), f32(2), f32([0]), NOTHING)),
    call("Mod", i32([[7], [-7]]), i32([3, -3])),
    call("TruncateMod", f32([7.5, -7.5]), f32(2)),
    *(call(f"Bitwise{kind}", BITS, SHIFTS) for kind in ("And", "Or", "Xor")),
    *(call(f"{side}Shift", BITS, SHIFTS) for side in ("Left", "Right")),
    call("RightShift", BITS.view(np.uint8), SHIFTS.view(np.uint8)),
    call("Invert", BITS),
    call("PopulationCount", BITS),
    call("Bitcast", X, type=np.uint8),
    call("Bitcast", i64([1, -(2**40)]), type=np.int32),
    call("Bitcast", [[1, 0], [-3, -1]], type=np.int64),
    call("Empty", [2, 3], dtype=np.int32, init=True),
    call("OneHot", i32([[0, -1], [2, 5]]), 3, f32(2), f32(-1), axis=1),
    call("OneHot", np.uint8([1]), 2, np.array(True), np.array(False)),
    call("ParallelConcat", (X[:1], X[1:2]), shape=(2, 4), oracle=lambda xs: tf.concat(xs, 0)),
    *(call(f"Inplace{kind}", X, i32([2, 0]), normal(2, 4)) for kind in ("Update", "Add", "Sub")),
]

AXES = [
    *(call(op, X) for op in ("Rank", "Shape", "Size")),
    call("ShapeN", (X, X[0])),
    call("BroadcastArgs", [2, 1, 0], [3, 1]),
    *(
        call("BroadcastGradientArgs", *shapes)
        for shapes in [
            ([2, 1, 1], [3, 1]),
            ([1, 2], [1, 2]),
            ([], [1, 3]),
            ([1], [1, 1]),
            ([0], [1]),
        ]
    ),
    call("ConcatOffset", -1, (Static([2, 3]), Static([2, 1]), Static([2, 4]))),
    call("InvertPermutation", i32([2, 0, 1])),
    call("DataFormatDimMap", [[1, -1], [0, 2]]),
    call("DataFormatVecPermute", integers(0, 9, 4, 2)),
    call("DataFormatVecPermute", [5, 6], src_format="NHWC", dst_format="NCWH"),
    call("UnravelIndex", i32([5, 22]), [4, 6]),
]

BINS, SORTED = i32([[1, 1, 4], [0, 7, 2]]), f32([[0, 1, 1, 3]])
COUNTING = [
    call("Bincount", BINS, 5, NOTHING),
    call("Bincount", BINS, 5, normal(2, 3)),
    call("DenseBincount", BINS, 5, normal(2, 3)),
    call("DenseBincount", BINS[0], 5, i32([]), binary_output=True),
    call("RaggedBincount", long([0, 2, 2, 6]), BINS.ravel(), 5, normal(6)),
    call("SparseBincount", long([[0, 0], [2, 0], [2, 1]]), BINS[0], i64([3, 2]), 3, NOTHING),
    call("SparseBincount", long([[0], [1], [2]]), BINS[0], i64([3]), 5, normal(3)),
    call("HistogramFixedWidth", X, f32([-1, 1]), 4),
    call("Bucketize", f32([-1, 0, 0.5, 1, 9]), boundaries=[0, 1, 2]),
    call("Bucketize", BINS, boundaries=[0.5, 4]),
    *(call(f"{side}Bound", SORTED, f32([[1, -1, 3]])) for side in ("Lower", "Upper")),
    call("InTopK", ties(3, 4), i32([0, 1, 3]), k=2),
    call("InTopKV2", X, i32([0, 1, 3]), 1),
    *(  # TensorFlow has these only in XLA, where an empty segment is as in the unsorted ops
        call(
            f"Segment{kind}V2",
            X,
            i32([0, 0, 2]),
            3,
            oracle=getattr(tf.math, f"unsorted_segment_{kind.lower()}"),
        )
        for kind in ("Sum", "Prod", "Max", "Min")
    ),
]

REPEATS, IDS = f32([3, np.nan, 1, 3, 0, -0.0, np.nan, 1]), i32([0, 0, 2])
BOXES = f32([[0, 0, 1, 1], [0, 0, 1, 0.9], [0, 0.5, 1, 1.5], [2, 2, 3, 3]])
NMS, HALF = (BOXES, f32([0.5, 0.9, 0.6, 0.1]), 4), f32(0.5)
NARROW_BEAM = {"beam_width": 3, "top_paths": 1, "merge_repeated": False}
SELECTION = [
    eager("Where", ties(2, 3, 2)),
    eager("Unique", REPEATS),
    eager("Unique", i32([])),
    eager("UniqueWithCounts", BINS.ravel(), out_idx=np.int64),
    eager("UniqueV2", ties(2, 9), [-1]),
    eager("UniqueWithCountsV2", ties(9, 1), [0]),
    eager("ListDiff", i32([4, 1, 4, 2]), i32([1, 9])),
    *(eager(f"Segment{kind}", X, IDS) for kind in ("Sum", "Mean", "Prod", "Max", "Min")),
    *(eager(f"SparseSegment{kind}", X, i32([2, 0, 2]), IDS) for kind in ("Sum", "Mean", "SqrtN")),
    eager("DynamicPartition", X, IDS, num_partitions=3),
    *(
        eager(op, (i32([2]), i32([0, 1])), (X[:1], X[1:]))
        for op in ("DynamicStitch", "ParallelDynamicStitch")
    ),
    eager("NonMaxSuppression", *NMS),
    eager("NonMaxSuppressionV2", *NMS, f32(0.2)),
    eager("NonMaxSuppressionV3", *NMS, HALF, f32(0.2)),
    eager("NonMaxSuppressionV4", *NMS, HALF, f32(0.2)),
    call("NonMaxSuppressionV4", *NMS, HALF, f32(0.2), pad_to_max_output_size=True),
    eager("NonMaxSuppressionV5", *NMS, HALF, f32(0.2), HALF),
    call("NonMaxSuppressionV5", *NMS, HALF, f32(0.2), f32(0), pad_to_max_output_size=True),
    eager("NonMaxSuppressionWithOverlaps", uniform(0, 1, 4, 4), *NMS[1:], HALF, f32(0)),
    call(
        "CombinedNonMaxSuppression",
        BOXES[None, :, None],
        uniform(0, 1, 1, 4, 2),
        2,
        5,
        HALF,
        f32(0),
    ),
    eager("CTCGreedyDecoder", normal(7, 3, 3), i32([7, 0, 4]), merge_repeated=True),
    eager("CTCGreedyDecoder", normal(7, 3, 3), i32([7, 2, 4]), blank_index=0),
    eager("CTCBeamSearchDecoder", normal(9, 3, 4), i32([9, 2, 5]), beam_width=50, top_paths=3),
    eager("CTCBeamSearchDecoder", 3 * normal(9, 3, 4), i32([9, 0, 5]), **NARROW_BEAM),
]

COLOURS, SQUARE = uniform(0, 1, 2, 2, 3), f32(np.eye(3) * 3 + normal(3, 3) / 2)
CUBE, WAVES = normal(2, 3, 4), normal(2, 3, 4, dtype=np.complex64)
FRACTIONAL = ("FractionalAvgPool", "FractionalMaxPool")
LEVELS = np.uint8([[0, 3], [128, 255]])


def dequantize(x, quantized, low, high, **attrs):
    def oracle(x, low, high):
        x = tf.bitcast(x, quantized)
        return raw.Dequantize(input=x, min_range=low, max_range=high, **attrs)

    limits = Static(low, np.float32), Static(high, np.float32)
    return call("Dequantize", x, *limits, oracle=oracle, **attrs)


def numpy_fft(op, x, function, dtype, lengths, axes):
    """TensorFlow has these only on a GPU."""

    def oracle(x, *_static):
        return tf.constant(function(x.numpy(), lengths, axes).astype(dtype))

    return call(op, Static(x, x.dtype), lengths, axes, oracle=oracle)


NUMERIC = [
    *(call(op, IMAGES, pooling_ratio=[1, 1, 2, 1]) for op in FRACTIONAL),  # there is one such grid
    call("AdjustHue", COLOURS, f32(0.3)),
    call("AdjustSaturation", COLOURS, f32(1.4)),
    *(call("ResizeArea", IMAGES, [3, 8], align_corners=flag) for flag in (False, True)),
    *(
        call(op, IMAGES, [3, 2], f32([[0.3, -0.8], [0.9, 0.55]]) * (1 if scaled else 4),
             centered=centered, normalized=scaled, uniform_noise=False, noise="zero")
        for op in ("ExtractGlimpse", "ExtractGlimpseV2")
        for centered in (False, True)
        for scaled in (False, True)
    ),
    call("Lu", normal(2, 3, 3)),
    call("MatrixExponential", X[:, :3], oracle=tf.linalg.expm),
    call("MatrixLogarithm", SQUARE.astype(np.complex64)),
    call("RFFT3D", CUBE, [2, 2, 4]),
    call("IRFFT3D", np.fft.rfftn(CUBE).astype(np.complex64), [2, 3, 4]),
    numpy_fft("FFTND", WAVES, np.fft.fftn, np.complex64, [2, 5], [0, 2]),
    numpy_fft("IFFTND", WAVES, np.fft.ifftn, np.complex64, [2, 5], [1, 2]),
    numpy_fft("RFFTND", CUBE, np.fft.rfftn, np.complex64, [2, 5], [1, 2]),
    numpy_fft("IRFFTND", WAVES, np.fft.irfftn, np.float32, [3, 6], [1, 2]),
    call("AudioSpectrogram", normal(40, 2), window_size=12, stride=5),
    call("AudioSpectrogram", normal(16, 1), window_size=8, stride=8, magnitude_squared=True),
    call("Mfcc", uniform(0.1, 2, 1, 2, 257), 16000),
    call("Mfcc", uniform(0.1, 2, 2, 1, 65), 8000,
         filterbank_channel_count=14, lower_frequency_limit=300),
    call("QuantizeAndDequantize", X, num_bits=3, oracle=lambda x: raw.QuantizeAndDequantizeV2(
        input=x, input_min=0, input_max=0, num_bits=3)),
    *(
        dequantize(x, quantized, -1.3, 2, mode=mode)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        for x, quantized in [(LEVELS, tf.quint8), (LEVELS.view(np.int8), tf.qint8)]
    ),
    dequantize(LEVELS.view(np.int8), tf.qint8, [-3, -1], [2, 2],
               mode="SCALED", narrow_range=True, axis=0),
    call("XlaEinsum", X, X, equation="ab,cb->ac", oracle=partial(tf.einsum, "ab,cb->ac")),
]  # fmt: skip


def modern(op, *inputs, **attrs):
    """TensorFlow has dropped the op, so its successor answers."""
    successor = call(op, *inputs, **attrs)
    return successor._replace(op=f"Batch{op}", oracle=lambda *xs: _as(successor, xs))


def _as(case, inputs):
    return case._replace(inputs=inputs).theirs(inputs)


POSITIVE = SQUARE @ SQUARE.T
UNCHANGED = (
    "Copy CopyHost CopyToMesh DeepCopy GuaranteeConst Relayout _EagerConst DebugGradientIdentity "
    "DebugIdentity DebugIdentityV2 DebugIdentityV3 DebugGradientRefIdentity "
    "XlaClusterOutput XlaSharding"
)
ALIASES = [
    *(call(op, X, oracle=tf.identity) for op in UNCHANGED.split()),
    *(call(op, X, -X, oracle=lambda x, _: x) for op in ("CopyToMeshGrad", "RelayoutLike")),
    *(modern(f"{kind}FFT{rank}", WAVES) for kind in ("", "I") for rank in ("", "2D", "3D")),
    *(modern(f"Matrix{kind}", SQUARE) for kind in ("Determinant", "Diag", "DiagPart", "Inverse")),
    *(modern(f"Matrix{kind}", SQUARE, X, adjoint=True) for kind in ("Solve", "TriangularSolve")),
    modern("Cholesky", POSITIVE),
    modern("MatrixBandPart", X, i64(0), i64(1)),
    modern("MatrixSetDiag", X, normal(3)),
    modern("MatrixSolveLs", SQUARE, X, Static(0.5, np.float64)),
    modern("SelfAdjointEigV2", Static(np.diag([1, 2]), np.float32)),
    modern("Svd", Static(np.diag([2, 1]), np.float32)),
]

FILTER, BIAS, ONES = normal(2, 2, 3, 3), normal(3), [1, 1, 1, 1]
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
MIRROR = [[0, 0], [1, 2], [2, 0], [0, 0]]


def fused(op, x, w, args, **attrs):
    """These ops have kernels, and no Python function. So they have no gradient to compare."""
    types = {"TArgs": [1] * len(args), "num_host_args": 0} if op == "_FusedConv2D" else {}
    every = {"T": 1, "num_args": len(args), **types, **attrs}

    def oracle(x, w, args):
        flat = tuple(v for pair in every.items() for v in pair)
        return execute.execute(op.encode(), 1, [x, w, *args], flat, context.context())[0]

    constants = (Static(v, np.float32) for v in (x, w))
    return call(op, *constants, tuple(Static(v, np.float32) for v in args), oracle=oracle, **attrs)


def after_product(name, function):
    def oracle(a, b, args):
        return function(a @ b + args[0])

    return call("_FusedMatMul", X, X.T, (BIAS,), fused_ops=["BiasAdd", name], oracle=oracle)


FUSED = [
    fused("_FusedConv2D", IMAGES, FILTER, [BIAS], fused_ops=["BiasAdd", "Relu6"], **WINDOW),
    fused("_FusedConv2D", IMAGES, FILTER, [BIAS, -BIAS, BIAS / 2, BIAS**2],
          fused_ops=["FusedBatchNorm", "LeakyRelu"], **WINDOW),
    fused("_FusedMatMul", X, X, [BIAS], transpose_b=True, fused_ops=["BiasAdd", "Elu"]),
    after_product("GeluExact", tf.nn.gelu),
    after_product("GeluApproximate", partial(tf.nn.gelu, approximate=True)),
    after_product("Tanh", tf.tanh),
    after_product("Sigmoid", tf.sigmoid),
    call("_FusedDepthwiseConv2dNative", IMAGES, FILTER[..., :1], (BIAS, normal(2, 3, 3, 3)),
         fused_ops=["BiasAdd", "Add", "Relu"], **WINDOW,
         oracle=lambda x, w, a: tf.nn.relu(tf.nn.depthwise_conv2d(x, w, **WINDOW) + a[0] + a[1])),
    # In a batch, TensorFlow gives every image the result of the first.
    call("FusedPadConv2D", IMAGES[:1], MIRROR, FILTER, mode="REFLECT", **WINDOW),
    call("FusedResizeAndPadConv2D", IMAGES[:1], [7, 4], MIRROR, FILTER, mode="SYMMETRIC", **WINDOW),
    call("Conv", IMAGES, FILTER, **WINDOW),
    call("Conv", IMAGES[None], FILTER, batch_dims=2, strides=ONES, padding="VALID"),
    call("Conv", IMAGES[None], FILTER[None], strides=[1, 1, 2, 1, 1], padding="SAME"),
]  # fmt: skip


def outputs(case):
    return [y.numpy() for y in tf.nest.flatten(case.theirs(case.arrays))]


def with_gradients(forward, backward, *cotangents, saved=None, **attrs):
    """A call of a cell, and one of its gradient op on what it returned."""
    inputs = *forward.inputs, *outputs(forward)[:saved], *cotangents
    return forward, call(backward, *inputs, **attrs)


STATE, STATES = normal(2, 3), normal(4, 2, 3)
LSTM = (STATE, STATE / 2, normal(5, 12), BIAS, -BIAS, BIAS / 2, normal(12))
GRU = (normal(2, 2), STATE, normal(5, 6), normal(5, 3), normal(6), BIAS)
CELLS = [*with_gradients(call("GRUBlockCell", *GRU), "GRUBlockCellGrad", -STATE, saved=3)]
for flag in (False, True):
    cell = call("LSTMBlockCell", normal(2, 2), *LSTM, use_peephole=flag, cell_clip=1)
    CELLS += with_gradients(cell, "LSTMBlockCellGrad", STATE, -STATE, saved=6, use_peephole=flag)
    for version in ("", "V2"):
        whole = call(f"BlockLSTM{version}", long(4), normal(4, 2, 2), *LSTM, use_peephole=flag)
        pair = with_gradients(
            whole, f"BlockLSTMGrad{version}", STATES, STATES[::-1], use_peephole=flag
        )
        CELLS.append(pair[1])

SMALL, CROPS = (
    normal(2, 3, 3, 3),
    (f32([[0.1, 0.25, 0.7, 0.9], [0.8, 0.1, 0.3, 0.65]]), i32([1, 1])),
)
POOL = {"ksize": [1, 2, 2, 1], **WINDOW}
POOLED, ARGMAX = outputs(call("MaxPoolWithArgmax", IMAGES, **POOL))
GRID = long([0, 1, 3, 5]), long([0, 2, 4, 6])
MAXIMA = np.maximum.reduceat(np.maximum.reduceat(IMAGES, GRID[0][:-1], 1), GRID[1][:-1], 2)
LIMITS = f32(-1), f32(0.5)
GRADIENTS = [
    call("ResizeBilinearGrad", SMALL, IMAGES, half_pixel_centers=True),
    call("ResizeBicubicGrad", SMALL, IMAGES, align_corners=True),
    call("ResizeNearestNeighborGrad", SMALL, [2, 5], half_pixel_centers=True),
    call("ScaleAndTranslateGrad", SMALL, IMAGES, f32([0.6, 0.5]), f32([0.1, 0])),
    call("CropAndResizeGradImage", SMALL, *CROPS, [2, 5, 6, 3], T=np.float32),
    call("CropAndResizeGradBoxes", SMALL, IMAGES, *CROPS),
    call("LRNGrad", -IMAGES[::-1], IMAGES,
         *outputs(call("LRN", IMAGES, depth_radius=1)), depth_radius=1),
    *(
        call(f"Dilation2DBackprop{part}", IMAGES, FILTER[..., 0], SMALL, rates=ONES, **WINDOW)
        for part in ("Input", "Filter")
    ),
    call("MaxPoolGradWithArgmax", IMAGES, SMALL, ARGMAX, **POOL),
    call("MaxPoolGradGradWithArgmax", IMAGES, IMAGES[::-1], ARGMAX, **POOL, oracle=lambda x, g, _:
         raw.MaxPoolGradGrad(orig_input=x, orig_output=POOLED, grad=g, **POOL)),
    call("MaxPoolGradGradV2", IMAGES, POOLED, IMAGES[::-1], *[[1, 2, 2, 1]] * 2, padding="SAME"),
    call("FractionalMaxPoolGrad", IMAGES, MAXIMA, SMALL, *GRID),
    call("FractionalAvgPoolGrad", i64(IMAGES.shape), SMALL, *GRID, overlapping=True),
    *(
        make(f"SparseSegment{kind}Grad{version}", X, i32([3, 0, 3]), IDS, 5)
        for kind in ("Sum", "Mean", "SqrtN")
        for make, version in [(call, ""), (eager, "V2")]
    ),
    call("FakeQuantWithMinMaxArgsGradient", X[::-1], X, min=-1, max=0.5),
    call("FakeQuantWithMinMaxVarsGradient", X[::-1], X, *LIMITS, num_bits=4),
    call("FakeQuantWithMinMaxVarsPerChannelGradient", X[::-1], X, *(np.full(4, v) for v in LIMITS)),
    call("QuantizeAndDequantizeV4Grad", X[::-1], X, *(np.full(4, v) for v in LIMITS), axis=1),
    call("IgammaGradA", f32([0.5, 3]), f32([[1], [4]])),
    call("RandomGammaGrad", f32([0.5, 3]), f32([[1], [4], [0]])),
]  # fmt: skip

A = long([[0, 1], [0, 3], [2, 0], [2, 2]]), f32([1, -2, 3, 4]), i64([4, 5])
B = long([[0, 3], [1, 1], [2, 2]]), f32([2.1, 0.1, -5]), i64([4, 5])
SPLITS = long([0, 2, 2, 3]), long([0, 1, 3, 4])
ROWS = {"row_partition_types": ["ROW_SPLITS"]}


def entrywise(op, function):
    """TensorFlow's op gives the indices, and dense tensors the values, for it has no gradient."""
    points = outputs(call(op, *A, *B))[0]

    def oracle(*inputs):
        a, b = tf.scatter_nd(*inputs[:3]), tf.scatter_nd(*inputs[3:])
        return tf.constant(points), tf.gather_nd(function(a, b), points)

    return eager(op, *A, *B, oracle=oracle)


SPARSE = [
    call("SparseReshape", A[0], A[2], i64([2, -1, 2])),
    eager("SparseFillEmptyRows", *A, f32(9)),
    eager("SparseFillEmptyRows", A[0][::-1], *A[1:], f32(9)),
    eager("RaggedFillEmptyRows", A[0][:, 0], A[1], i64(4), f32(9)),
    *(call(f"{kind}FillEmptyRowsGrad", long([0, 3]), normal(5)) for kind in ("Sparse", "Ragged")),
    *(eager("SparseAdd", *A, *B, f32(least)) for least in (0, 0.5)),
    eager("SparseAddGrad", normal(3), A[0], B[0], long([[0, 1], [1, 1], [2, 2]])),
    entrywise("SparseSparseMaximum", tf.maximum),
    entrywise("SparseSparseMinimum", tf.minimum),
    eager("SparseSlice", *A, i64([0, 1]), i64([9, 2])),
    eager("SparseSliceGrad", normal(2), A[0], i64([0, 1]), long([[0, 0], [2, 1]])),
    eager("SparseSplit", i64(-1), *A, num_split=3),
    eager("SparseConcat", *zip(A, B, strict=True), concat_dim=-1),
    eager("SparseReduceMax", *A, [0]),
    eager("SparseReduceMax", *A, [0, 1]),
    eager("SparseReduceMaxSparse", *A, [-1], keep_dims=True),
    eager("SparseReduceSumSparse", *A, [1]),
    eager("RaggedRange", i32([0, 5, 2]), i32([3, 0, 2]), i32([2, -2, 1])),
    eager("RaggedRange", f32(0), f32([1, 0.4]), f32(0.3), Tsplits=np.int32),
    eager("RaggedGather", SPLITS, X.T, i32([2, 0, 1, 0]), OUTPUT_RAGGED_RANK=2),
    eager("RaggedGather", SPLITS[1:], X.T, i32([[2, 0], [1, 1]]), OUTPUT_RAGGED_RANK=2),
    eager("RaggedGather", SPLITS, X.T, i32(0), OUTPUT_RAGGED_RANK=1),
    eager("RaggedTensorToSparse", SPLITS, X.T),
    eager("RaggedTensorToTensor", i64(-1), X.T, f32(9), SPLITS,
          row_partition_types=["ROW_SPLITS"] * 2),
    call("RaggedTensorToTensor", i64([-1, 1, -1]), X.T, BIAS, SPLITS[1:], **ROWS),
    call("RaggedTensorToTensor", i64([4, 3, 3]), X.T, f32(9), SPLITS[1:], **ROWS),
    call("RaggedTensorToTensor", i64([2, 2, 3]), X.T, f32(9), SPLITS[1:], **ROWS),
    eager("RaggedTensorToTensor", i64([-1, -1]), A[1], f32(9), (long(4), A[0][:, 0]),
          row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
]  # fmt: skip

CASES = [
    *ELEMENTWISE, *AXES, *COUNTING, *SELECTION, *NUMERIC, *ALIASES, *FUSED, *CELLS, *GRADIENTS,
    *SPARSE,
]  # fmt: skip
