import math

import jax.numpy as jnp
import numpy as np

from tests.support.case import Bad, Case, Known, f32, integers, normal
from tests.support.draws import NUMBER
from tests.support.ids import Ids


def DynamicPartition(data, partitions, num_partitions, size=None, truncate=False):
    ids = partitions.ravel()
    x = data.reshape(ids.size, *data.shape[partitions.ndim :])
    if size is None:
        return [x[ids == p] for p in range(num_partitions)]
    indices = [jnp.nonzero(ids == p, size=size, fill_value=-1)[0] for p in range(num_partitions)]
    with_zeros = jnp.concatenate([x, jnp.zeros((1, *x.shape[1:]), x.dtype)])
    counts = jnp.stack([(ids == p).sum() for p in range(num_partitions)])
    return [with_zeros[i] for i in indices], counts, indices


def DynamicStitch(indices, data, size=None):
    size = max(i.max(initial=-1) for i in indices) + 1 if size is None else size
    row_shape = data[0].shape[indices[0].ndim :]
    merged = jnp.zeros((size, *row_shape), data[0].dtype)
    for ids, x in zip(indices, data, strict=True):
        for at in np.ndindex(ids.shape):
            merged = merged.at[ids[at]].set(x[at])
    return merged


NAIVE = {
    "DynamicPartition": DynamicPartition,
    "DynamicStitch": DynamicStitch,
    "ParallelDynamicStitch": DynamicStitch,
}


def padded_in_tensorflow(tf, data, partitions, num_partitions, size, truncate):
    def parts(x):
        return tf.raw_ops.DynamicPartition(
            data=x, partitions=partitions, num_partitions=num_partitions
        )

    def fit(part, fill):
        return tf.concat([part, tf.fill((size, *part.shape[1:]), fill)], 0)[:size]

    places = parts(tf.reshape(tf.range(tf.size(partitions)), partitions.shape))
    counts = tf.stack([tf.size(p) for p in places])
    return [fit(p, 0.0) for p in parts(data)], counts, [fit(p, -1) for p in places]


def inferring(op):
    return lambda tf, size, **inputs: getattr(tf.raw_ops, op)(**inputs)


PARTITIONS = np.int32([[2, 0, 2, 2], [3, 2, 0, 0]])  # for a size of 3: full, empty, over and under
# Repeats within an input and across inputs, a row that none names, and ranks 0 to 2.
INDICES = [np.int32([[5, 0], [5, 2]]), np.int32(0), np.int32([]), np.int32([1, 2, 4])]
PIECES = [normal(*ids.shape, 2) for ids in INDICES]

CASES = [
    Case(
        "DynamicPartition",
        {"data": normal(2, 4, 2), "partitions": PARTITIONS},
        {"num_partitions": 4, "size": 3, "truncate": True},
        tf=padded_in_tensorflow,
    ),
    Case(
        "DynamicPartition",
        {"data": normal(2, 4, 2)},
        {"partitions": PARTITIONS, "num_partitions": 5},
    ),
    Case(
        "DynamicPartition",
        {"data": integers(0, 2, 3, dtype=bool)},
        {"partitions": np.int32(1), "num_partitions": 2},
    ),
    *(
        case
        for op in ("DynamicStitch", "ParallelDynamicStitch")
        for case in (
            Case(op, {"indices": INDICES, "data": PIECES}, {"size": 6}, tf=inferring(op)),
            Case(op, {"data": PIECES}, {"indices": INDICES}),
        )
    ),
]


def split(partitions=(0, 1), num_partitions=2, **more):
    return {"data": [1.0, 2.0], "partitions": partitions, "num_partitions": num_partitions, **more}


def merge(indices=([0, 1],), data=([1.0, 2.0],), **more):
    return {"indices": indices, "data": data, **more}


BAD = [
    Bad("DynamicPartition", split([0, 2]), "partitions", ("[0, 2)", "2 at index [1]")),
    Bad("DynamicPartition", split([-1, 0], size=2), "partitions", ("[0, 2)", "-1")),
    Bad("DynamicPartition", split([0, 1, 0]), "data", ("(3,)", "(2,)")),
    Bad("DynamicPartition", split([0.0, 1.0]), "partitions", error=TypeError),
    Bad("DynamicPartition", split(num_partitions=0), "num_partitions", ("at least 1",)),
    Bad("DynamicPartition", split([1, 1], size=1), "partitions", ("`truncate`", "got 2")),
    Bad("DynamicPartition", split(size=-1), "size", ("at least 0",)),
    Bad("DynamicStitch", merge([[0, -1]]), "indices[0]", ("[0, 1)", "-1")),
    Bad("DynamicStitch", merge([[0, -2]], size=2), "indices[0]", ("padding", "-2")),
    Bad("DynamicStitch", merge([[0, 2]], size=2), "indices[0]", ("[0, 2)", "2 at index [1]")),
    Bad("DynamicStitch", merge([[0]]), "data[0]", ("(1,)", "(2,)")),
    Bad("DynamicStitch", merge([], []), "indices", ("at least one",)),
    Bad("DynamicStitch", merge([[0, 1], [2]]), "data", ("2 arrays",)),
    Bad("DynamicStitch", merge(np.int32([0, 1])), "indices", ("list",), TypeError),
    Bad("ParallelDynamicStitch", merge([0, 1], [normal(2), normal(1)]), "data[1]", ("(2,)",)),
    Bad(
        "ParallelDynamicStitch",
        merge([0, 1], [f32(1), np.array(1, np.int32)]),
        "data[1]",
        ("float32", "int32"),
        TypeError,
    ),
]

KNOWN = [
    Known(
        "∇ DynamicStitch, indices [1, 0, 1], cotangent [10, 20]",
        lambda lib: lib.grad(
            lambda x: lib.ops.DynamicStitch(indices=[[1, 0, 1]], data=[x]), [1, 2, 3], g=[10, 20]
        ),
        [0, 10, 20],
    ),
    Known(
        "∇ DynamicStitch, indices [0, 0], cotangent [inf]",
        lambda lib: lib.grad(
            lambda x: lib.ops.DynamicStitch(indices=[[0, 0]], data=[x]), [1, 2], g=[np.inf]
        ),
        [0, np.inf],
        tensorflow=[np.nan, np.inf],
    ),
]


def draw_partition(op, draw):
    ids, count, shape = Ids(draw), draw.size(), draw.shape(0, 2)
    data = draw.array((*shape, *draw.shape(0, 2)), np.float32 if ids.traced else draw.pick(*NUMBER))
    given, attrs = {"partitions": ids.among(0, count, shape).astype(np.int32)}, {}
    options = {"linear": ("data",)}
    if ids.traced:
        attrs, options["tf"] = {"size": draw.size(6), "truncate": True}, padded_in_tensorflow
    return ids.call(op, {"data": data}, given, attrs | {"num_partitions": count}, **options)


def draw_stitch(*, repeats):
    def generate(op, draw):
        ids, dtype, row = Ids(draw), draw.pick(*NUMBER), draw.shape(0, 2)
        shapes = [draw.shape(0, 2, empty=False) for _ in range(draw.size(3))]
        sizes = [math.prod(shape) for shape in shapes]
        count = draw.integer(1, sum(sizes)) if repeats else sum(sizes)
        # Every row is named, since TensorFlow leaves the others uninitialized.
        flat = ids.shuffled(np.arange(sum(sizes)) % count)
        pieces = zip(np.split(flat.astype(np.int32), np.cumsum(sizes)[:-1]), shapes, strict=True)
        given = {"indices": [piece.reshape(shape) for piece, shape in pieces]}
        data = [draw.array((*shape, *row), dtype) for shape in shapes]
        sized = {"attrs": {"size": count}, "tf": inferring(op)}
        options = sized if ids.traced else {"attrs": {}}
        return ids.call(op, {"data": data}, given, linear=("data",), **options)

    return generate


GENERATORS = {
    "DynamicPartition": draw_partition,
    "DynamicStitch": draw_stitch(repeats=True),
    "ParallelDynamicStitch": draw_stitch(repeats=False),  # TensorFlow has no order among repeats
}
