"""Turns a layer's stored arrays into the weights of Keras 3, and back for saving."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jgrads._src.keras.configs.roles import roles
from jgrads._src.keras.configs.specs import Spec
from jgrads._src.keras.files.archive import Refused, Stored, Writer

Change = Callable[[np.ndarray], np.ndarray]


class Packed(NamedTuple):
    """One weight. `join` makes it of the values of `sources`, and `split` does the reverse."""

    sources: list[Stored]
    join: Callable[[list[np.ndarray]], np.ndarray] = lambda arrays: arrays[0]
    split: Callable[[np.ndarray], list[np.ndarray]] = lambda array: [array]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.join([np.broadcast_to(np.int8(0), one.shape) for one in self.sources]).shape

    def read(self) -> np.ndarray:
        return self.join([source.read() for source in self.sources])

    def changed(self, forth: Change, back: Change) -> "Packed":
        return Packed(self.sources, lambda a: forth(self.join(a)), lambda a: self.split(back(a)))


def constant(value: np.ndarray) -> Packed:
    """A weight that the config holds, and that therefore cannot be written back."""

    def split(new: np.ndarray) -> list[np.ndarray]:
        if not np.array_equal(new, value.astype(new.dtype)):
            raise Refused("a `Normalization` has changed, whose statistics are part of the config")
        return []

    return Packed([], lambda _: value, split)


def weights_of(spec: Spec, writer: Writer) -> dict[str, Packed]:
    """The weights by their paths in `roles`."""
    names, arrays = roles(spec), spec.arrays
    if spec.kind in ("Bidirectional", "RNN") and spec.parts:
        found, left = dict[str, Packed](), iter(arrays)
        for n, (key, part) in enumerate(spec.parts.items(), 1):
            # Keras 1 has more arrays than roles, and always as many for both directions.
            count = (
                len(roles(part)) if len(arrays) == len(names) else len(arrays) // len(spec.parts)
            )
            part.name = spec.name
            part.arrays = list(itertools.islice(left, None if n == len(spec.parts) else count))
            found |= {f"{key}/{role}": one for role, one in weights_of(part, writer).items()}
        return found
    if not names and (spec.kind.startswith("Random") or spec.kind.endswith("Dropout")):
        return {}  # Some versions store the state of the random generator.
    if (spec.kind, len(arrays)) in (("LSTM", 12), ("GRU", 9)):
        return _joined_gates(names, arrays)
    if len(arrays) != len(names):
        raise Refused(
            f"the weights do not fit the {spec.kind} {spec.name!r}: it takes {len(names)} "
            f"({', '.join(names)}), and the file has {len(arrays)}"
        )
    found = {role: Packed([array]) for role, array in zip(names, arrays, strict=True)}
    found.pop("count", None)
    if spec.kind in ("LSTM", "GRU") and "bias" in found:
        # The long bias tells cuDNN's layout, also where a plain layer is to take such weights.
        gates = 4 if spec.kind == "LSTM" else 3
        if found["bias"].shape == (2 * gates * spec.config["units"],):
            return _from_cudnn(found, gates)
    if "Conv" in spec.kind:
        for role in (role for role in found if role.endswith("kernel")):
            found[role] = _convolution_kernel(found[role], spec, writer)
    # Keras 1 at first stored a deviation s, and divided by s + ε in place of √(variance + ε).
    last = (1, 0, 6) if writer.backend == "theano" else (1, 0, 5)
    if spec.kind == "BatchNormalization" and writer.version <= last:
        epsilon = spec.config["epsilon"]
        found["moving_variance"] = found["moving_variance"].changed(
            lambda s: (s + epsilon) ** 2 - epsilon, lambda v: np.sqrt(v + epsilon) - epsilon
        )
    return found


def _joined_gates(names: list[str], arrays: list[Stored]) -> dict[str, Packed]:
    """Keras 1 has three arrays for each gate, and its LSTM has the candidate before the forget."""
    gates = (0, 2, 1, 3) if len(arrays) == 12 else (0, 1, 2)
    return {
        role: Packed(
            [arrays[3 * gate + n] for gate in gates],
            lambda parts: np.concatenate(parts, -1),
            lambda whole: np.split(whole, len(gates), -1),
        )
        for n, role in enumerate(names)
    }


def _from_cudnn(found: dict[str, Packed], gates: int) -> dict[str, Packed]:
    """cuDNN reads each gate's block as the transposed matrix, and has two biases for each gate."""

    def each_gate(change: Change) -> Change:
        return lambda whole: np.hstack([change(block) for block in np.hsplit(whole, gates)])

    forth = each_gate(lambda block: block.reshape(block.shape[::-1]).T)
    back = each_gate(lambda block: block.T.reshape(block.shape))
    kernels = {role: found[role].changed(forth, back) for role in ("kernel", "recurrent_kernel")}
    if gates == 3:
        return kernels | {"bias": found["bias"].changed(lambda b: b.reshape(2, -1), np.ravel)}
    bias = found["bias"].changed(lambda b: b.reshape(2, -1).sum(0), lambda b: np.tile(b / 2, 2))
    return kernels | {"bias": bias}


def _convolution_kernel(kernel: Packed, spec: Spec, writer: Writer) -> Packed:
    config = spec.config
    if writer.version < (2,):
        if spec.kind == "Conv1D":  # It ran as a 2-D convolution, at first in Theano's layout.
            if kernel.shape[:2] != (config["kernel_size"], 1):
                kernel = _transposed(kernel, (2, 3, 1, 0))
            kernel = kernel.changed(lambda k: k[:, 0], lambda k: k[:, None])
        elif config["data_format"] == "channels_first" and "Separable" not in spec.kind:
            kernel = _transposed(kernel, (*range(2, len(kernel.shape)), 1, 0))
        if spec.kind == "Conv2DTranspose":
            kernel = _transposed(kernel, (0, 1, 3, 2))
    if writer.backend == "theano":  # Theano convolves, where TensorFlow correlates.

        def mirrored(k: np.ndarray) -> np.ndarray:
            return np.flip(k, tuple(range(k.ndim - 2)))

        kernel = kernel.changed(mirrored, mirrored)
    return kernel


def _transposed(weight: Packed, order: tuple[int, ...]) -> Packed:
    return weight.changed(lambda a: a.transpose(order), lambda a: a.transpose(np.argsort(order)))
