"""Finds tensors by name, and suggests the inputs and outputs of a graph that states none."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jgrads._src.importer.model import VARIABLES, Node, Ref, Spec
from jgrads._src.importer.preparing.order import ancestors
from jgrads._src.importer.preparing.pruning import writes
from jgrads._src.importer.program import Program

Nodes = Mapping[str, Node]

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
_PIPELINES = re.compile(r"IteratorGetNext|QueueDequeue")
_NO_OUTPUT = re.compile(
    r"Const$|NoOp$|Assert$|Print|Save|Restore|Merge(V2Checkpoints|Summary)|.*Summary|_Argument|"
    r"(Ref)?(Switch|Enter|Exit)|ReadVariableOp|.*Initialized|Iterator|MakeIterator|.*Queue"
)
_TRAINING = re.compile(r"(^|/)(gradients|save|Initializer|report_uninitialized_variables)(_\d+)?/")
_PIVOT = re.compile(r"/(pred_id|switch_t|switch_f)$")
_OUTPUT = re.compile(
    r"^(\w+/)?(out(put)?s?|pred(ictions?|s)?(/Softmax)?|logits|probs?|scores?)$", re.I
)
_MOST_LISTED = 30


def listed(argument: str, names: str | Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"`{argument}` must be a list of tensors' names, got {names!r}")
    return list(names)


def find(name: str, nodes: Nodes, near: Iterable[Ref] = ()) -> Ref:
    """The tensor "node" or "node:1". The end of a node's name will do, if only one has it.

    Of several such nodes, those behind the tensors `near` are preferred.
    """
    node, field, position = re.fullmatch(r"(.*?)(?::(?:(\w+):)?(\d{1,9}))?", name, re.S).groups()  # type: ignore[union-attr]
    found = [node] if node in nodes else [k for k in nodes if k.endswith(f"/{node}")]
    if len(found) > 1:
        behind = ancestors(nodes, (ref.node for ref in near))
        found = [k for k in found if k in behind] or found
    if len(found) == 1:
        return Ref(found[0], int(position or 0), field or "")
    if found:
        raise ValueError(f"{name!r} may be any of {_some(map(repr, found))}")
    last = node.rpartition("/")[2].lower()
    alike = [k for k in nodes if node.lower() in k.lower() or last in k.lower()][:2000] or list(
        nodes
    )[:2000]
    close = difflib.get_close_matches(node, alike, 5, 0.4)
    hint = f". Similar names are {', '.join(map(repr, close))}" if close else ""
    raise ValueError(f"there is no tensor {name!r}{hint}")


def _some(texts: Iterable[str], joint: str = ", ") -> str:
    texts = list(texts)
    more = [f"and {len(texts) - _MOST_LISTED} more"] if len(texts) > _MOST_LISTED else []
    return joint.join(texts[:_MOST_LISTED] + more)


def is_input(node: Node) -> bool:
    return node.op in PLACEHOLDERS or bool(_PIPELINES.match(node.op))


def name_of(ref: Ref) -> str:
    return f"{ref.node}:{ref.position}"


def spec_of(ref: Ref, nodes: Nodes) -> Spec | None:
    """What the graph requires of a value that is fed to `ref`."""
    node = nodes[ref.node]
    if node.op in PLACEHOLDERS and "dtype" in node.attrs:
        dtype, shape = node.attrs["dtype"], node.attrs.get("shape")
        if not isinstance(dtype, np.dtype | str) or not isinstance(shape, tuple | None):
            raise ValueError(f"node {node.name!r} has a malformed dtype or shape")
        return Spec(dtype, shape)
    dtypes = node.attrs.get("output_types", node.attrs.get("component_types"))
    if _PIPELINES.match(node.op) and isinstance(dtypes, list) and ref.position < len(dtypes):
        return Spec(dtypes[ref.position], None)
    return Spec(node.attrs["T"], None) if node.op == "Identity" and "T" in node.attrs else None


def described(spec: Spec | None) -> str:
    if spec is None:
        return ""
    sizes = ["..."] if spec.shape is None else ["?" if n < 0 else str(n) for n in spec.shape]
    return f"{spec.dtype}[{', '.join(sizes)}]"


def likely_ends(nodes: Nodes) -> tuple[list[Ref], list[Ref]]:
    """The tensors that are probably the model's inputs, and those that are its outputs.

    An output depends on an input. Either its name says what it is, or only training uses it.
    """
    model = {k: n for k, n in nodes.items() if not _TRAINING.search(k) and not writes(n.op)}
    users: dict[str, list[str]] = {}
    starts = {Ref(k): None for k, node in model.items() if node.op in PLACEHOLDERS}
    for name, node in model.items():
        for ref in () if node.op.endswith("Summary") else node.inputs:
            users.setdefault(ref.node, []).append(name)
            if ref.node in model and _PIPELINES.match(model[ref.node].op):
                starts[ref] = None
    cut = {ref.node for ref in starts}
    fed = ancestors(model, cut, lambda node: users.get(node.name, ())) or model
    updating = ancestors(nodes, (k for k, n in nodes.items() if writes(n.op)))

    def is_output(name: str, node: Node) -> bool:
        if _NO_OUTPUT.match(node.op) or node.op in VARIABLES or name in cut or _PIVOT.search(name):
            return False
        return bool(_OUTPUT.search(name)) or (name not in users and name not in updating)

    outputs = [Ref(name) for name, node in fed.items() if is_output(name, node)]
    behind = ancestors(
        nodes,
        (ref.node for ref in outputs),
        lambda n: [] if n.name in cut else [r.node for r in n.inputs],
    )
    return [ref for ref in starts if ref.node in behind or not outputs], outputs


def candidates(refs: Iterable[Ref], nodes: Nodes) -> str:
    lines = (f"{name_of(r)!r} {described(spec_of(r, nodes)) or nodes[r.node].op}" for r in refs)
    return "\n  " + (_some(lines, "\n  ") or "none")


def require_fed(program: Program, nodes: Nodes) -> None:
    if unfed := [Ref(k) for k, node in program.main.nodes.items() if node.op == "Placeholder"]:
        listing = candidates(unfed, nodes)
        raise ValueError(f"the outputs need inputs that `inputs` does not name:{listing}")
