"""Resizing, cropping and colours, with the names, parameters and defaults of `tf.image`."""

from jgrads._src.api.image.adjustments import adjust_brightness as adjust_brightness
from jgrads._src.api.image.adjustments import adjust_contrast as adjust_contrast
from jgrads._src.api.image.adjustments import adjust_gamma as adjust_gamma
from jgrads._src.api.image.adjustments import adjust_hue as adjust_hue
from jgrads._src.api.image.adjustments import adjust_saturation as adjust_saturation
from jgrads._src.api.image.adjustments import per_image_standardization as per_image_standardization
from jgrads._src.api.image.augmentation import random_brightness as random_brightness
from jgrads._src.api.image.augmentation import random_contrast as random_contrast
from jgrads._src.api.image.augmentation import random_crop as random_crop
from jgrads._src.api.image.augmentation import random_flip_left_right as random_flip_left_right
from jgrads._src.api.image.augmentation import random_flip_up_down as random_flip_up_down
from jgrads._src.api.image.augmentation import random_hue as random_hue
from jgrads._src.api.image.augmentation import random_saturation as random_saturation
from jgrads._src.api.image.augmentation import (
    stateless_random_brightness as stateless_random_brightness,
)
from jgrads._src.api.image.augmentation import (
    stateless_random_contrast as stateless_random_contrast,
)
from jgrads._src.api.image.augmentation import stateless_random_crop as stateless_random_crop
from jgrads._src.api.image.augmentation import (
    stateless_random_flip_left_right as stateless_random_flip_left_right,
)
from jgrads._src.api.image.augmentation import (
    stateless_random_flip_up_down as stateless_random_flip_up_down,
)
from jgrads._src.api.image.augmentation import stateless_random_hue as stateless_random_hue
from jgrads._src.api.image.augmentation import (
    stateless_random_saturation as stateless_random_saturation,
)
from jgrads._src.api.image.conversion import convert_image_dtype as convert_image_dtype
from jgrads._src.api.image.conversion import grayscale_to_rgb as grayscale_to_rgb
from jgrads._src.api.image.conversion import hsv_to_rgb as hsv_to_rgb
from jgrads._src.api.image.conversion import rgb_to_grayscale as rgb_to_grayscale
from jgrads._src.api.image.conversion import rgb_to_hsv as rgb_to_hsv
from jgrads._src.api.image.conversion import rgb_to_yiq as rgb_to_yiq
from jgrads._src.api.image.conversion import rgb_to_yuv as rgb_to_yuv
from jgrads._src.api.image.conversion import yiq_to_rgb as yiq_to_rgb
from jgrads._src.api.image.conversion import yuv_to_rgb as yuv_to_rgb
from jgrads._src.api.image.geometry import central_crop as central_crop
from jgrads._src.api.image.geometry import crop_to_bounding_box as crop_to_bounding_box
from jgrads._src.api.image.geometry import flip_left_right as flip_left_right
from jgrads._src.api.image.geometry import flip_up_down as flip_up_down
from jgrads._src.api.image.geometry import pad_to_bounding_box as pad_to_bounding_box
from jgrads._src.api.image.geometry import resize_with_crop_or_pad as resize_with_crop_or_pad
from jgrads._src.api.image.geometry import rot90 as rot90
from jgrads._src.api.image.geometry import transpose as transpose
from jgrads._src.api.image.glimpses import extract_glimpse as extract_glimpse
from jgrads._src.api.image.measures import image_gradients as image_gradients
from jgrads._src.api.image.measures import psnr as psnr
from jgrads._src.api.image.measures import sobel_edges as sobel_edges
from jgrads._src.api.image.measures import ssim as ssim
from jgrads._src.api.image.measures import ssim_multiscale as ssim_multiscale
from jgrads._src.api.image.measures import total_variation as total_variation
from jgrads._src.api.image.patches import extract_patches as extract_patches
from jgrads._src.api.image.resizing import ResizeMethod as ResizeMethod
from jgrads._src.api.image.resizing import crop_and_resize as crop_and_resize
from jgrads._src.api.image.resizing import resize as resize
from jgrads._src.api.image.resizing import resize_with_pad as resize_with_pad
from jgrads._src.api.image.suppression import (
    combined_non_max_suppression as combined_non_max_suppression,
)
from jgrads._src.api.image.suppression import non_max_suppression as non_max_suppression
from jgrads._src.api.image.suppression import (
    non_max_suppression_overlaps as non_max_suppression_overlaps,
)
from jgrads._src.api.image.suppression import (
    non_max_suppression_padded as non_max_suppression_padded,
)
from jgrads._src.api.image.suppression import (
    non_max_suppression_with_scores as non_max_suppression_with_scores,
)
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
