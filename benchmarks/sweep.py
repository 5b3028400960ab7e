"""Races the tuned kernels against plain JAX over the shapes that real models have.

Prints a Markdown table. The exit status is 1 if any case is below 0.9× plain JAX.
"""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.results import figure, header, line
from benchmarks.timing import race
from jgrads import raw_ops as ops

FLOOR = 0.9
GLOBAL = 0


@dataclass(frozen=True)
class Layer:
    """A layer on square images, with SAME padding. A `window` of `GLOBAL` covers the image."""

    kind: str
    batch: int
    side: int
    channels: int
    window: int = 3
    stride: int = 1
    dilation: int = 1
    outputs: int = 0
    format: str = "NHWC"
    dtype: str = "float32"
    forward_only: bool = False

    def __str__(self) -> str:
        window = f"{self.window}×{self.window}" if self.window else "global"
        notes = {
            window: self.kind != "batch-norm",
            f"stride {self.stride}": self.stride > 1,
            f"dilation {self.dilation}": self.dilation > 1,
            self.format: self.format != "NHWC",
            self.dtype: self.dtype != "float32",
            "forward only": self.forward_only,
        }
        shape = f"{self.kind} {self.batch}×{self.side}×{self.side}×{self.channels}"
        shape += f" → {self.outputs}" if self.outputs else ""
        return ", ".join([shape, *(note for note, holds in notes.items() if holds)])

    def axes(self, batch: int, spatial: int, channels: int) -> tuple[int, ...]:
        return tuple({"N": batch, "C": channels}.get(axis, spatial) for axis in self.format)

    def shapes(self) -> list[tuple[int, ...]]:
        filter = (self.window, self.window, self.channels, self.outputs or 1)
        others = {"conv": [filter], "depthwise": [filter], "batch-norm": [(self.channels,)] * 2}
        return [self.axes(self.batch, self.side, self.channels), *others.get(self.kind, [])]

    def pooling(self) -> tuple[tuple[int, ...], tuple[int, ...], str]:
        size, padding = (self.window, "SAME") if self.window else (self.side, "VALID")
        return self.axes(1, size, 1), self.axes(1, self.stride, 1), padding

    def on_jgrads(self, x: jax.Array, *w: jax.Array) -> jax.Array:
        if self.kind == "batch-norm":
            return ops.FusedBatchNormV3(x, *w, [], [], 1e-3, data_format=self.format).y
        if self.kind.endswith("pool"):
            pool: Any = ops.MaxPool if self.kind == "max-pool" else ops.AvgPool
            return pool(x, *self.pooling(), data_format=self.format)
        conv: Any = ops.Conv2D if self.kind == "conv" else ops.DepthwiseConv2dNative
        strides, dilations = self.axes(1, self.stride, 1), self.axes(1, self.dilation, 1)
        return conv(x, *w, strides, "SAME", data_format=self.format, dilations=dilations)

    def on_jax(self, x: jax.Array, *w: jax.Array) -> jax.Array:
        if self.kind == "batch-norm":
            axes = [i for i, axis in enumerate(self.format) if axis != "C"]
            scale, offset = (v.reshape(self.axes(1, 1, -1)) for v in w)
            wide = x.astype(np.float32)
            mean, variance = wide.mean(axes, keepdims=True), wide.var(axes, keepdims=True)
            return ((wide - mean) * (scale * lax.rsqrt(variance + 1e-3)) + offset).astype(x.dtype)
        if self.kind.endswith("pool"):
            return self._plain_pool(x)
        depthwise = self.kind == "depthwise"
        return lax.conv_general_dilated(
            x,
            w[0].reshape(self.window, self.window, 1, -1) if depthwise else w[0],
            (self.stride,) * 2,
            "SAME",
            rhs_dilation=(self.dilation,) * 2,
            dimension_numbers=(self.format, "HWIO", self.format),
            feature_group_count=self.channels if depthwise else 1,
        )

    def _plain_pool(self, x: jax.Array) -> jax.Array:
        is_max = self.kind == "max-pool"
        if self.window == GLOBAL:
            axes = tuple(self.format.index(axis) for axis in "HW")
            return (jnp.max if is_max else jnp.mean)(x, axes, keepdims=True)
        if is_max:
            return lax.reduce_window(x, -np.inf, lax.max, *self.pooling())
        ones = np.ones(self.axes(1, self.side, 1), x.dtype)
        sums, counts = (lax.reduce_window(v, 0.0, lax.add, *self.pooling()) for v in (x, ones))
        return sums / counts


def layers() -> Iterator[Layer]:
    """Each kind at several sizes, then one middling size with one thing changed at a time."""
    sizes = [(1, 224, 3), (1, 112, 32), (1, 14, 256), (8, 56, 24), (8, 7, 1024), (256, 8, 32)]
    for kind in ("conv", "depthwise", "max-pool", "avg-pool", "batch-norm"):
        is_conv, slides = kind == "conv", kind != "batch-norm"
        for batch, side, channels in sizes:
            layer = Layer(kind, batch, side, channels, outputs=is_conv * max(channels, 32))
            yield layer
            if slides:
                yield replace(layer, stride=2)
            if is_conv:
                yield replace(layer, window=1)
        base = Layer(kind, 8, 28, 64, outputs=is_conv * 64)
        changes: list[dict[str, Any]] = [{}, {"format": "NCHW"}, {"dtype": "bfloat16"}]
        changes += [{"forward_only": True}, {"forward_only": True, "batch": 1}]
        if slides:
            changes += [{"window": 2, "stride": 2}, {"window": 5}, {"window": 5, "stride": 2}]
            changes += [{"window": 7}, {"window": 31, "batch": 1, "channels": 16}]
            changes += [{"window": GLOBAL}] if kind.endswith("pool") else [{"dilation": 2}]
        yield from (replace(base, **change) for change in changes)
    yield Layer("conv", 4, 224, 3, window=7, stride=2, outputs=64)
    yield Layer("conv", 4, 224, 3, window=4, stride=4, outputs=96)
    yield Layer("conv", 8, 28, 128, window=1, stride=2, outputs=256)
    yield Layer("depthwise", 8, 28, 32, outputs=2)


def measure(layer: Layer, rounds: int) -> dict[str, float]:
    rng = np.random.default_rng(0)

    def normal(shape: tuple[int, ...]) -> jax.Array:
        is_vector = len(shape) == 1  # batch norm's scale and offset stay in float32
        return jax.device_put(rng.normal(size=shape).astype("f4" if is_vector else layer.dtype))

    def step(function: Callable[..., jax.Array], g: jax.Array, *xs: jax.Array) -> Any:
        y, pullback = jax.vjp(function, *xs)
        return y if layer.forward_only else (y, pullback(g))

    xs = list(map(normal, layer.shapes()))
    g = normal(jax.eval_shape(layer.on_jgrads, *xs).shape)
    runs = {}
    for name, function in {"jgrads": layer.on_jgrads, "jax": layer.on_jax}.items():
        compiled = jax.jit(functools.partial(step, function)).lower(g, *xs).compile()
        runs[name] = lambda compiled=compiled: jax.block_until_ready(compiled(g, *xs))
    return race(runs, rounds, seconds=0.04)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("starts", nargs="*", help="only the cases whose names start so")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each library")
    args = parser.parse_args(argv)
    chosen = [v for v in layers() if str(v).startswith(tuple(args.starts or [""]))]
    if not chosen:
        parser.error(f"no case's name starts with {' or '.join(args.starts)}")

    print(f"jax {jax.__version__}\n\n{header(('Case', 'jgrads, ms', '× plain JAX'))}")
    gains: dict[str, list[float]] = {}
    for layer in chosen:
        best = measure(layer, args.rounds)
        gain = best["jax"] / best["jgrads"]
        gains.setdefault(layer.kind, []).append(gain)
        verdict = figure(gain) + " MISSED" * (gain < FLOOR)
        print(line([str(layer), figure(best["jgrads"] * 1e3), verdict]), flush=True)
    print(f"\n{header(('Kind', 'Cases', 'Least', 'Geometric mean', 'Most'))}")
    for kind, values in gains.items():
        figures = (min(values), statistics.geometric_mean(values), max(values))
        print(line([kind, str(len(values)), *map(figure, figures)]))
    return min(map(min, gains.values())) < FLOOR


if __name__ == "__main__":
    sys.exit(main())
