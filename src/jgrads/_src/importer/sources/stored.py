"""A model from files, as the programs from chosen inputs to chosen outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jgrads._src.arguments import errors
from jgrads._src.importer.model import Spec
from jgrads._src.importer.program import Program
from jgrads._src.importer.sources.source import Call, Source, fed


@dataclass(eq=False, kw_only=True, repr=False)
class StoredSource(Source):
    """Holds the two modes' programs. The graph and its files are not kept."""

    specs: dict[str, Spec | None]
    outputs: list[str]
    programs: dict[bool, Program | str]
    """By whether it is training. Text says why a mode cannot run."""
    origin: tuple[str, tuple[str, ...] | None] | None = None
    """The path and the tags that the model was read with."""
    attributes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By key, the way to each variable from the root of a TF2 SavedModel."""
    readers: dict[str, Callable[[], np.ndarray]] = field(default_factory=dict)

    def value(self, key: str) -> np.ndarray:
        return self.readers.pop(key)()

    def tensor_names(self, training: bool) -> list[str]:
        return self._program(training).tensor_names()

    def known_programs(self) -> list[Program]:
        return [program for program in self.programs.values() if isinstance(program, Program)]

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Call:
        if len(args) == 1 and isinstance(args[0], Mapping):
            kwargs = {**args[0], **kwargs}
            args = args[1:]
        given = dict(zip(self.specs, args, strict=False))
        if len(args) + len(kwargs) != len(self.specs) or {*given, *kwargs} != {*self.specs}:
            got = f"{len(args)} by position" + "".join(f" and {name!r}" for name in kwargs)
            raise TypeError(f"the model takes the inputs {list(self.specs)}, got {got}")
        with errors.errors_from("model"):
            arguments = [
                fed(name, (given | kwargs)[name], spec) for name, spec in self.specs.items()
            ]
        return Call(self._program(training), arguments, self._finish)

    def targets(self, root: Any) -> tuple[Any, dict[str, Any]]:
        if root is None:
            raise ValueError(
                "a model's files are never changed. Pass a live model to copy to, or write new "
                "files with `save_to_tensorflow`"
            )
        from jgrads._src.importer.sources.live_targets import for_file

        return root, for_file(
            root, {key: v.name for key, v in self.variables.items()}, self.attributes
        )

    def takes(self, name: str) -> bool:
        return name in self.specs

    def _finish(self, results: list[Any]) -> tuple[Any, list[Any]]:
        return dict(zip(self.outputs, results, strict=False)), results[len(self.outputs) :]

    def _program(self, training: bool) -> Program:
        if isinstance(program := self.programs[training], str):
            raise ValueError(program)
        return program
