"""Dense, convolution, embedding and normalization layers. Their weights tell the input's size."""

import dataclasses
from typing import Any

import numpy as np

from jgrads._src.keras.configs import packing
from jgrads._src.keras.configs.specs import snake_case
from jgrads._src.keras.files.archive import Refused
from jgrads._src.keras.models.description import Binary, Tree, call
from jgrads._src.keras.rules import activations
from jgrads._src.keras.rules.site import (
    Site,
    Tensor,
    Unsupported,
    brief,
    masking,
    number,
    plus,
    rule,
    tupled,
)

_FAMILIES = {(1, "fan_avg"): "glorot", (2, "fan_in"): "he", (1, "fan_in"): "lecun"}


def size(site: Site, role: str, axis: int, rank: int) -> int:
    """One size of a weight that should have `rank` axes."""
    if len(shape := site.weights[role].shape) != rank:
        subject = f"the {site.spec.kind} {site.name!r}"
        raise Refused(f"the weights do not fit {subject}: its {role} has the shape {shape}")
    return shape[axis]


def _kernel_initializer(site: Site) -> dict[str, str]:
    """The name of one of the usual initializers, for those who train the source from scratch."""
    setting = site.get("kernel_initializer", "")
    if isinstance(setting, dict):
        config, setting = setting.get("config") or {}, snake_case(setting["class_name"])
        if setting == "variance_scaling":
            family = _FAMILIES.get((config.get("scale"), config.get("mode")))  # type: ignore[arg-type]
            setting = (
                f"{family}_{'uniform' if config.get('distribution') == 'uniform' else 'normal'}"
            )
    usual = [f"{family}_{kind}" for family in _FAMILIES.values() for kind in ("uniform", "normal")]
    return {"kernel_initializer": setting} if setting in usual else {}


@rule("Dense")
def _dense(site: Site) -> Tensor:
    site.get("lora_rank"), site.get("lora_alpha")  # A file holds the merged kernel.
    units, settings = site.need("units"), activations.fused(site) | site.settings("use_bias")
    layer = site.layer(
        "Dense", size(site, "kernel", 0, 2), units, **settings, **_kernel_initializer(site)
    )
    return activations.finished(site, site.like_input(call(layer, site.x.value)))


@rule("EinsumDense")
def _einsum_dense(site: Site) -> Tensor:
    site.get("lora_rank"), site.get("lora_alpha"), site.get("output_shape"), site.get("bias_axes")
    equation, shapes = str(site.need("equation")), [one.shape for one in site.weights.values()]
    layer = site.layer("EinsumDense", equation, *shapes, **activations.fused(site))
    rank = plus(site.x.rank, len(equation.partition("->")[2]) - len(equation.partition(",")[0]))
    return activations.finished(site, site.emit(call(layer, site.x.value), rank))


def window(site: Site) -> dict[str, Any]:
    keys = ("strides", "padding", "dilation_rate")
    return {key: brief(value) for key, value in site.settings(*keys).items()}


@rule("Conv{n}D", "Conv{n}DTranspose")
@rule("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D")
def _convolution(site: Site) -> Tensor:
    kind, x, rank = site.spec.kind, site.x.value, site.axes + 2
    kernel_size, settings = brief(site.need("kernel_size")), window(site)
    site.get("lora_rank"), site.get("lora_alpha")
    if site.channels_first:
        settings["data_format"] = "channels_first"
    if kind.startswith("Conv"):
        sizes = [site.need("filters"), kernel_size]
        settings |= _kernel_initializer(site)
    else:
        sizes = [site.need("filters"), kernel_size] if "Separable" in kind else [kernel_size]
        settings |= site.settings("depth_multiplier")
    if kind.endswith("Transpose"):
        if site.get("output_shape") or site.scope.writer.backend == "theano":
            raise Unsupported("transposed convolutions of Keras 1 and of Theano are not supported")
        features = size(site, "kernel", -1, rank)
        settings |= site.settings("output_padding")
    else:
        features = size(site, "depthwise_kernel" if "Separable" in kind else "kernel", -2, rank)
        if site.scope.writer.backend == "theano":
            x = _padded_as_theano(site, x, kernel_size, settings)
        elif kind == "DepthwiseConv2D" and site.x.padded and settings.get("padding") == "valid":
            # MobileNets pad their largest maps. Within the convolution, that makes no copy.
            unpadded, (_, *amounts, channels) = site.x.padded
            if not site.channels_first and channels == (0, 0) and len(site.spec.calls) == 1:
                x, settings["padding"] = unpadded, tuple(amounts)
    if (groups := site.get("groups", 1)) != 1 and kind.startswith("Conv"):
        features, settings["groups"] = features * groups, groups
    settings |= activations.fused(site) | site.settings("use_bias")
    y = site.like_input(call(site.layer(kind, features, *sizes, **settings), x), masked=False)
    return activations.finished(site, y)


def _padded_as_theano(site: Site, x: Tree, kernel_size: Any, settings: dict[str, Any]) -> Tree:
    """Theano's "same" puts half a window in front, where TensorFlow may put less."""
    sizes, rates = np.broadcast_arrays(
        kernel_size, settings.get("dilation_rate", 1), [0] * site.axes
    )[:2]
    spans = ((sizes - 1) * rates + 1).tolist()
    if settings.get("padding") == "full":
        pads = [(span - 1, span - 1) for span in spans]
    elif settings.get("padding") == "same":
        if settings.get("strides", 1) == 1 and all(span % 2 for span in spans):
            return x
        pads = [(span // 2, (span - 1) // 2) for span in spans]
    else:
        return x
    settings["padding"] = "valid"
    whole = [(0, 0), (0, 0), *pads] if site.channels_first else [(0, 0), *pads, (0, 0)]
    return call("jgrads.pad", x, whole)


@rule("Embedding")
def _embedding(site: Site) -> Tensor:
    x, rank = site.x, site.x.rank
    site.get("lora_rank"), site.get("lora_alpha")
    layer = site.layer("Embedding", site.need("input_dim"), site.need("output_dim"))
    mask = site.new_mask(Binary("!=", x.value, 0), rank) if site.get("mask_zero") else None
    y = site.emit(call(layer, x.value), plus(rank, 1), mask)
    if rate := site.get("dropout"):  # Keras 1 dropped words.
        config = {"rate": rate, "noise_shape": [None] * (rank or 2) + [1]}
        spec = dataclasses.replace(site.spec, kind="Dropout", config=config, arrays=[])
        (y,) = site.scope.apply(site.inner(spec, y, f"{site.name}_dropout"))
    return y


def _axis(site: Site) -> Any:
    """The `axis` setting, with −1 for the last one, which Keras 2 stores as a positive number."""
    axes = np.ravel(site.get("axis", -1)).tolist()
    axis = axes[0] if len(axes) == 1 else tuple(axes)
    return -1 if axis == plus(site.x.rank, -1) else axis


def _features(site: Site) -> Any:
    if not site.weights:
        raise Unsupported("it has no weights, which tell the number of its features")
    shape = next(iter(site.weights.values())).shape
    return shape[0] if len(shape) == 1 else shape


@rule("BatchNormalization")
def _batch_normalization(site: Site) -> Tensor:
    x, axis, writer = site.x, _axis(site), site.scope.writer
    if site.get("mode", 0) != 0 or not isinstance(axis, int):
        raise Unsupported("only one axis, with moving statistics, is supported")
    settings = {
        k: number(v) for k, v in site.settings("momentum", "epsilon", "center", "scale").items()
    }
    is_fused = writer.in_tensorflow and x.rank in (4, 5) and axis in (1, -1)
    is_unbiased = is_fused or (not writer.in_tensorflow and (2, 1, 3) <= site.version < (3,))
    features = size(site, "moving_mean", 0, 1)
    layer = site.layer(
        "BatchNormalization", features, axis=axis, **settings, bessel_correction=is_unbiased
    )
    mask = masking(x) if site.version >= (2, 12) and not is_fused else {}
    return site.like_input(call(site.stepwise(layer), x.value, **mask, **site.mode()))


@rule("LayerNormalization", "GroupNormalization", "RMSNormalization")
def _sample_normalization(site: Site) -> Tensor:
    x, kind = site.x, site.spec.kind
    site.need("epsilon")  # Many people have written a class of this name, with another default.
    settings = site.settings("groups", "epsilon", "center", "scale", "rms_scaling")
    if kind == "LayerNormalization" and not site.weights:
        axis, epsilon = _axis(site), settings.get("epsilon", 1e-3)
        return site.like_input(call("jax.nn.standardize", x.value, axis, epsilon=epsilon))
    if kind == "GroupNormalization" and x.mask is not None and site.version < (3,):
        raise Unsupported("a mask reaches it, which its statistics would have to leave out")
    return site.like_input(
        call(site.layer(kind, _features(site), axis=_axis(site), **settings), x.value)
    )


@rule("UnitNormalization")
def _unit_normalization(site: Site) -> Tensor:
    # Keras 3 holds the norm above 1e-12, and Keras 2 its square.
    floor = {"epsilon": 1e-24} if site.version >= (3,) else {}
    return site.like_input(call("jgrads.nn.l2_normalize", site.x.value, _axis(site), **floor))


@rule("Normalization")
def _normalization(site: Site) -> Tensor:
    axis = () if site.spec.config.get("axis", -1) is None else tupled(_axis(site))
    if (mean := site.get("mean")) is not None:
        given = [np.array(v, np.float64) for v in (mean, site.need("variance"))]
        if np.broadcast(*given).size == 1:
            axis, given = (), [v.reshape(()) for v in given]
        elif np.broadcast(*given).ndim > np.size(axis):
            given = [v.squeeze() for v in given]
        mean, variance = np.broadcast_arrays(*given)
        site.weights = {"mean": packing.constant(mean), "variance": packing.constant(variance)}
    layer = site.layer("Normalization", _features(site), axis=axis, **site.settings("invert"))
    return site.like_input(call(layer, site.x.value), masked=site.version >= (3,))


@rule("LayerScale")
def _layer_scale(site: Site) -> Tensor:
    layer = site.layer(
        "LayerScale", site.need("projection_dim"), init_values=site.need("init_values")
    )
    return site.like_input(call(layer, site.x.value), masked=False)
