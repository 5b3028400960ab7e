"""How a call's arguments are converted and checked."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import jgrads
from jgrads import math, nn, traced_checks
from jgrads import raw_ops as ops
from tests.support.case import normal
from tests.support.harness import assert_close

ONES = [1, 1, 1, 1]


def test_name_becomes_a_scope():
    for f in (lambda x: ops.Relu(x, name="gate_one"), lambda x: ops.Relu(x, "gate_one")):
        assert "gate_one" in jax.jit(f).lower(1.0).as_text(debug_info=True)


def test_literals_take_the_dtype_beside_them():
    half = jnp.ones(2, jnp.bfloat16)
    assert ops.Mul(2, half).dtype == ops.Add(half, [0.5, 1]).dtype == jnp.bfloat16
    assert jax.jit(ops.Mul)(half, 2.5).dtype == jnp.bfloat16
    assert jax.grad(lambda s: ops.Mul(half, s).sum().astype(float))(2.5) == 2
    assert ops.Add(np.uint8([250]), 10).tolist() == [4]
    assert ops.Add(1, 2).dtype == np.int32
    assert ops.Add(1, 2.5).dtype == ops.Softmax([1, 2]).dtype == np.float32
    assert ops.Add(np.ones(2), jnp.ones(2)).dtype == np.float32


def test_none_selects_an_attributes_default():
    x = normal(2, 3)
    assert ops.Sum(x, 1, None).shape == ops.Sum(x, 1, keep_dims=None).shape == (2,)
    with pytest.raises(TypeError, match="positional arguments"):
        ops.Sum(x, 1, None, None, None)


@pytest.mark.parametrize("large", [2**40, np.int64([2**40])])
def test_integers_do_not_wrap_on_their_way_to_32_bits(large):
    with pytest.raises(ValueError, match="Add: `x` must fit int32 while x64 is off, got 10995"):
        ops.Add(large, 1)


def test_static_arguments_take_concrete_arrays_and_refuse_traced_ones():
    x, axis = normal(2, 3), jnp.array([1])
    assert jax.jit(lambda x: ops.Sum(x, axis))(x).shape == (2,)
    with pytest.raises(TypeError, match="Sum: `axis` must be static"):
        jax.jit(ops.Sum)(x, axis)


def test_int64_outputs_follow_x64_silently():
    def argmax():
        return ops.MaxPoolWithArgmax(normal(1, 2, 2, 1), [1, 2, 2, 1], ONES, "VALID").argmax

    with warnings.catch_warnings(action="error"):
        assert argmax().dtype == np.int32
    with jax.enable_x64(True):
        assert argmax().dtype == np.int64


def sparse_loss(x, labels):
    return ops.SparseSoftmaxCrossEntropyWithLogits(x, labels).loss


@pytest.mark.parametrize("bad", [-1, 3])
@traced_checks(False)
def test_a_traced_bad_label_spoils_only_its_own_row(bad):
    x, labels = normal(3, 3), np.int32([0, bad, 2])
    good = np.array([True, False, True])
    for output in jax.jit(ops.SparseSoftmaxCrossEntropyWithLogits)(x, labels):
        assert np.isnan(output[1]).all() and np.isfinite(output[good]).all()

    def grad(mask):
        return jax.jit(jax.grad(lambda x, t: jnp.where(mask, sparse_loss(x, t), 0).sum()))(
            x, labels
        )

    assert np.isnan(grad(True)[1]).all()
    assert_array_equal(grad(good), np.where(good[:, None], grad(True), 0))


@pytest.mark.parametrize("transform", [jax.jit, lambda f: jax.grad(lambda *a: f(*a).sum())])
def test_checkify_reports_a_traced_bad_label(transform):
    checked = jax.jit(checkify.checkify(transform(sparse_loss)))
    assert checked(normal(2, 3), np.int32([0, 2]))[0].get() is None
    assert "`labels` must lie in [0, 3), got 7" in checked(normal(2, 3), np.int32([0, 7]))[0].get()


def test_the_switch_leaves_out_traced_checks_also_of_a_function_that_was_traced():
    loss, xs = jax.jit(sparse_loss), (normal(2, 3), np.int32([0, 7]))

    def report():
        return checkify.checkify(loss)(*xs)[0].get()

    assert "got 7" in report()
    with jgrads.traced_checks(False):
        assert report() is None
        assert np.isnan(loss(*xs)).tolist() == [False, True]
        with jgrads.traced_checks(True):
            assert "got 7" in report()
        with pytest.raises(ValueError, match="got 7"):
            sparse_loss(*xs)
    assert "got 7" in report()


def test_the_switch_decorates_a_function_whose_gradient_is_then_serialized():
    @jgrads.traced_checks(False)
    def loss(x, labels):
        return sparse_loss(x, labels).sum()

    xs = np.zeros((1, 2), np.float32), np.int32([1])
    saved = jax.export.export(jax.jit(loss))(*xs).serialize(vjp_order=1)
    assert_array_equal(jax.grad(jax.export.deserialize(saved).call)(*xs), [[0.5, -0.5]])


def test_numpy_scalars_convert_as_pythons_do():
    half = jnp.array([-4, 16], jnp.bfloat16)
    for got, expected in [
        (math.divide(half, np.sqrt(64)), [-0.5, 2]),
        (math.maximum(half, np.int64(0)), [0, 16]),
        (math.pow(np.float32(2), half / 4), [0.5, 16]),
    ]:
        assert got.dtype == jnp.bfloat16 and got.tolist() == expected
    assert ops.Add(np.int8(1), np.float16(2)).dtype == ops.Add(np.float16(1), 2).dtype == np.float16
    with pytest.raises(TypeError, match="Add: `y` must fit int32"):
        ops.Add(np.int32([1]), np.float32(0.5))
    with pytest.raises(ValueError, match="Add: `y` must fit uint8"):
        ops.Add(np.uint8([1]), np.int64(256))


def test_weak_inputs_give_weak_results():
    half = jnp.ones(2, jnp.bfloat16)
    for weak in (math.sqrt(64.0), math.log(2), jax.jit(math.add)(1, 2.0), nn.silu(math.exp(1.0))):
        assert (half / weak).dtype == jnp.bfloat16
    strong = [math.sqrt(np.float32(64)), math.sqrt([64.0]), ops.Mul(2.0, np.ones((), np.float32))]
    assert all((half / y).dtype == np.float32 for y in [*strong, ops.Cast(64.0, np.float32)])


def test_flags_take_0_and_1_and_lists_may_be_any_iterable():
    assert nn.gelu(1.0, approximate=1) == nn.gelu(1.0, approximate=True) != nn.gelu(1.0)
    assert math.reduce_sum([1, 2], keepdims=np.int32(0)).shape == ()
    with pytest.raises(TypeError, match="gelu: `approximate` must be True or False, got 2"):
        nn.gelu(1.0, approximate=2)
    terms = {"a": jnp.ones(2), "b": jnp.full(2, 2.0)}
    assert math.add_n(terms.values()).tolist() == [3, 3]
    assert math.accumulate_n(2 * x for x in terms.values()).tolist() == [6, 6]
    with pytest.raises(TypeError, match="add_n: `inputs` must be a list of arrays, got dict"):
        math.add_n(terms)


@pytest.mark.parametrize(
    ("ours", "plain", "shape"), [(ops.MatMul, jnp.matmul, (3, 2)), (ops.Mul, jnp.multiply, (4, 3))]
)
def test_a_weight_that_is_marked_as_reduced(ours, plain, shape):
    """Its gradient then comes unreduced, for the caller to sum when it likes."""
    with jax.set_mesh(jax.make_mesh((2,), ("i",), (AxisType.Explicit,))):
        x, w = (
            jax.device_put(normal(4, 3), P("i")),
            jax.device_put(normal(*shape), P(reduced={"i"})),
        )
        step = jax.jit(jax.value_and_grad(lambda x, w: jnp.sin(ours(x, w)).sum(), (0, 1)))
        value, (dx, dw) = step(x, w)
        assert jax.typeof(dw).sharding.spec.unreduced == {"i"}
        got = value, (dx, jax.sharding.reshard(dw, P()))
    expected = jax.value_and_grad(lambda x, w: jnp.sin(plain(x, w)).sum(), (0, 1))
    assert_close(got, expected(normal(4, 3), normal(*shape)))


def test_a_second_derivative_in_a_weight_that_was_made_outside_the_mesh():
    w, x = jnp.asarray(normal(2, 2)), normal(4, 2)
    expected = jax.hessian(lambda w: jnp.tanh(x @ w).sum())(w)
    with jax.set_mesh(jax.make_mesh((2,), ("i",), (AxisType.Explicit,))):
        hessian = jax.jit(jax.hessian(lambda w, x: ops.Tanh(ops.MatMul(x, w)).sum()))
        assert_close(hessian(w, jax.device_put(x, P("i"))), expected)


def test_a_symbolic_size_is_a_scalar_like_any_other():
    def mean(x):
        return math.divide(math.reduce_sum(x), x.shape[0])

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b"), jnp.bfloat16)
    got = jax.export.export(jax.jit(mean))(spec).call(jnp.array([1, 2, 6], jnp.bfloat16))
    assert got == 3 and got.dtype == jnp.bfloat16
