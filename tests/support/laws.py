"""What must hold for any call of any op. One compiled program serves every law and data set."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.support.case import normal
from tests.support.draws import is_half
from tests.support.harness import (
    ORDERS,
    TOLERANCE,
    Probe,
    assert_close,
    cast,
    is_inexact,
    quick_jit,
)
from tests.support.peers import HAS_TENSORFLOW, tf

# Some of TensorFlow's float64 kernels and gradients hold a constant in float32.
TENSORFLOW_TOLERANCE = 1e-6
# The orders whose zeros must be exact. Drawn ties make the terms of a second derivative cancel.
SHARP = ORDERS[:2]


def terms(xs, ys):
    """The terms of the inner product that JAX's cotangents are defined by."""
    pairs = zip(cast(list(xs), np.float64), cast(list(ys), np.float64), strict=True)
    return np.concatenate([np.zeros(0), *((x * y).real.ravel() for x, y in pairs)])


class Trial:
    """A drawn call, compiled. `calls` are alike but for their data."""

    def __init__(self, calls):
        self.call = call = calls[0]
        leaves = jax.tree.leaves(call.inputs)
        dtypes = [x.dtype for x in leaves] + [a for a in call.attrs.values() if isinstance(a, type)]
        self.x64 = any(dtype != jax.dtypes.canonicalize_dtype(dtype) for dtype in dtypes)
        with jax.enable_x64(self.x64):
            self.probe = probe = Probe(call)
        self.data_sets = [self._arguments(other, seed) for seed, other in enumerate(calls)]
        inexact = filter(is_inexact, (*leaves, *probe.outputs))
        self.tolerance = max((TOLERANCE[jnp.finfo(x.dtype).dtype.name] for x in inexact), default=0)
        self.differentiable = all(probe.arguments[1:])

        @quick_jit
        def program(*arguments):
            results = probe.jgrads(*arguments)
            return results, probe.forward_over_reverse(*arguments) if results[1:] else None

        self._program = program

    def _arguments(self, call, seed):
        """Inputs, cotangents and directions. Every other set has zeros among its cotangents."""
        _, gs, vs = self.probe.arguments
        gs, vs = (
            [normal(*x.shape, seed=(seed, kind, i), dtype=x.dtype) for i, x in enumerate(xs)]
            for kind, xs in enumerate((gs, vs))
        )
        gs = [np.where(g.real > 0.5, g.dtype.type(0), g) for g in gs] if seed % 2 else gs
        return jax.tree.leaves(call.inputs), gs, vs

    def run(self, *arguments):
        """([value, gradient, second derivative], the Hessian's product in forward mode)."""
        with jax.enable_x64(self.x64):
            return jax.device_get(self._program(*arguments))

    def pairs(self):
        return zip(self.data_sets, [*self.data_sets[1:], self.data_sets[0]], strict=True)

    def assert_balanced(self, left, right, label):
        """Two sums agree, to within the rounding of their terms."""
        scale = np.linalg.norm(np.concatenate([left, right]))
        assert abs(left.sum() - right.sum()) <= self.tolerance * max(scale, 0.05), label


def agrees_with_the_naive_definition(trial):
    if not trial.call.naive:
        return
    for i, arguments in enumerate(trial.data_sets):
        results = zip(ORDERS, trial.run(*arguments)[0], trial.probe.naive(*arguments), strict=False)
        for order, got, expected in results:
            label = f"{order} against naive, data set {i}"
            assert_close(got, expected, label, trial.tolerance, exact_zeros=order in SHARP)


def agrees_with_tensorflow(trial):
    """In float32 where it has no float64 kernel, and for half precision, which it sums in."""
    call, leaves = trial.call, trial.data_sets[0][0]
    assert call.naive or call.tf_orders, "the call has no oracle"
    if not call.tf_orders or (call.naive and not HAS_TENSORFLOW):
        return
    single = any(is_half(x.dtype) for x in leaves)
    # Under XLA, each run compiles anew.
    for i, arguments in enumerate(trial.data_sets[1 : 2 if call.tf == "xla" else 4], 1):
        theirs = None if single else _tensorflow(trial, arguments)
        if theirs is None and any(x.dtype == np.float64 or is_half(x.dtype) for x in leaves):
            single, theirs = True, _tensorflow(trial, cast(arguments, np.float32))
            assert theirs is not None, "TensorFlow has no float32 kernel"
        if theirs is None:
            assert call.naive, "TensorFlow has no kernel, so the call has no oracle"
            return
        ours = trial.run(*arguments)[0]
        tolerance = max(trial.tolerance, TOLERANCE["float32"] if single else TENSORFLOW_TOLERANCE)
        for order, got, expected in zip(ORDERS, ours, theirs, strict=False):
            label = f"{order} against TensorFlow, data set {i}"
            assert_close(got, expected, label, tolerance, exact_zeros=order in SHARP)
        if not single:
            with jax.enable_x64(trial.x64):
                wanted = [jax.dtypes.canonicalize_dtype(y.dtype) for y in theirs[0]]
            assert [y.dtype for y in ours[0]] == wanted


def _tensorflow(trial, arguments):
    """TensorFlow's results, or None if it does not have the op for these dtypes."""
    try:
        return trial.probe.tensorflow(*arguments)
    except (tf.errors.NotFoundError, tf.errors.InvalidArgumentError, TypeError) as error:
        refusals = ("Could not find device", "list of allowed values", "No registered")
        if any(words in str(error) for words in refusals):
            return None
        raise


def gradient_is_linear_in_the_cotangent(trial):
    def gradient(leaves, gs, vs):
        return cast(trial.run(leaves, gs, vs)[0][1], np.float64)

    for (leaves, gs, vs), (_, hs, _) in trial.pairs() if trial.differentiable else ():
        mixed = [np.asarray(g / 2 - 2 * h, g.dtype) for g, h in zip(gs, hs, strict=True)]
        parts = zip(gradient(leaves, gs, vs), gradient(leaves, hs, vs), strict=True)
        for got, (a, b) in zip(gradient(leaves, mixed, vs), parts, strict=True):
            scale = max(abs(a).max(initial=0.05), abs(b).max(initial=0))
            expected, atol = a / 2 - 2 * b, 2.5 * trial.tolerance * scale
            np.testing.assert_allclose(got, expected, 0, atol, False, "linearity")
        zeros = gradient(leaves, [np.zeros_like(g) for g in gs], vs)
        assert not any(d.any() for d in zeros), "linearity: the gradient of a zero cotangent"


def gradient_is_the_adjoint(trial):
    """⟨g, f(x′) − f(x)⟩ = ⟨∇, x′ − x⟩ in each input in which f is linear."""
    names = [path[0].key for path, _ in jax.tree.leaves_with_path(trial.call.inputs)]
    assert set(trial.call.linear) <= set(names)

    def outputs(results):
        return [y for y in results[0] if is_inexact(y)]

    for (leaves, gs, vs), (others, _, _) in trial.pairs() if trial.differentiable else ():
        here = trial.run(leaves, gs, vs)[0]
        for name in trial.call.linear:
            moved = [b if n == name else a for n, a, b in zip(names, leaves, others, strict=True)]
            there = trial.run(moved, gs, vs)[0]
            inputs = zip(*(cast(xs, np.float64) for xs in (leaves, moved)), strict=True)
            steps = [b - a for a, b in inputs if is_inexact(a)]
            change = np.concatenate([terms(gs, outputs(there)), -terms(gs, outputs(here))])
            trial.assert_balanced(change, terms(here[1], steps), f"adjoint identity in {name}")


def hessian_is_symmetric(trial):
    """⟨u, Hv⟩ = ⟨v, Hu⟩, and Hv is the same in forward and in reverse mode."""
    for (leaves, gs, vs), (_, _, us) in trial.pairs() if trial.differentiable else ():
        (results, forward), n = trial.run(leaves, gs, vs), len(vs)
        along_v, along_u = results[2][:n], trial.run(leaves, gs, us)[0][2][:n]
        trial.assert_balanced(terms(us, along_v), terms(vs, along_u), "symmetry of the Hessian")
        assert_close(forward, along_v, "forward over reverse", trial.tolerance, exact_zeros=False)


LAWS = (
    agrees_with_the_naive_definition,
    agrees_with_tensorflow,
    gradient_is_linear_in_the_cotangent,
    gradient_is_the_adjoint,
    hessian_is_symmetric,
)
