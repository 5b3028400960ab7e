"""The C structs through which XLA calls a handler that was registered with `jax.ffi`.

Their fields are those of `xla/ffi/api/c_api.h` under `jax.ffi.include_dir()`. XLA only appends
fields within one major version, so each struct here ends at the last field that we use.
"""

import ctypes
import functools
import re
from collections.abc import Callable
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import jax

MAJOR, MINOR = 0, 3
"""The version of the header that the structs follow. XLA refuses a handler that it cannot call."""

METADATA_EXTENSION = 1
INVALID_ARGUMENT, RESOURCE_EXHAUSTED = 3, 8
INT32, FLOAT32 = 4, 11
_HEAD: list[tuple[str, Any]] = [("struct_size", c_size_t), ("extension_start", c_void_p)]


def header() -> Path:
    return Path(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h")


@functools.cache
def version() -> tuple[int, int]:
    """The major and minor version of the installed jaxlib's header, or −1 where it has none."""
    text = header().read_text("utf-8") if header().exists() else ""
    found = dict(re.findall(r"#define XLA_FFI_API_(MAJOR|MINOR) (\d+)", text))
    return int(found.get("MAJOR", -1)), int(found.get("MINOR", -1))


class ApiVersion(Structure):
    _fields_ = (*_HEAD, ("major_version", c_int), ("minor_version", c_int))


class Metadata(Structure):
    _fields_ = (("struct_size", c_size_t), ("api_version", ApiVersion), ("traits", c_uint32))


class MetadataExtension(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("type", c_int),
        ("next", c_void_p),
        ("metadata", POINTER(Metadata)),
    )


class Buffer(Structure):
    _fields_ = (
        *_HEAD,
        ("dtype", c_int),
        ("data", c_void_p),
        ("rank", c_int64),
        ("dims", POINTER(c_int64)),
    )


class Buffers(Structure):
    """XLA's `Args` and `Rets`, which are laid out alike."""

    _fields_ = (
        *_HEAD,
        ("size", c_int64),
        ("types", c_void_p),
        ("items", POINTER(POINTER(Buffer))),
    )


class ErrorCreateArgs(Structure):
    _fields_ = (*_HEAD, ("message", c_char_p), ("errc", c_int))


class ErrorDestroyArgs(Structure):
    _fields_ = (*_HEAD, ("error", c_void_p))


class ScheduleArgs(Structure):
    _fields_ = (*_HEAD, ("ctx", c_void_p), ("task", c_void_p), ("data", c_void_p))


class NumThreadsArgs(Structure):
    _fields_ = (*_HEAD, ("ctx", c_void_p), ("num_threads", POINTER(c_int64)))


class Api(Structure):
    _fields_ = (
        *_HEAD,
        ("api_version", ApiVersion),
        ("internal_api", c_void_p),
        ("error_create", ctypes.CFUNCTYPE(c_void_p, POINTER(ErrorCreateArgs))),
        ("_error_details", c_void_p),
        ("error_destroy", ctypes.CFUNCTYPE(None, POINTER(ErrorDestroyArgs))),
        ("_unused", c_void_p * 8),
        ("thread_pool_schedule", ctypes.CFUNCTYPE(c_void_p, POINTER(ScheduleArgs))),
        ("thread_pool_num_threads", ctypes.CFUNCTYPE(c_void_p, POINTER(NumThreadsArgs))),
    )


class CallFrame(Structure):
    _fields_ = (
        *_HEAD,
        ("api", POINTER(Api)),
        ("ctx", c_void_p),
        ("stage", c_int),
        ("args", Buffers),
        ("rets", Buffers),
    )


Handler = ctypes.CFUNCTYPE(c_void_p, POINTER(CallFrame))


def failing_handler(message: Callable[[list[bytes]], str]) -> Any:
    """A handler that stops the program with the `message` of its operands, each a vector of bytes.

    The caller keeps the handler alive for as long as XLA may call it.
    """

    def handle(pointer: Any) -> int | None:
        frame = pointer.contents
        if frame.extension_start:
            extension = MetadataExtension.from_address(frame.extension_start)
            if extension.type == METADATA_EXTENSION:  # XLA only asks for our version
                metadata = extension.metadata.contents
                metadata.api_version = ApiVersion(ctypes.sizeof(ApiVersion), None, MAJOR, MINOR)
                metadata.traits = 0
                return None
        buffers = [item.contents for item in frame.args.items[: frame.args.size]]
        text = message([ctypes.string_at(b.data, b.dims[0]) for b in buffers]).encode()
        error = ErrorCreateArgs(ctypes.sizeof(ErrorCreateArgs), None, text, INVALID_ARGUMENT)
        return frame.api.contents.error_create(error)

    return Handler(handle)
