"""What a convolution stores, and that cutting it into pieces or mapping it changes no result."""

import functools
import math
import re
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jgrads import accelerate, cpu_kernels, nn, raw_ops
from jgrads._src.arguments.window import Window
from jgrads._src.kernels import conv
from jgrads._src.kernels.conv import pieces
from tests.support.case import integers, normal
from tests.support.harness import assert_close, quick_jit


class Layer(NamedTuple):
    """A convolution with SAME padding. A filter with fewer channels than the input has groups."""

    x: tuple
    w: tuple
    stride: int = 1
    dilation: int = 1
    dtype: str = "float32"

    def __str__(self):
        return "-".join("x".join(map(str, np.ravel(field))) for field in self)

    def ours(self, x, w):
        rank = x.ndim - 2
        strides, dilations = ([1, *[n] * rank, 1] for n in (self.stride, self.dilation))
        if rank == 1:
            return nn.conv1d(x, w, strides, "SAME", dilations=dilations)
        op = raw_ops.Conv2D if rank == 2 else raw_ops.Conv3D
        return op(x, w, strides, "SAME", dilations=dilations)

    def plain(self, x, w):
        axes = "DHW"[5 - x.ndim :]
        return lax.conv_general_dilated(
            x,
            w,
            [self.stride] * len(axes),
            "SAME",
            rhs_dilation=[self.dilation] * len(axes),
            dimension_numbers=(f"N{axes}C", f"{axes}IO", f"N{axes}C"),
            feature_group_count=x.shape[-1] // w.shape[-2],
        )


def with_gradients(f):
    def run(x, w, g):
        y, pullback = jax.vjp(f, x, w)
        return y, *pullback(g)

    return run


def assert_bounded(step, f, x, w, dtype, sharding=None, devices=1):
    """Compiles `step(x, w, g)`. Its temporaries fit twice its operands and results, plus 64 MB."""
    x, w = (jax.ShapeDtypeStruct(shape, dtype) for shape in (x, w))
    g = jax.eval_shape(f, x, w)
    options = {"in_shardings": (sharding, None, sharding)} if sharding else {}
    cheaply = {"xla_backend_optimization_level": 0}
    compiled = jax.jit(step, compiler_options=cheaply, **options).lower(x, w, g).compile()
    arrays = [x, w, g, *jax.eval_shape(step, x, w, g)]
    size = sum(math.prod(a.shape) * a.dtype.itemsize for a in arrays) / devices
    assert compiled.memory_analysis().temp_size_in_bytes <= 2 * size + 64e6
    return compiled


LARGE = [
    Layer((1, 128, 128, 128, 32), (3, 3, 3, 32, 32)),
    Layer((1, 256, 256, 256, 1), (65, 1, 1, 1, 1)),
    Layer((16, 112, 112, 64), (7, 7, 64, 64), 2),
    Layer((8, 16000, 128), (41, 128, 256), 4),
    Layer((1024, 9, 9, 256), (3, 3, 256, 256)),
    Layer((4, 33, 33, 2048), (3, 3, 1, 2048), dilation=256),
    Layer((32, 224, 224, 3), (7, 7, 1, 96), 4),
]
MORE = [
    Layer((1, 2048, 2048, 64), (3, 3, 64, 64)),
    Layer((1, 3, 500_000, 64), (3, 3, 64, 64), 2),
    Layer((1, 4_000_000, 32), (15, 32, 32), 2),
    Layer((1021, 32, 32, 3), (5, 5, 3, 64)),
    Layer((64, 224, 224, 3), (3, 3, 3, 32), 2),
    Layer((64, 224, 224, 3), (16, 16, 3, 768), 16),
    Layer((8, 33, 33, 2048), (3, 3, 2048, 256), dilation=24),
    Layer((64, 8, 8, 1024), (7, 7, 1024, 1024)),
    Layer((64, 56, 56, 256), (3, 3, 8, 256)),
    Layer((64, 56, 56, 256), (3, 3, 8, 256), 2),
    Layer((16, 56, 56, 256), (7, 7, 2, 256)),
    Layer((64, 56, 56, 256), (1, 1, 256, 512), 2),
    Layer((32, 16, 16, 1536), (3, 3, 1536, 1536)),
    Layer((64, 56, 56, 128), (3, 3, 128, 128), dtype="bfloat16"),
    Layer((64, 56, 56, 256), (1, 1, 256, 64), dtype="bfloat16"),
    Layer((64, 56, 56, 256), (5, 5, 256, 64), dtype="float16"),
    Layer((8, 16, 112, 112, 3), (7, 7, 7, 3, 64), 2),
    Layer((4, 64, 64, 64, 64), (3, 3, 3, 1, 64)),
    Layer((256, 7, 7, 1024), (31, 31, 1, 1024)),
    Layer((64, 56, 56, 96), (7, 7, 1, 96)),
    Layer((16, 33, 33, 2048), (3, 3, 1, 2048), dilation=18),
    Layer((4, 33, 33, 2048), (9, 9, 1, 2048), dilation=64),
    Layer((1, 1024, 1024, 32), (5, 5, 1, 128), 2, dtype="bfloat16"),
]


@pytest.mark.parametrize(
    "layer", [*LARGE, *(pytest.param(v, marks=pytest.mark.sample(0.05)) for v in MORE)], ids=str
)
@pytest.mark.parametrize("kernels", ["native", "tuned"])
def test_temporaries_are_bounded(layer, kernels):
    with cpu_kernels(kernels):
        assert_bounded(with_gradients(layer.ours), layer.ours, layer.x, layer.w, layer.dtype)


def test_temporaries_are_bounded_in_an_accelerated_function():
    layer = LARGE[2]
    step = with_gradients(accelerate(layer.plain))
    assert_bounded(step, layer.plain, layer.x, layer.w, layer.dtype)


def mapped_step(layer, how):
    """A step and its function, for inputs with one more leading axis."""
    if how == "gradient for each example":
        return jax.vmap(with_gradients(layer.ours), (0, None, 0)), jax.vmap(layer.ours, (0, None))
    f = jax.vmap(layer.ours, (0, None if how == "shared filter" else 0))
    return with_gradients(f), f


MAPS = ["shared filter", "gradient for each example", "filter for each example"]


@pytest.mark.parametrize("how", MAPS)
@pytest.mark.parametrize(
    "count, layer",
    [
        (256, Layer((1, 28, 28, 256), (3, 3, 256, 256))),
        pytest.param(512, Layer((1, 4, 4, 512), (3, 3, 512, 512)), marks=pytest.mark.sample(0.05)),
        pytest.param(
            999, Layer((2, 32, 32, 16), (5, 5, 16, 16), 2), marks=pytest.mark.sample(0.05)
        ),
        pytest.param(256, Layer((1, 64, 64, 3), (7, 7, 1, 96), 4), marks=pytest.mark.sample(0.05)),
    ],
    ids=str,
)
def test_temporaries_are_bounded_under_vmap(count, layer, how):
    w = (count, *layer.w) if how == "filter for each example" else layer.w
    assert_bounded(*mapped_step(layer, how), (count, *layer.x), w, layer.dtype)


def over_devices():
    mesh = Mesh(np.array(jax.devices("cpu")[:4]), ("batch",), axis_types=(AxisType.Auto,))
    return NamedSharding(mesh, P("batch"))


@pytest.mark.parametrize("layer", [LARGE[2], LARGE[4]], ids=str)
def test_a_large_batch_stays_sharded_and_bounded(layer):
    """With `in_shardings` alone, no array's type shows that it is split."""
    step, shapes = with_gradients(layer.ours), (layer.x, layer.w, layer.dtype)
    text = assert_bounded(step, layer.ours, *shapes, over_devices(), devices=4).as_text()
    assert not any(op in text for op in ("all-gather", "all-to-all", "collective-permute"))


@pytest.fixture
def little_room(monkeypatch):
    """Cuts small convolutions as large ones are cut, and records the cuts."""
    plans, plan = [], pieces._Job.plan
    monkeypatch.setattr(pieces._Job, "plan", lambda *a: plans.append(plan(*a)) or plans[-1])
    jax.clear_caches()
    with cpu_kernels("tuned"):
        yield lambda room: monkeypatch.setattr(pieces, "ROOM", room) or plans
    jax.clear_caches()


def operands(layer):
    x, w = normal(*layer.x), normal(*layer.w, seed=1)
    return x, w, normal(*jax.eval_shape(layer.plain, x, w).shape, seed=2)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize(
    "layer, room, axes",
    [
        (Layer((7, 6, 6, 3), (3, 3, 3, 32), 2), 4_000, {0}),
        (Layer((2, 23, 9, 3), (3, 3, 3, 32), 2), 8_000, {0, 1}),
        (Layer((1, 9, 31, 4), (3, 2, 1, 8), 1, 2), 2_000, {1, 2}),
        (Layer((1, 11, 4, 4, 2), (3, 2, 2, 2, 3)), 5_000, {1}),
        (Layer((1, 101, 4), (5, 4, 6), 3), 2_000, {1}),
        (Layer((2, 24, 12, 8), (4, 4, 8, 8), 2), 9_000, {0, 1}),
    ],
    ids=str,
)
def test_pieces_add_up(layer, room, axes, little_room):
    plans, arrays = little_room(room), operands(layer)
    got = quick_jit(with_gradients(layer.ours))(*arrays)
    assert {axis for plan in plans for axis, _ in plan} == axes
    assert_close(got, quick_jit(with_gradients(layer.plain))(*arrays))


@pytest.mark.parametrize("how", ["symbolic", "sharded", "shard_map"])
def test_a_batch_that_is_not_all_seen_is_cut_into_bands(how, little_room):
    layer = Layer((4, 23, 9, 4), (5, 5, 4, 6), 2)
    plans, (x, w, g) = little_room(9_000), operands(layer)
    step, split = with_gradients(layer.ours), over_devices()
    if how == "symbolic":
        (b,) = jax.export.symbolic_shape("b")
        x_type, g_type = (jax.ShapeDtypeStruct((b, *v.shape[1:]), v.dtype) for v in (x, g))
        step = jax.export.export(jax.jit(step))(x_type, w, g_type).call
    elif how == "sharded":
        x, g = jax.device_put((x, g), split)
    else:
        specs = P("batch"), P(), P("batch")
        step = jax.shard_map(
            step, mesh=split.mesh, in_specs=specs, out_specs=(P("batch"), P("batch"), P())
        )
    got = quick_jit(step)(x, w, g)
    assert any(plans) and all(axis > 0 for plan in plans for axis, _ in plan)
    assert_close(got, quick_jit(with_gradients(layer.plain))(*operands(layer)))


@pytest.mark.sample(0.2)
@pytest.mark.parametrize("axes", [(2, None), (None, 1), (1, 0)], ids=str)
def test_nested_maps_at_second_order(axes):
    layer = Layer((2, 5, 5, 2), (3, 3, 2, 3), 2)
    x, w = (
        normal(*shape) if axis is None else np.moveaxis(normal(3, *shape), 0, axis)
        for shape, axis in zip((layer.x, layer.w), axes, strict=True)
    )

    def derivatives(f, x, w):
        mapped = jax.vmap(jax.vmap(f, axes), (0, None))
        gradient = jax.grad(lambda x, w: jnp.sin(mapped(x, w)).sum(), (0, 1))
        return jax.jvp(gradient, (x, w), (x, w))

    both = (quick_jit(functools.partial(derivatives, f)) for f in (layer.ours, layer.plain))
    assert_close(*(f(np.stack([x, 1 - x]), w) for f in both))


@pytest.mark.parametrize("context", [True, False], ids=["set_mesh", "no context"])
def test_a_mapped_explicit_axis_stays_sharded(context):
    layer = Layer((2, 5, 5, 2), (3, 3, 2, 3))
    x, w, g = normal(4, *layer.x), normal(*layer.w), normal(4, 2, 5, 5, 3)
    mesh = Mesh(np.array(jax.devices("cpu")[:4]), ("batch",), axis_types=(AxisType.Explicit,))
    split = [jax.device_put(v, NamedSharding(mesh, P("batch"))) for v in (x, g)]
    with jax.set_mesh(mesh if context else None):
        got = quick_jit(mapped_step(layer, "shared filter")[0])(split[0], w, split[1])
    assert got[0].sharding.spec[0] == got[1].sharding.spec[0] == "batch"
    assert_close(got, quick_jit(with_gradients(jax.vmap(layer.plain, (0, None))))(x, w, g))


@pytest.mark.parametrize("accelerated", [False, True])
@pytest.mark.parametrize("depth", [20, 5], ids=["dense", "grouped"])
@cpu_kernels("tuned")
def test_a_loop_holds_only_convolutions_that_xla_has_a_library_for(depth, accelerated):
    layer = Layer((20, 6, 6, 20), (3, 3, depth, 20))
    step = with_gradients(accelerate(layer.plain) if accelerated else layer.ours)
    x, w, g = operands(layer)
    text = jax.jit(lambda xs: lax.map(lambda x: step(x, w, g), xs)).lower(x[None]).as_text()
    forms = re.findall(r"dim_numbers = (\S.*?\]), window.*?batch_group_count = (\d+)", text)
    assert set(forms) == {("[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]", "1")}


@pytest.mark.parametrize("stride, size, wide", [(1, (3, 2), 4), (2, (8, 7), 12)])
def test_padding_wider_than_the_filter(stride, size, wide):
    """The input gradient then has negative padding on one side, and positive on the other."""
    pads, w = [0, 0, wide, 2, wide, 0, 0, 0], np.ones((*size, 8, 3), np.float32)

    def total(x):
        return raw_ops.Conv2D(x, w, [1, stride, stride, 1], "EXPLICIT", True, pads).sum()

    x = normal(5, 25, 3, 8)
    reads = np.zeros((25 + pads[2] + pads[3], 3 + pads[4]))
    for i, j in np.ndindex(*np.subtract(reads.shape, w.shape[:2]) + 1):
        reads[i : i + w.shape[0], j : j + w.shape[1]] += i % stride == j % stride == 0
    expected = 3 * reads[pads[2] : -pads[3], pads[4] :, None]
    np.testing.assert_array_equal(jax.grad(total)(x), np.broadcast_to(expected, x.shape))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_integers_need_no_convolution_on_an_accelerator(platform):
    x, w, g = integers(-9, 9, 2, 5, 5, 4), integers(-9, 9, 3, 3, 2, 6), integers(-9, 9, 2, 3, 3, 6)
    static = {"window": Window.over((5, 5), (3, 3), (2, 2), "SAME", argument=""), "groups": 2}

    def trio(x, w, g):
        dx, dw = conv.input_gradient(g, w, **static), conv.filter_gradient(x, g, **static)
        return raw_ops.Conv2D(x, w, [1, 2, 2, 1], "SAME"), dx, dw

    text = jax.jit(trio).trace(x, w, g).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.dot_general" in text and "stablehlo.convolution" not in text


STEM, DEPTHWISE = Layer((2, 6, 8, 3), (3, 3, 3, 32), 2), Layer((2, 6, 8, 3), (3, 3, 1, 3))
FOLDED = Layer((1, 4, 4, 6, 2), (2, 3, 3, 2, 3))


@pytest.mark.parametrize("layer", [STEM, DEPTHWISE, FOLDED], ids=str)
def test_a_symbolic_height_and_width(layer):
    x, w, _ = operands(layer)

    def step(f, x):
        return with_gradients(f)(x, w, f(x, w))

    shape = (*x.shape[:-3], *jax.export.symbolic_shape("2*h + 2, 2*w + 2"), x.shape[-1])
    ours = jax.jit(functools.partial(step, layer.ours))
    exported = jax.export.export(ours)(jax.ShapeDtypeStruct(shape, x.dtype))
    assert_close(exported.call(x), quick_jit(functools.partial(step, layer.plain))(x))


@pytest.mark.parametrize("accelerated", [False, True])
def test_x64_that_is_on_only_around_the_call(accelerated):
    f = accelerate(STEM.plain) if accelerated else STEM.ours

    def errors(*arrays):
        with jax.enable_x64(True):
            wide = [v.astype(np.float64) for v in arrays]
            pairs = zip(with_gradients(f)(*wide), with_gradients(STEM.plain)(*wide), strict=True)
            return [abs(a - b).max().astype(np.float32) for a, b in pairs]

    with jax.enable_x64(False):
        assert max(quick_jit(errors)(*operands(STEM))) < 1e-12


@pytest.mark.parametrize("accelerated", [False, True])
def test_a_low_precision_that_is_off_around_the_call(accelerated):
    def step(*arrays):
        with jax.default_matmul_precision("highest"):
            return with_gradients(accelerate(STEM.plain) if accelerated else STEM.ours)(*arrays)

    with jax.default_matmul_precision("F16_F16_F16"):
        got = quick_jit(step)(*operands(STEM))
    assert_close(got, quick_jit(with_gradients(STEM.plain))(*operands(STEM)))
