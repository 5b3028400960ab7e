"""`accelerate` inside and around JAX's transforms, and on what is no array."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jgrads import accelerate, nn
from jgrads.testing import check_grads
from tests.accelerate.support import assert_same, derivatives, native_ops
from tests.support.case import normal, ties
from tests.support.harness import assert_close, quick_jit

X, W = ties(2, 4, 4, 2), normal(2, 2, 1, 2)


def conv(x, w, **options):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, 2, **options)


def layer(x, w):
    return conv(lax.reduce_window(x, -np.inf, lax.max, (1, 2, 1, 1), (1,) * 4, "SAME"), w)


@jax.custom_jvp
def tripled_tangent(x, w):
    return layer(x, w)


@tripled_tangent.defjvp
def _(primals, tangents):
    y, dy = jax.jvp(layer, primals, tangents)
    return y, 3 * dy


@jax.custom_vjp
def clipped_gradient(x, w):
    return layer(x, w)


clipped_gradient.defvjp(
    lambda x, w: jax.vjp(layer, x, w), lambda pullback, g: pullback(jnp.clip(g, -0.5, 0.5))
)


def mesh(kind=AxisType.Auto):
    return Mesh(np.array(jax.devices()[:2]), ("data",), axis_types=(kind,))


def reverse(f, *xs):
    y, pullback = jax.vjp(f, *xs)
    return y, pullback(y)


def forward(f, *xs):
    return jax.jvp(f, xs, xs)


INSIDE = {
    "jit": (jax.jit(layer), derivatives),
    "scan": (lambda x, w: lax.scan(lambda x, _: (layer(x, w), None), x, length=2)[0], derivatives),
    "while_loop": (
        lambda x, w: lax.while_loop(
            lambda s: s[0] < 2, lambda s: (s[0] + 1, layer(s[1], w)), (0, x)
        )[1],
        forward,
    ),
    "cond": (lambda x, w: lax.cond(w.sum() < 99, layer, lambda x, w: x, x, w), derivatives),
    "checkpoint": (jax.checkpoint(layer), derivatives),
    "shard_map": (
        lambda x, w: jax.shard_map(
            layer, mesh=mesh(), in_specs=(P("data"), P()), out_specs=P("data")
        )(x, w),
        derivatives,
    ),
    "custom_jvp": (tripled_tangent, derivatives),
    "custom_vjp": (clipped_gradient, reverse),
    "custom_vjp in jit": (jax.jit(clipped_gradient), reverse),
    "grad": (jax.grad(lambda x, w: jnp.sin(layer(x, w)).sum(), 1), derivatives),
}
AROUND = {
    "vmap of the input": lambda f, x, w: reverse(jax.vmap(f, (0, None)), jnp.stack([x, -x]), w),
    "vmap of the filter": lambda f, x, w: reverse(jax.vmap(f, (None, 0)), x, jnp.stack([w, -w])),
    "gradients of each example": lambda f, x, w: jax.vmap(lambda x: reverse(f, x[None], w))(x),
    "hessian": lambda f, x, w: jax.hessian(lambda w: jnp.sin(f(x, w)).sum())(w),
    "reverse twice": lambda f, x, w: reverse(lambda x: reverse(f, x, w)[1][1], x),
    "checkpoint": lambda f, *xs: reverse(jax.checkpoint(f), *xs),
    "scan": lambda f, x, w: reverse(lambda w: lax.map(lambda x: f(x[None], w), x), w),
    "shard_map": lambda f, *xs: reverse(
        jax.shard_map(f, mesh=mesh(), in_specs=(P("data"), P()), out_specs=P("data")), *xs
    ),
    "twice": lambda f, *xs: reverse(accelerate(f), *xs),
}


@pytest.mark.parametrize("name", INSIDE)
def test_it_looks_inside(name):
    f, transform = INSIDE[name]
    assert_same(f, X, W, transform=transform)
    if transform is not forward and name != "grad":  # a max pool's tangent has no kernel
        assert native_ops(lambda *xs: reverse(f, *xs), X, W)
        assert not native_ops(lambda *xs: reverse(accelerate(f), *xs), X, W)
    assert not native_ops(accelerate(f), X, W)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("f", [layer, clipped_gradient], ids=["plain", "custom_vjp"])
@pytest.mark.parametrize("name", AROUND)
def test_it_composes(name, f):
    assert_same(f, X, W, transform=AROUND[name])


def test_a_custom_rule_may_use_the_name_of_a_mapped_axis():
    f = jax.custom_vjp(conv)
    f.defvjp(lambda *xs: jax.vjp(conv, *xs), lambda pullback, g: pullback(lax.psum(g, "i")))

    def transform(f, x, w):
        return reverse(jax.vmap(f, axis_name="i"), jnp.stack([x, -x]), jnp.stack([w, 2 * w]))

    assert_same(f, X, W, transform=transform)


def test_an_output_of_a_custom_rule_stays_unbatched():
    f = jax.custom_jvp(lambda x, w: (conv(x, w), 2 * w))
    f.defjvp(lambda xs, tangents: jax.jvp(f.fun, xs, tangents))

    def transform(f, x, w):
        return reverse(jax.vmap(f, (0, None), (0, None)), x[:, None], w)

    assert_same(f, X, W, transform=transform)


def test_an_eager_vmap_of_a_custom_rule_takes_numpy_arrays():
    got = jax.vmap(accelerate(clipped_gradient), (0, None))(np.asarray(X)[:, None], W)
    assert_close(got[:, 0], quick_jit(layer)(X, W))


def test_constant_results_are_jax_arrays_of_the_same_types():
    def f():
        return jnp.zeros(()), jnp.asarray(1.0), jnp.asarray(W)

    for got, expected in zip(accelerate(f)(), f(), strict=True):
        assert isinstance(got, jax.Array) and jax.typeof(got) == jax.typeof(expected)


def test_eagerly_and_without_jit():
    expected = quick_jit(lambda *xs: reverse(tripled_tangent, *xs))(X, W)
    assert_close(reverse(accelerate(tripled_tangent), X, W), expected)
    with jax.disable_jit():
        assert_close(accelerate(tripled_tangent)(X, W), expected[0])


def test_a_second_eager_call_compiles_nothing(caplog):
    f = accelerate(lambda x, w: INSIDE["jit"][0](conv(x, w), w))
    f(X, W)
    with jax.log_compiles():
        f(X, W)
    assert "Compiling" not in caplog.text


def test_arguments_and_results_may_be_any_objects():
    def f(batch, *, times, name):
        y = batch["x"]
        for _ in range(times):
            y = conv(y, batch["w"])
        return {"y": y, "name": name.upper(), "times": times, "nothing": None}

    got, expected = (g({"x": X, "w": W}, times=2, name="a") for g in (accelerate(f), f))
    assert_close(got.pop("y"), expected.pop("y"))
    assert got == expected and type(got["times"]) is int and accelerate(f).__name__ == "f"
    with pytest.raises(TypeError, match="accelerate: `f` must be a function"):
        accelerate(X)


@pytest.mark.parametrize(
    "dtype, result",
    [(jnp.bfloat16, None), (jnp.bfloat16, np.float32), (np.int32, None), (np.complex64, None)],
)
def test_dtypes(dtype, result):
    def f(x, w):
        return conv(x, w, preferred_element_type=result)

    assert_same(f, X.astype(dtype), (3 * W).astype(dtype), transform=lambda f, *xs: f(*xs))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_accelerators_get_the_original_ops_and_their_precision(platform):
    def f(x, w):
        return layer(x, w) + conv(x, w, precision="highest")

    def lowered(f):
        traced = jax.jit(lambda *xs: reverse(f, *xs)).trace(X, W)
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        return set(
            re.findall(
                r"stablehlo\.(?:convolution|reduce_window|select_and_scatter).*",
                re.sub(r"%\w+", "", text),
            )
        )

    assert lowered(accelerate(f)) == lowered(f)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=["auto", "explicit"])
def test_a_batch_stays_sharded(kind):
    def f(x, w):
        return conv(x, w)

    with jax.set_mesh(mesh(kind)):
        x = jax.device_put(X, NamedSharding(mesh(kind), P("data")))
        program = jax.jit(lambda x: reverse(lambda x: accelerate(f)(x, W), x)).lower(x).compile()
        got = program(x)
    assert all(y.sharding.spec[0] == "data" for y in jax.tree.leaves(got))
    assert not re.search("all-gather|all-to-all", program.as_text())
    assert_close(got, reverse(lambda x: f(x, W), X))


def test_a_checkpoints_policy_still_sees_the_convolution():
    def saved(f):
        return len(jax.tree.leaves(jax.eval_shape(lambda *xs: jax.vjp(f, *xs)[1], X, W)))

    def f(policy):
        return jax.checkpoint(lambda x, w: jnp.sin(conv(x, w)), policy=policy)

    dots = f(jax.checkpoint_policies.dots_saveable)
    assert saved(accelerate(dots)) == saved(dots) > saved(f(None))


def test_the_batch_size_may_be_symbolic():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4, 4, 2"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: reverse(accelerate(layer), x, W)))(spec)
    assert_close(jax.export.deserialize(exported.serialize()).call(X), reverse(layer, X, W))


def test_jgrads_own_ops_keep_their_rules():
    assert_same(lambda x, w: nn.relu6(6 * nn.max_pool2d(conv(x, w), 2, 1, "SAME")), X, W)


def test_the_gradient_checker_sees_through_it():
    check_grads(accelerate(conv), (normal(1, 2, 2, 2), W), order=1)


@pytest.mark.parametrize(
    ("strides", "pads", "dilation"),
    [((1, 1), [(-3, 2), (0, 0)], (1, 1)), ((2, 1), [(1, 0), (-2, 1)], (1, 2))],
)
def test_negative_padding_crops(strides, pads, dilation):
    x, w = normal(1, 10, 12, 8), normal(2, 2, 8, 8, seed=1)

    def cropping(x, w):
        return lax.conv_general_dilated(
            x, w, strides, pads, dilation, None, ("NHWC", "HWIO", "NHWC")
        )

    def by_taps(x, w):
        x = lax.pad(x, 0.0, [(0, 0, 0), (*pads[0], 0), (*pads[1], dilation[1] - 1), (0, 0, 0)])
        rows, columns = x.shape[1] - 1, x.shape[2] - 1
        y = sum(x[:, i : i + rows, j : j + columns] @ w[i, j] for i, j in np.ndindex(2, 2))
        return y[:, :: strides[0]]

    got = jax.jit(lambda x, w: derivatives(accelerate(cropping), x, w))(x, w)
    assert_close(got, quick_jit(lambda x, w: derivatives(by_taps, x, w))(x, w))


def test_a_rule_that_gives_no_derivative_does_not_reach_an_infinite_slope():
    backward = jax.custom_vjp(lambda x, s: conv(x, W) + s)
    backward.defvjp(lambda x, s: (backward(x, s), None), lambda _, g: (g, None))
    slopes = jax.grad(accelerate(lambda x, s: backward(x, jnp.sqrt(s)).sum()), (0, 1))(X, 0.0)
    assert_close(slopes, (np.ones_like(X), 0.0))

    forward = jax.custom_jvp(lambda x, s: (conv(x, W), s))
    forward.defjvp(lambda xs, ts: (forward(*xs), ts), symbolic_zeros=True)
    root = accelerate(lambda x: jnp.cbrt(forward(x, jnp.zeros(3))[1]))
    assert_close(jax.jvp(root, (X,), (X,))[1], np.zeros(3))


def test_a_subclass_of_partial_keeps_its_own_call():
    class Negated(functools.partial):
        def __call__(self, x):
            return -super().__call__(x)

    assert_close(accelerate(functools.partial(Negated(conv, w=W), X))(), -conv(X, W))
