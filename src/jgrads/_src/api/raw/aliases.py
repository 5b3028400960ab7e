"""Ops that are a raw op under another name, or that pass their input on."""

from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed
from jgrads._src.ops import (
    determinants,
    diagonals,
    einsum,
    factorizations,
    fourier,
    least_squares,
    segments,
    solvers,
    spectra,
)

# Before 1.0, TensorFlow had separate ops for batches of matrices and signals.
for _op in (
    determinants.MatrixDeterminant,
    diagonals.MatrixBandPart,
    diagonals.MatrixDiag,
    diagonals.MatrixDiagPart,
    diagonals.MatrixSetDiag,
    factorizations.Cholesky,
    fourier.FFT,
    fourier.FFT2D,
    fourier.FFT3D,
    fourier.IFFT,
    fourier.IFFT2D,
    fourier.IFFT3D,
    least_squares.MatrixSolveLs,
    solvers.MatrixInverse,
    solvers.MatrixSolve,
    solvers.MatrixTriangularSolve,
    spectra.SelfAdjointEigV2,
    spectra.Svd,
):
    composed(f"Batch{_op.__name__}")(_op)

composed("SegmentMaxV2")(segments.UnsortedSegmentMax)
composed("SegmentMinV2")(segments.UnsortedSegmentMin)
composed("SegmentProdV2")(segments.UnsortedSegmentProd)
composed("SegmentSumV2")(segments.UnsortedSegmentSum)


@composed()
def XlaEinsum(a: Tensor, b: Tensor, equation: str) -> Tensor:
    return einsum.Einsum([a, b], equation)


@composed(
    *("Copy", "CopyHost", "CopyToMesh", "DeepCopy", "GuaranteeConst", "Relayout", "_EagerConst"),
    *("DebugGradientIdentity", "DebugIdentity", "DebugIdentityV2", "DebugIdentityV3"),
    *("DebugGradientRefIdentity", "XlaClusterOutput", "XlaSharding"),
)
def _unchanged(input: Tensor) -> Tensor:
    """What these ops say about devices and debuggers means nothing in JAX."""
    return input


@composed("CopyToMeshGrad", "RelayoutLike")
def _first_unchanged(input: Tensor, like: Tensor) -> Tensor:
    return input
