"""Linear algebra, with the names, parameters and defaults of `tf.linalg`."""

from jgrads._src.api.linalg.banded import banded_triangular_solve as banded_triangular_solve
from jgrads._src.api.linalg.banded import tridiagonal_matmul as tridiagonal_matmul
from jgrads._src.api.linalg.banded import tridiagonal_solve as tridiagonal_solve
from jgrads._src.api.linalg.decompositions import cholesky as cholesky
from jgrads._src.api.linalg.decompositions import eig as eig
from jgrads._src.api.linalg.decompositions import eigh as eigh
from jgrads._src.api.linalg.decompositions import eigvals as eigvals
from jgrads._src.api.linalg.decompositions import eigvalsh as eigvalsh
from jgrads._src.api.linalg.decompositions import expm as expm
from jgrads._src.api.linalg.decompositions import logm as logm
from jgrads._src.api.linalg.decompositions import qr as qr
from jgrads._src.api.linalg.decompositions import sqrtm as sqrtm
from jgrads._src.api.linalg.decompositions import svd as svd
from jgrads._src.api.linalg.diagonals import band_part as band_part
from jgrads._src.api.linalg.diagonals import diag as diag
from jgrads._src.api.linalg.diagonals import diag_part as diag_part
from jgrads._src.api.linalg.diagonals import eye as eye
from jgrads._src.api.linalg.diagonals import set_diag as set_diag
from jgrads._src.api.linalg.diagonals import tensor_diag as tensor_diag
from jgrads._src.api.linalg.diagonals import tensor_diag_part as tensor_diag_part
from jgrads._src.api.linalg.diagonals import trace as trace
from jgrads._src.api.linalg.lu import lu as lu
from jgrads._src.api.linalg.lu import lu_matrix_inverse as lu_matrix_inverse
from jgrads._src.api.linalg.lu import lu_reconstruct as lu_reconstruct
from jgrads._src.api.linalg.lu import lu_solve as lu_solve
from jgrads._src.api.linalg.norms import global_norm as global_norm
from jgrads._src.api.linalg.norms import norm as norm
from jgrads._src.api.linalg.norms import normalize as normalize
from jgrads._src.api.linalg.products import adjoint as adjoint
from jgrads._src.api.linalg.products import cross as cross
from jgrads._src.api.linalg.products import einsum as einsum
from jgrads._src.api.linalg.products import matmul as matmul
from jgrads._src.api.linalg.products import matrix_transpose as matrix_transpose
from jgrads._src.api.linalg.products import matvec as matvec
from jgrads._src.api.linalg.products import tensordot as tensordot
from jgrads._src.api.linalg.systems import cholesky_solve as cholesky_solve
from jgrads._src.api.linalg.systems import det as det
from jgrads._src.api.linalg.systems import inv as inv
from jgrads._src.api.linalg.systems import logdet as logdet
from jgrads._src.api.linalg.systems import lstsq as lstsq
from jgrads._src.api.linalg.systems import matrix_rank as matrix_rank
from jgrads._src.api.linalg.systems import pinv as pinv
from jgrads._src.api.linalg.systems import slogdet as slogdet
from jgrads._src.api.linalg.systems import solve as solve
from jgrads._src.api.linalg.systems import triangular_solve as triangular_solve
from jgrads._src.api.math.l2_normalize import l2_normalize as l2_normalize
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
