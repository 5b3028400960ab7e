"""`print` writes what TensorFlow's writes, eagerly and in each run of a compiled program."""

import jax
import numpy as np
import pytest

import jgrads
from tests.support.case import f32
from tests.support.peers import tf as tensorflow

X = f32([1 / 3, 0.1, 1e-7, 1e10, 123456, 1234567, np.nan, -np.inf, -0.0])

CALLS = [
    lambda tf, x: ((x, x[0], x > 0, tf.cast(x[:2], tf.half), tf.shape(x), tf.size(x)), {}),
    lambda tf, x: ((x, tf.reshape(x, [3, 3]), x[:0]), {"summarize": -1, "sep": "|", "end": "é"}),
    lambda tf, x: ((tf.reshape(tf.range(27), [3, 3, 3]),), {"summarize": 1}),
    lambda tf, x: (("{} %s", {"b": x[:2], "a": "{0}"}, [x[1], None], np.arange(2), 1 / 3), {}),
    lambda tf, x: (("only text",), {}),
]


@pytest.mark.parametrize("call", CALLS)
def test_the_text(call, tmp_path):
    def report(tf, x, name):
        inputs, options = call(tf, tf.convert_to_tensor(x))
        tf.print(*inputs, **options, output_stream=f"file://{tmp_path / name}")

    compiled = jax.jit(lambda x: report(jgrads, x, "ours"))
    compiled(X), compiled(X), jax.effects_barrier()
    report(jgrads, X, "ours")
    report(tensorflow, X, "theirs")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes() * 3


def test_prints_keep_their_order_on_one_device_and_inside_a_gradient(capsys, monkeypatch):
    def loss(x):
        y = jgrads.while_loop(lambda i, y: i < 2, step, [0, x])[1]
        jgrads.print("done")
        return y

    def step(i, y):
        jgrads.print(i, y)
        return i + 1, y * 2

    monkeypatch.setattr(jax, "device_count", lambda: 1)
    for run in (loss, jax.grad(loss), jax.jit(loss), jax.jit(jax.grad(loss))):
        run(1.5), jax.effects_barrier()
        assert capsys.readouterr().err == "0 1.5\n1 3\ndone\n"


def test_a_logging_function_gets_the_line():
    lines = []
    jgrads.print(jgrads.constant(1 - 2j), output_stream=lines.append)
    assert lines == ["(1-2j)"]


@pytest.mark.parametrize("options", [{"output_stream": "out.txt"}, {"file": None}])
def test_a_bad_keyword(options):
    with pytest.raises(ValueError, match=r"^print: `(output_stream|kwargs)` must"):
        jgrads.print(1, **options)
