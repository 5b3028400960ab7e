"""The layers as NNX modules: their variables, dtypes, modes, transforms, checkpoints and errors."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from flax import nnx
from jax.sharding import PartitionSpec as P

from jgrads import flax as layers
from tests.support.case import normal
from tests.support.harness import assert_close, quick_jit

# Checkpoints hold these names, kinds and layouts, so none may ever change.
LAYERS = {
    "Dense": ((4, 5), (2, 4), {"kernel": (4, 5), "bias": (5,)}),
    "Conv2D": ((4, 5, (2, 3)), (2, 6, 6, 4), {"kernel": (2, 3, 4, 5), "bias": (5,)}),
    "Conv3D": ((4, 5, (1, 2, 3)), (2, 6, 6, 6, 4), {"kernel": (1, 2, 3, 4, 5), "bias": (5,)}),
    "DepthwiseConv2D": (
        (4, (2, 3), 1, "valid", 5),
        (2, 6, 6, 4),
        {"kernel": (2, 3, 4, 5), "bias": (20,)},
    ),
    "SeparableConv2D": (
        (4, 5, (2, 3), 1, "valid", None, 1, 7),
        (2, 6, 6, 4),
        {"depthwise_kernel": (2, 3, 4, 7), "pointwise_kernel": (1, 1, 28, 5), "bias": (5,)},
    ),
    "Conv2DTranspose": ((4, 5, (2, 3)), (2, 6, 6, 4), {"kernel": (2, 3, 5, 4), "bias": (5,)}),
    "BatchNormalization": (
        (4,),
        (2, 6, 4),
        {"gamma": (4,), "beta": (4,), "moving_mean": (4,), "moving_variance": (4,)},
    ),
    "EmbeddingBag": ((4, 5), (2, 3), {"embeddings": (4, 5)}),
}


def make(kind, *arguments, **options):
    return getattr(layers, kind)(*arguments or LAYERS[kind][0], **{"rngs": nnx.Rngs(0)} | options)


def abstract(kind, *arguments, **options):
    return nnx.eval_shape(lambda: make(kind, *arguments, **options))


def output(layer, shape, dtype=np.float32, **options):
    dtype = np.int32 if isinstance(layer, layers.EmbeddingBag) else dtype
    spec = jax.ShapeDtypeStruct(shape, dtype)
    return jax.eval_shape(lambda layer, x: layer(x, **options), layer, spec)


def test_the_module_exports_only_what_it_lists():
    public = {name for name in vars(layers) if not name.startswith("_")}
    assert public == set(layers.__all__) >= set(LAYERS)


@pytest.mark.parametrize("kind", LAYERS)
def test_variable_names_kinds_and_layouts_are_pinned(kind):
    state = nnx.state(abstract(kind, name="any"))
    assert {name: v.shape for name, v in state.items()} == LAYERS[kind][2]
    for name, variable in state.items():
        assert type(variable) is (nnx.BatchStat if name.startswith("moving") else nnx.Param)
        assert variable.dtype == np.float32


def test_switched_off_weights_are_not_in_the_state():
    assert set(nnx.state(abstract("Conv2D", use_bias=False))) == {"kernel"}
    bare = abstract("BatchNormalization", center=False, scale=False)
    assert set(nnx.state(bare)) == {"moving_mean", "moving_variance"}


@pytest.mark.parametrize("kind", LAYERS)
def test_dtypes(kind):
    shape, half = LAYERS[kind][1], jnp.bfloat16
    assert output(abstract(kind), shape, np.uint8).dtype == np.float32
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert output(abstract(kind, dtype=half), shape).dtype == half
    narrow = abstract(kind, param_dtype=half)
    assert output(narrow, shape, half).dtype == half
    for name, variable in nnx.state(narrow).items():
        assert variable.dtype == (np.float32 if name.startswith("moving") else half)


def test_a_narrow_table_is_summed_in_a_wider_dtype():
    bag = make(
        "EmbeddingBag", 1, 1, "ones", combiner="sum", dtype="float32", param_dtype="bfloat16"
    )
    assert quick_jit(lambda ids: bag(ids))(np.zeros(257, np.int32)).item() == 257


def test_jit_tells_float64_from_no_dtype():
    with jax.enable_x64(True):
        trees = [jax.tree.structure(abstract("Dense", dtype=d)) for d in (None, np.float64)]
    assert trees[0] != trees[1]


@pytest.mark.parametrize("kind", sorted(set(LAYERS) - {"BatchNormalization"}))
def test_any_batch_axes(kind):
    layer, shape = abstract(kind), LAYERS[kind][1]
    own = output(layer, shape).shape[1:]
    for batch in [(), (0,), (3, 2)]:
        assert output(layer, batch + shape[1:]).shape == batch + own


def test_vmap_over_channels_first_examples_equals_the_batch():
    layer, x = make("Conv2D", data_format="channels_first"), normal(2, 3, 4, 5, 5)
    assert_close(*quick_jit(lambda x: (layer(x), jax.vmap(jax.vmap(layer))(x)))(x))


def test_seeds_decide_the_weights():
    rngs = nnx.Rngs(0)
    first, second, again = (make("Dense", rngs=r).kernel[...] for r in (rngs, rngs, nnx.Rngs(0)))
    assert (first == again).all() and (first != second).all()


def test_an_initializer_can_shard_and_an_activation_can_be_a_module():
    mesh = jax.make_mesh((2,), ("model",), (jax.sharding.AxisType.Auto,))
    sharded = nnx.with_partitioning(nnx.initializers.ones, ("model", None))
    with jax.set_mesh(mesh):
        layer = make("Dense", kernel_initializer=sharded, activation=nnx.PReLU(0.5))
        assert layer(-np.ones(4, np.float32)).tolist() == [-2] * 5
    assert layer.kernel[...].sharding.spec[0] == "model"
    assert "activation" in nnx.state(layer, nnx.Param)


def test_modes():
    x = np.float32([[1], [5]])
    norm = make("BatchNormalization", 1, -1, 0.5, 0.0)
    model = nnx.Sequential(norm)

    def moving():
        return norm.moving_mean[...].item(), norm.moving_variance[...].item()

    frozen = (x - 1.5) / np.sqrt(np.float32(2.5))
    assert model(x).tolist() == [[-1], [1]] and moving() == (1.5, 2.5)
    assert_close(norm(x, training=False), frozen)
    assert_close(nnx.view(model, use_running_average=True)(x), frozen)
    assert "use_running_average" in nnx.view_info(model) and not norm.use_running_average
    model.eval()
    assert_close(model(x), frozen)
    assert moving() == (1.5, 2.5)
    norm(x, training=True)
    assert moving() == (2.25, 3.25)
    model.train()
    model(x[:0])
    assert moving() == (2.25, 3.25)
    nnx.jit(lambda model: model(x))(model)
    assert moving() == (2.625, 3.625)


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("transform", ["vmap", "shard_map"])
def test_axis_name_gives_the_statistics_of_the_whole_batch(transform, masked):
    x, g = normal(2, 3, 4) + np.float32([0, 3])[:, None, None], normal(2, 3, 4, seed=1)
    mask = np.array([[1, 0, 0], [1, 1, 1]], bool)

    def forward(layer, x, mask):
        layer = nnx.clone(layer)
        return layer(x, mask=mask if masked else None), nnx.state(layer, nnx.BatchStat)

    def run(forward, **options):
        graph, *state = nnx.split(
            make("BatchNormalization", bessel_correction=True, **options), nnx.Param, ...
        )

        def loss(params, x):
            y, statistics = forward(nnx.merge(graph, params, state[1]), x, mask)
            return (y * g).sum(), (y, statistics)

        return quick_jit(jax.grad(loss, (0, 1), has_aux=True))(state[0], x)

    if transform == "vmap":
        split = jax.vmap(forward, (None, 0, 0), (0, None), axis_name="data")
    else:
        mesh = jax.make_mesh((2,), ("data",), (jax.sharding.AxisType.Auto,))
        rows = P("data")
        split = jax.shard_map(forward, mesh=mesh, in_specs=(P(), rows, rows), out_specs=(rows, P()))
    assert_close(run(split, axis_name="data"), run(forward))


def test_orbax_round_trip(tmp_path):
    def build():
        return nnx.Dict({kind: make(kind) for kind in LAYERS})

    rng = np.random.default_rng(0)
    graph, empty = nnx.split(nnx.eval_shape(build))
    saved = jax.tree.map(lambda v: jax.device_put(rng.random(v.shape, v.dtype)), empty)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "state", saved)
        checkpointer.wait_until_finished()
        restored = nnx.merge(graph, checkpointer.restore(tmp_path / "state", empty))
    jax.tree.map(np.testing.assert_array_equal, nnx.state(restored), saved)
    x = normal(2, 4)
    assert_close(
        restored["Dense"](x), x @ saved["Dense"]["kernel"][...] + saved["Dense"]["bias"][...]
    )


@pytest.mark.parametrize(
    ("kind", "arguments", "options", "culprit"),
    [
        ("Dense", (0, 1), {}, "in_features"),
        ("Dense", (1, 2.5), {}, "units"),
        ("Dense", (), {"activation": "rleu"}, "activation"),
        ("Dense", (), {"use_bias": "no"}, "use_bias"),
        ("Dense", (), {"kernel_initializer": "xavier"}, "kernel_initializer"),
        ("Dense", (), {"kernel_initializer": lambda *_: np.ones(3)}, "kernel_initializer"),
        ("Dense", (), {"bias_initializer": "orthogonal"}, "bias_initializer"),
        ("Dense", (), {"dtype": np.int32}, "dtype"),
        ("Dense", (), {"param_dtype": "mixed_float16"}, "param_dtype"),
        ("Dense", (), {"rngs": 0}, "rngs"),
        ("Dense", (), {"name": ""}, "name"),
        ("Conv2D", (4, 4, (3, 3, 3)), {}, "kernel_size"),
        ("Conv2D", (), {"strides": 0}, "strides"),
        ("Conv2D", (), {"padding": "causal"}, "padding"),
        ("Conv2D", (), {"data_format": "NHWC"}, "data_format"),
        ("Conv3D", (), {"groups": 2}, "groups"),
        ("DepthwiseConv2D", (4, 3), {"depth_multiplier": 0}, "depth_multiplier"),
        ("Conv2DTranspose", (), {"strides": 2, "output_padding": 2}, "output_padding"),
        ("BatchNormalization", (), {"momentum": 1.5}, "momentum"),
        ("BatchNormalization", (), {"epsilon": -1}, "epsilon"),
        ("EmbeddingBag", (), {"combiner": "max"}, "combiner"),
    ],
)
def test_bad_arguments(kind, arguments, options, culprit):
    with pytest.raises((ValueError, TypeError), match=f"^{kind}: `{culprit}` must .*, got "):
        abstract(kind, *arguments, **options)


@pytest.mark.parametrize(
    ("kind", "inputs", "options", "says"),
    [
        ("Dense", np.ones((2, 3)), {}, "`inputs` must have size 4 (`in_features`) on axis -1"),
        ("Dense", np.ones(4, complex), {}, "`inputs` must have a real or bool dtype"),
        ("Conv2D", np.ones((6, 4)), {}, "`inputs` must have rank 3 or more"),
        ("Conv2D", np.ones((1, 6, 6, 8)), {}, "`inputs` must have size 4"),  # not two groups
        ("SeparableConv2D", np.ones((1, 6, 2, 4)), {}, "`inputs` must have a spatial size of"),
        ("BatchNormalization", np.ones((2, 1)), {}, "`inputs` must have size 4 (`num_features`)"),
        ("BatchNormalization", 1.0, {}, "`axis` must lie in"),
        ("BatchNormalization", np.ones((2, 4)), {"mask": [True] * 3}, "`mask` must have shape"),
        ("EmbeddingBag", [[0, 4]], {}, "`ids` must lie in [0, 4), got 4"),
        ("EmbeddingBag", [-1, 2**32], {"mask": [False, True]}, "`ids` must lie in [0, 4), got 42"),
        ("EmbeddingBag", [[0.5]], {}, "`ids` must have an integer dtype"),
        ("EmbeddingBag", [0, 1], {"segment_ids": [1, 0]}, "`segment_ids` must be sorted"),
        ("EmbeddingBag", [0, 1], {"segment_ids": [0]}, "`segment_ids` must have shape (2,)"),
        ("EmbeddingBag", [0, 1], {"weights": [1.0]}, "`weights` must have shape (2,)"),
        ("EmbeddingBag", [0, 1], {"num_segments": 1}, "`num_segments` must be None"),
    ],
)
def test_bad_inputs_name_the_layer(kind, inputs, options, says):
    with pytest.raises((ValueError, TypeError), match=re.escape(f"{kind} 'mine': {says}")):
        jax.eval_shape(lambda layer: layer(inputs, **options), abstract(kind, name="mine"))
