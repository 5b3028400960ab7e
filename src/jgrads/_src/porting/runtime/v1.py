"""Functions of `tf.compat.v1` whose meaning no one function of jgrads has."""

from collections.abc import Callable
from typing import Any

import jax

from jgrads._src.api.control.branches import cond
from jgrads._src.api.control.while_loop import while_loop
from jgrads._src.api.image.resizing import UNFILTERED, resized, sized
from jgrads._src.api.math.aliases import floordiv
from jgrads._src.api.math.arithmetic import divide
from jgrads._src.api.nn.losses import softmax_cross_entropy_with_logits
from jgrads._src.api.tensors.guards import stop_gradient
from jgrads._src.api.tensors.selection import where
from jgrads._src.api.tensors.shapes import shape_of
from jgrads._src.api.tensors.shaping import reshape
from jgrads._src.arguments import checks
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import INTEGER, NUMBER, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.arguments.tensor_shape import TensorShape


def _unwrapped(result: Any) -> Any:
    return result[0] if type(result) in (list, tuple) and len(result) == 1 else result


def is_version_2() -> bool:
    """`tf2.enabled()`, and `executing_eagerly_outside_functions()`, which is true in version 2."""
    return True


def where_v1(
    condition: Tensor, x: Tensor | None = None, y: Tensor | None = None, name: str | None = None
) -> jax.Array:
    """`where`, in which a vector as `condition` picks whole rows and not columns."""
    if x is not None and len(shape_of("condition", condition)) == 1:
        (rows,), rank = shape_of("condition", condition), len(shape_of("x", x))
        condition = reshape(condition, [rows] + [1] * (rank - 1))
    return where(condition, x, y, name)


def cond_v1(
    pred: Tensor,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    strict: bool = False,
    name: str | None = None,
) -> Any:
    """`cond`. Unless it is `strict`, a result that is a list of one entry becomes that entry."""
    if strict:
        return cond(pred, true_fn, false_fn, name)
    return cond(pred, lambda: _unwrapped(true_fn()), lambda: _unwrapped(false_fn()), name)


def while_loop_v1(*args: Any, return_same_structure: bool = False, **keywords: Any) -> Any:
    """`while_loop`. Unless `return_same_structure`, a lone variable comes back with no list."""
    result = while_loop(*args, **keywords)
    return result if return_same_structure else _unwrapped(result)


@public
def div_v1(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x / y, rounded down if they are integers."""
    x, y = operands(NUMBER, x=x, y=y)
    return floordiv(x, y) if INTEGER.allows(x.dtype) else divide(x, y)


class ResizeMethodV1:
    """The values of `method` in `resize_v1`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


@public
def resize_v1(
    images: Tensor,
    size: Ints,
    method: int | str = ResizeMethodV1.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> jax.Array:
    """`image.resize` with pixels at whole coordinates. An image of that size stays as it is."""
    x, new = sized(images, size, preserve_aspect_ratio)
    numbered: dict[Any, str] = dict(enumerate(UNFILTERED))
    kernel = UNFILTERED[checks.choice("method", numbered.get(method, str(method)), [*UNFILTERED])]
    if list(x.shape[-3:-1]) == new:
        return x
    return resized(kernel, x, new, align_corners)


def softmax_cross_entropy_v1(
    labels: Tensor, logits: Tensor, axis: int = -1, name: str | None = None
) -> jax.Array:
    """`nn.softmax_cross_entropy_with_logits`, with no gradient in `labels`."""
    return softmax_cross_entropy_with_logits(stop_gradient(labels), logits, axis, name)


def dimension(value: Any) -> Any:
    """`tf.compat.v1.Dimension(value)`: a size as `TensorShape.dims` holds it."""
    return dimension_at_index(TensorShape([value]), 0)


def dimension_at_index(shape: Any, index: int) -> Any:
    """The entry `index` of the `dims` of a shape. It is unknown if the rank is."""
    dims = TensorShape(shape).dims
    return dimension(None) if dims is None else dims[index]


def dimension_value(dimension: Any) -> Any:
    """A size, or an entry of `TensorShape.dims`, as an integer or None."""
    return getattr(dimension, "value", dimension)
