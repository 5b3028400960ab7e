"""Calls of `jgrads.math`."""

import numpy as np

from tests.api.call import call
from tests.support.case import f32, integers, normal, ties, uniform
from tests.support.peers import tf

X, Y, UNIT, POSITIVE = normal(2, 3), normal(3), uniform(0.1, 0.9, 2, 3), uniform(1.2, 3, 2, 3)
Z, CUBE, TIES = normal(2, 3, dtype=np.complex64), normal(2, 3, 4), ties(2, 3, 4)
INTS, MASK = integers(-4, 5, 2, 3), integers(0, 2, 2, 3) > 0
ODD = f32([0, np.nan, np.inf, -np.inf, 1])
ROWS, UNSORTED = ties(5, 2), np.int32([2, 0, -1, 2, 2])


def each(names, **arguments):
    return [call(f"math.{name}", **arguments) for name in names.split()]


def renamed(names, **arguments):
    """Ops under another name. Their own cases hold their second derivatives."""
    return each(names, _orders=2, **arguments)


RENAMED = [
    *renamed("negative sign floor ceil rint round square exp expm1 sigmoid erf erfc", x=X),
    *renamed("sin cos tan atan sinh cosh tanh asinh", x=X),
    *renamed("asin acos atanh erfinv ndtri", x=UNIT),
    *renamed("reciprocal sqrt rsqrt log log1p acosh lgamma digamma", x=POSITIVE),
    *renamed("softplus softsign", features=X),
    *renamed("add subtract multiply multiply_no_nan floordiv floormod mod xdivy", x=X, y=Y),
    *renamed("maximum minimum squared_difference", x=ties(2, 3), y=ties(3)),
    *renamed("less less_equal greater greater_equal", x=ties(2, 3), y=ties(3)),
    *renamed("pow xlogy xlog1py", x=POSITIVE, y=UNIT),
    *renamed("atan2", y=Y, x=X),
    *renamed("nextafter", x1=X, x2=Y),
    *renamed("add_n", inputs=[X, UNIT]),
    *renamed("logical_and logical_or", x=MASK, y=MASK[0]),
    *renamed("logical_not", x=MASK),
    *renamed(
        "segment_sum segment_mean segment_max segment_min segment_prod",
        data=normal(5, 2),
        segment_ids=[0, 0, 2, 2, 2],
    ),
    *renamed(
        "unsorted_segment_sum unsorted_segment_max unsorted_segment_min unsorted_segment_prod",
        data=normal(5, 2),
        segment_ids=np.int32([1, 0, 1, 1, 0]),
        num_segments=2,
    ),
    *renamed("igamma igammac", a=2.5, x=POSITIVE),
    *renamed("betainc", a=1.5, b=2.5, x=UNIT),
    *renamed("polygamma", a=2.0, x=POSITIVE),
    *renamed("zeta", x=2.5, q=POSITIVE),
    *renamed("bessel_i0 bessel_i0e bessel_i1 bessel_i1e", x=X),
    *(
        call(f"math.special.{name}", x=POSITIVE, _orders=2)
        for name in dir(tf.math.special)
        if not name.startswith("_")
    ),
]

REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_logsumexp"
SPREADS = "reduce_variance reduce_std reduce_euclidean_norm"

COMPOSED = [
    *each("divide truediv", x=X, y=Y),
    *each("divide divide_no_nan", x=INTS, y=np.int32([2, 0, -3])),
    *each("divide", x=INTS.astype(np.int8), y=4),
    *each("divide_no_nan", x=X, y=f32([2, 0, -3])),
    *each("reciprocal_no_nan", x=f32([2, 0, -3])),
    *each("scalar_mul", scalar=f32(1.5), x=X),
    *each("accumulate_n", inputs=[X, UNIT], shape=[None, 3]),
    *each("accumulate_n", inputs=[INTS], tensor_dtype=np.int32),
    *each("polyval", coeffs=[Y, f32(2), X], x=ties(2, 3)),
    *each("polyval", coeffs=[f32(2)], x=X),
    *each("polyval", coeffs=[], x=X),
    *each("polyval", coeffs=[1, -2, 3], x=INTS),
    *(c for x in (Z, ties(2, 3), INTS) for c in each("abs conj", x=x)),
    *(c for x in (Z, X) for c in each("real imag angle", input=x)),
    *each("equal not_equal", x=ODD, y=ODD[:, None]),
    *each("logical_xor", x=MASK, y=MASK[0]),
    *each("is_nan is_inf is_finite", x=ODD),
    *(
        c
        for x in (f32([[1, 2], [2, 3]]), np.int32([1, 2, 5]), f32([2, 1]), f32(1), f32([]))
        for c in each("is_non_decreasing is_strictly_increasing", x=x)
    ),
    *each("log_sigmoid", x=f32([-8, -1, 0, 2, 8])),
    *each("erfcinv", x=f32([0.01, 0.6, 1, 1.9])),
    *each("lbeta", x=f32([[0.5, 1, 2], [7, 0.25, 7], [-0.5, 3, 9.25], [2, 12, 3]])),
    *each("lbeta", x=POSITIVE[:, :1]),
    *each("lbeta", x=np.zeros((2, 0), np.float32), _orders=1),  # nothing to differentiate
    *each("reduce_max reduce_min", input_tensor=TIES, axis=[0, -1], keepdims=True),
    *each(
        f"reduce_sum reduce_mean reduce_prod reduce_logsumexp {SPREADS}",
        input_tensor=CUBE,
        axis=[0, -1],
    ),
    *each(f"{REDUCTIONS} {SPREADS}", input_tensor=X, keepdims=True),
    *each("reduce_logsumexp reduce_variance", input_tensor=X, axis=[]),
    *each("reduce_logsumexp", input_tensor=f32([[-np.inf, 1, 1], [900, 901, -900]]), axis=1),
    *each("reduce_logsumexp reduce_variance reduce_std", input_tensor=X[:0], axis=0, _orders=1),
    *each("reduce_variance reduce_std", input_tensor=Z, axis=1),
    *each("reduce_sum reduce_mean", input_tensor=INTS, axis=1),
    *each("reduce_all reduce_any", input_tensor=MASK, axis=0),
    *each("reduce_all reduce_any", input_tensor=MASK, keepdims=True),
    *each("count_nonzero", input=TIES, axis=[0, 2], keepdims=True, dtype=np.float32, _orders=1),
    *(c for x in (ODD, MASK, Z * MASK) for c in each("count_nonzero", input=x)),
    *(call("math.zero_fraction", value=x, _orders=1) for x in (TIES, MASK, X[:0])),
    *each("cumsum cumprod cumulative_logsumexp", x=X, _orders=2),
    *each("cumsum cumprod", x=X, axis=-1, exclusive=True, reverse=True, _orders=2),
    *each("cumulative_logsumexp", x=X, axis=1, reverse=True, _orders=2),
    *each("softmax log_softmax", logits=CUBE, axis=-3),
    *each("softmax log_softmax", logits=Y),
    *each("l2_normalize", x=CUBE, axis=[0, 2]),
    *each("l2_normalize", x=f32([[0, 0], [0.1, 0.2], [2, 0], [3, 4]]), dim=1, epsilon=4.0),
    *each("l2_normalize", x=Z),
    *each("argmax argmin", input=TIES),
    *each("argmax argmin", input=TIES, axis=-1, output_type=np.int32),
    *each("top_k", input=TIES, k=2),
    *each("top_k", input=X),
    # TensorFlow has no second derivative of these.
    *each(
        "approx_max_k approx_min_k", operand=CUBE, k=2, reduction_dimension=1, _xla=True, _orders=2
    ),
    *each(
        "in_top_k",
        targets=np.int32([0, 2, 1, 3, -1, 0, 0]),
        predictions=f32(
            [[1, 1, 1], [3, 2, 1], [3, 2, 1], *[[1, 2, 3]] * 2, [1, 0, -np.inf], [np.nan] * 3]
        ),
        k=np.array(2, np.int32),
    ),
    *each("invert_permutation", x=np.int32([3, 4, 0, 2, 1])),
    *each(
        "unsorted_segment_mean unsorted_segment_sqrt_n",
        data=ROWS,
        segment_ids=UNSORTED,
        num_segments=4,
    ),
    *each("unsorted_segment_mean", data=INTS, segment_ids=[[0, 1, 1], [1, 0, 3]], num_segments=4),
    *each("bincount", arr=np.int32([[1, 1, 4], [0, 1, 2]]), minlength=4, maxlength=4),
    *each("bincount", arr=[[1, 1, 4], [0, 1, 2]], axis=-1, binary_output=True, dtype=np.int64),
    *each("bincount", arr=[1.5, 3.0], minlength=6),
    *each("bincount", arr=[], maxlength=3),
    # TensorFlow has no gradient in the weights.
    *each("bincount", arr=[[1, 1, 4], [0, 1, 2]], weights=X, maxlength=3, axis=-1, _orders=1),
    *each(
        "confusion_matrix",
        labels=np.int32([1, 2, 2]),
        predictions=np.int32([[2], [0], [0]]),
        num_classes=4,
    ),
    *each("confusion_matrix", labels=[1, 0, 1], predictions=[2, 0, 2], weights=Y, dtype=np.float32),
]
