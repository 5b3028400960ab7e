"""`TensorShape` and `TensorSpec` against TensorFlow's, and in the place of shapes and arrays."""

# ruff: noqa: RUF005  (`+` is the operator under test)
import itertools
import operator
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jgrads
from tests.support.outcomes import outcome
from tests.support.peers import tf as tensorflow

SHAPES = [None, [], [None], [3], [0], [1], (2, 3), [None, 3], [2, None], [2, 1], [4, None, 1]]
SPELLINGS = [
    3,
    np.int32([2, 3]),
    np.int64(2),
    jnp.array([2, 3]),
    range(3),
    [-1],
    [1.0],
    "ab",
    [[1]],
]
KEYS = [0, -1, 5, slice(1, None), slice(-1), slice(1, 3), slice(None, None, -1)]
UNARY = [
    *(str, repr, len, bool, list, lambda s: pickle.loads(pickle.dumps(s))),
    *map(operator.attrgetter, ("rank", "ndims")),
    *map(operator.methodcaller, ("as_list", "num_elements")),
    *map(operator.methodcaller, ("is_fully_defined", "assert_is_fully_defined")),
    *map(operator.itemgetter, KEYS),
    *(
        operator.methodcaller(name, rank)
        for name in ("with_rank", "with_rank_at_least", "with_rank_at_most", "assert_has_rank")
        for rank in range(3)
    ),
    lambda s: s.dims and [(d.value, d == 3, d != 3) for d in s.dims],
    lambda s: s.dims and [(d.is_compatible_with(2), d.is_compatible_with(None)) for d in s.dims],
    lambda s: s.dims and [d.merge_with(s.dims[-1]).value for d in s.dims],
    lambda s: s.dims and [d != s.dims[0] for d in s.dims],
    lambda s: type(s)(s.dims),
    lambda s: s.most_specific_common_supertype([s[:1] + [5], s]),
]
METHODS = """concatenate merge_with is_compatible_with assert_is_compatible_with assert_same_rank
most_specific_compatible_shape is_subtype_of __eq__ __ne__ __add__ __radd__""".split()


def test_one_shape():
    for dims, call in itertools.product(SHAPES + SPELLINGS, UNARY):
        ours, theirs = (
            outcome(lambda tf, dims, call: call(tf.TensorShape(dims)), tf, dims, call)
            for tf in (jgrads, tensorflow)
        )
        assert ours == theirs, (dims, call)


@pytest.mark.parametrize("name", METHODS)
def test_two_shapes(name):
    def call(tf, a, b, is_wrapped):
        return getattr(tf.TensorShape(a), name)(tf.TensorShape(b) if is_wrapped else b)

    for case in itertools.product(SHAPES, SHAPES, [True, False]):
        assert outcome(call, jgrads, *case) == outcome(call, tensorflow, *case), case


def test_broadcast_static_shape():
    def call(tf, a, b):
        return tf.broadcast_static_shape(tf.TensorShape(a), tf.TensorShape(b))

    for case in itertools.product(SHAPES, repeat=2):
        assert outcome(call, jgrads, *case) == outcome(call, tensorflow, *case), case


def test_specs():
    def call(tf, a, b):
        a, b = tf.TensorSpec(*a), tf.TensorSpec(*b)
        fits = a.is_compatible_with(tf.ones([2, 3])), a.is_compatible_with(np.ones((2, 3), "f"))
        made = tf.TensorSpec.from_tensor(tf.ones([2, 3])), tf.TensorSpec.from_spec(a, "y")
        texts = [repr(spec).replace("jgrads.", "tf.") for spec in made]
        return a == b, len({a, b}), a.is_compatible_with(b), a.is_subtype_of(b), fits, texts

    specs = [
        (s, *rest) for s in (None, [None, 3], [2, 3]) for rest in [(), ("int32",), (float, "x")]
    ]
    for case in itertools.product(specs, repeat=2):
        assert call(jgrads, *case) == call(tensorflow, *case), case
    spec = jgrads.TensorSpec([2, 3], jgrads.int8)
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert spec.is_compatible_with(jax.eval_shape(jnp.negative, spec))


@pytest.mark.parametrize(
    "call",
    [
        lambda tf, x, s: tf.reshape(x, s[::-1]),
        lambda tf, x, s: tf.zeros(s[:0]) + tf.ones([1] + s) + tf.fill(s, 2.0),
        lambda tf, x, s: tf.reshape(x, tf.concat([s[:0], s[1:], [-1]], 0)),
        lambda tf, x, s: tf.reshape(x, [tf.reduce_prod(s), tf.reduce_prod(s[:0])]),
        lambda tf, x, s: tf.convert_to_tensor(s) + tf.constant(1, shape=s[:1]),
        lambda tf, x, s: tf.cast(s, tf.float32),
        lambda tf, x, s: tf.tile(x, [s.dims[0], s.dims[1].value]),
        lambda tf, x, s: tf.ensure_shape(tf.ensure_shape(x, [None] + s[1:]), tf.TensorShape(None)),
        lambda tf, x, s: tf.debugging.assert_shapes([(x, s), (x, [None] + s[1:])]) or x,
        lambda tf, x, s: tf.ones(tf.TensorShape(tf.shape(x))),
    ],
)
def test_functions_take_a_shape(call):
    def run(tf, x):
        return call(tf, x, tf.TensorShape(x.shape))

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    expected = run(tensorflow, tensorflow.constant(x)).numpy()
    for got in (run(jgrads, x), jax.jit(run, static_argnums=0)(jgrads, x)):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_sizes_may_be_symbolic_but_not_traced():
    def flat(x):
        shape = jgrads.TensorShape(x.shape).merge_with([None, 3])
        return jgrads.reshape(x, [shape.num_elements()]), jnp.ones(shape[:1] + [1])

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    results = jax.export.export(jax.jit(flat))(spec).call(np.ones((2, 3), np.float32))
    assert [y.shape for y in results] == [(6,), (2, 1)]
    with pytest.raises(TypeError, match="TensorShape: `dims` must be static"):
        jax.jit(lambda n: jgrads.TensorShape([n]))(2)


def test_a_shape_that_is_known_in_part_makes_no_tensor():
    for dims in (None, [None, 2]):
        with pytest.raises(TypeError, match="zeros: `shape` must hold integers"):
            jgrads.zeros(jgrads.TensorShape(dims))


def test_tensor_like_serves_in_annotations():
    like = jgrads.types.experimental.TensorLike
    for value in (1, 1.5, [1], (1,), np.ones(1), None, {}):
        assert isinstance(value, like) == isinstance(
            value, tensorflow.types.experimental.TensorLike
        )
    assert isinstance(jnp.ones(1), like | None)
