"""Builds the manual as a site in build/site, with Sphinx. Run it with `make docs`.

Its pages are the README, the files of docs/, the notebooks with their stored outputs, and a
reference that is written from the docstrings. Any warning fails the build.
"""

import shutil
import sys
from pathlib import Path

import jgrads
from tools import api_pages

ROOT = Path(__file__).parents[1]
SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"

CONTENTS = {
    "Moving to JAX": "docs/porting docs/keras docs/importing docs/accelerate",
    "Writing models": """docs/tensors docs/ops docs/transforms docs/flax docs/loading docs/testing
        docs/nn-and-math docs/linalg docs/image docs/signal docs/random docs/data-flow""",
    "Results": "docs/performance docs/accuracy docs/departures",
    "Notebooks": "notebooks/*",
    "Reference": "api/* docs/reference docs/graph-ops",
    "The project": "CHANGELOG CONTRIBUTING",
}
SETTINGS = {
    "project": "jgrads",
    "release": jgrads.__version__,
    "extensions": ["myst_nb"],
    "myst_enable_extensions": ["colon_fence", "dollarmath"],
    "myst_heading_anchors": 3,
    "nitpicky": True,
    "nb_execution_mode": "off",
    "highlight_language": "none",
    "smartquotes": False,
    "toc_object_entries_show_parents": "hide",
    "html_theme": "furo",
    "html_title": f"jgrads {jgrads.__version__}",
    "html_show_copyright": False,
    "html_copy_source": False,
}


def write_source() -> None:
    """Lays the pages out as they lie in the project, so that the links between them hold."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    for folder in ("docs", "notebooks", "examples"):
        shutil.copytree(ROOT / folder, SOURCE / folder)
    for name in ("CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"):
        shutil.copy(ROOT / name, SOURCE)
    trees = (
        "\n".join(
            ["\n```{toctree}", f":caption: {title}", ":hidden:", ":glob:", *pages.split(), "```\n"]
        )
        for title, pages in CONTENTS.items()
    )
    texts = {f"api/{name}.md": text for name, text in api_pages.pages().items()}
    for page in SOURCE.glob("docs/*.md"):
        texts[f"docs/{page.name}"] = api_pages.with_links(page.read_text(encoding="utf-8"))
    texts["index.md"] = (ROOT / "README.md").read_text(encoding="utf-8") + "".join(trees)
    texts["conf.py"] = "".join(f"{key} = {value!r}\n" for key, value in SETTINGS.items())
    (SOURCE / "api").mkdir()
    for name, text in texts.items():
        (SOURCE / name).write_text(text, encoding="utf-8")


def main() -> int:
    from sphinx.cmd.build import build_main

    write_source()
    shutil.rmtree(SITE, ignore_errors=True)
    status = build_main(["--fail-on-warning", "--quiet", str(SOURCE), str(SITE)])
    print(f"The manual starts at {SITE / 'index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
