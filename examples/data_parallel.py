"""Trains the small MobileNet with each batch split across devices, in one process or several.

One process uses all its devices. For several, start each with the same `--coordinator` and
`--processes`, and its own `--process-id`.
"""

import argparse
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from examples.layers import Jgrads
from examples.mobilenet import Params
from examples.train_digits import BATCH, MODEL, PEAK_RATE, State, load, step


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--process-id", type=int, default=0)
    parser.add_argument("--save", metavar="FILE.npz", help="where process 0 writes the parameters")
    args = parser.parse_args(argv)
    if args.processes > 1 and not args.coordinator:
        parser.error("several processes need a --coordinator")
    return args


def place(tree: Any, mesh: Mesh, spec: P) -> Any:
    """Puts on this process's devices their parts of arrays that every process holds in full."""
    sharding = NamedSharding(mesh, spec)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(x.shape, sharding, lambda part: x[part]), tree
    )


def train(mesh: Mesh, steps: int, seed: int) -> Params:
    """Runs the step that was written for one device, and returns the parameters.

    The compiler adds the sums across devices, so batch norm sees the whole batch.
    """
    if BATCH % mesh.size:
        raise ValueError(f"a batch of {BATCH} does not split evenly across {mesh.size} devices")
    rng = np.random.default_rng(seed)  # every process draws the same parameters and batches
    images, _, labels, _ = load()
    # JAX narrows these to float32, unless x64 is on.
    images, params = jax.tree.map(lambda x: x.astype(float), (images, MODEL.init(rng)))
    state: State = place((params, jax.tree.map(np.zeros_like, params)), mesh, P())
    update = jax.jit(partial(step, Jgrads()), donate_argnums=0)
    with jax.set_mesh(mesh):
        for i in range(steps):
            rows, done = rng.choice(len(images), BATCH, replace=False), (i + 0.5) / steps
            batch = place((images[rows], labels[rows]), mesh, P("batch"))
            state, loss = update(state, *batch, PEAK_RATE * min(10 * done, 1 - done))
            loss.block_until_ready()
            if jax.process_index() == 0 and (i % 20 == 0 or i == steps - 1):
                print(f"step {i:4}: loss {float(loss):.4f}")
    return jax.device_get(state[0])


def main(argv: list[str] | None = None) -> None:
    args = parse(argv)
    if args.coordinator:
        jax.distributed.initialize(
            args.coordinator,
            args.processes,
            args.process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=args.coordinator,
        )
    mesh = jax.make_mesh((jax.device_count(),), ("batch",))
    print(f"process {jax.process_index()}: {jax.local_device_count()} of {mesh.size} devices")
    params = train(mesh, args.steps, args.seed)
    if args.save and jax.process_index() == 0:
        np.savez(args.save, **params)


if __name__ == "__main__":
    main()
