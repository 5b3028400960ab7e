"""What the source tells of whether an expression is a tensor."""

import jax
import libcst as cst

from jgrads._src.porting.names.installed import signature
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.trees import Node

_BLOCKS = (cst.BaseSuite, cst.Module)
_LOOPS = (cst.For, cst.While)
_IDENTITIES = (cst.Is, cst.IsNot, cst.In, cst.NotIn)
_SETTINGS = {"typing", "Optional", "Union", "List", "Tuple", "list", "tuple", "None"}
_SETTINGS |= {"int", "float", "bool", "str"}


def returns_tensor(file: File, node: Node | None) -> bool:
    """Whether `node` calls a function of jgrads that gives one array."""
    found = signature(file.target(node.func).path) if isinstance(node, cst.Call) else None
    return found is not None and found.return_annotation is jax.Array


@search
def is_tensor(file: File, node: Node) -> Step:
    """Whether `node` is sure to be a tensor."""
    if isinstance(node, cst.BinaryOperation):
        return [node.left, node.right]
    if not isinstance(node, cst.Name) or (binding := file.scopes.latest(node)) is None:
        return returns_tensor(file, node)
    scopes = file.scopes
    if binding.value is None or binding.order > scopes.places[node].order:
        return False
    # The assignment must run whenever `node` does, and no later one may come back round a loop.
    block = next(n for n, _ in scopes.ancestors(binding.node) if isinstance(n, _BLOCKS))
    is_last = binding is scopes.variable(node).bindings[-1] or not scopes.is_under(node, _LOOPS)
    is_before = any(outer is block for outer, _ in scopes.ancestors(node))
    return is_before and is_last and [binding.value]


@search
def may_be_traced(file: File, node: Node, compiled: frozenset[Node]) -> Step:
    """Whether `node` seems to depend on the data in a tensor, and not just on its shape.

    The parameters of the `compiled` functions count as tensors, unless they look like settings.
    """
    match node:
        case cst.Name() if binding := file.scopes.latest(node):
            if isinstance(owner := file.scopes.parent(binding.node), cst.Param):
                return file.scopes.function(binding.node) in compiled and _is_data(owner)
            return [binding.value]
        case cst.Call() if returns_tensor(file, node):
            return not _is_of_shapes(file, node)
        case cst.Call() if file.builtin(node.func) in ("abs", "bool", "float", "int", "range"):
            return [argument.value for argument in node.args]
        case cst.Comparison():
            sides = [node.left, *(each.comparator for each in node.comparisons)]
            is_plain = isinstance(node.comparisons[0].operator, _IDENTITIES)
            return not is_plain and not any(isinstance(s, cst.BaseString) for s in sides) and sides
        case cst.BinaryOperation() | cst.BooleanOperation():
            return [node.left, node.right]
        case cst.UnaryOperation():
            return [node.expression]
        case cst.Subscript():
            return [node.value]
    return False


def _is_of_shapes(file: File, node: Node) -> bool:
    """Whether `node` is made of literals and of calls such as `tf.shape`, which are static."""
    if isinstance(node, cst.Call):
        is_size = file.target(node.func).path in ("jgrads.shape", "jgrads.rank", "jgrads.size")
        return is_size or (bool(node.args) and all(_is_of_shapes(file, a) for a in node.args))
    if isinstance(node, cst.Name):
        return not file.scopes.is_read(node)
    return all(_is_of_shapes(file, child) for _, child in trees.children(node))


def _is_data(parameter: cst.Param) -> bool:
    if parameter.name.value in ("self", "cls", "training") or parameter.star in ("*", "**"):
        return False
    if parameter.default is not None and trees.dotted(parameter.default) != "None":
        return False
    if parameter.annotation is None:
        return True
    names = trees.walk(parameter.annotation)
    return any(isinstance(n, cst.Name) and n.value not in _SETTINGS for n in names)


def earlier_value(file: File, node: cst.Name) -> Node | None:
    """What an assignment or a `with` before `node` gave that variable, or the `x` of `x += 1`."""
    scopes = file.scopes
    is_used = scopes.is_read(node) or isinstance(scopes.parent(node), cst.AugAssign)
    binding = scopes.latest(node) if is_used else None
    if binding is None or binding.order > scopes.places[node].order:
        return None
    if isinstance(owner := scopes.parent(binding.node), cst.AsName):
        return getattr(scopes.parent(owner), "item", None)
    return binding.node if isinstance(owner, cst.AugAssign) else binding.value


def imports_stand_in(file: File, node: Node) -> bool:
    """Whether the import of the module computes `node`, with a stand-in in place of a tensor."""
    return bool(file.stand_ins) and not file.scopes.function(node) and _holds_stand_in(file, node)


@search
def _holds_stand_in(file: File, node: Node) -> Step:
    if node in file.stand_ins:
        return True
    if isinstance(node, cst.Name):
        return [earlier_value(file, node)]
    return not isinstance(node, cst.Lambda) and [child for _, child in trees.children(node)]
