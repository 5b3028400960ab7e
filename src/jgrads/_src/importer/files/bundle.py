"""The tensors of a checkpoint: an index, and shards of raw data beside it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.opening import contents, head_of, naming
from jgrads._src.importer.files.schema import Message, message_class
from jgrads._src.importer.files.table import Cursor, checksum, read_table, table_bytes
from jgrads._src.importer.files.tensors import dtype_of, known_shape
from jgrads._src.importer.model import DType

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
"""The key under which TF2 lists the objects that it saved."""

Extents = tuple[tuple[int, int], ...]
"""A start and a length for each axis. A length of -1 is the whole axis."""


class Piece(NamedTuple):
    """A stored box of a tensor. A partitioned variable has several, and any other has one."""

    shard: Path
    offset: int
    size: int
    checksum: int
    box: tuple[range, ...]


class Stored(NamedTuple):
    key: str
    dtype: DType
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]


def box_of(extents: Extents, shape: tuple[int, ...]) -> tuple[range, ...]:
    """No extents stand for the whole tensor."""
    extents = extents or ((0, -1),) * len(shape)
    box = tuple(
        range(size) if length == -1 else range(start, start + length)
        for (start, length), size in zip(extents, shape, strict=False)
    )
    inside = all(0 <= r.start <= r.stop <= size for r, size in zip(box, shape, strict=False))
    if len(extents) != len(shape) or not inside:
        raise ValueError(f"a slice lies outside its tensor of shape {shape}")
    return box


def _ordered(value: int) -> bytes:
    """An integer in a form that sorts as bytes: its leading ones count its bytes."""
    size = (~value if value < 0 else value).bit_length() // 7 + 1
    return (value % 256**size ^ (2**size - 1) << 7 * size).to_bytes(size)


def _slice_key(key: str, extents: Extents) -> bytes:
    name = key.encode().replace(b"\0", b"\0\xff")
    numbers = b"".join(_ordered(number) for extent in extents for number in extent)
    rank = bytes([1, len(extents)]) if extents else b"\0"
    return b"\0" + name + b"\0\1" + rank + numbers


class Bundle:
    """An index. Finding a tensor in it checks that its shards are there, and long enough."""

    def __init__(self, index: Path) -> None:
        self.index = index
        self.shard_sizes: dict[Path, int] = {}
        self._found: dict[str, Stored] = {}
        with naming(index):
            self._table = read_table(contents(index, limits.MAX_INDEX_BYTES, "an index"))
            header = message_class("BundleHeaderProto").FromString(self._table.get(b"", b""))
            if header.num_shards < 1:
                raise ValueError("it is damaged: it lists no shards")
            if header.endianness:
                raise ValueError("it was written on a big-endian machine, which is not supported")
        self._shards = header.num_shards

    def __contains__(self, key: str) -> bool:
        return bool(key) and key.encode() in self._table

    def _entry(self, key: bytes) -> Message:
        if key not in self._table:
            raise ValueError("it is damaged: it lacks a slice that it lists")
        return message_class("BundleEntryProto").FromString(self._table[key])

    def _piece(self, entry: Message, dtype: DType, box: tuple[range, ...]) -> Piece:
        size = entry.size if isinstance(dtype, str) else math.prod(map(len, box)) * dtype.itemsize
        if entry.size != size or min(size, entry.offset) < 0:
            raise ValueError("it is damaged: a tensor's size does not match its shape")
        if not 0 <= entry.shard_id < self._shards:
            raise ValueError("it is damaged: a tensor lies in a shard that it does not list")
        return Piece(self._shard(entry), entry.offset, size, entry.crc32c, box)

    def _shard(self, entry: Message) -> Path:
        stem = self.index.name.removesuffix(".index")
        name = f"{stem}.data-{entry.shard_id:05}-of-{self._shards:05}"
        return self.index.with_name(name).absolute()

    def _parse(self, key: str) -> Stored:
        entry = self._entry(key.encode())
        dtype, shape = dtype_of(entry.dtype), known_shape(entry.shape)
        pieces = [] if entry.slices else [self._piece(entry, dtype, box_of((), shape))]
        slices = dict.fromkeys(
            tuple((e.start, e.length if e.HasField("length") else -1) for e in part.extent)
            for part in entry.slices
        )
        for extents in slices:
            box = box_of(extents, shape)
            pieces.append(self._piece(self._entry(_slice_key(key, extents)), dtype, box))
        if sum(math.prod(map(len, piece.box)) for piece in pieces) > math.prod(shape):
            raise ValueError(f"it is damaged: the slices of {key!r} overlap")
        return Stored(key, dtype, shape, tuple(pieces))

    def _check_shard(self, key: str, piece: Piece) -> None:
        if piece.shard not in self.shard_sizes:
            head_of(piece.shard)
            self.shard_sizes[piece.shard] = piece.shard.stat().st_size
        size, end = self.shard_sizes[piece.shard], piece.offset + piece.size
        if end > size:
            raise ValueError(f"it is cut short: it has {size:,} bytes, and {key!r} ends at {end:,}")

    def find(self, key: str) -> Stored:
        if key not in self._found:
            with naming(self.index):
                stored = self._parse(key)
            for piece in stored.pieces:
                with naming(piece.shard):
                    self._check_shard(key, piece)
            self._found[key] = stored
        return self._found[key]

    def overwrite(self, tensors: Iterable[tuple[str, Extents, np.ndarray]]) -> None:
        """Changes the files in place. Each value has the shape of the slice that it replaces."""
        checksums: dict[tuple[Path, int, int], int] = {}
        for key, extents, value in tensors:
            stored = self.find(key)
            box = box_of(extents, stored.shape)
            for piece in stored.pieces:
                if all(common := _overlap(box, piece.box)):
                    shape = [len(r) for r in piece.box]
                    array = np.frombuffer(_bytes_of(piece), stored.dtype).reshape(shape).copy()
                    array[_within(common, piece.box)] = value[_within(common, box)]
                    with piece.shard.open("r+b") as file:
                        file.seek(piece.offset)
                        file.write(data := array.tobytes())
                    checksums[piece.shard, piece.offset, piece.size] = checksum(data)
        for name in filter(None, self._table):
            entry = self._entry(name)
            if (place := (self._shard(entry), entry.offset, entry.size)) in checksums:
                entry.crc32c = checksums[place]
                self._table[name] = entry.SerializeToString()
        self.index.write_bytes(table_bytes(self._table))

    def object_keys(self) -> dict[int, str]:
        """The key of each variable of a TF2 checkpoint, by the number of its object."""
        if OBJECT_GRAPH not in self:
            return {}
        piece = self.find(OBJECT_GRAPH).pieces[0]
        with naming(piece.shard):
            # A string is stored as its length, a checksum of that, and its bytes. The checksum of
            # the whole takes the length as four bytes.
            cursor = Cursor(_bytes_of(piece))
            length = cursor.varint()
            rest = cursor.take(length + 4)
            _verify(OBJECT_GRAPH, piece, (length % 2**32).to_bytes(4, "little") + rest)
            objects = message_class("TrackableObjectGraph").FromString(rest[4:])
        return {
            number: attribute.checkpoint_key
            for number, node in enumerate(objects.nodes)
            for attribute in node.attributes
            if attribute.name == "VARIABLE_VALUE"
        }


def _bytes_of(piece: Piece) -> bytes:
    with piece.shard.open("rb") as file:
        file.seek(piece.offset)
        return file.read(piece.size)


def _verify(key: str, piece: Piece, data: bytes) -> None:
    if checksum(data) != piece.checksum:
        raise ValueError(f"it is damaged: the checksum of {key!r} is wrong")


def _array_of(stored: Stored, piece: Piece) -> np.ndarray:
    with naming(piece.shard):
        data = _bytes_of(piece)
        _verify(stored.key, piece, data)
        return np.frombuffer(data, stored.dtype).reshape([len(r) for r in piece.box])


def _within(inner: tuple[range, ...], outer: tuple[range, ...]) -> tuple[slice, ...]:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(i.start - o.start, i.stop - o.start) for i, o in pairs)


def _overlap(first: tuple[range, ...], second: tuple[range, ...]) -> tuple[range, ...]:
    pairs = zip(first, second, strict=True)
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def read_box(index: Path, stored: Stored, box: tuple[range, ...]) -> np.ndarray:
    """A box of a tensor of numbers, however the checkpoint divided the tensor."""
    for piece in stored.pieces:
        if piece.box == box:
            return _array_of(stored, piece)
    shape = [len(r) for r in box]
    with naming(index):
        value, filled = np.empty(shape, stored.dtype), np.zeros(shape, bool)
    for piece in stored.pieces:
        if all(common := _overlap(box, piece.box)):
            value[_within(common, box)] = _array_of(stored, piece)[_within(common, piece.box)]
            filled[_within(common, box)] = True
    with naming(index):
        if not filled.all():
            raise ValueError(f"it holds only a part of {stored.key!r}")
    return value
