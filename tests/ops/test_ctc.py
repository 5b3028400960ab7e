"""CTC at its edges: masks, faulty traced labels, long sequences and memory."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.experimental import checkify

from jgrads import nn, raw_ops, traced_checks
from jgrads.testing import check_grads
from tests.ops.ctc import FLAGS, arguments, sparse
from tests.support.case import f32, integers, normal
from tests.support.harness import assert_close, quick_jit


def two_orders(loss, x):
    """The loss, its gradient, and the Hessian's product with that gradient."""
    value, gradient = jax.value_and_grad(loss)(x)
    return value, gradient, jax.vjp(jax.grad(loss), x)[1](gradient)[0]


@pytest.mark.sample(0.15)
def test_what_is_masked_or_impossible_stays_out_of_two_orders():
    """Example 1 is NaN and has no weight, and the labels of example 2 cannot fit."""

    def loss(x):
        each = nn.ctc_loss([[1, 2, -7], [1, 0, 0], [1, 1, 1]], x, [2, 1, 3], [4, 5, 4])
        return each[0] + each[2]

    plain = normal(5, 3, 4)
    plain[..., 3] = plain[0, 0, 0] = plain[2, 0, 1] = -200
    hostile = np.where(plain == -200, f32(-np.inf), plain)
    hostile[4] = hostile[1, 1] = np.nan
    run = quick_jit(functools.partial(two_orders, loss))
    (value, *got), (_, *expected) = run(hostile), run(plain)
    assert value == np.inf
    assert_close(got, expected)
    for d in got:
        assert np.isfinite(d).all() and d[:4, 0].any() and not (d[4].any() or d[:, 1:].any())


SPARSE = arguments(normal(3, 2, 3), [[0, 1], [1]], [3, 2])
DENSE = {
    "logits": normal(3, 2, 3),
    "labels": np.int32([[1, 2], [1, 9]]),
    "label_length": np.int32([2, 1]),
    "logit_length": np.int32([3, 2]),
}
FAULTS = {
    "sparse": (
        raw_ops.CTCLoss,
        SPARSE,
        [
            ("labels_values", [0, 3, 1]),
            ("labels_values", [-1, 1, 1]),
            ("labels_values", [2, 1, 1]),
            ("labels_indices", [[0, 1], [0, 0], [1, 0]]),
            ("sequence_length", [4, 2]),
            ("sequence_length", [1, 2]),
        ],
    ),
    "dense": (
        nn.ctc_loss,
        DENSE,
        [
            ("labels", [[1, 3], [1, 9]]),
            ("labels", [[-1, 2], [1, 9]]),
            ("label_length", [3, 1]),
            ("logit_length", [-1, 2]),
        ],
    ),
}


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("kind", FAULTS)
def test_a_traced_fault_is_reported_and_spoils_only_its_example(kind):
    function, good, faults = FAULTS[kind]
    logits = next(iter(good))

    @quick_jit
    @functools.partial(checkify.checkify, errors=checkify.user_checks)
    def run(given):
        def loss(x):
            return jax.tree.leaves(function(**given | {logits: x}))[0]

        value, pullback = jax.vjp(loss, given[logits])
        return value, pullback(jnp.ones(2))[0]

    error, (loss, gradient) = run(good)
    assert error.get() is None and np.isfinite(gradient).all()
    for argument, value in faults:
        error, (bad_loss, bad_gradient) = run(good | {argument: np.int32(value)})
        assert f"`{argument}` must" in error.get()
        assert np.isnan(bad_loss[0]) and np.isnan(bad_gradient[:, 0]).all()
        assert_close((bad_loss[1], bad_gradient[:, 1]), (loss[1], gradient[:, 1]))


def test_index_checks_can_trace_two_orders():
    def loss(x):
        return nn.ctc_loss(**DENSE | {"logits": x}).sum()

    checked = checkify.checkify(functools.partial(two_orders, loss), checkify.index_checks)
    assert jax.eval_shape(checked, DENSE["logits"])[1][2].shape == (3, 2, 3)


@pytest.mark.sample(0.1)
def test_a_long_sequence_keeps_a_digit_more_than_optax_does():
    x, labels = 3 * normal(1, 2000, 20), integers(1, 20, 1, 300)
    ours = jax.value_and_grad(lambda x: nn.ctc_loss(labels, x, [300], [2000], False)[0])
    theirs = jax.value_and_grad(lambda x: optax.ctc_loss(x, 0 * x[..., 0], labels, 0 * labels)[0])
    with jax.enable_x64(True):
        expected = jax.device_get(quick_jit(theirs)(x.astype(np.float64)))
    (loss, gradient), (_, rough) = quick_jit(ours)(x), quick_jit(theirs)(x)
    assert_close(loss, expected[0])
    error, their_error = (np.abs(np.asarray(d) - expected[1]).max() for d in (gradient, rough))
    assert error < their_error / 10
    assert error < 1e-4


def test_a_small_loss_keeps_its_digits():
    """Only one alignment spells 40 labels in 40 frames, so the loss is a sum of cross entropies."""
    labels = np.arange(40)[None] % 3 + 1
    x = f32(12 * np.eye(4)[labels])
    loss = quick_jit(lambda x: nn.ctc_loss(labels, x, [40], [40], False))(x)
    np.testing.assert_allclose(loss, [40 * np.log1p(3 * np.exp(-12))], rtol=1e-5)


@pytest.mark.sample(0.05)
def test_memory_is_that_of_the_logits_and_the_lattice():
    steps, batch, classes, width = 500, 8, 300, 100
    given = arguments(normal(steps, batch, classes), [[0] * width] * batch, [steps] * batch)

    def loss(x, rest):
        return raw_ops.CTCLoss(x, **rest, max_label_length=width).loss.sum()

    memory = quick_jit(jax.grad(loss)).lower(given.pop("inputs"), given).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * steps * batch * (3 * classes + 10 * width)


@pytest.mark.sample(0.1)
@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0), (2, 2)])
def test_no_frames_no_examples_or_no_labels(steps, batch):
    def run(x, labels, lengths):
        dense = nn.ctc_loss(np.zeros((batch, 0), np.int32), x, 0 * lengths, lengths)
        return dense, *raw_ops.CTCLossV2(x, **labels, sequence_length=lengths)

    x = np.zeros((steps, batch, 2), np.float32)
    loss = np.full(batch, steps * np.log(2))
    got = quick_jit(run)(x, sparse(), np.full(batch, steps, np.int32))
    assert_close(got, (loss, loss, x + f32([-0.5, 0.5])))


@pytest.mark.sample(0)
@pytest.mark.parametrize("flags", [(False, True), (True, False)], ids=str)
@pytest.mark.occasional
def test_against_finite_differences(flags):
    given = arguments(normal(5, 3, 3), [[1, 1, 0], [], [0, 1]], [5, 2, 1])
    x, attrs = given.pop("inputs"), dict(zip(FLAGS, (*flags, True), strict=True))
    check_grads(lambda x: raw_ops.CTCLoss(x, **given, **attrs), (x,), 2)


@pytest.mark.parametrize("traced", ["labels", "seq_length"])
def test_collapse_repeated_asks_for_its_size(traced):
    given = {"labels": np.int32([[1, 1]]), "seq_length": np.int32([2])}
    with pytest.raises(ValueError, match=f"`size` must be given when `{traced}` is traced"):
        jax.eval_shape(lambda x: nn.collapse_repeated(**given | {traced: x}), given[traced])


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("kind", FAULTS)
def test_exports_with_every_size_symbolic_but_the_classes(kind):
    function, good, _ = FAULTS[kind]
    shapes = {"inputs": "t, b, _", "logits": "t, b, _", "labels": "b, n"}
    shapes |= {"labels_indices": "n, 2", "labels_values": "n"}
    specs = jax.export.symbolic_args_specs(good, {k: shapes.get(k, "b") for k in good})
    run = jax.jit(traced_checks(False)(lambda given: function(**given)))
    assert_close(quick_jit(jax.export.export(run)(specs).call)(good), quick_jit(run)(good))
