"""Layers that make one tensor of several, and what they do with masks."""

import functools
import string

from jgrads._src.keras.models.description import Attribute, Binary, Index, Tree, call
from jgrads._src.keras.rules.site import (
    Site,
    Tensor,
    Unsupported,
    brief,
    plus,
    rule,
    with_last_axis,
)


def _is_lenient(site: Site) -> bool:
    """Since Keras 3.4 a step counts if it does in any input. Before, it had to count in all."""
    return site.version >= (3, 4)


def _chained(symbol: str, terms: list[Tree]) -> Tree:
    return functools.reduce(functools.partial(Binary, symbol), terms)


def _common_mask(site: Site) -> Tensor | None:
    masks = list(dict.fromkeys(x.mask for x in site.inputs if x.mask))
    if not masks or (_is_lenient(site) and not all(x.mask for x in site.inputs)):
        return None
    if len(masks) == 1:
        return masks[0]
    joined = _chained("|" if _is_lenient(site) else "&", [mask.value for mask in masks])
    return site.new_mask(joined, masks[0].rank)


def _aligned(site: Site) -> tuple[list[Tree], int | None]:
    """The inputs, and their rank. Keras gives one of a lower rank new axes after the batch."""
    rank = max((x.rank for x in site.inputs if x.rank), default=None)

    def lifted(x: Tensor) -> Tree:
        missing = rank - x.rank if rank and x.rank else 0
        return Index(x.value, (slice(None), *[None] * missing)) if missing else x.value

    return list(map(lifted, site.inputs)), rank


def _where(mask: Tensor | None, value: Tree, otherwise: Tree) -> Tree:
    return call("jax.numpy.where", with_last_axis(mask), value, otherwise) if mask else value


@rule("Add", "Subtract", "Average")
def _sum(site: Site) -> Tensor:
    terms, rank = _aligned(site)
    y = _chained("-" if site.spec.kind == "Subtract" else "+", terms)
    y = Binary("/", y, len(terms)) if site.spec.kind == "Average" else y
    return site.emit(y, rank, _common_mask(site))


@rule("Multiply")
def _multiply(site: Site) -> Tensor:
    (terms, rank), mask = _aligned(site), _common_mask(site)
    if not _is_lenient(site):
        return site.emit(_chained("*", terms), rank, mask)
    factors = [_where(x.mask, term, 1) for x, term in zip(site.inputs, terms, strict=True)]
    return site.emit(_where(mask, _chained("*", factors), 0), rank, mask)


@rule("Maximum", "Minimum")
def _extreme(site: Site) -> Tensor:
    (y, *terms), rank = _aligned(site)
    seen = site.x.mask
    for x, term in zip(site.inputs[1:], terms, strict=True):
        if _is_lenient(site) and (seen or x.mask):  # A masked step takes the other input's value.
            term = site.emit(_where(x.mask, term, y), rank).value
            y = _where(seen, y, term)
            seen = (
                seen and x.mask and site.new_mask(Binary("|", seen.value, x.mask.value), seen.rank)
            )
        y = call(f"jgrads.{site.spec.kind.lower()}", y, term)
    return site.emit(y, rank, _common_mask(site))


@rule("Concatenate")
def _concatenate(site: Site) -> Tensor:
    axis, rank = site.get("axis", -1), site.x.rank
    axis = -1 if axis == plus(rank, -1) else axis
    if axis == -1 or not any(x.mask for x in site.inputs):
        mask = _common_mask(site)
    else:
        masks = [x.mask.value if x.mask else all_steps(x.value) for x in site.inputs]
        mask = site.new_mask(call("jgrads.concat", masks, axis + (axis < 0)), plus(rank, -1))
    return site.emit(call("jgrads.concat", [x.value for x in site.inputs], axis=axis), rank, mask)


def all_steps(x: Tree) -> Tree:
    """The mask that leaves nothing of `x` out."""
    return call("jax.numpy.ones", Index(Attribute(x, "shape"), slice(-1)), dtype="bool")


@rule("Dot")
def _dot(site: Site) -> Tensor:
    (a, b), axes = site.inputs, brief(site.need("axes"))
    if not a.rank or not b.rank or a.rank + b.rank > len(string.ascii_lowercase):
        raise Unsupported("the ranks of its inputs are not known, or are vast")
    first, second = (axes, axes) if isinstance(axes, int) else axes
    letters = iter(string.ascii_lowercase[2:])
    subscripts, operands = [], []
    for x, rank, axis in ((a.value, a.rank, first), (b.value, b.rank, second)):
        subscripts.append(
            "b" + "".join("a" if i == axis % rank else next(letters) for i in range(1, rank))
        )
        operands.append(call("jgrads.nn.l2_normalize", x, axis) if site.get("normalize") else x)
    kept = "".join(subscripts).replace("a", "").replace("b", "")
    y: Tree = call("jgrads.einsum", f"{','.join(subscripts)}->b{kept}", *operands)
    return site.emit(y if kept else Index(y, (slice(None), None)), max(len(kept), 1) + 1)


@rule("CustomScaleLayer")
def _scaled_sum(site: Site) -> Tensor:
    """The residual step of `keras.applications.InceptionResNetV2`."""
    a, b = site.inputs
    return site.emit(Binary("+", a.value, Binary("*", b.value, site.need("scale"))), a.rank)
