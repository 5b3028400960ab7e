import numpy as np

from tests.case import Bad, Case, integers, normal


def MatMul(a, b, transpose_a=False, transpose_b=False):
    a, b = a.T if transpose_a else a, b.T if transpose_b else b
    return (a[:, :, None] * b[None]).sum(1)


NAIVE = {"MatMul": MatMul}

CASES = [
    Case("MatMul", {"a": normal(2, 3), "b": normal(3, 4)}),
    Case("MatMul", {"a": normal(3, 2), "b": normal(3, 4)}, {"transpose_a": True}),
    Case("MatMul", {"a": normal(2, 3), "b": normal(4, 3)}, {"transpose_b": True}),
    Case(
        "MatMul",
        {"a": normal(3, 2, dtype=np.complex64), "b": normal(4, 3, dtype=np.complex64)},
        {"transpose_a": True, "transpose_b": True},
    ),
    Case("MatMul", {"a": normal(2, 0), "b": normal(0, 4)}),
    Case("MatMul", {"a": integers(-9, 9, 2, 3), "b": integers(-9, 9, 3, 4)}),
]

BAD = [
    Bad("MatMul", {"a": normal(3), "b": normal(3, 4)}, "a", ("rank 2", "(3,)")),
    Bad("MatMul", {"a": normal(2, 3), "b": normal(2, 3, 4)}, "b", ("rank 2",)),
    Bad("MatMul", {"a": normal(2, 3), "b": normal(4, 3)}, "b", ("(2, 3)", "(4, 3)")),
    Bad("MatMul", {"a": normal(2, 2), "b": integers(0, 2, 2, 2)}, "b", error=TypeError),
]
