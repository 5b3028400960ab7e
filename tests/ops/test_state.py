"""Queues against a deque, stacks against a list, and session handles."""

import functools
from collections import Counter, deque
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify
from numpy.testing import assert_array_equal

from jgrads import raw_ops as ops
from jgrads import traced_checks
from tests.support.case import f32

CAPACITY = 5


class Refused(Exception):
    """The model cannot take this step. The argument is a word of the op's error."""


def require(condition, word):
    if not condition:
        raise Refused(word)


def element(tag):
    """The two components that stand for `tag`, or for each of an array of tags."""
    return [tag, jnp.stack([tag, -tag], -1).astype(np.float32)]


class QueueModel:
    """`STEPS[name](state, tag)` gives the new state and a result, as the method `name` does."""

    STEPS: ClassVar = {
        "put": lambda q, tag: (ops.QueueEnqueue(q, element(tag)), None),
        "put_three": lambda q, tag: (ops.QueueEnqueueMany(q, element(tag + jnp.arange(3))), None),
        "get": lambda q, _: ops.QueueDequeue(q),
        "get_two": lambda q, _: ops.QueueDequeueMany(q, 2),
        "get_up_to_three": lambda q, _: (lambda q, *rest: (q, rest))(*ops.QueueDequeueUpTo(q, 3)),
        "size": lambda q, _: (q, ops.QueueSize(q)),
        "close": lambda q, _: (ops.QueueClose(q), None),
    }

    def __init__(self):
        self.items, self.closed = deque(), False

    @staticmethod
    def start():
        return ops.Queue([np.int32, np.float32], [(), (2,)], CAPACITY)

    def _put(self, tags):
        require(not self.closed, "closed")
        require(len(self.items) + len(tags) <= CAPACITY, "full")
        self.items.extend(tags)

    def _get(self, n):
        require(len(self.items) >= n, "empty")
        return [self.items.popleft() for _ in range(n)]

    @staticmethod
    def _components(tags):
        return [np.array(tags), np.multiply.outer(tags, [1, -1])]

    def put(self, tag):
        self._put([tag])

    def put_three(self, tag):
        self._put([tag, tag + 1, tag + 2])

    def get(self, _):
        return self._components(*self._get(1))

    def get_two(self, _):
        return self._components(self._get(2))

    def get_up_to_three(self, _):
        tags = self._get(min(max(len(self.items), 1), 3))
        return self._components([*tags, 0, 0][:3]), len(tags)

    def size(self, _):
        return len(self.items)

    def close(self, _):
        self.closed = True


class StackModel:
    STEPS: ClassVar = {
        "push": lambda s, tag: (ops.StackPush(s, element(tag)[1]), None),
        "pop": lambda s, _: ops.StackPop(s),
        "close": lambda s, _: (ops.StackClose(s), None),
    }

    def __init__(self):
        self.items, self.closed = [], False

    @staticmethod
    def start():
        return ops.Stack(np.float32, (2,), CAPACITY)

    def push(self, tag):
        require(not self.closed, "closed")
        require(len(self.items) < CAPACITY, "full")
        self.items.append(np.array([tag, -tag]))

    def pop(self, _):
        require(not self.closed, "closed")
        require(self.items, "empty")
        return self.items.pop()

    def close(self, _):
        self.closed = True


def random_program(kind, seed):
    """Sixty steps, with one `close` somewhere in the last twenty."""
    rng = np.random.default_rng(seed)
    names = rng.choice([name for name in kind.STEPS if name != "close"], 60).tolist()
    names[rng.integers(40, 60)] = "close"
    return [(name, 10 * i + 1) for i, name in enumerate(names)]


def assert_same(got, expected):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert_array_equal(a, b)


@pytest.mark.parametrize("kind", [QueueModel, StackModel])
def test_random_programs_agree_with_the_model(kind):
    """Eagerly a refused step raises. Compiled, `checkify` reports it, and the state is intact."""
    compiled = {name: jax.jit(checkify.checkify(step)) for name, step in kind.STEPS.items()}
    refusals = Counter()
    for seed in range(8):
        model, state = kind(), kind.start()
        for name, tag in random_program(kind, seed):
            error, (after, result) = compiled[name](state, np.int32(tag))
            eager = functools.partial(kind.STEPS[name], state, np.int32(tag))
            try:
                expected = getattr(model, name)(tag)
            except Refused as refusal:
                (word,) = refusal.args
                refusals[word] += 1
                assert word in error.get()
                assert_same(after, state)
                with pytest.raises(ValueError, match=f"`handle` must .*{word}"):
                    eager()
            else:
                assert error.get() is None
                assert_same(result, expected)
                assert_same(eager(), (after, result))
            state = after
    assert all(refusals[word] >= 5 for word in ("full", "empty", "closed"))


def scalars(capacity=2):
    return ops.Queue([np.float32], [()], capacity)


@traced_checks(False)
def test_an_unchecked_failure_reads_nan_and_never_a_stale_element():
    @jax.jit
    def run(x):
        queue = ops.QueueEnqueue(scalars(), [x])
        stack = ops.StackPush(ops.Stack(np.float32, (), 1), x)
        return [
            *ops.QueueDequeue(ops.QueueDequeue(queue).handle).components,
            *ops.QueueDequeueMany(queue, 2).components[0],
            ops.StackPop(ops.StackPop(stack).handle).elem,
            ops.StackPop(ops.StackClose(stack)).elem,
            ops.GetSessionTensor(ops.DeleteSessionTensor(ops.GetSessionHandle(x))),
        ]

    assert np.isnan(run(1.0)).all()


def test_a_queue_as_the_carry_of_scan_is_a_delay_line():
    def delay(xs):
        def step(queue, x):
            queue, (y,) = ops.QueueDequeue(ops.QueueEnqueue(queue, [x]))
            return queue, y

        return lax.scan(step, ops.QueueEnqueueMany(scalars(3), [[0, 0]]), xs)[1]

    xs = np.arange(14, dtype=np.float32).reshape(2, 7)
    assert_array_equal(jax.vmap(delay)(xs), np.pad(xs[:, :-2], ((0, 0), (2, 0))))
    assert checkify.checkify(delay)(xs[0])[0].get() is None


def test_a_stack_as_the_carry_of_while_loop_walks_a_tree():
    def visit(carry):
        (stack, node), digits = ops.StackPop(carry[0]), carry[1]

        def push_children(stack):
            return ops.StackPush(ops.StackPush(stack, 2 * node + 1), 2 * node)

        return lax.cond(node < 4, push_children, lambda stack: stack, stack), 10 * digits + node

    def walk(capacity):
        start = ops.StackPush(ops.Stack(np.int32, (), capacity), 1)
        return lax.while_loop(lambda carry: carry[0].size > 0, visit, (start, 0))[1]

    assert walk(3) == 1245367
    error, _ = checkify.checkify(lambda: walk(2))()
    assert "StackPush: `handle` must not be full" in error.get()


def test_no_gradient_passes():
    def total(x):
        queue = ops.QueueEnqueueMany(ops.QueueEnqueue(scalars(3), [x]), [jnp.stack([x, x])])
        reads = [
            *ops.QueueDequeue(queue).components,
            *ops.QueueDequeueMany(queue, 1).components[0],
            *ops.QueueDequeueUpTo(queue, 1).components[0],
            ops.StackPop(ops.StackPush(ops.Stack(np.float32, (), 1), x)).elem,
            ops.GetSessionTensor(ops.GetSessionHandle(x)),
            ops.GetSessionTensor(ops.GetSessionHandleV2(x)),
        ]
        return sum(reads) + x

    assert jax.value_and_grad(total)(2.0) == jax.jit(jax.value_and_grad(total))(2.0) == (14, 1)


@pytest.mark.parametrize("x64", [False, True])
def test_dtypes_under_strict_promotion(x64):
    types = [bool, np.uint8, jnp.bfloat16, np.float64, np.complex64]

    def run():
        queue = ops.QueueEnqueue(ops.Queue(types, [()] * 5, 2), [True, 1, 1, 1, 1])
        stack = ops.StackPush(ops.Stack(np.int64, (), 1), 1)
        return *ops.QueueDequeueUpTo(queue, 3, types)[1:], ops.StackPop(stack, np.int64).elem

    with (
        jax.enable_x64(x64),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        components, size, top = jax.jit(run)()
        assert [x.dtype for x in components] == list(map(jax.dtypes.canonicalize_dtype, types))
    assert [x.tolist() for x in components] == [[1, 0, 0]] * 5
    assert (size.item(), size.dtype, top.item()) == (1, np.int32, 1)


def test_a_session_handle_holds_its_value_until_deleted():
    handle = jax.jit(ops.GetSessionHandleV2)(f32([1, 2]))
    deleted = ops.DeleteSessionTensor(handle)
    assert_array_equal(ops.GetSessionTensor(handle, np.float32), [1, 2])
    for use in (ops.GetSessionTensor, ops.DeleteSessionTensor):
        with pytest.raises(ValueError, match=f"{use.__name__}: `handle` must have `deleted` False"):
            use(deleted)
        assert "deleted" in jax.jit(checkify.checkify(use))(deleted)[0].get()


def pairs():
    return ops.Queue([np.float32, np.int32], [(2,), ()], 2)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: scalars(0), ValueError, "Queue: `capacity` must be at least 1"),
        (lambda: ops.Queue(np.int32, [()], 1), TypeError, "`component_types` must be a list"),
        (lambda: ops.Queue([np.int32], [(), ()], 1), ValueError, "`shapes` must be a list"),
        (lambda: ops.Stack(np.int32, [-1], 1), ValueError, "Stack: `shape` must have entries"),
        (lambda: ops.QueueEnqueue(pairs(), [[1, 2]]), ValueError, "`components` must be a list"),
        (lambda: ops.QueueEnqueue(pairs(), [1, 2]), ValueError, "[0]` must have shape (2,)"),
        (
            lambda: ops.QueueEnqueue(pairs(), [[1, 2], f32(3)]),
            TypeError,
            "[1]` must have the dtype",
        ),
        (lambda: ops.QueueEnqueueMany(pairs(), [[[1, 2]], [3, 4]]), ValueError, "shape (1,)"),
        (lambda: ops.QueueEnqueueMany(scalars(), [1]), ValueError, "must have rank 1 or more"),
        (lambda: ops.QueueEnqueueMany(scalars(), [[1, 2, 3]]), ValueError, "fit the capacity, 2"),
        (lambda: ops.QueueDequeueMany(scalars(), 3), ValueError, "`n` must be at most"),
        (lambda: ops.QueueDequeue(scalars(), [np.int32]), TypeError, "`component_types` must"),
        (lambda: ops.StackPop(scalars()), TypeError, "StackPop: `handle` must come from `Stack`"),
        (
            lambda: ops.QueueSize(0),
            TypeError,
            "QueueSize: `handle` must come from `Queue`, got int",
        ),
        (lambda: ops.GetSessionTensor(ops.GetSessionHandle(1), bool), TypeError, "`dtype` must"),
    ],
)
def test_bad_input(call, error, message):
    for run in (call, jax.jit(call)):
        with pytest.raises(error) as caught:
            run()
        assert message in str(caught.value)
