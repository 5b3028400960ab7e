"""TensorFlow and Keras, or stand-ins where they are not installed, as on most machines with a GPU.

A test is skipped at the point where it calls a stand-in. A module that only compares with them may
import them plainly, and `conftest.py` then skips it whole.
"""

import pytest


class _Absent:
    """Any attribute of it is absent too, so a record may name `tf.stack` without calling it."""

    def __init__(self, name):
        self.__name__ = name

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _Absent(name)

    def __call__(self, *_args, **_keywords):
        pytest.skip("needs TensorFlow and Keras", allow_module_level=True)

    __mro_entries__ = __call__


try:
    import keras
    import tensorflow
except ImportError:
    keras, tensorflow = _Absent("keras"), _Absent("tensorflow")

tf = tensorflow
HAS_TENSORFLOW = not isinstance(tf, _Absent)
