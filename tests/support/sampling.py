"""Chooses the tests of a quick run. `--all` runs every one.

`@pytest.mark.sample(0.25)` keeps that share of a test's cases, and at least one. In the folders
whose tests compile the most, a test of many cases has `USUAL_SHARE` unless it is marked. A test
that is `occasional` runs for one commit in ten, and a `lengthy` one never does. The choice depends
only on the test's id and on a seed, which follows the commit, so each commit tries other cases. A
run ends by printing its seed, and `--sample-seed` repeats it.
"""

import hashlib
import subprocess
from collections import defaultdict

import pytest

USUAL_SHARE, MANY_CASES = 0.2, 3
COSTLY = "accelerate flax generic importer keras kernels models ops porting staging testing".split()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every test, not a sample")
    parser.addoption("--sample-seed", type=int, help="draw this sample, not the commit's")
    parser.addoption("--data-seed", type=int, default=0, help="give property tests other data")


def pytest_configure(config):
    config.addinivalue_line("markers", "sample(share): a quick run keeps this share of the cases")
    config.addinivalue_line("markers", "occasional: only one quick run in ten has it")
    config.addinivalue_line("markers", "lengthy: even one case is too long for a quick run")
    if config.option.sample_seed is None:
        config.option.sample_seed = _seed_of_commit(config)


def _seed_of_commit(config):
    if hasattr(config, "workerinput"):
        return config.workerinput["sample_seed"]
    command = "git rev-parse HEAD"
    done = subprocess.run(command, shell=True, cwd=config.rootpath, capture_output=True, text=True)
    return int(done.stdout[:6], 16) if done.returncode == 0 else 0


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """All workers of a parallel run must collect the same tests."""
    node.workerinput["sample_seed"] = node.config.option.sample_seed


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"To repeat this run: --sample-seed {config.option.sample_seed}")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    cases = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("lengthy"):
            cases[item.nodeid.partition("[")[0]].append(item)
    kept = {item for group in cases.values() for item in _chosen(group, config.option.sample_seed)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def _chosen(cases, seed):
    def draw(name):
        return int(hashlib.sha256(f"{seed} {name}".encode()).hexdigest()[:8], 16) / 2**32

    def share(item):
        if mark := item.get_closest_marker("sample"):
            return mark.args[0]
        is_costly = len(cases) >= MANY_CASES and item.nodeid.split("/")[1] in COSTLY
        return USUAL_SHARE if is_costly else 1

    if cases[0].get_closest_marker("occasional") and draw(f"all of {cases[0].nodeid}") >= 0.1:
        return []
    kept = [item for item in cases if draw(item.nodeid) < share(item)]
    return kept or [min(cases, key=lambda item: draw(item.nodeid))]
