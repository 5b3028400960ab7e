"""Einstein summation."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

import jgrads
from benchmarks.workload import Workload, normal


def attend(einsum: Callable[..., Any], query: Any, key: Any, value: Any) -> Any:
    """The two products of attention. The softmax between them has a workload of its own."""
    return einsum("bhqk,bkhd->bqhd", einsum("bqhd,bkhd->bhqk", query, key), value)


def workloads(scale: int) -> list[Workload]:
    """BERT-base's length, heads and width of a head, with `scale` times the batch."""
    heads = (8 * scale, 512, 12, 64)
    return [
        Workload(
            "einsum-attention",
            f"{8 * scale}×512, 12 heads of 64",
            normal(query=heads, key=heads, value=heads),
            jgrads=lambda **inputs: attend(jgrads.einsum, **inputs),
            jax=lambda **inputs: attend(jnp.einsum, **inputs),
            tensorflow=lambda tf, **inputs: attend(tf.einsum, **inputs),
            torch=lambda torch, **inputs: attend(torch.einsum, **inputs),
        )
    ]
