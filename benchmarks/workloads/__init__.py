"""Every workload, by name. Each module here gives its own from `workloads(scale)`."""

import importlib
import pkgutil

from benchmarks.workload import Workload

MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]


def at_scale(scale: int) -> dict[str, Workload]:
    """The workloads with `scale` times the data that suits a small CPU."""
    return {w.name: w for module in MODULES for w in module.workloads(scale)}


WORKLOADS = at_scale(1)
