"""Rewrites what code for Keras 2 does, and Keras 3 reads otherwise."""

import libcst as cst

from jgrads._src.porting.names.targets import is_within
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.searching import Step, search
from jgrads._src.porting.source.tensors import earlier_value

# Keras 2 has the name first, and Keras 3 the shape.
_ADD_WEIGHT = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_NOT_CALLED = {
    "reset_states": "Keras 3 calls `reset_state`, and not `reset_states`",
    "train_step": "On JAX, Keras calls `train_step(state, data)`, which returns the new state",
    "test_step": "On JAX, Keras calls `test_step(state, data)`, which returns the new state",
    "predict_step": "On JAX, Keras calls `predict_step(state, data)`",
}


def add_weight(file: File, old: cst.Call, new: cst.Call) -> cst.Call | None:
    if trees.dotted(old.func) != "self.add_weight" or not old.args:
        return None
    first = old.args[0]
    has_shape = any(trees.dotted(argument.keyword) == "shape" for argument in old.args)
    if first.keyword or first.star or not (has_shape or isinstance(first.value, cst.BaseString)):
        return None
    named = [
        a if a.keyword or a.star else trees.keyword(a, key)
        for a, key in zip(new.args, _ADD_WEIGHT, strict=False)
    ]
    return new.with_changes(args=[*named, *new.args[len(named) :]])


def mark_method(file: File, old: cst.FunctionDef, _new: cst.FunctionDef) -> None:
    owner = file.scopes.places[old].scope.node
    if old.name.value not in _NOT_CALLED or not isinstance(owner, cst.ClassDef):
        return
    is_keras = any(is_within(file.target(base.value).path, "keras") for base in owner.bases)
    if is_keras and len(old.params.params) < 3:  # one for JAX has a `state` too
        file.mark(old, _NOT_CALLED[old.name.value])


def refusal(file: File, old: cst.Raise, new: cst.Raise) -> cst.Expr | None:
    """Makes a warning of the `ImportError` by which a library refuses a version of Keras."""
    error = old.exc.func if isinstance(old.exc, cst.Call) else None
    if error is None or new.exc is None or file.builtin(error) != "ImportError":
        return None
    branch = next((n for n, _ in file.scopes.ancestors(old) if isinstance(n, cst.If)), None)
    if branch is None or not _reads_version(file, branch.test):
        return None
    file.mark(old, "This refused a version of Keras, and now warns. Test the layers on Keras 3")
    return cst.Expr(trees.call(file.spell("jgrads.porting.warn_of"), new.exc), new.semicolon)


@search
def _reads_version(file: File, node: cst.CSTNode) -> Step:
    match node:
        case cst.Name():
            return [earlier_value(file, node)]
        case cst.Attribute(owner, cst.Name("version" | "__version__")):
            return file.target(owner).path == "keras"
        case cst.Call(function, [owner, name, *_]) if file.builtin(function) == "getattr":
            is_version = trees.string(name.value) in ("version", "__version__")
            return is_version and file.target(owner.value).path == "keras"
    return [child for _, child in trees.children(node)]
