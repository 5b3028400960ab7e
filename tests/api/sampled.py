"""Calls of the sampled losses, with the candidates given."""

import numpy as np

from tests.api.call import call
from tests.support.case import Bad, f32, normal, uniform

MODEL = {"weights": normal(7, 3), "biases": normal(7), "inputs": normal(2, 3, seed=1)}
SIZES = {"num_sampled": 3, "num_classes": 7}
LABELS = np.int32([[1, 4], [6, 0]])


def candidates(count):
    """One of them is a label of the first example."""
    given = [5, 1, 2], uniform(0.1, 1, 2, count).tolist(), [0.2, 0.9, 0.5]
    return {"labels": LABELS[:, :count], "num_true": count, "sampled_values": given, **SIZES}


SHARDS = MODEL | {"weights": [MODEL["weights"][:4], MODEL["weights"][4:]]}
COMPOSED = [
    call(f"nn.{name}", **model, **candidates(count), remove_accidental_hits=removes, _orders=2)
    for name in ("sampled_softmax_loss", "nce_loss")
    for model, count, removes in [(MODEL, 1, True), (MODEL, 2, False), (SHARDS, 2, True)]
]

GOOD = MODEL | SIZES | {"labels": LABELS[:, :1]}
BAD = [
    Bad("nn.nce_loss", GOOD, "key"),
    Bad("nn.sampled_softmax_loss", GOOD | {"seed": 1}, "key"),
    Bad("nn.nce_loss", GOOD | {"labels": [[1], [7]]}, "labels", ("[0, 7)",)),
    Bad("nn.nce_loss", GOOD | {"labels": LABELS}, "labels", ("`num_true`",)),
    Bad("nn.nce_loss", GOOD | {"num_sampled": 8}, "num_sampled"),
    Bad("nn.nce_loss", MODEL | candidates(1) | {"inputs": f32([[1], [2]])}, "weights"),
    Bad("nn.nce_loss", MODEL | candidates(1) | {"num_sampled": 2}, "sampled_values"),
]
