"""Rewrites the imports of TensorFlow and Keras."""

from typing import Any

import libcst as cst

from jgrads._src.porting.names.installed import in_keras
from jgrads._src.porting.names.targets import (
    UNPORTED,
    V1,
    Target,
    is_namespace,
    is_within,
    normal,
    target,
)
from jgrads._src.porting.rules import references
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File, passed_on
from jgrads._src.porting.source.scopes import imported_names

Statement = cst.BaseSmallStatement
_PASSED_ON = "`{}` is taken for {}, and its module for ported"
_TITLES = {"tensorflow": "TensorFlow 2", "keras": "Keras"}
_BY_NAME = ("importlib.import_module", "importlib.util.find_spec")


def importing(path: str, name: str, is_plain: bool = False) -> Statement:
    """A statement that binds `name` to `path`. A plain one starts with `import`."""
    module, _, last = path.rpartition(".")
    if is_plain or not module:
        return _parsed(f"import {path}" + (f" as {name}" if name != path else ""))
    return _parsed(f"from {module} import {last}" + (f" as {name}" if name != last else ""))


def _parsed(text: str) -> Any:
    return cst.ensure_type(cst.parse_statement(text), cst.SimpleStatementLine).body[0]


def statement(file: File, old: cst.Import | cst.ImportFrom) -> list[Statement] | None:
    if isinstance(old, cst.ImportFrom) and isinstance(old.names, cst.ImportStar):
        return _star(file, old)
    kept, added = [], []
    for alias, name, path in imported_names(old):
        if library := passed_on(path):
            file.mark(old, _PASSED_ON.format(name, _TITLES[library]))
        if not file.library_path(path) or passed_on(path):
            kept.append(alias)
            continue
        _check_rivals(file, old, name, path)
        written = alias.evaluated_name if isinstance(old, cst.Import) else path
        if target(written).path == written:
            kept.append(alias)
        else:
            added += _binding(file, old, name, path)
    if len(kept) == len(old.names):  # type: ignore[arg-type]
        return None
    if isinstance(old, cst.ImportFrom) and not kept and (moved := _moved_whole(old)):
        return [moved]
    if kept:
        kept[-1] = kept[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    return [old.with_changes(names=kept), *added] if kept else added


def _moved_whole(old: cst.ImportFrom) -> Statement | None:
    """`old` from another module, in its own layout, if all of its names went there."""
    module = target(trees.dotted(old.module) or "")
    if not module.path or is_within(module.path, UNPORTED):
        return None
    for alias, _, path in imported_names(old):
        if target(path).path != f"{module.path}.{alias.evaluated_name}" or target(path).note:
            return None
    return old.with_changes(module=trees.name(module.path))


def _binding(file: File, old: cst.Import | cst.ImportFrom, name: str, path: str) -> list[Statement]:
    found = target(path)
    is_used = name in file.scopes.reads
    if is_used and references.is_dropped(path):
        return []
    if found.note and not (found.is_unported and is_used):
        file.mark(old, found.note)
    if found.constant is not None:
        value: cst.BaseExpression = file.string(found.constant, old)
    elif found.is_unported or not _is_importable(found):
        value = file.spell(found.path)
    else:
        if not is_used and (found.parameters is not None or normal(path) == V1):
            file.mark(old, f"A module that takes `{name}` from here now gets `{found.path}`")
        return [importing(found.path, name, isinstance(old, cst.Import) and is_namespace(path))]
    return [cst.Assign([cst.AssignTarget(cst.Name(name))], value)]


def _is_importable(found: Target) -> bool:
    module = found.path.rpartition(".")[0]
    return not is_within(module, "keras") or in_keras(module) == "module"


def _check_rivals(file: File, old: cst.CSTNode, name: str, path: str) -> None:
    """Marks a name that is version 1 on one branch of an `if`, and something else on another."""
    if not is_within(normal(path), V1) or not file.scopes.is_under(old, cst.If):
        return
    if len({normal(file.origin(binding) or "") for binding in file.scopes.bound[name]}) > 1:
        file.mark(old, f"`{name}` has several meanings, and was ported by the last in the file")


def _star(file: File, old: cst.ImportFrom) -> list[Statement] | None:
    path = trees.dotted(old.module) or ""
    if any(binding.node is old for binding in file.scopes.bound.get("tf", [])):
        file.mark(old, _PASSED_ON.format("tf", _TITLES["tensorflow"]))
    if old.relative or not file.library_path(path) or target(path).path == path:
        return None
    found = target(path)
    file.mark(old, f"The names that came from `{path}` by `*` were not ported. Import them by name")
    if found.is_unported or is_within(normal(path), V1) or not is_namespace(path):
        return []
    return [old.with_changes(module=trees.name(found.path))]


def _looked_up(file: File, node: cst.Call) -> str | None:
    """The module in `importlib.import_module("tensorflow")` and its like."""
    path = trees.string(node.args[0].value) if node.args else None
    if path is None or not is_within(path, "tensorflow"):
        return None
    if not all(map(str.isidentifier, path.split("."))):  # it goes into a comment and a literal
        return None
    is_lookup = file.imported(node.func) in _BY_NAME or file.builtin(node.func) == "__import__"
    return path if is_lookup else None


def has_lookup(file: File) -> bool:
    return any(_looked_up(file, node) for node in file.scopes.kinds[cst.Call])


def by_name(file: File, old: cst.Call, new: cst.Call) -> cst.Call | None:
    """Looks up the module that took the place of TensorFlow's, or else one that does not exist."""
    if (path := _looked_up(file, old)) is None:
        return None
    file.mark(old, f"`{path}` is looked up by name, so what is done with it was not ported")
    found = normal(path) if is_within(normal(path), "keras") else target(path).path
    if is_within(found, UNPORTED) or is_within(normal(path), V1):
        found = "jgrads.unported"
    first = new.args[0].with_changes(value=file.string(found, old))
    return new.with_changes(args=[first, *new.args[1:]])


def lines(file: File, old: cst.SimpleStatementLine, new: cst.SimpleStatementLine) -> Any:
    """`new` as a line for each of the imports that one became. An empty line reads `pass`."""
    if len(old.body) == 1 and len(new.body) > 1:
        rest = [cst.SimpleStatementLine([each]) for each in new.body[1:]]
        return [new.with_changes(body=new.body[:1]), *rest]
    if new.body or not isinstance(file.scopes.parent(old), cst.Module):
        return new
    has_comment = new.trailing_whitespace.comment or any(x.comment for x in new.leading_lines)
    return new if has_comment else []
