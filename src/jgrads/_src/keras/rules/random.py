"""Layers that act only in training: dropout, noise and the augmentation of images."""

from typing import Any

from jgrads._src.keras.models.description import call
from jgrads._src.keras.rules.site import Site, Tensor, Unsupported, number, rule, tupled


def rate(site: Site, setting: Any) -> Any:
    """Keras 1 and 2 took a rate outside (0, 1), such as 20 for 20%, and then dropped nothing."""
    return number(setting) if 0 < setting < 1 or site.version >= (3,) else 0.0


@rule("Dropout", "SpatialDropout{n}D")
def _dropout(site: Site) -> Tensor:
    noise_shape = site.get("noise_shape", ())
    shared = [axis for axis, size in enumerate(noise_shape, -len(noise_shape)) if size == 1]
    if site.spec.kind != "Dropout":
        shared = [axis + site.channels_first for axis in range(1, site.axes + 1)]
    elif noise_shape and site.x.rank:
        shared = [*range(site.x.rank - len(noise_shape)), *(axis % site.x.rank for axis in shared)]
    layer = site.layer(
        "flax.nnx.Dropout", rate(site, site.need("rate")), broadcast_dims=tuple(shared)
    )
    mode = {} if (training := site.forced_mode()) is None else {"deterministic": not training}
    return site.like_input(call(layer, site.x.value, **mode))


def _perturbed(site: Site, *args: Any, masked: bool = True, **settings: Any) -> Tensor:
    layer = site.layer(site.spec.kind, *args, **settings)
    return site.like_input(call(layer, site.x.value, **site.mode()), masked)


@rule("GaussianNoise")
def _gaussian_noise(site: Site) -> Tensor:
    return _perturbed(site, site.need("stddev"))


@rule("GaussianDropout", "AlphaDropout")
def _other_dropout(site: Site) -> Tensor:
    return _perturbed(site, rate(site, site.need("rate")))


@rule("StochasticDepth")
def _stochastic_depth(site: Site) -> Tensor:
    return _perturbed(site, site.need("drop_path_rate"), masked=False)


def _factor(site: Site, key: str) -> Any:
    """One number for a range that is the same on both sides of 0."""
    ends = tupled(site.get(key))
    return ends[1] if isinstance(ends, tuple) and ends[0] == -ends[1] else ends


@rule("RandomFlip", "RandomRotation", "RandomZoom", "RandomTranslation")
@rule("RandomBrightness", "RandomContrast")
def _augmentation(site: Site) -> Tensor:
    if site.channels_first:
        return _inference_only(site)
    kind = site.spec.kind
    if kind in ("RandomZoom", "RandomTranslation"):
        factors = [_factor(site, "height_factor"), _factor(site, "width_factor")]
        factors = factors[:1] if factors[1] is None else factors
    else:
        factors = [] if kind == "RandomFlip" else [_factor(site, "factor")]
    if kind == "RandomContrast" and isinstance(factors[0], tuple):
        # Keras 2 stores how far the scale may fall and rise. Keras 3 stores f as (0, f).
        low, high = factors[0]
        factors = [(-low, high) if site.version < (3,) else high]
    settings = site.settings("mode", "fill_mode", "interpolation", "fill_value", "value_range")
    return _perturbed(site, *factors, masked=False, **settings)


@rule("RandomCrop")
def _random_crop(site: Site) -> Tensor:
    if site.channels_first or (3, 6) <= site.version < (3, 8):
        raise Unsupported("it is built with channels last, and not as Keras 3.6 and 3.7 had it")
    size = site.need("height"), site.need("width")
    return _perturbed(site, *size, masked=False, resize=site.version < (3, 6))


@rule("AugMix", "CutMix", "MixUp", "RandAugment", "RandomColorDegeneration", "RandomColorJitter")
@rule("RandomElasticTransform", "RandomErasing", "RandomGaussianBlur", "RandomGrayscale")
@rule("RandomHeight", "RandomHue", "RandomInvert", "RandomPerspective", "RandomPosterization")
@rule("RandomSaturation", "RandomSharpness", "RandomShear", "RandomWidth")
def _inference_only(site: Site) -> Tensor:
    site.settings(*site.spec.config)  # None of them matters in inference.
    layer = site.layer("InferenceOnly", site.spec.kind)
    return site.like_input(call(layer, site.x.value, **site.mode()), masked=False)
