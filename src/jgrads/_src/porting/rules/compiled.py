"""Removes `tf.function`, and marks the Python that AutoGraph would have turned into ops.

The plain function means what eager TensorFlow does. `jax.jit` would also trace Python's numbers,
which `tf.function` keeps static, so compiling is left to the caller.
"""

import libcst as cst

from jgrads._src.porting.names.targets import UNPORTED, normal
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.functions import called, last_name, named, reached
from jgrads._src.porting.source.scopes import Variable
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import may_be_traced

_COMPILERS = (
    "function",
    "autograph.experimental.do_not_convert",
    "python.eager.def_function.function",
)
_KERAS_COMPILES = ("call", "update_state")
_OF_GRAPHS = ("get_concrete_function", "python_function", "experimental_get_compiler_ir")
_VARYING = ("random.", "numpy.random.", "time.")
_UNDER_JIT = "AutoGraph took this `{}` on a tensor. Under `jax.jit`, use {}"
_CONTROL = {
    cst.If: _UNDER_JIT.format("if", "`tf.cond` or `tf.where`"),
    cst.IfExp: _UNDER_JIT.format("if", "`tf.cond` or `tf.where`"),
    cst.While: _UNDER_JIT.format("while", "`tf.while_loop`"),
    cst.Assert: _UNDER_JIT.format("assert", "`tf.debugging.Assert`"),
}
_FOR = _UNDER_JIT.format("for", "`tf.while_loop` or `tf.scan`")


def is_compiler(path: str | None) -> bool:
    root, _, rest = normal(path or "").partition(".")
    return root in ("tensorflow", "jgrads") and rest.removeprefix("compat.v1.") in _COMPILERS


def _options(file: File, node: cst.CSTNode) -> list[cst.Arg] | None:
    """The options of `tf.function` or `tf.function(**options)`, or None if `node` is neither."""
    if not isinstance(node, cst.Call):
        return [] if is_compiler(file.path(node)) else None
    are_options = all(
        a.star == "**" or trees.dotted(a.keyword) not in (None, "func") for a in node.args
    )
    return list(node.args) if are_options and is_compiler(file.path(node.func)) else None


def wrapped(file: File, node: cst.Call) -> cst.BaseExpression | None:
    """The `f` of `tf.function(f, **options)` or of `tf.function(**options)(f)`."""
    if (
        not node.args
        or node.args[0].star
        or trees.dotted(node.args[0].keyword) not in (None, "func")
    ):
        return None
    if (options := _options(file, node.func)) is None:
        return None
    _check(file, node, [*options, *node.args[1:]])
    return node.args[0].value


def class_of(file: File, old: cst.Call, _new: cst.Call) -> cst.BaseExpression | None:
    """Rewrites `type(tf.function(f))`, which would now be the class of every function."""
    inner = old.args[0].value if len(old.args) == 1 else None
    if not isinstance(inner, cst.Call) or not is_compiler(file.path(inner.func)):
        return None
    if file.builtin(old.func) != "type":
        return None
    file.mark(old, "No function is an instance of this class, since `tf.function` is gone")
    return trees.in_place_of(old, file.spell(f"{UNPORTED}.types.experimental.PolymorphicFunction"))


def is_dropped(file: File, node: cst.Decorator) -> bool:
    if (options := _options(file, node.decorator)) is not None:
        _check(file, node, options)
    return options is not None


def _check(file: File, node: cst.CSTNode, options: list[cst.Arg]) -> None:
    if any(trees.dotted(a.keyword) == "input_signature" or not a.keyword for a in options):
        file.mark(node, "`tf.function` is gone, so no `input_signature` converts the arguments")


def not_in_place(file: File, old: cst.AugAssign, new: cst.AugAssign) -> cst.Assign | None:
    """Rewrites `x += 1` on an argument, which would now change the caller's NumPy array."""
    if not isinstance(old.target, cst.Name) or not _is_compiled_argument(file, old.target):
        return None
    operator = getattr(cst, type(old.operator).__name__.removesuffix("Assign"))()
    value = new.value if isinstance(new.value, cst.BaseNumber) else trees.grouped(new.value)
    total = cst.BinaryOperation(new.target, operator, value)
    return cst.Assign([cst.AssignTarget(new.target)], total, new.semicolon)


def passed_on(file: File, old: cst.Arg, new: cst.Arg) -> cst.Arg | None:
    """Protects an argument that goes on to a function of the file which has `x += 1` or such."""
    call = file.scopes.parent(old)
    if old.star or not isinstance(call, cst.Call) or not _is_compiled_argument(file, old.value):
        return None
    if not _changes_argument(file, last_name(call.func)):
        return None
    return new.with_changes(value=trees.call(file.spell("jgrads.porting.own_copy"), new.value))


def _is_compiled_argument(file: File, node: cst.CSTNode) -> bool:
    return file.scopes.function(node) in file.compiled and _is_argument(file, node)


@search
def _is_argument(file: File, node: cst.CSTNode | Variable) -> Step:
    """Whether `node` may be an argument of a function, or a part of one."""
    match node:
        case Variable(bindings):
            is_given = any(isinstance(file.scopes.parent(b.node), cst.Param) for b in bindings)
            return is_given or [binding.value for binding in bindings]
        case cst.Name():
            return [file.scopes.variable(node)]
    return isinstance(node, cst.Subscript) and [node.value]


@search
def _changes_argument(file: File, name: str) -> Step:
    """Whether a plain function of this name has `x += 1` on an argument, or calls one that has."""
    found = named(file, name)
    changes = (n for f in found for n in trees.walk(f) if isinstance(n, cst.AugAssign))
    names = (n.target for n in changes if isinstance(n.target, cst.Name))
    plain = (n for n in names if file.scopes.function(n) not in file.compiled)
    return any(_is_argument(file, n) for n in plain) or called(found)


def mark_control_flow(file: File) -> None:
    """Marks branches and loops on tensors, in compiled functions and in those that they call."""
    scopes = file.scopes
    methods = (f for f in scopes.kinds[cst.FunctionDef] if f.name.value in _KERAS_COMPILES)
    compiled = file.compiled.union(methods)
    inside = set(reached(file, compiled))
    for kind, note in (*_CONTROL.items(), (cst.For, _FOR)):
        for node in scopes.kinds[kind] if inside else ():
            if not any(outer in inside for outer, _ in scopes.ancestors(node)):
                continue
            if kind is not cst.For:
                is_traced = may_be_traced(file, node.test, compiled)
            else:  # a loop over an array is unrolled, but a range needs its length
                limits = node.iter.args if _is_range(file, node.iter) else ()
                is_traced = any(may_be_traced(file, a.value, compiled) for a in limits)
            if is_traced:
                file.mark(node, note)
    for node in scopes.kinds[cst.Attribute]:
        if node.attr.value in _OF_GRAPHS:
            file.mark(node, f"A plain function has no `{node.attr.value}`. See `jax.jit(f).lower`")


def mark_effects(file: File) -> None:
    """Marks Python's own draws and counters in compiled functions, where they ran only once."""
    for function in reached(file, file.compiled):
        for node in trees.walk(function):
            if isinstance(node, cst.Call):
                has_effect = file.imported(node.func).startswith(_VARYING)
            else:
                is_count = isinstance(node, cst.AugAssign) and type(node.target) is cst.Attribute
                has_effect = is_count or isinstance(node, cst.Global)
            if has_effect:
                file.mark(node, "`tf.function` ran this while tracing. It now runs in every call")


def _is_range(file: File, node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Call):
        return False
    return file.builtin(node.func) == "range" or file.target(node.func).path == "jgrads.range"


def functions(file: File) -> frozenset[cst.CSTNode]:
    """The functions that `tf.function` traced."""
    given = [wrapped(file, node) for node in file.scopes.kinds[cst.Call]]
    names = {last_name(node) for node in given if node}
    return frozenset(node for node in given if isinstance(node, cst.Lambda)) | {
        node
        for node in file.scopes.kinds[cst.FunctionDef]
        if node.name.value in names
        or any(_options(file, each.decorator) is not None for each in node.decorators)
    }
