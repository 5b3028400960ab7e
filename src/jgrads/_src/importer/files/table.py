"""Reads and writes a checkpoint's index, which is a sorted table in LevelDB's format."""

from collections.abc import Iterable, Iterator, Mapping

import cramjam
import google_crc32c

from jgrads._src.importer.files import limits

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48


class Cursor:
    """Takes bytes and integers from the front of some data, and never past its end."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise ValueError("it is damaged: a length reaches past the end of its data")
        return self.data[start : self.position]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("it is damaged: an integer has no end")


def checksum(data: bytes) -> int:
    """CRC-32C, rotated and offset as the format stores it."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


class _Table:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.expanded = 0
        self.count = 0

    def spend(self, size: int) -> None:
        """Compression, shared prefixes and a block listed many times can all multiply a file."""
        self.expanded += size
        self.count += 1
        if self.expanded > limits.MAX_INDEX_BYTES:
            raise ValueError(f"it expands beyond the limit of {limits.MAX_INDEX_BYTES:,} bytes")
        if self.count > limits.MAX_INDEX_ENTRIES:
            raise ValueError(f"it has more than the limit of {limits.MAX_INDEX_ENTRIES:,} entries")

    def block(self, handle: Cursor) -> bytes:
        cursor = Cursor(self.data, handle.varint())
        stored = cursor.take(handle.varint() + 1)
        if checksum(stored) != int.from_bytes(cursor.take(4), "little"):
            raise ValueError("it is damaged: a block's checksum is wrong")
        body, compression = stored[:-1], stored[-1]
        self.spend(len(body))
        if compression == 0:
            return body
        if compression != 1:
            raise ValueError(f"a block has the unknown compression {compression}")
        self.spend(Cursor(body).varint())
        try:
            return bytes(cramjam.snappy.decompress_raw(body))
        except cramjam.DecompressionError:
            raise ValueError("it is damaged: a block does not decompress") from None

    def pairs(self, handle: Cursor) -> Iterator[tuple[bytes, bytes]]:
        block = self.block(handle)
        # A block ends with offsets for binary search, and then their number.
        end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
        if end < 0:
            raise ValueError("it is damaged: a block is too short")
        cursor, key = Cursor(block[:end]), b""
        while cursor.position < end:
            shared, fresh, size = cursor.varint(), cursor.varint(), cursor.varint()
            if shared > len(key):
                raise ValueError("it is damaged: a key shares more than the last one has")
            self.spend(shared)
            key = key[:shared] + cursor.take(fresh)
            yield key, cursor.take(size)


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise ValueError("it is cut short, or is not a checkpoint's index")
    footer = Cursor(data[-_FOOTER_BYTES:])
    for _ in range(2):  # The place of a block that checkpoints leave empty
        footer.varint()
    table = _Table(data)
    return dict(pair for _, place in table.pairs(footer) for pair in table.pairs(Cursor(place)))


def _varints(*values: int) -> bytes:
    result = bytearray()
    for value in values:
        while value >= 0x80:
            result.append(value & 0x7F | 0x80)
            value >>= 7
        result.append(value)
    return bytes(result)


def table_bytes(table: Mapping[bytes, bytes]) -> bytes:
    """A table with all its pairs in one block, and no key shortened."""
    file = bytearray()

    def add_block(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
        """Returns the block's place. Each pair's offset is listed, for binary search."""
        block, offsets = bytearray(), []
        for key, value in pairs:
            offsets.append(len(block))
            block += _varints(0, len(key), len(value)) + key + value
        offsets = offsets or [0]
        block += b"".join(n.to_bytes(4, "little") for n in (*offsets, len(offsets)))
        place, stored = _varints(len(file), len(block)), bytes(block) + b"\0"  # not compressed
        file.extend(stored + checksum(stored).to_bytes(4, "little"))
        return place

    data = add_block(sorted(table.items()))
    footer = add_block([]) + add_block([(max(table), data)])
    return bytes(file) + footer.ljust(_FOOTER_BYTES - len(MAGIC), b"\0") + MAGIC
