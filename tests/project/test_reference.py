"""The generated files are current, and the op reference is complete."""

import inspect
import re

import pytest

from jgrads import raw_ops
from jgrads.flax import from_keras
from tests import public_api
from tools import api_pages, generate, reference, site

CHOOSE = (
    "Max",
    "Min",
    "TopK",
    "Nth",
    "Dilation",
    "Stitch",
    "Isotonic",
    "Abs",
    "Relu",
    "elu",
    "Elu",
)


@pytest.mark.parametrize("path", generate.FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    assert path.read_text(encoding="utf-8") == generate.FILES[path](), "run `make generate`"


def test_ops_that_choose_state_their_rule():
    for name in raw_ops.__all__:
        if any(word in name for word in CHOOSE):
            assert reference.sections(name)[1].keys() & {"Ties", "Kinks"}, name


def test_a_docstring_without_a_gradient_is_refused(monkeypatch):
    monkeypatch.setattr(raw_ops.Sin, "__doc__", "The sine.")
    with pytest.raises(ValueError, match="Sin's docstring"):
        reference.page()


def test_the_site_has_an_entry_for_every_public_name():
    pages = api_pages.pages()
    for module in public_api.modules():
        for name in public_api.exported(module):
            if module is not raw_ops and not inspect.ismodule(getattr(module, name)):
                assert re.search(rf"{{py:\w+}} {name}\b", pages[module.__name__]), name


def test_the_site_lists_a_functions_arguments_one_by_one():
    entry = api_pages.entry("from_keras", from_keras)
    listed = re.findall(r"^- `(\w+)`: ", entry, re.M)
    assert listed == [*inspect.signature(from_keras).parameters, "ValueError", "OSError"]


def test_the_site_lists_every_page():
    listed = " ".join(site.CONTENTS.values()).split()
    assert {f"docs/{page.stem}" for page in site.ROOT.glob("docs/*.md")} <= set(listed)
