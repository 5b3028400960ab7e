"""A traced function: the programs nested in it, and a key that tells it from any other."""

import functools
import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jgrads._src.autodiff import primitives
from jgrads._src.jaxprs import walk

Flat = Callable[[Sequence[Any]], list[Any]]
"""A function from a list of arrays to a list of arrays."""


class Trace:
    """What `flat` computes now, on arrays like `xs`. The arrays it closes over are in `consts`."""

    def __init__(self, flat: Flat, xs: Sequence[Any]) -> None:
        # JAX remembers traces by function. A new lambda makes it read closures and globals again.
        self.jaxpr, consts = walk.opened(jax.make_jaxpr(lambda *xs: flat(xs))(*xs))
        self.consts = [jax.device_put(c) if isinstance(c, np.ndarray) else c for c in consts]
        self._called: dict[int, walk.Program | None] = {}
        self.equations: list[Any] = list(self._equations(self.jaxpr))

    def called(self, eqn: core.JaxprEqn) -> walk.Program | None:
        """The program that computes `eqn`, if it is a call of any kind.

        Some are traced on demand. That happens once, in `__init__`, and so under the caller's
        settings, and not under the x64 of a replay.
        """
        if id(eqn) not in self._called:
            program = walk.called(eqn)
            if eqn.primitive is primitives.tangent_p:
                push = functools.partial(primitives.push_forward, **eqn.params)
                program = jax.make_jaxpr(push)(*(v.aval for v in eqn.invars))
            self._called[id(eqn)] = program
        return self._called[id(eqn)]

    def _equations(self, program: walk.Program) -> Iterator[core.JaxprEqn]:
        for eqn in program.eqns:
            yield eqn
            inner = self.called(eqn)
            for nested in walk.nested(eqn) if inner is None else [inner]:
                yield from self._equations(nested)

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for two traces only if they compute the same from `consts` and the arguments."""
        return self._structure(self.jaxpr)

    def _structure(self, jaxpr: Any) -> Hashable:
        inputs = (*jaxpr.constvars, *jaxpr.invars)
        numbers = {v: i for i, v in enumerate(inputs)}

        def names(variables: Sequence[Any]) -> Hashable:
            return tuple(
                (v.aval, self._value(v.val)) if isinstance(v, core.Literal) else numbers[v]
                for v in variables
            )

        steps = []
        for step, eqn in enumerate(jaxpr.eqns):
            context = self._value([getattr(eqn.ctx, name, None) for name in _CONTEXT])
            types = tuple(v.aval for v in eqn.outvars)
            steps.append((eqn.primitive, names(eqn.invars), self._parameters(eqn), context, types))
            numbers.update({v: (step, i) for i, v in enumerate(eqn.outvars)})  # type: ignore[misc]
        return tuple(v.aval for v in inputs), tuple(steps), names(jaxpr.outvars)

    def _parameters(self, eqn: core.JaxprEqn) -> Hashable:
        """Leaves out the Python objects that are new in each trace and do not affect the value."""
        name, inner = eqn.primitive.name, self.called(eqn)
        # The other calls' parameters are rules for derivatives.
        if inner is not None and name not in ("jit", "jgrads_either"):
            return self._value(inner)
        if name == "check" and eqn.params["debug"]:  # does nothing outside `checkify`
            return None
        if name == "jgrads_check":  # its other parameter is the same check, for `checkify`
            return eqn.params["check"]
        if name == "reduce":  # it holds its Python function beside that function's program
            return self._value({**eqn.params, "computation": None})
        return self._value(eqn.params)

    def _value(self, value: Any) -> Hashable:
        if walk.is_program(value):
            jaxpr, consts = walk.opened(value)
            return self._structure(jaxpr), self._value(list(consts))
        if isinstance(value, dict):
            return self._value(sorted(value.items()))
        if isinstance(value, tuple | list):
            return tuple(map(self._value, value))
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            return value.dtype, self._value(jax.random.key_data(value))
        # By their bytes, since 0.0 == -0.0, NaN != NaN, and a NumPy array can change in place.
        if isinstance(value, float | complex | np.generic | np.ndarray | jax.Array):
            array = np.asarray(value)
            return array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        try:
            hash(value)
        except TypeError:
            return object()  # equal to nothing, so this program is compiled every time
        return value.__class__, value


# The settings that an equation remembers from where it was traced.
_CONTEXT = ("compute_type", "threefry_partitionable", "xla_metadata", "cur_abstract_mesh")
