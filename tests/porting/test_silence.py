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
    [
        "C = 0\nfor batch in tf.data.Dataset.range(3): C += 1",
        "if tf.io.gfile.exists('a'):\n  C = 1\nelse:\n  C = 2",
        "if os.sep == '': C = 1\nelif not tf.io.gfile.exists('a'): from math import pi as C",
        "if tf.io.gfile.exists('a') and os.sep:\n  def C(): pass",
        "C = []\nwith tf.io.gfile.GFile('a') as f:\n  for word in f:\n    C.append(word)",
        "C = {}\nfor i in range(3):\n  if tf.io.gfile.exists(str(i)):\n    break\n  C[i] = 1",
        "C, v = 0, 0\nv = tf.Variable(2)\nwhile C < v: C += 1",
        "B, C = tf.compat.v1.train.batch([1, 2], 2)",
        "B = []\nB.extend(list(tf.data.Dataset.range(3)))\nA = B\nC = len(A)",
        "B = [1.0]\nif tf.io.gfile.exists('a'): B = [2.0]\nC = tf.constant(B) * 2",
        "def load(): return [w for w in tf.io.gfile.GFile('a')]\ndef g(): return load()\nC = g()",
        "def is_there(): return tf.io.gfile.exists('a')\nC = 1\nif is_there(): C = 2",
        "C = {}\ndef note(k): C[k] = 1\nfor path in tf.io.gfile.glob('*'): note(path)",
        "C = []\ndef fill(c): c.append(1)\nif tf.io.gfile.exists('a'): fill(C)",
        "import re, tensorflow_hub as hub\ndef major(): return re.match('2', hub.__version__)\n"
        "C = major()",
        "import tensorflow_hub as hub\nC = hub.__version__",
        "class A:\n  n = 1\n  if tf.io.gfile.exists('a'): n = 2\nC = A.n",
    ],
)
def test_what_a_skipped_statement_would_change_becomes_a_stand_in(body):
    text = f"{HEAD}KEPT = [3]\n{body}\nLAST = len(KEPT)"
    assert any("skips this" in notes for notes in marks(text).values())
    with pytest.warns(RuntimeWarning, match="was not ported"):
        module = run(port(text))
    assert module["LAST"] == 1
    for use in (bool, np.asarray, lambda x: x * 2):
        with pytest.raises(NotImplementedError, match="PORT comment"):
            use(module["C"])
    with pytest.raises(NotImplementedError, match="PORT comment"):
        run(port(text), "__main__")


def test_a_branch_that_meets_no_stand_in_is_taken():
    body = "if os.sep: C = 1\nelif tf.io.gfile.exists('a'): C = 2\nD = C + 1"
    assert run(port(HEAD + body))["D"] == 2


def test_a_class_does_not_skip_a_change_to_its_module():
    with pytest.raises(NotImplementedError, match="PORT comment"):
        run(port(HEAD + "C = []\nclass A:\n  if tf.io.gfile.exists('a'): C.append(1)"))


def test_a_module_of_tensorflow_lists_no_variables():
    module = run(port(HEAD + "class A(tf.Module): pass"))["A"]()
    with pytest.raises(NotImplementedError, match="variables` was not ported"):
        len(module.trainable_variables)


def test_what_only_holds_a_stand_in_or_lists_devices_is_computed():
    body = "gpus = tf.config.list_physical_devices('GPU')\n"
    body += "C = len(gpus), len({d: 0 for d in (tf.float32, tf.string)}), len([tf.string])"
    assert run(port(HEAD + body))["C"] == (0, 2, 1)


def test_a_long_script_that_uses_each_value_twice():
    body = "tf.Variable\nx = 1.0\n" + "x = x + tf.sin(x)\n" * 250 + "n = int(x)"
    assert list(marks(HEAD + body)) == ["unported.Variable"]


def test_a_long_chain_of_values_and_a_long_sum():
    steps = "".join(f"  x{i + 1} = x{i} * x{i}\n" for i in range(400))
    last = "if x400: return x400 * [1.0]" + " + 1" * 600
    text = f"{HEAD}@tf.function\ndef f(x):\n  x0 = tf.sin(x)\n{steps}  {last}"
    assert list(marks(text)) == [last.replace("x400 * [1.0]", "tf.multiply(x400, [1.0])")]


@pytest.mark.parametrize(
    "body",
    [
        "def g(x):\n  x += 1\ndef h(x): g(x)\n@tf.function\ndef f(x): h(x=x[0])\n"
        "f(a := np.ones((1, 2)))\nC = a.tolist()",
        "C = [isinstance(x, (str, tf.Tensor)) for x in (tf.shape([1]), tf.ones(1), np.ones(1))]",
        "def f():\n  with tf.device('/cpu:0'): return 1\nC = f()",
        "class Size: value = 3\nclass Box: shape = [Size()]\nC = Box().shape[0].value",
        "from tensorflow.python import tf2\nC = tf2.enabled() and tf.__git_version__ > 'v2'",
        "class HTTPModel2D(tf.Module):\n  @tf.Module.with_name_scope\n  def f(self):\n"
        "    with self.name_scope: return self.name\nC = HTTPModel2D().f(), HTTPModel2D('b').f()",
        "from tensorflow.python.util import deprecation\n"
        "@deprecation.deprecated(None, 'Use g.')\ndef f(): return 1\nC = f()",
        "C = isinstance(lambda: 1, type(tf.function(lambda: None)))",
        "C = bool(tf.summary.should_record_summaries())",
        "from tensorflow.python.eager import monitoring\n"
        "g = monitoring.Counter('/ported/uses', 'Uses.', 'kind')\n"
        "C = bool(g), g.get_cell('a').increase_by(1)",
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


def test_keras_that_came_from_another_module():
    text = "from {} import keras\nlayers = keras.layers\nKINDS = [layers.ThresholdedReLU]\n"
    assert port(text.format(".compat")).endswith("[unported.keras.layers.ThresholdedReLU]\n")
    assert port(own := text.format("ranking.python")) == own


@pytest.mark.filterwarnings("ignore:Keras runs on")
def test_a_library_that_refuses_keras_3_only_warns():
    body = "read = getattr(tf.keras, 'version', None)\n"
    body += "if read and read().startswith('3.'): raise ImportError('Keras 2 only')\n"
    body += "if os.sep: raise ImportError('another cause')"
    assert any("now warns" in notes for notes in marks(HEAD + body).values())
    with pytest.warns(RuntimeWarning, match="2 only"), pytest.raises(ImportError, match="another"):
        run(port(HEAD + body))


def test_a_program_s_own_choice_of_backend():
    after = port('import os\nos.environ["KERAS_BACKEND"] = "tensorflow"\nimport keras\n')
    assert after.endswith('os.environ["KERAS_BACKEND"] = "jax"\nimport keras\n')


@pytest.mark.parametrize("name", ["""'tensorflow.keras." + x + "'""", "'''tensorflow.a\nb'''"])
def test_a_string_stays_a_string(name):
    assert port(text := f"__import__({name})") == text
