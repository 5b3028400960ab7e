"""Activations, as layers and as a setting of other layers."""

from typing import Any

from jgrads._src.flax.activations import KNOWN
from jgrads._src.keras.models.description import Binary, Tree, call
from jgrads._src.keras.rules.site import Site, Tensor, Unsupported, brief, masking, number, rule

_IN_NN = ("elu", "gelu", "leaky_relu", "relu", "relu6", "selu", "sigmoid", "silu", "softmax")
_IN_NN += ("softplus", "softsign", "swish", "tanh")  # type: ignore[assignment]


def _name(setting: Any) -> str:
    """A function is stored by its name, which Keras 3 may wrap in a record."""
    name = setting["config"] if isinstance(setting, dict) else setting
    return "softmax" if name == "softmax_v2" else str(name)


def _is_known(site: Site, name: str) -> bool:
    """People wrote their own `gelu` or `mish` before Keras had them, so `layers` has the say."""
    return name in KNOWN and name not in (site.scope.layers or ())


def built_in(site: Site, key: str, default: str) -> str:
    """The name of an activation that runs within a layer's loop."""
    name = _name(site.get(key, default))
    if not _is_known(site, name) or key in site.spec.parts:
        raise Unsupported(f"its {key} is none of Keras's functions")
    return name


def fused(site: Site) -> dict[str, str]:
    """The `activation` argument, if the layer can apply it. If not, `finished` does."""
    name = _name(site.get("activation", "linear"))
    return {"activation": name} if _is_known(site, name) and name != "linear" else {}


def finished(site: Site, y: Tensor) -> Tensor:
    """Applies an activation that is a layer, or a function that the caller must supply."""
    if part := site.spec.parts.get("activation"):
        part.arrays = [w.sources[0] for k, w in site.weights.items() if k.startswith("activation/")]
        (result,) = site.scope.apply(site.inner(part, y, f"{site.name}_activation"))
        return result
    if _is_known(site, name := _name(site.get("activation", "linear"))):
        return y
    function = site.scope.supplied(site, name, "activation", "it is no function of Keras's own")
    return site.emit(call(function, y.value), y.rank, y.mask)


@rule("Activation")
def _activation(site: Site) -> Tensor:
    if not (name := fused(site).get("activation")):
        return finished(site, site.x)
    function = f"jgrads.nn.{name}" if name in _IN_NN else call("jgrads.flax.activation", name)
    return site.like_input(call(function, site.x.value))


@rule("LeakyReLU")
def _leaky_relu(site: Site) -> Tensor:
    slope = number(site.get("negative_slope", 0.3))
    return site.like_input(call("jgrads.nn.leaky_relu", site.x.value, slope))


def _above(x: Tree, threshold: float) -> Tree:
    return call("jgrads.where", call("jgrads.greater", x, threshold), x, 0.0)


@rule("ReLU")
def _relu(site: Site) -> Tensor:
    x, top = site.x.value, number(site.get("max_value"))
    slope, threshold = (number(site.get(key, 0)) for key in ("negative_slope", "threshold"))
    if slope and top is None and not threshold:
        return site.like_input(call("jgrads.nn.leaky_relu", x, slope))
    if top == 6 and not threshold:
        y: Tree = call("jgrads.nn.relu6", x)
    else:
        y = _above(x, threshold) if threshold else call("jgrads.nn.relu", x)
        y = y if top is None else call("jgrads.clip_by_value", y, 0.0, top)
    if slope:
        y = Binary("-", y, Binary("*", slope, call("jgrads.nn.relu", Binary("-", threshold, x))))
    return site.like_input(y)


@rule("ThresholdedReLU")
def _thresholded_relu(site: Site) -> Tensor:
    return site.like_input(_above(site.x.value, number(site.get("theta", 1.0))))


@rule("ELU")
def _elu(site: Site) -> Tensor:
    x, alpha = site.x.value, number(site.get("alpha", 1.0))
    y: Tree = call("jgrads.nn.elu", x)
    if alpha != 1:
        y = call("jgrads.where", call("jgrads.greater", x, 0.0), x, Binary("*", alpha, y))
    return site.like_input(y)


@rule("Softmax")
def _softmax(site: Site) -> Tensor:
    axis = brief(site.get("axis", -1))
    site.get("robust_masking")
    along = {} if axis == -1 else {"axis": axis}
    if site.x.mask is None and isinstance(axis, int):
        return site.like_input(call("jgrads.nn.softmax", site.x.value, **along))
    return site.like_input(
        call("jax.nn.softmax", site.x.value, **along, **masking(site.x, "where"))
    )


@rule("PReLU")
def _prelu(site: Site) -> Tensor:
    site.get("shared_axes")  # The shape of `alpha` tells them.
    shape = site.weights["alpha"].shape
    return site.like_input(
        call(site.layer("PReLU", shape if shape[1:] else shape[0]), site.x.value)
    )
