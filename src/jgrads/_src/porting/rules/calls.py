"""Rewrites and checks the calls of TensorFlow's functions."""

import libcst as cst

from jgrads._src.porting.names.installed import signature
from jgrads._src.porting.names.targets import (
    UNPORTED,
    Target,
    is_within,
    normal,
    target,
)
from jgrads._src.porting.rules import arguments, references, widths
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File
from jgrads._src.porting.source.tensors import imports_stand_in

# The position of `back_prop` in each loop, which is the same in both versions of TensorFlow.
_BACK_PROP = {f"jgrads.{name}": 4 for name in ("foldl", "foldr", "map_fn", "scan")}
_BACK_PROP |= {"jgrads.while_loop": 5, "jgrads.porting.while_loop_v1": 5}
_STOPS = (
    "If `back_prop` is False, the gradient stops here, as in `tf.function`. Eager TensorFlow "
    "passed it on. Remove `back_prop`, and use `tf.stop_gradient` if that was meant"
)


def library_call(file: File, old: cst.Call, new: cst.Call) -> cst.Call | None:
    _check_back_prop(file, old)
    if (path := file.path(old.func)) is None:
        return None
    found = target(path)
    widths.mark_floats(file, old)
    if found.parameters is not None:
        converted = arguments.converted(file, old, new, found)
        if converted is None:
            return _replaced(file, old, new, references.refused(path, found))
        new = converted
    if is_within(found.path, "jgrads") and not is_within(found.path, UNPORTED):
        if not is_within(found.path, "jgrads.porting") and imports_stand_in(file, old):
            name = found.path.removeprefix("jgrads.")
            note = f"`{name}` waits for its argument to be ported, so that the module imports"
            return _replaced(file, old, new, Target(f"{UNPORTED}.{name}", note=note))
        _check(file, old, new, found.path)
        _check_v1(file, old, normal(path))
    return new


def _replaced(file: File, old: cst.Call, new: cst.Call, found: Target) -> cst.Call:
    file.mark(old, found.note or "")
    file.add_stand_in(old)
    return new.with_changes(func=file.spell(found.path))


def _check(file: File, old: cst.Call, new: cst.Call, path: str) -> None:
    if (wanted := signature(path)) is None:
        return
    name = path.removeprefix("jgrads.")
    keywords = {argument.keyword.value for argument in new.args if argument.keyword}
    key = wanted.parameters.get("key")
    if key is not None and key.kind is key.KEYWORD_ONLY and "key" not in keywords:
        file.mark(old, f"`{name}`: JAX keeps no random state. Pass a `key=` from `jax.random`")
    elif problem := arguments.mismatch(new, wanted):
        file.mark(old, f"`{name}` of jgrads does not take these arguments: {problem}")


def _check_back_prop(file: File, call: cst.Call) -> None:
    """Marks a call of a loop, or a `partial` of one, unless its `back_prop` is plainly True."""
    function, given = call.func, call.args
    if given and file.imported(function) == "functools.partial":
        function, given = given[0].value, given[1:]
    if (at := _BACK_PROP.get(file.target(function).path)) is None:
        return
    named = [a for a in given if a.keyword and a.keyword.value == "back_prop"]
    starred = [a for a in given if a.star]
    placed = [a for a in given if not a.keyword][at : at + 1]
    if any(trees.dotted(a.value) != "True" for a in named or starred or placed):
        file.mark(call, _STOPS)


def _check_v1(file: File, old: cst.Call, path: str) -> None:
    if path == "tensorflow.compat.v1.nn.embedding_lookup":
        note = (
            'If `params` is a list of shards, version 1 split the rows by "mod", and not by "div"'
        )
        file.mark(old, note)
