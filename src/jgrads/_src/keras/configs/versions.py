"""Tells which Keras wrote a file, where the file does not say."""

import re

from jgrads._src.keras.files.archive import Archive, Writer


def writer_of(archive: Archive) -> Writer:
    """The Keras that wrote `archive`. What the file does not state, its spellings tell."""
    writer = archive.writer
    if not writer.version:
        text = repr(archive.config)
        if "'batch_shape'" in text or "'DTypePolicy'" in text:
            writer = Writer.named(_newest_keras_3(text))
        else:
            is_first = re.search(r"'(W_regularizer|W_constraint|inner_init|beta_init)'", text)
            writer = Writer.named("1.0.4" if is_first else "2.15", writer.backend)
    if writer.version < (2,) and writer.backend is None:
        # TensorFlow ends the name of each variable in ":0", and Theano does not.
        is_tensorflow = any(a.name.endswith(":0") for a in archive.weights.everything())
        writer = writer._replace(backend="tensorflow" if is_tensorflow else "theano")
    return writer


def _newest_keras_3(text: str) -> str:
    """`to_json` names no version in Keras 3. This is the newest that writes such a config."""
    if "'input_axes'" in text:
        # Up to 3.15 a call has its default arguments written out.
        dropout = r"'noise_shape'(?:(?!'trainable').){0,1000}?'kwargs': \{'training': False"
        return "3.15" if "'mask':" in text or re.search(dropout, text) else "3.16"
    return "3.14" if "'optional'" in text else "3.12" if "'ragged'" in text else "3.8"
