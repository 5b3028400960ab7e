"""Ports a file or a folder. Nothing is written if any file is in the way."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from jgrads._src.porting.report import Report
from jgrads._src.porting.rewriting import ported

_PYTHON = (".py", ".pyi", ".pyw")
_NOT_SOURCE = ("__pycache__", ".git", ".hg", ".svn")


def port(source: str | Path, target: str | Path) -> str:
    """Writes the port of `source` to `target`, and returns the report."""
    names_folder = str(target).endswith(("/", os.sep))
    source, target, report = Path(source), Path(target), Report()
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if source.is_dir():
        made = [target, *(p for p in target.parents if not p.exists())]  # as in old/a/../../new
        if any(path.resolve().is_relative_to(source.resolve()) for path in made):
            raise ValueError(f"{target} is inside {source}, which is never changed")
        pairs = {path: target / path.relative_to(source) for path in _entries(source, report)}
    else:
        pairs = {source: target / source.name if names_folder or target.is_dir() else target}
    _require_room(source, pairs)
    packages = {*source.resolve().parts, *(part for path in pairs for part in path.parts)}
    modules = [p for p in pairs if p.is_file() and (p.suffix.lower() in _PYTHON or p == source)]
    results = {
        path: _ported(path, pairs[path], packages, report)
        for path in tqdm(modules, "Porting", unit=" files", leave=False, disable=len(modules) < 2)
    }
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    for old, new in pairs.items():
        new.parent.mkdir(parents=True, exist_ok=True)
        _write(old, new, results.get(old))
        if old.suffix == ".ipynb":
            report.add(
                new, None, "A notebook is copied as it is. Export it as a script to port it."
            )
    return str(report)


def _entries(source: Path, report: Report) -> Iterator[Path]:
    """The files under `source`, its empty folders, and its links to folders of its own."""

    def under(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name in _NOT_SOURCE:
                continue
            if path.is_file():
                yield path
            elif not path.is_dir():
                report.add(path, None, "Left out: it is neither a file nor a folder.")
            elif path.is_symlink() and not path.resolve().is_relative_to(source.resolve()):
                report.add(path, None, "Left out: it links to a folder outside the source.")
            elif (path / "pyvenv.cfg").exists():
                report.add(path, None, "Left out: it is a virtual environment.")
            else:
                yield from [path] if path.is_symlink() else [*under(path)] or [path]

    return under(source)


def _require_room(source: Path, pairs: dict[Path, Path]) -> None:
    for old, new in pairs.items():
        is_folder = old.is_dir() and not old.is_symlink()
        if os.path.lexists(new) and not (is_folder and new.is_dir()):
            raise FileExistsError(f"{new} exists, and no file is overwritten")
        if blocked := [p for p in new.parents if os.path.lexists(p) and not p.is_dir()]:
            raise FileExistsError(f"{blocked[0]} exists, and is no folder")
        if source.is_dir() and new.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"{new} is inside {source}, which is never changed")


def _ported(old: Path, new: Path, packages: set[str], report: Report) -> bytes:
    source = old.read_bytes()
    try:
        result = ported(source, packages)
    except SyntaxError as error:
        report.add_failure(new, error.lineno, error.msg)
    except UnicodeError as error:
        report.add_failure(new, None, str(error))
    except (RecursionError, MemoryError):
        report.add_failure(new, None, "it is nested too deeply")
    else:
        report.add_module(new, result, is_changed=result != source)
        return result
    return source


def _write(old: Path, new: Path, content: bytes | None) -> None:
    if old.is_dir() and old.is_symlink():
        new.symlink_to(os.path.relpath(old.resolve(), old.parent.resolve()), True)
    elif old.is_dir():
        new.mkdir(exist_ok=True)
    else:
        with old.open("rb") as given, new.open("xb") as written:
            if content is None:
                shutil.copyfileobj(given, written)
            else:
                written.write(content)
        new.chmod(old.stat().st_mode & 0o777 | 0o200)  # a person may have to edit it
