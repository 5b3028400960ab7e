import numpy as np

from tests.case import Bad, Case, Known, f32, integers, normal

NAIVE = {
    "Relu": lambda features: features * (features > 0),
    "Relu6": lambda features: features * ((features > 0) & (features < 6)) + 6 * (features >= 6),
    "ReluGrad": lambda gradients, features: gradients * (features > 0),
    "Relu6Grad": lambda gradients, features: gradients * ((features > 0) & (features < 6)),
}

KINKS = f32([[-2, -0.0, 0, 0.5], [3, 5.5, 6, 7]])

CASES = [
    *(Case(op, {"features": KINKS}) for op in ("Relu", "Relu6")),
    *(Case(op, {"features": integers(-9, 9, 12, dtype=np.int8)}) for op in ("Relu", "Relu6")),
    Case("Relu", {"features": normal()}),
    Case("Relu6", {"features": normal(2, 0)}),
    *(Case(op, {"gradients": normal(2, 4), "features": KINKS}) for op in ("ReluGrad", "Relu6Grad")),
]

BAD = [
    Bad("Relu", {"features": normal(2, dtype=np.complex64)}, "features", ("complex64",), TypeError),
    Bad("ReluGrad", {"gradients": normal(1), "features": normal(2)}, "features", ("(1,)", "(2,)")),
    Bad(
        "Relu6Grad", {"gradients": normal(1), "features": np.int32([1])}, "features", (), TypeError
    ),
]

KNOWN = [
    Known(
        "Relu6 keeps NaN and clips infinities",
        lambda lib: lib.ops.Relu6(features=f32([np.nan, np.inf, -np.inf])),
        [np.nan, 6, 0],
    ),
    Known(
        "ReluGrad at a NaN feature",
        lambda lib: lib.ops.ReluGrad(gradients=f32([1, np.nan]), features=f32([np.nan, np.nan])),
        [0, np.nan],
    ),
    Known(
        "∇ Relu(−1) with cotangent inf, as from a square root after it",
        lambda lib: lib.grad(lambda x: lib.ops.Relu(features=x), [-1], g=[np.inf]),
        [0],
        tensorflow=[np.nan],
    ),
]
