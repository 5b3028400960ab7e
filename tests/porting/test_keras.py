"""Ported Keras code runs on Keras's JAX backend, in a process that cannot import TensorFlow."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.porting.support import marks, port, run
from tests.porting.test_meaning import BACKEND_CALLS, X, Y, backend_program, is_ours

PROGRAM = """
import numpy as np
import tensorflow as tf
from tensorflow.keras import backend as K, layers


@tf.keras.utils.register_keras_serializable()
class Gated(layers.Layer):
    def build(self, input_shape):
        self.kernel = self.add_weight(name="kernel", shape=(input_shape[-1], 4))
        self.bias = self.add_weight(name="bias", shape=(4,), initializer=tf.zeros_initializer())

    def call(self, x):
        x.shape.assert_has_rank(2)
        y = tf.nn.bias_add(tf.matmul(x, self.kernel), self.bias)
        value, gate = tf.split(y, 2, axis=-1)
        scale = tf.reduce_mean(tf.concat([self.bias, tf.abs(self.bias) + 1], 0))
        return tf.reshape(value * tf.sigmoid(gate), [tf.shape(x)[0], 2]) * scale


class Huber(tf.keras.losses.Loss):
    @tf.function
    def call(self, y_true, y_pred):
        error = abs(tf.cast(y_true, y_pred.dtype.base_dtype) - y_pred)
        return K.mean(tf.where(error < 1, K.square(error) / 2, error - 0.5), axis=-1)


def train():
    random = np.random.default_rng(0)
    x, y = random.standard_normal((16, 3), "float32"), random.standard_normal((16, 1), "float32")
    model = tf.keras.Sequential([tf.keras.Input((3,)), Gated(), layers.Dense(1)])
    model.set_weights([random.standard_normal(w.shape) for w in model.get_weights()])
    model.compile(tf.optimizers.SGD(0.1), Huber(reduction=tf.keras.losses.Reduction.SUM))
    history = model.fit(x, y, batch_size=8, epochs=3, shuffle=False, verbose=0)
    return [history.history["loss"], *model.get_weights()]
"""

RUNNER = """
import pickle, sys
sys.modules["tensorflow"] = sys.modules["libcst"] = None
import jax

def load(text):
    exec(text, namespace := {"__name__": "program"})
    return namespace

program, calls, x, y = pickle.load(sys.stdin.buffer)
trained = load(program)["train"]()
values = [jax.device_get(jax.jit(load(call)["f"])(x, y)) for call in calls]
pickle.dump((trained, values), sys.stdout.buffer)
"""


def test_a_layer_and_a_loss_train_as_in_tensorflow():
    assert not marks(PROGRAM)
    calls = [backend_program(name) for name in BACKEND_CALLS if not is_ours(name)]
    given = pickle.dumps((port(PROGRAM), [*map(port, calls)], X, Y))
    environment = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"}
    done = subprocess.run(
        [sys.executable, "-c", RUNNER], input=given, capture_output=True, env=environment
    )
    assert done.returncode == 0, done.stderr.decode()
    trained, values = pickle.loads(done.stdout)

    expected = run(PROGRAM)["train"]()
    assert expected[0][-1] < expected[0][0]
    for a, b in zip(trained, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)
    for value, call in zip(values, calls, strict=True):
        wanted = run(call)["f"](tf.constant(X), tf.constant(Y))
        np.testing.assert_allclose(value, wanted, rtol=1e-5, err_msg=call)


def test_keras_on_another_backend_gets_a_warning():
    assert tf.keras.backend.backend() == "tensorflow"
    with pytest.warns(RuntimeWarning, match="KERAS_BACKEND=jax"):
        run(port("from tensorflow import keras"))
