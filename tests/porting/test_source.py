"""What the ported text looks like: imports, scopes, layout and marks."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from jgrads._src.porting.rewriting import ported
from tests.porting.support import marks, port, run

TF = "import tensorflow as tf\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import tensorflow", "import jgrads as tensorflow"),
        ("import tensorflow.compat.v2 as T  # new", "import jgrads as T  # new"),
        ("import os, tensorflow as tf, re", "import os, re\nimport jgrads as tf"),
        ("import tensorflow.math as m", "import jgrads.math as m"),
        ("from tensorflow import (nn,\n  exp as e)", "from jgrads import (nn,\n  exp as e)"),
        ("from tensorflow.compat import v2", "import jgrads as v2"),
        ("from tensorflow.compat.v1 import log", "from jgrads.math import log"),
        ("if True: import tensorflow as tf; a = 1", "if True: import jgrads as tf; a = 1"),
        ("import tensorflowish, os.path as tensorflow", None),
        ("from . import tensorflow_utils\nx.numpy()", None),
        ("x = 'import tensorflow'  # tf.function", None),
        (
            "def f(x):\n  return x.shape.ndims",
            "import jgrads as tf\ndef f(x):\n  return tf.TensorShape(x.shape).ndims",
        ),
        (
            "from tensorflow import function\n@function\ndef f(): pass",
            "def f(): pass",
        ),
        (
            "import jgrads as tf\ny = tf.compat.v1.log(x), tf.flax, tf.accelerate",
            "import jgrads as tf\ny = tf.math.log(x), tf.flax, tf.accelerate",
        ),
        (
            "import tensorflow.compat.v1\ny = tensorflow.compat.v1.log(x)",
            "import jgrads as tensorflow\ny = tensorflow.math.log(x)",
        ),
        (
            '"""Doc."""\nfrom __future__ import annotations\nfrom tensorflow.keras import layers',
            '"""Doc."""\nfrom __future__ import annotations\nfrom jgrads import porting\n'
            "porting.keras_on_jax()\nfrom keras import layers",
        ),
    ],
)
def test_imports(before, after):
    assert port(before + "\n") == (after or before) + "\n"


@pytest.mark.parametrize(
    "body",
    [
        "def f(tf): return tf.Variable",
        "def f():\n  tf = counts()\n  return tf.Variable",
        "def f():\n  def g(): return tf.Variable\n  for tf in x: pass",
        "y = [tf.Variable for tf in x], lambda tf: tf.Variable",
        "def f():\n  with a as (b, tf): tf.Variable",
        "def f():\n  import transforms as tf\n  tf.Variable",
        "tf = counts()\ntf.Variable",
        "y = x.tf.Variable, f(tf=1)",
        "import numpy as np, util\nnp.shape(x), util.shape.check(x)",
        "def f(x, abs): return abs(x)",
        "def f(x):\n  s = x.shape\n  a, b = s[1:]\n  return tf.zeros(s, x.dtype), len(s), s[0]",
        "def f(x, y): return x.shape == y.shape, x.shape == (1,), x.dtype == y.dtype, x.dtype.name",
    ],
)
def test_what_is_left_as_it_is(body):
    assert port(TF + body) == "import jgrads as tf\n" + body


@pytest.mark.parametrize(
    "body",
    [
        "def f(tf=tf.log): pass",
        "class A:\n  tf = 1\n  def f(self): return tf.log",
        "y = [tf for tf in tf.log]",
        "def f():\n  global tf\n  return tf.log",
        "def f():\n  t = tf\n  return t.log",
        "tf = tf.compat.v1\ntf.log",
        "try:\n  import tensorflow.compat.v1 as t\nexcept ImportError:\n  t = None\nt.log",
    ],
)
def test_a_name_is_followed_through_scopes(body):
    text = "import tensorflow.compat.v1 as tf\ntf.exp\n" + body
    assert ".math.log" in port(text) and not marks(text)


def test_added_names_do_not_clash():
    program = """
        from tensorflow.compat.v1 import to_float, where
        porting, tf = "mine", "mine too"
        def f(x, jgrads=None):
            return to_float(x).numpy(), where(x, x, x), porting, tf
    """
    assert run(port(program))["f"]([True])[::2] == ([1.0], "mine")


def test_comments_and_layout_stay():
    before = """\
# Licence
import tensorflow.compat.v1 as tf

# above
@tf.function  # beside
# below
def f( x ):
\ty = tf.reduce_sum(  # first
\t    x ,  # second
\t    keep_dims = True,  # third
\t)
\treturn (tf.to_float(
\t    y,  # fourth
\t)  # fifth
\t    .numpy())
"""
    after = port(before)
    comments = [line.partition("#")[2] for line in before.splitlines() if "#" in line]
    assert [line.partition("#")[2] for line in after.splitlines() if "#" in line] == comments
    assert "def f( x ):\n\ty = tf.reduce_sum(  # first\n\t    x ,  # second\n" in after
    assert "\t    keepdims = True,  # third\n" in after
    assert run(after)["f"]([1, 2]).tolist() == [3.0]


@pytest.mark.parametrize(
    "body",
    [
        "return(x).numpy(), not(x).shape.rank, [n for n in(x).shape + [1]]",
        "with(x).numpy() as a: assert(x).numpy()",
        "return[1]*tf.exp(x), tf.to_float(a for a in x), tf.shape(x, n := 'a')",
        "return (x.  # one\n numpy( # two\n ))",
        "tf.zeros_like(x,  # one\n optimize=True,  # two\n name='a')",
        "tf.name_scope(\n x,  # one\n 'a',  # two\n [x])",
        "tf.function(  # one\n f,  # two\n jit_compile=True)",
        "from tensorflow.compat.v1 import (log,  # one\n exp,  # two\n )",
    ],
)
def test_odd_layouts_stay_valid_and_keep_their_comments(body):
    after = port(f"import tensorflow.compat.v1 as tf\ndef f(x, y=tf.exp):\n  {body}\n")
    compile(after, "ported", "exec")
    assert sorted(re.findall("# (one|two)", after)) == re.findall("# (one|two)", body)


def test_a_constant_fits_in_an_f_string():
    assert run(port(TF + """y = f"{tf.__version__}" + f'{tf.__version__}'"""))["y"] == "2.22.0" * 2


@pytest.mark.parametrize(
    ("encoding", "head", "newline"),
    [
        ("utf-8", "", "\r\n"),
        ("utf-8-sig", "", "\n"),
        ("utf-8-sig", "", "\r\n"),
        ("latin-1", "# coding: latin-1\n", "\n"),
        ("cp1252", "#!/usr/bin/env python\n# -*- coding: cp1252 -*-\n", "\r\n"),
    ],
)
def test_a_file_keeps_its_encoding_and_line_ends(encoding, head, newline):
    text = TF + "def f(x):\n    é = 'é'  # ü\n    return tf.Variable(x.numpy())\n"

    def saved(text):
        return (head + text).replace("\n", newline).encode(encoding)

    assert ported(saved(text)) == saved(port(text))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("tf.Variable(x)", "nnx.Param"),
        ("with tf.GradientTape() as tape: pass", "jax.grad"),
        ("tf.random.normal([2])", "stateless"),
        ("tf.nn.dropout(x, 0.5)", "key="),
        ("tf.data.Dataset.range(3)", "Grain"),
        ("tf.compat.v1.nn.dropout(x, 0.9)", "keep_prob"),
        ("tf.compat.v1.image.resize_image_with_pad(x, 2, 2)", "resize_v1"),
        ("class Model(tf.Module): pass", "lists no variables"),
        ("tf.summary.histogram('x', x)", "no longer written"),
        ("tf.experimental.numpy.maximum(x, 0)", "ties and kinks"),
        ("tf.distribute.get_strategy()", "one replica"),
        ("tf.compat.v1.gather(*x)", "other arguments"),
        ("map(tf.compat.v1.to_float, x)", "other arguments"),
        ("tf.compat.v1.nn.embedding_lookup(x, x)", "mod"),
        ("tf.compat.v1.disable_v2_behavior()", "`==`"),
        ("g(tf.compat.v1)", "version 2"),
        ("tf.log(x)", "TensorFlow 1"),
        ("tf.reduce_sum(x, keep_dims=True)", "keep_dims"),
        ("tf.cast(x, tf.float64)", "jax_enable_x64"),
        ("tf.cast(x, 'float64')", "jax_enable_x64"),
        ("isinstance(x, tf.Variable)", "nnx.Param"),
        ("hasattr(x, 'numpy')", "is_tensor"),
        ("hasattr(tf, 'function')", "jgrads"),
        ("x.get_concrete_function()", "lower"),
        ("tf.function(g, input_signature=x)", "input_signature"),
        ("tf.keras.layers.AbstractRNNCell", "Keras 3"),
        ("tf.python.ops.gen_math_ops.mod(x, x)", "private"),
        ("import tensorflow_probability as tfp", "needs TensorFlow"),
        ("import tensorflow_hub as hub; hub.load(x.dtype)", "needs TensorFlow"),
        ("from .backend import tf", "taken for TensorFlow 2"),
        ("from tensorflow import function; g(function)", "jax.jit"),
        ("__import__('tensorflow')", "by name"),
    ],
)
def test_what_needs_a_person_is_marked(line, advice):
    (notes,) = marks(f"{TF}def f(x):\n    {line}\n").values()
    assert advice in notes


@pytest.mark.parametrize("module", ["tf", "tf.compat.v1"])
@pytest.mark.parametrize("loop", ["foldl", "foldr", "map_fn", "scan", "while_loop"])
def test_a_loop_that_may_stop_the_gradient_is_marked(module, loop):
    f = f"{module}.{loop}"
    stopping = [
        f"{f}(g, x, y, back_prop=False)",
        f"{f}(g, x, y, back_prop=training)",
        f"{f}(g, x, y, {'None, ' * (loop == 'while_loop')}10, False)",
        f"{f}(g, x, y, **options)",
        f"functools.partial({f}, back_prop=False)",
    ]
    passing = [line.replace("False", "True") for line in stopping if "False" in line]
    passing += [f"{f}(g, x, y)", f"{f}(g, x, y, back_prop=True, **options)"]
    for line in stopping + passing:
        found = marks(f"import functools\n{TF}def f(g, x, y, training, options):\n    {line}\n")
        assert ("`back_prop`" in "".join(found.values())) == (line in stopping), line


def test_only_control_flow_on_traced_data_is_marked():
    program = """
        import tensorflow as tf

        def helper(x):
            while tf.norm(x) > 1: x /= 2

        def eager(x):
            if tf.reduce_any(x): pass

        @tf.function
        def f(x, steps: int, mode="mean", mask=None):
            total = tf.reduce_sum(x)
            if mask is None or mode == "sum" or steps > 2: pass
            elif total > 0: pass
            if x.shape[0] > 1 and tf.rank(x) == 2 and tf.equal(tf.shape(x)[0], 1): pass
            if x > 0: pass
            for i in tf.range(tf.argmax(x)): pass
            for i in tf.range(steps): helper(x)
    """
    assert list(marks(program)) == [
        "while tf.norm(x) > 1: x /= 2",
        "elif total > 0: pass",
        "if x > 0: pass",
        "for i in tf.range(tf.argmax(x)): pass",
    ]


NEEDS_PEOPLE = """
    import abc
    from typing import Optional, Union

    import tensorflow as tf
    from tensorflow import estimator
    from tensorflow.python.eager import *
    from tensorflow.python.framework.function import Defun

    Value = Union[tf.Tensor, tf.RaggedTensor, None]
    SCALE = tf.Variable(2.0) * 3
    ROOT = tf.sqrt(SCALE).numpy(), SCALE.shape.as_list()
    SPEC = tf.TensorSpec([None], tf.string)
    BUILD = tf.__compiler_version__, tf.__internal__.tracking.Trackable.__name__
    tf.random.set_seed(0)
    for gpu in tf.config.list_physical_devices("GPU"):
        raise AssertionError

    class Model(tf.train.Checkpoint, metaclass=abc.ABCMeta):
        @tf.RegisterGradient("Model")
        def __call__(self, x: Optional[tf.Variable], mode=estimator.ModeKeys.TRAIN): pass

    @Defun(tf.float32)
    def exported(): pass

    def noisy(x): return x + tf.random.normal([2])
    def scaled(x): return x * SCALE
    def is_training(mode): return mode == estimator.ModeKeys.TRAIN
    def plain(x):
        x = tf.convert_to_tensor(x)
        assert not isinstance(x, (tf.Variable, tf.SparseTensor)) and x.dtype != tf.string
        return tf.square(x)
"""


def test_a_module_that_needs_a_person_imports_and_raises_only_there():
    with pytest.warns(RuntimeWarning, match="was not ported"):
        module = run(port(NEEDS_PEOPLE))
    assert module["plain"](3.0) == 9
    for name in ("Model", "exported", "noisy", "scaled", "is_training"):
        with pytest.raises(NotImplementedError, match="PORT comment"):
            module[name]("train")


def test_a_script_stops_where_it_needs_a_person():
    with warnings.catch_warnings(action="error"), pytest.raises(NotImplementedError):
        run(port(TF + "tf.random.set_seed(0)"), "__main__")


def test_keras_2_spellings():
    program = """
        import tensorflow as tf
        class Mean(tf.keras.metrics.Metric):
            def build(self, input_shape):
                self.add_weight("total", input_shape[1:].as_list(), "int32", tf.ones_initializer())
                return tf.losses.Reduction.AUTO, tf.keras.losses.MSE
            def reset_states(self): pass
    """
    after = port(program)
    assert 'name="total", shape=tf.TensorShape(input_shape)[1:].as_list(), ' in after
    assert "initializer=keras.initializers.Ones()" in after
    assert '"sum_over_batch_size", keras.losses.mean_squared_error' in after
    assert list(marks(program)) == ["def reset_states(self): pass"]


def test_the_example_of_the_guide():
    guide = (Path(__file__).parents[2] / "docs" / "porting.md").read_text(encoding="utf-8")
    lines = re.findall(r"```diff\n(.*?)```", guide, re.S)[0].splitlines()
    before, after = ("".join(f"{x[1:]}\n" for x in lines if x[:1] != sign) for sign in "+-")
    assert port(before) == after
    x, valid = np.float32([[1, 2], [3, 5]]), np.array([False, True])
    assert run(after)["masked_mean"](x, valid).tolist() == [[3, 5]]
