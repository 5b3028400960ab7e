"""Values and derivatives of a case, from jgrads, from a naive definition and from TensorFlow."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jgrads
from jgrads import raw_ops
from tests.support.case import normal
from tests.support.peers import tf
from tests.support.records import NAIVE

ORDERS = ("value", "gradient", "second derivative")
TOLERANCE = {"float64": 1e-11, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}


@functools.cache
def _quick_options():
    options = {"xla_backend_optimization_level": 0}
    older_emitters = {"xla_cpu_use_fusion_emitters": False}
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # not every XLA has the option
        jax.jit(lambda: 0, compiler_options=older_emitters)()
        options |= older_emitters
    return options


def quick_jit(function):
    """`jax.jit` with the cheapest code generation. Compiling is most of the suite's time."""
    return jax.jit(function, compiler_options=_quick_options())


@contextlib.contextmanager
def raises_when_run(pattern):
    """Expects the error of a failed check. Its class depends on how JAX dispatched the program."""
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=pattern):
        yield
    # `jax.effects_barrier` would raise it again, until another program with an effect has run.
    for device in jax.local_devices():
        _with_an_effect(jax.device_put(0, device))


_with_an_effect = jax.jit(lambda x: jax.debug.callback(id, x) or x)


def is_inexact(x):
    dtype = getattr(x.dtype, "as_numpy_dtype", x.dtype)
    return jnp.issubdtype(dtype, jnp.inexact)


def cast(tree, dtype):
    """Floats as `dtype`. For float64, complex numbers become double too."""

    def leaf(x):
        if jnp.issubdtype(x.dtype, jnp.floating):
            return x.astype(dtype)
        return x.astype(np.complex128) if is_inexact(x) and dtype == np.float64 else x

    return jax.tree.map(leaf, tree)


def assert_close(got, expected, label="", tolerance=None, *, exact_zeros=True):
    """Compares pytrees. An error is relative to the element, plus to the array's largest.

    Where exactly 0 is expected, nothing else passes. Turn `exact_zeros` off where a zero may be a
    chance cancellation in `expected`.
    """
    got, expected = jax.tree.leaves(got), jax.tree.leaves(expected)
    assert len(got) == len(expected), label
    for i, (a, b) in enumerate(zip(map(np.asarray, got), map(np.asarray, expected), strict=True)):
        where = f"{label}, array {i}"
        assert a.shape == b.shape, where
        if not is_inexact(a):
            np.testing.assert_array_equal(a, b, where)
            continue
        rtol = tolerance or TOLERANCE[jnp.finfo(a.dtype).dtype.name]
        a, b = cast((a, b), np.float64)
        scale = np.abs(b[np.isfinite(b)]).max(initial=0.05)
        np.testing.assert_allclose(a, b, rtol, rtol * scale, err_msg=where)
        if exact_zeros:
            np.testing.assert_array_equal(a[b == 0], 0, f"{where}, at exact zeros")


def assert_orders(got, expected, label="", **options):
    for order, a, b in zip(ORDERS, got, expected, strict=False):
        assert_close(a, b, f"{order}, {label}", **options)


def jax_vjp(f, xs, gs):
    return jax.vjp(f, xs)[1](gs)[0]


def tf_vjp(f, xs, gs):
    """TensorFlow's gradient, in JAX's convention for complex numbers."""
    with tf.GradientTape() as tape:
        tape.watch(xs)
        ys = f(xs)
    gs = [tf.math.conj(g) for g in gs]
    grads = tape.gradient(ys, xs, gs, unconnected_gradients="zero")
    return [tf.math.conj(tf.convert_to_tensor(grad)) for grad in grads]


class Probe:
    """A case as a function of flat lists, with fixed random directions to differentiate along.

    The second derivative is the gradient's own, in the inputs and in the cotangents, so it says
    something about linear ops too.
    """

    def __init__(self, case, dtype=None):
        self.case = case
        inputs = cast(case.inputs, dtype) if dtype else case.inputs
        leaves, self.tree = jax.tree.flatten(inputs)
        self.variable = [is_inexact(x) for x in leaves]
        self.outputs = jax.tree.leaves(jax.eval_shape(lambda i: case.call(raw_ops, i), inputs))
        cotangents = self._directions(self.outputs, seed=1)
        self.arguments = (leaves, cotangents, self._directions(leaves, seed=100))

    @staticmethod
    def _directions(arrays, seed):
        inexact = [x for x in arrays if is_inexact(x)]
        return [normal(*x.shape, seed=seed + i, dtype=x.dtype) for i, x in enumerate(inexact)]

    def functions(self, call, vjp, leaves):
        """`(xs, value(xs), gradient(xs + gs))`, over the differentiable inputs `xs`."""
        variables = [x for x, v in zip(leaves, self.variable, strict=True) if v]

        def value(xs):
            given = iter(xs)
            merged = [next(given) if v else x for x, v in zip(leaves, self.variable, strict=True)]
            return jax.tree.leaves(call(self.tree.unflatten(merged)))

        def gradient(both):
            xs, gs = both[: len(variables)], both[len(variables) :]
            return vjp(lambda xs: [y for y in value(xs) if is_inexact(y)], xs, gs)

        return variables, value, gradient

    def evaluate(self, call, vjp, orders, leaves, gs, vs):
        xs, value, gradient = self.functions(call, vjp, leaves)
        results = [lambda: value(xs), lambda: gradient(xs + gs), lambda: vjp(gradient, xs + gs, vs)]
        return [result() for result in results[: orders if xs and gs else 1]]

    def jgrads(self, *arguments, orders=3):
        return self.evaluate(
            functools.partial(self.case.call, raw_ops), jax_vjp, orders, *arguments
        )

    def forward_over_reverse(self, leaves, gs, vs):
        """The second derivative again, as `jax.hessian` takes it. The Hessian is symmetric."""
        call = functools.partial(self.case.call, raw_ops)
        xs, _, gradient = self.functions(call, jax_vjp, leaves)
        return jax.jvp(lambda xs: gradient(xs + gs), (xs,), (vs,))[1]

    def forward_mode(self, leaves, gs, vs):
        """The same numbers as the second derivative, by `jax.jvp` of the gradient and the value."""
        xs, value, _ = self.functions(functools.partial(self.case.call, raw_ops), jax_vjp, leaves)
        tangents = jax.jvp(value, (xs,), (vs,))[1]
        return [*self.forward_over_reverse(leaves, gs, vs), *filter(is_inexact, tangents)]

    @functools.cached_property
    def _naive(self):
        call = functools.partial(self.case.call, NAIVE)
        evaluate = functools.partial(self.evaluate, call, jax_vjp, 3)
        return quick_jit(evaluate)

    def naive(self, *arguments):
        """JAX's autodiff of the naive definition, in double precision."""
        with jax.enable_x64(True):
            return jax.device_get(self._naive(*cast(arguments, np.float64)))

    def tensorflow(self, *arguments):
        case = self.case

        def call(inputs):
            if callable(case.tf):
                return case.tf(tf, **inputs, **case.attrs)
            return case.call(tf.raw_ops, inputs)

        def run(*arguments):
            return self.evaluate(call, tf_vjp, case.tf_orders, *arguments)

        if case.tf == "xla":
            run = tf.function(run, jit_compile=True, autograph=False)
        return jax.tree.map(np.asarray, run(*jax.tree.map(tf.constant, arguments)))


@dataclass(frozen=True)
class Library:
    """What a `Known` value is computed with. Pass the ops their arguments by keyword."""

    tf: Any
    """The library's top module: jgrads or TensorFlow."""
    array: Callable
    vjp: Callable
    ones_like: Callable
    where: Callable

    ops = property(lambda self: self.tf.raw_ops)
    nn = property(lambda self: self.tf.nn)
    math = property(lambda self: self.tf.math)

    def derivative(self, f, g=None):
        """The gradient of `f` as a function, for the cotangent `g` or else for ones."""

        def gradient(x):
            cotangent = self.ones_like(f(x)) if g is None else self.array(g)
            return self.vjp(lambda xs: [f(xs[0])], [x], [cotangent])[0]

        return gradient

    def grad(self, f, x, order=1, g=None):
        """The gradient of sum(f) at `x`, taken `order` times. Lists are float32."""
        for i in range(order):
            f = self.derivative(f, None if i else g)
        return f(self.array(x))


def _typed(x):
    return x if hasattr(x, "dtype") else np.asarray(x, np.float32)


JGRADS = Library(jgrads, lambda x: jnp.asarray(_typed(x)), jax_vjp, jnp.ones_like, jnp.where)
TENSORFLOW = Library(tf, lambda x: tf.constant(_typed(x)), tf_vjp, tf.ones_like, tf.where)
