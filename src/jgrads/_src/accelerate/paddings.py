"""Moves a zero padding into the convolution after it, as Keras's `ZeroPadding2D` leaves one.

The padded copy is then never made, and neither is the slice that is its gradient.
"""

from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jgrads._src.accelerate.terms import Formulas, Term, whole
from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.arguments.window import spans_of
from jgrads._src.jaxprs import walk


def _zeros_added(eqn: JaxprEqn) -> Any:
    """The `padding_config`, if `eqn` is `lax.pad` or `jnp.pad` with zeros."""
    if len(eqn.invars) != 2 or Term(eqn.invars[1], ()).number != 0:
        return None
    if eqn.primitive.name == "pad":
        return eqn.params["padding_config"]
    if eqn.primitive.name != "jit" or not (inner := walk.opened(eqn.params["jaxpr"])[0]).eqns:
        return None
    (x, zero), (*casts, last) = inner.invars, inner.eqns
    for cast in casts:
        if cast.primitive.name != "convert_element_type" or cast.invars != [zero]:
            return None
        (zero,) = cast.outvars
    is_pad = last.primitive.name == "pad" and last.invars == [x, zero]
    return last.params["padding_config"] if is_pad and last.outvars == inner.outvars else None


def _with_padding(conv: JaxprEqn, pad: JaxprEqn) -> JaxprEqn | None:
    """`conv` of the operand of `pad`, if that pads only the image, and by less than a window."""
    if (config := _zeros_added(pad)) is None or max(conv.params["lhs_dilation"], default=2) > 1:
        return None
    (n, c, *across), (_, _, *taps), _ = conv.params["dimension_numbers"]
    x: Any
    w: Any
    x, w = pad.invars[0].aval, conv.invars[1].aval
    sizes = jax.tree.leaves(([x.shape[i] for i in across], w.shape, config, conv.params["padding"]))
    if any(is_symbolic(size) or size < 0 for size in sizes) or 0 in x.shape or x.weak_type:
        return None
    if any((*config[n], *config[c])) or any(interior for _, _, interior in config):
        return None
    pairs = zip(conv.params["padding"], across, strict=True)
    padding = tuple((int(a + config[i][0]), int(b + config[i][1])) for (a, b), i in pairs)
    spans = spans_of([w.shape[i] for i in taps], conv.params["rhs_dilation"])
    if any(max(sides) >= span for sides, span in zip(padding, spans, strict=True)):
        return None
    params = conv.params | {"padding": padding}
    return conv.replace(invars=[pad.invars[0], conv.invars[1]], params=params)


def folded(program: walk.Program) -> walk.Program:
    """`program` with such pairs joined, if it is traced for a CPU."""
    convolutions = [e for e in program.eqns if e.primitive.name == "conv_general_dilated"]
    if not convolutions or jax.default_backend() != "cpu":
        return program
    formulas = Formulas(program)
    changed: dict[int, JaxprEqn | None] = {}
    for conv in convolutions:
        padded = whole(conv.invars[0])
        pad = formulas.maker(padded)
        is_own = pad and pad.outvars == [padded.var] and formulas.is_used_once(padded)
        if pad and is_own and (joined := _with_padding(conv, pad)):
            changed |= {id(conv): joined, id(pad): None}
    eqns = [new for eqn in program.eqns if (new := changed.get(id(eqn), eqn))]
    return walk.with_equations(program, eqns) if changed else program
