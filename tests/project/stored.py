"""A model of every layer, and an imported model, as a user might store them.

`released/<commit>/` holds what each release stored. To add one, run this file with that release
installed, `python tests/project/stored.py tests/project/released/<commit>`, and copy its
`tests/public_api.txt` there as `surface.txt`. Further arguments choose among `KINDS`.
What is not released yet has no files here: the tests write them with today's code, and read them.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx

from jgrads import flax as layers
from jgrads import math, nn, raw_ops

IMAGES = np.linspace(-1, 1, 96, dtype=np.float32).reshape(2, 4, 4, 3)
INPUTS = {"conv3d": IMAGES[None], "bag": np.int32([[1, 0, 3], [2, 2, 0]])}


def build():
    """Some activations are functions, which a pickle names by their modules."""
    rngs = nnx.Rngs(0)
    return nnx.Dict(
        dense=layers.Dense(3, 2, nn.gelu, rngs=rngs),
        conv2d=layers.Conv2D(3, 2, (2, 3), activation=raw_ops.Relu6, rngs=rngs),
        conv3d=layers.Conv3D(3, 2, (1, 2, 3), activation=math.softmax, rngs=rngs),
        depthwise=layers.DepthwiseConv2D(3, 2, depth_multiplier=2, activation="silu", rngs=rngs),
        separable=layers.SeparableConv2D(3, 2, 2, activation=nn.tanh, rngs=rngs),
        transpose=layers.Conv2DTranspose(3, 2, (2, 3), 2, name="up", rngs=rngs),
        norm=layers.BatchNormalization(3, momentum=0.5, rngs=rngs),
        bag=layers.EmbeddingBag(4, 2, mask_zero=True, rngs=rngs),
    )


@nnx.jit
def outputs(model):
    """Each layer's output in training, and then the batch norm's in inference."""
    results = {name: layer(INPUTS.get(name, IMAGES)) for name, layer in model.items()}
    return results | {"inference": model["norm"](IMAGES, training=False)}


def build_imported():
    """Its program has fused nodes, a custom gradient, a loop and tensor lists."""
    import keras

    stack = [
        keras.Input(IMAGES.shape[1:]),
        keras.layers.Conv2D(2, 2, dilation_rate=2, name="conv"),
        keras.layers.BatchNormalization(momentum=0.5),
        keras.layers.Activation("silu"),
        keras.layers.Reshape((4, 2)),
        keras.layers.GRU(3),
    ]
    return layers.from_tensorflow(keras.Sequential(stack))


@nnx.jit
def imported_outputs(model):
    return {"training": model(IMAGES, training=True), "inference": model(IMAGES, training=False)}


def build_from_file():
    """A SavedModel of Keras 2, with both modes, a random op and a norm of the batch's moments."""
    import tf_keras as keras

    stack = [
        keras.Input(IMAGES.shape[1:], name="images"),
        keras.layers.Reshape((4, 12)),
        keras.layers.Dense(3, "gelu", name="hidden"),
        keras.layers.BatchNormalization(momentum=0.5, name="norm"),
        keras.layers.GaussianNoise(1e-9),
        keras.layers.SimpleRNN(2, name="out"),
    ]
    keras.backend.clear_session()
    with tempfile.TemporaryDirectory() as folder:
        keras.Sequential(stack).save(folder)
        model = layers.from_tensorflow(folder)
    model._source.origin = ("saved", ("serve",))  # in place of the temporary folder's path
    return model


def shuffled(order):
    """The layers are made in `order`. Two are alike, and the shapes tell the others apart."""
    import keras

    sizes = 3, 3, 4, 2
    made = {i: keras.layers.Dense(sizes[i], "tanh", kernel_regularizer="l2") for i in order}
    return keras.Sequential([keras.Input(IMAGES.shape[1:]), *(made[i] for i in range(4))])


@nnx.jit
def shuffled_outputs(model):
    return {"outputs": model(IMAGES), "losses": sum(model.losses)}


def file_outputs(model):
    return {mode: results["out"] for mode, results in imported_outputs(model).items()}


KINDS = {
    "": (build, outputs),
    "imported-": (build_imported, imported_outputs),
    "shuffled-": (lambda: layers.from_tensorflow(shuffled((3, 1, 0, 2))), shuffled_outputs),
    "file-": (build_from_file, file_outputs),
}
"""By the start of their files' names: how to make a model, and how to run it."""


def write(folder, prefix):
    (make, run), rng = KINDS[prefix], np.random.default_rng(0)
    model = make()
    weights = nnx.state(model, nnx.Not(nnx.RngState))
    nnx.update(model, jax.tree.map(lambda v: jax.device_put(rng.random(v.shape, v.dtype)), weights))
    folder.mkdir(exist_ok=True)
    np.savez(folder / f"{prefix}outputs.npz", **run(nnx.clone(model)))
    (folder / f"{prefix}model.pickle").write_bytes(pickle.dumps(model))
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / f"{prefix}checkpoint", nnx.state(model))
    # Orbax's marker holds the folder's absolute path, which does not belong in the repository.
    for marker in folder.glob(f"{prefix}checkpoint/commit_success.txt"):
        marker.write_text(marker.read_text("utf-8").replace(f"{folder}/", ""), "utf-8")


if __name__ == "__main__":
    for prefix in sys.argv[2:] or KINDS:
        write(Path(sys.argv[1]).resolve(), prefix)
