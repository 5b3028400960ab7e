"""Adds the imports that the rewrites need, and the choice of Keras's backend."""

import libcst as cst

from jgrads._src.porting.names.targets import is_within, target
from jgrads._src.porting.rules.imports import importing
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.scopes import imported_names

_CHOICE = "jgrads.porting.keras_on_jax"


def added(file: File, module: cst.Module) -> cst.Module:
    choice = [cst.Expr(trees.call(file.spell(_CHOICE)))] if _needs_choice(file) else []
    missing = {r: name for r, name in sorted(file.needed.items()) if not file.has_import(r, name)}
    keras = [importing("keras", missing.pop("keras"))] if "keras" in missing else []
    statements = [*(importing(root, name) for root, name in missing.items()), *choice, *keras]
    if not statements:
        return module
    index, lines = _place(module), [cst.SimpleStatementLine([each]) for each in statements]
    return module.with_changes(body=[*module.body[:index], *lines, *module.body[index:]])


def backend(file: File, old: cst.Assign, new: cst.Assign) -> cst.Assign | None:
    """Rewrites `os.environ["KERAS_BACKEND"] = "tensorflow"`, which would undo the choice."""
    match old.targets[0].target:
        case cst.Subscript(owner, [cst.SubscriptElement(cst.Index(key))]):
            setting = file.imported(owner), trees.string(key), trees.string(old.value)
            if setting == ("os.environ", "KERAS_BACKEND", "tensorflow"):
                return new.with_changes(value=file.string("jax", old))
    return None


def _needs_choice(file: File) -> bool:
    paths = [*file.needed, *(target(path).path for path in file.libraries)]
    is_made = any(file.path(node.func) == _CHOICE for node in file.scopes.kinds[cst.Call])
    return not is_made and any(is_within(path, "keras") for path in paths)


def _place(module: cst.Module) -> int:
    """After the import of jgrads, or else after the leading imports, but before that of Keras."""
    start = int(module.get_docstring() is not None)
    places = []
    for index, line in enumerate(module.body[start:], start):
        roots = _roots(line)
        if roots is None or "keras" in roots:
            break
        places += [index + 1] * ("jgrads" in roots)
    else:
        index = len(module.body)
    return places[-1] if places else index


def _roots(line: cst.BaseStatement) -> set[str] | None:
    """The packages that a line imports, or None if it does anything else."""
    roots = set()
    for each in line.body if isinstance(line, cst.SimpleStatementLine) else [line]:
        if not isinstance(each, cst.Import | cst.ImportFrom):
            return None
        paths = [path for _, _, path in imported_names(each)]
        paths += [trees.dotted(each.module) or ""] if isinstance(each, cst.ImportFrom) else []
        roots |= {path.partition(".")[0] for path in paths}
    return roots
