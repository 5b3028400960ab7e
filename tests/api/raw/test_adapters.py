"""Each adapter gives TensorFlow's values, dtypes and gradients."""

import jax
import numpy as np
import pytest

from jgrads._src.api.raw.updates import UPDATES
from jgrads._src.importer import calls
from jgrads._src.importer.model import Node
from tests.api.raw.cases import CASES, IMAGES, X, i32
from tests.api.raw.support import call, definition
from tests.support.case import f32, normal, uniform
from tests.support.harness import assert_close, is_inexact, quick_jit
from tests.support.peers import tf
from tests.support.records import ids

EAGER = [case for case in CASES if case.eager]
LINEAR = ("ResizeBilinearGrad", "FakeQuant", "QuantizeAndDequantizeV4Grad", "SparseAddGrad")
"""Gradient ops that TensorFlow cannot differentiate. Each is linear in its first input."""


def transposed(case, gs):
    """The gradients of a `LINEAR` op, from its values at unit vectors."""
    first, *rest = case.arrays

    def entry(unit):
        ys = tf.nest.flatten(case.theirs([unit.reshape(first.shape), *rest]))
        return sum(np.sum(y * g) for y, g in zip(ys, gs, strict=True))

    gradient = f32([entry(unit) for unit in np.eye(first.size, dtype=np.float32)])
    return [gradient.reshape(first.shape), *map(np.zeros_like, filter(is_inexact, rest))]


def tensorflows_answers(case):
    """Its outputs, cotangents for them, and its gradients, or None if it refuses to give any."""
    xs = [tf.constant(x) for x in case.arrays]
    sources = list(filter(is_inexact, xs))
    with tf.GradientTape() as tape:
        tape.watch(sources)
        ys = tf.nest.flatten(case.theirs(xs))
    targets = list(filter(is_inexact, ys))
    gs = [normal(*y.shape, seed=1, dtype=y.dtype.as_numpy_dtype) for y in targets]
    if not (sources and targets):
        return ys, gs, None
    if case.op.startswith(LINEAR):
        return ys, gs, transposed(case, gs)
    try:
        found = tape.gradient(targets, sources, [tf.math.conj(g) for g in gs], "zero")
    except LookupError:
        return ys, gs, None
    return ys, gs, [tf.math.conj(tf.convert_to_tensor(g)) for g in found]


@pytest.mark.sample(0.075)
@pytest.mark.parametrize("case", CASES, ids=ids(CASES))
def test_against_tensorflow(case):
    ys, gs, gradients = tensorflows_answers(case)

    def answers(arrays):
        def outputs(floats):
            rest = iter(floats)
            result = case.ours([next(rest) if is_inexact(x) else x for x in arrays])
            return list(filter(is_inexact, jax.tree.leaves(result))), result

        floats = list(filter(is_inexact, arrays))
        _, pullback, result = jax.vjp(outputs, floats, has_aux=True)
        return result, None if gradients is None else pullback(gs)[0]

    result, found = (answers if case.eager else quick_jit(answers))(case.arrays)
    assert_close(result, ys, "value", exact_zeros=False)
    dtypes = [jax.dtypes.canonicalize_dtype(y.dtype.as_numpy_dtype) for y in ys]
    assert [jax.dtypes.canonicalize_dtype(y.dtype) for y in jax.tree.leaves(result)] == dtypes
    assert_close(found, gradients, "gradient", exact_zeros=False)
    if len(fields := definition(case.op).output_arg) > 1:
        assert result._fields == tuple(field.name for field in fields)


@pytest.mark.parametrize("case", EAGER, ids=ids(EAGER))
def test_a_shape_that_depends_on_traced_data_is_refused(case):
    with pytest.raises(TypeError, match=rf"^{case.op}: .* depends on data.* outside `jit`"):
        jax.eval_shape(case.ours, case.arrays)


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("case", EAGER, ids=ids(EAGER))
def test_constants_decide_a_shape_inside_jit(case):
    ours, theirs = jax.eval_shape(lambda: case.ours(case.arrays)), case.theirs(case.arrays)
    assert [y.shape for y in jax.tree.leaves(ours)] == [y.shape for y in tf.nest.flatten(theirs)]


def test_traced_bits_with_x64_off():
    signs = call("Bitcast", i32([1, 2]), T=np.dtype(np.int64), type=np.uint64)
    assert jax.eval_shape(signs.ours, signs.arrays) == jax.ShapeDtypeStruct((2,), np.uint32)
    with pytest.raises(TypeError, match="Bitcast: `input` must be static to become int64"):
        jax.eval_shape(call("Bitcast", X, type=np.int64).ours, [i32([1, 2])])


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_noise_in_the_range_of_its_image(noise):
    images = IMAGES + f32([0, 100]).reshape(2, 1, 1, 1)
    case = call("ExtractGlimpseV2", images, [9, 9], f32([[9, 9]] * 2), noise=noise)
    for image, glimpse in zip(images, np.asarray(quick_jit(case.ours)(case.arrays)), strict=True):
        assert image.min() <= glimpse.min() < image.mean() < glimpse.max() <= image.max()


def update_of(op):
    if "Slice" in op:
        return call(op, X, [1, 0], [0, 3], [1, 2], normal(2), shrink_axis_mask=1)
    if "Nd" in op:
        return call(op, X, i32([[2, 1], [0, 3]]), normal(2))
    rows = i32([[2], [0]]) if "Update" in op else i32([[2, 0], [2, 2]])
    return call(op, X, rows, f32(2) if "Max" in op else uniform(1, 2, *rows.shape, 4))


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("op", [op for op in UPDATES if op.startswith("Resource")])
def test_an_update(op):
    case, variable = update_of(op), tf.Variable(X)
    case.theirs([variable.handle, *case.arrays[1:]])

    def ours(arrays):
        node = Node("node", op, attrs=case.attrs)
        return UPDATES[op](**calls.arguments(UPDATES[op], node, list(case.filled(arrays))))

    assert_close(quick_jit(ours)(case.arrays), variable.numpy())
    assert UPDATES[op.removeprefix("Resource")] is UPDATES[op]


@pytest.mark.parametrize("op", ["ScatterUpdate", "ScatterMul"])
def test_an_update_of_a_row_out_of_range_is_refused(op):
    with pytest.raises(ValueError, match="`indices` must"):
        UPDATES[op](X, [3], 1.0)
