"""Conditionals in TF2's form, `If` and `Case`, whose branches are functions."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.model import FunctionName, Node
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging.branches import choose
from jgrads._src.staging.values import scalar


def truth(value: Any) -> Any:
    """A tensor as a condition. A scalar holds unless it is 0, and any other unless it is empty."""
    if np.ndim(value):
        return value.size != 0
    holds = scalar(value)
    return holds.astype(bool) if checks.is_traced(holds) else bool(holds)


@plumbing("ToBool")
def _to_bool(_run: Run, _node: Node, inputs: list[Any]) -> Any:
    holds = truth(inputs[0])
    return holds if checks.is_traced(holds) else np.array(holds)


@plumbing("If", "StatelessIf")
def _if(run: Run, node: Node, inputs: list[Any]) -> Any:
    branches = node.attrs["else_branch"], node.attrs["then_branch"]
    return _choose(run, truth(run.read(inputs[0])), branches, inputs[1:])


@plumbing("Case", "StatelessCase")
def _case(run: Run, node: Node, inputs: list[Any]) -> Any:
    index, branches = scalar(run.read(inputs[0])), node.attrs["branches"]
    last = len(branches) - 1  # the default, which an index out of range takes
    is_inside = (index >= 0) & (index < last)
    return _choose(run, is_inside * (index - last) + last, branches, inputs[1:])


def _choose(run: Run, index: Any, branches: Sequence[FunctionName], inputs: list[Any]) -> list[Any]:
    return choose(run, index, [functools.partial(run.call, name, inputs) for name in branches])


@plumbing("FakeParam")
def _unused(_run: Run, node: Node, _inputs: list[Any]) -> Any:
    shape = [max(n, 0) for n in node.attrs.get("shape") or ()]
    return jnp.zeros(shape, jax.dtypes.canonicalize_dtype(node.attrs["dtype"]))
