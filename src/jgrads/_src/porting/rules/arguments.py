"""Turns the arguments of a call into those of the function that replaces it."""

import inspect

import libcst as cst

from jgrads._src.porting.names.installed import signature
from jgrads._src.porting.names.targets import Target
from jgrads._src.porting.source import trees
from jgrads._src.porting.source.file import File


def _renames(found: Target) -> dict[str, str | None]:
    """The new name of each old parameter, in order, or None for one that is dropped."""
    return {
        each.lstrip("-").partition("=")[0]: None if each[0] == "-" else each.rpartition("=")[2]
        for each in found.parameters or ()
        if each[0] != "+"
    }


def _additions(found: Target) -> dict[str, str]:
    pairs = (each[1:].partition("=") for each in found.parameters or () if each[0] == "+")
    return {key: value for key, _, value in pairs}


def _positions(found: Target) -> list[str | None]:
    """The new function's parameters. Those of Keras's come in the order of the old ones."""
    new = signature(found.path)
    if new is None or "args" in new.parameters:
        return [key for key in _renames(found).values() if key != "name" or new is None]
    return list(new.parameters)


def takes_the_same(found: Target) -> bool:
    """Whether any call of the old function, made as it stands, is either right or an error."""
    pairs = zip(_renames(found).values(), _positions(found), strict=False)
    return not _additions(found) and all(old == new for old, new in pairs)


def converted(file: File, place: cst.Call, call: cst.Call, found: Target) -> cst.Call | None:
    """`call` with the arguments that `found` takes, or None if they cannot be told."""
    renames, positions = _renames(found), _positions(found)
    if any(argument.star for argument in call.args):
        return call if takes_the_same(found) else None
    kept: dict[str, cst.Arg] = {}
    for index, argument in enumerate(call.args):
        if not argument.keyword and index >= len(renames):
            return None
        old = argument.keyword.value if argument.keyword else list(renames)[index]
        if (new := renames.get(old, old)) is None:
            continue
        if new in kept:
            return None
        if isinstance(argument.value, cst.GeneratorExp | cst.NamedExpr):
            argument = argument.with_changes(value=trees.grouped(argument.value))
        is_in_place = positions[len(kept) : len(kept) + 1] == [new]
        stays = not argument.keyword and is_in_place and not any(a.keyword for a in kept.values())
        kept[new] = argument if stays else trees.keyword(argument, new)
    for key, text in _additions(found).items():
        kept.setdefault(key, trees.keyword(cst.Arg(_value(file, place, text)), key))
    arguments = [_joined(file, place, kept)] if found.path == "jgrads.name_scope" else kept.values()
    return with_arguments(call, list(arguments))


def with_arguments(call: cst.Call, arguments: list[cst.Arg]) -> cst.Call:
    """`call` with other `arguments`, which end as the old ones did: with a comma or a comment."""
    if len(arguments) == len(call.args) or not call.args or not arguments:
        return call.with_changes(args=arguments)
    end, plain = call.args[-1], cst.SimpleWhitespace("")
    arguments = [
        a.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=plain)
        if a.value is end.value
        else a
        for a in arguments
    ]
    last = arguments[-1].with_changes(
        comma=end.comma, whitespace_after_arg=end.whitespace_after_arg
    )
    return call.with_changes(args=[*arguments[:-1], last])


def _value(file: File, place: cst.Call, text: str) -> cst.BaseExpression:
    if text.startswith('"'):
        return file.string(text.strip('"'), place)
    if text.endswith("()"):
        return trees.call(file.spell(text[:-2]))
    if text.startswith("tf."):
        return file.spell(text.replace("tf.", "jgrads."))
    return cst.parse_expression(text)


def _joined(file: File, place: cst.Call, given: dict[str, cst.Arg]) -> cst.Arg:
    """The one name that version 1 makes of a scope's `name` and `default_name`."""
    values = [given[key].value for key in ("name", "default_name") if key in given]
    values = [value for value in values if trees.dotted(value) != "None"]
    strings = [i for i, value in enumerate(values) if isinstance(value, cst.BaseString)]
    first, *others = values[: strings[0] + 1] if strings else [*values, file.string("", place)]
    for other in others:
        left = first if isinstance(first, cst.BooleanOperation) else trees.grouped(first)
        first = cst.BooleanOperation(left, cst.Or(), trees.grouped(other))
    return cst.Arg(first)


def mismatch(call: cst.Call, new: inspect.Signature) -> str | None:
    """Why the arguments of `call` do not fit the signature, if they do not."""
    positional = [a for a in call.args if not a.keyword and not a.star]
    keywords = {a.keyword.value: a for a in call.args if a.keyword}
    bind = new.bind_partial if any(a.star for a in call.args) else new.bind
    try:
        bind(*positional, **keywords)
    except TypeError as error:
        return str(error)
    return None
