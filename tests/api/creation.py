"""Calls of the top-level functions that make tensors and change their dtypes."""

import numpy as np

from tests.api.call import call
from tests.support.case import Bad, Known, f32, integers, normal

X, INTS, Z = normal(2, 3), integers(-300, 300, 2, 3), normal(2, dtype=np.complex64)
FAR = f32([-1e30, -200.5, -0.5, 3.9, 300, 7e4])

RENAMED = [
    call("realdiv", x=X, y=normal(3), _orders=2),
    call("truncatemod", x=INTS, y=np.int32([7, -7, 2])),
    call("truncatemod", x=X * 9, y=f32([2, -2, 0.7]), _orders=1),
    call("truncatediv", x=INTS, y=np.int32([7, -7, 2])),
]
COMPOSED = [
    call("cast", x=X * 9, dtype=np.int32),
    call("cast", x=X, dtype=np.complex64),
    call("cast", x=INTS, dtype=np.bool_),
    *(call("saturate_cast", value=FAR, dtype=t, _orders=1) for t in (np.int8, np.float16)),
    *(call("saturate_cast", value=INTS, dtype=t) for t in (np.uint8, np.int8, np.uint32)),
    *(call("bitcast", input=X, type=t, _orders=1) for t in (np.int32, np.uint8)),
    call("bitcast", input=np.int16([[1, 2], [3, 4]]), type=np.int32),
    call("bitcast", input=Z, type=np.int32, _orders=1),
    call("complex", real=X, imag=normal(3)),
    call("convert_to_tensor", value=[normal(2), normal(2, seed=1)]),
    call("zeros_like", input=X),
    call("zeros_like", input=X, dtype=np.int32),
    call("ones_like", input=INTS),
    call("linspace", start=normal(3), stop=X, num=4, axis=-1),
    call("linspace", start=normal(), stop=normal(seed=1), num=1),
]
TESTED_IN = dict.fromkeys(
    "as_dtype constant zeros ones range shape shape_n rank size get_static_value is_tensor".split(),
    "test_static.py",
)
BAD = [
    Bad("cast", {"x": X, "dtype": "text"}, "dtype", error=TypeError),
    Bad("cast", {"x": X, "dtype": None}, "dtype", error=TypeError),
    Bad("constant", {"value": [1.5], "dtype": np.int32}, "value", ("int32",), TypeError),
    Bad("constant", {"value": X, "dtype": np.int32}, "value", ("int32",), TypeError),
    Bad("constant", {"value": 300, "dtype": np.uint8}, "value", ("uint8", "300")),
    Bad("constant", {"value": X, "shape": [4]}, "shape", ("6 elements",)),
    Bad("constant", {"value": [[1], [2, 3]]}, "value", ("rectangular",), TypeError),
    Bad("zeros", {"shape": [2, -1]}, "shape"),
    Bad("ones", {"shape": [2], "layout": "x"}, "layout"),
    Bad("range", {"start": 3, "limit": 1}, "delta"),
    Bad("linspace", {"start": X, "stop": X, "num": 2, "axis": 3}, "axis"),
    Bad("bitcast", {"input": np.int16([1, 2, 3]), "type": np.int32}, "input", ("(2,)",)),
]
KNOWN = [
    Known(
        "`saturate_cast` of 1e30 to int32",
        lambda lib: lib.tf.saturate_cast(f32(1e30), np.int32),
        2**31 - 1,
        tolerance=1e-12,
        tensorflow=2**31 - 128,
    )
]
