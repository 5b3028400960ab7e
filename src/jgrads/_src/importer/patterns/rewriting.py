"""Puts a fused node in the place of each pattern, in one pass over a function."""

from collections.abc import Collection, Iterator, Mapping

from jgrads._src.importer.model import Function, FunctionName, Node, Ref
from jgrads._src.importer.patterns import activations, convolutions, norms  # noqa: F401
from jgrads._src.importer.patterns.fusions import FUSED, FUSIONS
from jgrads._src.importer.patterns.matching import Match, Scope
from jgrads._src.importer.preparing.order import before, functions_named


def fused(
    nodes: Mapping[str, Node], functions: Mapping[str, Function], supplied: Collection[str]
) -> dict[str, Node]:
    """Pruned `nodes` with their patterns fused. An inner node stays if anything else needs it."""
    result, covered = dict(nodes), set()
    scope = Scope(result, functions, supplied)
    places = {name: i for i, name in enumerate(nodes)}
    has_more_outputs = {ref.node for n in nodes.values() for ref in n.inputs if ref.position}
    for name, node in nodes.items():
        fusions = () if name in has_more_outputs else FUSIONS.get(node.op, ())
        for kernel, match in ((f.kernel, m) for f in fusions for m in f.find(scope, node)):
            inner = sorted({n.name: n for n in match.nodes}.values(), key=lambda n: places[n.name])
            result |= {new.name: new for new in _replacements(kernel, match, inner)}
            covered |= {n.name for n in inner}
            break
    needed: set[str] = set()
    for name, node in reversed(result.items()):
        if name in needed or name not in covered:
            needed.update([name, *before(node)])
    return {name: node for name, node in result.items() if name in needed}


def _replacements(kernel: str, match: Match, inner: list[Node]) -> Iterator[Node]:
    """The fused node, which has the name and the place of the last of `inner`.

    A pattern may name a node `first`, whose value the kernel gives too. The fused node then stands
    there, ahead of all that use it, and the last node only takes the second output.
    """
    inputs = {k: v for k, v in match.named.items() if isinstance(v, Ref)}
    settings = {k: v for k, v in match.named.items() if k not in inputs}
    first, last = settings.pop("first", None), inner[-1]
    parameters = tuple(f":{name}" for name in inputs)
    moved = dict(zip(inputs.values(), map(Ref, parameters), strict=True))
    body = {
        n.name: n._replace(inputs=tuple(moved.get(ref, ref) for ref in n.inputs), controls=())
        for n in inner
    }
    results = tuple(Ref(n.name) for n in (first, last) if n)
    attrs = {
        "kernel": kernel,
        "names": tuple(inputs),
        "settings": settings,
        "plain": Function(parameters, body, results),
        "functions": [FunctionName(name) for n in inner for name in functions_named(n)],
    }
    controls = tuple({name: None for n in inner for name in n.controls})
    if first is None:
        yield Node(last.name, FUSED, tuple(inputs.values()), controls, attrs)
    else:
        yield Node(first.name, FUSED, tuple(inputs.values()), first.controls, attrs)
        yield Node(last.name, "_Argument", (Ref(first.name, 1),), controls)


def unfused(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """`nodes`, with those that a fused node stands for in its place. This undoes `fused`."""
    result: dict[str, Node] = {}
    for node in nodes.values():
        if _is_fused(node):
            plain = node.attrs["plain"]
            given = dict(zip(map(Ref, plain.parameters), node.inputs, strict=True))
            for name, inner in plain.nodes.items():
                inputs = tuple(given.get(ref, ref) for ref in inner.inputs)
                result.setdefault(name, inner._replace(inputs=inputs))
        is_replacement = _is_fused(node) or node.op == "_Argument"
        original = result.get(node.name, node) if is_replacement else node
        result[node.name] = original._replace(controls=node.controls)
    return result


def _is_fused(node: Node) -> bool:
    return node.op == FUSED and isinstance(node.attrs.get("plain"), Function)
