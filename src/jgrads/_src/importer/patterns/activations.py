"""Swish, and gelu in its exact and its approximate form."""

import math
import re
from collections.abc import Iterator
from typing import Any

import jax

from jgrads._src.api.nn.activations import gelu, silu
from jgrads._src.arguments.dtypes import FLOAT
from jgrads._src.importer.model import FunctionName, Node, Ref
from jgrads._src.importer.patterns.fusions import fusion, is_wide, spelled
from jgrads._src.importer.patterns.matching import Input, Match, Op, Pattern, Scope, add, mul, sub
from jgrads._src.staging.values import is_static

_X = Input("x")


def _halved_product(gate: Pattern) -> list[Op]:
    return [mul(mul(0.5, _X), gate), mul(_X, mul(0.5, gate))]


_ERF = Op("Erf", Op("RealDiv", _X, math.sqrt(2)) | mul(_X, math.sqrt(0.5)))
_CUBIC = add(_X, mul(0.044715, Op("Pow", _X, 3)))


@spelled(*_halved_product(Op("Erfc", mul(Op("Neg", _X), math.sqrt(0.5))) | add(1, _ERF)))
def exact_gelu(x: Any) -> jax.Array | None:
    return gelu(x) if is_wide(x) else None


@spelled(*_halved_product(add(1, Op("Tanh", mul(math.sqrt(2 / math.pi), _CUBIC)))))
def approximate_gelu(x: Any) -> jax.Array | None:
    return gelu(x, approximate=True) if is_wide(x) else None


# `tf.nn.silu` is this product, and then an `IdentityN` of the product, x and beta, which has a
# custom gradient. Some releases leave beta out of it.
_LOGITS = mul(Input("beta"), _X)
_GATE = Op("Sigmoid", _LOGITS)
_PRODUCT = mul(_X, _GATE)
_SLOPE = add(_GATE, mul(_LOGITS, mul(_GATE, sub(1, _GATE)))) | mul(
    _GATE, add(1, mul(_LOGITS, sub(1, _GATE)))
)
_GRADIENT = mul(Input("cotangent"), _SLOPE)


def _find_swish(scope: Scope, node: Node) -> Iterator[Match]:
    if "IdentityN" in scope.supplied or not node.inputs:
        return
    for match in _PRODUCT.matches(scope, node.inputs[0], Match()):
        x, beta = match.named["x"], match.named["beta"]
        constant = scope.ordinary(scope.behind(beta, ["Cast"])[0])
        if not constant or constant.op != "Const":
            continue
        if node.op == "_CustomGradient":
            is_swish = _has_true_gradient(scope, node, x, beta)
        else:
            is_swish = node.inputs[1:] in ((x,), (x, beta)) and _is_tensorflows(constant)
        if is_swish:
            yield match.covering(node)


def _has_true_gradient(scope: Scope, node: Node, x: Ref, beta: Ref) -> bool:
    """Whether the custom gradient of `node` gives `x` swish's own, and the product none."""
    name, count, positions = map(node.attrs.get, ("gradient", "count", "positions"))
    if not isinstance(name, FunctionName) or not isinstance(positions, tuple):
        return False
    function = scope.functions[name.name]
    if (count, positions) not in ((2, (1,)), (3, (1,)), (3, (1, 2))) or not function.results:
        return False
    if node.inputs[1:count] not in ((x,), (x, beta)):
        return False
    # After a cotangent for each output, the parameters are the node's remaining inputs.
    parameters = list(map(Ref, function.parameters))
    outside = dict(zip(parameters[count:], map(scope.counted, node.inputs[count:]), strict=False))
    wanted = [scope.counted(x), scope.counted(beta)]
    inside = Scope(function.nodes, scope.functions, scope.supplied)
    return any(
        [m.named["cotangent"]] == parameters[:1]
        and [outside.get(m.named[name]) for name in ("x", "beta")] == wanted
        for m in _GRADIENT.matches(inside, function.results[0], Match())
    )


def _is_tensorflows(beta: Node) -> bool:
    """Whether `tf.nn.silu` made this constant, which is the only sign left if the gradient is lost.

    A user's own gradient around the same product has the same ops. But `tf.nn.silu` names its
    constant, and one that an operator or `tf.custom_gradient` converts is `mul/x` or `Const`.
    """
    return bool(re.fullmatch(r"(.*/)?beta(_\d+)?", beta.name, re.DOTALL))


@fusion("IdentityN _CustomGradient", _find_swish)
def swish(x: Any, beta: Any) -> jax.Array | None:
    if not isinstance(x, jax.Array) or not is_static(beta):
        return None
    fits = FLOAT.allows(x.dtype) and FLOAT.allows(beta.dtype) and beta.ndim == 0
    return silu(x, beta) if fits else None
