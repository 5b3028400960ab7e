"""`jgrads.testing.compare`."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jgrads.testing import compare
from tests.support.case import f32, normal
from tests.support.peers import tf

X = normal(2, 3)


def statuses(*args, **kwargs):
    return {row.name: row.status for row in compare(*args, **kwargs).rows}


def test_points_to_the_first_that_diverges_in_the_expected_order(capsys):
    expected = {"stem": X, "block": {"relu": f32([1, 2, 3]), "add": X}, "head": X}
    got = {"head": -X, "block/add": X, "block/relu": f32([1, 2.5, 3]), "stem": X}
    result = compare(got, expected)
    row = result.first
    assert not result
    assert (row.name, row.index, row.got, row.expected, row.error) == (
        "block/relu",
        (1,),
        2.5,
        2,
        0.5,
    )
    lines = capsys.readouterr().out.splitlines()
    assert [line[3:].split()[0] for line in lines[1:5]] == [
        "stem",
        "block/relu",
        "block/add",
        "head",
    ]
    assert [line[0] for line in lines[1:5]] == list(" >  ")
    assert (
        lines[5] == "2 of 4 diverge. The first is block/relu: at index (1,), expected 2, got 2.5."
    )
    assert lines[5] in repr(result)
    assert compare(got, expected, reverse=True, verbose=False).first.name == "head"
    assert not capsys.readouterr().out


def test_agreement():
    tree = {"a": X, "empty": normal(0, 2), "inf": f32([np.inf, 1]), "z": np.complex64(1j)}
    result = compare(tree, tree)
    assert result and result.first is None and str(result).endswith("All 4 agree.")


def test_names_shapes_and_nan():
    nan = f32([1, np.nan])
    expected = {"gone": X, "turned": X, "nan": f32([5, 2]), "both": nan, "inf": f32([np.inf])}
    got = {"turned": X.T, "nan": nan, "both": nan, "inf": f32([-np.inf]), "new": X}
    wanted = {"gone": "missing", "turned": "shape", "nan": "nan", "both": "nan", "inf": "differs"}
    assert statuses(got, expected) == wanted | {"new": "extra"}
    assert statuses(got, expected, equal_nan=True) == wanted | {"both": "ok", "new": "extra"}
    assert compare(got, expected).rows[2].index == (1,)
    assert "expected shape (2, 3), got (3, 2)" in str(compare(X.T, X))
    assert "only in `got`" in str(compare({"a": X, "b": X}, {"a": X}))


def test_tolerances():
    assert compare(X * (1 + 1e-5), X) and not compare(X * (1 + 1e-3), X)
    assert compare(X.astype(jnp.bfloat16), X) and not compare((X * 1.2).astype(jnp.bfloat16), X)
    assert not compare(np.float64(X) * (1 + 1e-5), np.float64(X))
    assert compare(X * 1.01, X, rtol=0.02) and compare(X + 0.1, X, atol=0.11)
    assert compare(f32([1e-7, 1]), f32([0, 1])) and not compare(f32([1e-7, 1]), f32([0, 1]), atol=0)
    assert not compare(X * 2e-20, X * 1e-20)
    assert not compare(f32([1, 2.1, -1e9]), f32([1, 2, -1e9]))  # a mask hides nothing
    assert not compare(np.int64([2**60 + 1]), np.int64([2**60]))
    assert compare(np.array([True, False]), [1, 0]) and not compare(np.uint8([1]), np.uint8([2]))


def test_tensorflow_gradients():
    table, unused = tf.Variable(X), tf.Variable([1.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.gather(table, [1, 1]))
    theirs = tape.gradient(loss, {"table": table, "unused": unused})
    assert isinstance(theirs["table"], tf.IndexedSlices) and theirs["unused"] is None
    ours = {"table": jnp.array([[0.0] * 3, [2.0] * 3]), "unused": jnp.zeros(1)}
    assert compare(ours, theirs)
    assert compare(ours | {"unused": jnp.ones(1)}, theirs).first.name == "unused"
    assert compare([X, X], [table, tf.constant(X, tf.bfloat16)])


def test_any_pytree_names_its_leaves():
    class Pair(NamedTuple):
        left: object
        right: object

    state = nnx.state(nnx.Linear(2, 3, rngs=nnx.Rngs(0)))
    plain = {name: np.asarray(state[name][...]) for name in ("kernel", "bias")}
    got = {"layer": state, "pair": Pair(X, [X, 1.0])}
    expected = {"layer": plain, ("pair", "left"): X, "pair/right": (X, 1.0)}
    names = ["layer/kernel", "layer/bias", "pair/left", "pair/right/0", "pair/right/1"]
    assert statuses(got, expected) == dict.fromkeys(names, "ok")


@pytest.mark.parametrize(
    ("got", "options", "error", "says"),
    [
        ({}, {}, ValueError, "`expected` must hold at least one array"),
        ({"a": "text"}, {}, TypeError, "`got` must hold arrays of numbers, got str at 'a'"),
        ({"a/b": X, "a": {"b": X}}, {}, ValueError, "`got` must name each array once"),
        (X, {"atol": -1}, ValueError, "`atol` must be None or a number"),
    ],
)
def test_bad_input(got, options, error, says):
    with pytest.raises(error, match=f"compare: {says}"):
        compare(got, {}, **options)
