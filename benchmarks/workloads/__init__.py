"""Every workload, by name. Each module here lists its own in `WORKLOADS`."""

import importlib
import pkgutil

from benchmarks.workload import Workload

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for module in pkgutil.iter_modules(__path__)
    for workload in importlib.import_module(f"{__name__}.{module.name}").WORKLOADS
}
