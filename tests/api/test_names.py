"""The friendly names and their signatures are TensorFlow's, and the docs list them."""

import inspect
import re
from pathlib import Path

import pytest

import jgrads
from tests.api.call import lookup
from tests.api.records import COMPOSED, RENAMED, TESTED_IN
from tests.support.peers import tf

PAGES = {
    "nn": "nn-and-math.md",
    "math": "nn-and-math.md",
    "math.special": "nn-and-math.md",
    "linalg": "linalg.md",
    "image": "image.md",
    "signal": "signal.md",
    "random": "random.md",
}
OUR_OWN = {"accelerate", "cpu_kernels", "jacfwd", "jvp", "traced_checks"}


def public(module):
    return {name for name in dir(module) if not name.startswith("_")}


ON_THE_TOP_PAGE = ("bitwise", "debugging", "nest", "quantization")
MODULES = (*PAGES, "random.experimental", *ON_THE_TOP_PAGE)
EVERY = [f"{m}.{name}" for m in MODULES for name in sorted(public(lookup(jgrads, m)))]
EVERY += sorted(public(jgrads) - OUR_OWN)
PATHS = [path for path in EVERY if inspect.isfunction(lookup(jgrads, path))]


@pytest.mark.parametrize("module", PAGES)
def test_every_tensorflow_name_is_here_or_listed_as_left_out(module):
    manual = (Path(__file__).parents[2] / "docs" / PAGES[module]).read_text(encoding="utf-8")
    here, left_out = manual.split("## Left out")
    listed = set(
        re.findall(rf"`{module}\.(\w+)`", "".join(re.findall(r"^\|.*?\|", left_out, re.M)))
    )
    ours = lookup(jgrads, module)
    assert public(ours) == set(ours.__all__)
    assert public(ours) | listed == public(lookup(tf, module))
    assert not public(ours) & listed
    assert public(ours) <= set(re.findall(r"\w+", "".join(re.findall(r"^\|.*", here, re.M))))


def test_the_page_of_the_top_level_lists_its_names():
    manual = (Path(__file__).parents[2] / "docs" / "tensors.md").read_text(encoding="utf-8")
    table = manual.split("## Functions")[1].split("##")[0]
    listed = set(" ".join(re.findall(r"^\|.*\| (.*) \|$", table, re.M)[1:]).split())
    names = public(jgrads).union(*(public(lookup(jgrads, m)) for m in ON_THE_TOP_PAGE))
    assert listed == {n for n in names - OUR_OWN if not inspect.ismodule(getattr(jgrads, n, None))}


@pytest.mark.parametrize("path", PATHS)
def test_has_its_name_a_docstring_and_a_test(path):
    function = lookup(jgrads, path)
    assert function.__name__ == path.rpartition(".")[2]
    assert function.__doc__
    files = [file for other, file in TESTED_IN.items() if lookup(jgrads, other) is function]
    if files:
        source = Path(__file__).with_name(files[0]).read_text("utf-8")
        assert re.search(rf'\.{function.__name__}\(|\("{function.__name__}", ', source)
    else:
        assert function in {lookup(jgrads, op) for op in {c.op for c in RENAMED + COMPOSED}}


def parameters(function):
    def plain(default):
        if isinstance(default, tf.DType):
            return default.as_numpy_dtype
        if inspect.isfunction(default):
            return default.__name__
        return list(default) if isinstance(default, tuple) else default

    found = inspect.signature(function).parameters.values()
    return [(p.name, plain(p.default)) for p in found if p.kind is not p.KEYWORD_ONLY]


@pytest.mark.parametrize("path", PATHS)
def test_signature_is_tensorflows(path):
    """Only keyword-only parameters may be added."""
    assert parameters(lookup(jgrads, path)) == parameters(lookup(tf, path))
