"""Opens a file, tells what it holds, parses it, and puts its name in any error."""

import contextlib
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.field_names import check_field_names
from jgrads._src.importer.files.formats import refuse_other_formats
from jgrads._src.importer.files.schema import Message, message_class
from jgrads._src.importer.files.table import Cursor

_HEAD_BYTES = 2**16
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|#.*""")
_ESCAPES = re.compile(r"(?:\\.[^\\]*+){1,4096}")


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
    # TensorFlow merges a checkpoint's state, so there the last of a repeated line counts.
    parse = text_format.Merge if name == "CheckpointState" else text_format.Parse
    message = parse(text, message_class(name)(), allow_unknown_field=True)
    if message.ListFields():
        check_field_names(structure, message.DESCRIPTOR)
    return message


def _is_meta_graph(head: bytes) -> bool:
    """Whether a binary file starts with a MetaGraphDef's information, and not with a node.

    Both start with a text. A node goes on with the name of its op, and the information with a list
    of ops, with later fields, or with nothing.
    """
    if head[0] != 0x0A:
        return head[0] == 0x12
    cursor = Cursor(head, 1)
    end = cursor.varint() + cursor.position
    if head.startswith(b"\x0a", cursor.position):
        cursor.take(1)
        cursor.position = cursor.varint() + cursor.position
    rest = head[cursor.position :]
    if cursor.position == end:
        return rest.startswith(b"\x12")
    return bool(re.match(rb"\x12(\x00|[\x80-\xff]*[\x01-\x7f]\x0a)|[\x22\x2a\x32\x38\x42]", rest))


def is_text(path: Path) -> bool:
    return not _CONTROL_CHARACTER.search(head_of(path))


def parse_model(path: Path) -> Message:
    """A SavedModel, MetaGraphDef or GraphDef. Files are often misnamed, so the content decides."""
    head = head_of(path)
    refuse_other_formats(path, head)
    if is_text(path):
        fields = {b"meta_graphs": "SavedModel", b"meta_info_def": "MetaGraphDef"}
        fields[b"graph_def"] = "MetaGraphDef"
        first = re.search(rb"\b(meta_graphs|meta_info_def|graph_def|node)[\s:]*[{<]", head)
        return parse_text(path, fields.get(first[1], "GraphDef") if first else "GraphDef")
    if head[0] == 0x08 or (head[0] == 0x12 and path.stem == "saved_model"):
        name = "SavedModel"  # 0x08 starts its version, a field that the others lack.
    else:
        name = "MetaGraphDef" if _is_meta_graph(head) else "GraphDef"
    return message_class(name).FromString(contents(path, limits.MAX_MESSAGE_BYTES, "a graph"))
