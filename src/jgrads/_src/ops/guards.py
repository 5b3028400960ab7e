"""Identities and guards: ops that pass a tensor on, once it is checked or clipped."""

from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, FLOAT, NUMBER, Tensor, operands
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.elementwise import elementwise
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.ops.arithmetic import AddN

Array = jax.Array

PartialShape = Ints | Sequence[int | None] | None
"""A shape in which None or −1 stands for any size. None alone stands for any shape."""


@op
def Identity(input: Tensor, name: str | None = None) -> Array:
    """`input`, as an array.

    Gradient: g.
    """
    return _identity(*operands(ANY, input=input))


@differentiable
def _identity(x: Array) -> Array:
    return x


@_identity.gradient
def _identity_gradient(g: Array, _y: Unsaved, _x: Unsaved) -> tuple[Array]:
    return (g,)


@op
def IdentityN(input: Sequence[Tensor], name: str | None = None) -> list[Array]:
    """The list `input`, whose arrays may differ in shape and dtype.

    Gradient: Each input gets the cotangent of its own output.
    """
    if not isinstance(input, Sequence) or isinstance(input, str):
        raise errors.type_error("input", "be a list of arrays", type(input).__name__)
    if not input:
        raise errors.value_error("input", "hold at least one array", "none")
    return [_identity(*operands(ANY, **{f"input[{i}]": x})) for i, x in enumerate(input)]


@op
def StopGradient(input: Tensor, name: str | None = None) -> Array:
    """`input`, as a constant.

    Gradient: None.
    """
    return lax.stop_gradient(*operands(ANY, input=input))


def _text(message: str | bytes) -> str:
    """`message` in brackets, to go in an error."""
    text = message.decode() if isinstance(message, bytes) else message
    if not isinstance(text, str):
        raise errors.type_error("message", "be a string", repr(message))
    return f" ({text})" if text else ""


@op
def PreventGradient(input: Tensor, message: str = "", name: str | None = None) -> Array:
    """`input`, which must not be differentiated.

    Gradient: Asking for one, in either mode, raises a `LookupError` that holds `message`.
    """
    return _prevent_gradient(*operands(ANY, input=input), note=_text(message))


@differentiable
def _prevent_gradient(x: Array, *, note: str) -> Array:
    return x


@_prevent_gradient.gradient
def _refuse(_g: Array, _y: Unsaved, _x: Unsaved, *, note: str) -> NoReturn:
    raise LookupError(f"PreventGradient: `input` must not be differentiated{note}")


@op
def CheckNumerics(tensor: Tensor, message: str, name: str | None = None) -> Array:
    """`tensor`, which must hold no NaN or infinity. The error holds `message` and the bad value.

    It is an assertion: it is checked under `jit` too, even if its result is not used.

    Gradient: g, which is checked likewise. `jax.linear_transpose` cannot pass that check, so to
    transpose a pullback, call the op within `jgrads.traced_checks(False)`.
    """
    (x,), note = operands(FLOAT, tensor=tensor), _text(message)
    _require_finite(x if checks.is_traced(tensor) else tensor, f"be finite{note}")
    with jax.disable_jit():  # so that the rule of an eager gradient sees a concrete cotangent
        return _watched(x, state=checks.current_state(), note=note)


@op
def CheckNumericsV2(tensor: Tensor, message: str, name: str | None = None) -> Array:
    """The same as `CheckNumerics`, whose error already tells +inf from −inf.

    Gradient: g, which is checked likewise.
    """
    return CheckNumerics(tensor, message)


def _require_finite(x: Any, need: str) -> None:
    x = checks.value_if_known(x)
    checks.assertion("tensor", x, lambda v: v.__array_namespace__().isfinite(v), need)


@differentiable
def _watched(x: Array, *, state: checks.State, note: str) -> Array:
    return x


@_watched.gradient
def _watched_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, *, state: checks.State, note: str
) -> tuple[Array]:
    with state.restored():
        _require_finite(g, f"have a finite gradient{note}")
    return (g,)


def _fits(x: Array, shape: Any) -> bool:
    if shape is None:
        return True
    if isinstance(shape, list | tuple):
        shape = [-1 if n is None else n for n in shape]
    sizes = checks.integers("shape", shape, least=-1)
    return len(sizes) == x.ndim and all(n in (-1, m) for n, m in zip(sizes, x.shape, strict=True))


@op
def EnsureShape(input: Tensor, shape: PartialShape, name: str | None = None) -> Array:
    """`input`, which must have `shape`. None or −1 is any size, and None alone is any shape.

    Gradient: g.
    """
    (x,) = operands(ANY, input=input)
    if not _fits(x, shape):
        raise errors.value_error("input", f"have shape {shape}", x.shape)
    return _identity(x)


@op
def AccumulateNV2(inputs: Sequence[Tensor], shape: PartialShape, name: str | None = None) -> Array:
    """`AddN` of arrays that must have `shape`, which is read as in `EnsureShape`.

    Gradient: g for each input.
    """
    total = AddN(inputs)
    if not _fits(total, shape):
        raise errors.value_error("shape", f"be that of `inputs`, {total.shape}", shape)
    return total


def _is_raised(t: Array, low: Array, high: Array) -> Array:
    return (t < low) | (high < low)


_clip = elementwise(
    lambda t, low, high: jnp.maximum(jnp.minimum(t, high), low),
    lambda t, low, high: ~(_is_raised(t, low, high) | (t > high)),
    _is_raised,
    lambda t, low, high: ~_is_raised(t, low, high) & (t > high),
)


@op
def ClipByValue(
    t: Tensor, clip_value_min: Tensor, clip_value_max: Tensor, name: str | None = None
) -> Array:
    """max(min(t, clip_value_max), clip_value_min). Each bound is a scalar or has the shape of `t`.

    Where the bounds cross, that is the lower one. Real and imaginary parts are clipped apart. If
    any of the three is NaN, so is the result.

    Gradient: g goes to the operand that was picked.

    Ties: At a bound, `t` takes the whole gradient.
    """
    xs = operands(NUMBER, t=t, clip_value_min=clip_value_min, clip_value_max=clip_value_max)
    for argument, bound in zip(("clip_value_min", "clip_value_max"), xs[1:], strict=True):
        if bound.ndim:
            checks.shape(argument, bound, xs[0].shape, "that of `t`, unless it is a scalar")
    if jnp.iscomplexobj(xs[0]):
        return lax.complex(_clip(*(x.real for x in xs)), _clip(*(x.imag for x in xs)))
    return _clip(*xs)
