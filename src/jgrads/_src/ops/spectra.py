"""Eigenvalues and singular values.

The vectors' derivatives divide by the gaps between values. Values that differ by no more than
rounding count as repeated, and their vectors are taken not to turn among themselves. That is true
for any loss that does not depend on which basis of their space was chosen.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, matrices
from jgrads._src.arguments.dtypes import COMPLEX, Tensor, attribute, widen
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels.linalg import schur, singular
from jgrads._src.kernels.linalg.basics import (
    adjoint,
    as_complex,
    fold_completion,
    from_diagonal,
    hermitian_from_lower,
    identity_like,
    largest_in_column,
    like,
    phases,
    product,
    scale_columns,
    skew_part,
)
from jgrads._src.kernels.linalg.failures import guard, is_finite, on_finite
from jgrads._src.kernels.linalg.resolution import resolution
from jgrads._src.ops.solvers import solve

Array = jax.Array
Pair = tuple[Array, Array]
Triple = tuple[Array, Array, Array]


class EigOutput(NamedTuple):
    e: Array
    v: Array


class SvdOutput(NamedTuple):
    s: Array
    u: Array
    v: Array


@op
def SelfAdjointEigV2(input: Tensor, compute_v: bool = True, name: str | None = None) -> EigOutput:
    """input = v diag(e) vᴴ with e ascending, for a Hermitian matrix given by its lower triangle.

    The sign of a real eigenvector is arbitrary. The largest entry of a complex one is positive.
    Without `compute_v`, v is a scalar 0.

    Gradient: Lower triangular: v (diag(∂e) + F ∘ vᴴ∂v) vᴴ for real input, folded onto the triangle
    that is read, where Fᵢⱼ = 1 / (eⱼ − eᵢ).

    Ties: F is 0 where the gap is within the two values' rounding errors. Derivatives are then
    finite, and true if the loss uses only the sum of those values and the space of their vectors.
    The gradient is also true for any symmetric function of e alone. The cotangents do not
    determine that of v f(e) vᴴ there, so use `MatrixSquareRoot`, `linalg.expm` or `linalg.logm`.
    """
    a = matrices.read("input", input)
    e, v = _eigh(hermitian_from_lower(widen(a)))
    if not checks.flag("compute_v", compute_v):
        return EigOutput(e.astype(a.dtype), jnp.zeros((), a.dtype))
    return EigOutput(e.astype(a.dtype), _in_phase(v, v).astype(a.dtype))


@differentiable
def _eigh(a: Array) -> Pair:
    v, e = on_finite(lambda a: lax.linalg.eigh(a, symmetrize_input=False), a)
    return e, v


@_eigh.gradient
def _eigh_gradient(g: Any, y: Pair, a: Array) -> tuple[Array]:
    (ge, gv), (e, v, a) = guard(is_finite(y[1]), g, (*y, a))
    left = scale_columns(v, jnp.zeros_like(e) if ge is None else ge)
    if gv is not None:
        turn = skew_part(product(adjoint(v), gv.conj()))
        block = product(adjoint(v), a, v)
        left += product(v, _over_gaps(turn, block, e, resolution(e, block, v.mT, a, v)))
    return (product(left, adjoint(v)).conj(),)


@op
def Eig(
    input: Tensor, Tout: DTypeLike, compute_v: bool = True, name: str | None = None
) -> EigOutput:
    """input v = v diag(e) for any square matrix, in the complex dtype `Tout`.

    The eigenvalues of a complex matrix ascend in magnitude, and those of a real one are in no set
    order. Each eigenvector has length 1, and its largest entry is real. Without `compute_v`, v is a
    scalar 0.

    Gradient: v⁻ᵀ (diag(∂e) + F ∘ vᵀh) vᵀ, where Fᵢⱼ = 1 / (eⱼ − eᵢ), and h is ∂v less the parts
    that would change a vector's length or make its largest entry complex.

    Ties: As in `SelfAdjointEigV2`. A matrix with too few eigenvectors has no derivative, and its
    gradient may be huge or NaN.
    """
    a, dtype = matrices.read("input", input), attribute("Tout", Tout, COMPLEX)
    e, v = (y.astype(dtype) for y in _eig(widen(a)))
    return EigOutput(e, v if checks.flag("compute_v", compute_v) else jnp.zeros((), dtype))


@differentiable
def _eig(a: Array) -> Pair:
    return schur.eig(a) if a.shape[-1] else (as_complex(a).sum(-1), as_complex(a))


@_eig.gradient
def _eig_gradient(g: Any, y: Pair, a: Array) -> tuple[Array]:
    (ge, gv), (e, v, a) = guard(is_finite(y[1]), g, (*y, a))
    middle = from_diagonal(jnp.zeros_like(e) if ge is None else ge)
    if gv is not None:
        along = (gv * v).sum(-2)
        pinned = largest_in_column(abs(v.real) - abs(v.imag))
        twist = (along.imag / jnp.where(pinned, v.real, 0).sum(-2)).astype(v.dtype)
        gv -= scale_columns(v.conj(), along.real) + jnp.where(pinned, 1j * twist[..., None, :], 0)
        inverse = solve(v, identity_like(v))
        block = product(inverse, as_complex(a), v)
        middle += _over_gaps(product(v.mT, gv), block.mT, e, resolution(e, block, inverse, a, v))
    return (like(solve(v.mT, product(middle, v.mT)), a),)


@op
def Svd(
    input: Tensor, compute_uv: bool = True, full_matrices: bool = False, name: str | None = None
) -> SvdOutput:
    """input = u diag(s) vᴴ, with s descending and orthonormal columns in u and v.

    For m×n matrices, u and v have min(m, n) columns, or m and n with `full_matrices`. The common
    sign of two real vectors is arbitrary. The largest entry of a complex column of v is positive.
    Without `compute_uv`, u and v are scalar 0s.

    Gradient: u diag(∂s) vᴴ, plus terms in ∂u and ∂v over sⱼ − sᵢ, sⱼ + sᵢ and, unless the matrix is
    square, sⱼ. It is true for two or more added columns if the loss uses only their space.

    Ties: A term is 0 if its divisor is within the values' rounding errors. Derivatives are
    then finite, and true if the loss uses only the sum of the repeated values and is the same
    when their columns of u and v turn together, as u vᴴ is. The gradient is also true for any
    symmetric function of s alone. The cotangents do not determine that of u f(s) vᴴ there. At
    singular values of 0, only the first derivative is sure to be true.
    """
    a = matrices.read("input", input, square=False)
    full = checks.flag("full_matrices", full_matrices)
    if not checks.flag("compute_uv", compute_uv):
        unused = jnp.zeros((), a.dtype)
        return SvdOutput(_singular_values(widen(a)).astype(a.dtype), unused, unused)
    s, u, v = decompose(widen(a), full=full)
    k = s.shape[-1]
    u = jnp.concatenate([_in_phase(u[..., :k], v[..., :k]), _in_phase(u[..., k:], u[..., k:])], -1)
    return SvdOutput(*(y.astype(a.dtype) for y in (s, u, _in_phase(v, v))))


@jax.jit
def _in_phase(vectors: Array, guide: Array) -> Array:
    """Each library picks the phases of complex vectors in its own way, with its own derivative."""
    if not jnp.iscomplexobj(vectors) or 0 in guide.shape:
        return vectors
    return scale_columns(vectors, phases(guide))


_singular_values = differentiable(singular.values)
decompose = differentiable(singular.decompose)


@_singular_values.gradient
def _singular_values_gradient(g: Array, _s: Unsaved, a: Array) -> tuple[Array]:
    return _decompose_gradient((g, None, None), decompose(a, full=False), a, full=False)


@decompose.gradient
def _decompose_gradient(g: Any, y: Triple, a: Array, *, full: bool) -> tuple[Array]:
    (gs, *cotangents), (s, *bases, a) = guard(is_finite(a), g, (*y, a))
    k = s.shape[-1]
    u, v = (basis[..., :k] for basis in bases)
    left = scale_columns(u, jnp.zeros_like(s) if gs is None else gs)
    if all(c is None for c in cotangents):
        return (product(left, adjoint(v)).conj(),)
    gu, gv = (
        jnp.zeros_like(basis[..., :k]) if c is None else fold_completion(basis, c.conj(), k)
        for basis, c in zip(bases, cotangents, strict=True)
    )
    block, in_u, in_v = product(adjoint(u), a, v), product(adjoint(u), gu), product(adjoint(v), gv)
    noise = resolution(s, block, u.mT, a, v)
    together = _over_gaps(skew_part(in_u + in_v), block, s, noise)
    apart = _over_sums(skew_part(in_u - in_v), block, s, noise)
    left += product(u, together + apart)
    inverse = _over_sums(2 * identity_like(block), block, s, noise)
    if a.shape[-2] > k:
        left += product(gu - product(u, in_u), inverse)
    total = product(left, adjoint(v))
    if a.shape[-1] > k:
        total += product(u, inverse, adjoint(gv - product(v, in_v)))
    return (total.conj(),)


def _over_gaps(b: Array, block: Array, values: Array, noise: Array) -> Array:
    """x with x·block − block·x = b, for `block` = diag(values)."""
    return _sylvester(b, -block, block, _reciprocals(-values, values, noise).astype(b.dtype))


def _over_sums(b: Array, block: Array, values: Array, noise: Array) -> Array:
    """x with x·block + block·x = b, for `block` = diag(values)."""
    return _sylvester(b, block, block, _reciprocals(values, values, noise).astype(b.dtype))


def _reciprocals(rows: Array, columns: Array, noise: Array) -> Array:
    sums = lax.stop_gradient(rows[..., :, None] + columns[..., None, :])
    is_noise = abs(sums) <= noise
    return jnp.where(is_noise, 0, 1 / jnp.where(is_noise, 1, sums))


@differentiable
def _sylvester(b: Array, _left: Array, _right: Array, reciprocals: Array) -> Array:
    """x with left·x + x·right = b, for two matrices that are diagonal at this point.

    They are here for the higher derivatives. Nearby, a repeated value becomes a full block, of
    which the derivatives of the values hold only the diagonal.
    """
    return b * reciprocals


@_sylvester.gradient
def _sylvester_gradient(
    g: Array, x: Array, _b: Unsaved, left: Array, right: Array, reciprocals: Array
) -> tuple[Any, ...]:
    db = _sylvester(g, left.mT, right.mT, reciprocals)
    return db, lambda: -product(db, x.mT), lambda: -product(x.mT, db), None
