"""Data parallelism, on four virtual CPU devices and on two local processes."""

import math
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from examples import data_parallel
from jgrads import nn
from jgrads import raw_ops as ops
from jgrads.flax import Dense, EmbeddingBag
from tests.support.case import integers, normal, uniform
from tests.support.harness import assert_close, quick_jit

# No other length below has the factor 11, so it marks whatever grows with the batch.
DEVICES, SHARE = 4, 11
BATCH = DEVICES * SHARE


def mesh_of(devices, kind):
    return Mesh(np.array(jax.devices("cpu")[:devices]), ("batch",), axis_types=(kind,))


def batch(*shape):
    return normal(BATCH, *shape)


def spatial(value, rank=2):
    return [1, *[value] * rank, 1]


def conv(op, x, w, stride=1):
    return lambda x, w: op(x, w, spatial(stride, x.ndim - 2), "SAME"), batch(*x), normal(*w)


def pool(op, x, size, stride, padding="SAME"):
    rank = len(x) - 1
    return lambda x: op(x, spatial(size, rank), spatial(stride, rank), padding), batch(*x)


def dilation(size):
    def dilate(x, w):
        return ops.Dilation2D(x, w, spatial(1), spatial(1), "SAME")

    return dilate, batch(6, 6, 2), normal(size, size, 2)


def batch_norm(x, scale, offset):
    return ops.FusedBatchNormV3(x, scale, offset, [], [])[:3]


def with_zeros(x):
    return np.where(x > 1.09, np.float32(0), x)


# A function, and its arguments. Those whose first length is `BATCH` are sharded.
KERNELS = {
    "depthwise": conv(ops.DepthwiseConv2dNative, (6, 6, 16), (3, 3, 16, 1)),
    "depthwise-strided": conv(ops.DepthwiseConv2dNative, (7, 7, 3), (3, 3, 3, 2), 2),
    "depthwise-large": conv(ops.DepthwiseConv2dNative, (8, 8, 2), (8, 8, 2, 1), 2),
    "conv1x1": conv(ops.Conv2D, (5, 5, 4), (1, 1, 4, 6)),
    "conv1x1-strided": conv(ops.Conv2D, (5, 5, 4), (1, 1, 4, 6), 2),
    "conv3x3": conv(ops.Conv2D, (8, 8, 32), (3, 3, 32, 32)),
    "conv3x3-wide": conv(ops.Conv2D, (8, 16, 64), (3, 3, 64, 64)),
    "conv3x3-narrow": conv(ops.Conv2D, (8, 8, 4), (3, 3, 4, 8)),
    "conv3x3-stem": conv(ops.Conv2D, (8, 8, 3), (3, 3, 3, 32), 2),
    "conv3d": conv(ops.Conv3D, (4, 4, 4, 2), (3, 3, 3, 2, 3), 2),
    "max-pool": pool(ops.MaxPool, (7, 7, 3), 3, 2),
    "max-pool-large": pool(ops.MaxPool, (9, 9, 2), 8, 2),
    "max-pool-global": pool(ops.MaxPool, (4, 4, 3), 4, 1, "VALID"),
    "max-pool-argmax": pool(ops.MaxPoolWithArgmax, (6, 6, 3), 2, 2),
    "max-pool3d": pool(ops.MaxPool3D, (4, 4, 4, 2), 2, 2),
    "avg-pool": pool(ops.AvgPool, (7, 7, 3), 3, 2),
    "avg-pool-large": pool(ops.AvgPool, (9, 9, 2), 8, 2),
    "avg-pool-global": pool(ops.AvgPool, (4, 4, 3), 4, 1, "VALID"),
    "fractional-max": (lambda x: ops.FractionalMaxPool(x, spatial(1.5), seed=1)[0], batch(7, 7, 2)),
    "fractional-avg": (lambda x: ops.FractionalAvgPool(x, spatial(1.5), seed=1)[0], batch(7, 7, 2)),
    "dilation": dilation(3),
    "dilation-large": dilation(8),
    "batch-norm": (batch_norm, batch(3, 3, 4), normal(4), normal(4, seed=1)),
    "lrn": (ops.LRN, batch(2, 2, 16)),
    "dense": (lambda x, w, b: ops.BiasAdd(ops.MatMul(x, w), b), batch(6), normal(6, 5), normal(5)),
    "softmax": (ops.Softmax, batch(10)),
    "log-softmax": (ops.LogSoftmax, batch(10)),
    "cross-entropy": (ops.SoftmaxCrossEntropyWithLogits, batch(10), uniform(0, 1, BATCH, 10)),
    "sparse-cross-entropy": (
        ops.SparseSoftmaxCrossEntropyWithLogits,
        batch(10),
        integers(0, 10, BATCH),
    ),
    "top-k": (lambda x: ops.TopKV2(x, 3), batch(10)),
    "top-k-long": (lambda x: ops.TopKV2(x, 2), batch(256)),
    "nth-element": (lambda x: ops.NthElement(x, 4), batch(256)),
    "isotonic": (ops.IsotonicRegression, batch(10)),
    "cumsum": (lambda x: ops.Cumsum(x, 1), batch(1024)),
    "cumprod": (lambda x: ops.Cumprod(x, 1), with_zeros(uniform(0.9, 1.1, BATCH, 40))),
    "prod": (lambda x: ops.Prod(x, 1), with_zeros(uniform(0.9, 1.1, BATCH, 40))),
    "cumulative-logsumexp": (lambda x: ops.CumulativeLogsumexp(x, 1), batch(40)),
    "norm": (lambda x: ops.EuclideanNorm(x, 1), batch(10)),
    "zeta": (ops.Zeta, uniform(2, 3, 5), uniform(1, 2, BATCH, 5)),
}


def with_gradients(function):
    def run(*xs):
        def loss(*xs):
            ys = jax.tree.leaves(function(*xs))
            return sum(jnp.sin(y).sum() for y in ys if y.dtype == np.float32), ys

        floats = [i for i, x in enumerate(xs) if x.dtype == np.float32]
        return jax.grad(loss, floats, has_aux=True)(*xs)

    return run


def batch_traffic(compiled):
    """The instructions that gather anything, or send what grows with the batch between devices."""
    pattern = r"= (.*?) (all-gather|all-to-all|all-reduce|collective-permute|reduce-scatter)[-(]"
    return [
        f"{kind} {result}"
        for result, kind in re.findall(pattern, compiled.as_text())
        if kind != "all-reduce"
        or any(
            math.prod(map(int, shape.split(","))) % SHARE == 0
            for shape in re.findall(r"\[([\d,]+)\]", result)
        )
    ]


def sharded(xs, mesh):
    return [
        jax.device_put(x, NamedSharding(mesh, P("batch") if len(x) == BATCH else P())) for x in xs
    ]


def test_a_gathered_batch_is_noticed():
    (x,) = sharded([batch(3)], mesh_of(DEVICES, AxisType.Auto))
    assert batch_traffic(quick_jit(lambda x: jax.lax.map(jnp.sin, x)).lower(x).compile())


@pytest.mark.sample(0.062)
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_keeps_the_batch_sharded(name):
    function, *xs = KERNELS[name]
    run = quick_jit(with_gradients(function))
    expected = run(*xs)
    for kind in (AxisType.Auto, AxisType.Explicit):
        mesh = mesh_of(DEVICES, kind)
        placed = sharded(xs, mesh)
        with jax.set_mesh(mesh):
            compiled = run.lower(*placed).compile()
            results = compiled(*placed)
        assert not batch_traffic(compiled), kind
        assert_close(results, expected, str(kind))
        for y in jax.tree.leaves(results):
            share = (SHARE, *y.shape[1:]) if len(y) == BATCH else y.shape
            assert y.sharding.shard_shape(y.shape) == share, kind


@pytest.mark.parametrize("context", [True, False], ids=["set_mesh", "no context"])
def test_explicit_axes_eagerly_and_under_vmap(context):
    mesh = mesh_of(DEVICES, AxisType.Explicit)
    axis = jax.device_put(np.int32([1, 2]), NamedSharding(mesh, P()))

    def f(x, w, labels):
        y = ops.Conv2D(ops.AvgPool(x, spatial(2), spatial(2), "SAME"), w, spatial(1), "SAME")
        return ops.SparseSoftmaxCrossEntropyWithLogits(ops.Mean(y, axis), labels).loss

    def rows(x):
        return jax.vmap(lambda row: ops.MaxPool(row[None], spatial(2), spatial(2), "SAME"))(x)

    xs = batch(4, 4, 2), normal(1, 1, 2, 3), integers(0, 3, BATCH)
    expected = quick_jit(with_gradients(f))(*xs), quick_jit(with_gradients(rows))(xs[0])
    x, w, labels = sharded(xs, mesh)
    with jax.set_mesh(mesh if context else None):
        assert jax.typeof(f(x, w, labels)).sharding.spec == P("batch")
        assert_close(f(x, w, labels), expected[0][1])
        assert_close(quick_jit(with_gradients(f))(x, w, labels), expected[0])
        assert_close(quick_jit(with_gradients(rows))(x), expected[1])
        with pytest.raises(ValueError, match=r"`labels` must lie in \[0, 3\), got 3"):
            f(x, w, labels + 1)


STEPS = 2
# An offset that the next batch norm removes gets only rounding noise, which is 0 by chance.
UP_TO_ROUNDING = {"tolerance": 1e-9, "exact_zeros": False}


@pytest.fixture(scope="module")
def on_one_device():
    """In float64: in float32, rounding moves some activations across a kink of Relu6."""
    with jax.enable_x64(True):
        params = data_parallel.train(mesh_of(1, AxisType.Auto), STEPS, seed=0)
    first = data_parallel.MODEL.init(np.random.default_rng(0))
    assert all(np.abs(params[k] - first[k]).max() > 1e-5 for k in first if k.endswith("filter"))
    return params


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_the_example_on_four_devices(on_one_device, tmp_path, capsys):
    with jax.enable_x64(True):
        data_parallel.main(["--steps", str(STEPS), "--save", str(tmp_path / "params.npz")])
    assert "4 of 4 devices" in capsys.readouterr().out
    assert_close(dict(np.load(tmp_path / "params.npz")), on_one_device, **UP_TO_ROUNDING)


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_the_example_on_two_processes(on_one_device, tmp_path):
    """Each has two of the four devices."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "examples.data_parallel", "--steps", str(STEPS)]
    command += ["--coordinator", address, "--processes", "2", "--save", tmp_path / "params.npz"]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")} | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_ENABLE_X64": "1",
        "XLA_FLAGS": "--xla_backend_optimization_level=0",
    }
    options = {"env": environment, "cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([*command, "--process-id", i], **options) for i in "01"]
    try:
        for i, worker in enumerate(workers):
            printed = worker.communicate(timeout=1800)[0].decode()
            assert worker.returncode == 0 and f"process {i}: 2 of 4 devices" in printed
    finally:
        for worker in workers:
            worker.kill()
    assert_close(dict(np.load(tmp_path / "params.npz")), on_one_device, **UP_TO_ROUNDING)


def test_the_example_refuses_what_it_cannot_split(capsys):
    with pytest.raises(ValueError, match="across 3 devices"):
        data_parallel.train(mesh_of(3, AxisType.Auto), STEPS, seed=0)
    with pytest.raises(SystemExit):
        data_parallel.parse(["--processes", "2"])
    assert "--coordinator" in capsys.readouterr().err


@pytest.mark.parametrize(
    "make, x, spec",
    [
        (lambda r: EmbeddingBag(5, 2, rngs=r), integers(0, 5, 4, 3), P("b")),
        (lambda r: EmbeddingBag(5, 2, mask_zero=True, rngs=r), integers(0, 5, 4, 3), P("b")),
        (lambda r: Dense(5, 2, rngs=r), normal(3, 4, 5), P(None, "b")),
    ],
)
def test_layers_on_explicit_axes(make, x, spec):
    step = nnx.jit(nnx.value_and_grad(lambda layer, x: (layer(x) ** 2).sum()))
    expected = step(make(nnx.Rngs(0)), x)
    with jax.set_mesh(jax.make_mesh((2,), ("b",), (AxisType.Explicit,))):
        got = step(make(nnx.Rngs(0)), jax.device_put(x, spec))
    assert_close(got, expected)


def test_a_lookup_keeps_the_sharding_of_its_ids():
    table, ids = normal(5, 2), integers(0, 5, 4, 3)
    with jax.set_mesh(jax.make_mesh((2,), ("b",), (AxisType.Explicit,))):
        found = jax.jit(nn.embedding_lookup)(table, jax.device_put(ids, P("b")))
    assert found.sharding.spec[0] == "b"
    assert_close(found, table[ids])
