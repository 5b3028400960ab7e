"""What to use in place of the names of TensorFlow that have no place in JAX."""

from functools import partial

_ADVICE = {
    "Variable Module variable_creator_scope": (
        "Keep arrays in a pytree and pass it to the function, or use `flax.nnx.Param` and "
        "`flax.nnx.Module`"
    ),
    "GradientTape gradients hessians autodiff RegisterGradient no_gradient IndexedSlices": (
        "Write the computation as a function, and use `jax.grad`, `jax.value_and_grad`, `jax.vjp` "
        "or `jax.hessian`"
    ),
    "function autograph Graph Operation xla init_scope": (
        "Use `jax.jit`. It does not rewrite Python's `if` and `while`, so branch on traced values "
        "with `cond` and `while_loop`"
    ),
    "keras": "Use the layers of `jgrads.flax`, or Keras itself with KERAS_BACKEND=jax",
    "data io audio queue": "Load data outside `jit`, with NumPy, Grain or `tf.data` itself",
    "initializers constant_initializer ones_initializer zeros_initializer "
    "random_normal_initializer random_uniform_initializer": "Use `jax.nn.initializers`",
    "optimizers losses metrics": "Use Optax, or the losses in `jgrads.nn`",
    "train saved_model lite": "Save arrays with Orbax, and programs with `jax.export`",
    "SparseTensor sparse": (
        "Pass indices and values to the `Sparse*` ops of `jgrads.raw_ops`, or use "
        "`jax.experimental.sparse`"
    ),
    "RaggedTensor ragged sets": "Pad and mask, or use the segment sums of `jgrads.math`",
    "string strings as_string lookup": "JAX has no strings. Turn them into integers beforehand",
    "py_function numpy_function": "Use `jax.pure_callback`",
    "device distribute config tpu": "Use `jax.devices`, `jax.device_put` and `jax.sharding`",
    "errors": "Bad input raises `ValueError` or `TypeError`",
    "summary profiler": "Use `jax.profiler`, and write summaries outside `jit`",
    "compat experimental": "Use the names of TensorFlow 2, or `jax.numpy`",
    "flax": "Run `import jgrads.flax` first",
}
_OF_RANDOM = {
    **{
        name: f"JAX has no random state. Use `random.stateless_{name}` with a new seed each time"
        for name in ("uniform", "normal", "truncated_normal", "gamma", "poisson", "categorical")
    },
    "shuffle": "JAX has no random state. Use `random.experimental.stateless_shuffle`",
    "set_seed Generator get_global_generator set_global_generator create_rng_state": (
        "JAX has no random state. Pass a seed along, and make new ones with `random.split`"
    ),
    "all_candidate_sampler fixed_unigram_candidate_sampler learned_unigram_candidate_sampler "
    "log_uniform_candidate_sampler uniform_candidate_sampler": "Use `jax.random.choice`, with `p=`",
}


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: advice for names, advice in table.items() for name in names.split()}


ADVICE, RANDOM_ADVICE = _by_name(_ADVICE), _by_name(_OF_RANDOM)


def _missing(module: str, table: dict[str, str], name: str) -> None:
    advice = f". {table[name]}." if name in table else ""
    raise AttributeError(f"module {module!r} has no attribute {name!r}{advice}", name=name)


missing_attribute = partial(_missing, "jgrads", ADVICE)
missing_random = partial(_missing, "jgrads.random", RANDOM_ADVICE)
