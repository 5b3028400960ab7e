"""The smallest member of each family in `keras.applications`, imported and compared with Keras."""

import inspect
import math

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_tensorflow
from tests.support.peers import keras, tf

BATCH, CLASSES = 8, 10
# By module: the model, the side of its images, and what makes it smallest.
FAMILIES = {
    "mobilenet": ("MobileNet", 32, {"alpha": 0.25}),
    "convnext": ("ConvNeXtTiny", 32, {}),
    "efficientnet": ("EfficientNetB0", 32, {}),
    "mobilenet_v3": ("MobileNetV3Small", 32, {}),
    "vgg16": ("VGG16", 32, {}),
    "resnet": ("ResNet50", 32, {}),
    "xception": ("Xception", 71, {}),
    "inception_v3": ("InceptionV3", 75, {}),
    "mobilenet_v2": ("MobileNetV2", 32, {"alpha": 0.35}),
    "resnet_v2": ("ResNet50V2", 32, {}),
    "vgg19": ("VGG19", 32, {}),
    "efficientnet_v2": ("EfficientNetV2B0", 32, {}),
    # At 32 its last maps have one pixel, and one activation on a kink moves a gradient by 6%.
    "densenet": ("DenseNet121", 64, {}),
    "nasnet": ("NASNetMobile", 32, {}),
    "inception_resnet_v2": ("InceptionResNetV2", 75, {}),
}
# Each program runs once, on small images, so optimizing its machine code would not pay.
QUICKLY = {"xla_backend_optimization_level": 0}


def test_every_family_is_listed():
    models = [f for f in vars(keras.applications).values() if inspect.isfunction(f)]
    assert {f.__module__.rpartition(".")[2] for f in models} == set(FAMILIES)


def built(family, rng):
    """With Keras's own initial weights, many models' logits and gradients vanish."""
    name, side, options = FAMILIES[family]
    model = getattr(keras.applications, name)(
        input_shape=(side, side, 3),
        weights=None,
        classes=CLASSES,
        classifier_activation=None,
        **options,
    )
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0  # the two libraries draw different masks
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0  # one step then fits the statistics to the weights
        for v in layer._trainable_variables:
            noise = rng.standard_normal(v.shape, np.float32)
            if len(v.shape) > 1:
                is_depthwise = "depthwise" in f"{type(layer).__name__} {v.name}".lower()
                v.assign(noise * math.sqrt(2 / math.prod(v.shape[: -1 - is_depthwise])))
            else:
                v.assign(0.5 + 0.1 * noise)
    return model, rng.uniform(0, 255, (BATCH, side, side, 3)).astype(np.float32)


def distance(got, wanted, floor=0.0):
    return np.linalg.norm(np.asarray(got) - wanted) / (np.linalg.norm(wanted) + floor)


@pytest.mark.parametrize(
    "family", [pytest.param(k, marks=pytest.mark.sample(k == "mobilenet")) for k in FAMILIES]
)
def test_logits_gradients_and_statistics(family):
    rng = np.random.default_rng(0)
    original, images = built(family, rng)
    cotangent = rng.standard_normal((BATCH, CLASSES), np.float32)
    model = from_tensorflow(original)

    @nnx.grad(has_aux=True)
    def gradient(model, images):
        logits = model(images, training=True)
        return (logits * cotangent).sum(), logits

    def step(state, images):
        model = nnx.merge(structure, state, copy=True)
        gradients, logits = gradient(model, images)
        inferred = model(images)
        nnx.update(model, gradients)  # so that they can be found by their variables' names
        return logits, inferred, {name: v[...] for name, v in model.variables.items()}

    structure, state = nnx.split(model)
    logits, inferred, found = jax.jit(step, compiler_options=QUICKLY)(state, images)

    with tf.GradientTape() as tape:
        wanted = original(images, training=True)
    gradients = tape.gradient(wanted, original.trainable_variables, tf.constant(cotangent))
    assert np.std(wanted, axis=0).mean() > 1e-2
    assert distance(logits, wanted) < 1e-3
    assert distance(inferred, original(images)) < 1e-3

    # The bias before a batch norm has no gradient but rounding, so there is a floor. Rounding also
    # moves a few activations across a kink.
    typical = np.median([np.linalg.norm(g) for g in gradients])
    assert typical > 1e-3
    pairs = zip(original.trainable_variables, gradients, strict=True)
    errors = {v.path: distance(found[v.path], g, 0.1 * typical) for v, g in pairs}
    assert not {name: error for name, error in errors.items() if not error < 5e-2}
    for v in original.non_trainable_weights:
        assert distance(found[v.path], v.numpy(), 1e-3) < 1e-3, v.path
