"""What people do with a model from a file. None of it needs Keras."""

import ast
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jgrads._src.flax.attention import Projection
from jgrads._src.flax.recurrence import RecurrentState
from jgrads._src.flax.training import ActivityLoss
from jgrads._src.importer.keras_models import convert
from jgrads._src.importer.summary import summary
from jgrads.flax import (
    Dense,
    freeze,
    from_keras,
    from_tensorflow,
    load_keras_weights,
    regularization_loss,
    to_keras,
    unfreeze,
)
from tests import public_api
from tests.keras.files import (
    called,
    classifier,
    functional,
    kernel_and_bias,
    layer,
    normal,
    sequential,
    write_h5,
)
from tests.keras.support import assert_close, load_converted, predict

X = normal(4, 8, 8, 1)


@pytest.fixture
def path(tmp_path):
    return classifier(tmp_path / "model.h5")


def trained_paths(model):
    return {"/".join(path) for path, _ in nnx.to_flat_state(nnx.state(model, nnx.Param))}


def passes_ruff(file):
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", str(file)]
    return all(subprocess.run(command + more).returncode == 0 for more in ([], ["--isolated"]))


def test_the_mode_is_inference_unless_a_call_or_train_says_otherwise(path):
    model = from_keras(path)
    before, mean = predict(model, X), model.base.norm.moving_mean[...]
    assert not np.allclose(nnx.jit(lambda m: m(X, training=True))(model), before)
    assert not np.allclose(model.base.norm.moving_mean[...], mean)
    model = from_keras(path)
    model.train()
    assert_close(nnx.jit(lambda m: m(X, training=False))(model), before)


def test_dropout_follows_rngs(path):
    def noisy(seed):
        model = from_keras(path, rngs=nnx.Rngs(dropout=seed))
        model.train()
        return predict(model, X)

    assert np.array_equal(noisy(1), noisy(1)) and not np.array_equal(noisy(1), noisy(2))


def test_inputs_may_be_lists_dicts_integers_or_lack_a_last_axis_of_one(path):
    model, x = from_keras(path), np.arange(128, dtype=np.uint8).reshape(2, 8, 8, 1)
    call = nnx.jit(lambda m: [m(v) for v in ([x], x.tolist(), {"base_input": x}, x[..., 0], x)])
    assert_close(call(model), [predict(model, x.astype(np.float32))] * 5)
    with pytest.raises(ValueError, match=r"have the shape \(None, 8, 8, 1\) for 'base_input'"):
        model(np.ones((8, 8)))


def test_freezing_reaches_variables_in_containers():
    model = nnx.Module()
    model.scales = nnx.data({"a": [nnx.Param(jnp.ones(2))]})
    model.same, model.listed = model.scales["a"][0], nnx.List([nnx.Param(jnp.ones(2))])
    assert not nnx.state(freeze(model), nnx.Param)
    assert len(jax.tree.leaves(nnx.state(unfreeze(model), nnx.Param))) == 2
    assert model.same is model.scales["a"][0]


def test_layers_with_one_seed_draw_alike(tmp_path):
    def flip(name, seed):
        return called(layer("RandomFlip", name, mode="horizontal", seed=seed), "in")

    config = functional(
        called(layer("InputLayer", "in", batch_input_shape=[None, 1, 2, 1])),
        *(flip(*pair) for pair in (("image", 7), ("mask", 7), ("other", 8))),
        called(layer("Concatenate", "all"), "image", "mask", "other"),
    )
    path = write_h5(tmp_path / "model.h5", config, {"all": {}})
    for model in (from_keras(path), load_converted(path, tmp_path / "out")):
        model.train()
        first, second = (np.moveaxis(predict(model, normal(32, 1, 2, 1)), -1, 0) for _ in range(2))
        for image, mask, other in (first, second):
            assert (image == mask).all() and (image != other).any()
        assert (first != second).any()


def test_a_supplied_layer_keeps_its_activity_regularizer(tmp_path):
    penalty = {"class_name": "L1", "config": {"l1": 0.5}}
    own = layer("Twice", "twice", batch_input_shape=[None, 2], activity_regularizer=penalty)
    path = write_h5(tmp_path / "model.h5", sequential(own), {"twice": {}})
    model = from_keras(path, layers={"Twice": lambda x: 2 * x})
    model(np.float32([[1, -2]]))
    assert regularization_loss(model) == 3


def test_a_new_head_trains_on_a_frozen_base(path):
    model = from_keras(path)
    model.head = Dense(5, 2, rngs=nnx.Rngs(0))
    freeze(model.base)
    assert trained_paths(model) == {"hidden/kernel", "hidden/bias", "head/kernel", "head/bias"}
    base, head = jax.tree.map(jnp.copy, (nnx.state(model.base), model.head.kernel[...]))
    model.train()
    optimizer = nnx.Optimizer(model, optax.adamw(0.1), wrt=nnx.Param)
    nnx.jit(lambda m, o: o.update(m, nnx.grad(lambda m: m(X).sum())(m)))(model, optimizer)
    assert_close(nnx.state(model.base), base, 0)
    assert not np.allclose(model.head.kernel[...], head)
    unfreeze(model)
    assert "base/norm/gamma" in trained_paths(model) and model.base.norm.trainable


def test_parts_share_their_layers_and_add_up_to_the_whole(path):
    model = from_keras(path)
    front, back = model.cut("hidden"), model.cut(inputs="hidden")
    assert front.hidden is model.hidden and trained_paths(back) == {"head/kernel", "head/bias"}
    assert_close(predict(back, predict(front, X)), predict(model, X))
    assert [y.shape[1:] for y in predict(model.base.cut(["relu", "pool"]), X)] == [(6, 6, 4), (4,)]
    with pytest.raises(ValueError, match="`outputs` must name layers"):
        model.cut("absent")
    with pytest.raises(ValueError, match="`inputs` must include all"):
        model.cut("hidden", inputs="head")


def test_half_precision_keeps_float32_weights(path):
    model = from_keras(path, dtype=jnp.bfloat16)
    y = predict(model, X)
    assert y.dtype == jnp.bfloat16 and model.head.kernel.dtype == jnp.float32
    assert_close(y, predict(from_keras(path), X), 5e-2)


def test_two_loads_and_a_pickle_are_one_model_to_jit(path):
    model = from_keras(path)
    copies = from_keras(path), pickle.loads(pickle.dumps(model))
    assert all(nnx.graphdef(copy) == nnx.graphdef(model) for copy in copies)
    assert_close(predict(copies[1], X), predict(model, X), 0)


def test_the_way_back_replaces_no_file_and_loses_no_weight(path):
    model, before = from_keras(path), path.read_bytes()
    with pytest.raises(FileExistsError):
        to_keras(model, path, path)
    model.head.extra = nnx.Param(jnp.ones(1))
    with pytest.raises(ValueError, match="no place for the variable head/extra"):
        to_keras(model, path, path.with_name("new.h5"))
    model.head = Dense(5, 2, rngs=nnx.Rngs(0))
    with pytest.raises(ValueError, match="head/kernel has the shape"):
        to_keras(model, path, path.with_name("new.h5"))
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_converted_source_goes_back_too_and_takes_the_file_as_weights(path, tmp_path):
    model = load_converted(path, tmp_path / "out")
    model.head.bias[...] += 1
    to_keras(model, path, tmp_path / "new.h5")
    assert_close(predict(from_keras(tmp_path / "new.h5"), X), predict(model, X))
    load_keras_weights(model, path)
    assert_close(predict(model, X), predict(from_keras(path), X))
    with pytest.raises(FileExistsError):
        convert(path, tmp_path / "out")


class Shift(nnx.Module):
    def __init__(self):
        self.scale, self.offset = nnx.Param(jnp.zeros(3)), nnx.Param(jnp.zeros(3))

    def __call__(self, x):
        return x * self.scale + self.offset


def test_functions_and_modules_stand_for_what_the_file_lacks(tmp_path):
    config = sequential(
        layer("Lambda", "power", function=["", None, None], arguments={"n": 3}),
        layer("Shift", "shift"),
        layer("Dense", "dense", units=2, activation="twice"),
    )
    shift = {"shift/offset:0": normal(3), "shift/scale:0": normal(3, seed=1)}
    (offset, scale), dense = shift.values(), kernel_and_bias("dense", 3, 2)
    path = write_h5(tmp_path / "model.h5", config, {"shift": shift, "dense": dense})
    layers = {"power": lambda x, n: x**n, "Shift": Shift(), "twice": lambda x: 2 * x}
    x, (kernel, bias) = normal(4, 3), dense.values()
    assert_close(from_keras(path, layers=layers)(x), 2 * ((x**3 * scale + offset) @ kernel + bias))
    with pytest.raises(ValueError, match=r"'shift' has 2 weights.* Supply a module"):
        from_keras(path, layers=layers | {"Shift": abs})
    with pytest.raises(ValueError, match="`layers` has 'typo'"):
        from_keras(path, layers=layers | {"typo": abs})

    model = load_converted(path, tmp_path / "out")
    assert_close([weight[...] for weight in model.shift_weights], [offset, scale])
    with pytest.raises(NotImplementedError, match="the Lambda 'power'"):
        model(x)
    assert passes_ruff(tmp_path / "out" / "model.py")


def test_a_supplied_layer_gets_the_mask_and_must_say_if_it_passes_it_on(tmp_path):
    table = normal(3, 2)
    start = layer("Embedding", "ids", input_dim=3, output_dim=2, mask_zero=True)
    start["config"]["batch_input_shape"] = [None, 3]
    layers = [start, layer("Block", "block"), layer("GlobalAveragePooling1D", "pool")]
    path = write_h5(tmp_path / "model.h5", sequential(*layers), {"ids": {"table": table}})

    def block(x, mask):
        return x * mask.sum()

    def run():
        return from_keras(path, layers={"Block": block})([[1, 2, 0]])[0]

    with pytest.raises(ValueError, match=r"mask that 'block' passes on.*supports_masking"):
        run()
    block.supports_masking = True
    assert_close(run(), 2 * table[1:].mean(0))
    block.supports_masking = False
    assert_close(run(), 2 * table.mean(0))
    block.compute_mask = lambda x, mask: ~mask
    assert_close(run(), 2 * table[0])
    assert "'block_mask' (mask)" in convert(path, tmp_path / "out")

    write_h5(path, sequential(*layers[:2]), {"ids": {"table": table}})
    assert from_keras(path, layers={"Block": lambda x: x})([[1, 2, 0]]).shape == (1, 3, 2)


def test_text_goes_to_what_is_supplied_and_so_may_a_known_activation(tmp_path):
    start = layer("InputLayer", "in", batch_input_shape=[None], dtype="string")
    dense = layer("Dense", "dense", units=2, activation="gelu")
    config = sequential(start, layer("TextVectorization", "words", max_tokens=9), dense)
    path = write_h5(tmp_path / "model.h5", config, {"dense": kernel_and_bias("dense", 3, 2)})
    with pytest.raises(ValueError, match=r"'words'.*no strings"):
        from_keras(path)
    model = from_keras(path, layers={"words": lambda ids: ids, "gelu": jnp.negative})
    assert_close(model(normal(4, 3)), -(normal(4, 3) @ normal(3, 2) + normal(2)))


def test_source_calls_a_branch_y_and_keeps_long_tables_in_a_file(tmp_path):
    table = normal(5, 3).tolist()
    entries = [
        called(layer("InputLayer", "in", batch_input_shape=[None, 5, 3])),
        called(layer("TFOpLambda", "positions", function="math.add"), "in", y=table),
        called(layer("Dense", "dense", units=3), "positions"),
        called(layer("Add", "add"), "positions", "dense"),
    ]
    weights = {"dense": kernel_and_bias("dense", 3, 3)}
    path, x = write_h5(tmp_path / "model.h5", functional(*entries), weights), normal(2, 5, 3)
    trunk = x + np.float32(table)
    expected = trunk + trunk @ normal(3, 3) + normal(3)
    assert_close([from_keras(path)(x), load_converted(path, tmp_path / "out")(x)], [expected] * 2)
    source = (tmp_path / "out" / "model.py").read_text("utf-8")
    assert "y = self.dense(x)\n        return x + y" in source and "CONSTANTS[" in source
    assert passes_ruff(tmp_path / "out" / "model.py")


def test_any_name_stays_text(tmp_path):
    names = ['a"b', "a'b", "a\nraise SystemExit", "class", "слой", "层", "ﬁ", "fi", "1st", "😀"]
    names += ["__class__", "train", "self", "x", "jnp", '"""', "\\", "a.b", "\u202e"]
    dense = [layer("Dense", name, units=2, batch_input_shape=[None, 2]) for name in names]
    config = sequential(*dense[:-1], sequential(dense[-1], name='None\n"'), name='"""\nimport os')
    weights = {str(n): kernel_and_bias("w", 2, 2, seed=n) for n in range(len(names))}
    path, x = write_h5(tmp_path / "model.h5", config, weights), normal(3, 2)
    expected = x
    for kernel, bias in (both.values() for both in weights.values()):
        expected = expected @ kernel + bias
    model = from_keras(path)
    assert model.слой.units == model.class_.units == 2
    assert_close(
        [predict(model, x), predict(load_converted(path, tmp_path / "a"), x)], [expected] * 2
    )

    custom = [layer(name, name, **{name: name}) | {"inbound_nodes": []} for name in names]
    custom.append(layer("Lambda", "f", arguments=dict(zip(names, names, strict=True))))
    convert(write_h5(path, sequential(*custom), {"f": {}}), tmp_path / "b")
    for file in (tmp_path / "a" / "model.py", tmp_path / "b" / "model.py"):
        nodes = ast.walk(ast.parse(file.read_text("utf-8")))
        assert not {"SystemExit", "os"} & {n.id for n in nodes if isinstance(n, ast.Name)}
        assert passes_ruff(file)


def test_the_command_prints_a_cnn_of_ten_layers_in_sixty_lines_with_no_keras(tmp_path):
    layers, weights = [], {}
    for n, (before, after) in enumerate([(3, 4), (4, 8), (8, 8)]):
        settings = {
            "filters": after,
            "kernel_size": [3, 3],
            "padding": "same",
            "activation": "relu",
        }
        layers += [layer("Conv2D", f"conv2d_{n}", **settings, batch_input_shape=[None, 8, 8, 3])]
        layers += [layer("MaxPooling2D", f"pool_{n}", pool_size=[2, 2], strides=[2, 2])]
        weights[f"conv2d_{n}"] = kernel_and_bias("w", 3, 3, before, after)
    layers += [layer("Flatten", "flatten"), layer("Dense", "dense", units=8, activation="relu")]
    layers += [layer("Dropout", "dropout", rate=0.5), layer("Dense", "head", units=2)]
    weights |= {"dense": kernel_and_bias("w", 8, 8), "head": kernel_and_bias("w", 8, 2)}
    path = write_h5(tmp_path / "model.h5", sequential(*layers), weights)
    without_keras = "import runpy, sys; sys.modules.update(keras=None, tensorflow=None); "
    program = without_keras + "runpy.run_module('jgrads', run_name='__main__')"
    subprocess.run([sys.executable, "-c", program, "convert", path, tmp_path / "out"], check=True)
    source = (tmp_path / "out" / "model.py").read_text("utf-8")
    assert len(source.splitlines()) <= 60 and passes_ruff(tmp_path / "out" / "model.py")
    assert 'Conv2D(3, 4, 3, padding="same", activation="relu", rngs=rngs)' in source


def test_from_tensorflow_and_inspect_take_a_keras_file(path):
    assert_close(predict(from_tensorflow(path), X), predict(from_keras(path), X))
    part = from_tensorflow(path, outputs="hidden", trainable=False)
    assert predict(part, X).shape == (4, 5) and not trained_paths(part)
    with pytest.raises(ValueError, match="`signature` does not apply"):
        from_tensorflow(path, signature="serve")
    assert "head/kernel  (5, 3)" in summary(path) and "(None, 8, 8, 1)" in summary(path)
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    with pytest.raises(ValueError, match="copy as text"):
        from_tensorflow(path)


def test_every_class_in_a_pickle_is_recorded():
    """From the next release on, each must keep its path."""
    classes = [RecurrentState, ActivityLoss, Projection]
    recorded = public_api.PICKLED.read_text("utf-8").split()
    assert not {f"{kind.__module__}:{kind.__name__}" for kind in classes}.difference(recorded)
