"""Turns a workload into one call per library that returns the value and every gradient."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import jgrads
from benchmarks.workload import Inputs, Workload

Run = Callable[[], tuple[Any, Inputs]]
"""Computes (value, gradients by input name), and returns when they are ready."""


def _jax(function: Callable[..., Any], variables: Inputs, constants: Inputs, g: np.ndarray) -> Run:
    @jax.jit
    def run(variables: Inputs, constants: Inputs, g: jax.Array) -> tuple[Any, Inputs]:
        y, pullback = jax.vjp(lambda v: function(**v, **constants), variables)
        return y, pullback(g)[0]

    arguments = jax.device_put((variables, constants, g))
    return lambda: jax.block_until_ready(run(*arguments))


def _tensorflow(
    function: Callable[..., Any], variables: Inputs, constants: Inputs, g: np.ndarray
) -> Run:
    import tensorflow as tf

    @tf.function(autograph=False)
    def run(variables: Inputs, constants: Inputs, g: Any) -> tuple[Any, Inputs]:
        with tf.GradientTape() as tape:
            tape.watch(variables)
            y = function(tf, **variables, **constants)
        return y, tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(y, variables, g))

    arguments = tf.nest.map_structure(tf.constant, (variables, constants, g))
    return lambda: run(*arguments)


def _torch(
    function: Callable[..., Any], variables: Inputs, constants: Inputs, g: np.ndarray
) -> Run:
    import torch

    if on_gpu():
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False

    def tensor(name: str, value: np.ndarray) -> Any:
        x = torch.tensor(value)
        if name.endswith("filter"):
            x = x.movedim(-1, 0).contiguous().movedim(0, -1)
        return x.long() if x.dtype == torch.int32 else x

    leaves = {k: tensor(k, v).requires_grad_() for k, v in variables.items()}
    fixed, cotangent = {k: tensor(k, v) for k, v in constants.items()}, torch.tensor(g)

    def run() -> tuple[Any, Inputs]:
        y = function(torch, **leaves, **fixed)
        grads = torch.autograd.grad(y, list(leaves.values()), cotangent)
        if y.is_cuda:
            torch.cuda.synchronize()
        return y, dict(zip(leaves, grads, strict=True))

    return run


_BUILDERS = {"jgrads": _jax, "jax": _jax, "tensorflow": _tensorflow, "torch": _torch}


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def installed(peer: str) -> bool:
    """Whether `peer` is installed for JAX's device. TensorFlow is timed only on CPU."""
    if importlib.util.find_spec(peer) is None:
        return False
    if not on_gpu() or peer == "jax":
        return True
    return peer == "torch" and importlib.import_module(peer).cuda.is_available()


class Data(NamedTuple):
    """A workload's inputs, split by whether they are differentiated, and a random cotangent."""

    variables: Inputs
    constants: Inputs
    g: np.ndarray


def data(workload: Workload) -> Data:
    rng = np.random.default_rng(0)
    inputs = workload.inputs(rng)
    variables = {
        k: v for k, v in inputs.items() if v.dtype.kind == "f" and k not in workload.constants
    }
    constants = {k: v for k, v in inputs.items() if k not in variables}
    shape = jax.eval_shape(workload.jgrads, **inputs).shape
    return Data(variables, constants, np.asarray(rng.standard_normal(shape, np.float32)))


def prepare(workload: Workload, peers: list[str], data: Data, with_tuned: bool) -> dict[str, Run]:
    """The runs of jgrads and of each peer that has this workload, all on the same data.

    The run "tuned" is jgrads as it is without `jgrads[cpu]`.
    """
    runs = {
        name: _BUILDERS[name](getattr(workload, name), *data)
        for name in ("jgrads", *peers)
        if getattr(workload, name)
    }
    if with_tuned:
        runs["tuned"] = _jax(jgrads.cpu_kernels("tuned")(workload.jgrads), *data)
    return runs
