"""The normalization layers that treat each sample apart, and so have no modes."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.api.nn.normalization import batch_normalization, moments
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor, accumulator, coefficient, widen
from jgrads._src.arguments.shapes import Axes, axes
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, named, read
from jgrads._src.kernels.simd.choice import is_wanted
from jgrads._src.ops.standardize import native_kernel, standardize
from jgrads._src.ops.unary import Rsqrt, Sqrt
from jgrads._src.ops.variance import quick_moments

Array = jax.Array


class _AlongAxes(Layer):
    """A layer whose weights have an axis for each of `axis`, in the order of the input's axes."""

    def _configure(self, num_features: Ints, axis: Ints) -> None:
        self.num_features = checks.integers("num_features", num_features, least=1)
        self.axis = checks.integers("axis", axis)
        if len(self.axis) != len(self.num_features):
            raise errors.value_error("num_features", "have a size for each `axis`", num_features)

    def _axes(self, x: Array) -> tuple[int, ...]:
        found = tuple(sorted(axes("axis", self.axis, x.ndim)))
        if tuple(x.shape[i] for i in found) != self.num_features:
            need = f"have sizes {self.num_features} (`num_features`) on axes {self.axis}"
            raise errors.value_error("inputs", need, f"shape {x.shape}")
        return found

    def _spread(self, weight: nnx.Variable, x: Array) -> Array:
        """`weight` with the rank of `x`, in at least float32."""
        others = [i for i in range(x.ndim) if i not in self._axes(x)]
        return lax.expand_dims(read(weight, accumulator(x.dtype)), others)


class LayerNormalization(_AlongAxes):
    """gamma · (x − μ) / √(σ² + epsilon) + beta, as `keras.layers.LayerNormalization`.

    μ and σ² are taken over `axis`, whose sizes are `num_features`. `gamma` and `beta` have that
    shape. With `rms_scaling` the result is gamma · x / √(σ² + epsilon).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import LayerNormalization
    >>> LayerNormalization(2, epsilon=0, rngs=nnx.Rngs(0))(jnp.array([[1.0, 5.0]])).tolist()
    [[-1.0, 1.0]]
    """

    @named
    def __init__(
        self,
        num_features: Ints,
        axis: Ints = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Initializer = "zeros",
        gamma_initializer: Initializer = "ones",
        *,
        rms_scaling: bool = False,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self._configure(num_features, axis)
        self.epsilon = checks.number("epsilon", epsilon)
        self.rms_scaling = checks.flag("rms_scaling", rms_scaling)
        scale, center, shape = scale or rms_scaling, center and not rms_scaling, self.num_features
        self.gamma = self._optional_weight(
            "scale", scale, "gamma_initializer", gamma_initializer, shape, rngs
        )
        self.beta = self._optional_weight(
            "center", center, "beta_initializer", beta_initializer, shape, rngs
        )

    def _gamma_and_beta(self, x: Array) -> list[Array | None]:
        return [None if w is None else self._spread(w, x) for w in (self.gamma, self.beta)]

    def _normalize(self, x: Array, over: Axes, gamma: Array | None, beta: Array | None) -> Array:
        wide = widen(x)
        shapes = (None if v is None else v.shape for v in (gamma, beta))
        if not self.rms_scaling and is_wanted(wide) and native_kernel(x.shape, over, *shapes):
            own, epsilon = quick_moments(wide, over), coefficient(self.epsilon, wide)
            return standardize(wide, gamma, beta, own, epsilon, over).astype(x.dtype)
        mean, variance = moments(wide, over, keepdims=True)
        mean = jnp.zeros_like(mean) if self.rms_scaling else mean
        return batch_normalization(wide, mean, variance, beta, gamma, self.epsilon).astype(x.dtype)

    @named
    def __call__(self, inputs: Tensor) -> Array:
        x = self._input(inputs)
        return self._normalize(x, self._axes(x), *self._gamma_and_beta(x))


class GroupNormalization(LayerNormalization):
    """Normalizes each sample's groups of channels apart, as `keras.layers.GroupNormalization`.

    The channels lie on `axis`, and `groups=-1` gives each its own group. `gamma` and `beta` are
    (num_features,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import GroupNormalization
    >>> layer = GroupNormalization(4, groups=2, epsilon=0, rngs=nnx.Rngs(0))
    >>> layer(jnp.array([[1.0, 5.0, 30.0, 22.0]])).tolist()
    [[-1.0, 1.0, 1.0, -1.0]]
    """

    @named
    def __init__(
        self,
        num_features: int,
        groups: int = 32,
        axis: int = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Initializer = "zeros",
        gamma_initializer: Initializer = "ones",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        settings = (axis, epsilon, center, scale, beta_initializer, gamma_initializer)
        count = checks.integer("num_features", num_features, least=1)
        super().__init__(
            count, *settings, dtype=dtype, param_dtype=param_dtype, name=name, rngs=rngs
        )
        self.groups = count if groups == -1 else checks.integer("groups", groups, least=1)
        if count % self.groups:
            raise errors.value_error("groups", f"divide `num_features`, {count}", groups)

    @named
    def __call__(self, inputs: Tensor) -> Array:
        x = self._input(inputs)
        (axis,) = self._axes(x)

        def grouped(v: Array) -> Array:
            size = v.shape[axis] // self.groups
            return v.reshape(*v.shape[:axis], self.groups, size, *v.shape[axis + 1 :])

        gamma, beta = (None if v is None else grouped(v) for v in self._gamma_and_beta(x))
        over = tuple(i for i in range(1, x.ndim + 1) if i != axis)
        return self._normalize(grouped(x), over, gamma, beta).reshape(x.shape)


class RMSNormalization(_AlongAxes):
    """scale · x / √(mean(x²) + epsilon) over `axis`, as `keras.layers.RMSNormalization`.

    `scale` has the shape `num_features`.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import RMSNormalization
    >>> RMSNormalization(2, epsilon=0, rngs=nnx.Rngs(0))(jnp.array([[2.0, -2.0]])).tolist()
    [[1.0, -1.0]]
    """

    @named
    def __init__(
        self,
        num_features: Ints,
        axis: Ints = -1,
        epsilon: float = 1e-6,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self._configure(num_features, axis)
        self.epsilon = checks.number("epsilon", epsilon)
        self.scale = self._weight("initializer", "ones", self.num_features, rngs)

    @named
    def __call__(self, inputs: Tensor) -> Array:
        x = self._input(inputs)
        wide = widen(x)
        power = jnp.square(wide).mean(self._axes(x), keepdims=True)
        return (wide * Rsqrt(power + self.epsilon) * self._spread(self.scale, x)).astype(x.dtype)


class Normalization(_AlongAxes):
    """(x − mean) / √variance with fixed statistics, as `keras.layers.Normalization`.

    `mean` and `variance` are `nnx.BatchStat`s of the shape `num_features`, along `axis`. Assign
    them, since nothing trains them. With `axis=()` they are scalars. `invert` undoes the step.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import Normalization
    >>> layer = Normalization(2, rngs=nnx.Rngs(0))
    >>> layer.mean[...], layer.variance[...] = jnp.array([1.0, 2.0]), jnp.array([4.0, 1.0])
    >>> layer(jnp.array([[5.0, 5.0]])).tolist()
    [[2.0, 3.0]]
    """

    @named
    def __init__(
        self,
        num_features: Ints,
        axis: Ints = -1,
        *,
        invert: bool = False,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self._configure(num_features, axis)
        self.invert = checks.flag("invert", invert)
        statistic = (self.num_features, rngs, nnx.BatchStat, accumulator(self.param_dtype))
        self.mean = self._weight("initializer", "zeros", *statistic)
        self.variance = self._weight("initializer", "ones", *statistic)

    @named
    def __call__(self, inputs: Tensor) -> Array:
        # Raw features may be large, so they are rounded to `dtype` only once they are scaled.
        dtype, x = self._input(inputs).dtype, jnp.asarray(inputs)
        x = x.astype(jnp.promote_types(x.dtype, accumulator(dtype)))
        mean = self._spread(self.mean, x)
        deviation = jnp.maximum(Sqrt(self._spread(self.variance, x)), 1e-7)
        return (x * deviation + mean if self.invert else (x - mean) / deviation).astype(dtype)
