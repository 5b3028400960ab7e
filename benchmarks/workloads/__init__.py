"""Every workload, by name. Each module here gives its own from `workloads(scale)`."""

import importlib
import pkgutil

from benchmarks.workload import Workload

MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]

KINDS = {
    "Convolutions and norms": """conv1x1 conv3x3 conv3x3-stride2 conv3x3x3 depthwise
        depthwise-stride2 unet-16 unet-32 unet-transposed lenet5x5 audio-conv9 video3x3x3 stem7x7
        batch-norm""",
    "Models": "mobilenet-v2 keras-mobilenet-v2 resnet-18 two-layer-lstm transformer-block",
    "Pools and images": """max-pool2x2 max-pool3x3-stride2 avg-pool3x3 dilation3x3 lrn
        resize-bilinear crop-and-resize""",
    "Activations and losses": """tanh sigmoid mul-broadcast softmax softmax-short-rows
        sparse-cross-entropy ctc""",
    "Gathers and segments": "gather scatter-nd segment-sum segment-max sparse-segment-mean",
    "Scans, sorts and matrices": """cumsum cumprod prod top16 nth-element isotonic-regression
        cholesky einsum-attention""",
}
KIND_OF = {name: kind for kind, names in KINDS.items() for name in names.split()}
"""The heading under which each workload is reported. A new workload needs one."""


def at_scale(scale: int) -> dict[str, Workload]:
    """The workloads, kind by kind, with `scale` times the data that suits a small CPU."""
    found = [w for module in MODULES for w in module.workloads(scale)]
    return {w.name: w for w in sorted(found, key=lambda w: list(KIND_OF).index(w.name))}


WORKLOADS = at_scale(1)
