"""Which programs get native kernels, and that every transform gives the same with them."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jgrads import accelerate, cpu_kernels, nn, raw_ops
from jgrads.flax import LSTM
from tests.kernels.simd.guarded import needs_kernels

pytestmark = needs_kernels

X, W = (
    np.random.default_rng(0).standard_normal(s, np.float32) for s in [(4, 6, 6, 8), (3, 3, 8, 8)]
)


def network(x, w):
    return jnp.sin(nn.conv2d(x, w, 1, "SAME") / 8).sum()


def in_plain_jax(x, w):
    y = lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jnp.sin(y / 8).sum()


def kernels(text):
    return set(re.findall(r"jgrads_([a-z_]+)_[0-9a-f]{12}", text))


def lowered(f, *xs, **options):
    return jax.jit(f).trace(*xs).lower(**options).as_text()


def assert_close(got, want):
    for a, b in zip(*map(jax.tree.leaves, (got, want)), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5 * abs(b).max())


def mesh(kind=AxisType.Auto, devices=4):
    return Mesh(np.array(jax.devices("cpu")[:devices]), ("batch",), axis_types=(kind,))


def gradient(f):
    return jax.grad(f, (0, 1))


TRANSFORMS = {
    "grad": gradient,
    "jvp": lambda f: lambda *xs: jax.jvp(f, xs, xs),
    "forward over reverse": lambda f: lambda *xs: jax.jvp(gradient(f), xs, xs),
    "reverse over reverse": lambda f: gradient(lambda *xs: (gradient(f)(*xs)[0] ** 2).sum()),
    "vmap": lambda f: lambda x, w: jax.vmap(jax.grad(f), (0, None))(jnp.stack([x, 1 - x]), w),
    "checkpoint": lambda f: gradient(jax.checkpoint(f)),
    "scan": lambda f: gradient(lambda x, w: lax.map(lambda v: f(x * v, w), jnp.ones(2)).sum()),
    "shard_map": lambda f: jax.shard_map(
        gradient(f), mesh=mesh(), in_specs=(P("batch"), P()), out_specs=(P("batch"), P())
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_keeps_the_kernels_and_the_result(name):
    ours, theirs = (jax.jit(TRANSFORMS[name](f)) for f in (network, in_plain_jax))
    assert "convolve" in kernels(ours.lower(X, W).as_text())
    assert_close(ours(X, W), theirs(X, W))


def test_accelerate_gets_them():
    step = jax.jit(gradient(accelerate(in_plain_jax)))
    assert kernels(step.lower(X, W).as_text()) == {"convolve", "filter_gradient"}
    assert_close(step(X, W), jax.jit(gradient(in_plain_jax))(X, W))


def test_exports_accelerators_and_other_dtypes_get_none():
    step = gradient(network)
    exported = jax.export.export(jax.jit(step))(X, W)
    assert not kernels(exported.mlir_module())
    assert_close(exported.call(X, W), jax.jit(step)(X, W))
    assert not kernels(lowered(step, X, W, lowering_platforms=("cuda",)))
    assert not kernels(lowered(step, X, W, lowering_platforms=("tpu",)))
    assert not kernels(lowered(step, X.astype(np.float16), W.astype(np.float16)))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("devices", [1, 4])
def test_a_sharded_batch_is_not_gathered(kind, devices):
    x = jax.device_put(X, NamedSharding(mesh(kind, devices), P("batch")))
    with jax.set_mesh(x.sharding.mesh):
        step = jax.jit(gradient(network)).lower(x, W).compile()
        got = step(x, W)
    assert "all-gather" not in step.as_text() and bool(kernels(step.as_text())) == (devices == 1)
    assert_close(got, jax.jit(gradient(in_plain_jax))(X, W))


def depthwise(x, w):
    return nn.depthwise_conv2d(x, w[..., :1], [1] * 4, "SAME").sum()


def depthwise_in_plain_jax(x, w):
    axes = ("NHWC", "HWOI", "NHWC")
    y = lax.conv_general_dilated(x, w[..., :1], (1, 1), "SAME", None, None, axes, 8)
    return y.sum()


@pytest.mark.parametrize("f", [depthwise, accelerate(depthwise_in_plain_jax)], ids=["op", "jax"])
def test_the_switch_changes_a_function_that_was_compiled_before(f):
    step, found = jax.jit(jax.value_and_grad(f, (0, 1))), {}
    for kind in ("native", "tuned", "plain"):
        with cpu_kernels(kind):
            text = step.lower(X, W).as_text()
            assert_close(step(X, W), jax.value_and_grad(depthwise_in_plain_jax, (0, 1))(X, W))
        found[kind] = bool(kernels(text)), text.count("stablehlo.convolution")
    assert found == {"native": (True, 0), "tuned": (False, 0), "plain": (False, 3)}


@pytest.mark.parametrize("kind", ["tuned", "plain"])
def test_the_switch_holds_for_a_gradient_that_is_taken_outside_it(kind):
    assert not kernels(lowered(gradient(cpu_kernels(kind)(network)), X, W))


def test_the_switch_names_its_choices():
    with pytest.raises(ValueError, match=r"native.*tuned.*plain"), cpu_kernels("fast"):
        pass


IDS = np.arange(24, dtype=np.int32)


def lstm(x):
    """Rows of an image as steps, of which the first and two later ones are masked."""
    layer = LSTM(8, 5, return_sequences=True, rngs=nnx.Rngs(0))
    steps = x.reshape(len(x), -1, 8)
    return layer(steps, mask=jnp.broadcast_to(np.arange(36) % 17 > 0, steps.shape[:2]))


OTHERS = {
    "lstm": lstm,
    "softmax": lambda x: nn.softmax(x.reshape(len(x), -1)),
    "log_softmax": lambda x: nn.log_softmax(x.reshape(len(x), -1)),
    "cross_entropy": lambda x: nn.sparse_softmax_cross_entropy_with_logits(
        IDS[: len(x)], x.reshape(len(x), -1)
    ),
    "max_pool": lambda x: nn.max_pool2d(x, 3, 2, "SAME"),
    "segment_sum": lambda x: raw_ops.SparseSegmentMean(
        x.reshape(-1, 8), IDS * 7 % 30, IDS // 5, num_segments=5
    ),
    "cumprod": lambda x: raw_ops.Cumprod(1 + x.reshape(-1, 48) / 9, 1, reverse=True),
    "column_moments": lambda x: nn.moments(x, [0, 1, 2])[1],
}


def loss_of(name):
    return lambda x, w: jnp.sin(3 * OTHERS[name](x * w[0, 0, 0])).sum()


@pytest.mark.parametrize("name", OTHERS)
def test_an_op_gets_its_kernel_unless_it_is_exported(name):
    step = jax.jit(gradient(loss_of(name)))
    exported = jax.export.export(step)(X, W)
    assert name in kernels(step.lower(X, W).as_text()) and not kernels(exported.mlir_module())
    assert_close(step(X, W), exported.call(X, W))


@pytest.mark.parametrize("transform", list(TRANSFORMS)[1:])
@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.sample(0.03)
def test_a_transform_of_another_op(name, transform):
    f, change = loss_of(name), TRANSFORMS[transform]
    ours, theirs = (jax.jit(change(cpu_kernels(kind)(f))) for kind in ("native", "tuned"))
    assert_close(ours(X, W), theirs(X, W))
