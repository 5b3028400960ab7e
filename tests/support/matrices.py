"""Well-conditioned matrices, and the spellings of linear algebra that both libraries take."""

import jax.numpy as jnp
import numpy as np

from tests.support.case import f32, normal
from tests.support.draws import INEXACT, is_complex
from tests.support.peers import tf

C64 = np.complex64
SINGULAR = f32([[1, 2], [2, 4]])


def conj(x):
    return x.conj() if hasattr(x, "conj") else tf.math.conj(x)


def adjoint(a):
    return a.swapaxes(-1, -2).conj() if hasattr(a, "conj") else tf.linalg.adjoint(a)


def eye_like(a):
    return jnp.broadcast_to(jnp.eye(*a.shape[-2:], dtype=a.dtype), a.shape)


def from_lower(a):
    below = jnp.tril(a, -1)
    return below + adjoint(below) + a.real * eye_like(a)


def near_diagonal(noise, diagonal):
    """Each eigenvalue and singular value, of either triangle too, is within ½ of the diagonal."""
    m, n = noise.shape[-2:]
    wide = noise.astype(complex if is_complex(noise.dtype) else float)
    unit = wide / max(abs(wide).max(initial=0), 1e-9) / max(m, n, 1)
    return (np.eye(m, n) * np.resize(diagonal, n) + unit / 2).astype(noise.dtype)


def matrix(*shape, dtype=np.float32, diagonal=(3, 1.5, 4.5, 6)):
    return near_diagonal(normal(*shape, dtype=dtype), diagonal)


def shuffled(a):
    """Rows in an order that takes pivoting."""
    return np.roll(a, 1, -2)


def draw_matrix(draw, *, square=True, dtypes=INEXACT, empty=True):
    dtype, batch = draw.pick(*dtypes), draw.shape(0, 2, empty=empty)
    m = draw.size(empty=empty)
    shape = (*batch, m, m if square else draw.size(empty=empty))
    noise = draw.data.standard_normal((2, *shape))
    noise = noise[0] + 1j * noise[1] if is_complex(dtype) else noise[0]
    return near_diagonal(noise.astype(dtype), draw.data.permutation([1.5, 3, 4.5, 6]))


def draw_rhs(draw, a, batch=None):
    batch = a.shape[:-2] if batch is None else batch
    return draw.array((*batch, a.shape[-2], draw.size(empty=True)), a.dtype, avoid=lambda x: x == 0)
