"""Bad data stops a compiled program, and only for work that the program asked for."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jgrads as tf
from jgrads import raw_ops as ops
from jgrads._src.arguments import raising
from tests.support.case import normal
from tests.support.harness import quick_jit, raises_when_run

X = normal(4, 3)
BOXES = np.float32([[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 5, 5]])


def enqueued(x, n):
    queue = ops.Queue([np.float32], [(3,)], 1)
    queue = lax.cond(n > 0, lambda: ops.QueueEnqueue(queue, [x[1]]), lambda: queue)
    return ops.QueueSize(ops.QueueEnqueue(queue, [x[0]])) * x


def asserted(x, n):
    tf.debugging.assert_positive(1 - n)
    return x


def watched(x, n):
    tf.debugging.check_numerics(x / (1 - n), "x")
    return x


def suppressed(x, n):
    scores = jnp.array([1.0, 0.5, n])
    return tf.gather(x, tf.image.non_max_suppression(BOXES, scores, 3, score_threshold=0.1, size=2))


# Each takes `X` and an integer, which is good if it is 0 and bad if it is 1. A flag ends each row:
# whether an accelerator stops for it too.
KINDS = {
    "gather": (lambda x, n: tf.gather(x, [0, 4 * n]), r"`indices` .* \[0, 4\), got 4", False),
    "integers": (lambda x, n: x * tf.gather(jnp.arange(3), -n), "`indices` .* got -1", False),
    "scatter": (lambda x, n: tf.scatter_nd([[9 * n]], x[:1], [4, 3]), "`indices` .* got 9", False),
    "slice": (lambda x, n: tf.slice(x, [3 * n, 0], [2, 3]), "`begin` .* got 3", False),
    "label": (
        lambda x, n: tf.nn.sparse_softmax_cross_entropy_with_logits(jnp.full(4, 3 * n), x),
        r"`labels` .* \[0, 3\), got 3",
        False,
    ),
    "order": (
        lambda x, n: ops.SegmentSum(x, jnp.array([n, 0, 1, 1]), num_segments=2),
        "`segment_ids` must be sorted",
        False,
    ),
    "division": (lambda x, n: x * tf.math.floordiv(7, 1 - n), "`y` .* got 0", False),
    "singular": (lambda x, n: tf.linalg.inv(x[:3] * (1 - n)), "be invertible", False),
    "rate": (lambda x, n: tf.nn.dropout(x, n * 1.5, key=jax.random.key(0)), "got 1.5", False),
    "queue": (enqueued, "not be full", True),
    "mask": (lambda x, n: tf.boolean_mask(x, jnp.arange(4) <= 2 * n, size=2), "got 3", True),
    "repeat": (lambda x, n: tf.repeat(x, n + 1, 0, size=5), "`repeats` .* at most 5", True),
    "partition": (
        lambda x, n: tf.dynamic_partition(x, jnp.array([0, 1, 1, n]), 2, size=2).outputs[0],
        "no part more than 2",
        True,
    ),
    "suppression": (suppressed, "`size` must leave no chosen box out", True),
    "assertion": (asserted, "assert_positive: `x` must be positive, got 0", True),
    "numerics": (watched, r"be finite \(x\), got -?inf", True),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def total(kind):
    return lambda x, n: KINDS[kind][0](x, n).sum()


def run(function, *args):
    return jax.block_until_ready(function(*args))


@each_kind
@pytest.mark.parametrize("transform", [lambda f: f, jax.grad], ids=["value", "gradient"])
def test_a_failed_check_raises(kind, transform):
    compiled = jax.jit(transform(total(kind)))
    good = run(compiled, X, 0)
    with raises_when_run(KINDS[kind][1]):
        run(compiled, X, 1)
    np.testing.assert_array_equal(run(compiled, X, 0), good)


@each_kind
def test_an_untaken_branch_and_idle_steps_are_quiet(kind):
    f = total(kind)

    def program(x, n):
        def body(i, y):
            return i + 1, y + f(x, i)

        # Its counter bounds this loop at 3 steps, and data ends it after `n`.
        _, y = tf.while_loop(lambda i, _: (i < 3) & (i < n), body, (0, 0.0))
        return y + tf.cond(n > 2, lambda: f(x, n), lambda: 0.0)

    compiled = quick_jit(jax.value_and_grad(program))
    assert np.isfinite(run(compiled, X, 1)[0])
    with raises_when_run(KINDS[kind][1]):
        run(compiled, X, 2)


@pytest.mark.sample(0.3)
@each_kind
def test_vmap_runs_both_sides_of_a_branch_and_is_quiet(kind):
    f = total(kind)

    def program(n):
        steps = lax.while_loop(lambda s: s[0] < 1 - n, lambda s: (s[0] + 1, f(X, n)), (0, 0.0))
        return steps[1] + lax.cond(n == 0, lambda: f(X, n), lambda: 0.0)

    assert run(quick_jit(jax.vmap(program)), jnp.arange(2))[1] == 0
    with raises_when_run(KINDS[kind][1]):
        run(quick_jit(jax.vmap(lambda n: f(X, n))), jnp.arange(2))


@pytest.mark.sample(0.3)
@each_kind
def test_checkify_returns_the_error_and_checks_can_be_left_out(kind):
    error, _ = run(quick_jit(checkify.checkify(total(kind))), X, 1)
    with pytest.raises(checkify.JaxRuntimeError, match=KINDS[kind][1]):
        error.throw()
    with tf.traced_checks(False):
        assert "jgrads_check" not in str(jax.make_jaxpr(total(kind))(X, 1))


@pytest.mark.sample(0.3)
@each_kind
def test_an_accelerator_stops_for_assertions_and_lost_data(kind, monkeypatch):
    def as_on_an_accelerator(_platform, context, *operands, message, everywhere):
        if everywhere:
            raising._by_callback(context, *operands, message=message)

    monkeypatch.setattr(raising, "lower", as_on_an_accelerator)
    _, pattern, stops = KINDS[kind]
    compiled = jax.jit(total(kind))
    assert ("callback" in compiled.lower(X, 0).as_text()) == stops
    run(compiled, X, 0)
    if stops:
        with raises_when_run(pattern):
            run(compiled, X, 1)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.grad(jax.jit(f)),
        lambda f: jax.jit(jax.grad(jax.jit(f))),
        lambda f: jax.jit(jax.grad(jax.checkpoint(f))),
        lambda f: jax.jit(jax.grad(lambda x, n: lax.map(lambda i: f(x, i), n[None]).sum())),
        lambda f: jax.jit(jax.jacfwd(f)),
        lambda f: jax.jit(tf.accelerate(f)),
    ],
)
@pytest.mark.parametrize("kind", ["gather", "assertion"])
def test_a_check_survives_where_only_a_derivative_is_used(kind, transform):
    with raises_when_run(KINDS[kind][1]):
        run(transform(total(kind)), X, jnp.array(1))


def test_a_bad_constant_in_a_traced_branch_fails_only_if_that_is_taken():
    compiled = jax.jit(lambda p: tf.cond(p, lambda: tf.Assert(False, ["no"]) or 1, lambda: 2))
    assert compiled(False) == 2
    with raises_when_run(r"must hold \(no\)"):
        run(compiled, True)


def test_a_counted_loop_settles_the_checks_of_its_counter_while_tracing():
    def summed(steps, x):
        return tf.while_loop(
            lambda i, _: i < steps, lambda i, y: (i + 1, y + tf.gather(x, i)), (0, x[0])
        )

    compiled = jax.jit(summed, static_argnums=0)
    assert "custom_call" not in compiled.lower(4, X).as_text()
    with raises_when_run("got 4"):
        run(compiled, 5, X)


def test_a_wide_value_is_reported_whole():
    def wide(i):
        with jax.enable_x64(True):
            return tf.gather(X, i.astype(np.int64) << 40)

    with raises_when_run(f"got {2**40}"):
        run(jax.jit(wide), 1)


def loss(table, ids, labels):
    logits = tf.nn.embedding_lookup(table, ids)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


STEP, IDS = jax.value_and_grad(loss), np.arange(8, dtype=np.int32) % 3


def test_a_checked_model_has_no_effect_and_serializes():
    assert not jax.make_jaxpr(STEP)(X, IDS, IDS).effects
    for function, args in [(STEP, (X, IDS, IDS)), (asserted, (X, np.int32(0)))]:
        saved = jax.export.export(jax.jit(function))(*args).serialize()
        got, expected = jax.export.deserialize(saved).call(*args), function(*args)
        np.testing.assert_allclose(*(jax.tree.leaves(y)[-1] for y in (got, expected)), 1e-5)


@pytest.mark.parametrize("way", ["automatic", "explicit", "shard_map", "partly manual"])
def test_all_devices_stop_for_one_bad_shard(way):
    kind = AxisType.Explicit if way == "explicit" else AxisType.Auto
    mesh = jax.make_mesh((2, 2), ("batch", "other"), (kind,) * 2, devices=jax.devices("cpu"))
    step = STEP
    if way in ("shard_map", "partly manual"):
        step = jax.shard_map(
            jax.value_and_grad(lambda *xs: lax.pmean(loss(*xs), "batch")),
            in_specs=(P(), P("batch"), P("batch")),
            out_specs=P(),
            axis_names={"batch"} if way == "partly manual" else {"batch", "other"},
        )
    good, bad = jax.device_put(
        [IDS, IDS + 9 * (np.arange(8) == 6)], NamedSharding(mesh, P("batch"))
    )
    expected = STEP(X, IDS, IDS)[1]
    with jax.set_mesh(mesh):
        compiled = jax.jit(step)
        np.testing.assert_allclose(compiled(X, good, good)[1], expected, 1e-5, 1e-7)
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=r"`labels` .* got 9"):
            run(compiled, X, good, bad)


CACHED = """
import sys, jax, numpy as np, jgrads
jax.config.update("jax_compilation_cache_dir", sys.argv[1])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
def loss(table, ids):
    logits = jgrads.nn.embedding_lookup(table, ids)
    return jgrads.nn.sparse_softmax_cross_entropy_with_logits(ids, logits).sum()
try:
    jax.jit(jax.grad(loss))(np.eye(2), np.array([5])).block_until_ready()
except (ValueError, jax.errors.JaxRuntimeError) as error:
    print("got 5" in str(error), events.count("cache_hits"))
"""


def test_a_checked_model_comes_from_the_persistent_cache_and_still_raises(tmp_path):
    command = [sys.executable, "-c", CACHED, str(tmp_path)]
    outputs = [subprocess.check_output(command, text=True).split() for _ in range(2)]
    assert outputs == [["True", "0"], ["True", "1"]]
