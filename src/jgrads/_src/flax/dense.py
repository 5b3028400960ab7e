"""The fully connected layers."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.api.linalg.products import einsum
from jgrads._src.arguments import checks
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.flax import activations
from jgrads._src.flax import precision as precisions
from jgrads._src.flax.activations import Activation
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, check_features, named, read
from jgrads._src.flax.precision import Precision
from jgrads._src.ops.bias import BiasAdd
from jgrads._src.ops.linalg import BatchMatMulV2


class Dense(Layer):
    """activation(inputs @ kernel + bias) over the last axis, as `keras.layers.Dense`.

    `kernel` is (in_features, units), and `bias` is (units,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Dense
    >>> layer = Dense(3, 2, "relu", kernel_initializer="ones", rngs=nnx.Rngs(0))
    >>> layer(jnp.array([[1.0, 2.0, 3.0]])).tolist()
    [[6.0, 6.0]]
    """

    precision: str | None = None  # for a pickled layer that lacks it

    @named
    def __init__(
        self,
        in_features: int,
        units: int,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
        precision: Precision = None,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.precision = precisions.check(precision)
        self.in_features = checks.integer("in_features", in_features, least=1)
        self.units = checks.integer("units", units, least=1)
        self.activation = activations.check(activation)
        shape = (self.in_features, self.units)
        self.kernel = self._weight("kernel_initializer", kernel_initializer, shape, rngs)
        self.bias = self._optional_weight(
            "use_bias", use_bias, "bias_initializer", bias_initializer, shape[1:], rngs
        )

    @named
    def __call__(self, inputs: Tensor) -> jax.Array:
        x = self._input(inputs)
        checks.min_rank("inputs", x, 1)
        check_features(x, -1, self.in_features)
        with precisions.applied(self.precision):
            y = BatchMatMulV2(jnp.atleast_2d(x), read(self.kernel, x.dtype))
        if self.bias is not None:
            y = BiasAdd(y, read(self.bias, x.dtype))
        return activations.apply(self.activation, y[0] if x.ndim == 1 else y)


class EinsumDense(Layer):
    """activation(einsum(equation, inputs, kernel) + bias), as `keras.layers.EinsumDense`.

    It takes the weights' shapes, where Keras works them out from the first input. `bias` lines up
    with the last axes of the result.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import EinsumDense
    >>> layer = EinsumDense("abc,cde->abde", (3, 4, 5), (4, 1), rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((2, 7, 3))).shape
    (2, 7, 4, 5)
    """

    @named
    def __init__(
        self,
        equation: str,
        kernel_shape: Ints,
        bias_shape: Ints | None = None,
        activation: Activation = None,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.equation, self.activation = equation, activations.check(activation)
        shape = checks.integers("kernel_shape", kernel_shape, least=1)
        self.kernel = self._weight("kernel_initializer", kernel_initializer, shape, rngs)
        shape = () if bias_shape is None else checks.integers("bias_shape", bias_shape, least=1)
        self.bias = self._optional_weight(
            "bias_shape", bias_shape is not None, "bias_initializer", bias_initializer, shape, rngs
        )

    @named
    def __call__(self, inputs: Tensor) -> jax.Array:
        x = self._input(inputs)
        y = einsum(self.equation, x, read(self.kernel, x.dtype))
        if self.bias is not None:
            y += jnp.broadcast_to(read(self.bias, x.dtype), y.shape)
        return activations.apply(self.activation, y)
