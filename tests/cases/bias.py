import jax.numpy as jnp
import numpy as np

from tests.case import Bad, Case, Known, normal
from tests.windows import from_last, to_last


def BiasAdd(value, bias, data_format="NHWC"):
    return value + bias if data_format == "NHWC" else from_last(to_last(value, "NC") + bias, "NC")


NAIVE = {"BiasAdd": BiasAdd}

CASES = [
    Case("BiasAdd", {"value": normal(2, 3, 4), "bias": normal(4)}),
    Case("BiasAdd", {"value": normal(2, 3, 3, 3), "bias": normal(3)}, {"data_format": "NCHW"}),
    Case("BiasAdd", {"value": normal(2, 3), "bias": normal(3)}, {"data_format": "NCHW"}),
    Case("BiasAdd", {"value": normal(0, 3), "bias": normal(3)}),
]

BAD = [
    Bad("BiasAdd", {"value": normal(2, 3), "bias": normal(1)}, "bias", ("(3,)", "(1,)")),
    Bad("BiasAdd", {"value": normal(2, 3), "bias": normal(1, 3)}, "bias"),
    Bad("BiasAdd", {"value": normal(3), "bias": normal(3)}, "value", ("rank 2 or more",)),
    Bad("BiasAdd", {"value": normal(2, 3), "bias": normal(3), "data_format": "CN"}, "data_format"),
]

KNOWN = [
    Known(
        "∇ BiasAdd in a bfloat16 bias, over 600 rows",
        lambda lib: lib.grad(
            lambda b: lib.ops.BiasAdd(value=np.ones((600, 1), jnp.bfloat16), bias=b),
            np.ones(1, jnp.bfloat16),
        ),
        [600],
        tensorflow=[256],
    ),
]
