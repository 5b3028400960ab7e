"""Where a port could change a program's meaning unnoticed, it keeps that, marks it or raises."""

import numpy as np
import pytest

from tests.porting.support import marks, port, run

HEAD = "import os\nimport numpy as np\nimport tensorflow as tf\n"

pytestmark = pytest.mark.filterwarnings("ignore:.*was not ported")


@pytest.mark.parametrize(
    "body",
    [
        "C = len(tf.io.gfile.glob('*'))",
        "C: float = 2.0 if tf.io.gfile.exists('a') else 1.0",
        "with tf.io.gfile.GFile('a') as f:\n  words = [abs(len(w)) for w in f]\nC = len(words)",
        "C = sum(1 for _ in tf.data.Dataset.range(3)), 2",
        "v = tf.Variable(2.0)\nC = np.ones(1) * v",
        "v = tf.Variable(2.0)\nC = np.float32(v)",
        "v = tf.Variable(2.0)\nC = v != 2",
        "v = tf.Variable(2.0)\nC = 1 if v == 2 else 0",
        "v = tf.Variable(2.0)\nC = f'{v.numpy()}'",
        "v = tf.Variable(2.0)\nC = '%s' % v",
    ],
)
def test_a_constant_that_needs_a_stand_in_becomes_one(body):
    constant = run(port(HEAD + body))["C"]
    for use in (bool, str, np.asarray, lambda x: x * 2, lambda x: x == [2]):
        with pytest.raises(NotImplementedError, match="PORT comment"):
            use(constant)


@pytest.mark.parametrize(
    "body",
    ["for batch in tf.data.Dataset.range(3): pass", "if tf.io.gfile.exists('a'): pass"],
)
def test_an_import_does_not_guess_its_way(body):
    with pytest.raises(NotImplementedError, match="PORT comment"):
        run(port(HEAD + body))


def test_what_only_holds_a_stand_in_or_lists_devices_is_computed():
    body = "gpus = tf.config.list_physical_devices('GPU')\n"
    body += "C = len(gpus), len({d: 0 for d in (tf.float32, tf.string)}), len([tf.string])"
    assert run(port(HEAD + body))["C"] == (0, 2, 1)


@pytest.mark.occasional
def test_a_long_script_that_uses_each_value_twice():
    body = "tf.Variable\nx = 1.0\n" + "x = x + tf.sin(x)\n" * 250 + "n = int(x)"
    assert list(marks(HEAD + body)) == ["unported.Variable"]


@pytest.mark.parametrize(
    "body",
    [
        "def g(x):\n  x += 1\ndef h(x): g(x)\n@tf.function\ndef f(x): h(x=x[0])\n"
        "f(a := np.ones((1, 2)))\nC = a.tolist()",
        "C = [isinstance(x, (str, tf.Tensor)) for x in (tf.shape([1]), tf.ones(1), np.ones(1))]",
        "def f():\n  with tf.device('/cpu:0'): return 1\nC = f()",
        "class Size: value = 3\nclass Box: shape = [Size()]\nC = Box().shape[0].value",
        "from tensorflow.python import tf2\nC = tf2.enabled() and tf.__git_version__ > 'v2'",
        "if not tf: tf = None\n@tf.function\ndef f(): return 1\nC = int(f())",
    ],
)
def test_the_meaning_stays(body):
    assert run(port(HEAD + body))["C"] == run(HEAD + body)["C"]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("h = tf.cast(x, tf.int64); h += 1; h *= 1000003", "may wrap"),
        ("h = tf.range(x, dtype='int64'); tf.square(h[1:] + 1)", "may wrap"),
        ("tf.compat.v1.to_int64(x) << 32", "may wrap"),
        ("x.dtype == tf.int64", "no array has"),
        ("tf.cast(x, np.complex128)", "jax_enable_x64"),
        ("tf.keras.backend.set_floatx('float64')", "jax_enable_x64"),
        ("x + np.random.rand()", "in every call"),
        ("x.calls += 1", "in every call"),
        ("from .compat import tf1", "taken for TensorFlow 2"),
    ],
)
def test_what_may_differ_is_marked(body, advice):
    (notes,) = marks(f"{HEAD}@tf.function\ndef f(x):\n    {body}\n").values()
    assert advice in notes


def test_an_index_of_64_bits_is_not_marked():
    assert not marks(HEAD + "def f(x, i): return tf.gather(x, tf.cast(i, tf.int64) + 1) * 2")


def test_tensorflow_that_came_by_a_star():
    text = "from common import *\n@tf.function\ndef f(x): return x.numpy()"
    assert list(marks(text)) == ["from common import *"]
    assert port(text).endswith("\ndef f(x): return porting.numpy(x)")


def test_a_program_s_own_choice_of_backend():
    after = port('import os\nos.environ["KERAS_BACKEND"] = "tensorflow"\nimport keras\n')
    assert after.endswith('os.environ["KERAS_BACKEND"] = "jax"\nimport keras\n')


@pytest.mark.parametrize("name", ["""'tensorflow.keras." + x + "'""", "'''tensorflow.a\nb'''"])
def test_a_string_stays_a_string(name):
    assert port(text := f"__import__({name})") == text
