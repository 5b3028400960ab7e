"""Bad calls of the functions of `random`, and where good ones are tested."""

import numpy as np

import jgrads
from tests.support.case import Bad

TESTED_IN = {
    f"{module.__name__.removeprefix('jgrads.')}.{name}": "test_random.py"
    for module in (jgrads.random, jgrads.random.experimental)
    for name in module.__all__
}


def bad(function, argument, *says, error=ValueError, **arguments):
    shape = {"shape": [2]} if function.startswith("stateless") else {}
    return Bad(f"random.{function}", shape | {"seed": [1, 2]} | arguments, argument, says, error)


BOUNDED = "stateless_parameterized_truncated_normal"
BAD = [
    bad("stateless_normal", "seed", "pair", seed=1),
    bad("stateless_normal", "seed", error=TypeError, seed=[1.0, 2.0]),
    bad("stateless_normal", "alg", "jax.random", alg="threefry"),
    bad("stateless_normal", "dtype", error=TypeError, dtype=np.int32),
    bad("stateless_normal", "mean", "broadcast", mean=[1, 2, 3]),
    bad("stateless_normal", "shape", "at most", shape=[2**16, 2**16]),
    bad("stateless_uniform", "maxval", "None", dtype=np.int32),
    bad("stateless_uniform", "maxval", "exceed", minval=2, maxval=2, dtype=np.int32),
    bad("stateless_uniform", "maxval", "x64", maxval=2**40, dtype=np.int64),
    bad("stateless_uniform", "maxval", "rank 0", maxval=[3, 4], dtype=np.int32),
    bad("stateless_uniform", "dtype", "x64", error=TypeError, minval=None, dtype=np.int64),
    bad("split", "seed", "x64", error=TypeError, seed=np.int64([1, 2])),
    bad("fold_in", "data", "x64", error=TypeError, data=np.int64(1)),
    bad("stateless_gamma", "shape", "end with (3,)", alpha=[1, 2, 3]),
    bad("stateless_gamma", "alpha", alpha=-1),
    bad("stateless_poisson", "lam", "int32", lam=3e9),
    bad("stateless_poisson", "lam", lam=np.nan),
    bad("stateless_binomial", "counts", "int32", counts=3e9, probs=0.5),
    bad("stateless_binomial", "probs", counts=3, probs=np.nan),
    bad(BOUNDED, "stddevs", stddevs=0),
    bad(BOUNDED, "maxvals", minvals=2),
    bad(BOUNDED, "means", "float32", error=TypeError, means=np.float16(0)),
]
