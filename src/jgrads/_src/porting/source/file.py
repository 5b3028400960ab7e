"""A file that is being ported: what its names refer to, and the imports and marks that it gains."""

import builtins
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import libcst as cst

from jgrads._src.porting.names.targets import (
    DEPENDENTS,
    LIBRARIES,
    UNPORTED,
    Target,
    is_namespace,
    is_within,
    target,
)
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.scopes import Binding, Scopes, Variable
from jgrads._src.porting.source.trees import Node

MARK = "# PORT: "

# The modules from which new names are spelled, and what a file would call each.
_ROOTS = {
    UNPORTED: "unported",
    "jgrads.porting": "porting",
    "jgrads": "tf",
    "keras": "keras",
    "jax.numpy": "jnp",
    "inspect": "inspect",
    "logging": "logging",
}
_TENSORFLOW = re.compile(r"tensorflow|tf|tf_?(compat_)?v?1")
_MAY_NOT_RUN = (cst.If, cst.FunctionDef, cst.ClassDef, cst.ExceptHandler)


def passed_on(imported: str) -> str | None:
    """The library that an import such as `from .backend import tf` takes from another module.

    Many packages have a `keras` of their own, so that counts only from a module such as `compat`.
    """
    root, *rest = parts = imported.split(".")
    if root in LIBRARIES or not rest:
        return None
    if rest[-1] == "keras" and "compat" in parts[-2]:
        return "keras"
    return "tensorflow" if _TENSORFLOW.fullmatch(rest[-1]) else None


class File:
    def __init__(self, module: cst.Module, text: str, packages: Collection[str]) -> None:
        """`packages` are those that are ported together with this file."""
        self.scopes = Scopes(module)
        self.comments: dict[Node, dict[str, None]] = defaultdict(dict)  # above each statement
        self.needed: dict[str, str] = {}  # the modules to import, and their names
        self.compiled: frozenset[Node] = frozenset()  # the functions given to `tf.function`
        self.stand_ins: set[Node] = set()
        self.doubtful: set[Variable] = set()  # stand-ins, if the import skips a statement
        self.answers: dict[Any, dict[Any, Any]] = defaultdict(dict)  # by question, then by node
        self._earlier_marks = {line.rstrip() for line in re.findall(MARK + r"[^\r\n]*", text)}
        self._said: set[str] = set()
        self._roots = {*LIBRARIES, *(name for name in DEPENDENTS if name not in packages)}
        self._origins: dict[Binding, str | None] = {}
        imports = [b.imported for found in self.scopes.bound.values() for b in found if b.imported]
        imports += [trees.dotted(node.module) or "" for node in self._star_imports()]
        self.libraries = [path for path in map(self.library_path, imports) if path]
        bindings = (b for found in self.scopes.bound.values() for b in found)
        for binding in sorted(bindings, key=lambda b: b.order):  # so that each takes one step
            self.origin(binding)

    def _star_imports(self) -> list[cst.ImportFrom]:
        found = self.scopes.kinds[cst.ImportFrom]
        return [n for n in found if isinstance(n.names, cst.ImportStar) and not n.relative]

    def library_path(self, imported: str) -> str | None:
        """An imported dotted name, if it is one that porting concerns."""
        if imported.partition(".")[0] in self._roots:
            return imported
        return passed_on(imported)

    def origin(self, binding: Binding | None) -> str | None:
        """The dotted name that a binding imports, or the module that it gives another name."""
        if binding is not None and binding not in self._origins:
            self._origins[binding] = None  # ends a cycle such as `a = b; b = a`
            if binding.imported:
                self._origins[binding] = self.library_path(binding.imported)
            elif (path := self.path(binding.value)) and (
                is_namespace(path) or is_within(path, UNPORTED)
            ):
                self._origins[binding] = path
        return None if binding is None else self._origins[binding]

    def path(self, node: Node | None) -> str | None:
        """The full dotted name of `node`, such as "tensorflow.nn.relu" for `nn.relu`."""
        if isinstance(node, cst.Attribute):
            return (base := self.path(node.value)) and f"{base}.{node.attr.value}"
        return self.origin(self.scopes.latest(node)) if isinstance(node, cst.Name) else None

    def target(self, node: Node | None) -> Target:
        """What `node` becomes. Its path is empty unless `node` is a name of a library."""
        return target(path) if (path := self.path(node)) else Target()

    def builtin(self, node: Node) -> str | None:
        """The name of the built-in that `node` is."""
        if isinstance(node, cst.Name) and hasattr(builtins, node.value):
            found = self.scopes.variable(node).bindings
            is_same = all((b.imported or "").startswith(("six.", "builtins.")) for b in found)
            return node.value if is_same else None
        return None

    def imported(self, node: Node) -> str:
        """The dotted name by which `node` was imported, from any library, or ""."""
        if isinstance(node, cst.Attribute):
            return (base := self.imported(node.value)) and f"{base}.{node.attr.value}"
        binding = self.scopes.latest(node) if isinstance(node, cst.Name) else None
        return (binding and binding.imported) or ""

    def mark(self, node: Node, note: str, once: bool = False) -> None:
        """Puts `note` in a comment above the statement of `node`, or only above the first such."""
        comment = MARK + f"{note}.".encode("ascii", "backslashreplace").decode()
        if comment in self._earlier_marks or (once and comment in self._said):
            return
        self._said.add(comment)
        self.comment(node, comment)

    def comment(self, node: Node, comment: str) -> None:
        while not hasattr(node, "leading_lines") or isinstance(node, cst.Decorator):
            node = self.scopes.parent(node)
        self.comments[node][comment] = None

    def add_stand_in(self, node: Node) -> None:
        self.stand_ins.add(node)
        for known in self.answers.values():
            known.pop(node, None)

    def spell(self, path: str) -> cst.Name | cst.Attribute:
        """An expression for a dotted `path`, which holds anywhere in the file."""
        root = next(root for root in _ROOTS if is_within(path, root))
        if root not in self.needed:
            self.needed[root] = self._name_for(root)
        return trees.name(self.needed[root] + path[len(root) :])

    def string(self, text: str, place: Node) -> cst.SimpleString:
        """A literal that may stand at `place`. In an f-string it needs the other kind of quote."""
        outer = (n for n, _ in self.scopes.ancestors(place) if isinstance(n, cst.FormattedString))
        quote = "'" if any(n.end == '"' for n in outer) else '"'
        return cst.SimpleString(quote + text + quote)

    def has_import(self, root: str, name: str) -> bool:
        """Whether the import of the module itself binds `name` to what will be `root`."""
        found = self.scopes.bound.get(name, [])
        is_sure = any(not self.scopes.is_under(b.node, _MAY_NOT_RUN) for b in found)
        return is_sure and all(self._becomes(b) == root or self._is_fallback(b) for b in found)

    def _becomes(self, binding: Binding) -> str | None:
        path = self.origin(binding)
        return target(path).path if path else binding.imported

    def _is_fallback(self, binding: Binding) -> bool:
        return self.scopes.is_under(binding.node, cst.ExceptHandler)

    def _name_for(self, root: str) -> str:
        name = _ROOTS[root]
        while not self.has_import(root, name) and name in (*self.scopes.bound, *self.scopes.reads):
            name = "jgrads" if name == "tf" else f"{name}_"
        return name
