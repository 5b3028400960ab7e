"""Reads a jaxpr as formulas, looking through the steps that only add or drop axes of length 1."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal

from jgrads._src.arguments.shapes import Axes
from jgrads._src.jaxprs import walk

_COMMUTATIVE = ("add", "max", "mul")


class Term(NamedTuple):
    """A value inside an elementwise formula."""

    var: Any
    axes: Axes
    """The axes of the formula's result along which its own long axes lie."""

    @property
    def number(self) -> float | None:
        """Its value, if it is a real scalar constant."""
        is_scalar = isinstance(self.var, Literal) and not np.ndim(self.var.val)
        return float(self.var.val) if is_scalar and not np.iscomplexobj(self.var.val) else None


def long_axes(var: Any) -> Axes:
    return tuple(axis for axis, n in enumerate(var.aval.shape) if n != 1)


def shape_of(var: Any) -> tuple[int, ...]:
    return var.aval.shape


def whole(var: Any) -> Term:
    """The result of a formula."""
    return Term(var, long_axes(var))


def _is_view(eqn: JaxprEqn) -> bool:
    name, order = eqn.primitive.name, eqn.params.get("broadcast_dimensions", ())
    if name not in ("broadcast_in_dim", "reshape", "squeeze") or list(order) != sorted(order):
        return False
    before, after = ([n for n in shape_of(v) if n != 1] for v in (eqn.invars[0], eqn.outvars[0]))
    return before == after and (name != "reshape" or eqn.params["dimensions"] is None)


class Formulas:
    def __init__(self, program: walk.Program) -> None:
        jaxpr, _ = walk.opened(program)
        self._makers = {eqn.outvars[0]: eqn for eqn in jaxpr.eqns if len(eqn.outvars) == 1}
        read = (*(v for eqn in jaxpr.eqns for v in eqn.invars), *jaxpr.outvars)
        self._uses = Counter(v for v in read if not isinstance(v, Literal))

    def maker(self, term: Term) -> JaxprEqn | None:
        """The equation that computes `term`, behind any views."""
        eqn = None if isinstance(term.var, Literal) else self._makers.get(term.var)
        return self.maker(Term(eqn.invars[0], term.axes)) if eqn and _is_view(eqn) else eqn

    def is_used_once(self, term: Term) -> bool:
        return not isinstance(term.var, Literal) and self._uses[term.var] == 1

    def are_same(self, a: Term, b: Term) -> bool:
        eqn = self.maker(a)
        return eqn is not None and eqn is self.maker(b) and a.axes == b.axes

    def operands(self, term: Term, name: str) -> Iterator[list[Term]]:
        """If the elementwise primitive `name` computes `term`, its operands in each valid order."""
        eqn = self.maker(term)
        if eqn is None or eqn.primitive.name != name:
            return
        places = dict(zip(long_axes(eqn.outvars[0]), term.axes, strict=True))
        terms = [Term(v, tuple(places[axis] for axis in long_axes(v))) for v in eqn.invars]
        yield terms
        if name in _COMMUTATIVE:
            yield terms[::-1]


def is_call_of(eqn: JaxprEqn, function: Callable[[jax.Array], jax.Array]) -> bool:
    """Whether `eqn` is what one of JAX's own functions becomes on the same first operand."""
    (own,) = jax.make_jaxpr(function)(eqn.invars[0].aval).eqns

    def described(eqn: JaxprEqn) -> object:
        # The source tells `jax.nn.relu` from a user's function of that name with its own gradient.
        bodies = [(str(p), walk.opened(p)[0].debug_info.func_src_info) for p in walk.nested(eqn)]
        return eqn.primitive, bodies, [Term(v, ()).number for v in eqn.invars[1:]]

    return described(eqn) == described(own)
