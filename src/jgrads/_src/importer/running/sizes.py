"""The nodes that `preparing/sizes.py` makes."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging.values import is_static


@plumbing("_SizeOfWhere")
def _size_of_where(run: Run, node: Node, inputs: list[Any]) -> Any:
    x = checks.value_if_known(run.read(inputs[0]))
    count = (jnp if checks.is_traced(x) else np).count_nonzero(x) * x.ndim
    dtype = node.attrs.get("out_type", np.int32)
    return count.astype(dtype) if checks.is_traced(count) else np.array(count, dtype)


@plumbing("_Clamped")
def _clamped(run: Run, node: Node, inputs: list[Any]) -> Any:
    """min(most, max(least, x)), which is static if the bounds leave it no choice."""
    most, least, x = map(run.read, inputs)
    are_known = all(is_static(v) and v.dtype != object for v in (most, least))
    if are_known and not most.ndim + least.ndim + x.ndim and most <= least:
        return most
    nodes = [
        Node(f"{node.name}/Maximum", "Maximum", (Ref(":least"), Ref(":x")), attrs=node.attrs),
        Node(node.name, "Minimum", (Ref(":most"), Ref(f"{node.name}/Maximum")), attrs=node.attrs),
    ]
    plain = Function((":most", ":least", ":x"), {n.name: n for n in nodes}, (Ref(node.name),))
    return run.evaluate(run, plain, [most, least, x])
