"""TensorFlow's default strategy, which has one replica. Ported code can enter no other."""

import enum
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from jgrads._src.api.math.reductions import reduce_mean, reduce_sum
from jgrads._src.api.nest import map_structure
from jgrads._src.porting.runtime.stand_ins import unported


class ReduceOp(enum.Enum):
    """`tf.distribute.ReduceOp`."""

    SUM = "SUM"
    MEAN = "MEAN"


class _Strategy:
    num_replicas_in_sync = 1

    def scope(self) -> AbstractContextManager["_Strategy"]:
        return nullcontext(self)

    def run(
        self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None, options: Any = None
    ) -> Any:
        return fn(*args, **(kwargs or {}))

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None) -> Any:
        kind = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        reduction = reduce_sum if kind is ReduceOp.SUM else reduce_mean
        return value if axis is None else map_structure(lambda x: reduction(x, axis), value)

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        return (value,)

    def __getattr__(self, name: str) -> Any:
        return getattr(unported.distribute.Strategy, name)


class _ReplicaContext:
    num_replicas_in_sync, replica_id_in_sync_group, strategy = 1, 0, _Strategy()

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        return self.strategy.reduce(reduce_op, value, None)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        return value

    def __getattr__(self, name: str) -> Any:
        return getattr(unported.distribute.ReplicaContext, name)


def get_strategy() -> _Strategy:
    """`tf.distribute.get_strategy()`. It runs a function once, and has nothing to combine."""
    return _ReplicaContext.strategy


def get_replica_context() -> _ReplicaContext:
    """`tf.distribute.get_replica_context()`, in which a sum over the replicas has one term."""
    return _ReplicaContext()


def has_strategy() -> bool:
    """`tf.distribute.has_strategy()` and `in_cross_replica_context()`, which are false."""
    return False
