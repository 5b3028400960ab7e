"""Writes Keras's files by hand, so that tests need no Keras and can use its old spellings."""

import io
import json
import zipfile

import h5py
import numpy as np


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.5, shape).astype(np.float32)


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, "trainable": True, **config}}


def sequential(*layers, name="sequential"):
    return {"class_name": "Sequential", "config": {"name": name, "layers": list(layers)}}


def called(entry, *sources, **keywords):
    """A layer of a functional model, as Keras 2 writes one that is called once."""
    node = [[source, 0, 0, keywords] for source in sources]
    node = node[0] if entry["class_name"] == "TFOpLambda" else node
    return entry | {"name": entry["config"]["name"], "inbound_nodes": [node] if sources else []}


def functional(*layers, name="model"):
    """It leads from the first layer to the last."""
    start, end = ([[one["name"], 0, 0]] for one in (layers[0], layers[-1]))
    config = {"name": name, "layers": list(layers), "input_layers": start, "output_layers": end}
    return {"class_name": "Model", "config": config}


def write_h5(path, config, weights, version="2.15.0", backend="tensorflow"):
    """`weights` has each layer's arrays by their names. With no `config`, only they are written."""
    with h5py.File(path, "w") as file:
        if version:
            file.attrs.update(keras_version=version, backend=backend)
        top = file
        if config is not None:
            file.attrs["model_config"] = json.dumps(config)
            top = file.create_group("model_weights")
        top.attrs["layer_names"] = np.array([name.encode() for name in weights])
        for name, arrays in weights.items():
            group = top.create_group(name)
            group.attrs["weight_names"] = np.array([key.encode() for key in arrays])
            group.update(arrays)
    return path


def write_zip(path, config, arrays, version="3.10.0", compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.update(arrays)
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": version}))
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("model.weights.h5", content.getvalue())
    return path


def kernel_and_bias(name, *shape, seed=0):
    return {f"{name}/kernel:0": normal(*shape, seed=seed), f"{name}/bias:0": normal(shape[-1])}


def classifier(path):
    """A small CNN with a nested base, for images of (8, 8, 1) and 3 classes."""
    base = sequential(
        layer("Conv2D", "conv", filters=4, kernel_size=[3, 3], batch_input_shape=[None, 8, 8, 1]),
        layer("BatchNormalization", "norm", axis=[3], momentum=0.5),
        layer("ReLU", "relu"),
        layer("GlobalAveragePooling2D", "pool"),
        name="base",
    )
    config = sequential(
        base,
        layer("Dense", "hidden", units=5, activation="tanh"),
        layer("Dropout", "dropout", rate=0.5),
        layer("Dense", "head", units=3),
    )
    names = ("gamma", "beta", "moving_mean", "moving_variance")
    norm = {f"norm/{name}:0": 1 + abs(normal(4, seed=n)) for n, name in enumerate(names)}
    weights = {
        "base": kernel_and_bias("conv", 3, 3, 1, 4) | norm,
        "hidden": kernel_and_bias("hidden", 4, 5),
        "head": kernel_and_bias("head", 5, 3),
    }
    return write_h5(path, config, weights)
