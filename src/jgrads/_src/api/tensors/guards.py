"""Functions that pass a tensor on, perhaps once it is checked."""

import jax

from jgrads._src.arguments import errors
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.public import alias, public
from jgrads._src.ops import guards

identity = alias("identity", guards.Identity)
identity_n = alias("identity_n", guards.IdentityN)
stop_gradient = alias("stop_gradient", guards.StopGradient)
check_numerics = alias("debugging.check_numerics", guards.CheckNumerics)


@public
def ensure_shape(x: Tensor, shape: guards.PartialShape, name: str | None = None) -> jax.Array:
    """`x`, which must have `shape`. None stands for any size, and None alone for any rank."""
    with errors.renaming(input="x"):
        return guards.EnsureShape(x, shape)


@public
def assert_all_finite(x: Tensor, message: str, name: str | None = None) -> jax.Array:
    """`x`, which must hold no NaN or infinity. Unlike `check_numerics`, its gradient may.

    It is an assertion: it is checked under `jit` too, even if its result is not used.
    """
    with errors.renaming(tensor="x"):
        guards.CheckNumerics(x, message)
    return guards.Identity(x)


@public
def guarantee_const(input: Tensor, name: str | None = None) -> jax.Array:
    """`input`. The hint that it is constant means nothing in JAX."""
    return guards.Identity(input)
