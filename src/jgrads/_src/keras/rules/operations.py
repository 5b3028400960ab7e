"""Calls of `tf` and `keras.ops` functions within a model. Only those in the tables are built."""

import inspect
from typing import Any

import numpy as np

from jgrads._src.flax.activations import BY_NAME
from jgrads._src.keras.configs.specs import leaves, snake_case
from jgrads._src.keras.models.description import (
    Attribute,
    Binary,
    Index,
    Symbol,
    Tree,
    call,
    method,
)
from jgrads._src.keras.rules.site import RULES, Site, Tensor, Unsupported, rule, tupled, values

# The functions of TensorFlow that jgrads has under the same name, and with the same arguments.
_ELEMENTWISE = """abs acos add asin atan atan2 ceil cos cosh cumsum divide divide_no_nan equal erf
    exp expm1 floor floordiv floormod greater greater_equal is_finite is_nan l2_normalize less
    less_equal log log1p log_sigmoid logical_and logical_not logical_or maximum minimum multiply
    negative not_equal pow reciprocal round rsqrt sigmoid sign sin sinh softplus sqrt square
    squared_difference subtract tan tanh truediv"""
_REDUCTIONS = "all any logsumexp max mean min prod std sum variance"
_ACTIVATIONS = "elu gelu leaky_relu log_softmax relu relu6 selu silu softmax softsign swish"
_KEEPING_RANK = {
    *(f"math.{name}" for name in _ELEMENTWISE.split()),
    *(f"nn.{name}" for name in _ACTIVATIONS.split()),
    *("nn.bias_add", "nn.depth_to_space", "nn.space_to_depth", "image.resize", "linalg.matmul"),
    *("cast", "clip_by_value", "concat", "convert_to_tensor", "identity", "ones_like", "pad"),
    *("realdiv", "reverse", "roll", "split", "stop_gradient", "tile", "transpose", "where"),
    *("zeros_like", "math.add_n", "image.flip_left_right", "image.rgb_to_grayscale"),
    *("image.grayscale_to_rgb", "image.per_image_standardization", "nn.avg_pool", "nn.max_pool"),
}
_FROM_TENSORFLOW = {
    *_KEEPING_RANK,
    *(f"math.reduce_{name}" for name in _REDUCTIONS.split()),
    *("broadcast_to", "einsum", "expand_dims", "fill", "gather", "math.argmax", "math.argmin"),
    *("norm", "one_hot", "ones", "range", "repeat", "reshape", "shape", "slice", "squeeze"),
    *("stack", "strided_slice", "tensordot", "unstack", "zeros"),
}
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "truediv": "/", "divide": "/"}

# Other names for them: those that TensorFlow writes, those of `keras.ops`, and those of raw ops.
_ALIASES = {
    "__operators__.add": "math.add",
    "__operators__.eq": "math.equal",
    "__operators__.ne": "math.not_equal",
    "linalg.l2_normalize": "math.l2_normalize",
    "linalg.norm": "norm",
    "math.softmax": "nn.softmax",
    "nn.l2_normalize": "math.l2_normalize",
    "nn.sigmoid": "math.sigmoid",
    "nn.softplus": "math.softplus",
    "nn.tanh": "math.tanh",
    "absolute": "math.abs",
    "amax": "math.reduce_max",
    "amin": "math.reduce_min",
    "arccos": "math.acos",
    "arcsin": "math.asin",
    "arctan": "math.atan",
    "arctan2": "math.atan2",
    "add_v2": "math.add",
    "clip": "clip_by_value",
    "concatenate": "concat",
    "isfinite": "math.is_finite",
    "isnan": "math.is_nan",
    "floor_divide": "math.floordiv",
    "mod": "math.floormod",
    "mul": "math.multiply",
    "neg": "math.negative",
    "power": "math.pow",
    "real_div": "math.truediv",
    "sub": "math.subtract",
    "true_divide": "math.truediv",
    "var": "math.reduce_variance",
}
_KEYWORDS = {
    "axes": "perm",
    "keep_dims": "keepdims",
    "negative_slope": "alpha",
    "newshape": "shape",
    "x_max": "clip_value_max",
    "x_min": "clip_value_min",
}

# These `keras.ops` follow NumPy where TensorFlow's functions do not. They only move values.
_AS_IN_NUMPY = "argmax argmin broadcast_to expand_dims flip moveaxis ones_like repeat split"
_AS_IN_NUMPY += " ravel roll squeeze swapaxes take take_along_axis tile tril triu where zeros_like"


def _function(name: str) -> str:
    name = name.removeprefix("compat.v1.")
    spellings = (
        _ALIASES.get(name),
        name,
        *(f"{m}{name}" for m in ("math.", "nn.", "linalg.", "math.reduce_")),
    )
    if found := next((one for one in spellings if one in _FROM_TENSORFLOW), None):
        return found
    raise Unsupported(f"the function {name!r} is not among those that are built")


def _rank(function: str, given: dict[str, Any], tensors: list[Tensor]) -> int | None:
    """The rank of the result, where the arguments tell it."""
    ranks = [x.rank for x in tensors if x.rank is not None]
    if function == "reshape":
        return len(given["shape"]) if isinstance(given["shape"], list | tuple) else None
    if not ranks or len(ranks) < len(tensors):
        return None
    if function in _KEEPING_RANK or given.get("keepdims"):
        return max(ranks)
    if function in ("expand_dims", "stack"):
        return ranks[0] + 1
    is_reduction = function.startswith(("math.reduce_", "math.arg", "squeeze", "unstack", "norm"))
    return ranks[0] - np.size(given["axis"]) if is_reduction and "axis" in given else None


def _results(site: Site, y: Tensor, is_list: bool) -> list[Tensor]:
    if not is_list:
        return [y]
    return [site.emit(Index(y.value, n), y.rank) for n in range(site.used_outputs)]


def _apply(site: Site, function: str, args: list[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    symbol = Symbol(f"jgrads.{function}")
    signature = inspect.signature(symbol.resolve())
    kwargs = {key: value for key, value in kwargs.items() if key != "name" and value is not None}
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise Unsupported(f"its arguments are not those of {symbol.path} ({error})") from None
    rank = _rank(function, given, leaves([args, kwargs], Tensor))
    operator, operands = _OPERATORS.get(function.removeprefix("math.")), list(given.values())
    if operator and not any(isinstance(x, list | tuple) for x in operands):
        return [site.emit(Binary(operator, *values(operands)), rank)]
    parameters = signature.parameters
    kept = {
        k: v for k, v in values(kwargs).items() if k not in parameters or v != parameters[k].default
    }
    y = site.emit(call(symbol, *values(args), **kept), rank)
    return _results(site, y, function in ("split", "unstack"))


def _sliced(site: Site, x: Tensor, key: Any) -> Tensor:
    """JSON has made a list of each tuple."""

    def entry(item: Any) -> Tree:
        is_slice = isinstance(item, slice)
        return slice(*values([item.start, item.stop, item.step])) if is_slice else values(item)

    items = list(key) if isinstance(key, list | tuple) else [key]
    rank = x.rank
    if rank is not None:
        rank += sum(item is None for item in items) - sum(type(item) is int for item in items)
    is_plain = not any(isinstance(item, Tensor | list | np.ndarray) for item in items)
    entries = tuple(map(entry, items))
    y = Index(x.value, entries[0] if len(entries) == 1 else entries)
    return site.emit(y, rank if is_plain else None)


@rule("TFOpLambda")
def _tf_op(site: Site) -> list[Tensor]:
    return _apply(site, _function(site.need("function")), site.args, site.kwargs)


@rule("SlicingOpLambda")
def _tf_slice(site: Site) -> Tensor:
    if site.need("function") != "__operators__.getitem":
        raise Unsupported("only slicing with brackets is built")
    return _sliced(site, site.x, site.kwargs["slice_spec"])


@rule("TensorFlowOpLayer")
def _raw_op(site: Site) -> list[Tensor]:
    """Up to TensorFlow 2.3, a layer held one node of a graph, with its constants by position."""
    node, args = site.need("node_def"), list[Any](site.inputs)
    for position, value in sorted((int(k), v) for k, v in site.get("constants", {}).items()):
        args.insert(position, value)
    attributes = {key: value for key, value in node.get("attr", {}).items() if "type" not in value}
    given = {
        k: v["b"] if "b" in v else int(v["i"]) if "i" in v else v.get("f")
        for k, v in attributes.items()
    }
    kwargs = {_KEYWORDS.get(key, key): value for key, value in given.items() if key != "N"}
    if node["op"] == "ConcatV2":
        return _apply(site, "concat", [args[:-1], args[-1]], {})
    if node["op"] == "Pack":
        return _apply(site, "stack", [args], kwargs)
    if node["op"] == "Cast":
        raise Unsupported("a cast of this age is not built")
    return _apply(site, _function(snake_case(node["op"])), args, kwargs)


def _keras_op(site: Site) -> list[Tensor]:
    name = snake_case(site.spec.kind.removeprefix("ops."))
    settings = site.settings(*(key for key in site.spec.config if key != "name"))
    kwargs = {key: value for key, value in (settings | site.kwargs).items() if value is not None}
    if name == "get_item":
        return [_sliced(site, site.args[0], site.args[1])]
    if name in _AS_IN_NUMPY.split():
        kwargs = {"reps": kwargs["repeats"]} if name == "tile" else kwargs
        args = [np.array(a) if isinstance(a, list) else a for a in site.args]
        y = site.emit(call(f"jax.numpy.{name}", *values(args), **values(kwargs)), None)
        return _results(site, y, name == "split")
    if name == "cast":
        return [site.emit(method(site.x.value, "astype", kwargs["dtype"]), site.x.rank)]
    if name == "mean":  # For Keras that of integers is a float, and TensorFlow rounds it.
        kept = {key: value for key, value in kwargs.items() if value is not False}
        return [site.emit(method(site.x.value, "mean", **values(kept)), None)]
    if name == "einsum":
        return _apply(site, name, [kwargs.pop("subscripts"), *site.args], kwargs)
    if name == "pad":
        kwargs |= {"paddings": kwargs.pop("pad_width"), "mode": kwargs["mode"].upper()}
    if name in ("cumsum", "softmax", "log_softmax") and "axis" not in kwargs:
        # For Keras no axis means all of them, and for TensorFlow the first or the last.
        (y,) = _apply(site, _function(name), [Tensor(method(site.x.value, "ravel"), 1)], kwargs)
        shaped = method(y.value, "reshape", Attribute(site.x.value, "shape"))
        return [y if name == "cumsum" else site.emit(shaped, site.x.rank)]
    if name == "normalize" and kwargs.get("order", 2) == 2:
        floor = kwargs.get("epsilon", 1e-7) ** 2  # Keras bounds the norm, and this its square.
        return _apply(
            site, "math.l2_normalize", site.args, {"axis": kwargs.get("axis"), "epsilon": floor}
        )
    if name in BY_NAME and name not in _ACTIVATIONS.split() + _ELEMENTWISE.split() and not kwargs:
        return [site.emit(call(call("jgrads.flax.activation", name), site.x.value), site.x.rank)]
    if (name, kwargs) in (("elu", {"alpha": 1}), ("round", {"decimals": 0})):
        kwargs = {}
    kwargs = {_KEYWORDS.get(key, key): tupled(value) for key, value in kwargs.items()}
    return _apply(site, _function(name), site.args, kwargs)


RULES["ops"] = _keras_op
