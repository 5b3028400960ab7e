"""Finds the random ops whose seed was chosen, so that those with one seed draw alike.

An image and its mask are flipped together that way. But after `tf.random.set_seed`, TensorFlow also
numbers the unseeded ops of each function from 0. Two dropout layers then have one seed by accident.
"""

from collections import Counter

from jgrads._src.importer.model import Node

_NO_GLOBAL_SEED = 87654321
_MOST_AUTOMATIC = 32


def with_chosen_seeds(nodes: dict[str, Node]) -> dict[str, Node]:
    """The nodes of one graph or function. Those with a chosen seed have it as `_seed`."""
    pairs = {k: (n.attrs.get("seed", 0), n.attrs.get("seed2", 0)) for k, n in nodes.items()}
    seeds = {k: pair for k, pair in pairs.items() if {*map(type, pair)} == {int} and any(pair)}
    counts = Counter(seeds.values())
    return nodes | {
        name: nodes[name]._replace(attrs={**nodes[name].attrs, "_seed": [first, second]})
        for name, (first, second) in seeds.items()
        if first == _NO_GLOBAL_SEED
        or not 0 <= second < _MOST_AUTOMATIC
        or counts[first, second] > 1
    }
