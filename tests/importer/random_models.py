"""Random Keras models. A plan says what the model is, and its layers can be made in any order."""

import numpy as np

WIDTH = 3
KINDS = ("dense", "regularized", "constrained", "frozen", "norm", "adapted", "recurrent", "shared")


def plan(rng, depth=0):
    """A list of steps. Each is a kind of layer, or a pair: how to nest, and the inner plans."""
    steps = [str(kind) for kind in rng.choice(KINDS, rng.integers(1, 3) + (depth == 0))]
    if depth == 0:
        nesting = str(rng.choice(["sequential", "subclass", "branches"]))
        steps += ["dense", (nesting, [plan(rng, 1), plan(rng, 1)])]
    return [steps[i] for i in rng.permutation(len(steps))]


def _layer(k, kind, number):
    """Every layer keeps the shape, so that nothing but its place tells it from its like."""
    layers, limits = k.layers, k.constraints
    if kind == "regularized":
        options = {"kernel_regularizer": k.regularizers.L2(0.1)}
        options["activity_regularizer"] = k.regularizers.L1(0.05) if number % 2 else None
        return layers.Dense(WIDTH, "tanh", **options)
    if kind == "constrained":
        rules = limits.NonNeg(), limits.MaxNorm(0.5), limits.MinMaxNorm(0.2, 0.4, rate=0.5)
        return layers.Dense(WIDTH, "tanh", kernel_constraint=rules[number % 3])
    if kind == "recurrent":
        cell = (layers.SimpleRNN, layers.GRU)[number % 2](WIDTH, return_sequences=True)
        return layers.Bidirectional(cell, "sum") if number % 4 == 0 else cell
    if kind == "norm":
        return layers.BatchNormalization(momentum=0.5, trainable=number % 3 > 0)
    if kind == "adapted":
        return layers.Normalization()
    return layers.Dense(WIDTH, "tanh", trainable=kind != "frozen")


def _places(steps, path=()):
    for i, step in enumerate(steps):
        if isinstance(step, str):
            yield (*path, i), step
        else:
            for j, inner in enumerate(step[1]):
                yield from _places(inner, (*path, i, j))


def build(k, steps, rng):
    """The model of a plan in the Keras `k`. `rng` decides the order of making, and the weights."""
    places, layers = list(_places(steps)), {}
    k.utils.set_random_seed(int(rng.integers(1000)))
    for number in rng.permutation(len(places)):
        place, kind = places[number]
        layers[place] = _layer(k, kind, int(number))
        if kind == "adapted":
            layers[place].adapt(rng.normal(0.3, 2, (8, 4, WIDTH)).astype(np.float32))

    def chained(steps, path, x):
        for i, step in enumerate(steps):
            if isinstance(step, str):
                x = layers[*path, i](x)
                x = layers[*path, i](x) if step == "shared" else x
            else:
                x = nested(*step, (*path, i), x)
        return x

    def model_of(steps, path):
        x = k.Input((4, WIDTH))
        return k.Model(x, chained(steps, path, x))

    class Pair(k.layers.Layer):
        def __init__(self, inner):
            super().__init__()
            self.first, self.second = inner

        def call(self, x, training=None):
            return self.second(self.first(x, training=training), training=training)

    def nested(nesting, plans, path, x):
        if nesting == "branches":
            return k.layers.Subtract()([chained(p, (*path, j), x) for j, p in enumerate(plans)])
        inner = {j: model_of(plans[j], (*path, int(j))) for j in rng.permutation(2)}
        inner = [inner[0], inner[1]]
        return (k.Sequential(inner) if nesting == "sequential" else Pair(inner))(x)

    return model_of(steps, ())
