"""Layers that act only in training: dropout, noise and the augmentation of images."""

from typing import Any

from jgrads._src.keras.models.description import call
from jgrads._src.keras.rules.site import Site, Tensor, Unsupported, number, rule, tupled


@rule("Dropout", "SpatialDropout{n}D")
def _dropout(site: Site) -> Tensor:
    noise_shape = site.get("noise_shape", ())
    shared = [axis for axis, size in enumerate(noise_shape, -len(noise_shape)) if size == 1]
    if site.spec.kind != "Dropout":
        shared = [axis + site.channels_first for axis in range(1, site.axes + 1)]
    elif noise_shape and site.x.rank:
        shared = [*range(site.x.rank - len(noise_shape)), *(axis % site.x.rank for axis in shared)]
    layer = site.layer("flax.nnx.Dropout", number(site.need("rate")), broadcast_dims=tuple(shared))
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
    return _perturbed(site, site.need("rate"))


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
        raise Unsupported("images are augmented only with their channels last")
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
