"""Tells whether a saved call of a Keras model holds only inference, where training differs."""

import re
from collections.abc import Collection, Iterable, Mapping

from jgrads._src.importer import calls
from jgrads._src.importer.model import Graph, Ref
from jgrads._src.importer.preparing import parts
from jgrads._src.importer.preparing.order import functions_named
from jgrads._src.importer.program import SEED, Program
from jgrads._src.importer.sources.source import Variable

_IDLE_DROPOUT = re.compile(r"dropout[^/]*/Identity$")


def lost_mode(
    program: Program,
    variables: Mapping[str, Variable],
    saved: Collection[tuple[str, bool]],
    shows_noise: bool,
) -> str | None:
    """Why `program`, whose `variables` are given by key, cannot stand for training. Else None.

    `saved` has the name of each saved variable, and whether Keras trains it. Without `shows_noise`,
    a layer that draws only in training has left no trace.
    """
    nodes = program.main.nodes
    changed = set().union(*parts.updates_in(Graph(nodes, program.functions), nodes).values())
    if any(_is_mean(variables[nodes[name].attrs["key"]].name) for name in changed):
        return None
    in_keras = _layers(name for name, is_trained in saved if is_trained)
    here = _layers(v.name for v in variables.values() if v.trainable)
    means = (v.name for v in variables.values() if _is_mean(v.name))
    signs = [name for name in means if _layers([name]) <= in_keras & here]

    draws = [node.name for node in program.nodes() if calls.is_random(node.op)]
    if not any("dropout" in name for name in draws):
        signs += [name for name in nodes if _IDLE_DROPOUT.search(name)]
    drawing = (k for k, n in nodes.items() if k in draws or (draws and any(functions_named(n))))
    used = [n for n in parts.behind(nodes, map(Ref, drawing)).values() if n.op == "_Seed"]
    seeds = [name for name, _ in saved if SEED.fullmatch(name)]
    signs += seeds if len(seeds) > len(used) else []
    if signs:
        cause = f"the model has dropout or a batch norm ({signs[0]!r})"
    elif not shows_noise and not draws:
        cause = "`tf.saved_model.save` leaves no sign of whether a model of Keras 3 has dropout"
    else:
        return None
    return f"{cause}, and this signature holds only inference. Train it after `eval()`"


def _is_mean(name: str) -> bool:
    return name.rpartition("/")[2].startswith("moving_mean")


def _layers(names: Iterable[str]) -> set[str]:
    return {name.rpartition("/")[0] for name in names}
