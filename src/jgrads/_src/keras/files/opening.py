"""Opens a Keras file of any container. Files are often misnamed, so the content decides."""

import codecs
import contextlib
import io
import json
import os
import re
import shutil
import stat
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jgrads._src.keras.files import hdf5, limits
from jgrads._src.keras.files.archive import Archive, Group, Refused, Writer, decoding, naming

FilePath = str | os.PathLike[str]

_WEIGHTS = "model.weights.h5"
_OTHER_FORMATS = {
    rb"\Z": "it is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer. Fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html)": "it is a web page, not the file that the page shows",
    rb"\x80[\x02-\x05]": "it is a pickle, which could run code and is not opened",
    rb"\x1f\x8b|.{257}ustar": "it is a tar or gzip archive. Unpack it first",
    rb".{4}TFL3": "it is a TensorFlow Lite model. Pass the model that it was converted from",
    rb"\xef\xbf\xbdHDF|\x89HDF(?!\r\n\x1a\n)": "it is HDF5 that a copy as text has ruined",
}


def container_of(path: Path) -> str | None:
    """One of "hdf5", "zip" and "json", if the file starts as that does."""
    head = _head(path)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    # The zeros are those of UTF-16, in which Windows PowerShell saves text.
    text = head.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b" \t\r\n\0")
    return "json" if text.startswith((b"{", b'"')) else None


def _head(path: Path) -> bytes:
    if not stat.S_ISREG(path.stat().st_mode):
        raise Refused("it is not a regular file")
    with path.open("rb") as stream:
        return stream.read(1024)


@contextlib.contextmanager
def opened(source: FilePath) -> Iterator[Archive]:
    """A file that cannot be opened at all raises its `OSError`, and a bad one a `ValueError`."""
    with contextlib.ExitStack() as stack:
        yield _open(Path(source), stack)


def with_weights(model: Archive, weights: Archive, name: object) -> Archive:
    with naming(name):
        if weights.copy is None:
            raise Refused("it holds an architecture, and `weights` must hold weights")
    version, in_tensorflow, _ = model.writer if model.writer.version else weights.writer
    writer = Writer(version, in_tensorflow, weights.writer.backend or model.writer.backend)
    return weights._replace(config=model.config, writer=writer)


def _open(path: Path, stack: contextlib.ExitStack) -> Archive:
    with naming(path):
        if (path / "config.json").is_file():
            return _from_unzipped(path, stack)
        container = container_of(path)
        if container == "hdf5":
            return _from_hdf5(path, stack)
        if container == "zip":
            return _from_zip(path, stack)
        if container == "json":
            return _from_json(path)
        head = _head(path)
        known = (why for start, why in _OTHER_FORMATS.items() if re.match(start, head, re.DOTALL))
        raise Refused(next(known, f"it is not HDF5, a zip or JSON: it starts with {head[:16]!r}"))


def parse(text: str | bytes) -> Any:
    """JSON, which is often encoded twice, by `json.dump(model.to_json(), file)`."""
    limits.check_claim("its config", len(text), limits.MAX_CONFIG_BYTES)
    with decoding():
        value = json.loads(text)
        return json.loads(value) if isinstance(value, str) else value


def _parse_file(path: Path) -> Any:
    limits.check_claim("its config", path.stat().st_size, limits.MAX_CONFIG_BYTES)
    return parse(path.read_bytes())


def _from_json(path: Path) -> Archive:
    config = _parse_file(path)
    if "modelTopology" in config:
        raise Refused("it is a TensorFlow.js model. Pass the file that it was converted from")
    writer = Writer.named(config.get("keras_version"), config.get("backend"))
    return Archive(config, writer, Group(), "name")


def _from_hdf5(path: Path, stack: contextlib.ExitStack) -> Archive:
    stream = stack.enter_context(path.open("rb"))
    file = stack.enter_context(hdf5.opened(stream, path, limits.allowance(path.stat().st_size)))
    text, (weights, by_name) = file.text("model_config"), file.weights()
    writer = Writer.named(file.text("keras_version"), file.text("backend"))

    def copy(destination: Path, arrays: dict[str, np.ndarray]) -> None:
        shutil.copyfile(path, destination)
        with destination.open("r+b") as stream:
            hdf5.overwrite(stream, arrays)

    return Archive(text and parse(text), writer, weights, "name" if by_name else "class", copy)


def _from_unzipped(folder: Path, stack: contextlib.ExitStack) -> Archive:
    """Keras 3 writes the members of its zip into a folder with `zipped=False`."""
    inner = _open(folder / _WEIGHTS, stack)
    about = folder / "metadata.json"
    writer = Writer.named(_parse_file(about).get("keras_version") if about.is_file() else "3.16")

    def copy(destination: Path, arrays: dict[str, np.ndarray]) -> None:
        shutil.copytree(folder, destination, copy_function=shutil.copyfile)
        assert inner.copy is not None
        inner.copy(destination / _WEIGHTS, arrays)

    return inner._replace(config=_parse_file(folder / "config.json"), writer=writer, copy=copy)


class _Stretch(io.RawIOBase):
    """An uncompressed member, read where it lies. `zipfile` would start over at each seek back."""

    def __init__(self, stream: Any, info: zipfile.ZipInfo) -> None:
        stream.seek(info.header_offset + 26)  # The header ends in the lengths of two fields.
        self._start = info.header_offset + 30 + sum(struct.unpack("<HH", stream.read(4)))
        self._stream, self._size, self._at = stream, info.file_size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = (0, self._at, self._size)[whence] + offset
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._start + self._at)
        count = self._stream.readinto(memoryview(buffer)[: max(self._size - self._at, 0)])
        self._at += count
        return count


def _from_zip(path: Path, stack: contextlib.ExitStack) -> Archive:
    budget, stream = limits.allowance(path.stat().st_size), stack.enter_context(path.open("rb"))
    with decoding():
        archive = stack.enter_context(zipfile.ZipFile(stream))
    limits.check_claim("its members", sum(m.file_size for m in archive.infolist()), budget)
    if lacking := [n for n in ("config.json", _WEIGHTS) if n not in archive.namelist()]:
        raise Refused(f"it is a zip archive with no {lacking[0]}, and so no .keras file")

    def member(name: str) -> io.BytesIO:
        """Copied in pieces, so that no more is unpacked than the archive's directory claims."""
        content = io.BytesIO()
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused(f"its member {name!r} is compressed in another way than by deflate")
        with decoding(), archive.open(name) as source:
            shutil.copyfileobj(source, content)
        return content

    def document(name: str) -> Any:
        limits.check_claim(name, archive.getinfo(name).file_size, limits.MAX_CONFIG_BYTES)
        return parse(member(name).getvalue())

    def in_place(name: str) -> Any:
        """With no copy in memory, unless it is compressed. One pass checks the checksum."""
        if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            return member(name)
        with decoding(), archive.open(name) as source:
            while source.read(2**20):
                pass
            return _Stretch(stream, archive.getinfo(name))

    about = document("metadata.json") if "metadata.json" in archive.namelist() else {}
    config = document("config.json")
    weights, _ = stack.enter_context(hdf5.opened(in_place(_WEIGHTS), path, budget)).weights()

    def copy(destination: Path, arrays: dict[str, np.ndarray]) -> None:
        with zipfile.ZipFile(destination, "w") as new:
            for name in archive.namelist():
                content = member(name)
                if name == _WEIGHTS:
                    hdf5.overwrite(content, arrays)
                new.writestr(name, content.getbuffer())

    return Archive(config, Writer.named(about.get("keras_version")), weights, "class", copy)
