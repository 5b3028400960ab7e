"""Imports run one way, and derivatives are defined in one place."""

import ast
import re
from pathlib import Path

import pytest

from jgrads._src.arguments.registry import exported
from tests.support.records import FAMILIES

SOURCE = Path(__file__).parents[2] / "src" / "jgrads" / "_src"
FILES = {path.relative_to(SOURCE): path.read_text("utf-8") for path in SOURCE.glob("*/**/*.py")}

# Each package may import those before it.
ORDER = "jaxprs arguments autodiff kernels ops staging api flax keras importer accelerate".split()
MAY_IMPORT = (
    {name: ORDER[: i + 1] for i, name in enumerate(ORDER)}
    | {
        "testing": ["jaxprs", "arguments", "autodiff", "testing"],  # it knows no op
        "porting": [*ORDER[: ORDER.index("flax")], "porting"],
    }
)
ONLY_IN = {"flax": ORDER[ORDER.index("flax") :], "hypothesis": ["testing"], "libcst": ["porting"]}
NEVER = ("jax._src", "tensorflow", "keras", "torch")


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def is_allowed(package, name):
    top = name.partition(".")[0]
    if top in ("jgrads", ""):
        return name.startswith(tuple(f"jgrads._src.{p}." for p in MAY_IMPORT[package]))
    return not name.startswith(NEVER) and package in ONLY_IN.get(top, [package])


def may_trace(path, name):
    """Only TensorFlow can trace a live model. These files are imported when one is given."""
    return path.match("importer/sources/live_*.py") and name.startswith("tensorflow")


def test_imports_run_one_way():
    assert [path.name for path in SOURCE.glob("*.py")] == ["__init__.py"]
    found = ((path, name) for path, source in FILES.items() for name in imported(source))
    found = ((path, name) for path, name in found if not may_trace(path, name))
    assert not [(str(path), name) for path, name in found if not is_allowed(path.parts[0], name)]


@pytest.mark.parametrize(
    "line",
    [
        "from jgrads import raw_ops",
        "from jgrads._src.ops.unary import Exp",
        "from jgrads._src import api",
        "from ..ops import unary",
        "def f():\n    import flax",
        "from jax._src import core",
    ],
)
def test_a_kernel_may_not(line):
    assert not any(is_allowed("kernels", name) for name in imported(line))


def files_with(pattern):
    return {path for path, source in FILES.items() if re.search(pattern, source, re.M)}


def test_there_is_one_rule_system():
    assert files_with(r"jax\.custom_vjp\b[^`]") == {Path("autodiff/rules.py")}
    assert files_with(r"jax\.custom_jvp\b[^`]") == {Path("autodiff/forward_mode.py")}
    assert files_with(r"platform_dependent") == {Path("kernels/backend.py")}


def test_every_core_is_in_a_family_with_records():
    cores = files_with(r"^@differentiable|\b(differentiable|elementwise)\(")
    assert {path.parts[0] for path in cores} == {"autodiff", "ops"}
    families = {path.stem for path in cores if path.parts[0] == "ops"} | {
        op.family.rpartition(".")[2] for op in exported().values() if not op.is_composed
    }
    # The rules of Prod and Cumprod call the cores of `product_derivatives`.
    # The records of the batch norms reach those of `standardize`.
    assert families - {"factories", "product_derivatives", "standardize"} == set(FAMILIES)
    assert all(family.CASES for name, family in FAMILIES.items() if name != "state")
