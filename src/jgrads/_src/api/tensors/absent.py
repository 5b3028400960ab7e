"""What to use in place of the names of TensorFlow that have no place in JAX."""

_ADVICE = {
    "Variable Module variable_creator_scope": (
        "Keep arrays in a pytree and pass it to the function, or use `flax.nnx.Param` and "
        "`flax.nnx.Module`"
    ),
    "GradientTape gradients hessians autodiff RegisterGradient no_gradient IndexedSlices": (
        "Write the computation as a function, and use `jax.grad`, `jax.value_and_grad`, `jax.vjp` "
        "or `jax.hessian`"
    ),
    "function autograph Graph Operation xla init_scope inside_function": (
        "Use `jax.jit`. It does not rewrite Python's `if` and `while`, so branch on traced values "
        "with `cond` and `while_loop`"
    ),
    "keras": "Use the layers of `jgrads.flax`, or Keras itself with KERAS_BACKEND=jax",
    "data io audio queue": "Load data outside `jit`, with NumPy, Grain or `tf.data` itself",
    "random": "Use `jax.random`, whose functions take a key",
    "initializers constant_initializer ones_initializer zeros_initializer "
    "random_normal_initializer random_uniform_initializer": "Use `jax.nn.initializers`",
    "optimizers losses metrics": "Use Optax, or the losses in `jgrads.nn`",
    "train saved_model lite": "Save arrays with Orbax, and programs with `jax.export`",
    "TensorArray": "Use `scan` or `map_fn`, or carry an array and write with `x.at[i].set(value)`",
    "SparseTensor sparse": (
        "Pass indices and values to the `Sparse*` ops of `jgrads.raw_ops`, or use "
        "`jax.experimental.sparse`"
    ),
    "RaggedTensor ragged sets": "Pad and mask, or use the segment sums of `jgrads.math`",
    "string strings as_string lookup": "JAX has no strings. Turn them into integers beforehand",
    "bitwise": "Use the operators &, |, ^, ~, << and >>",
    "print": "Use `jax.debug.print`",
    "py_function numpy_function": "Use `jax.pure_callback`",
    "device distribute config tpu": "Use `jax.devices`, `jax.device_put` and `jax.sharding`",
    "errors": "Bad input raises `ValueError` or `TypeError`",
    "summary profiler": "Use `jax.profiler`, and write summaries outside `jit`",
    "compat experimental": "Use the names of TensorFlow 2, or `jax.numpy`",
    "flax": "Run `import jgrads.flax` first",
}
ADVICE = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def missing_attribute(name: str) -> None:
    advice = f". {ADVICE[name]}." if name in ADVICE else ""
    raise AttributeError(f"module 'jgrads' has no attribute {name!r}{advice}", name=name)
