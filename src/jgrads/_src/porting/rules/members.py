"""Rewrites the members of tensors, and those of their shapes and dtypes.

A JAX array's shape is a tuple and its dtype is NumPy's. They stay so wherever that means the same.
"""

import libcst as cst

from jgrads._src.porting.names.targets import UNPORTED, is_within
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.tensors import imports_stand_in
from jgrads._src.porting.source.uses import METHODS, OWN, member_of, needs_class

_WRAPPERS = {"shape": "jgrads.TensorShape", "dtype": "jgrads.as_dtype"}
_IN_OTHER_LIBRARIES = ("max", "min", "size", "dims", "is_integer", "is_complex")
_GET_SHAPES = ("build", "compute_output_shape")


def shows_tensors(file: File) -> bool:
    """Whether the file has a member that only TensorFlow has, as in `x.shape.as_list()`."""
    for node in file.scopes.kinds[cst.Attribute]:
        name, parent = node.attr.value, file.scopes.parent(node)
        if name == "get_shape" and isinstance(parent, cst.Call):
            member, own = member_of(file, parent), OWN["shape"]
        elif name in OWN and not file.imported(node):
            member, own = member_of(file, node), OWN[name]
        else:
            continue
        if (
            member in own
            and member not in _IN_OTHER_LIBRARIES
            and member not in file.scopes.members
        ):
            return True
    return False


def method(file: File, old: cst.Call, new: cst.Call) -> cst.BaseExpression | None:
    """Rewrites `x.get_shape()`, `x.set_shape(s)` and `x.numpy()`."""
    if not isinstance(old.func, cst.Attribute) or not isinstance(new.func, cst.Attribute):
        return None
    name, owner = old.func.attr.value, old.func.value
    if name not in METHODS or (name != "set_shape" and old.args):
        return None
    if _is_own(file, owner):
        return None
    function = file.spell(f"jgrads.porting.{name}")
    first = _receiver(new.func)
    if new.args:
        gap = new.whitespace_before_args
        comma = cst.Comma(whitespace_after=cst.SimpleWhitespace(" ") if gap.empty else gap)
        first = first.with_changes(comma=comma)
    blank = cst.SimpleWhitespace("")
    return new.with_changes(func=function, args=[first, *new.args], whitespace_before_args=blank)


def _receiver(node: cst.Attribute) -> cst.Arg:
    """What stands before the dot, as an argument. A line break and comment there are kept."""
    before = node.dot.whitespace_before
    return cst.Arg(node.value, whitespace_after_arg=before)  # type: ignore[arg-type]


def attribute(file: File, old: cst.Attribute, new: cst.Attribute) -> cst.BaseExpression | None:
    """Rewrites `x.shape` and `x.dtype` where they are used as TensorFlow's."""
    kind = old.attr.value
    if kind not in OWN or file.scopes.is_written(old) or _is_own(file, old.value):
        return None
    if imports_stand_in(file, old):
        return None
    member = member_of(file, old)
    if member in OWN[kind] and member not in file.scopes.members and not file.imported(old):
        return trees.call(file.spell(_WRAPPERS[kind]), new)
    if not needs_class(file, old, kind):
        return None
    function = file.spell(f"jgrads.porting.{kind}")
    return trees.in_place_of(new, cst.Call(function, [_receiver(new)]))


def size_value(file: File, old: cst.Attribute, new: cst.Attribute) -> cst.BaseExpression | None:
    """Rewrites version 1's `x.shape[0].value` and `x.get_shape()[0].value`."""
    if old.attr.value != "value" or not isinstance(old.value, cst.Subscript):
        return None
    shape = getattr(old.value.value, "func", old.value.value)
    is_size = isinstance(shape, cst.Attribute) and shape.attr.value in ("shape", "get_shape")
    if not is_size or file.scopes.is_written(old):
        return None
    function = file.spell("jgrads.porting.dimension_value")
    return trees.in_place_of(new, cst.Call(function, [_receiver(new)]))


def parameter(file: File, old: cst.Name, new: cst.Name) -> cst.BaseExpression | None:
    """Rewrites `input_shape.as_list()` in a layer, to which Keras 3 gives a tuple."""
    if _is_given_by_keras(file, old) and member_of(file, old) in OWN["shape"]:
        return trees.call(file.spell(_WRAPPERS["shape"]), new)
    return None


def _is_given_by_keras(file: File, node: cst.Name) -> bool:
    binding = file.scopes.latest(node) if "shape" in node.value else None
    if binding is None or not isinstance(file.scopes.parent(binding.node), cst.Param):
        return False
    function = file.scopes.function(binding.node)
    return isinstance(function, cst.FunctionDef) and function.name.value in _GET_SHAPES


def inspection(file: File, old: cst.Call, _new: cst.Call) -> None:
    """Marks `hasattr(x, "numpy")`, which no longer tells a tensor."""
    if file.builtin(old.func) in ("hasattr", "getattr") and old.args[1:]:
        owner, name = file.target(old.args[0].value).path, trees.string(old.args[1].value)
        if name in METHODS:
            file.mark(old, f"A JAX array has no `{name}`. Use `tf.is_tensor` and `porting.{name}`")
        elif owner and not is_within(owner, UNPORTED):
            library = "Keras 3" if is_within(owner, "keras") else "jgrads"
            file.mark(old, f"This now looks in {library}, which has other names")


def _is_own(file: File, node: cst.CSTNode) -> bool:
    """Whether `node` is the instance of a class of the file, and so no tensor."""
    is_super = isinstance(node, cst.Call) and file.builtin(node.func) == "super"
    return is_super or trees.dotted(node) in ("self", "cls")
