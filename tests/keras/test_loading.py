"""`load_keras_weights`: what it reads, how it pairs names, and that it loads all or nothing."""

import io
import json

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx
from jax.sharding import NamedSharding, PartitionSpec

from jgrads.flax import (
    BatchNormalization,
    Dense,
    DepthwiseConv2D,
    load_keras_weights,
    pair_keras_weights,
    save_keras_weights,
)
from jgrads.testing import compare
from tests.flax.porting import Tree, abstract, functional, load, notes, refusal, unchanged
from tests.support.case import normal
from tests.support.harness import assert_close


def unit(**options):
    """Every unit has the same shapes, so only names can tell them apart."""
    return Dense(1, 1, use_bias=False, kernel_initializer="zeros", rngs=nnx.Rngs(0), **options)


def kernels(**numbers):
    return {f"{path.replace('__', '/')}/kernel": [[n]] for path, n in numbers.items()}


def held(module):
    state = nnx.to_flat_state(nnx.state(module, nnx.Param))
    return {"__".join(map(str, path[:-1])): v[...].item() for path, v in state}


def test_order_does_not_matter_and_outer_scopes_are_ignored():
    module = Tree(a=unit(), inner=Tree(b=unit()))
    load_keras_weights(module, kernels(model__b=2, model__a=1))
    assert held(module) == {"a": 1, "inner__b": 2}


def test_a_name_replaces_the_attribute():
    module = Tree(a=unit(name="b"), b=unit(name="a"), c=nnx.List([unit(name="x/y")]))
    load_keras_weights(module, kernels(a=1, b=2, x__y=3))
    assert held(module) == {"a": 2, "b": 1, "c__0": 3}


def test_scopes_tell_layers_of_one_name_apart():
    module = Tree(fc=unit(), left=Tree(fc=unit()), right=Tree(fc=unit()))
    load_keras_weights(module, kernels(net__right__fc=3, net__fc=1, net__left__fc=2))
    assert held(module) == {"fc": 1, "left__fc": 2, "right__fc": 3}


def test_layers_that_names_cannot_tell_apart_are_refused():
    module = Tree(left=Tree(fc=unit()), right=Tree(fc=unit()))
    assert refusal(module, kernels(a__fc=1, b__fc=2)) == [
        f"ambiguous: {scope}/fc/kernel fits left/fc/kernel and right/fc/kernel equally"
        for scope in "ab"
    ]
    load_keras_weights(module, kernels(a__fc=1, b__fc=2), names={"b": "left", "a": "right"})
    assert held(module) == {"left__fc": 2, "right__fc": 1}
    twice = {"fc/kernel": [[1]], "fc/kernel:0": [[2]]}
    assert len(refusal(Tree(fc=unit()), twice)) == 2


def test_a_weight_stays_within_its_scope():
    module = Tree(left=Tree(a=unit()), right=Tree(b=unit()))
    assert len(refusal(module, kernels(right__a=1, left__b=2))) == 4


def test_a_shape_alone_is_no_match():
    assert refusal(Tree(fc=unit()), kernels(dense=1)) == [
        "missing: fc/kernel, of shape (1, 1)",
        "extra: dense/kernel",
    ]


def test_every_fault_is_named_and_nothing_is_loaded():
    module = Tree(**{name: unit() for name in "abcdef"})
    source = kernels(a=1, z=2, e=1j) | {"c/kernel": [1], "d/kernel": [["one"]]}
    assert refusal(module, source | {"old/kernel": np.ones((2, 1))}, names={"old": "f"}) == [
        "missing: b/kernel, of shape (1, 1)",
        "extra: z/kernel",
        "wrong dtype: e/kernel is complex128, and e/kernel is float32",
        "misshapen: c/kernel is (1,), and c/kernel is (1, 1)",
        "wrong dtype: d/kernel is <U3, and d/kernel is float32",
        "misshapen: old/kernel (as f/kernel) is (2, 1), and f/kernel is (1, 1)",
    ]


def test_advice_on_names_comes_only_where_a_name_is_at_fault():
    twice = kernels(a=1) | {"a/kernel:0": [[1]]}
    for source, advised in [
        (kernels(b=1), True),
        (twice, True),
        (kernels(a=1j), False),
        ({}, False),
    ]:
        with pytest.raises(ValueError, match="Nothing was loaded") as error:
            load_keras_weights(Tree(a=unit()), source)
        assert ("pass `names`" in str(error.value)) == advised


def test_moving_statistics_are_required_and_other_state_is_not():
    norm = BatchNormalization(1, center=False, scale=False, rngs=nnx.Rngs(0))
    module = Tree(bn=norm, drop=nnx.Dropout(0.5, rngs=nnx.Rngs(0)), steps=nnx.Variable(0))
    source = {"bn/moving_mean": [2.0]}
    assert refusal(module, source) == ["missing: bn/moving_variance, of shape (1,)"]
    load_keras_weights(module, source | {"bn/moving_variance": [3.0]})
    assert (norm.moving_mean[0], norm.moving_variance[0], module.steps.get_value()) == (2, 3, 0)
    load_keras_weights(module, source | {"bn/moving_variance": [3.0], "steps": 7})
    assert module.steps.get_value() == 7


def test_names_as_a_mapping_and_as_a_function():
    module = nnx.Sequential(unit(), jnp.tanh, unit())
    source = kernels(net__dense=1, net__dense_1=2, net__top=3)
    load_keras_weights(module, source, names={"dense": "layers/2", "net/dense_1": "0", "top": None})
    assert held(module) == {"layers__0": 2, "layers__2": 1}
    table = {"net/dense/kernel": "layers/0/kernel", "net/top/kernel": "layers/2/kernel"}
    load_keras_weights(module, source, names=table.get)
    assert held(module) == {"layers__0": 1, "layers__2": 3}


@pytest.mark.parametrize(
    ("module", "source", "names", "says"),
    [
        ({}, {}, None, "`module` must be an `nnx.Module`, got dict"),
        (None, [np.ones((1, 1))], None, "`source` must be a Keras model .*, got list"),
        (None, kernels(a=1), {"b": "a"}, r"`names` must have keys that occur .*, got \['b'\]"),
        (None, kernels(a=1), ["a"], "`names` must be a mapping or a function"),
        (None, kernels(a=1), {"a": 0}, "`names` must give strings or None"),
    ],
)
def test_bad_arguments(module, source, names, says):
    with pytest.raises((TypeError, ValueError), match=f"^load_keras_weights: {says}"):
        load_keras_weights(unit() if module is None else module, source, names=names)


def test_keras_2_names_in_nested_mappings_and_npz_files(tmp_path):
    def check(source):
        module = nnx.eval_shape(lambda: Tree(dw=DepthwiseConv2D(2, 3, rngs=nnx.Rngs(0))))
        load_keras_weights(module, source)
        assert_close((module.dw.kernel[...], module.dw.bias[...]), list(weights.values()))

    weights = {"dw/depthwise_kernel:0": normal(3, 3, 2, 1), "dw/bias:0": normal(2)}
    np.savez(tmp_path / "weights.npz", **weights)
    check({"dw": weights})  # as Keras 2 nests them in an HDF5 file
    check(tmp_path / "weights.npz")
    check(str(tmp_path / "weights.npz"))


def test_values_are_copied_and_take_the_variables_dtype_and_sharding():
    mesh = jax.make_mesh((2,), ("model",), (jax.sharding.AxisType.Auto,))
    sharding = NamedSharding(mesh, PartitionSpec("model"))
    layer = Dense(2, 64, kernel_initializer="ones", param_dtype=np.float16, rngs=nnx.Rngs(0))
    layer.kernel.set_value(jax.device_put(layer.kernel[...], sharding))
    source = {"kernel": np.full((2, 64), 3.0), "bias": np.full(64, 2, np.float16)}
    load_keras_weights(layer, source)
    source["bias"][:] = 0
    kernel, bias = layer.kernel[...], layer.bias[...]
    assert (kernel.dtype, kernel.sharding, bias.committed) == (np.float16, sharding, False)
    assert (np.asarray(kernel) == 3).all() and (np.asarray(bias) == 2).all()


def dense(value=0, name="fc", **options):
    start = keras.initializers.Constant(value)
    return keras.layers.Dense(1, use_bias=False, kernel_initializer=start, name=name, **options)


def nested(name, *steps):
    return functional((1,), *steps, name=name)


class KerasBlock(keras.layers.Layer):
    def __init__(self, name, *steps):
        super().__init__(name=name)
        self.steps = list(steps or [dense()])

    def build(self, shape):
        for step in self.steps:
            if not step.built:
                step.build(shape)

    def call(self, x):
        for step in self.steps:
            x = step(x)
        return x


def test_nested_keras_models_with_repeated_layer_names():
    shared = dense()
    inner = nested("a", dense()), keras.Sequential([dense()], name="b"), KerasBlock("c")
    original = nested("net", shared, *inner, shared)
    for n, layer in enumerate((shared, *inner)):
        layer.set_weights([np.full((1, 1), n + 1)])
    module = Tree(fc=unit(), **{name: Tree(fc=unit()) for name in "cba"})
    load_keras_weights(module, original)
    assert held(module) == {"fc": 1, "a__fc": 2, "b__fc": 3, "c__fc": 4}
    load_keras_weights(module.a, original.get_layer("c"))
    load_keras_weights(module.b.fc, shared)
    assert held(module) == {"fc": 1, "a__fc": 4, "b__fc": 1, "c__fc": 4}


def test_flax_own_layers_that_share_a_keras_layout():
    steps = keras.layers.Embedding(5, 3, name="table"), keras.layers.LayerNormalization(name="ln")
    original = keras.Sequential([keras.Input((2,), dtype="int32"), *steps])
    steps[1].set_weights([normal(3), normal(3, seed=1)])
    rngs, ids = nnx.Rngs(0), np.int32([[4, 1]])
    table = nnx.Embed(5, 3, embedding_init=nnx.initializers.zeros, rngs=rngs)
    module = Tree(table=table, ln=nnx.LayerNorm(3, epsilon=1e-3, rngs=rngs))
    load_keras_weights(module, original)
    assert_close(jax.jit(lambda m: m.ln(m.table(ids)))(module), original(ids).numpy())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_saved_file_keeps_layers_of_one_name_apart(dtype, tmp_path):
    inner = nested("a", dense(1.5, dtype=dtype)), nested("b", dense(2.5, dtype=dtype))
    file = tmp_path / "weights.npz"
    save_keras_weights(nested("net", *inner), file)
    module = load(Tree(a=Tree(fc=unit()), b=Tree(fc=unit())), file)
    assert held(module) == {"a__fc": 1.5, "b__fc": 2.5}
    assert held(load(Tree(fc=unit()), file, names={"b": None})) == {"fc": 1.5}
    assert len(refusal(Tree(fc=unit()), file)) == 2
    with np.load(file) as archive:
        assert held(load(Tree(fc=unit()), {"net": archive}, names={"a": None})) == {"fc": 2.5}


def test_what_cannot_be_saved(tmp_path):
    twins = nested("net", KerasBlock("c", dense(), dense()))
    for model, name, says in [
        (twins, "w.npz", "`model` must give each weight its own path, got .*c/fc/kernel"),
        (dense(), "w.npz", "`model` must be built"),
        ({}, "w.npz", "`model` must be a Keras model"),
        (twins, "w.h5", "`file` must be a path that ends in .npz"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"^save_keras_weights: {says}"):
            save_keras_weights(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def written(save, *arrays, **entries):
    stream = io.BytesIO()
    save(stream, *arrays, **entries)
    return stream.getvalue()


def described(text):
    return written(np.savez, __keras_layers__=text)


WHOLE = written(np.savez, kernel=np.float32([[1]]))
DAMAGED = {
    "which is cut short": WHOLE[:100],
    "which is empty": b"",
    "which is a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "which is no zip archive": b"<html>",
    "which is an .npy file": written(np.save, np.ones(2)),
    "'kernel' cannot be read": WHOLE.replace(np.float32(1).tobytes(), np.float32(2).tobytes()),
    "'fc' holds pickled objects": written(np.savez, fc={"kernel": 1}),
    "'__keras_layers__' is no description": described(b"{"),
    "it lacks 'layers'": described(b"{}"),
    "expected dict, found list": described(b"[]"),
    "has format version 2": described(b'{"version": 2}'),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_is_named_with_the_cause(cause, tmp_path):
    file, module = tmp_path / "w.npz", unit()
    with pytest.raises(FileNotFoundError):
        load_keras_weights(module, file)
    file.write_bytes(DAMAGED[cause])
    with unchanged(module), pytest.raises(ValueError, match=r"^load_keras_weights: ") as error:
        load_keras_weights(module, file)
    assert repr(str(file)) in str(error.value) and cause in str(error.value)


def test_unknown_fields_of_a_description_are_ignored(tmp_path):
    save_keras_weights(nested("net", dense(2)), tmp_path / "w.npz")
    with np.load(tmp_path / "w.npz") as archive:
        source = dict(archive)
    description = json.loads(source["__keras_layers__"].item())
    assert description["version"] == 1
    for part in (description, *description["layers"], *description["weights"].values()):
        part["later"] = 0
    source["__keras_layers__"] = json.dumps(description)
    assert held(load(Tree(fc=unit()), source)) == {"fc": 2}


def test_bfloat16_as_numpy_stores_it(tmp_path):
    file, original = tmp_path / "weights.npz", nested("net", dense(-3.140625, dtype="bfloat16"))
    np.savez(file, **{w.path: w.numpy() for w in original.weights})
    assert held(load(Tree(fc=unit()), file)) == {"fc": -3.140625}
    with np.load(file) as archive:
        assert archive["fc/kernel"].dtype == "V2"
        assert held(load(Tree(fc=unit(param_dtype=jnp.bfloat16)), dict(archive))) == {
            "fc": -3.140625
        }


def test_a_value_that_the_cast_would_destroy_is_refused():
    module = Tree(a=unit(param_dtype=np.float16), count=nnx.Variable(np.int8(0)))
    assert refusal(module, kernels(a=7e4) | {"count": 200}) == [
        "out of range: a/kernel holds 70000.0, and a/kernel is float16",
        "out of range: count holds 200, and count is int8",
    ]
    assert held(load(module, kernels(a=-np.inf))) == {"a": -np.inf}


@pytest.mark.parametrize("block", [nested, KerasBlock])
def test_a_layer_that_two_blocks_share(block, tmp_path):
    def port(first, second):
        return Tree(encoder=Tree(fc=first, e=unit()), decoder=Tree(fc=second, d=unit()))

    fc = dense(1)
    blocks = block("encoder", fc, dense(2, "e")), block("decoder", fc, dense(3, "d"))
    original, shared = nested("net", *blocks), unit()
    save_keras_weights(original, tmp_path / "w.npz")
    by_path = kernels(encoder__fc=1, encoder__e=2, decoder__d=3)
    once = {"decoder__fc": 1, "encoder__e": 2, "decoder__d": 3}
    for source in (original, tmp_path / "w.npz", by_path):
        shared.kernel.set_value(jnp.zeros((1, 1)))
        assert held(load(port(shared, shared), source)) == once
    table = {path: path for path in by_path}
    assert held(load(port(shared, shared), original, names=table.__getitem__)) == once

    apart = port(unit(), unit())
    [note] = notes(apart, original)
    assert note.startswith("encoder/fc/kernel is shared in Keras")
    assert held(apart) == once | {"encoder__fc": 1}
    alone = load(Tree(fc=unit(), d=unit()), original, names={"encoder": None})
    assert held(alone) == {"fc": 1, "d": 3}
    assert held(load(Tree(fc=unit(), d=unit(), e=unit()), original)) == {"fc": 1, "e": 2, "d": 3}
    unshared = by_path | kernels(decoder__fc=4)
    assert [fault[:9] for fault in refusal(port(shared, shared), unshared)] == ["ambiguous"] * 2


@pytest.mark.parametrize("kind", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_an_abstract_module_keeps_its_partitioning(kind):
    def build(rngs):
        start = nnx.with_partitioning(nnx.initializers.zeros, (None, "model"))
        return nnx.Linear(2, 4, kernel_init=start, rngs=rngs)

    mesh = jax.sharding.Mesh(jax.devices()[1::-1], ("model",), axis_types=(kind,))
    source = {"f/kernel": normal(2, 4), "f/bias": normal(4)}
    with jax.set_mesh(mesh):
        module, later = load(abstract(f=build), source), abstract(f=build)
    assert module.f.kernel[...].sharding == NamedSharding(mesh, PartitionSpec(None, "model"))
    assert_close(module.f.kernel[...], source["f/kernel"])
    [note] = notes(later, source)
    assert "load it within its `jax.set_mesh`" in note


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
def test_an_abstract_module_gets_random_streams(impl):
    def dropout(_):
        return nnx.Dropout(0.5, rngs=nnx.Rngs(jax.random.key(0, impl=impl)))

    module = load(abstract(fc=lambda _: unit(), a=dropout, b=dropout), kernels(fc=1))
    assert jax.random.key_impl(module.a.rngs.key[...]) == impl
    masks = nnx.jit(lambda m: (m.a(jnp.ones(64)), m.b(jnp.ones(64))))
    assert len({tuple(mask.tolist()) for mask in (*masks(module), *masks(module))}) == 4
    nnx.reseed(module, default=jax.random.key(1, impl=impl))
    key = module.a.rngs.key.get_value()
    assert load(module, kernels(fc=2)).a.rngs.key.get_value() is key


def test_other_state_that_stays_abstract_is_named():
    module = abstract(
        steps=lambda _: nnx.Variable(jnp.zeros(())), table=lambda _: nnx.data(jnp.arange(3))
    )
    assert [note.split(",")[0] for note in notes(module, {})] == [
        "steps is still abstract",
        "table is still abstract",
    ]


def test_the_pairing_lines_keras_up_with_the_module():
    start = keras.initializers.Constant(2)
    table = keras.layers.Embedding(3, 1, start, name="table")
    steps = table, dense(3, "dense"), dense(5, "top", trainable=False)
    original = functional((3,), *steps, dtype="int32")
    embed = nnx.Embed(3, 1, embedding_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))
    module, names = nnx.Sequential(embed, unit(), unit(name="top")), {"table": "0", "dense": "1"}
    with unchanged(module):
        pairing = pair_keras_weights(module, original, names=names)
    assert pairing == {
        "layers/0/embedding": "table/embeddings",
        "layers/1/kernel": "dense/kernel",
        "layers/2/kernel": "top/kernel",
    }
    with tf.GradientTape() as tape:
        y = original(np.int32([[2, 0, 2]]))
    gradients = tape.gradient(y, original.trainable_weights)
    expected = {"layers/0/embedding": [[15.0], [0.0], [30.0]], "layers/1/kernel": [[30.0]]}
    assert compare(pairing.gradients(gradients), expected)
    assert compare(pairing.gradients({"top/kernel": None}), {"layers/2/kernel": [[0.0]]})
    steps[1].set_weights([np.full((1, 1), 7)])
    assert pairing.weights()["layers/1/kernel"] == 7

    for bad, says in [
        (gradients[:1], "have an entry for each of the 2 trainable weights"),
        (gradients[::-1], r"have shape \(3, 1\) for table/embeddings"),
        ({"head/kernel": None}, "have the weights' paths as keys"),
        (gradients[1], "be a mapping, or a list"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"`gradients` must {says}"):
            pairing.gradients(bad)
    with pytest.raises(ValueError, match=r"^pair_keras_weights: .*\n  missing"):
        pair_keras_weights(module, original)
