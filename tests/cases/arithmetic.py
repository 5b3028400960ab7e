import jax.numpy as jnp
import numpy as np

from tests.case import Bad, Case, Known, f32, integers, normal, ties

NAIVE = {"Add": lambda x, y: x + y, "AddV2": lambda x, y: x + y, "Mul": lambda x, y: x * y}

CASES = [
    Case(op, {"x": x, "y": y})
    for op in NAIVE
    for x, y in [
        (normal(3, 1, 4), ties(2, 1)),
        (normal(2, 3, dtype=np.complex64), normal(dtype=np.complex64)),
        (normal(0, 3), normal(1, 3)),
        (integers(-99, 99, 5, dtype=np.int8), integers(-99, 99, 2, 1, dtype=np.int8)),
    ]
]

BAD = [
    Bad("Add", {"x": normal(2, 3), "y": normal(2)}, "y", ("(2, 3)", "(2,)")),
    Bad("AddV2", {"x": normal(2), "y": integers(0, 2, 2)}, "y", ("float32", "int32"), TypeError),
    Bad("Mul", {"x": normal(2), "y": normal(2, dtype=jnp.bfloat16)}, "y", error=TypeError),
    Bad("Mul", {"x": integers(0, 2, 2), "y": 0.5}, "y", ("int32", "float"), TypeError),
    Bad("Mul", {"x": np.uint8([1]), "y": 256}, "y", ("uint8", "256")),
    Bad("Mul", {"x": np.array([True]), "y": np.array([True])}, "x", ("bool",), TypeError),
    Bad("Add", {"x": "one", "y": 1}, "x", ("str",), TypeError),
    Bad("Add", {"x": None, "y": 1}, "x", ("NoneType",), TypeError),
    Bad("Add", {"x": [[1], [1, 2]], "y": 1}, "x", ("rectangular",), TypeError),
    Bad("Add", {"x": 1, "y": 1, "name": 3}, "name", error=TypeError),
]

KNOWN = [
    Known(
        "∇ where(x > 0, Mul(x, [inf, 2]), 0) at [0, 3]: a zero cotangent stays zero",
        lambda lib: lib.grad(
            lambda x: lib.where(x > 0, lib.ops.Mul(x=x, y=f32([np.inf, 2])), 0.0), [0, 3]
        ),
        [0, 2],
        tensorflow=[np.nan, 2],
    ),
    Known(
        "A NaN factor that reaches the loss shows in the gradient",
        lambda lib: lib.grad(lambda x: lib.ops.Mul(x=x, y=f32([np.nan, 2])), [0, 3]),
        [np.nan, 2],
    ),
]
