"""Programs with branches, loops and custom gradients, as functions of `tf` and a matrix."""

import numpy as np

from tests.support.case import Bad, normal


def branch(tf, x):
    return tf.cond(x[0, 0] > 0, lambda: [x * x, 1], lambda: [tf.sin(x), 2])


def other_branch(tf, x):
    return tf.cond(x[0, 0] < 0, lambda: (x * x,), lambda: (tf.sin(x),))


def static_branch(tf, x):
    return tf.cond(tf.equal(tf.rank(x), 2), lambda: x[0] ** 2, lambda: x)


def first_true_case(tf, x):
    pairs = [(x[0, 0] > 9, lambda: x), (x[0, 0] < 9, lambda: x * x), (x[0, 0] < 8, lambda: -x)]
    return tf.case(pairs), tf.case(pairs[:1], default=lambda: tf.exp(x), exclusive=True)


def numbered_branches(tf, x):
    one = tf.cast(x[0, 0] < 9, tf.int32)
    branches = {1: lambda: x * x, 0: lambda: tf.sin(x)}
    return [tf.switch_case(i, branches, d) for i in (one, -one) for d in (None, lambda: tf.exp(x))]


def counted_loop(tf, x):
    def body(i, state):
        return i + 1, {"h": tf.tanh(state["h"] + x[i])}

    return tf.while_loop(lambda i, _: tf.less(i, tf.shape(x)[0]), body, (0, {"h": x[0]}))


def loop_on_two_counters(tf, x):
    def body(a, b, y):
        return [b, tf.math.floormod(a + b, 100), tf.sin(y)]

    return tf.while_loop(lambda a, b, y: a < 10, body, [tf.constant(1), 1, x])


def bounded_loop(tf, x):
    def run(most):
        def small(y, _):
            return tf.reduce_sum(y * y) < 100

        return tf.while_loop(small, lambda y, n: (y * 1.5, n + 1), (x, 0), maximum_iterations=most)

    return run(2), run(20), run(0)


def endless_loop_with_a_limit(tf, x):
    return tf.while_loop(lambda *_: True, lambda a, b: (b, a * b), (x, x), maximum_iterations=3)


def loop_whose_shapes_depend_on_the_counter(tf, x):
    return tf.while_loop(
        lambda i, _: i < 3, lambda i, y: (i + 1, y * tf.reduce_sum(x[:i], 0)), (1, x[0])
    )


def loop_that_shrinks(tf, x):
    return tf.while_loop(lambda y, _: tf.shape(y)[0] > 1, lambda y, s: (y[1:], s * y[0]), (x, x[0]))


def loop_with_an_and(tf, x):
    def goes_on(i, y):
        return tf.logical_and(i < 5, tf.reduce_sum(y * y) < 100)

    return tf.while_loop(goes_on, lambda i, y: (i + 1, y * 1.5), (0, x))


def loop_with_a_short_circuit(tf, x):
    def goes_on(t, y):
        return tf.cond(tf.reduce_sum(y * y) < 1e4, lambda: t < 1, lambda: False)

    return tf.while_loop(goes_on, lambda t, y: (t + 0.25, y * 1.5), (0.0, x))


def triangular_loops(tf, x):
    def outer(i, y):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, tf.sin(y + x[j])), (0, y))
        return i + 1, inner[1]

    return tf.while_loop(lambda i, _: i < 4, outer, (0, x[0]))


def counter_as_a_shape(tf, x):
    count, y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.sin(y)), (0, x))
    return tf.reshape(y, [count, -1])


def branch_in_a_loop(tf, x):
    def body(i, y):
        return i + 1, tf.cond(x[i, 0] > 0, lambda: y * x[i], lambda: y + tf.sqrt(-x[i, 0]))

    return tf.while_loop(lambda i, _: i < 3, body, (0, x[0]))


def scans(tf, x):
    def step(total, row):
        return tf.sin(total) * row

    return [tf.scan(step, x, start, reverse=r) for start in (None, x[1]) for r in (False, True)]


def scan_of_structures(tf, x):
    return tf.scan(lambda s, rows: (s[0] + 1, s[1] * rows[0] + rows[1]), (x, x[:, 0]), (0, x[0]))


def folds(tf, x):
    def step(total, row):
        return tf.sin(total) * row

    return tf.foldl(step, x), tf.foldr(step, x), tf.foldr(step, x, x[0])


def maps(tf, x):
    pair = tf.map_fn(
        lambda v: (v[0] * v[1], tf.argmax(v[0], output_type=tf.int32)),
        (x, x[:, 0]),
        fn_output_signature=(tf.float32, tf.int32),
    )
    return pair, tf.vectorized_map(lambda v: tf.sin(v[0]) * v[1], (x, x[:1]))


def clipped_gradient(tf, x):
    @tf.custom_gradient
    def product(a, b, n, *, bound):
        def grad(g, h):
            return tf.minimum(g * b, bound), 3 * h, None

        return (a * b * tf.cast(n, a.dtype), b), grad

    return product(x, tf.sin(x), tf.constant(2), bound=0.25)


def complex_gradient(tf, x):
    @tf.custom_gradient
    def turn(z):
        return z * z, lambda g: g * (1 + 2j) * z

    return tf.abs(turn(tf.complex(x, x * x)) + 1)


def saved_intermediate(tf, x):
    @tf.custom_gradient
    def softened(y):
        e = tf.exp(y)
        return tf.round(e), lambda g: g * e / (1 + e)

    return softened(x * x)


def custom_gradient_in_a_loop(tf, x):
    def body(i, y):
        scale = tf.cast(i, tf.float32) + 2
        doubled = tf.custom_gradient(lambda v: (tf.sin(v), lambda g: g * scale * v))
        return i + 1, doubled(y)

    return tf.while_loop(lambda i, _: i < 2, body, (0, x))


def passed_through(tf, x):
    return tf.grad_pass_through(tf.round)(x * x)


def recomputed(tf, x):
    return tf.recompute_grad(lambda y, axis: tf.reduce_sum(tf.exp(y), axis))(x, axis=1)


def scoped(tf, x):
    with tf.name_scope("outer") as scope, tf.control_dependencies([tf.group(), tf.no_op()]):
        return tf.exp(x) * len(scope)


def grouped(tf, x):
    return tf.tuple([tf.guarantee_const(tf.stop_gradient(x)), x * x])


PROGRAMS = [
    grouped,
    branch,
    other_branch,
    static_branch,
    first_true_case,
    numbered_branches,
    counted_loop,
    loop_on_two_counters,
    bounded_loop,
    endless_loop_with_a_limit,
    loop_whose_shapes_depend_on_the_counter,
    loop_that_shrinks,
    loop_with_an_and,
    loop_with_a_short_circuit,
    triangular_loops,
    counter_as_a_shape,
    branch_in_a_loop,
    scans,
    scan_of_structures,
    folds,
    maps,
    clipped_gradient,
    complex_gradient,
    saved_intermediate,
    custom_gradient_in_a_loop,
    passed_through,
    recomputed,
    scoped,
]
TESTED_IN = dict.fromkeys(
    "cond case switch_case while_loop scan foldl foldr map_fn vectorized_map grad_pass_through "
    "recompute_grad name_scope control_dependencies group no_op tuple guarantee_const".split(),
    "control.py",
) | dict.fromkeys(
    ["custom_gradient", "executing_eagerly", "inside_function", "is_symbolic_tensor"],
    "test_control.py",
)
TESTED_IN["print"] = "test_print.py"

X, ONE = normal(3, 2), {"true_fn": int, "false_fn": int}
BAD = [
    Bad("cond", {"pred": X > 0, **ONE}, "pred", ("(3, 2)",)),
    Bad("cond", {"pred": True, "true_fn": 1, "false_fn": int}, "true_fn", error=TypeError),
    Bad("case", {"pred_fn_pairs": [(False, int)]}, "pred_fn_pairs", ("`default`",)),
    Bad("case", {"pred_fn_pairs": [(True, int)] * 2, "exclusive": True}, "pred_fn_pairs"),
    Bad("switch_case", {"branch_index": 0, "branch_fns": {1: int}}, "branch_fns"),
    Bad("while_loop", {"cond": bool, "body": int, "loop_vars": 1}, "loop_vars", error=TypeError),
    Bad("while_loop", {"cond": bool, "body": lambda i: (i, i), "loop_vars": [1]}, "body"),
    Bad("scan", {"fn": max, "elems": np.zeros(0)}, "elems", ("`initializer`",)),
    Bad("map_fn", {"fn": abs, "elems": (X, X[0])}, "elems", ("one length",)),
    Bad("vectorized_map", {"fn": abs, "elems": X[0, 0]}, "elems", ("rank",)),
]
