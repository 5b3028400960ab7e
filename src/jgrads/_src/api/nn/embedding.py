"""Looking up rows of a table."""

import jax
import jax.numpy as jnp

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments import ids as row_ids
from jgrads._src.arguments.dtypes import ANY, FLOAT, REAL, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.ops.arithmetic import Maximum, Mul
from jgrads._src.ops.division import DivNoNan
from jgrads._src.ops.gather import gather_rows
from jgrads._src.ops.reductions import EuclideanNorm

Array = jax.Array


@public
def embedding_lookup(
    params: Tensor, ids: Tensor, max_norm: Tensor | None = None, name: str | None = None
) -> Array:
    """params[ids], with each row that is longer than `max_norm` scaled down to that length.

    A list as `params` holds shards: runs of rows, as equal as possible with the longer ones first.
    The gradient is dense, and half precision accumulates in float32.

    An id out of range, which a negative one is, is an error. Unchecked, its row is NaN, or 0 in an
    integer table, and has no gradient.

    >>> import jax.numpy as jnp
    >>> from jgrads import nn
    >>> nn.embedding_lookup(jnp.array([[1.0, 2.0], [3.0, 4.0]]), [1, 1, 0]).tolist()
    [[3.0, 4.0], [3.0, 4.0], [1.0, 2.0]]
    """
    table, picked = _table(params), row_ids.read("ids", ids)
    row_ids.check_range("ids", picked, table.shape[0])
    found = gather_rows(table, row_ids.flatten(picked, table.shape[0]))
    if max_norm is not None:
        found = _clip(*operands(FLOAT, params=found), max_norm=max_norm)
    return found.reshape(picked.shape + table.shape[1:])


def _table(params: Tensor) -> Array:
    if not isinstance(params, list):
        (table,) = operands(ANY, params=params)
        checks.min_rank("params", table, 1)
        return table
    if not params:
        raise errors.value_error("params", "hold at least one shard", "none")
    named = {f"params[{i}]": shard for i, shard in enumerate(params)}
    shards = dict(zip(named, operands(ANY, **named), strict=True))
    for argument, shard in shards.items():
        checks.min_rank(argument, shard, 1)
    each, spare = divmod(sum(map(len, shards.values())), len(shards))
    for i, (argument, shard) in enumerate(shards.items()):
        shape = (each + (i < spare), *shards["params[0]"].shape[1:])
        checks.shape(argument, shard, shape, "an even share of the rows")
    return jnp.concatenate(list(shards.values()))


def _clip(x: Array, *, max_norm: Tensor) -> Array:
    """Scales down the rows of `x`. A row of exactly `max_norm` counts as scaled."""
    (limit,), wide = operands(REAL, max_norm=max_norm), widen(x)
    checks.rank("max_norm", limit, 0)
    limit = Maximum(limit.astype(wide.dtype), 0)
    size = EuclideanNorm(wide, tuple(range(1, x.ndim)), keep_dims=True)
    factor = jnp.where(size >= limit, DivNoNan(limit, size), 1)
    return Mul(wide, factor).astype(x.dtype)
