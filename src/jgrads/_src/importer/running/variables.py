"""Reads and updates of variables, as TF2's resources and as TF1's references."""

from typing import Any

import jax
import numpy as np

from jgrads._src.api.raw.updates import UPDATES
from jgrads._src.arguments import checks
from jgrads._src.importer import calls
from jgrads._src.importer.model import Node
from jgrads._src.importer.running.gradients import with_gradient_of
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.ops.arithmetic import AddV2, Sub
from jgrads._src.ops.gather import GatherNd, GatherV2
from jgrads._src.staging.values import Handle, array, operand

_ASSIGNMENTS = {
    "Assign": lambda _old, new: array(new),
    "AssignAdd": AddV2,
    "AssignSub": Sub,
}


@plumbing("VarHandleOp", "VariableV2", "Variable")
def _handle(_run: Run, node: Node, _inputs: list[Any]) -> Any:
    return Handle(node.attrs["key"], node.op != "VarHandleOp")


@plumbing("_Weight")
def _frozen_weight(run: Run, node: Node, _inputs: list[Any]) -> Any:
    return run.store[node.attrs["key"]]


@plumbing("_Seed")
def _seed(run: Run, node: Node, _inputs: list[Any]) -> Any:
    """Generators that Keras started from one seed draw alike, as for an image and its mask."""
    if (key := node.attrs["key"]) not in run.store:
        drawn = run.next_key(key, node.attrs.get("seed", ()))
        seed = jax.random.randint(drawn, (2,), 0, 2**30, np.int32)
        run.store[key] = seed.astype(jax.dtypes.canonicalize_dtype(node.attrs["dtype"]))
    return Handle(key)


@plumbing("RngReadAndSkip")
def _next_state(run: Run, _node: Node, inputs: list[Any]) -> Any:
    """A `tf.random.Generator`'s state, which is two words of a counter and then a key.

    The calls are counted in the high word, since one draw runs through values of the low one.
    """
    seed = run.store[inputs[0].key]
    run.store[inputs[0].key] = seed.at[0].add(1)
    return seed[np.array([1, 0, 1])]


@plumbing("ReadVariableOp", "_ReadVariablesOp")
def _read(run: Run, _node: Node, inputs: list[Any]) -> Any:
    return [run.store[handle.key] for handle in inputs]


@plumbing("VarIsInitializedOp", "IsVariableInitialized")
def _is_initialized(_run: Run, _node: Node, _inputs: list[Any]) -> Any:
    return np.array(True)


@plumbing("ResourceGather", "ResourceGatherNd")
def _gather(run: Run, node: Node, inputs: list[Any]) -> Any:
    table, indices = run.store[inputs[0].key], operand(run.read(inputs[1]))
    if node.op == "ResourceGatherNd":
        return GatherNd(table, indices)
    batch_dims = node.attrs.get("batch_dims", 0)
    return GatherV2(table, indices, batch_dims, batch_dims)


@plumbing(*_ASSIGNMENTS, *(f"{op}VariableOp" for op in _ASSIGNMENTS), *UPDATES)
def _update(run: Run, node: Node, inputs: list[Any]) -> Any:
    handle, *rest = inputs
    if not isinstance(handle, Handle):
        raise ValueError(
            "it updates a variable that was frozen to a constant, and that the outputs read. "
            "Import the checkpoint or the SavedModel, or freeze the graph in inference mode"
        )
    operands = [run.store[handle.key], *map(run.read, rest)]
    if node.op in UPDATES:
        update = UPDATES[node.op]
        new = update(**calls.arguments(update, node, list(map(operand, operands))))
    else:
        new = _ASSIGNMENTS[node.op.removesuffix("VariableOp")](*operands)
    # No gradient flows into what is assigned. That of a later read goes to the variable itself.
    old, new = operands[0], jax.lax.stop_gradient(new)
    if handle.key in run.trainable and checks.is_traced(old) and old.shape == new.shape:
        new = with_gradient_of(old, new)
    run.store[handle.key] = new
    return handle
