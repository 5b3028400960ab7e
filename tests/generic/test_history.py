"""A gradient is what `bwd` gives, whatever was differentiated before."""

import functools

import jax
import jax.numpy as jnp
import pytest

from jgrads import raw_ops
from jgrads._src.jaxprs.walk import inputs_read
from tests.support.harness import Probe, assert_close, is_inexact, jax_vjp, quick_jit
from tests.support.records import FIRST_CASES, ids


def count_inexact(case):
    return sum(map(is_inexact, jax.tree.leaves(case.inputs)))


def batch_of_one(mapper):
    return lambda f: lambda xs: [y[0] for y in mapper(f, [x[None] for x in xs])]


TRANSFORMS = {
    "none": lambda f: f,
    "jit": jax.jit,
    "checkpoint": jax.checkpoint,
    "vmap": batch_of_one(lambda f, xs: jax.vmap(f)(xs)),
    "scan": batch_of_one(jax.lax.map),
    "cond": lambda f: lambda xs: jax.lax.cond(jnp.bool_(True), f, lambda xs: f(xs), xs),
}
SEVERAL = [case for case in FIRST_CASES if count_inexact(case) > 1]
ALWAYS = ("Mul", "MatMul", "BiasAdd", "Conv2D", "FusedBatchNormV3")


def marked(case):
    return pytest.param(case, marks=pytest.mark.sample(1 if case.op in ALWAYS else 0.05))


@pytest.mark.parametrize("case", [*map(marked, SEVERAL)], ids=ids(SEVERAL))
def test_one_argument_then_another_then_again_under_each_transform(case):
    probe = Probe(case)

    @quick_jit
    def gradients(leaves, gs):
        xs, value, _ = probe.functions(functools.partial(case.call, raw_ops), jax_vjp, leaves)

        def gradient(transform, i):
            def of_one(x):
                return list(filter(is_inexact, value([*xs[:i], *x, *xs[i + 1 :]])))

            return jax_vjp(transform(of_one), [xs[i]], gs)[0]

        each = [gradient(TRANSFORMS["none"], i) for i in range(len(xs))]
        # Each of these follows a gradient in another argument.
        turns = enumerate(TRANSFORMS.items())
        return each, {name: gradient(transform, n % len(xs)) for n, (name, transform) in turns}

    leaves, gs, _ = probe.arguments
    each, again = gradients(leaves, gs)
    expected = probe.naive(*probe.arguments)[1] if gs else [0 * x for x in each]
    assert_close(each, expected)
    for n, name in enumerate(TRANSFORMS):
        assert_close(again[name], expected[n % len(each)], name)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_eagerly_and_with_both_arguments_passed_through(name):
    """Here both arguments go through the transform, and only one is differentiated."""
    a, b = jnp.array([1.0, 2.0]), jnp.array([10.0, 20.0])

    def gradient(transform, i):
        product = transform(lambda xs: [raw_ops.Mul(*xs)])
        return jax.grad(lambda *xs: product(xs)[0].sum(), i)(a, b).tolist()

    for transform in (TRANSFORMS["none"], TRANSFORMS[name]):
        assert [gradient(transform, 0), gradient(transform, 1)] == [[10, 20], [1, 2]]


_muted = jax.make_user_context(False)  # keeps muted traces and the others apart in JAX's caches


@pytest.fixture
def muted_backward_passes(monkeypatch):
    """Every `jax.custom_vjp` is called with a `bwd` that gives no gradient."""
    call = jax.custom_vjp.__call__

    def muted_call(self, static, *xs):
        muted = jax.custom_vjp(self.fun, self.nondiff_argnums)
        muted.defvjp(self.fwd, lambda *_: (None,) * len(xs), symbolic_zeros=True)
        return call(muted, static, *xs)

    monkeypatch.setattr(jax.custom_vjp, "__call__", muted_call)
    with _muted(True):
        yield


def cotangent_reaches_inputs(case):
    def first_output(xs):
        given = iter(xs)
        inputs = jax.tree.map(lambda x: next(given) if is_inexact(x) else x, case.inputs)
        return list(filter(is_inexact, jax.tree.leaves(case.call(raw_ops, inputs))))[:1]

    def pulled_back(xs):
        return jax.make_jaxpr(jax.vjp(first_output, xs)[1])(jax.eval_shape(first_output, xs))

    reads = []
    jax.eval_shape(
        lambda xs: reads.extend(inputs_read(pulled_back(xs))),
        list(filter(is_inexact, jax.tree.leaves(case.inputs))),
    )
    return any(reads)


@pytest.mark.usefixtures("muted_backward_passes")
@pytest.mark.occasional
def test_with_bwd_muted_no_op_has_a_gradient():
    ops = (case for case in FIRST_CASES if case.op in raw_ops.__all__)
    assert not [case.op for case in ops if cotangent_reaches_inputs(case)]


def test_with_bwd_in_place_the_same_probe_sees_one():
    assert all(cotangent_reaches_inputs(case) for case in FIRST_CASES if case.op in ALWAYS)
