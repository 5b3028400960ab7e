"""Every op under JAX's transforms and settings, against JAX's autodiff of its naive definition.

`test_oracles.py` has the plain calls, in float32, float64 and bfloat16. Faults of type show while
tracing, which is cheap. Compiling is not, so one test may cover two settings.
"""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jgrads import raw_ops
from tests.support.case import f32, normal
from tests.support.harness import (
    ORDERS,
    Probe,
    assert_close,
    assert_orders,
    cast,
    is_inexact,
    jax_vjp,
    quick_jit,
)
from tests.support.records import CASES, FIRST_CASES, ids


def mesh(devices, kind=AxisType.Auto):
    return Mesh(np.array(jax.devices("cpu")[:devices]), ("data",), axis_types=(kind,))


def splits(case):
    """Ways to choose some of a case's arrays, as flags: the op's first argument, then the rest."""
    first = next(iter(case.inputs))
    flags = {k: jax.tree.map(lambda _, k=k: k == first, v) for k, v in case.inputs.items()}
    flags = jax.tree.leaves(flags)
    return [flags] if all(flags) else [flags, [not flag for flag in flags]]


def derivatives(case, *leaves):
    """The value, the gradient, and the gradient's derivative in both modes."""

    def value(*leaves):
        inputs = jax.tree.structure(case.inputs).unflatten(leaves)
        return jax.tree.leaves(case.call(raw_ops, inputs))

    def of_variables(xs):
        given = iter(xs)
        return list(
            filter(is_inexact, value(*(next(given) if is_inexact(x) else x for x in leaves)))
        )

    def pulled_back(function, xs):
        ys, pullback = jax.vjp(function, xs)
        return pullback(ys)[0]

    xs, gradient = list(filter(is_inexact, leaves)), functools.partial(pulled_back, of_variables)
    return value(*leaves), *jax.jvp(gradient, (xs,), (xs,)), pulled_back(gradient, xs)


def assert_gradients_have_the_inputs_types(case, *leaves):
    def types(arrays):
        every = map(jax.typeof, filter(is_inexact, arrays))
        return [(t.shape, t.dtype, t.sharding.spec, t.manual_axis_type.varying) for t in every]

    values, *gradients = derivatives(case, *leaves)
    assert all(types(gradient) == types(leaves) for gradient in gradients)
    return values


@pytest.mark.sample(0.05)
def test_the_pullback_can_be_transposed(probe):
    """`gmres` needs that for the adjoint of a fixed point. A rule that tests `g` would fail."""

    def tangents(leaves, gs, vs):
        xs, _, gradient = probe.functions(
            functools.partial(probe.case.call, raw_ops), jax_vjp, leaves
        )
        return jax.linear_transpose(lambda gs: gradient(xs + gs), gs)(vs)[0]

    gs = probe.arguments[1]
    assert [t.shape for t in jax.eval_shape(tangents, *probe.arguments)] == [g.shape for g in gs]


@contextlib.contextmanager
def strict_promotion():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("case", CASES, ids=ids(CASES))
def test_types_inside_shard_map_under_strict_promotion(case):
    def trace(flags, *leaves):
        leaves = [
            jax.lax.pcast(x, "data", to="varying") if flag else x
            for x, flag in zip(leaves, flags, strict=True)
        ]
        assert_gradients_have_the_inputs_types(case, *leaves)

    for flags in splits(case):
        mapped = jax.shard_map(
            functools.partial(trace, flags), mesh=mesh(2), in_specs=P(), out_specs=None
        )
        with strict_promotion():
            jax.eval_shape(mapped, *jax.tree.leaves(case.inputs))


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("case", FIRST_CASES, ids=ids(FIRST_CASES))
def test_types_on_explicit_axes_under_strict_promotion_with_x64_on(case):
    """On one device, so that every length divides. `test_scale_out.py` runs on several."""
    explicit = mesh(1, AxisType.Explicit)
    leaves = [
        jax.ShapeDtypeStruct(
            x.shape,
            np.int64 if x.dtype == np.int32 else x.dtype,
            sharding=NamedSharding(explicit, P("data") if flag and x.ndim else P()),
        )
        for x, flag in zip(jax.tree.leaves(case.inputs), splits(case)[0], strict=True)
    ]
    with jax.set_mesh(explicit), strict_promotion(), jax.enable_x64(True):
        trace = functools.partial(assert_gradients_have_the_inputs_types, case)
        values = jax.eval_shape(trace, *leaves)
    assert not any(y.dtype in (np.float64, np.complex128) for y in values)


@pytest.fixture(scope="module", params=FIRST_CASES, ids=ids(FIRST_CASES))
def probe(request):
    """The tests of one op run together, and compile its naive definition once."""
    return Probe(request.param)


def vmap(function, xs):
    """Over the last axis, so that the batch is not where a kernel or a rule would put it."""
    return jax.vmap(function, in_axes=-1)([jnp.moveaxis(x, 0, -1) for x in xs])


def shard_map(function, xs):
    def shard(xs):
        return [y[None] for y in function([x[0] for x in xs])]

    return jax.shard_map(shard, mesh=mesh(2), in_specs=P("data"), out_specs=P("data"))(xs)


def assert_maps(probe, mapper, flags, orders):
    """`mapper` runs the op on two sets of the flagged arrays, which share the other arrays.

    Derivatives are taken outside it, so a shared array's is the sum of two.
    """
    leaves, gs, _ = first = probe.arguments
    of_variables = [flag for flag, x in zip(flags, leaves, strict=True) if is_inexact(x)]
    of_outputs, of_cotangents = [True] * len(probe.outputs), [True] * len(gs)
    mapped = (flags, of_cotangents, of_variables)
    second = jax.tree.map(lambda x, m: np.flip(x) if m and is_inexact(x) else x, first, mapped)
    both = jax.tree.map(lambda a, b, m: np.stack([a, b]) if m else a, first, second, mapped)

    def call(inputs):
        leaves = jax.tree.leaves(inputs)

        def one(xs):
            given = iter(xs)
            merged = [next(given) if flag else x for x, flag in zip(leaves, flags, strict=True)]
            return jax.tree.leaves(probe.case.call(raw_ops, probe.tree.unflatten(merged)))

        return mapper(one, [x for x, flag in zip(leaves, flags, strict=True) if flag])

    got = quick_jit(functools.partial(probe.evaluate, call, jax_vjp, orders))(*both)
    each = probe.naive(*first), probe.naive(*second)
    stacked = [of_outputs, of_variables, of_variables + of_cotangents][: len(each[0])]
    assert_orders(
        got, jax.tree.map(lambda a, b, s: np.stack([a, b]) if s else a + b, *each, stacked)
    )


@pytest.mark.sample(0.006)
@pytest.mark.parametrize("case", CASES, ids=ids(CASES))
def test_eagerly_and_under_vmap(case):
    """The eager run has XLA's default code generation. The batch's second set is mirrored."""
    probe = Probe(case)
    expected = probe.naive(*probe.arguments)
    assert_orders(probe.jgrads(*jax.device_put(probe.arguments)), expected, "eagerly")
    mirrored = jax.tree.map(lambda x: np.flip(x) if is_inexact(x) else x, probe.arguments)
    batch, both = (
        jax.tree.map(lambda *xs: np.stack(xs), *pair)
        for pair in [(probe.arguments, mirrored), (expected, probe.naive(*mirrored))]
    )
    assert_orders(quick_jit(jax.vmap(probe.jgrads))(*batch), both, "under vmap")


@pytest.mark.sample(0.01)
def test_vmap_over_some_arguments(probe):
    for flags, orders in zip(splits(probe.case), (3, 2), strict=False):
        assert_maps(probe, vmap, flags, orders)


@pytest.mark.sample(0.004)
def test_scan(probe):
    assert_maps(probe, jax.lax.map, splits(probe.case)[0], orders=3)


@pytest.mark.sample(0.01)
def test_shard_map_with_x64_on(probe):
    with jax.enable_x64(True):
        assert_maps(probe, shard_map, splits(probe.case)[0], orders=2)


@pytest.mark.sample(0.01)
@pytest.mark.occasional
def test_hessian_of_checkpoint(probe):
    """The Hessian of Σ g·op(x + t·v) in real t, whose rows sum to v times the second derivative."""
    leaves, gs, vs = probe.arguments
    expected = probe.naive(*probe.arguments)

    @quick_jit
    def run(leaves, gs, vs):
        call = jax.checkpoint(functools.partial(probe.case.call, raw_ops))
        xs, value, _ = probe.functions(call, jax_vjp, leaves)

        def total(ts):
            ys = value([x + t * v for x, t, v in zip(xs, ts, vs, strict=True)])
            return sum((g * y).real.sum() for g, y in zip(gs, filter(is_inexact, ys), strict=True))

        hessian = jax.hessian(total)([jnp.zeros_like(x.real) for x in xs]) if xs and gs else []
        return probe.evaluate(call, jax_vjp, 2, leaves, gs, vs), hessian

    results, hessian = run(leaves, gs, vs)
    assert_orders(results, expected)
    for i, (blocks, v) in enumerate(zip(jax.device_get(hessian), vs, strict=False)):
        sums = sum(block.sum(tuple(range(v.ndim, block.ndim))) for block in blocks)
        assert_close(sums, (v * expected[2][i]).real, "Hessian")


@pytest.mark.sample(0.01)
def test_float16(probe):
    half = Probe(probe.case, np.float16)
    got = quick_jit(functools.partial(half.jgrads, orders=2))(*half.arguments)
    expected = probe.naive(*half.arguments)
    with np.errstate(over="ignore"):  # what is out of range is infinite
        for order, a, b in zip(ORDERS, got, expected, strict=False):
            assert_close(a, cast(b, np.float16), order, tolerance=4e-3)


@pytest.mark.sample(0.01)
def test_no_false_alarm_under_debug_nans(probe):
    """Eagerly, where JAX also looks at residuals, and at all that passes between two kernels."""
    arguments = jax.tree.map(lambda x: np.where(x == x, x, np.ones_like(x)), probe.arguments)
    expected = probe.naive(*arguments)
    assert not any(np.isnan(y).any() for y in jax.tree.leaves(expected))
    with jax.debug_nans(True):
        assert_orders(probe.jgrads(*jax.device_put(arguments), orders=2), expected)


def test_vmap_of_a_product_whose_batch_ends_up_in_the_middle():
    """With as many examples as rows, a mix-up of the two would raise no error."""
    a, bs = normal(2, 3), normal(2, 3, 4)

    def gradient(product):
        return jax.grad(lambda a: jnp.sin(jax.vmap(product, (None, 0))(a, bs)[0]).sum())(a)

    assert_close(gradient(raw_ops.MatMul), gradient(jnp.matmul))


def test_vmap_counts_an_output_that_is_not_mapped_once():
    def mean_of_means(x):
        def one(scale):
            out = raw_ops.FusedBatchNormV3(x, scale, jnp.zeros(1), [], [])
            return out.y.sum() + out.batch_mean[0]

        return jax.vmap(one)(jnp.ones((3, 1))).mean()

    assert_close(quick_jit(jax.grad(mean_of_means))(normal(4, 1, 1, 1)).ravel(), f32([0.25] * 4))


def test_grad_of_grad_of_vmap_with_one_example_masked():
    def loss(softmax, x):
        return (jax.vmap(softmax)(x)[0] ** 2).sum()

    def second(softmax, x):
        return quick_jit(jax.grad(lambda x: (jax.grad(loss, 1)(softmax, x)[0] ** 2).sum()))(x)[0]

    x = f32([[1, 2, 4], [-np.inf] * 3])
    assert_close(second(raw_ops.Softmax, x), second(jax.nn.softmax, x[:1]))


def test_a_guarded_quotient_raises_no_alarm():
    with jax.debug_nans(True):
        assert raw_ops.DivNoNan(0.0, 0.0) == raw_ops.Xdivy(0.0, 0.0) == 0


def masked_power(x):
    return (jnp.where(x > 1, raw_ops.Sqrt(x), 0) ** 3).sum()


def test_a_masked_singularity_raises_no_alarm_and_a_real_one_does():
    with jax.debug_nans(True):
        assert_close(jax.hessian(masked_power)(f32([0, 4])), f32([[0, 0], [0, 3 / 8]]))
        with pytest.raises(FloatingPointError):
            masked_power(f32([-1, 4]))


@pytest.mark.parametrize("outer", [jax.jacrev, jax.jacfwd])
def test_masked_singularities_stay_out_of_the_third_derivative_under_scan(outer):
    third = outer(outer(jax.grad(lambda x: jax.lax.map(masked_power, x[None])[0])))
    expected = np.zeros((3, 3, 3))
    expected[2, 2, 2] = -3 / 64
    assert_close(quick_jit(third)(f32([-1, 0, 4])), expected)
