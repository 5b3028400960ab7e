"""Asks the installed jgrads and Keras what they have."""

import ast
import functools
import importlib.util
import inspect
import pkgutil
from pathlib import Path
from typing import Any

MISSING: Any = object()


@functools.cache
def in_jgrads(path: str) -> Any:
    """The object at a dotted `path` that starts with "jgrads", or `MISSING`."""
    root, _, rest = path.partition(".")
    if root != "jgrads" or "__main__" in rest or rest.startswith("porting.unported."):
        return MISSING
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError, ValueError):
        return MISSING


@functools.cache
def signature(path: str) -> inspect.Signature | None:
    """The signature of a function of jgrads, or None for anything else."""
    value = in_jgrads(path)
    return inspect.signature(value) if inspect.isfunction(value) else None


@functools.cache
def _keras_folder() -> Path:
    spec = importlib.util.find_spec("keras")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if folder is None or not (folder / "ops").is_dir():
        raise ValueError("the source uses Keras, so porting needs Keras 3: pip install 'keras>=3'")
    return folder


@functools.cache
def _names_in(file: Path) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(file.read_bytes())) if file.is_file() else ():
        match node:
            case ast.alias():
                names.add(node.asname or node.name)
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                names.add(name)
    return names


@functools.cache
def in_keras(path: str) -> str | None:
    """What Keras 3 has at a dotted `path` that starts with "keras": "module", "member" or None.

    Its files are read, since importing it would load a backend. A class's members are trusted.
    """
    place = _keras_folder()
    for part in path.split(".")[1:]:
        if not (place / part).is_dir() and not (place / f"{part}.py").is_file():
            names = _names_in(place / "__init__.py" if place.is_dir() else place.with_suffix(".py"))
            return "member" if names & {part, "*"} else None
        place /= part
    return "module"
