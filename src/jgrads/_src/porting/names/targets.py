"""Decides what a dotted name of TensorFlow or Keras becomes."""

import functools
import inspect
import re
from typing import NamedTuple

from jgrads._src.porting.names import keras, v1
from jgrads._src.porting.names.advice import advice
from jgrads._src.porting.names.installed import MISSING, in_jgrads, in_keras
from jgrads._src.porting.names.tables import split, table

UNPORTED = "jgrads.porting.unported"
LIBRARIES = ("tensorflow", "keras", "tf_keras", "jgrads")
V1 = "tensorflow.compat.v1"

# Libraries that import TensorFlow themselves.
DEPENDENTS = (
    *("sonnet", "tf_agents", "tf_slim", "trfl"),
    *(f"tensorflow_{name}" for name in ("addons", "estimator", "graphics", "hub", "io", "text")),
    *(f"tensorflow_{name}" for name in ("probability", "ranking", "recommenders", "transform")),
)

_DETOURS = ("compat", "python", "experimental.numpy")  # no module of ours, but their members port

_VERSION = "2.22.0"  # whose meaning jgrads has, for code that tests the version
_VERSIONS = dict.fromkeys(("__version__", "version.VERSION", "VERSION"), _VERSION)
_VERSIONS |= dict.fromkeys(("__git_version__", "version.GIT_VERSION"), f"v{_VERSION}")

_ELSEWHERE = table("""
compat.dimension_value compat.dimension_at_index > jgrads.porting.*
get_logger > logging.getLogger: +name="tensorflow"
compat.v1.logging.debug compat.v1.logging.info compat.v1.logging.warning compat.v1.logging.error
    > logging.*
compat.v1.logging.warn > logging.warning
python.tf2.enabled __internal__.tf2.enabled > jgrads.porting.is_version_2
python.util.deprecation.deprecated python.util.deprecation.deprecated_args
    python.util.deprecation.deprecated_arg_values python.util.deprecation.deprecated_endpoints
    python.util.tf_export.tf_export python.util.tf_export.keras_export
    python.util.all_util.remove_undocumented > jgrads.porting.unchanged
distribute.ReduceOp distribute.get_strategy distribute.get_replica_context distribute.has_strategy
    Module function device > jgrads.porting.*
distribute.in_cross_replica_context > jgrads.porting.has_strategy
summary.scalar summary.histogram summary.image summary.audio summary.text
    summary.should_record_summaries > jgrads.porting.no_summary
python.eager.monitoring.BoolGauge python.eager.monitoring.IntGauge python.eager.monitoring.Counter
    python.eager.monitoring.StringGauge > jgrads.porting.Gauge
python.util.tf_inspect > inspect
python.util.tf_inspect.getargspec > inspect.getfullargspec
""")

# These have no ties or kinks, so JAX's gradients are TensorFlow's.
NUMPY = table("""
allclose isclose atleast_1d atleast_2d concatenate stack hstack vstack expand_dims squeeze ravel
    reshape transpose swapaxes moveaxis flip roll tile tril triu diff sum mean cumsum dot matmul
    outer kron exp exp2 log log2 log10 sin cos sinc deg2rad rad2deg pi newaxis > jax.numpy.*
""")
_ELSEWHERE |= {f"experimental.numpy.{name}": row for name, row in NUMPY.items()}

_ONE_REPLICA = "There is now one replica. To use more devices, shard the arrays under `jax.jit`"
_NOTES = {
    "function": "`tf.function` now gives the plain function, and ignores options. See `jax.jit`",
    "device": "`tf.device` now does nothing. To place arrays, use `jax.device_put`",
    "Module": "`tf.Module` is now a plain class, which lists no variables. See `flax.nnx.Module`",
    "summary": "Summaries are no longer written. Return the value, and log it outside `jit`",
    "distribute.get_strategy": _ONE_REPLICA,
    "distribute.get_replica_context": _ONE_REPLICA,
}


class Target(NamedTuple):
    """A dotted `path`, or else a string `constant`. A person is to read the `note`.

    `parameters` says how the arguments of a call change, as in `tables.py`.
    """

    path: str = ""
    parameters: tuple[str, ...] | None = None
    note: str | None = None
    constant: str | None = None

    @property
    def is_unported(self) -> bool:
        return is_within(self.path, UNPORTED)


def is_within(path: str, start: str) -> bool:
    return path == start or path.startswith(f"{start}.")


def normal(path: str) -> str:
    """`path` without the detours that lead back to the same names."""
    path = re.sub(r"^tensorflow(\.compat\.v[12])*\.compat\.v2\b", "tensorflow", path)
    path = re.sub(r"^tensorflow(\.compat\.v[12])+(?=\.compat\b)", "tensorflow", path)
    return re.sub(r"^(tf_keras|tensorflow\.keras)\b", "keras", path)


def is_namespace(path: str) -> bool:
    """Whether `path` is a module, whose members each have a target of their own."""
    found = target(path).path
    if is_within(found, "keras"):
        return in_keras(found) == "module"
    inner = normal(path).removeprefix("tensorflow.")
    is_detour = inner in _DETOURS or inner.removeprefix("python.") in v1.INTERNALS
    return is_detour or inspect.ismodule(in_jgrads(found))


@functools.cache
def target(path: str) -> Target:
    """What `path` becomes. It starts with one of `LIBRARIES` or `DEPENDENTS`."""
    root, _, rest = normal(path).partition(".")
    if root in DEPENDENTS:
        return Target(f"{UNPORTED}.{path}", note=f"`{root}` needs TensorFlow. Port it too")
    if root == "keras":
        return _keras(rest)
    if root == "jgrads":  # the import was changed by hand, or by an earlier run
        is_ours = is_within(rest, "porting") or in_jgrads(path) is not MISSING
        return Target(path) if is_ours else target(f"tensorflow.{rest}")
    if version := _VERSIONS.get(rest.removeprefix("compat.v1.")):
        return Target(constant=version)
    for spelling in (rest, rest.removeprefix("compat.v1.")):
        start, more = split(spelling, _ELSEWHERE)
        if start:
            new, parameters = _ELSEWHERE[start]
            return Target(new + more, parameters, _NOTES.get(split(start, _NOTES)[0]))
    start, more = split(rest, keras.FROM_TENSORFLOW)
    if start and not is_within(rest, "compat.v1.keras.initializers"):  # those have other defaults
        return target(keras.FROM_TENSORFLOW[start].new + more)
    found = _v1(rest[10:]) if is_within(rest, "compat.v1") else _internal(rest) or _v2(rest)
    return found or _unported(rest, v1.OTHERWISE.get(split(rest[10:], v1.OTHERWISE)[0]))


def _unported(path: str, given: str | None = None) -> Target:
    given = given if is_within(path, "compat.v1") else None
    shown = path if is_within(path, "keras") else f"tf.{path}"
    return Target(f"{UNPORTED}.{path}", note=f"`{shown}`: {given or advice(path)}")


def _ours(path: str, parameters: tuple[str, ...] | None = None) -> Target | None:
    full = f"jgrads.{path}".rstrip(".")
    return None if in_jgrads(full) is MISSING else Target(full, parameters)


def _v2(path: str) -> Target | None:
    if found := _ours(path):
        return found
    if split(path, v1.ROWS)[0] and (found := _v1(path)):
        note = (
            "This file has names of TensorFlow 1. If it was written for that, import "
            "`tensorflow.compat.v1` and port it again, since `where` and others differ"
        )
        return found._replace(note=note)
    return None


def _v1(path: str) -> Target | None:
    if split(path, v1.OTHERWISE)[0]:
        return None
    start, more = split(path, v1.ROWS)
    if not start:
        return _ours(path)
    return _ours(v1.ROWS[start].new + more, None if more else v1.ROWS[start].parameters)


def _internal(path: str) -> Target | None:
    if not path.startswith("python."):
        return None
    module, name = split(path.removeprefix("python."), v1.INTERNALS)
    public = v1.INTERNALS.get(module, "") + name[1:]
    return _v1(public) if module and name and public not in v1.UNLIKE_INTERNALS else None


def _keras(path: str) -> Target:
    if path in keras.CONSTANTS:
        return Target(constant=keras.CONSTANTS[path])
    full = f"keras.{path}".rstrip(".")
    if in_keras(full) and not is_within(path, "optimizers.legacy"):  # those only raise
        return Target(full)
    start, more = split(path, keras.ROWS)
    if start:
        found = Target(keras.ROWS[start].new + more, keras.ROWS[start].parameters)
        if not is_within(found.path, "keras") or in_keras(found.path):
            return found
    return _unported(full)
