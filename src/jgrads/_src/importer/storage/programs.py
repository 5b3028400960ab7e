"""Programs as plain data: tuples, lists, dicts, numbers, text and NumPy's arrays and dtypes.

The nodes are stored unfused, so a stored program does not depend on which fusions a release has.
"""

from collections.abc import Collection
from typing import Any

from jgrads._src.importer.model import Function, FunctionName, Node, Ref
from jgrads._src.importer.patterns.rewriting import fused, unfused
from jgrads._src.importer.program import Program

Plain = Any
"""A value that names no class of jgrads."""


def plain_program(program: Program) -> Plain:
    functions = {name: _plain_function(f) for name, f in program.functions.items()}
    return {"main": _plain_function(program.main), "functions": functions}


def program_from(plain: Plain, supplied: Collection[str]) -> Program:
    """`supplied` names the ops that the user replaced, which no fusion may take in."""
    library = {name: _function_from(f) for name, f in plain["functions"].items()}

    def with_fusions(function: Function) -> Function:
        return function._replace(nodes=fused(function.nodes, library, supplied))

    functions = {name: with_fusions(function) for name, function in library.items()}
    return Program(with_fusions(_function_from(plain["main"])), functions)


def _plain_function(function: Function) -> Plain:
    nodes = [
        (
            n.name,
            n.op,
            [*map(tuple, n.inputs)],
            n.controls,
            {k: _plain(v) for k, v in n.attrs.items()},
        )
        for n in unfused(function.nodes).values()
    ]
    results = [*map(tuple, function.results)]
    return {"parameters": function.parameters, "nodes": nodes, "results": results}


def _function_from(plain: Plain) -> Function:
    nodes = {
        name: Node(name, op, _refs(inputs), controls, {k: _attribute(v) for k, v in attrs.items()})
        for name, op, inputs, controls, attrs in plain["nodes"]
    }
    return Function(plain["parameters"], nodes, _refs(plain["results"]))


def _refs(plain: Plain) -> tuple[Ref, ...]:
    return tuple(Ref(*parts) for parts in plain)


def _plain(attribute: Any) -> Plain:
    if isinstance(attribute, list):
        return list(map(_plain, attribute))
    return {"function": attribute.name} if isinstance(attribute, FunctionName) else attribute


def _attribute(plain: Plain) -> Any:
    if isinstance(plain, list):
        return list(map(_attribute, plain))
    return FunctionName(plain["function"]) if isinstance(plain, dict) else plain
