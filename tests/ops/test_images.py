"""The image ops where one bit of a position matters, beside bad data, and by finite differences."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest

from jgrads import raw_ops as ops
from jgrads import traced_checks
from jgrads._src.kernels import segments
from jgrads._src.kernels.image import resize as kernels
from jgrads._src.ops.resize import resample, scale_and_translate
from jgrads._src.ops.warp import crop
from jgrads.testing import check_grads
from tests.ops.resize import KERNELS
from tests.ops.warp import BOXES, OWNERS, TRANSFORMS, X
from tests.support.case import f32, integers, normal, uniform
from tests.support.harness import assert_close
from tests.support.peers import tf

GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
RESIZES = {
    "ResizeNearestNeighbor": kernels.nearest,
    "ResizeBilinear": kernels.bilinear,
    "ResizeBicubic": kernels.bicubic,
}
MODES = ["CONSTANT", "REFLECT", "WRAP", "NEAREST"]


def assert_agrees(op, inputs, **attrs):
    """With XLA's own code generation, which fuses products into sums where it can."""
    function = partial(getattr(ops, op), **attrs)
    theirs = getattr(tf.raw_ops, op)(**inputs, **attrs)
    assert_close(jax.jit(function)(**inputs), theirs, "traced", exact_zeros=False)
    assert_close(jax.jit(partial(function, **inputs))(), theirs, "constant", exact_zeros=False)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("attrs", GRIDS, ids=str)
@pytest.mark.parametrize("op", RESIZES)
def test_the_weights_are_tensorflows_at_every_size(op, attrs):
    for old, new in [*itertools.product(range(1, 42), repeat=2), (1920, 1333), (333, 4097)]:
        x = normal(old)
        targets, sources, weights = RESIZES[op](kernels.Grid(old, new, **attrs))
        ours = np.bincount(targets, weights * x[sources.astype(int)])
        theirs = getattr(tf.raw_ops, op)(images=x.reshape(1, 1, -1, 1), size=[1, new], **attrs)
        assert abs(ours - np.ravel(theirs)).max() < 1e-5, (old, new)


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crops_round_their_positions_as_tensorflow_does(method):
    """Tenths put many samples within a bit of an edge, or of the middle between two pixels."""
    inputs = {
        "image": normal(1, 16, 46, 1),
        "boxes": f32(integers(0, 11, 500, 4) / 10),
        "box_ind": np.zeros(500, np.int32),
    }
    attrs = {"crop_size": [7, 11], "method": method, "extrapolation_value": 9}
    function, theirs = (
        partial(ops.CropAndResize, **attrs),
        tf.raw_ops.CropAndResize(**inputs, **attrs),
    )
    kept = (
        theirs.numpy() != 9
    )  # all samples lie in the image, and TensorFlow rounds a few out of it
    for ours in (jax.jit(function)(**inputs), jax.jit(partial(function, **inputs))()):
        assert_close(ours[kept], theirs[kept], exact_zeros=False)
        assert (ours != 9).all()


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("mode", MODES)
def test_warps_round_their_positions_as_tensorflow_does(mode, interpolation):
    transforms = f32(integers(-20, 21, 40, 8) / 10)
    transforms[:, 6:] = abs(transforms[:, 6:]) * (np.arange(40)[:, None] % 2)  # with no horizon
    inputs = {"images": normal(40, 6, 9, 1), "transforms": transforms, "fill_value": f32(9)}
    attrs = {"output_shape": [17, 19], "interpolation": interpolation, "fill_mode": mode}
    assert_agrees("ImageProjectiveTransformV3", inputs, **attrs)


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_filters_round_their_positions_as_tensorflow_does(kernel, antialias):
    inputs = {
        "images": normal(1, 300, 30, 1),
        "scale": f32([0.3, 5 / 3]),
        "translation": f32([0.2, -1.5]),
    }
    assert_agrees(
        "ScaleAndTranslate", inputs, size=[95, 50], kernel_type=kernel, antialias=antialias
    )


def test_a_flat_image_stays_flat():
    """Otherwise white would be truncated to 254."""

    @jax.jit
    def results(x):
        warp = [[0.37, 0.11, 0.2, 0.05, 0.41, 0.3, 0, 0]]
        return (
            ops.ResizeBilinear(x, [23, 29], half_pixel_centers=True),
            ops.CropAndResize(x, [[0.1, 0.2, 0.9, 0.7]], [0], [23, 29]),
            ops.ImageProjectiveTransformV2(x, warp, [23, 29], "BILINEAR", "NEAREST"),
        )

    assert all((np.asarray(y) == 255).all() for y in results(np.full((1, 7, 9, 1), 255, np.uint8)))


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@traced_checks(False)
def test_a_bad_box_or_image_spoils_only_its_own_crop(method):
    @jax.jit
    def run(image, boxes, owners, g):
        y, pullback = jax.vjp(
            lambda *xs: ops.CropAndResize(*xs, owners, [2, 2], method), image, boxes
        )
        return y, *pullback(g)

    image, boxes = np.stack([X[0], X[1] * np.nan]), np.tile(BOXES[0], (5, 1))
    boxes[1, 2] = np.nan
    g = np.zeros((5, 2, 2, 2), np.float32)
    g[0] = 1
    y, d_image, d_boxes = jax.device_get(run(image, boxes, np.int32([0, 0, 1, 2, -1]), g))
    assert np.isfinite(y[0]).all() and np.isnan(y[1:]).all()
    assert np.isclose(d_image[0].sum(), 8) and not d_image[1].any()
    assert np.isfinite(d_boxes[0]).all() and not d_boxes[1:].any()


@pytest.mark.sample(0.25)
def test_a_bad_transform_spoils_only_its_own_image_and_a_fill_may_be_infinite():
    transforms = f32([[1, 0, 1e30, 0, 1, 0.5, 0, 0], [np.nan] * 8])
    y = ops.ImageProjectiveTransformV3(X, transforms, [2, 2], -np.inf, "BILINEAR")
    assert (y[0] == -np.inf).all() and np.isnan(y[1]).all()


@pytest.mark.sample(0.25)
@traced_checks(False)
def test_a_traced_scale_that_is_not_positive_gives_nan():
    run = jax.jit(lambda scale: ops.ScaleAndTranslate(X, [2, 2], scale, [0, 0], "box"))
    assert np.isnan(run(f32([1, -1]))).all()


@pytest.mark.sample(0.25)
def test_weighted_rows_add_up_alike_in_blocks(monkeypatch):
    monkeypatch.setattr(segments, "BLOCK", 8)
    entries = normal(5, 2), integers(-1, 5, 11), integers(-1, 3, 11), normal(11)
    tuned, portable = (
        jax.jit(partial(kernel, count=3, fill=0))(*entries)
        for kernel in (segments.gather_in_blocks, segments.gather_at_once)
    )
    assert_close(tuned, portable)


def warp(images, transforms, fill, **attrs):
    return ops.ImageProjectiveTransformV3(images, transforms, [3, 4], fill, **attrs)


# The ops that round their result to float32 are taken before that, and at points off their kinks.
SMOOTH = {
    **{
        f"ScaleAndTranslate-{kernel}-{antialias}": (
            partial(scale_and_translate, size=(3, 4), kernel=kernel, antialias=antialias),
            (X[:1], f32([0.71, 1.23]), f32([0.13, -0.29])),
        )
        for kernel in KERNELS
        for antialias in (False, True)
    },
    **{
        f"CropAndResize-{size}-{linear}": (
            partial(crop, owners=OWNERS, size=size, linear=linear, fill=2.0),
            (X, BOXES + uniform(0, 0.01, 3, 4)),
        )
        for size, linear in [((3, 2), True), ((1, 4), True), ((2, 2), False)]
    },
    **{
        f"ImageProjectiveTransformV3-{mode}-{interpolation}": (
            partial(warp, interpolation=interpolation, fill_mode=mode),
            (X, TRANSFORMS * f32([2] * 6 + [1] * 2) + uniform(0, 0.1, 2, 8), f32(0.5)),
        )
        for mode in MODES
        for interpolation in ("NEAREST", "BILINEAR")
    },
    **{
        f"{op}-{grid}": (partial(resample, method=method, size=(5, 3), **grid), (X,))
        for op, method in RESIZES.items()
        for grid in GRIDS
    },
    "RGBToHSV": (ops.RGBToHSV, (uniform(-0.2, 1, 12, 3),)),
    "HSVToRGB": (ops.HSVToRGB, (uniform(-0.1, 1.1, 12, 3),)),
    "AdjustContrastv2": (ops.AdjustContrastv2, (X, f32(0.3))),
}


@pytest.mark.sample(0)
@pytest.mark.parametrize("name", SMOOTH)
def test_finite_differences(name):
    check_grads(*SMOOTH[name], order=2)


@pytest.mark.parametrize("size", [(9, 11), (2, 3)])
def test_many_channels_are_resized_as_each_is_alone(size):
    """Long rows are gathered in another way."""

    def both(x, g):
        y, pullback = jax.vjp(lambda x: ops.ResizeBilinear(x, size), x)
        return y, pullback(g)[0]

    x, g = normal(2, 5, 4, 16), normal(2, *size, 16, seed=1)
    alone = jax.jit(jax.vmap(both, -1, -1))(x[..., None, :], g[..., None, :])
    assert_close(jax.jit(both)(x, g), tuple(v[..., 0, :] for v in alone))
