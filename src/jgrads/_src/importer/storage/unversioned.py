"""Reads the pickles that were written before the stored form had a version.

Those name the importer's classes of that time, and hold their attributes and the fused programs.
`jgrads/_moved.py` gives such a pickle the classes below. Each source is one of today's, which
takes its fields from the old attributes, and is pickled again in today's form.
"""

from typing import Any, NamedTuple

from jgrads._src.importer import program as programs
from jgrads._src.importer.model import Function
from jgrads._src.importer.sources import arguments, live, source, stored
from jgrads._src.importer.storage.programs import plain_program, program_from


class Variable(NamedTuple):
    name: str
    trainable: bool


class Arguments(NamedTuple):
    structure: Any
    leaves: tuple[Any, ...]

    def current(self) -> arguments.Arguments:
        return arguments.Arguments.of(*self.structure.unflatten(self.leaves))


class Program:
    main: Function
    functions: dict[str, Function]

    def current(self, ops: source.Ops) -> programs.Program:
        return program_from(plain_program(programs.Program(self.main, self.functions)), ops)


class Trace:
    program: Program
    specs: list[Any]
    returned: Any
    of_weights: Program | None


def _shared(state: dict[str, Any]) -> dict[str, Any]:
    return {
        "ops": state["ops"],
        "variables": {key: source.Variable(*v) for key, v in state["variables"].items()},
        "may_be_random": state["may_be_random"],
        "adds_losses": state.get("adds_losses", False),
    }


class LiveSource(live.LiveSource):
    def __setstate__(self, state: dict[str, Any]) -> None:
        ops = state["ops"]
        old: dict[Arguments, Trace] = {given: t for (given, _), t in state["_traces"].items()}
        traces = {
            k.current(): live.Trace(t.program.current(ops), t.specs, t.returned)
            for k, t in old.items()
        }
        # Each trace had the penalties. The last one is of training, if the model has that mode.
        penalties = [t.of_weights for t in old.values() if t.of_weights]
        super().__init__(
            **_shared(state),
            usual=state["_usual"] and state["_usual"].current(),
            penalties=penalties[-1].current(ops) if penalties else None,
            is_stated=True,  # every trace took its dicts sorted, and converted its inputs
            has_counted_keys=True,
            feeds=state["_feeds"],
            training_at=state["_training_at"],
            traces=traces,
        )


class StoredSource(stored.StoredSource):
    def __setstate__(self, state: dict[str, Any]) -> None:
        modes = {
            mode: program if isinstance(program, str) else program.current(state["ops"])
            for mode, program in state["_programs"].items()
        }
        super().__init__(
            **_shared(state), specs=state["_specs"], outputs=state["_outputs"], programs=modes
        )
