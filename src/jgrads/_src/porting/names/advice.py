"""What to tell a person about a name that has no counterpart."""

from jgrads._src.api.tensors.absent import ADVICE
from jgrads._src.porting.names.tables import split

_STATEFUL = "JAX keeps no random state. Use `random.stateless_*`, `jax.random` or `keras.random`"
_ADVICE = {
    "random random_normal random_uniform random_shuffle truncated_normal multinomial "
    "set_random_seed": _STATEFUL,
    "Session InteractiveSession placeholder placeholder_with_default get_default_graph GraphKeys "
    "get_collection add_to_collection global_variables_initializer": (
        "Write the graph as a function of its inputs, and compile it with `jax.jit`"
    ),
    "get_variable variable_scope assign assign_add assign_sub trainable_variables": ADVICE[
        "Variable"
    ],
    "disable_v2_behavior disable_eager_execution disable_tensor_equality disable_v2_tensorshape": (
        "Remove it. `==` on arrays compares their elements, and a shape holds plain integers"
    ),
    "layers estimator feature_column": "Use Keras 3 or `jgrads.flax`",
    "test": "Use `unittest` or pytest, with `numpy.testing` and `jgrads.testing`",
    "experimental.numpy": "Use `jax.numpy`, whose gradients at ties and kinks are JAX's",
    "python": "This is private to TensorFlow. Use its public name",
    "keras": "Keras 3 has no such name",
    "keras.backend": "Keras 3 has no such name. Look in `keras.ops` and `keras.random`",
    "keras.optimizers.legacy": "Use the optimizers of `keras.optimizers`",
}
_ALL = ADVICE | {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def advice(path: str) -> str:
    """The advice for `tf.<path>`."""
    return _ALL.get(split(path.removeprefix("compat.v1."), _ALL)[0], "jgrads has no such name")
