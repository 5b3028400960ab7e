"""A model's source as plain data with a version number.

To change what is stored after a release, raise `VERSION`, and have `source_from` first rewrite the
data of the version before. `tests/project/released/` holds pickles of each release.
"""

from typing import Any

import jax

from jgrads._src.importer.model import Ref, Spec
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.arguments import Arguments, flattened
from jgrads._src.importer.sources.live import LiveSource, Trace
from jgrads._src.importer.sources.source import Ops, Source, Variable
from jgrads._src.importer.sources.stored import StoredSource
from jgrads._src.importer.storage.programs import Plain, plain_program, program_from

VERSION = 1

_ALREADY_PLAIN = ("may_be_random", "adds_losses", "shapes", "exact", "former_keys", "has_new_keys")


def plain_source(source: Source) -> Plain:
    shared = {
        "version": VERSION,
        "ops": dict(source.ops),
        "variables": {key: v._asdict() for key, v in source.variables.items()},
        "penalties": _plain_or_text(source.penalties),
        "constraints": {key: _plain_or_text(rule) for key, rule in source.constraints.items()},
        **{name: getattr(source, name) for name in _ALREADY_PLAIN},
    }
    if isinstance(source, LiveSource):
        return shared | {"live": _plain_live(source)}
    assert isinstance(source, StoredSource)
    return shared | {"file": _plain_file(source)}


def source_from(plain: Plain) -> Source:
    if plain["version"] > VERSION:
        raise ValueError(
            f"a later release of jgrads stored this model, in version {plain['version']} of the "
            f"format. This one reads up to version {VERSION}, so upgrade it"
        )
    ops = plain["ops"]
    shared = {
        "ops": ops,
        "variables": {key: Variable(**v) for key, v in plain["variables"].items()},
        "penalties": _program_or_text(plain["penalties"], ops),
        "constraints": {k: _program_or_text(rule, ops) for k, rule in plain["constraints"].items()},
        **{name: plain[name] for name in _ALREADY_PLAIN},
    }
    if "live" in plain:
        return LiveSource(**shared, **_live_from(plain["live"], ops))
    return StoredSource(**shared, **_file_from(plain["file"], ops))


def _plain_file(source: StoredSource) -> Plain:
    inference, training = source.programs[False], source.programs[True]
    return {
        "inputs": {name: spec and tuple(spec) for name, spec in source.specs.items()},
        "outputs": source.outputs,
        "origin": source.origin,
        "attributes": source.attributes,
        "inference": _plain_or_text(inference),
        "training": None if training is inference else _plain_or_text(training),
    }


def _file_from(plain: Plain, ops: Ops) -> dict[str, Any]:
    inference = _program_or_text(plain["inference"], ops)
    return {
        "specs": {name: spec and Spec(*spec) for name, spec in plain["inputs"].items()},
        "outputs": plain["outputs"],
        "origin": plain["origin"],
        "attributes": plain["attributes"],
        "programs": {False: inference, True: _program_or_text(plain["training"], ops) or inference},
    }


def _plain_live(source: LiveSource) -> Plain:
    traces = [
        {
            "arguments": _plain_nest(given.nested()),
            "program": plain_program(trace.program),
            "inputs": [spec and tuple(spec) for spec in trace.specs],
            "returned": _plain_nest(trace.returned),
        }
        for given, trace in source.traces.items()
    ]
    return {
        "usual": source.usual and _plain_nest(source.usual.nested()),
        "is_stated": source.is_stated,
        "has_counted_keys": source.has_counted_keys,
        "lost_mode": source.lost_mode,
        "feeds": source.feeds,
        "training_at": source.training_at,
        "traces": traces,
    }


def _live_from(plain: Plain, ops: Ops) -> dict[str, Any]:
    traces = {
        Arguments.of(*_nest_from(trace["arguments"])): Trace(
            program_from(trace["program"], ops),
            [spec and Spec(*spec) for spec in trace["inputs"]],
            _nest_from(trace["returned"]),
        )
        for trace in plain["traces"]
    }
    return {
        "usual": plain["usual"] and Arguments.of(*_nest_from(plain["usual"])),
        "is_stated": plain["is_stated"],
        "has_counted_keys": plain["has_counted_keys"],
        "lost_mode": plain["lost_mode"],
        "feeds": plain["feeds"],
        "training_at": plain["training_at"],
        "traces": traces,
    }


def _plain_or_text(program: Any) -> Plain:
    """A program, or what stands in its place, such as text that says why there is none."""
    return plain_program(program) if isinstance(program, Program) else program


def _program_or_text(plain: Plain, ops: Ops) -> Any:
    return program_from(plain, ops) if isinstance(plain, dict) and "main" in plain else plain


_LEAVES = {"spec": Spec, "tensor": Ref}


def _plain_nest(nest: Any) -> Plain:
    """The user's own containers with a number for each leaf, and the leaves in a list beside."""
    leaves, structure = flattened(nest)
    kinds = {kind: name for name, kind in _LEAVES.items()}
    plain = [(kinds[type(x)], tuple(x)) if type(x) in kinds else ("value", x) for x in leaves]
    return {"containers": structure.unflatten(range(len(leaves))), "leaves": plain}


def _nest_from(plain: Plain) -> Any:
    leaves = [x if kind == "value" else _LEAVES[kind](*x) for kind, x in plain["leaves"]]
    return jax.tree.map(leaves.__getitem__, plain["containers"])
