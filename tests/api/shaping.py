"""Calls that shape, join, slice and pad, or move blocks and patches."""

import numpy as np

import jgrads
from jgrads import raw_ops
from tests.api.bad import bad
from tests.api.call import call
from tests.support.case import Case, Known, f32, integers, normal
from tests.support.peers import tf

X, Y, CUBE, IMAGE = normal(2, 3), normal(2, 3, seed=1), normal(2, 3, 4), normal(1, 4, 4, 2)
Z, MASK, COUNTS = normal(2, 3, dtype=np.complex64), integers(0, 2, 2, 3) > 0, np.int32([2, 0, 1])
AROUND, ONES = [[0, 0], [2, 1]], [1, 1, 1, 1]


def renamed(path, **arguments):
    return call(path, _orders=2, **arguments)


def meshgrid(*xs, **attrs):
    def through(ops, args, **attrs):
        return (jgrads if ops is raw_ops else tf).meshgrid(*args, **attrs)

    return Case("meshgrid", {"args": list(xs)}, attrs, through)


def repeat_to(input, repeats, axis, size):
    """What `size=` means, for the last axis of a matrix."""
    return tf.pad(tf.repeat(input, repeats, axis), [[0, 0], [0, size]])[:, :size]


RENAMED = [
    renamed("reshape", tensor=CUBE, shape=(np.int64(4), -1)),
    renamed("expand_dims", input=X, axis=-1),
    renamed("tile", input=X, multiples=[1, 2]),
    renamed("broadcast_to", input=X, shape=[2, 2, 3]),
    renamed("fill", dims=[2, 3], value=normal()),
    renamed("fill", dims=[2], value=7),
    renamed("reverse", tensor=X, axis=[-1]),
    renamed("roll", input=X, shift=np.array(-1, np.int32), axis=1),
    renamed("reverse_sequence", input=CUBE, seq_lengths=COUNTS, seq_axis=2, batch_axis=1),
    renamed("reverse_sequence", input=X, seq_lengths=[3, 2], seq_axis=1),
    renamed("slice", input_=X, begin=np.int32([1, 1]), size=[1, 2]),
    renamed("space_to_batch_nd", input=X, block_shape=[2], paddings=[[0, 1]]),
    renamed("batch_to_space", input=normal(4, 1, 2, 1), block_shape=2, crops=AROUND),
    renamed("batch_to_space", input=X, block_shape=[2], crops=[[1, 0]]),
    renamed(
        "extract_volume_patches",
        input=IMAGE[..., None],
        ksizes=[1, 2, 1, 2, 1],
        strides=[1, 2, 1, 1, 1],
        padding="SAME",
    ),
    renamed(
        "image.extract_patches",
        images=IMAGE,
        sizes=[1, 3, 3, 1],
        strides=[1, 3, 3, 1],
        rates=ONES,
        padding="VALID",
    ),
]

COMPOSED = [
    call("squeeze", input=normal(2, 1, 3, 1)),
    call("squeeze", input=normal(2, 1, 3, 1), axis=1),
    call("transpose", a=CUBE),
    call("transpose", a=Z, perm=[1, 0], conjugate=True),
    call("concat", values=[X, Y], axis=-1),
    call("concat", values=(X,), axis=0),
    call("concat", values=X, axis=0),
    call("concat", values=[(2, 3), [-1]], axis=0),
    call("stack", values=[X, Y], axis=-1),
    call("stack", values=[1, 2.5]),
    call("stack", values=[]),
    call("parallel_stack", values=[X, Y], _tf=tf.stack),  # its own has no gradient
    call(
        "parallel_stack",
        values=[X, Y],
        _tf=lambda values: tf.function(tf.parallel_stack)(values),
        _orders=1,
    ),
    call("unstack", value=X, axis=1),
    call("unstack", value=MASK, num=2),
    call("split", value=CUBE, num_or_size_splits=2, axis=-1),
    call("split", value=X, num_or_size_splits=[1, -1], axis=1, num=2),
    call("repeat", input=X, repeats=2, axis=-1),
    call("repeat", input=X, repeats=[2]),
    call("repeat", input=X, repeats=[2, 0, 1], axis=1),
    call("repeat", input=MASK, repeats=[0, 0], axis=0),
    call("repeat", input=normal(), repeats=3, axis=0),
    call("repeat", input=X, repeats=COUNTS, axis=1, size=5, _tf=repeat_to),
    call("repeat", input=X, repeats=np.array(2, np.int32), axis=1, size=6, _tf=repeat_to),
    call("strided_slice", input_=CUBE, begin=[0, 1], end=[0, -1], end_mask=1),
    call("strided_slice", input_=X, begin=[-1, 2], end=[0, 0], strides=[1, -1], shrink_axis_mask=1),
    call("pad", tensor=X, paddings=AROUND),
    call("pad", tensor=MASK, paddings=AROUND),
    call("pad", tensor=X, paddings=AROUND, constant_values=-1),
    call("pad", tensor=X, paddings=AROUND, mode="reflect"),
    call("pad", tensor=X, paddings=AROUND, mode="SYMMETRIC"),
    meshgrid(normal(2), normal(3), X),
    meshgrid(normal(2), normal(3), indexing="ij"),
    meshgrid(COUNTS),
    call("broadcast_dynamic_shape", shape_x=[2, 1, 0], shape_y=(3, 1)),
    call("required_space_to_batch_paddings", input_shape=[5, 6], block_shape=[3, 2]),
    call(
        "required_space_to_batch_paddings",
        input_shape=[5, 6],
        block_shape=[3, 4],
        base_paddings=AROUND,
    ),
]

STRIDED = {"input_": X, "begin": [0], "end": [1]}
PATCHES = {"images": IMAGE, "strides": ONES, "rates": ONES, "padding": "SAME"}
BAD = [
    bad("reshape", "shape", [4], {"tensor": X}),
    bad("transpose", "perm", [0, 0], {"a": X}),
    bad("fill", "layout", "rows", {"dims": [2], "value": 1}),
    bad("reverse_sequence", "seq_axis", None, {"input": X, "seq_lengths": [1, 1]}, error=TypeError),
    bad("reverse_sequence", "seq_axis", 0, {"input": X, "seq_lengths": [1, 1]}, ("`batch_axis`",)),
    bad("concat", "values", [], {"axis": 0}),
    bad("stack", "values", X, {"axis": 1}, error=TypeError),
    bad("unstack", "num", 3, {"value": X}),
    bad("split", "num_or_size_splits", 3, {"value": X}),
    bad("split", "num_or_size_splits", [1, 2], {"value": X}),
    bad("split", "num_or_size_splits", [], {"value": X}),
    bad("repeat", "repeats", -1, {"input": X}),
    bad("repeat", "repeats", [1, -1], {"input": X, "axis": 0}),
    bad("repeat", "repeats", [1, 2], {"input": X, "axis": 1}, ("(3,)",)),
    bad("repeat", "repeats", [1.0, 2.0], {"input": X, "axis": 0}, error=TypeError),
    bad("slice", "input_", "text", {"begin": [0], "size": [1]}, error=TypeError),
    bad("strided_slice", "var", X, STRIDED),
    bad("pad", "mode", "edge", {"tensor": X, "paddings": AROUND}),
    bad("pad", "paddings", [[1, 1]], {"tensor": X}, ("`tensor`",)),
    bad("meshgrid", "indexing", "yx"),
    bad("broadcast_dynamic_shape", "shape_y", [2], {"shape_x": [3]}),
    bad("batch_to_space", "block_shape", [3], {"input": X, "crops": [[0, 0]]}),
    bad("required_space_to_batch_paddings", "input_shape", [4], {"block_shape": [2, 2]}),
    bad("image.extract_patches", "sizes", [2, 2], PATCHES),
]

KNOWN = [
    Known(
        "∇ `repeat` of bfloat16 rows, by counts [300, 1]",
        lambda lib: lib.grad(
            lambda x: lib.tf.repeat(x, [300, 1], 0), f32([1, 2]).astype("bfloat16")
        ),
        [300, 1],
    ),
]
