"""Constants, shapes and dtypes at the top level, and what stays static under `jit`."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

import jgrads
from jgrads._src.api.tensors.absent import ADVICE
from tests.support.case import normal
from tests.support.peers import tensorflow

X, IDS = normal(4, 3, 2), np.int32([2, 0, 2, 1])
CALLS = [
    lambda tf: tf.constant(1),
    lambda tf: tf.constant(1.5),
    lambda tf: tf.constant([[1, 2.5]]),
    lambda tf: tf.constant([True]),
    lambda tf: tf.constant(2**40),
    lambda tf: tf.constant(1j),
    lambda tf: tf.constant([]),
    lambda tf: tf.constant(np.float64([0.1])),
    lambda tf: tf.constant(np.float64([0.1]), tf.float32),
    lambda tf: tf.constant(np.arange(3), tf.uint8),
    lambda tf: tf.constant(np.arange(3), tf.complex64),
    lambda tf: tf.constant(0.1, tf.float64, [2, 1]),
    lambda tf: tf.constant([1, 2, 3, 4], "half", [2, 2]),
    lambda tf: tf.convert_to_tensor(1, dtype_hint=tf.float32),
    lambda tf: tf.convert_to_tensor(1.5, dtype_hint=tf.int32),
    lambda tf: tf.cast(2**40, tf.float32),
    lambda tf: tf.cast(True, tf.float16),
    lambda tf: tf.zeros([2, 0]),
    lambda tf: tf.zeros(3, tf.bool),
    lambda tf: tf.ones([], tf.int8),
    lambda tf: tf.ones(tf.shape(X)[1:] * 2),
    lambda tf: tf.zeros_like([1, 2]),
    lambda tf: tf.range(4),
    lambda tf: tf.range(tf.shape(X)[0], 0, -2),
    lambda tf: tf.range(1, 2, 0.25),
    lambda tf: tf.range(3, dtype=tf.float64),
    lambda tf: tf.range(np.int64(3)),
    lambda tf: tf.linspace(0.0, 1.0, 5),
    lambda tf: tf.linspace(0.0, 1.0, 0),
    lambda tf: tf.linspace(0, 1, 3),
    lambda tf: tf.shape(1.0),
    lambda tf: tf.shape([[1, 2]], tf.int64),
    lambda tf: tf.shape_n([X, IDS])[1],
    lambda tf: tf.rank(X),
    lambda tf: tf.size(X),
    lambda tf: tf.get_static_value(tf.shape(X) + 1),
    lambda tf: tf.constant([np.zeros(2), np.ones(2)], tf.float32),
    lambda tf: tf.constant([np.int64(2), 1], tf.int32),
    lambda tf: tf.constant([True, False], tf.float32),
    lambda tf: tf.constant(np.array([True]), tf.int32),
    lambda tf: tf.convert_to_tensor([tf.constant(1, tf.float16), 0.5]),
    lambda tf: tf.convert_to_tensor([tf.ones(20)[0], np.sqrt(2.0)]),
    lambda tf: tf.multiply(tf.ones(2), [np.sqrt(2.0), 1]),
    lambda tf: tf.concat([[tf.shape(X)[0], 2], tf.shape(X) * [1, 2, 2], tf.fill([2], 1)], 0),
    lambda tf: tf.cast(IDS, "float"),
    lambda tf: tf.zeros(2, float),
    lambda tf: tf.one_hot(1, 3, 0.9, 0.05),
]


@pytest.mark.parametrize("call", CALLS, ids=range(len(CALLS)))
def test_value_and_dtype_are_tensorflows(call):
    expected = np.asarray(call(tensorflow))
    with jax.enable_x64(True):
        for got in (call(jgrads), jax.jit(lambda: call(jgrads))()):
            np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


DTYPES = [name for name in jgrads.dtypes.__all__ if isinstance(getattr(jgrads, name), jgrads.DType)]


@pytest.mark.parametrize("name", DTYPES)
def test_dtypes(name):
    ours, theirs = getattr(jgrads, name), getattr(tensorflow, name)
    facts = "name size is_bool is_integer is_unsigned is_floating is_complex is_numeric".split()
    facts += ["is_quantized", "is_numpy_compatible", "as_datatype_enum", "as_numpy_dtype"]
    facts += ["limits"] if not theirs.is_complex and "float16" not in ours.name else []
    for other in (float, "float", "half", "double", np.float64, tensorflow.int8, None):
        assert (ours == other) == (theirs == other), other
    facts += ["min", "max"] if theirs.is_floating or theirs.is_integer else []
    assert [getattr(ours, fact) for fact in facts] == [getattr(theirs, fact) for fact in facts]
    assert jgrads.as_dtype(theirs) == ours
    assert ours.real_dtype.name == theirs.real_dtype.name
    plain = np.dtype(theirs.as_numpy_dtype)
    assert ours == plain == ours == jgrads.as_dtype(plain) == pickle.loads(pickle.dumps(ours))
    assert {plain: 1}[ours] and (ours != jgrads.int8) == (name != "int8")
    with jax.enable_x64(True):
        made = jax.eval_shape(lambda: [jnp.zeros(1, ours), jnp.zeros(1, bool).astype(ours)])
    assert [x.dtype for x in made] == [plain] * 2


def static(function, *args):
    """What `function` returns under `jit`, where it must not be traced."""
    found = []
    jax.jit(lambda *args: found.append(jgrads.get_static_value(function(*args))))(*args)
    return None if found[0] is None else np.asarray(found[0]).tolist()


def test_arithmetic_on_shapes_is_static():
    tf = jgrads
    assert static(lambda x: tf.shape(x) * 2, X) == [8, 6, 4]
    assert static(lambda x: tf.concat([tf.shape(x)[:-1], [7]], 0), X) == [4, 3, 7]
    assert static(lambda x: tf.stack(tf.unstack(tf.shape(x))[::-1]), X) == [2, 3, 4]
    assert static(lambda x: tf.gather(tf.shape(x), [2, 0]), X) == [2, 4]
    assert static(lambda x: tf.where(tf.shape(x) > 2, tf.shape(x), 1), X) == [4, 3, 1]
    assert static(lambda x: tf.pad(tf.shape(x), [[1, 0]], constant_values=1), X) == [1, 4, 3, 2]
    assert static(lambda x: tf.reduce_prod(tf.shape(x)[1:]) // 2, X) == 3
    assert static(lambda x: tf.maximum(tf.size(x), 30) + tf.rank(x), X) == 33
    assert static(lambda x: tf.range(tf.rank(x))[::-1], X) == [2, 1, 0]
    assert static(lambda x: tf.equal(tf.rank(x), 3), X) is True

    def scaled(x):
        return tf.cast(tf.math.ceil(tf.cast(tf.shape(x), tf.float32) * 0.5), tf.int32)

    assert static(scaled, X) == [2, 2, 1]
    assert static(lambda x: tf.cast(tf.math.ceil(x.shape[1] / 2), tf.int32), X) == 2


def test_a_static_float_from_pythons_stays_weakly_typed():
    def scaled(x):
        return x / jgrads.sqrt(64.0)

    mesh = Mesh(np.array(jax.devices()[:2]), ("data",))
    for function in (
        scaled,
        jax.shard_map(scaled, mesh=mesh, in_specs=P("data"), out_specs=P("data")),
    ):
        assert jax.jit(function)(np.ones(2, np.float16)).dtype == np.float16


def test_an_integer_in_a_list_never_wraps_to_its_neighbours_dtype():
    assert jgrads.constant([np.int8(1), 300]).tolist() == [1, 300]


@pytest.mark.parametrize("ids", [IDS, IDS.tolist(), jnp.asarray(IDS)], ids=type)
def test_a_count_from_constant_ids_is_static_inside_every_transform(ids):
    def totals(x):
        return jgrads.math.unsorted_segment_sum(x, ids, jgrads.reduce_max(ids) + 1)

    mesh = Mesh(np.array(jax.devices()[:2]), ("data",))
    sharded = jax.shard_map(totals, mesh=mesh, in_specs=P(None, "data"), out_specs=P(None, "data"))
    x = X[:, 0]
    expected = [x[1], x[3], x[0] + x[2]]
    for function in (totals, jax.checkpoint(totals), jax.vmap(totals, 1, 1), sharded):
        np.testing.assert_allclose(jax.jit(function)(x), expected, rtol=1e-6)


def test_arithmetic_on_a_symbolic_batch_size():
    def program(x):
        tf = jgrads
        batch, rows, _ = tf.unstack(tf.shape(x))
        flat = tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]), -1])
        wide = tf.reshape(tf.tile(flat, [1, 2]), tf.concat([tf.shape(x)[:-1], [4]], 0))
        ramp = tf.cast(tf.range(batch), tf.float32) / tf.cast(tf.size(x), tf.float32)
        return wide + tf.ones(tf.stack([batch, rows, 1])) * ramp[:, None, None]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3, 2"), np.float32)
    exported = jax.export.export(jax.jit(program))(spec)
    expected = np.tile(X, 2) + np.arange(4)[:, None, None] / 24
    np.testing.assert_allclose(exported.call(X), expected, atol=1e-6)


def test_what_is_large_or_comes_from_floats_is_traced():
    assert static(lambda: jgrads.range(10**6)) is None
    assert static(lambda: jgrads.zeros([100])) is None
    assert static(lambda: jgrads.exp(X[0, 0])) is None
    assert static(lambda ids: jgrads.reduce_max(ids), IDS) is None
    assert isinstance(jgrads.reduce_max(IDS), jax.Array)


def test_a_static_array_serves_as_a_jax_array():
    @jax.jit
    def use(i):
        sums = alias = jgrads.cumsum(IDS)
        alias += 1
        assert jgrads.is_tensor(sums) and not jgrads.is_tensor(IDS)
        assert sums.take(1) == 2 and sums.clip(0, i).shape == sums.take(i + IDS // 2).shape
        return sums[i], sums.at[i].set(9), alias * i, sums

    assert jax.tree.map(np.ndarray.tolist, jax.device_get(use(2))) == (
        4,
        [2, 2, 9, 5],
        [6, 6, 10, 12],
        [2, 2, 4, 5],
    )


@pytest.mark.parametrize("name", ["Variable", "GradientTape", "keras", "data"])
def test_a_name_with_no_place_in_jax_says_what_to_use(name):
    with pytest.raises(AttributeError, match=f"no attribute '{name}'. .*`"):
        getattr(jgrads, name)


def test_advice_is_for_tensorflows_names_alone():
    assert all(hasattr(tensorflow, n) and not hasattr(jgrads, n) for n in ADVICE if n != "flax")
    with pytest.raises(AttributeError, match=r"no attribute 'reshpe'$"):
        _ = jgrads.reshpe


def test_a_star_import_leaves_pythons_own_names():
    namespace = {}
    exec("from jgrads import *", namespace)
    assert "reduce_sum" in namespace and not {"abs", "range", "bool", "random", "types"} & set(
        namespace
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda tf, x: tf.shape(x)[0] * [1, 2],
        lambda tf, x: (3, 1) * (tf.shape(x)[-1] + 1),
        lambda tf, x: [2] * tf.rank(x),
        lambda tf, x: -tf.size(x) // 5 * [[1], [2]],
        lambda tf, x: tf.unstack(tf.shape(x, tf.int64))[1] * [1, 2],
        lambda tf, x: next(iter(tf.shape(x))) * [1, 2],
        lambda tf, x: tf.reduce_prod(tf.shape(x)) * [1, 2],
    ],
)
def test_a_size_times_a_list_multiplies_its_entries(call):
    assert jax.jit(lambda x: call(jgrads, x))(X).tolist() == call(tensorflow, X).numpy().tolist()


def test_a_size_is_still_a_numpy_integer():
    n = jgrads.shape(X)[0]
    assert (pickle.loads(pickle.dumps(n)), {4: "found"}[n], n.dtype) == (4, "found", np.int32)
    assert jax.jit(lambda n: n + 1)(n) == 5
    assert (n * jnp.ones(n)).tolist() == [4] * 4
