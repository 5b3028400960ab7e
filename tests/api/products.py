"""Calls of the matrix and tensor products of `jgrads.linalg`."""

import jax.numpy as jnp
import numpy as np

import jgrads
from jgrads import raw_ops
from tests.api.call import call
from tests.support.case import Bad, Case, Known, integers, normal
from tests.support.peers import tf

A, B, CUBE = normal(2, 3), normal(3, 4), normal(2, 3, 4)
Z, W = normal(2, 3, 2, dtype=np.complex64), normal(4, 3, dtype=np.complex64)
BYTES = integers(-128, 128, 2, 3, dtype=np.int8)


def einsum(equation, *shapes, **options):
    def through(ops, inputs):
        return (jgrads if ops is raw_ops else tf).einsum(equation, *inputs, **options)

    inputs = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
    return Case("einsum", {"inputs": inputs}, through=through)


RENAMED = [call("linalg.cross", a=A, b=normal(2, 3, seed=1), _orders=2)]

COMPOSED = [
    call("matmul", a=CUBE, b=B, transpose_b=True),
    call("matmul", a=B, b=A, adjoint_a=True, transpose_b=True, a_is_sparse=True),
    call("matmul", a=Z, b=W, transpose_a=True, adjoint_b=True),
    call("matmul", a=Z[0], b=W, adjoint_a=True, transpose_b=True),
    call("matmul", a=BYTES, b=BYTES, transpose_b=True, output_type=np.int32),
    call("matmul", a=A.astype(jnp.bfloat16), b=B, _orders=1),  # its gradient rounds to bfloat16
    call("linalg.matvec", a=CUBE, b=B[:, None, :]),
    call("linalg.matvec", a=Z, b=W[0], adjoint_a=True),
    call("tensordot", a=CUBE, b=B, axes=2),
    call("tensordot", a=CUBE, b=normal(4, 5, 2), axes=[[-1, 0], [0, 2]]),
    call("tensordot", a=A, b=CUBE, axes=(1, -2)),
    call("tensordot", a=BYTES.astype(np.int32), b=[1, 2], axes=0),
    call("linalg.matrix_transpose", a=CUBE),
    call("linalg.matrix_transpose", a=Z, conjugate=True),
    call("linalg.matrix_transpose", a=A > 0, conjugate=True),
    call("linalg.adjoint", matrix=Z),
    einsum("...i, ijk, ...j -> ...k", (2, 1, 3), (3, 4, 2), (5, 4), name="bilinear"),
    einsum("ab,bc,cd,dd,e", (2, 3), (3, 4), (4, 2), (2, 2), (3,), optimize="optimal"),
    einsum("i,j,k->kij", (2,), (3,), (1,)),
    einsum("b...A,bc", (2, 3, 4), (2, 5)),
    einsum("ii", (3, 3)),
]

BAD = [
    Bad("matmul", {"a": A[0], "b": B}, "a", ("rank 2 or more",)),
    Bad("matmul", {"a": CUBE, "b": B}, "b", ("size 4", "`a`")),
    Bad("matmul", {"a": A, "b": B.astype(np.float16)}, "b", ("float32",), TypeError),
    Bad("matmul", {"a": A, "b": B, "output_type": bool}, "output_type", (), TypeError),
    Bad("matmul", {"a": A, "b": A, "transpose_b": True, "adjoint_b": True}, "adjoint_b"),
    Bad("linalg.matvec", {"a": A, "b": B[0]}, "b", ("size 3", "(4,)")),
    Bad("linalg.adjoint", {"matrix": A[0]}, "matrix", ("rank 2 or more",)),
    Bad("tensordot", {"a": A, "b": B, "axes": 3}, "axes", ("at most",)),
    Bad("tensordot", {"a": A, "b": B, "axes": [[0, 1], [0]]}, "axes", ("one length",)),
    Bad("tensordot", {"a": A, "b": B, "axes": [2, 0]}, "axes", ("[-2, 2)",)),
    Bad("tensordot", {"a": A, "b": A.T, "axes": 2}, "b", ("size 2 on axis 0",)),
    Bad("einsum", {"equation": "i->i"}, "equation", ("each of 0",)),
    Bad("einsum", {"equation": "i", "optimize": "best"}, "optimize", ("'greedy'",)),
    Bad("einsum", {"equation": "i", "precision": 1}, "kwargs", ("precision",), TypeError),
]

KNOWN = [
    Known(
        "`einsum` '...i,...i' of two 2×3 arrays of ones, with no output named",
        lambda lib: lib.tf.einsum("...i,...i", *[lib.array(np.ones((2, 3), np.float32))] * 2),
        [3, 3],
        tensorflow="error",
    ),
]
