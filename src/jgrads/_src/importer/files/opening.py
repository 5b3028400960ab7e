"""Opens a file, tells what it holds, parses it, and puts its name in any error."""

import contextlib
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.schema import Message, message_class

_HEAD_BYTES = 2**16
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|#.*""")
_ESCAPES = re.compile(r"(?:\\.[^\\]*+){1,4096}")
_BY_KERAS = "Load it with `keras.models.load_model`, and pass the model"
_OTHER_FORMATS = {
    rb"\x89HDF": f"it is an HDF5 file. {_BY_KERAS}",
    rb"PK\x03\x04.{26}(metadata|config)\.json": f"it is a .keras file. {_BY_KERAS}",
    rb"PK\x03\x04": "it is a zip archive. If it holds a model, unpack it and pass the folder",
    rb"\x1f\x8b|.{257}ustar": "it is a tar or gzip archive. Unpack it and pass the folder",
    rb".{4}TFL3": "it is a TensorFlow Lite model. Pass the model that it was converted from",
    rb"\x08[\x02-\x20][\x12\x1a\x28\x3a]": (
        "it is an ONNX model. Pass the TensorFlow model that it was converted from"
    ),
    rb"(?i)\s*<(!doctype|html)": "it is a web page, not the file that the page shows",
    rb"\xff\xfe|\xfe\xff": "it is text in UTF-16. Save it as UTF-8",
}


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns whatever a bad file causes into a `ValueError` that starts with its path."""
    try:
        yield
    except DecodeError:
        cause = "it is cut short, damaged, nested over 100 deep, or not a TensorFlow file"
    except text_format.ParseError as error:
        # The parser's message quotes the line, which may hold megabytes of weights.
        detail = str(error).rpartition("': ")[2][:200]
        place = f"line {error.GetLine()}: " if error.GetLine() else ""
        cause = f"it is cut short, damaged, or not a TensorFlow file ({place}{detail})"
    except UnicodeError:
        cause = "it is damaged, or is text that is not in UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except MemoryError:
        cause = "it does not fit in memory"
    except ValueError as error:
        cause = str(error)
    else:
        return
    raise ValueError(f"Cannot read {path}: {cause}.") from None


def head_of(path: Path) -> bytes:
    """The first bytes of a file that is really there."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is not a regular file")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer. Fetch the file itself with `git lfs pull`")
    return head


def contents(path: Path, limit: int, what: str) -> bytes:
    if not head_of(path):
        raise ValueError("it is empty")
    if (size := path.stat().st_size) > limit:
        raise ValueError(f"it has {size:,} bytes, and the limit for {what} is {limit:,}")
    return path.read_bytes()


def _divided(match: re.Match[str]) -> str:
    """A long string as adjacent short ones, which mean the same.

    The parser takes hundreds of bytes for each escape in a string, and weights are full of them.
    """
    text, quote = match[0], match[0][0]
    if quote == "#" or len(text) < _HEAD_BYTES:
        return text
    return _ESCAPES.sub(lambda run: f"{quote} {quote}{run[0]}", text)


def parse_text(path: Path, name: str) -> Message:
    text = contents(path, limits.MAX_TEXT_BYTES, "the text format").decode("utf-8-sig")
    # The parser is slow, so the commonest damage is looked for first.
    structure = _STRING_OR_COMMENT.sub("", text)
    if structure.count("{") > structure.count("}"):
        raise ValueError("it is cut short or damaged: a brace is never closed")
    # It copies the whole line at each field that it skips, so long lines take quadratic time.
    if re.search(r"^.{1000}", structure, re.MULTILINE):
        text = re.sub(f"({_STRING_OR_COMMENT.pattern}|[:,{{}}])", r"\1\n", text)
    text = _STRING_OR_COMMENT.sub(_divided, text)
    return text_format.Parse(text, message_class(name)(), allow_unknown_field=True)


def is_text(path: Path) -> bool:
    return not _CONTROL_CHARACTER.search(head_of(path))


def parse_model(path: Path) -> Message:
    """A SavedModel, MetaGraphDef or GraphDef. Files are often misnamed, so the content decides."""
    head = head_of(path)
    for pattern, cause in _OTHER_FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            raise ValueError(cause)
    if is_text(path):
        fields = {b"meta_graphs": "SavedModel", b"meta_info_def": "MetaGraphDef"}
        fields[b"graph_def"] = "MetaGraphDef"
        first = re.search(rb"\b(meta_graphs|meta_info_def|graph_def|node)[\s:]*[{<]", head)
        return parse_text(path, fields.get(first[1], "GraphDef") if first else "GraphDef")
    if head[0] == 0x08 or (head[0] == 0x12 and path.stem == "saved_model"):
        name = "SavedModel"  # 0x08 starts its version, a field that the others lack.
    else:
        name = "MetaGraphDef" if path.name.endswith(".meta") else "GraphDef"
    return message_class(name).FromString(contents(path, limits.MAX_MESSAGE_BYTES, "a graph"))
