import jax.numpy as jnp
import numpy as np

from tests.case import Bad, Case, Known, integers, normal


def axes(axis):
    return tuple(np.ravel(axis).astype(int).tolist())


def Sum(input, axis, keep_dims=False):
    return jnp.sum(input, axes(axis), dtype=input.dtype, keepdims=keep_dims)


def Mean(input, axis, keep_dims=False):
    if input.size == 0:
        return Sum(input, axis, keep_dims) + np.nan
    wide = input.astype(jnp.result_type(input.dtype, np.float64))
    return jnp.mean(wide, axes(axis), keepdims=keep_dims).astype(input.dtype)


NAIVE = {"Sum": Sum, "Mean": Mean}

CASES = [
    Case(op, {"input": x}, attrs)
    for op in NAIVE
    for x, attrs in [
        (normal(2, 3, 4), {"axis": [-1, 0]}),
        (normal(2, 3, dtype=np.complex64), {"axis": 1, "keep_dims": True}),
        (normal(), {"axis": np.int32([])}),
        (normal(0, 3), {"axis": 0}),
        (integers(-128, 128, 9, 7, dtype=np.int8), {"axis": 1}),
        (integers(-(2**31), 2**31, 9, 7), {"axis": np.int32([0])}),
    ]
]

BAD = [
    Bad("Sum", {"input": normal(2, 3), "axis": 2}, "axis", ("[-2, 2)", "[2]")),
    Bad("Sum", {"input": normal(), "axis": 0}, "axis"),
    Bad("Mean", {"input": normal(2, 3), "axis": [1, -1]}, "axis", ("once",)),
    Bad("Mean", {"input": normal(2, 3), "axis": 1.0}, "axis", error=TypeError),
    Bad("Sum", {"input": normal(2), "axis": None}, "axis", error=TypeError),
    Bad("Sum", {"input": normal(2), "axis": 0, "keep_dims": "no"}, "keep_dims", error=TypeError),
]

KNOWN = [
    Known(
        "An integer mean rounds toward zero",
        lambda lib: lib.ops.Mean(input=np.int32([[-3, -4], [3, 4]]), axis=1),
        [-3, 3],
    ),
    Known("The mean of no integers", lambda lib: lib.ops.Mean(input=np.int32([]), axis=0), 0),
    Known(
        "Sum of 600 bfloat16 ones",
        lambda lib: lib.ops.Sum(input=np.ones(600, jnp.bfloat16), axis=0),
        600,
    ),
    Known(
        "Mean of float16 values whose sum overflows: [60000, 60000]",
        lambda lib: lib.ops.Mean(input=np.float16([60000, 60000]), axis=0),
        60000,
        tensorflow=np.inf,
    ),
]
