"""Models of every kind, as a user might store them.

`released/<release>/` holds what each release stored, and its public names. To add one, run this
file with that release installed: `python tests/project/stored.py tests/project/released/<version>`.
Further arguments choose among `KINDS`. Once a kind has been released, its model must not change, so
a new layer needs a new kind.
"""

import pickle
import shutil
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


def step(model):
    """An update of the parameters, which a stored constraint must still follow."""
    nnx.update(model, jax.tree.map(lambda v: v + 1, nnx.state(model, nnx.Param)))


def build_more():
    """The layers that came with 0.2.0. Many have other settings than the defaults."""
    rngs = nnx.Rngs(0)
    dense = layers.Dense(3, 2, "keras2_hard_sigmoid", rngs=rngs)
    dense.kernel.set_metadata(regularizer=layers.L1L2(0.1, 0.2))
    dense.constrain(kernel=layers.MinMaxNorm(0, 0.5))
    return nnx.Dict(
        sequences=nnx.Dict(
            conv=layers.Conv1D(3, 2, 2, padding="causal", rngs=rngs),
            depthwise=layers.DepthwiseConv1D(3, 2, depth_multiplier=2, rngs=rngs),
            separable=layers.SeparableConv1D(3, 2, 2, strides=2, rngs=rngs),
            transpose=layers.Conv1DTranspose(3, 2, 3, 2, rngs=rngs),
            einsum=layers.EinsumDense("abc,dc->abd", (2, 3), (2,), rngs=rngs),
            simple=layers.SimpleRNN(3, 2, stateful=True, batch_size=2, rngs=rngs),
            lstm=layers.LSTM(3, 2, return_sequences=True, dropout=0.25, rngs=rngs),
            both=layers.Bidirectional(
                layers.GRU(3, 2, rngs=rngs),
                layers.GRU(3, 2, reset_after=False, go_backwards=True, rngs=rngs),
                "sum",
            ),
            layer_norm=layers.LayerNormalization(3, epsilon=0.1, rngs=rngs),
            group_norm=layers.GroupNormalization(3, 3, rngs=rngs),
            rms_norm=layers.RMSNormalization(3, epsilon=0.1, rngs=rngs),
            normalization=layers.Normalization(3, invert=True, rngs=rngs),
            prelu=layers.PReLU((1, 3), rngs=rngs),
            scale=layers.LayerScale(3, rngs=rngs),
            constrained=dense,
            frozen=layers.freeze(layers.BatchNormalization(3, rngs=rngs)),
            activity=layers.ActivityRegularization(0.1, 0.2, per_sample=False),
            added=layers.AddLoss(),
            noise=layers.GaussianNoise(0.1, rngs=rngs),
            gaussian=layers.GaussianDropout(0.2, rngs=rngs),
            alpha=layers.AlphaDropout(0.2, rngs=rngs),
            depth=layers.StochasticDepth(0.2, rngs=rngs),
        ),
        images=nnx.Dict(
            lstm=layers.ConvLSTM1D(3, 1, 2, rngs=rngs),
            crop=layers.RandomCrop(2, 3, rngs=rngs),
            flip=layers.RandomFlip("vertical", rngs=rngs),
            rotation=layers.RandomRotation(0.1, "nearest", rngs=rngs),
            zoom=layers.RandomZoom(0.2, 0.1, rngs=rngs),
            translation=layers.RandomTranslation(0.2, 0.1, "wrap", rngs=rngs),
            brightness=layers.RandomBrightness(0.1, (-2, 2), rngs=rngs),
            contrast=layers.RandomContrast(0.2, (-2, 2), rngs=rngs),
        ),
        volumes=nnx.Dict(
            lstm=layers.ConvLSTM2D(3, 1, (1, 2), rngs=rngs),
            transpose=layers.Conv3DTranspose(3, 1, (1, 2, 1), rngs=rngs),
        ),
        lstm3d=layers.ConvLSTM3D(3, 1, (1, 2, 1), rngs=rngs),
        embedding=layers.Embedding(4, 2, rngs=rngs),
        heads=layers.MultiHeadAttention(3, 2, 2, num_key_value_heads=1, use_gate=True, rngs=rngs),
        attention=layers.Attention(True, "concat", rngs=rngs),
        additive=layers.AdditiveAttention(3, rngs=rngs),
        hue=layers.InferenceOnly("RandomHue"),
    )


@nnx.jit
def more_outputs(model):
    """Each layer's output in training. The noise shows the state of the stored streams."""
    step(model["sequences"]["constrained"])
    rows = IMAGES[:, 0]
    inputs = {"sequences": rows, "images": IMAGES, "volumes": IMAGES[None]}
    results = {f"{k}/{name}": f(x) for k, x in inputs.items() for name, f in model[k].items()}
    return results | {
        "lstm3d": model["lstm3d"](IMAGES[None, :, None]),
        "embedding": model["embedding"](INPUTS["bag"]),
        "heads": model["heads"](rows, IMAGES[:, 1]),
        "attention": model["attention"]([rows, IMAGES[:, 1]]),
        "additive": model["additive"]([rows, IMAGES[:, 1]]),
        "hue": model["hue"](IMAGES, training=False),
        "losses": layers.regularization_loss(model),
    }


def build_from_keras():
    """It has two inputs, a nested model, a mask, slices, a supplied layer and a name in use."""
    import keras

    stack = [
        keras.layers.Conv2D(2, 2, name="conv", trainable=False),
        keras.layers.BatchNormalization(momentum=0.5, name="norm"),
        keras.layers.GlobalMaxPooling2D(name="pool"),
    ]
    base = keras.Sequential([keras.Input(IMAGES.shape[1:]), *stack], name="base")
    images = keras.Input(IMAGES.shape[1:], name="images")
    ids = keras.Input((3,), dtype="int32", name="ids")
    words = keras.layers.Embedding(4, 2, mask_zero=True, name="words")(ids)
    x = base(images)[..., ::-1] * 0.5 + keras.layers.GRU(2, name="train")(words)
    x = keras.layers.Dropout(0.25, name="drop")(keras.layers.Lambda(lambda x: x, name="own")(x))
    options = {"kernel_regularizer": "l2", "kernel_constraint": keras.constraints.MaxNorm(0.5)}
    x = keras.layers.Dense(3, name="head", **options)(x)
    original = keras.Model({"images": images, "ids": ids}, {"logits": x}, name="whole")
    return layers.from_keras(original, layers={"own": nn.tanh})


@nnx.jit
def keras_outputs(model):
    inputs = {"images": IMAGES, "ids": INPUTS["bag"]}
    step(model.head)
    return {
        "training": model(inputs, training=True)["logits"],
        "inference": model(inputs)["logits"],
        "part": model.cut("own")(inputs),
        "losses": layers.regularization_loss(model),
    }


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


def build_constrained():
    """An imported model with a constraint, and a lookup table of 64-bit integers."""
    import keras

    stack = [
        keras.Input((3,), dtype="int64"),
        keras.layers.IntegerLookup(vocabulary=[3, 1]),
        keras.layers.Embedding(3, 2, embeddings_constraint="unit_norm"),
    ]
    return layers.from_tensorflow(keras.Sequential(stack))


@nnx.jit
def constrained_outputs(model):
    before = model(INPUTS["bag"])
    step(model)
    return {"before": before, "after": model(INPUTS["bag"])}


def file_outputs(model):
    return {mode: results["out"] for mode, results in imported_outputs(model).items()}


KINDS = {
    "": (build, outputs),
    "imported-": (build_imported, imported_outputs),
    "shuffled-": (lambda: layers.from_tensorflow(shuffled((3, 1, 0, 2))), shuffled_outputs),
    "file-": (build_from_file, file_outputs),
    "constrained-": (build_constrained, constrained_outputs),
    "more-": (build_more, more_outputs),
    "keras-": (build_from_keras, keras_outputs),
}
"""By the start of their files' names: how to make a model, and how to run it."""


def write(folder, prefix):
    (make, run), rng = KINDS[prefix], np.random.default_rng(0)
    model = make()
    weights = nnx.state(model, nnx.Not((nnx.RngState, nnx.PathContains("weights_checksums"))))
    nnx.update(model, jax.tree.map(lambda v: jax.device_put(rng.random(v.shape, v.dtype)), weights))
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / f"{prefix}outputs.npz", **run(nnx.clone(model)))
    (folder / f"{prefix}model.pickle").write_bytes(pickle.dumps(model))
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / f"{prefix}checkpoint", nnx.state(model))
    # Orbax's marker holds the folder's absolute path, which does not belong in the repository.
    for marker in folder.glob(f"{prefix}checkpoint/commit_success.txt"):
        marker.write_text(marker.read_text("utf-8").replace(f"{folder}/", ""), "utf-8")


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    for prefix in sys.argv[2:] or KINDS:
        write(release, prefix)
    shutil.copy(Path(__file__).parents[1] / "public_api.txt", release / "surface.txt")
