"""Calls of `jgrads.image`. A function's first call has a batch, which an export leaves open."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.api.bad import bad
from tests.api.call import call
from tests.support.case import Bad, Known, f32, integers, normal, uniform
from tests.support.peers import tf

X, Y = uniform(0.05, 1, 2, 4, 5, 3), uniform(0.05, 1, 2, 4, 5, 3, seed=1)
BYTES, OTHER_BYTES = (integers(0, 256, 2, 4, 5, 3, seed=n, dtype=np.uint8) for n in (0, 1))
LARGE = uniform(0, 1, 2, 9, 6, 2)
NOISY = LARGE + uniform(-0.2, 0.2, 2, 9, 6, 2)
BOXES = f32([[0.1, 0.15, 0.8, 0.9], [0.9, 0.7, -0.2, 0.1], [0.2, 0.3, 0.55, 0.45]])
METHODS = [v for name, v in vars(tf.image.ResizeMethod).items() if name.isupper()]
WINDOW = {"offset_height": np.array(1, np.int32), "offset_width": 2}


def each(names, **arguments):
    return [call(f"image.{name}", **arguments) for name in names.split()]


def converted(x, *dtypes, **options):
    return [call("image.convert_image_dtype", image=x, dtype=t, **options) for t in dtypes]


RENAMED = [
    *each("rgb_to_hsv", images=X, _orders=2),
    *each("hsv_to_rgb", images=X, _orders=1),  # TensorFlow has no gradient
    *each(
        "crop_and_resize",
        image=X,
        boxes=BOXES,
        box_indices=np.int32([1, 0, 1]),
        crop_size=[2, 3],
        _orders=2,
    ),
]

# TensorFlow has no second derivative of a resize, and no gradient of "area", a hue or a saturation.
COMPOSED = [
    *(
        call(
            "image.extract_glimpse",
            input=normal(2, 5, 6, 3),
            size=[3, 2],
            offsets=f32([[0.3, -0.8], [0.9, 0.55]]) * (1 if scaled else 4),
            centered=centered,
            normalized=scaled,
            noise="zero",
            _orders=1,
        )
        for centered in (True, False)
        for scaled in (True, False)
    ),
    call(
        "image.extract_glimpse",
        input=normal(1, 5, 6, 3),
        size=[3, 2],
        offsets=f32([[0.1, 0]]),
        _orders=1,
    ),
    *each("resize", images=BYTES, size=[6, 3]),
    *each("resize", images=BYTES[0], size=[7, 7], method="nearest", preserve_aspect_ratio=True),
    *(
        call("image.resize", images=X, size=[7, 2], method=method, antialias=flag, _orders=orders)
        for method in METHODS
        for flag in (False, True)
        for orders in [1 if method == "area" else 2]
    ),
    *each("resize_with_pad", image=BYTES, target_height=9, target_width=6),
    *each("resize_with_pad", image=X[0], target_height=3, target_width=8, _orders=2),
    *each("resize_with_crop_or_pad", image=X, target_height=7, target_width=2),
    *each("resize_with_crop_or_pad", image=BYTES[0], target_height=1, target_width=8),
    *each("flip_left_right flip_up_down transpose rot90", image=X),
    *each("flip_left_right flip_up_down transpose", image=BYTES[0] > 99),
    *each("rot90", image=X[0], k=-1),
    *each("rot90", image=X[:, :, :4], k=np.array(6, np.int32)),
    *each("central_crop", image=X, central_fraction=0.5),
    *each("central_crop", image=LARGE[0], central_fraction=1 / 3),
    *each("crop_to_bounding_box", image=X, **WINDOW, target_height=2, target_width=3),
    *each("pad_to_bounding_box", image=X, **WINDOW, target_height=6, target_width=7),
    *converted(BYTES, np.float32, np.int8, np.uint16, np.int32, np.uint8),
    *converted(X, np.uint8, np.int16, np.float16, _orders=1),
    *converted(3 * X - 1, np.uint8, np.int8, saturate=True),
    *converted(integers(-30000, 30000, 9, dtype=np.int16), np.uint8, np.uint16, saturate=True),
    *each("rgb_to_grayscale rgb_to_yiq yiq_to_rgb rgb_to_yuv yuv_to_rgb", images=X),
    *each("rgb_to_grayscale", images=BYTES),
    *each("grayscale_to_rgb", images=X[..., :1]),
    *each("adjust_brightness", image=X, delta=f32(0.25)),
    *each("adjust_brightness", image=BYTES, delta=-0.3),
    *each("adjust_contrast", images=X, contrast_factor=f32(1.5)),
    *each("adjust_contrast", images=BYTES, contrast_factor=2),
    *each("adjust_gamma", image=X, gamma=f32(0.5), gain=f32(2)),
    *each("adjust_gamma", image=BYTES, gamma=2, gain=1.5),
    *each("adjust_hue", image=X, delta=f32(0.3), _orders=1),
    *each("adjust_hue", image=255 * X - 99, delta=-0.6, _orders=1),
    *each("adjust_hue", image=BYTES, delta=0.123),
    *each("adjust_saturation", image=X, saturation_factor=f32(1.5), _orders=1),
    *each("adjust_saturation", image=X - 0.6, saturation_factor=0.3, _orders=1),
    *each("adjust_saturation", image=BYTES, saturation_factor=0.777),
    *each("per_image_standardization", image=BYTES),
    *each("per_image_standardization", image=X * f32([1, 0.01])[:, None, None, None]),
    *each("image_gradients sobel_edges", image=X),
    *each("total_variation", images=X),
    *each("total_variation", images=BYTES[0].astype(np.int32)),
    *each("psnr", a=BYTES, b=OTHER_BYTES, max_val=255),
    *each("psnr", a=X, b=Y[0], max_val=f32(2)),
    *each("psnr", a=X, b=Y, max_val=f32([1, 2])),
    *each("ssim", img1=BYTES, img2=BYTES // 2, max_val=255, filter_size=3),
    *each("ssim", img1=X[0], img2=Y, max_val=1, filter_size=4, k2=0.1, return_index_map=True),
    *each("ssim", img1=X, img2=Y, max_val=f32([1, 9]).reshape(2, 1, 1, 1), filter_size=3),
    *each("ssim_multiscale", img1=BYTES, img2=BYTES // 2, max_val=255, filter_size=1, k2=0.5),
    *each(
        "ssim_multiscale",
        img1=LARGE,
        img2=NOISY,
        max_val=1,
        power_factors=(0.4, 0.6),
        filter_size=3,
        filter_sigma=1.0,
    ),
]

RANDOM = ("flip_left_right", "flip_up_down", "crop", "brightness", "contrast", "hue", "saturation")
TESTED_IN = dict.fromkeys(
    [
        *(f"image.{kind}_{name}" for kind in ("random", "stateless_random") for name in RANDOM),
        *(
            f"image.non_max_suppression{end}"
            for end in ("", "_with_scores", "_overlaps", "_padded")
        ),
        "image.combined_non_max_suppression",
    ],
    "test_image.py",
)

RESIZE = {"images": X, "size": [2, 2]}
CROP = {"image": X, "offset_height": 1, "offset_width": 1, "target_height": 2, "target_width": 2}
PAD = CROP | {"target_height": 5, "target_width": 6}
PAIR = {"img1": X, "img2": Y, "max_val": 1}
DRAWN = {"image": X, "key": jax.random.key(0)}
RANKED = {"boxes": BOXES, "scores": [3.0, 2.0, 1.0], "max_output_size": 2}

BAD = [
    Bad(
        "image.extract_glimpse",
        {"input": normal(1, 5, 6, 3), "size": [3, 2], "offsets": [[1.0, 0]]},
        "offsets",
        ("`key`",),
    ),
    bad("image.resize", "images", X[0, 0], RESIZE, ("rank 3 or 4",)),
    bad("image.resize", "method", "cubic", RESIZE, ("bicubic",)),
    bad("image.resize", "size", [1, 1], {"images": X[:, :1], "preserve_aspect_ratio": True}),
    bad("image.resize_with_pad", "target_width", 0, {"image": X, "target_height": 2}),
    bad(
        "image.crop_and_resize",
        "box_indices",
        [0, 1, 2],
        {"image": X, "boxes": BOXES, "crop_size": [2, 2]},
    ),
    bad("image.flip_up_down", "image", X[:, :0], says=("at least one row",)),
    bad("image.central_crop", "central_fraction", 0, {"image": X}),
    bad("image.crop_to_bounding_box", "offset_height", 3, CROP, ("[0, 3)",)),
    bad("image.crop_to_bounding_box", "target_width", 6, CROP, ("at most 5",)),
    bad("image.pad_to_bounding_box", "offset_width", -1, PAD),
    bad("image.pad_to_bounding_box", "target_height", 3, PAD, ("at least 4",)),
    bad("image.convert_image_dtype", "dtype", bool, {"image": X}, error=TypeError),
    bad("image.grayscale_to_rgb", "images", X, says=("length 1",)),
    bad("image.rgb_to_yuv", "images", BYTES, error=TypeError),
    bad("image.adjust_gamma", "gamma", -1, {"image": X}),
    bad("image.adjust_hue", "delta", 1.5, {"image": X}),
    bad("image.adjust_saturation", "image", LARGE, {"saturation_factor": 2}),
    bad("image.sobel_edges", "image", X[:, :1]),
    bad("image.total_variation", "images", BYTES, says=("signed",), error=TypeError),
    bad("image.psnr", "max_val", [[1], [2]], {"a": X, "b": Y}, ("broadcast to (2,)",)),
    bad("image.psnr", "b", Y[..., :1], {"a": X, "max_val": 1}),
    bad("image.ssim", "img1", X, PAIR, ("at least 11",)),
    bad("image.ssim_multiscale", "img1", X, PAIR, ("at least 161",)),
    bad("image.random_flip_up_down", "key", None, {"image": X, "seed": 1}),
    bad("image.random_hue", "max_delta", 0.6, DRAWN),
    bad("image.random_contrast", "upper", 0.5, DRAWN | {"lower": 0.5}),
    bad("image.random_crop", "size", [2, 5, 5, 3], {"value": X, "key": DRAWN["key"]}),
    bad("image.stateless_random_flip_up_down", "seed", 1, {"image": X}),
    bad("image.non_max_suppression", "scores", [1.0], RANKED),
    bad("image.non_max_suppression", "iou_threshold", 2, RANKED),
]

PIXEL = [[[0.75, 0.5, 0.25]]]

KNOWN = [
    Known(
        "Bilinear `image.resize` of [0, 0, 8, 0] to width 2",
        lambda lib: lib.tf.image.resize(f32([[[0], [0], [8], [0]]]), [1, 2]),
        [0, 4],
    ),
    Known(
        "∇ `image.resize` of two pixels to one, by area",
        lambda lib: lib.grad(lambda x: lib.tf.image.resize(x, [1, 1], "area"), [[[1], [2]]]),
        [0.5, 0.5],
        tensorflow="error",
    ),
    Known(
        "∇ `image.adjust_saturation` of [¾, ½, ¼], by ½",
        lambda lib: lib.grad(lambda x: lib.tf.image.adjust_saturation(x, 0.5), PIXEL),
        [2, 0.5, 0.5],
        tensorflow="error",
    ),
    Known(
        "∇ `image.per_image_standardization` of two equal pixels, cotangent [1, −1]",
        lambda lib: lib.grad(lib.tf.image.per_image_standardization, [[[1, 1]]], g=[[[1, -1]]]),
        [2**0.5, -(2**0.5)],
    ),
    Known(
        "`image.convert_image_dtype` of a bfloat16 1 to uint8",
        lambda lib: lib.tf.image.convert_image_dtype(np.ones(1, jnp.bfloat16), np.uint8),
        [255],
        tensorflow=[0],
    ),
]
