"""Finds layers in a file's graph, where only the names of the nodes show them."""

import re
from collections.abc import Iterable, Mapping

from jgrads._src.importer.model import VARIABLES, Node, Ref
from jgrads._src.importer.preparing import parts

Path = tuple[str, ...]

_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")
_MASKS = ("NotEqual", "Equal", "Any", "All", "LogicalAnd", "LogicalOr", "LogicalNot")


def _unnumbered(name: str) -> str:
    return re.sub(r"(_\d+)+$", "", name)


def _is_numbered(scope: str, layer: str) -> bool:
    """TensorFlow adds a number to a scope that is opened again, as by a shared layer."""
    return bool(re.fullmatch(re.escape(layer) + r"(_\d+)+", scope))


class Scopes:
    """The nodes behind `outputs`, each with its path of layers.

    `variables` has TensorFlow's name for each variable's node.
    """

    def __init__(
        self, nodes: Mapping[str, Node], outputs: Iterable[Ref], variables: Mapping[str, str]
    ) -> None:
        self._all, self._variables = nodes, variables
        outputs = list(outputs)
        self._outputs = [parts.maker(nodes, ref) for ref in outputs]
        needed = parts.behind(nodes, outputs)
        self._nodes = {name: node for name, node in nodes.items() if name in needed}
        calls = tuple(f"{r.node}/" for r in outputs if nodes[r.node].op == "_Results")
        self.paths: dict[str, Path] = {}
        for name, node in self._nodes.items():
            if node.op not in VARIABLES:
                inner = name.removeprefix(next(filter(name.startswith, calls), ""))
                self.paths[name] = tuple(p for p in inner.split("/") if not _CALL.fullmatch(p))
        # An op's own constants and reads lie under its name, which makes it no layer.
        self._ops = {path for name, path in self.paths.items() if nodes[name].op != "_Argument"}
        self._readers: dict[str, list[Path]] = {}
        for name, path in self.paths.items():
            for ref in () if nodes[name].op == "_Argument" else nodes[name].inputs:
                if variable := parts.variable_of(nodes, ref):
                    self._readers.setdefault(variable, []).append(path[:-1])

    def layers_of(self, variable: str) -> frozenset[str]:
        """The layers and models in which the variable of this node is read."""
        found = set(self._variables.get(variable, "").split("/")[:-1])
        for path in self._readers.get(variable, ()):
            scopes = [part for i, part in enumerate(path) if path[: i + 1] not in self._ops]
            found.update([s for s in scopes if not any(_is_numbered(s, k) for k in found)])
        return frozenset(found)

    def layer(self, name: str) -> Ref | None:
        """The output of the layer `name`, or None if there is no such layer."""
        scopes = self._scopes_by_variables(name) or self._scopes_by_name(tuple(name.split("/")))
        outputs = [ref for scope in scopes for ref in self._outputs_of(scope)]
        if len(outputs) > 1:
            listed = ", ".join(repr(f"{ref.node}:{ref.position}") for ref in outputs[:10])
            raise ValueError(f"the layer {name!r} has several outputs. Name one of them: {listed}")
        return outputs[0] if outputs else None

    def _scopes_by_variables(self, name: str) -> list[Path]:
        """The first scope that reads each variable of the layer, whatever number that has."""
        found: dict[Path, None] = {}
        for variable, paths in self._readers.items():
            if name in self._variables.get(variable, "").split("/")[:-1]:
                places = [i for i, s in enumerate(paths[0]) if s == name or _is_numbered(s, name)]
                found.update({paths[0][: i + 1]: None for i in places[:1]})
        return list(found)

    def _scopes_by_name(self, name: Path) -> list[Path]:
        folders = {path[:i] for path in self.paths.values() for i in range(len(name), len(path))}
        found = sorted(f for f in folders - self._ops if f[-len(name) :] == name)
        # If a second call of "relu" took the scope "relu_1", the layer "relu_1" got "relu_1_1".
        is_taken = any(_is_numbered(folder[-1], name[-1]) for folder in folders - self._ops)
        if (
            found
            and name[-1] != _unnumbered(name[-1])
            and (is_taken or self._has_renumbered_scopes())
        ):
            raise ValueError(
                f"this file numbers its scopes otherwise than its layers, so {name[-1]!r} may be "
                "another layer. Name a tensor, or import the live model"
            )
        return found

    def _has_renumbered_scopes(self) -> bool:
        """Some releases of Keras 3 trace the layer "dense" in the scope "dense_1"."""
        for variable, (path, *_) in self._readers.items():
            for layer in self._variables.get(variable, "").split("/")[-2:-1]:
                if layer not in path and any(_is_numbered(scope, layer) for scope in path):
                    return True
        return False

    def _outputs_of(self, scope: Path) -> list[Ref]:
        """The tensors of `scope` that are used outside it, but for Keras's masks."""
        inside = {k for k, path in self.paths.items() if path[:-1][: len(scope)] == scope}
        outside = (node for name, node in self._nodes.items() if name not in inside)
        used = [parts.maker(self._all, ref) for node in outside for ref in node.inputs]
        leaving = list(dict.fromkeys(r for r in used + self._outputs if r.node in inside))
        return [ref for ref in leaving if self._all[ref.node].op not in _MASKS] or leaving

    def counterpart(self, ref: Ref, other: "Scopes") -> Ref | None:
        """The tensor here that `ref` is in `other`, which is the same model in another mode."""
        ref = parts.maker(self._all, ref)
        if ref.node in self._nodes:
            return ref
        if (path := other.paths.get(ref.node)) is None:
            return None
        # Keras's own signature puts all in one more scope, which has the model's name.
        roots = {p[:1] for p in self.paths.values() if len(p) > 1}
        for start, skipped in ((), 0), ((), 1), *((root, 0) for root in roots if len(roots) == 1):
            here = (*start, *path[skipped:])
            for depth in range(1, len(path) - skipped):
                is_output = other._outputs_of(path[:-depth]) == [ref]
                if is_output and len(outputs := self._outputs_of(here[:-depth])) == 1:
                    return outputs[0]
            op = self._all[ref.node].op
            found, theirs = self._namesakes(here, op), other._namesakes(path, op)
            # With one `mul` more in one mode, "mul_1" is not the same tensor in both.
            if len(found) == len(theirs):
                same = [name for name in found if self.paths[name] == here]
                if len(same) == 1:
                    return ref._replace(node=same[0])
        return None

    def _namesakes(self, path: Path, op: str) -> list[str]:
        folder = (name for name, other in self.paths.items() if other[:-1] == path[:-1])
        return [name for name in folder if self._all[name].op == op]
