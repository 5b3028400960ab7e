"""The tables agree with TensorFlow's own names and signatures."""

import importlib
import inspect
from operator import attrgetter

import pytest
import tensorflow as tf

from jgrads._src.porting.names import keras, v1
from jgrads._src.porting.names.installed import signature
from jgrads._src.porting.names.targets import V1, target

NAMESPACES = "bitwise debugging dtypes image linalg math nest nn quantization random signal"


def find(root, path):
    try:
        return attrgetter(path)(root)
    except AttributeError:
        return None


def parameters(function):
    """The names and defaults. A list and a tuple count alike."""
    found = inspect.signature(function).parameters.values()
    return [(p.name, tuple(p.default) if isinstance(p.default, list) else p.default) for p in found]


def old_names(row):
    return [p.lstrip("-").partition("=")[0] for p in row.parameters if p[0] != "+"]


def v1_functions():
    for namespace in ("", *NAMESPACES.split()):
        module = find(tf.compat.v1, namespace) if namespace else tf.compat.v1
        for name in dir(module):
            if inspect.isfunction(function := getattr(module, name)) and name[0] != "_":
                yield f"{namespace}.{name}".lstrip("."), function


def test_a_function_whose_arguments_stay_has_the_same_signature_in_both_versions():
    different = []
    for name, function in v1_functions():
        found = target(f"{V1}.{name}")
        new = find(tf, found.path.removeprefix("jgrads."))
        if found.parameters is None and new and new is not tf.no_op and "raw_ops" not in found.path:
            different += [name] * (parameters(function) != parameters(new))
    assert not different


def test_the_rows_list_the_old_parameters_in_order():
    wrong = []
    for name, row in v1.ROWS.items():
        old = find(tf.compat.v1, name)
        assert old is not None, name
        if row.parameters is not None and old_names(row) != [key for key, _ in parameters(old)]:
            wrong.append(name)
    assert not wrong


def test_the_rows_keep_the_old_defaults():
    """None selects the default in jgrads, and names have no bearing."""
    wrong = []
    for name, row in v1.ROWS.items():
        if row.parameters is None or not (new := find(tf, row.new)):
            continue
        before, after = dict(parameters(find(tf.compat.v1, name))), dict(parameters(new))
        for each in row.parameters:
            a, b = before.get(each.partition("=")[0]), after.get(each.rpartition("=")[2])
            is_free = any(x is None or x is inspect.Parameter.empty for x in (a, b))
            wrong += [(name, each)] * (not is_free and each != "name" and a != b)
    assert not wrong


def test_every_row_leads_to_a_name_that_takes_its_parameters():
    rows = {f"{V1}.{name}": row for name, row in v1.ROWS.items()}
    rows |= {f"tensorflow.keras.{name}": row for name, row in keras.ROWS.items()}
    assert not [path for path in rows if target(path).is_unported]
    unknown = {
        (path.rpartition(".")[2], key)
        for path, row in rows.items()
        if (new := signature(target(path).path)) and "keywords" not in new.parameters
        for key in (p.lstrip("+").split("=")[p[0] != "+" and -1] for p in row.parameters or ())
        if key[0] != "-" and key not in new.parameters
    }
    # The first is joined with `name`, and a call with the second is marked.
    assert unknown == {("name_scope", "default_name"), ("embedding_lookup", "partition_strategy")}


@pytest.mark.parametrize("name", v1.INTERNALS)
def test_a_private_function_starts_with_the_parameters_of_its_public_namesake(name):
    module, wrong = importlib.import_module(f"tensorflow.python.{name}"), []
    for key, function in vars(module).items():
        if not inspect.isfunction(function) or key[0] == "_":
            continue
        is_helper = key in ("cast", "einsum") and name != "ops.math_ops"  # imported from elsewhere
        if not target(f"{module.__name__}.{key}").is_unported and not is_helper:
            public = find(tf.compat.v1, v1.INTERNALS[name] + key)
            pairs = zip(parameters(function)[:3], parameters(public or function), strict=False)
            renamed = {"value": "input", "features": "input", "x": "input"}
            wrong += [key for (a, _), (b, _) in pairs if renamed.get(a, a) != renamed.get(b, b)]
    assert not wrong
