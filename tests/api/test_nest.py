"""`nest` against TensorFlow's, on every structure and every pair of them."""

import collections
import dataclasses
import itertools

import jax
import numpy as np
import pytest

import jgrads
from tests.support.outcomes import outcome
from tests.support.peers import tf as tensorflow

Point = collections.namedtuple("Point", "y x")
Twin = collections.namedtuple("Point", "y x")
Other = collections.namedtuple("Other", "y x")


@dataclasses.dataclass
class Plain:
    value: object


class Masked(Plain):
    def __tf_flatten__(self):
        return (), (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*components)


class Row(list):
    pass


STRUCTURES = [
    *(None, 1, "ab", b"ab", np.arange(2), {1}, Plain([1, 2]), Masked([1, 2]), [], (), {}, [None]),
    *([1, 2], (1, 2), Row([1, 2]), range(2), collections.deque([1, 2]), [1, [2, None]], [[1], 2]),
    *(Point(1, 2), Twin(3, 4), Other(1, 2), Point([1], {"a": 2}), {"b": 1, "a": 2}.values()),
    *({"b": 1, "a": 2}, {"a": 1, "c": 2}, {"b": (1, 2), "a": {}}, {1: 1, "a": 2}),
    *(collections.OrderedDict(b=1, a=2), collections.defaultdict(list, b=1, a=2)),
]


@pytest.mark.parametrize(
    "call",
    [
        lambda tf, a: tf.nest.is_nested(a),
        lambda tf, a: tf.nest.flatten(a),
        lambda tf, a: tf.nest.map_structure(str, a),
        lambda tf, a: tf.nest.map_structure(str, a, strict=True),
        lambda tf, a: tf.nest.pack_sequence_as(a, "ab"),
        *(lambda tf, a, n=n: tf.nest.pack_sequence_as(a, [[7], 8, 9][:n]) for n in range(4)),
    ],
)
def test_one_structure(call):
    for a in STRUCTURES:
        assert outcome(call, jgrads, a) == outcome(call, tensorflow, a), a


@pytest.mark.parametrize("check_types", [True, False])
@pytest.mark.parametrize(
    "call",
    [
        lambda tf, a, b, check: tf.nest.assert_same_structure(a, b, check),
        lambda tf, a, b, check: tf.nest.map_structure(lambda *x: x, a, b, check_types=check),
    ],
)
def test_two_structures(call, check_types):
    sortable = [s for s in STRUCTURES if not isinstance(s, dict) or 1 not in s]
    for pair in itertools.product(sortable, repeat=2):
        arguments = *pair, check_types
        assert outcome(call, jgrads, *arguments) == outcome(call, tensorflow, *arguments), pair


def test_traced_values_and_shapes_are_leaves():
    def total(tree):
        return sum(jgrads.nest.flatten(jgrads.nest.map_structure(jgrads.square, tree)))

    assert jax.jit(jax.grad(total))({"a": 1.0, "b": [2.0]}) == {"a": 2.0, "b": [4.0]}
    assert not jgrads.nest.is_nested(jgrads.TensorShape([2, 3]))


def test_an_error_says_where_the_structures_differ():
    with pytest.raises(ValueError, match=r"at \['a'\]\[1\], which has 1 entries, got 2"):
        jgrads.nest.assert_same_structure({"a": [0, [1]]}, {"a": [0, [1, 2]]})


def test_checks_of_what_a_list_holds():
    def outcomes(tf):
        floats, halves, ints = (tf.ones(2, dtype) for dtype in (tf.float32, tf.half, tf.int32))
        lists = None, [], [floats, None], [halves], [floats, halves], [ints]
        values = floats, ints, floats > 0, np.ones(2), "ab", [floats], {}, 1
        return (
            [outcome(lambda x: tf.debugging.assert_proper_iterable(x), x) for x in values],
            [tf.debugging.is_numeric_tensor(x) for x in values],
            [
                outcome(lambda *a: tf.debugging.assert_same_float_dtype(*a).name, *arguments)
                for arguments in itertools.product(lists, (None, tf.half, tf.int32))
            ],
        )

    assert outcomes(jgrads) == outcomes(tensorflow)
