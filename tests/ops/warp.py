import jax.numpy as jnp
import numpy as np

from tests.support.case import Bad, Case, Known, f32, normal
from tests.support.draws import FLOAT, Call


def interpolate(images, y, x, linear, inward):
    """Each of `images` at its own grid of positions, whose pixels before are within the image."""
    batch = np.arange(len(images))[:, None, None]

    def at(i, j):
        return images[batch, i.astype(int), j.astype(int)]

    if not linear:
        return at(jnp.floor(y + 0.5), jnp.floor(x + 0.5))

    def ends(p, n):
        low = jnp.floor(jnp.clip(p, 0, max(n - 2, 0)) if inward else p)
        return low, jnp.minimum(low + 1, n - 1), (p - low)[..., None]

    (i, k, u), (j, m, v) = ends(y, images.shape[1]), ends(x, images.shape[2])
    top, bottom = (at(r, j) + v * (at(r, m) - at(r, j)) for r in (i, k))
    return top + u * (bottom - top)


def CropAndResize(image, boxes, box_ind, crop_size, method="bilinear", extrapolation_value=0):
    def positions(axis):
        t = np.linspace(0, 1, crop_size[axis]) if crop_size[axis] > 1 else np.array([0.5])
        start, stop = (jnp.asarray(boxes, float)[:, i, None] for i in (axis, axis + 2))
        p = (start + t * (stop - start)) * (image.shape[axis + 1] - 1)
        return p, (p >= 0) & (p <= image.shape[axis + 1] - 1)

    (y, has_row), (x, has_column) = positions(0), positions(1)
    chosen = jnp.asarray(image, float)[jnp.asarray(box_ind, int)]
    crops = interpolate(chosen, y[:, :, None], x[:, None], method == "bilinear", inward=True)
    inside = has_row[:, :, None] & has_column[:, None]
    return jnp.where(inside[..., None], crops, extrapolation_value)


def within(p, low, high):
    return jnp.where(p < low, low, jnp.where(p > high, high, p))


def folded(p, n, mode):
    if mode == "REFLECT":
        m = p - 2 * n * jnp.where(p < 0, jnp.ceil(p / (2 * n)) - 1, jnp.floor(p / (2 * n)))
        p = jnp.where(m < n, m, 2 * n - 1 - m)
    if mode == "WRAP" and n > 1:
        p -= n * jnp.where(p < 0, -(-p // (n - 1)) - 1, (p > n - 1) * (p // (n - 1)))
    return within(p, 0, n - 1)


def transform(images, transforms, output_shape, interpolation, fill_mode="CONSTANT", fill_value=0):
    _, height, width, _ = images.shape
    y, x = np.indices(output_shape)
    t = jnp.asarray(transforms, float).T[:, :, None, None]
    k = t[6] * x + t[7] * y + 1
    x, y = ((t[i] * x + t[i + 1] * y + t[i + 2]) / jnp.where(k == 0, 1, k) for i in (0, 3))
    linear, source = interpolation == "BILINEAR", jnp.asarray(images, float)
    fill = jnp.asarray(fill_value).astype(images.dtype).astype(float)
    if fill_mode == "CONSTANT":
        if not linear:
            y, x = (jnp.sign(p) * jnp.floor(abs(p) + 0.5) for p in (y, x))
        padding = [(0, 0), (2, 3), (2, 3), (0, 0)]
        border = np.pad(np.zeros(images.shape, bool), padding, constant_values=True)
        source = jnp.where(border, fill, jnp.pad(source, padding))
        y, x = within(y + 2, 0, height + 3), within(x + 2, 0, width + 3)
    else:
        y, x = folded(y, height, fill_mode), folded(x, width, fill_mode)
    warped = interpolate(source, y, x, linear, inward=fill_mode != "CONSTANT")
    return jnp.where((k == 0)[..., None], fill, warped).astype(images.dtype)


NAIVE = {
    "CropAndResize": CropAndResize,
    "ImageProjectiveTransformV2": transform,
    "ImageProjectiveTransformV3": transform,
}

X = normal(2, 4, 5, 2)
BOXES = f32([[3, 1, 29, 27], [23, 29, -5, 9], [5, 7, 13, 37]]) / 32
OWNERS = np.int32([1, 0, 1])
TRANSFORMS = f32([[7, 2, -3, -1, 9, 2, 1, 0], [12, 1, 5, 3, 6, -9, 0, 1]]) / 8
CROP = {"image": X, "boxes": BOXES, "box_ind": OWNERS}
WARP = {"images": X, "transforms": TRANSFORMS}
BILINEAR = {"output_shape": [3, 4], "interpolation": "BILINEAR"}

CASES = [
    # TensorFlow has no second derivative.
    Case("CropAndResize", CROP, {"crop_size": [3, 2], "extrapolation_value": 2}, tf_orders=2),
    # Its gradient of a warp is the inverse warp, which is not the true one.
    Case(
        "ImageProjectiveTransformV2",
        WARP | {"transforms": TRANSFORMS[1:]},
        {"output_shape": [3, 4], "interpolation": "NEAREST", "fill_mode": "REFLECT"},
        tf_orders=1,
    ),
    Case("ImageProjectiveTransformV3", WARP | {"fill_value": f32(0.5)}, BILINEAR, tf_orders=1),
]


def bad_crop(argument, value, *says):
    return Bad("CropAndResize", CROP | {"crop_size": [2, 2], argument: value}, argument, says)


def bad_warp(argument, value, *says):
    arguments = WARP | BILINEAR | {"fill_value": 0, argument: value}
    return Bad("ImageProjectiveTransformV3", arguments, argument, says)


BAD = [
    bad_crop("image", X[0], "rank 4"),
    bad_crop("boxes", BOXES[:, :3], "(3, 4)"),
    bad_crop("boxes", BOXES * np.inf, "finite"),
    bad_crop("box_ind", [0, 1], "(3,)"),
    bad_crop("box_ind", [0, -1, 1], "[0, 2)", "-1"),
    bad_crop("crop_size", [2, 0], "at least 1"),
    bad_crop("method", "bicubic", "nearest"),
    bad_warp("images", X[0], "rank 4"),
    bad_warp("transforms", normal(3, 8), "(1, 8)", "(2, 8)"),
    bad_warp("fill_value", [0, 1], "rank 0"),
    bad_warp("interpolation", "bilinear", "BILINEAR"),
    bad_warp("fill_mode", "MIRROR", "REFLECT"),
]

RAMP = f32(10 * np.arange(5)[:, None] + np.arange(5)).reshape(1, 5, 5, 1)


def crop_of_ramp(lib, boxes, **attrs):
    return lib.ops.CropAndResize(image=RAMP, boxes=boxes, box_ind=[0], crop_size=[2, 2], **attrs)


def warp_row(lib, x, transforms, width):
    return lib.ops.ImageProjectiveTransformV2(
        images=x, transforms=transforms, output_shape=[1, width], interpolation="BILINEAR"
    )


KNOWN = [
    Known(
        "The last of 28 samples that CropAndResize takes across a whole row of 56 ones",
        lambda lib: lib.ops.CropAndResize(
            image=np.ones((1, 1, 56, 1), np.float32),
            boxes=f32([[0, 0, 1, 1]]),
            box_ind=[0],
            crop_size=[1, 28],
        )[0, 0, -1, 0],
        1,
        tensorflow=0,
    ),
    Known(
        "∇ CropAndResize in the box [¼, ¼, ¾, ¾], 2×2 of the 5×5 ramp 10·row + column",
        lambda lib: lib.grad(lambda b: crop_of_ramp(lib, b), [[0.25, 0.25, 0.75, 0.75]]),
        [80, 8, 80, 8],
        tensorflow=[0, 0, 0, 0],
    ),
    Known(
        "∇ CropAndResize in the box [0.1, 0.1, 0.8, 0.8] of that ramp, by nearest neighbours",
        lambda lib: lib.grad(
            lambda b: crop_of_ramp(lib, b, method="nearest"), [[0.1, 0.1, 0.8, 0.8]]
        ),
        [0, 0, 0, 0],
        tensorflow=[80, 8, 80, 8],
    ),
    Known(
        "∇ ImageProjectiveTransformV2 in three pixels that it stretches to five",
        lambda lib: lib.grad(
            lambda x: warp_row(lib, x, [[0.5, 0, 0, 0, 1, 0, 0, 0]], 5), RAMP[:, :1, :3]
        ),
        [1.5, 2, 1.5],
        tensorflow=[1, 1, 1],
    ),
    Known(
        "∇ ImageProjectiveTransformV2 in the identity's first row, for three samples of a ramp",
        lambda lib: lib.grad(lambda t: warp_row(lib, RAMP, t, 3), [[1, 0, 0, 0, 1, 0, 0, 0]])[
            0, :3
        ],
        [3, 0, 3],
        tensorflow=[0, 0, 0],
    ),
    Known(
        "Bilinear ImageProjectiveTransformV3 with a fill of 9, at column 10⁸",
        lambda lib: lib.ops.ImageProjectiveTransformV3(
            images=RAMP,
            transforms=[[1, 0, 1e8, 0, 1, 0, 0, 0]],
            output_shape=[1, 1],
            fill_value=9,
            interpolation="BILINEAR",
        ),
        9,
        tensorflow=0,
    ),
]


def draw_images(draw, dtypes):
    shape = (draw.size(3), draw.size(5), draw.size(5), draw.size(3))
    return draw.array(shape, draw.pick(*dtypes), -9, 9, step=1 / 4)


def draw_crop(op, draw):
    """The positions are exact in every dtype, and many fall on a pixel or an edge."""
    image, count = draw_images(draw, (*FLOAT, np.uint8)), draw.size(4, empty=True)
    inputs = {"image": image, "box_ind": draw.array((count,), np.int32, 0, len(image) - 1)}
    attrs = {
        "crop_size": [draw.pick(1, 2, 3, 5) for _ in range(2)],
        "method": draw.pick("bilinear", "bilinear", "nearest"),
        "extrapolation_value": draw.pick(0, -1.5),
    }
    if draw.chance(0.3):
        attrs["boxes"] = f32(draw.static.integers(-2, 11, (count, 4)) / 8)
        return Call(op, inputs, attrs, tf_orders=2, linear=("image",))  # no second derivative
    inputs["boxes"] = draw.array((count, 4), np.float32, -0.25, 1.25, step=1 / 8)
    # TensorFlow's gradient in a box is 0 on a pixel.
    return Call(op, inputs, attrs, tf_orders=1, linear=("image",))


def draw_warp(op, draw):
    """The transforms are affine, so that positions are exact and integers truncate alike."""
    images = draw_images(draw, (*FLOAT, np.uint8, np.int32))
    transforms = draw.array((draw.pick(1, len(images)), 8), np.float32, step=1 / 4)
    inputs = {"images": images, "transforms": transforms * f32([1] * 6 + [0] * 2)}
    if op.endswith("V3"):
        inputs["fill_value"] = draw.array((), np.float32, 0, 2, step=1 / 4)
    attrs = {
        "output_shape": [draw.size(5), draw.size(5)],
        "interpolation": draw.pick("NEAREST", "BILINEAR", "BILINEAR"),
        "fill_mode": draw.pick("CONSTANT", "REFLECT", "WRAP", "NEAREST"),
    }
    return Call(op, inputs, attrs, tf_orders=1, linear=("images",))  # its gradient is not true


GENERATORS = dict.fromkeys(NAIVE, draw_warp) | {"CropAndResize": draw_crop}
