"""A file is data: a bad one gets a `ValueError` that names it, and nothing in it is followed."""

import copy
import json
import random
import zipfile

import h5py
import numpy as np
import pytest

from jgrads._src.keras.files import opening
from jgrads._src.keras.models.building import described
from jgrads.flax import from_keras
from tests.keras.files import (
    called,
    classifier,
    functional,
    kernel_and_bias,
    layer,
    sequential,
    write_h5,
    write_zip,
)

DENSE = sequential(layer("Dense", "dense", units=3, batch_input_shape=[None, 2]))
WEIGHTS = kernel_and_bias("dense", 2, 3)
ARRAYS = {f"layers/dense/vars/{n}": array for n, array in enumerate(WEIGHTS.values())}
KERNEL = "model_weights/dense/dense/kernel:0"


def refused(path, cause, **options):
    with pytest.raises(ValueError, match=cause) as caught:
        from_keras(path, **options)
    assert str(path) in str(caught.value)


@pytest.fixture
def path(tmp_path):
    return write_h5(tmp_path / "model.h5", DENSE, {"dense": WEIGHTS})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"\x80\x04\x95", "pickle"),
        (b"\x89HDF\n\x1a\n\0\0", "copy as text"),
        (b'{"name": "my package"}', "no Keras model"),
        (b'{"class_name": "Sequential", "con', "cut short"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (json.dumps(DENSE).encode(), "no weights"),
        (json.dumps(layer("MyModel", "mine")).encode(), "subclassed.*from_tensorflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind(content, cause, path):
    path.write_bytes(content)
    refused(path, cause)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        from_keras(tmp_path / "absent.h5")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_cut_file(share, path):
    for file in (path, write_zip(path.with_suffix(".keras"), DENSE, ARRAYS)):
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
        refused(file, "cut short or damaged")


def test_a_heap_of_strings_that_hdf5_would_walk_for_ever(path):
    data = bytearray(path.read_bytes())
    start = data.index(b"GCOL") + 16
    data[start : start + 16] = bytes(16)
    path.write_bytes(data)
    refused(path, "damaged")


def test_weights_alone(path):
    refused(write_h5(path, None, {"dense": WEIGHTS}), "no architecture.*load_keras_weights")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (
            {"dense": kernel_and_bias("dense", 2, 4)},
            r"dense/kernel has the shape \(2, 3\).*\(2, 4\)",
        ),
        ({"dense": kernel_and_bias("dense", 5, 3)}, "do not fit together.*layer 'dense'"),
        ({"dense": kernel_and_bias("dense", 3)}, r"its kernel has the shape \(3,\)"),
        ({"dense": {"kernel": np.ones((2, 3))}}, r"takes 2 \(kernel, bias\), and the file has 1"),
        (
            {"dense": WEIGHTS, "a": WEIGHTS, "b": WEIGHTS},
            "1 layers with weights, and the file has 3",
        ),
        ({"dense": WEIGHTS | {"dense/bias:0": np.array([b"a"] * 3)}}, "no numbers"),
    ],
)
def test_weights_that_do_not_fit(weights, cause, path):
    refused(write_h5(path, DENSE, weights), cause)


def external_link(file, other):
    file[KERNEL] = h5py.ExternalLink(str(other), KERNEL)


def linked_folder(file, other):
    del file["model_weights/dense/dense"]
    file["model_weights/dense/dense"] = h5py.ExternalLink(str(other), "model_weights/dense/dense")


def external_storage(file, other):
    file.create_dataset(KERNEL, (2, 3), "f4", external=[(str(other), 0, 24)])


def virtual(file, other):
    layout = h5py.VirtualLayout((2, 3), "f4")
    layout[:] = h5py.VirtualSource(str(other), KERNEL, (2, 3))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        (external_link, "a link to another place or file"),
        (linked_folder, "a link to another place or file"),
        (external_storage, "lie in another file"),
        (virtual, "lie in another file"),
        (
            lambda file, _: file.create_dataset(KERNEL, (10**6, 10**6), "f4", chunks=(9, 9)),
            "claims",
        ),
        (lambda file, _: file.create_dataset(KERNEL, (2, 3), "f4"), "never written"),
        (lambda file, _: None, "lists 'dense/kernel:0', which it lacks"),
    ],
)
def test_an_array_that_is_not_in_the_file(replace, cause, path):
    other = write_h5(path.with_name("other.h5"), DENSE, {"dense": WEIGHTS})
    with h5py.File(path, "r+") as file:
        del file[KERNEL]
        replace(file, other)
    refused(path, cause)


def test_an_archive_that_expands_vastly(path):
    write_zip(path, DENSE, ARRAYS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("assets/zeros", bytes(2**26 + 2**22))
    refused(path, "claims .* bytes for its members")


def test_a_compressed_archive_opens(path):
    model = from_keras(write_zip(path, DENSE, ARRAYS, compression=zipfile.ZIP_DEFLATED))
    np.testing.assert_array_equal(model.dense.kernel[...], WEIGHTS["dense/kernel:0"])


def test_a_vast_state(path):
    rnn = layer(
        "SimpleRNN", "rnn", units=1, use_bias=False, stateful=True, batch_input_shape=[10**12, 1, 1]
    )
    write_h5(path, sequential(rnn), {"rnn": {"k": np.ones((1, 1)), "r": np.ones((1, 1))}})
    refused(path, "claims")


def test_a_layer_that_depends_on_itself(path):
    start = layer("InputLayer", "in", batch_input_shape=[None, 2]) | {"inbound_nodes": []}
    loop = DENSE["config"]["layers"][0] | {"inbound_nodes": [[["dense", 0, 0, {}]]]}
    ends = {"input_layers": [["in", 0, 0]], "output_layers": [["dense", 0, 0]]}
    config = {"class_name": "Model", "config": {"layers": [start, loop], **ends}}
    refused(write_h5(path, config, {"dense": WEIGHTS}), "'dense' depends on itself")


def test_models_within_models_that_multiply_the_calls(path):
    start = called(layer("InputLayer", "in", batch_input_shape=[None, 2]))
    config = functional(start, called(layer("ReLU", "relu"), "in"), name="m")
    for _ in range(25):
        twice = config | {"name": "m", "inbound_nodes": [[["in", 0, 0]], [["m", 1, 0]]]}
        config = functional(start, twice, name="m")
        config["config"]["output_layers"] = [["m", 2, 0]]
    refused(write_h5(path, config, {"m": {}}), "200,000 calls")


@pytest.mark.parametrize("dtype", ["(100000000,)f8", "f8,(", "U999999999"])
def test_a_constant_whose_type_is_vast_or_no_type(dtype, path):
    scale = {"class_name": "__numpy__", "config": {"value": 0, "dtype": dtype}}
    refused(write_h5(path, sequential(layer("Rescaling", "r", scale=scale)), {"r": {}}), "of type")


def test_one_error_lists_all_that_the_file_does_not_define(path):
    config = sequential(
        *DENSE["config"]["layers"],
        layer("Lambda", "code", function=["4wEAAAA=", None, None]),
        layer("system", "imported") | {"module": "os"},
        layer("TFOpLambda", "op", function="io.write_file"),
        layer("Activation", "custom", activation="exec"),
        layer("Attention", "mine"),
        layer("LayerNormalization", "my_norm", center=False, scale=False),
        layer("Flatten", "flat", activity_regularizer="my_penalty"),
        layer("Resizing", "resize", height=2, width=2, some_new_setting=True),
    )
    write_h5(path, config, {"dense": WEIGHTS})
    refused(
        path,
        "(?s)'code'.*'imported'.*io.write_file.*'exec'.*'mine'.*'my_norm'.*my_penalty.*some_new",
    )


def read_all(path):
    """Only the documented error may come of this, and it names the file."""
    try:
        with opening.opened(path) as archive, opening.naming(path):
            for _, weight in described(archive).weights:
                weight.read()
    except ValueError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.sample(0)) for n in (1, 2))]
)
def test_random_damage_to_the_bytes(seed, path):
    rng = random.Random(seed)
    originals = classifier(path).read_bytes(), write_zip(path, DENSE, ARRAYS).read_bytes()
    for original in originals * 75:
        data = bytearray(original)
        for _ in range(rng.choice([1, 3, 20])):
            # Most of an HDF5 file is unused zeros, so damage goes where there is something.
            at = rng.choice([n for n in rng.sample(range(len(data)), 99) if data[n]] or [0])
            size = rng.choice([1, 1, 2, 8, 64])
            data[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
        path.write_bytes(data)
        read_all(path)


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.sample(0)) for n in (1, 2))]
)
def test_random_damage_to_the_config(seed, path):
    rng = random.Random(seed)
    with h5py.File(classifier(path)) as file:
        original = json.loads(file.attrs["model_config"])
    values = [
        None,
        -1,
        0,
        10**12,
        0.5,
        float("nan"),
        "",
        "Dense",
        "x\n",
        [],
        [[]],
        [1, 2],
        {},
        True,
    ]
    for _ in range(40):
        config = copy.deepcopy(original)
        holder, key = rng.choice(list(places(config)))
        holder[key] = rng.choice(values)
        with h5py.File(path, "r+") as file:
            file.attrs["model_config"] = json.dumps(config)
        try:
            from_keras(path)
        except ValueError as error:
            assert str(path) in str(error)


def test_a_changed_weight_in_an_archive_fails_its_checksum(path):
    values = WEIGHTS["dense/kernel:0"].tobytes()
    path.write_bytes(write_zip(path, DENSE, ARRAYS).read_bytes().replace(values, values[::-1]))
    refused(path, "damaged.*CRC")
