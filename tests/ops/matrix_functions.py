import jax
import jax.numpy as jnp
import numpy as np

from tests.support.case import Bad, Case, Known, f32, normal
from tests.support.draws import COMPLEX, Call, is_complex
from tests.support.matrices import C64, draw_matrix, eye_like, matrix, shuffled


def series(x, coefficients):
    """Σ cₖ xᵏ."""

    def horner(total, c):
        return total @ x + c * eye_like(x), None

    return jax.lax.scan(horner, jnp.zeros_like(x), np.array(coefficients)[::-1])[0]


def expm(input):
    return series(input, 1 / np.cumprod([1.0, *range(1, 60)]))


def logm(input):
    """The series about 4, which the eigenvalues of these inputs are within 3 of."""
    k = np.arange(1, 200)
    return series(eye_like(input) - input / 4, [np.log(4), *(-1 / k)])


def MatrixSquareRoot(input):
    k = np.arange(1, 200)
    return series(eye_like(input) - input / 4, np.cumprod([2, *((k - 1.5) / k)]))


NAIVE = {"MatrixSquareRoot": MatrixSquareRoot, "linalg.expm": expm, "linalg.logm": logm}

CASES = [
    Case("MatrixSquareRoot", {"input": matrix(2, 3, 3) + f32([[0, 1, 0], [-1, 0, 0], [0, 0, 0]])}),
    Case("linalg.expm", {"input": normal(2, 2, 2) * f32([[[0.2]], [[1.5]]])}),
    # TensorFlow has no gradient.
    Case("linalg.logm", {"input": matrix(2, 2, 2, dtype=C64)}, tf_orders=1),
]

BAD = [Bad("MatrixSquareRoot", {"input": normal(2, 3)}, "input", ("square",))]


def root(lib):
    return lambda a: lib.ops.MatrixSquareRoot(input=a)


KNOWN = [
    Known(
        "∇ MatrixSquareRoot(diag(4, 9))",
        lambda lib: lib.grad(root(lib), [[4, 0], [0, 9]]),
        [[1 / 4, 1 / 5], [1 / 5, 1 / 6]],
    ),
    Known(
        "∇ MatrixSquareRoot([[2i]])",
        lambda lib: lib.grad(root(lib), C64([[2j]])),
        0.25 - 0.25j,
        tensorflow=0.25 + 0.25j,
    ),
    Known(
        "MatrixSquareRoot of the 2×2 zero matrix",
        lambda lib: root(lib)(np.zeros((2, 2), np.float32)),
        np.zeros((2, 2)),
        tensorflow=np.full((2, 2), np.nan),
    ),
    Known(
        "`linalg.expm`([[7.8]])",
        lambda lib: lib.tf.linalg.expm(f32([[7.8]])),
        2440.602,
        tensorflow=2476.448,
    ),
    Known(
        "`linalg.expm`([[−1e9, 0], [0, 1]])[1, 1]",
        lambda lib: lib.tf.linalg.expm(f32([[-1e9, 0], [0, 1]]))[1, 1],
        2.718282,
        tensorflow=1,
    ),
    Known(
        "∇ `linalg.logm`([[2 + 0i]])",
        lambda lib: lib.grad(lib.tf.linalg.logm, C64([[2]])),
        0.5,
        tensorflow="error",
    ),
]


def draw_root(op, draw):
    a = draw_matrix(draw)
    # TensorFlow's gradient lacks a conjugate.
    return Call(op, {"input": a}, tf_orders=1 if is_complex(a.dtype) or not a.size else 3)


def draw_exponential(op, draw):
    a = shuffled(draw_matrix(draw))
    # TensorFlow loses digits from a norm of about 4.
    return Call(
        op, {"input": (a * draw.pick(0.05, 0.5)).astype(a.dtype)}, tf_orders=2 if a.size else 0
    )


def draw_logarithm(op, draw):
    a = draw_matrix(draw)
    return Call(op, {"input": a}, tf_orders=int(a.dtype in COMPLEX))


GENERATORS = {
    "MatrixSquareRoot": draw_root,
    "linalg.expm": draw_exponential,
    "linalg.logm": draw_logarithm,
}
