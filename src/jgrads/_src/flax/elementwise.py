"""Layers that have a weight for each feature, and mix no features."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.arguments import checks
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, check_features, named, read
from jgrads._src.ops.activations import Relu
from jgrads._src.ops.arithmetic import Mul


class PReLU(Layer):
    """x where it is positive and alpha · x elsewhere, as `keras.layers.PReLU`.

    `alpha` has `shape`: that of one sample, with 1 on the axes that share a slope.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import PReLU
    >>> PReLU(2, "ones", rngs=nnx.Rngs(0))(jnp.array([[-3.0, 2.0]])).tolist()
    [[-3.0, 2.0]]
    """

    @named
    def __init__(
        self,
        shape: Ints,
        alpha_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        sizes = checks.integers("shape", shape, least=1)
        self.alpha = self._weight("alpha_initializer", alpha_initializer, sizes, rngs)

    @named
    def __call__(self, inputs: Tensor) -> jax.Array:
        x = self._input(inputs)
        return Relu(x) - Mul(read(self.alpha, x.dtype), Relu(-x))


class LayerScale(Layer):
    """gamma · x along the last axis, as in ConvNeXt. `gamma` is (num_features,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import LayerScale
    >>> LayerScale(2, 0.5, rngs=nnx.Rngs(0))(jnp.array([[-3.0, 2.0]])).tolist()
    [[-1.5, 1.0]]
    """

    @named
    def __init__(
        self,
        num_features: int,
        init_values: float = 1e-6,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.num_features = checks.integer("num_features", num_features, least=1)
        value = checks.number("init_values", init_values)
        self.gamma = nnx.Param(jnp.full(self.num_features, value, self.param_dtype))

    @named
    def __call__(self, inputs: Tensor) -> jax.Array:
        x = self._input(inputs)
        check_features(x, -1, self.num_features, "num_features")
        return Mul(x, read(self.gamma, x.dtype))
