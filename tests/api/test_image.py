"""The functions of `jgrads.image` that draw at random or choose among boxes, and its edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

from jgrads import image
from jgrads.testing import check_grads
from tests.api.image import METHODS
from tests.support.case import f32, integers, uniform
from tests.support.harness import assert_close, quick_jit
from tests.support.peers import tf

X = uniform(0.2, 0.8, 2, 3, 4, 3)
SEEDS = np.stack([np.arange(64, dtype=np.int32), np.full(64, 7, np.int32)], 1)


def drawn(keyed, stateless):
    """64 results of `keyed(key)`, which are those of `stateless(key)`."""

    def both(seed):
        key = jax.random.wrap_key_data(seed.astype(np.uint32))
        return keyed(key), stateless(key)

    results, others = jax.device_get(quick_jit(jax.vmap(both))(SEEDS))
    assert_close(others, results)
    return results


@pytest.mark.sample(0.25)
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, [x]) for name in ("flip_up_down", "flip_left_right") for x in (X, X[0])),
        ("crop", [X, [1, 2, 2, 3]]),
        *((name, [X, 0.25]) for name in ("brightness", "hue")),
        *((name, [X, 0.5, 1.5]) for name in ("contrast", "saturation")),
    ],
)
def test_a_pair_of_integers_draws_what_tensorflow_draws(name, arguments):
    ours, theirs = (getattr(module, f"stateless_random_{name}") for module in (image, tf.image))
    got = quick_jit(jax.vmap(lambda seed: ours(*arguments, seed)))(SEEDS[:8])
    assert_close(got, np.stack([theirs(*arguments, s) for s in SEEDS[:8]]), exact_zeros=False)


@pytest.mark.sample(0.25)
@pytest.mark.parametrize(
    ("axis", "keyed", "stateless"),
    [
        (
            1,
            lambda key: image.random_flip_up_down(X, key=key),
            lambda seed: image.stateless_random_flip_up_down(X, seed),
        ),
        (
            2,
            lambda key: image.random_flip_left_right(X, key=key),
            lambda seed: image.stateless_random_flip_left_right(X, seed),
        ),
    ],
    ids=["rows", "columns"],
)
def test_each_image_of_a_batch_is_flipped_apart(axis, keyed, stateless):
    results = drawn(keyed, stateless)
    kept, flipped = ((results == x).all((2, 3, 4)) for x in (X, np.flip(X, axis)))
    assert (kept ^ flipped).all()
    assert len(np.unique(flipped, axis=0)) == 4


@pytest.mark.sample(0.25)
def test_a_random_crop_reaches_every_place():
    x = np.arange(12).reshape(3, 4)
    results = drawn(
        lambda key: image.random_crop(x, [2, 2], key=key),
        lambda seed: image.stateless_random_crop(x, [2, 2], seed),
    )
    assert set(results[:, 0, 0]) == {0, 1, 2, 4, 5, 6}
    assert (results - results[:, :1, :1] == x[:2, :2]).all()


PIXELS = f32([[[0.25, 0.5, 0.5], [0.75, 0.5, 0.5]]])  # the first has a hue and a saturation of ½
AMOUNTS = {
    "brightness": (
        lambda key: image.random_brightness(PIXELS, 0.25, key=key),
        lambda seed: image.stateless_random_brightness(PIXELS, 0.25, seed),
        lambda y: y[:, 0, 0, 1],
    ),
    "contrast": (
        lambda key: image.random_contrast(PIXELS, 0.5, 1.5, key=key),
        lambda seed: image.stateless_random_contrast(PIXELS, 0.5, 1.5, seed),
        lambda y: y[:, 0, 1, 0] - y[:, 0, 0, 0],
    ),
    "hue": (
        lambda key: image.random_hue(PIXELS, 0.25, key=key),
        lambda seed: image.stateless_random_hue(PIXELS, 0.25, seed),
        lambda y: tf.image.rgb_to_hsv(y).numpy()[:, 0, 0, 0],
    ),
    "saturation": (
        lambda key: image.random_saturation(PIXELS, 0.5, 1.5, key=key),
        lambda seed: image.stateless_random_saturation(PIXELS, 0.5, 1.5, seed),
        lambda y: tf.image.rgb_to_hsv(y).numpy()[:, 0, 0, 1],
    ),
}


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("name", AMOUNTS)
def test_a_random_amount_fills_its_range(name):
    keyed, stateless, measure = AMOUNTS[name]
    amounts = measure(drawn(keyed, stateless))
    assert 0.25 <= amounts.min() < 0.3 and 0.7 < amounts.max() <= 0.75


@pytest.mark.sample(0.12)
def test_a_seed_is_folded_into_the_key():
    first, second = (image.random_brightness(X, 0.5, n, key=jax.random.key(0)) for n in (1, 2))
    assert (first != second).all()


def boxes(*shape):
    """On a coarse grid, so that overlaps and scores tie. Some are empty, or are upside down."""
    return f32(integers(0, 9, *shape, 4) / 8)


BOXES, SCORES = boxes(60), f32(integers(0, 20, 60) / 16)


def assert_same(ours, theirs):
    theirs = [np.asarray(y) for y in tf.nest.flatten(theirs)]
    assert_close(ours, theirs)
    assert [y.dtype for y in jax.tree.leaves(ours)] == [y.dtype for y in theirs]


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("settings", [(99,), (5, 0.25), (99, 0.0, 0.5), (0,)], ids=str)
def test_non_max_suppression(settings):
    theirs = tf.image.non_max_suppression(BOXES, SCORES, *settings)
    assert_same(image.non_max_suppression(BOXES, SCORES, *settings), theirs)
    assert_same(jax.jit(lambda: image.non_max_suppression(BOXES, SCORES, *settings))(), theirs)


def test_traced_boxes_need_a_size_and_are_padded_to_it():
    def select(boxes, **size):
        return image.non_max_suppression(boxes, SCORES, 3, **size)

    with pytest.raises(ValueError, match="non_max_suppression: `size` must be given"):
        jax.eval_shape(select, BOXES)
    expected = [*tf.image.non_max_suppression(BOXES, SCORES, 3).numpy(), -1, -1]
    assert quick_jit(lambda boxes: select(boxes, size=5))(BOXES).tolist() == expected


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("sigma", [0.0, 0.3])
def test_suppression_with_scores(sigma):
    arguments = (BOXES, uniform(0, 1, 60), 40, 0.3, 0.2, sigma)
    theirs = tf.image.non_max_suppression_with_scores(*arguments)
    assert_same(image.non_max_suppression_with_scores(*arguments), theirs)


@pytest.mark.sample(0.12)
def test_suppression_by_overlaps_that_are_not_symmetric():
    arguments = (uniform(0, 1, 60, 60), SCORES, 20, 0.8, 0.1)
    theirs = tf.image.non_max_suppression_overlaps(*arguments)
    assert_same(image.non_max_suppression_overlaps(*arguments), theirs)


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("batch", [(), (2, 3)], ids=str)
@pytest.mark.parametrize("sorted_input", [False, True])
def test_padded_suppression(batch, sorted_input):
    corners = np.sort(boxes(*batch, 30).reshape(*batch, 30, 2, 2), -2).reshape(*batch, 30, 4)
    corners[..., 3, :] = 0
    arguments = (corners, uniform(0, 1, *batch, 30), 20, 0.25, 0.2, bool(batch), None, sorted_input)
    theirs = tf.image.non_max_suppression_padded(*map(tf.constant, arguments[:2]), *arguments[2:])
    assert_same(image.non_max_suppression_padded(*arguments), theirs)


@pytest.mark.sample(0.12)
@pytest.mark.parametrize(("shared", "pad_per_class"), [(True, False), (False, True)])
def test_combined_suppression(shared, pad_per_class):
    inputs = (1.5 * boxes(2, 12, 1 if shared else 3), uniform(0, 1, 2, 12, 3))
    settings = (4, 14, 0.3, 0.5, pad_per_class, shared)
    ours = quick_jit(lambda *xs: image.combined_non_max_suppression(*xs, *settings))(*inputs)
    theirs = tf.image.combined_non_max_suppression(*inputs, *settings)
    assert_same(ours, theirs)
    assert ours._fields == theirs._fields


@pytest.mark.sample(0.12)
def test_suppression_passes_no_gradient_and_takes_no_boxes():
    def total(boxes, scores):
        return image.non_max_suppression_with_scores(boxes, scores, 3, size=3)[1].sum()

    assert not any(g.any() for g in quick_jit(jax.grad(total, (0, 1)))(BOXES, SCORES))
    assert image.non_max_suppression(BOXES[:0], SCORES[:0], 3).shape == (0,)


@pytest.mark.sample(0.25)
def test_a_traced_offset_out_of_range_is_reported_and_gives_nan():
    error, y = quick_jit(checkify.checkify(lambda i: image.crop_to_bounding_box(X, i, 0, 2, 2)))(2)
    assert "crop_to_bounding_box: `offset_height` must lie in [0, 2), got 2" in error.get()
    assert np.isnan(y).all()


def test_a_traced_turn_needs_a_square():
    with pytest.raises(TypeError, match="rot90: `k` must be static"):
        jax.eval_shape(lambda k: image.rot90(X, k), 1)


def test_the_methods_are_tensorflows():
    ours, theirs = (
        {k: v for k, v in vars(module.ResizeMethod).items() if k.isupper()}
        for module in (image, tf.image)
    )
    assert ours == theirs


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_resize_agrees_at_large_and_odd_sizes(method, antialias):
    x = uniform(0, 1, 1, 1013, 7, 1)
    ours = quick_jit(lambda x: image.resize(x, [47, 1291], method, antialias=antialias))(x)
    assert_close(ours, tf.image.resize(x, [47, 1291], method, antialias=antialias))


@pytest.mark.sample(0.05)
@pytest.mark.parametrize(
    ("function", "amount"),
    [(image.adjust_hue, 0.37), (image.adjust_saturation, 0.6), (image.adjust_saturation, 1.9)],
)
def test_gradients_that_tensorflow_lacks(function, amount):
    check_grads(function, (X[0], amount), order=2)


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float64])
def test_some_results_are_float32_from_any_dtype(dtype):
    def results(x):
        measures = image.psnr(x, x, 1), image.ssim(x, x, 1, filter_size=2)
        return image.resize(x, [2, 2]), image.per_image_standardization(x), *measures

    with jax.enable_x64(True):
        assert all(y.dtype == np.float32 for y in jax.eval_shape(results, X.astype(dtype)))


def test_adjustments_that_change_nothing_pass_the_gradient_at_equal_channels():
    corners, g = f32(list(np.ndindex(2, 2, 2))), uniform(1, 2, 8, 3)

    def unchanged(x):
        turned = jnp.roll(image.adjust_hue(x, 1 / 3), -1, -1)  # red became green
        return image.adjust_hue(x, 0), turned, image.adjust_saturation(x, 1)

    slopes = quick_jit(jax.jacrev(lambda x: [(y * g).sum() for y in unchanged(x)]))(corners)
    assert_close(slopes, [g, g, g])


@pytest.mark.sample(0.25)
def test_suppression_needs_no_padding_under_an_eager_gradient():
    def kept(boxes):
        return boxes[image.non_max_suppression_padded(boxes, boxes[:, 3], 3)[0]].sum()

    boxes = f32([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]])
    assert jax.grad(kept)(boxes)[:, 0].tolist() == [1, 0, 1]
