"""Every Python example in the docs, docstrings and notebooks runs, and every link resolves."""

import doctest
import importlib
import json
import pkgutil
import re
import textwrap
from pathlib import Path

import matplotlib
import pytest

import jgrads
from jgrads._src.arguments import registry

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def blocks(page):
    found = re.findall(r"^ *```python\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.S | re.M)
    return list(map(textwrap.dedent, found))


def run(sources, path):
    """Runs the sources in one namespace, as a reader would."""
    namespace = {"__name__": "__main__"}
    for i, source in enumerate(sources, 1):
        exec(compile(source, f"{path.name}, example {i}", "exec"), namespace)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda p: p.name)
@pytest.mark.sample(0.5)
def test_page(page, capsys, monkeypatch):
    """A comment after `print(...)` is a line that it prints."""
    monkeypatch.setattr(registry, "OPS", {})  # an example may define an op
    run(blocks(page), page)
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", "".join(blocks(page)), re.M)
    assert set(promised) <= set(capsys.readouterr().out.splitlines())


@pytest.mark.sample(0.12)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda p: p.name)
@pytest.mark.occasional
def test_notebook(notebook):
    """Its cells assert what its text says. The stored copy has been run, and shows a plot."""
    matplotlib.use("agg")
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    run(["".join(cell["source"]) for cell in code], notebook)
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in out.get("data", {}) for cell in code for out in cell["outputs"])


def has_examples(name):
    return ">>> " in Path(importlib.util.find_spec(name).origin).read_text(encoding="utf-8")


MODULES = [m.name for m in pkgutil.walk_packages(jgrads.__path__, "jgrads.")]


@pytest.mark.parametrize("name", list(filter(has_examples, MODULES)))
@pytest.mark.sample(0.3)
def test_docstrings(name):
    """Functions may claim their public module as their own, so the file's text is searched."""
    source = Path(importlib.util.find_spec(name).origin).read_text(encoding="utf-8")
    texts = [text for text in re.findall(r'"""(.*?)"""', source, re.S) if ">>> " in text]
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for text in texts:
        runner.run(doctest.DocTestParser().get_doctest(text, {}, name, name, 0))
    assert (runner.failures, runner.tries) == (0, source.count(">>> "))


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
