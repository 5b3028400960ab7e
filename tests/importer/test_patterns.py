"""Each fused pattern against TensorFlow, beside graphs that only look like one."""

import pickle
from collections import Counter

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from flax import nnx

from jgrads import cpu_kernels
from jgrads._src.importer import program
from jgrads._src.importer.model import Node, Ref
from jgrads._src.importer.patterns import fusions, matching
from jgrads._src.importer.patterns.rewriting import fused
from jgrads.flax import from_tensorflow

IMAGE, VECTOR = (3, 6, 5, 4), (4,)


def draw(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [rng.normal(0.3, 1, shape).astype(dtype) for shape in shapes]


def assert_close(got, wanted, tolerance=2e-5):
    for a, b in zip(jax.tree.leaves(got), tf.nest.flatten(wanted), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, tolerance, tolerance * max(abs(b).max(initial=0), 1))


@pytest.fixture
def ran(monkeypatch):
    """The names of the kernels that took their operands, once for each node."""
    names = []

    def recording(name, kernel):
        def run(**operands):
            if (result := kernel(**operands)) is not None:
                names.append(f"own {name}" if operands.get("own") else name)
            return result

        return run

    for name, kernel in list(fusions.KERNELS.items()):
        monkeypatch.setitem(fusions.KERNELS, name, recording(name, kernel))
    return names


@pytest.fixture(params=["fused", pytest.param("plain", marks=pytest.mark.sample(0.05))])
def expect(request, monkeypatch, ran):
    """Checks which kernels ran. With the patterns off, none may."""
    if request.param == "plain":
        monkeypatch.setattr(program, "fused", lambda nodes, *_: nodes)

    def check(*kernels):
        assert Counter(ran) == Counter(kernels if request.param == "fused" else ())

    return check


def their_results(f, xs):
    tensors = list(map(tf.constant, xs))
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        ys = tf.nest.flatten(f(*tensors))
        loss = sum(tf.reduce_sum(tf.sin(y)) for y in ys)
    return ys, tape.gradient(loss, tensors, unconnected_gradients="zero")


def our_results(model, xs):
    def loss(xs):
        ys = jax.tree.leaves(model(*xs))
        return sum(jnp.sin(y).sum() for y in ys), ys

    return jax.jit(jax.grad(loss, has_aux=True))(xs)[::-1]


def imported(f, xs, **options):
    """With no size known to TensorFlow, so that it computes paddings in the graph."""
    specs = [tf.TensorSpec([None] * x.ndim, x.dtype) for x in xs]
    specs[1:] = [tf.TensorSpec(x.shape, x.dtype) for x in xs[1:]]
    return from_tensorflow(tf.function(f, autograph=False), inputs=specs, **options)


def old_moments(x, axes, keepdims=False):
    """As the files of earlier releases have it."""
    mean = tf.reduce_mean(x, axes, keepdims=True)
    squares = tf.math.squared_difference(x, tf.stop_gradient(mean))
    both = mean, tf.reduce_mean(squares, axes, keepdims=True)
    return both if keepdims else [tf.squeeze(v, axes) for v in both]


def normed(x, scale=None, offset=None, axes=(0, 1, 2), moments=tf.nn.moments, keepdims=False):
    statistics = moments(x, list(axes), keepdims=keepdims)
    return tf.nn.batch_normalization(x, *statistics, offset, scale, 1e-3)


def frozen(x, mean, root, scale):
    return tf.nn.batch_normalization(x, mean, root * root, mean, scale, 0.1)


def with_inner_tensors(x, scale, offset):
    mean, variance = tf.nn.moments(x, [0, 1, 2])
    gain = tf.math.rsqrt(variance + 1e-3) * scale
    return x * gain + (offset - mean * gain), mean, variance, gain


def of_other_axes(x):
    mean = tf.reduce_mean(x, [1], keepdims=True)
    return tf.reduce_mean(tf.math.squared_difference(x, mean), [2], keepdims=True)


def with_two_gains(x, mean, root, scale):
    inverse = tf.math.rsqrt(root * root + 0.1)
    return x * (inverse * scale) + (scale - mean * inverse)


def with_stopped_variance(x):
    mean, variance = tf.nn.moments(x, [0, 1, 2])
    return tf.nn.batch_normalization(x, mean, tf.stop_gradient(variance), None, None, 0.1)


def by_blocks(x, w, pads, crops, strides=1, joined=(2, 2), padding="VALID"):
    y = tf.nn.conv2d(tf.space_to_batch_nd(x, [2, 2], pads), w, strides, padding)
    return tf.batch_to_space(y, joined, crops)


def padded(x, w, pads=((0, 0), (0, 1), (2, 1), (0, 0)), padding="VALID", **options):
    return tf.nn.conv2d(tf.pad(x, pads, **options), w, 2, padding)


def tanh_gelu(x, cubic=0.044715):
    return x * (0.5 * (1.0 + tf.tanh(np.sqrt(2 / np.pi) * (x + cubic * tf.pow(x, 3)))))


def own_swish(x):
    """Its value, and its node's operands, are those of TensorFlow's."""

    @tf.custom_gradient
    def swish(x, beta):
        return x * tf.sigmoid(beta * x), lambda g: (g * tf.sigmoid(beta * x), None)

    return swish(x, tf.constant(1.0))


TRAINED, AFFINE, FILTER = ["moments", "own norm"], [IMAGE, VECTOR, VECTOR], (3, 2, 4, 2)
EVEN, NONE = [[2, 2], [2, 1]], [[0, 0], [0, 0]]
CASES = {
    "moments": (lambda x: tf.nn.moments(x, [0, -2]), [IMAGE], ["moments"]),
    "old moments": (lambda x: old_moments(x, [1]), [IMAGE], ["moments"]),
    "variance": (lambda x: tf.math.reduce_variance(x, 1, True), [IMAGE], ["moments"]),
    "moments of no axes": (lambda x: tf.nn.moments(x, [], keepdims=True), [IMAGE], []),
    "means of other axes": (of_other_axes, [IMAGE], []),
    "batch norm": (normed, AFFINE, TRAINED),
    "bare batch norm": (normed, [IMAGE], TRAINED),
    "old batch norm": (lambda *xs: normed(*xs, moments=old_moments), AFFINE, TRAINED),
    "biased batch norm": (lambda x, b: normed(tf.nn.bias_add(x, b), b), AFFINE[:2], TRAINED),
    "biased moments": (
        lambda x, b: [tf.nn.moments(tf.nn.bias_add(x, b), [axis]) for axis in (0, 3)],
        AFFINE[:2],
        ["moments"] * 2,
    ),
    "moving average": (lambda a, b: a * 0.9 + 0.1 * b, [VECTOR, VECTOR], ["moving_average"]),
    "broadcast average": (lambda a, b: a * 0.9 + 0.1 * b, [IMAGE, VECTOR], []),
    "one sample": (normed, [(1, 1, 1, 4)], TRAINED),
    "layer norm": (lambda *xs: normed(*xs, axes=[3], keepdims=True), AFFINE, TRAINED),
    "instance norm": (lambda *xs: normed(*xs, axes=[1, 2], keepdims=True), AFFINE, TRAINED),
    "inner tensors": (with_inner_tensors, AFFINE, TRAINED),
    "scale of more axes": (normed, [IMAGE, (2, 1, 1, 1, 4)], ["moments"]),
    "moments along the wrong axis": (lambda x: normed(x, axes=[1]), [(4, 4)], ["moments"]),
    "moments of another tensor": (
        lambda x, y: tf.nn.batch_normalization(x, *tf.nn.moments(y, [0]), None, None, 0.1),
        [(5, 4), (5, 4)],
        ["moments", "norm"],
    ),
    "stopped variance": (with_stopped_variance, [IMAGE], ["moments", "norm"]),
    "given moments": (frozen, [*AFFINE, VECTOR], ["norm"]),
    "given along two axes": (frozen, [*AFFINE, (5, 1)], []),
    "given for a broadcast input": (frozen, [(3, 1), VECTOR, VECTOR, VECTOR], []),
    "two gains": (with_two_gains, [*AFFINE, VECTOR], []),
    "dilated": (
        lambda x, w: tf.nn.convolution(x, w, padding="SAME", dilations=[2, 3]),
        [IMAGE, FILTER],
        ["dilated"],
    ),
    "dilated depthwise": (
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "VALID", dilations=[2, 2]),
        [IMAGE, FILTER],
        ["dilated"],
    ),
    "dilated 1-D": (
        lambda x, w: tf.nn.convolution(x, w, padding="SAME", dilations=3),
        [(2, 7, 4), (3, 4, 2)],
        ["dilated"],
    ),
    "dilated 3-D": (
        lambda x, w: tf.nn.convolution(x, w, padding="SAME", dilations=2),
        [(1, 5, 4, 3, 2), (2, 2, 2, 2, 3)],
        ["dilated"],
    ),
    "cropped on both sides": (
        lambda x, w: by_blocks(x, w, EVEN, [[1, 2], [2, 0]]),
        [IMAGE, FILTER],
        ["dilated"],
    ),
    "cropped past the padding": (
        lambda x, w: by_blocks(x, w, EVEN, [[3, 0], [0, 0]]),
        [IMAGE, FILTER],
        [],
    ),
    "strided blocks": (lambda x, w: by_blocks(x, w, EVEN, NONE, 2), [IMAGE, FILTER], []),
    "other blocks": (lambda x, w: by_blocks(x, w, EVEN, NONE, 1, [4, 1]), [IMAGE, FILTER], []),
    "padded blocks": (
        lambda x, w: by_blocks(x, w, EVEN, NONE, padding="SAME"),
        [IMAGE, FILTER],
        [],
    ),
    "padded": (padded, [IMAGE, FILTER], ["padded"]),
    "padded twice": (lambda x, w: padded(x, w, padding="SAME"), [IMAGE, FILTER], []),
    "padded with ones": (lambda x, w: padded(x, w, constant_values=1), [IMAGE, FILTER], []),
    "padded channels": (
        lambda x, w: padded(x, w, [[0, 0], [1, 1], [1, 1], [0, 1]]),
        [(2, 5, 5, 3), FILTER],
        [],
    ),
    "gelu": (tf.nn.gelu, [IMAGE], ["exact_gelu"]),
    "gelu by erf": (lambda x: 0.5 * x * (1 + tf.math.erf(x / 2**0.5)), [IMAGE], ["exact_gelu"]),
    "approximate gelu": (lambda x: tf.nn.gelu(x, True), [IMAGE], ["approximate_gelu"]),
    "gelu as in BERT": (tanh_gelu, [IMAGE], ["approximate_gelu"]),
    "gelu with another constant": (lambda x: tanh_gelu(x, 0.045), [IMAGE], []),
    "gelu of two tensors": (
        lambda x, y: 0.5 * x * (1 + tf.math.erf(y / 2**0.5)),
        [IMAGE, IMAGE],
        [],
    ),
    "swish": (tf.nn.silu, [IMAGE], ["swish"]),
    "steep swish": (lambda x: tf.nn.silu(x, 2.5), [IMAGE], ["swish"]),
    "swish with a trained beta": (tf.nn.silu, [IMAGE, ()], []),
    "swish with a user's gradient": (own_swish, [IMAGE], []),
}


@pytest.mark.sample(0.062)
@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case, expect):
    f, shapes, kernels = CASES[case]
    xs = draw(*shapes)
    assert_close(our_results(imported(f, xs), xs), their_results(f, xs))
    expect(*kernels)


AVERAGED = [*TRAINED, "moving_average", "moving_average"]
LAYERS = {
    "batch": (lambda k: k.BatchNormalization(momentum=0.7), AVERAGED, TRAINED),
    "axis 1": (lambda k: k.BatchNormalization(1, 0.7, center=False), AVERAGED, TRAINED),
    "layer": (lambda k: k.LayerNormalization([1, 2], 1e-6), TRAINED, TRAINED),
    "group": (lambda k: k.GroupNormalization(2), TRAINED, []),
    "causal": (lambda k: k.Conv1D(3, 2, padding="causal", dilation_rate=2), *[["dilated"]] * 2),
    "dense": (lambda k: k.Dense(3, "swish"), ["swish"], ["swish"]),
}


@pytest.mark.sample(0.075)
@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras 3", "keras 2"])
@pytest.mark.parametrize("layer", LAYERS)
def test_keras_layers_in_training(layer, library, expect):
    build, *kernels = LAYERS[layer]
    (x,) = draw((5, 6, 4))
    original = library.Sequential([library.Input(x.shape[1:]), build(library.layers)])
    original.set_weights([abs(w) for w in draw(*(w.shape for w in original.weights))])
    model = from_tensorflow(original)
    model.train()
    loss = nnx.value_and_grad(lambda model, x: jnp.sin(model(x)).sum(), argnums=(0, 1))
    value, (d_model, dx) = nnx.jit(loss)(model, x)
    expect(*kernels[library is tf_keras])

    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(x))
        wanted = tf.reduce_sum(tf.sin(original(x, training=True)))
    gradients = tape.gradient(wanted, [x, *original.trainable_weights])
    for weight, gradient in zip(original.trainable_weights, gradients[1:], strict=True):
        weight.assign_sub(gradient)
    stepped = original.get_weights()
    nnx.update(model, jax.tree.map(jnp.subtract, nnx.state(model, nnx.Param), d_model))
    model.copy_to_tensorflow()
    assert_close([value, dx, *original.get_weights()], [wanted, gradients[0], *stepped])
    assert_close(model(x.numpy(), training=False), original(x, training=False))


@pytest.mark.parametrize(
    "moments", [old_moments, pytest.param(tf.nn.moments, marks=pytest.mark.sample(0))]
)
def test_second_derivatives_in_both_modes(moments, ran):
    """They differ between the spellings, since the old one stops a gradient that matters there."""

    def f(x):
        return tf.reduce_sum(tf.sin(normed(x, axes=[0], moments=moments)) + moments(x, [0])[1])

    x, v = draw((5, 3), (5, 3))
    with tf.GradientTape() as tape:
        tape.watch(tensor := tf.constant(x))
        with tf.GradientTape() as inner:
            inner.watch(tensor)
            y = f(tensor)
        slope = tf.reduce_sum(inner.gradient(y, tensor) * v)
    model = imported(f, [x])
    product = jax.jit(jax.grad(lambda x: jax.jvp(model, (x,), (v,))[1]))(x)
    assert_close(product, tape.gradient(slope, tensor))
    assert "own norm" in ran


@pytest.mark.sample(0.2)
@pytest.mark.parametrize(
    ("dtype", "tolerance", "kernels"),
    [(np.float64, 1e-12, TRAINED), (np.float16, 2e-2, ["moments"])],
)
def test_other_dtypes(dtype, tolerance, kernels, expect):
    xs = draw(*AFFINE, dtype=dtype)
    with jax.enable_x64(True):
        assert_close(our_results(imported(normed, xs), xs), their_results(normed, xs), tolerance)
    expect(*kernels)


@pytest.mark.sample(0.25)
def test_channels_first(ran):
    def f(x, w):
        return tf.nn.convolution(x, w, padding="SAME", dilations=2, data_format="NCHW")

    x, w = draw(IMAGE, FILTER)
    first = x.transpose(0, 3, 1, 2)
    model = from_tensorflow(tf.function(f))
    wanted = tf.nn.convolution(x, w, padding="SAME", dilations=2)
    assert_close(jax.jit(model)(first, w).transpose(0, 2, 3, 1), wanted)
    assert ran == ["dilated"]


def as_channels(x, scale):
    """Keras 2's layer norm, which makes each row a channel of one image."""
    ones, image = tf.ones(x.shape[0]), tf.reshape(x, [1, *x.shape, 1])
    y, *_ = tf.raw_ops.FusedBatchNormV3(
        x=image, scale=ones, offset=0 * ones, mean=[], variance=[], data_format="NCHW"
    )
    return tf.reshape(y, x.shape) * scale


def by_rows(x, scale):
    return normed(x, scale, axes=[1], moments=old_moments, keepdims=True)


@pytest.mark.parametrize("norm", [by_rows, as_channels])
def test_a_masked_row_of_a_layer_norm_may_hold_anything(norm):
    x, scale = draw((5, 4), VECTOR)
    model = from_tensorflow(tf.function(norm, autograph=False))
    first = jax.grad(cpu_kernels("tuned")(lambda *xs: jnp.sin(model(*xs)[:3]).sum()), (0, 1))
    orders = jax.jit(lambda *xs: jax.jvp(first, xs, (x, scale)))
    padded = x.copy()
    padded[3:, 1] = np.nan, np.inf
    assert_close(got := orders(padded, scale), orders(x, scale))
    if norm is by_rows:
        assert_close(got[0], their_results(lambda *xs: norm(*xs)[:3], [x, scale])[1])
    assert np.isnan(orders(padded[::-1], scale)[0][0][:2]).all()  # These rows are not masked.


def test_a_bias_that_is_not_finite_shows(expect):
    def f(x, bias):
        return normed(tf.nn.bias_add(x, bias), axes=[0])

    xs = [*draw((5, 3)), np.float32([1, np.inf, np.nan])]
    np.testing.assert_allclose(jax.jit(imported(f, xs))(*xs), f(*xs), atol=1e-5)
    expect(*TRAINED)


def test_inner_tensors_keep_their_names(monkeypatch):
    xs = draw((5, 4), VECTOR)

    def f(x, scale):
        return tf.nn.gelu(normed(x, scale, axes=[0]))

    names = imported(f, xs).tensor_names()
    wanted = ["moments/mean:0", "moments/Square:0", "moments/variance:0", "batchnorm/Rsqrt:0"]
    got = jax.jit(imported(f, xs, outputs=wanted))(*xs)
    mean, variance = xs[0].mean(0, keepdims=True), xs[0].var(0, keepdims=True)
    expected = [mean, (xs[0] - mean) ** 2, variance, (variance[0] + np.float32(1e-3)) ** -0.5]
    assert_close([got[name] for name in wanted], expected)
    monkeypatch.setattr(program, "fused", lambda nodes, *_: nodes)
    assert sorted(names) == sorted(imported(f, xs).tensor_names())


def test_a_supplied_op_is_not_fused_away():
    (x,) = draw(VECTOR)
    model = imported(tf.nn.gelu, [x], ops={"Erfc": jnp.ones_like})
    assert_close(model(jnp.asarray(x)), x / 2)
    model = imported(tf.nn.silu, [x], ops={"Sigmoid": jnp.ones_like})
    assert_close(model(jnp.asarray(x)), x)


def test_an_overridden_gradient_is_not_fused_away():
    def f(x):
        with tf.compat.v1.get_default_graph().gradient_override_map({"Erfc": "Identity"}):
            return tf.nn.gelu(x)

    (x,) = xs = draw(VECTOR)
    model = imported(f, xs)
    slope = jax.grad(lambda x: model(x).sum())(jnp.asarray(x))
    assert_close(slope, (jax.scipy.special.erfc(-x / 2**0.5) - x / 2**0.5) / 2)


def saved(f, folder, keeps_gradients):
    module = tf.Module()
    module.f = tf.function(lambda x: f(x), input_signature=[tf.TensorSpec(VECTOR)])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=keeps_gradients)
    tf.saved_model.save(module, str(folder), module.f, options)
    return folder


@pytest.mark.parametrize("keeps_gradients", [False, True])
def test_swish_from_a_file_has_its_gradient(keeps_gradients, tmp_path, ran):
    model = from_tensorflow(saved(tf.nn.silu, tmp_path, keeps_gradients))
    model, xs = pickle.loads(pickle.dumps(model)), draw(VECTOR)
    assert_close(our_results(model, xs), their_results(tf.nn.silu, xs))
    assert ran == ["swish"]


def test_a_users_lost_gradient_is_not_taken_for_swishs(tmp_path):
    path, xs = saved(own_swish, tmp_path, False), draw(VECTOR)
    with pytest.raises(LookupError, match="was not kept"):
        our_results(from_tensorflow(path), xs)
    on_request = from_tensorflow(path, ops={"IdentityN": lambda *xs: xs})
    assert_close(our_results(on_request, xs), their_results(tf.nn.silu, xs))


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("form", ["loop", "branch of TF1"])
def test_inside_control_flow(form, ran, tmp_path):
    def norm(x):
        return normed(x, axes=[0])

    def f(x):
        if form == "loop":
            return tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, norm(x) * x), (0, x))[1]
        return tf.cond(x[0, 0] > 0, lambda: norm(x), lambda: tf.nn.gelu(x))

    if form != "loop":
        tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.identity(f(tf.compat.v1.placeholder(tf.float32, (5, 3), "x")), "y")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    (path := tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = from_tensorflow(path, inputs="x", outputs="y")
    for x in (sign * draw((5, 3))[0] for sign in (1, -1)):
        assert_close(our_results(model, [x]), their_results(f, [x]))
        assert_close(model(jnp.asarray(x)), f(tf.constant(x)))
    assert "own norm" in ran


def test_the_work_of_matching_is_linear(monkeypatch):
    """Each product's operands lie behind a chain of identities as long as the graph."""
    looks, ordinary = [], matching.Scope.ordinary
    monkeypatch.setattr(matching.Scope, "ordinary", lambda *a: looks.append(1) or ordinary(*a))

    def work(n):
        nodes = [Node(f"i{i + 1}", "Identity", (Ref(f"i{i}"),)) for i in range(n)]
        nodes += [Node(f"m{i}", "Mul", (Ref(f"i{n}"),) * 2) for i in range(n)]
        looks.clear()
        assert list(fused({node.name: node for node in nodes}, {}, ()).values()) == nodes
        return len(looks)

    assert work(200) == 10 * work(20)
