"""These cores have no public function, so the records call a layer's activation by its name."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from jgrads import raw_ops
from jgrads._src.flax import activations
from tests.support.case import Case, Known, f32
from tests.support.draws import FLOAT
from tests.support.peers import keras
from tests.support.points import LINE
from tests.support.pointwise import pointwise

NAIVE = {
    "flax.hard_silu": lambda x: x * jnp.where(x >= 3, 1, jnp.where(x <= -3, 0, (x + 3) / 6)),
    "flax.squareplus": lambda x: (x + jnp.sqrt(x * x + 4)) / 2,
    "flax.tanh_shrink": lambda x: x - jnp.tanh(x),
}


def activation(ops, name):
    """The activation `name` of jgrads' layers or of Keras's, whichever goes with `ops`."""
    return activations.BY_NAME[name] if ops is raw_ops else keras.activations.get(name)


def spelled(op):
    """The fields of a `Case` that make its call in each library."""
    name = op.removeprefix("flax.")
    return {
        "through": lambda ops, x: (getattr(ops, op, None) or activation(ops, name))(jnp.asarray(x)),
        "tf": lambda tf, x: activation(tf.raw_ops, name)(x),
    }


CASES = [Case(op, {"x": LINE}, **spelled(op)) for op in NAIVE]


def at(name, x):
    return lambda lib: activation(lib.ops, name)(lib.array(f32(x)))


KNOWN = [
    Known('A layer\'s `"hard_silu"` at −inf', at("hard_silu", -np.inf), 0, tensorflow=np.nan),
    Known('A layer\'s `"mish"` at −inf', at("mish", -np.inf), 0, tensorflow=np.nan),
    Known('A layer\'s `"glu"` of [−inf, −inf]', at("glu", [-np.inf] * 2), [0], tensorflow=[np.nan]),
    Known('A layer\'s `"squareplus"` at −1e5', at("squareplus", -1e5), 1e-5, tensorflow=0),
    Known('A layer\'s `"tanh_shrink"` at −2e-4', at("tanh_shrink", -2e-4), -8e-12 / 3, 0),
    Known(
        'A layer\'s `"sparsemax"` of [3e7, 5e7, 1e7]',
        at("sparsemax", [3e7, 5e7, 1e7]),
        [0, 1, 0],
        tensorflow=[np.inf] * 3,
    ),
]


def generate(op, draw):
    return dataclasses.replace(pointwise(FLOAT, x={})(op, draw), **spelled(op))


GENERATORS = dict.fromkeys(NAIVE, generate)
