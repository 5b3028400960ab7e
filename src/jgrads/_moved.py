"""Keeps old pickles loading after a move of private code.

A pickle names a function by its module, and a layer may hold one, such as `activation=nn.gelu`.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

# Each old path under `jgrads._src`, and the module that now has what it held.
_MOVED = {
    "flax.imported": "jgrads.flax",
    "flax.loading": "jgrads.flax",
    "flax.pairing": "jgrads._src.keras.weights.pairing",
    "flax.sources": "jgrads.flax",
    "graph": "jgrads._src.importer",
    "graph.model": "jgrads._src.importer.model",
    "graph.program": "jgrads._src.importer.storage.unversioned",
    "graph.sources": "jgrads._src.importer.sources",
    "graph.sources.live": "jgrads._src.importer.storage.unversioned",
    "graph.sources.source": "jgrads._src.importer.storage.unversioned",
    "graph.sources.stored": "jgrads._src.importer.storage.unversioned",
    "forward_mode": "jgrads",
    "math": "jgrads.math",
    "math.arithmetic": "jgrads.math",
    "math.counting": "jgrads.math",
    "math.l2_normalize": "jgrads.math",
    "math.order": "jgrads.math",
    "math.predicates": "jgrads.math",
    "math.reductions": "jgrads.math",
    "math.softmax": "jgrads.math",
    "math.special": "jgrads.math",
    "math.spread": "jgrads.math",
    "nn": "jgrads.nn",
    "nn.activations": "jgrads.nn",
    "nn.blocks": "jgrads.nn",
    "nn.convolution": "jgrads.nn",
    "nn.depthwise": "jgrads.nn",
    "nn.dropout": "jgrads.nn",
    "nn.embedding": "jgrads.nn",
    "nn.fractional": "jgrads.nn",
    "nn.isotonic": "jgrads.nn",
    "nn.losses": "jgrads.nn",
    "nn.morphology": "jgrads.nn",
    "nn.normalization": "jgrads.nn",
    "nn.pooling": "jgrads.nn",
}


class _Moved(ModuleType):
    """Stands at an old path, and imports the new module when a pickle first asks for a name."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        path = _MOVED[self.__name__.removeprefix("jgrads._src.")]
        return getattr(importlib.import_module(path), name)


sys.modules.update({name: _Moved(name) for name in (f"jgrads._src.{path}" for path in _MOVED)})
