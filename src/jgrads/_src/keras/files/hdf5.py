"""Reads Keras's two layouts of HDF5, and never follows a reference out of the file."""

import contextlib
import io
import math
from collections.abc import Iterator, Mapping
from typing import IO, Any

import h5py
import ml_dtypes
import numpy as np

from jgrads._src.keras.files import limits
from jgrads._src.keras.files.archive import Group, Refused, Stored, decoding, naming

# HDF5 looks for a plugin, which is code, for any filter that it lacks.
_BUILT_IN_FILTERS = (
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
)
_NOT_WEIGHTS = ("optimizer", "metrics", "_metrics", "seed_generator", "_random_generator")


class _Watched(io.RawIOBase):
    """Stands between HDF5 and the file, to check each heap of strings before HDF5 parses it.

    HDF5 walks such a heap by its objects' sizes, and never returns if damage has made one 0.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream: Any = stream
        self.size = stream.seek(0, io.SEEK_END)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = self._stream.readinto(buffer)
        if count >= 16 and bytes(memoryview(buffer)[:5]) == b"GCOL\1":
            self._check_heap(start)
            self.seek(start + count)
        return count

    def _number(self, at: int, width: int) -> int:
        self.seek(at)
        return int.from_bytes(self._stream.read(width), "little")

    def _check_heap(self, start: int) -> None:
        at, end = start + 16, start + self._number(start + 8, 8)
        while at + 16 <= end:
            index, size = self._number(at, 2), self._number(at + 8, 8)
            # Object 0 is the free space, and its size counts its own header.
            step = 16 + -(-size // 8) * 8 if index else size
            if step < 16 or at + step > end or end > self.size:
                raise OSError("a heap of strings has a wrong size")
            at += step


class File:
    """An open HDF5 file. `budget` is how many bytes its arrays may claim in all."""

    def __init__(self, root: h5py.File, label: object, budget: int) -> None:
        self._root, self._label = root, label
        self._budget, self._claimed, self._entries = budget, 0, 0

    def text(self, name: str) -> str | None:
        """An attribute of the root, or of the group that holds the weights."""
        with decoding():
            value = self._attribute(self._root, name)
            value = self._attribute(self._top(), name) if value is None else value
            return None if value is None else _text(value)

    def weights(self) -> tuple[Group, bool]:
        """All the layers' arrays, and whether their groups have the layers' names."""
        with decoding():
            top = self._top()
            if (count := self._attribute(top, "nb_layers")) is not None:  # Keras 0
                names = (f"layer_{n}" for n in range(count))
            elif (listed := self._names(top, "layer_names")) is not None:
                names = (name for name in listed)
            elif any(key.startswith(("vars", "layers", "_layer_checkpoint")) for key in top):
                return self._by_class(top), False
            else:
                raise Refused("it is an HDF5 file, but not one that Keras wrote")
            root = Group(groups={name: self._by_name(self._child(top, name)) for name in names})
            if "top_level_model_weights" in top:
                root.arrays = self._by_name(self._child(top, "top_level_model_weights")).arrays
            return root, True

    def _top(self) -> h5py.Group:
        whole = "model_weights" in list(self._root) and "layer_names" not in self._root.attrs
        return self._child(self._root, "model_weights") if whole else self._root

    def _child(self, group: h5py.Group, path: str) -> Any:
        """Goes one link at a time, since HDF5 would follow any link within a longer path."""
        for part in filter(None, path.split("/")):
            self._entries += 1
            if self._entries > limits.MAX_ENTRIES:
                raise Refused(f"it has over {limits.MAX_ENTRIES:,} groups and arrays")
            link = group.get(part, getlink=True)
            if link is None:
                raise Refused(f"it is damaged: it lists {path!r}, which it lacks")
            if not isinstance(link, h5py.HardLink):
                raise Refused(f"{path!r} is a link to another place or file, which is not followed")
            group = group[part]
        return group

    def _attribute(self, node: Any, name: str) -> Any:
        if name not in node.attrs:
            return None
        stored = node.attrs.get_id(name)
        if stored.dtype.kind not in "Sifu" and not h5py.check_string_dtype(stored.dtype):
            raise Refused(f"it is damaged: the attribute {name!r} is neither text nor a number")
        size = math.prod(stored.shape or ()) * stored.dtype.itemsize
        limits.check_claim(f"the attribute {name!r}", size, limits.MAX_CONFIG_BYTES)
        return node.attrs[name]

    def _names(self, node: Any, attribute: str) -> list[str] | None:
        """Keras splits a list that is too long for one attribute over numbered ones."""
        if attribute in node.attrs:
            return [_text(name) for name in self._attribute(node, attribute)]
        names: list[str] = []
        for number in range(len(node.attrs)):
            if (more := self._attribute(node, f"{attribute}{number}")) is None:
                break
            names += map(_text, more)
        return names or None

    def _by_name(self, group: h5py.Group) -> Group:
        names: Any = self._names(group, "weight_names")
        if names is None:  # Keras 0
            names = (f"param_{n}" for n in range(self._attribute(group, "nb_params") or 0))
        return Group([self._stored(name, self._child(group, name)) for name in names])

    def _by_class(self, node: h5py.Group) -> Group:
        root = Group()
        for key in node:
            if key in _NOT_WEIGHTS:
                continue
            child = self._child(node, key)
            if key == "vars":
                numbers = sorted(child, key=lambda number: (len(number), number))
                root.arrays = [self._stored(n, self._child(child, n)) for n in numbers]
                name = self._attribute(child, "name")
                root.name = None if name is None else _text(name)
                continue
            # Keras 2 on Windows joins a path with backslashes. 2.14 has another name for "layers".
            place = root
            for part in key.replace("_layer_checkpoint_dependencies", "layers").split("\\"):
                place = place.groups.setdefault(part, Group())
            found = self._by_class(child)
            place.arrays, place.name = found.arrays, found.name
            place.groups |= found.groups
        return root

    def _stored(self, name: str, dataset: h5py.Dataset) -> Stored:
        key, properties = dataset.name, dataset.id.get_create_plist()
        if dataset.is_virtual or properties.get_external_count():
            raise Refused(f"the values of {key!r} lie in another file, which is not opened")
        filters = (properties.get_filter(n)[0] for n in range(properties.get_nfilters()))
        if any(code not in _BUILT_IN_FILTERS for code in filters):
            raise Refused(f"{key!r} is compressed with a plugin, which is not loaded")
        shape, dtype = tuple(dataset.shape), dataset.dtype
        self._claimed += max(math.prod(shape), math.prod(dataset.chunks or ())) * dtype.itemsize
        limits.check_claim(f"its arrays, up to {key!r}", self._claimed, self._budget)

        def read() -> np.ndarray:
            with naming(self._label), decoding():
                if dtype.kind not in "fiub" and dtype != "V2":
                    raise Refused(f"{key!r} holds {dtype}, and no numbers")
                if math.prod(shape) and not dataset.id.get_storage_size():
                    raise Refused(f"it is damaged: the values of {key!r} were never written")
                value = np.asarray(dataset[()])
                if dtype == "V2":  # HDF5 has no bfloat16, so Keras stores pairs of raw bytes.
                    return value.view(ml_dtypes.bfloat16)
                return value.astype(dtype.newbyteorder("="), copy=False)

        return Stored(name, key, shape, read)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


@contextlib.contextmanager
def opened(stream: IO[bytes], label: object, budget: int) -> Iterator[File]:
    with decoding():
        root = h5py.File(_Watched(stream), "r")
    try:
        yield File(root, label, budget)
    finally:
        with decoding():
            root.close()


def overwrite(stream: IO[bytes], arrays: Mapping[str, np.ndarray]) -> None:
    """Gives new values to datasets of a file that `File` has read. They keep their dtypes."""
    with h5py.File(stream, "r+") as root:
        for key, value in arrays.items():
            dataset = root[key]
            if dataset.dtype == "V2":
                value = value.astype(ml_dtypes.bfloat16).view("V2")
            dataset[()] = value.astype(dataset.dtype)
