"""Constants, identities, shapes and assertions. Importing this completes `PLUMBING`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Node
from jgrads._src.importer.running import branches, gradients, lists, loops, tables, variables  # noqa: F401
from jgrads._src.importer.running import sizes as _sizes  # noqa: F401
from jgrads._src.importer.running.run import PLUMBING as PLUMBING
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging.lists import stopped
from jgrads._src.staging.values import Optional, sizes


@plumbing("Const", "HostConst")
def _constant(_run: Run, node: Node, _inputs: list[Any]) -> Any:
    value = node.attrs.get("value")
    if not isinstance(value, np.ndarray):
        raise ValueError("its value is not an array of numbers or strings")
    if value.size > 4096 and not any(value.strides) and value.dtype != object:
        return jnp.full(value.shape, value.flat[0], jax.dtypes.canonicalize_dtype(value.dtype))
    return value


@plumbing("NoOp", "PrintV2", "ControlTrigger", "TensorArrayCloseV3", "DisableCopyOnRead")
def _nothing(_run: Run, _node: Node, _inputs: list[Any]) -> Any:
    return []


@plumbing("Identity", "Snapshot", "PlaceholderWithDefault", "Print", "LoopCond", "GuaranteeConst")
@plumbing("Enter", "NextIteration", "DebugIdentityV2", "DebugGradientIdentity")
def _value(run: Run, _node: Node, inputs: list[Any]) -> Any:
    return run.read(inputs[0])


@plumbing("RefIdentity", "RefEnter", "RefNextIteration", "IdentityN", "_Argument", "_Results")
def _same(_run: Run, _node: Node, inputs: list[Any]) -> Any:
    return inputs


@plumbing("Shape", "ShapeN", "VariableShape", "Size", "Rank")
def _measure(run: Run, node: Node, inputs: list[Any]) -> Any:
    arrays = [run.store[inputs[0].key]] if node.op == "VariableShape" else map(run.read, inputs)
    measure: Any = {"Size": math.prod, "Rank": len}.get(node.op, tuple)
    dtype = node.attrs.get("out_type", np.int32)
    return [sizes(measure(getattr(x, "shape", ())), dtype) for x in arrays]


@plumbing("StopGradient")
def _stop_gradient(run: Run, _node: Node, inputs: list[Any]) -> Any:
    return stopped(run.read(inputs[0]))


@plumbing("Assert")
def _assert(run: Run, node: Node, inputs: list[Any]) -> Any:
    holds = run.read(inputs[0])
    note = f" ({node.attrs['message']})" if node.attrs["message"] else ""
    checks.assertion("condition", checks.value_if_known(holds), lambda v: v, f"hold{note}")
    return []


@plumbing("OptionalFromValue", "OptionalNone")
def _optional(_run: Run, node: Node, inputs: list[Any]) -> Any:
    return Optional(None if node.op == "OptionalNone" else tuple(inputs))


@plumbing("OptionalHasValue")
def _has_value(_run: Run, _node: Node, inputs: list[Any]) -> Any:
    return np.array(inputs[0].parts is not None)


@plumbing("OptionalGetValue")
def _get_value(_run: Run, _node: Node, inputs: list[Any]) -> Any:
    return list(inputs[0].parts)
