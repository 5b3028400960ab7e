"""Lists the public names and signatures. `make generate` records them."""

import builtins
import importlib
import inspect
import pkgutil
import typing
from pathlib import Path

import jgrads

PATH = Path(__file__).with_suffix(".txt")
BUILT_IN = {name for name in dir(builtins) if not name.startswith("_")}
PICKLED = PATH.with_name("pickled_paths.txt")


def modules():
    names = (m.name for m in pkgutil.walk_packages(jgrads.__path__, "jgrads."))
    return [jgrads, *(importlib.import_module(name) for name in names if "._" not in name)]


def exported(module):
    """The top level keeps names such as `abs` and `range` out of its `__all__`."""
    return sorted({*module.__all__, *(key for key in vars(module) if key in BUILT_IN)})


class _Named(str):
    def __repr__(self):
        return str(self)


def signature(function):
    """Without annotations, and with classes by name: their reprs differ between versions."""
    parameters = [
        p.replace(annotation=p.empty, default=_Named(p.default.__name__))
        if p.default is not p.empty and hasattr(p.default, "__name__")
        else p.replace(annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(parameters))


def constructor(cls):
    """The signature that makes an instance, if it has one. Flax's metaclass hides a layer's."""
    if hasattr(cls, "_fields"):
        return f"({', '.join(cls._fields)})"
    return signature(cls.__init__) if inspect.isfunction(cls.__init__) else ""


def members(cls):
    """The public methods and properties that jgrads gives a class, by name."""
    ours = (base for base in cls.__mro__ if base.__module__.startswith("jgrads"))
    for key in sorted({key for base in ours for key in vars(base)}):
        member = getattr(cls, key, None)
        is_public = key == "__call__" or not key.startswith("_")
        if is_public and (inspect.isroutine(member) or isinstance(member, property)):
            yield key, member


def _class(name, cls):
    yield name + constructor(cls)
    for key, member in members(cls):
        yield f"{name}.{key}" + ("" if isinstance(member, property) else signature(member))


def lines():
    for module in modules():
        for key in exported(module):
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if inspect.isclass(value):
                yield from _class(name, value)
            elif callable(value):
                fields = getattr(inspect.signature(value).return_annotation, "_fields", None)
                yield name + signature(value) + (f" -> ({', '.join(fields)})" if fields else "")
            else:
                yield name


def record():
    return "".join(f"{line}\n" for line in lines())


def pickled_paths():
    """The private paths by which a pickle names public objects, and the classes they return."""
    for value in (getattr(module, key) for module in modules() for key in exported(module)):
        result = inspect.signature(value).return_annotation if inspect.isfunction(value) else None
        for named in (value, result, *typing.get_args(result)):
            if getattr(named, "__module__", "").startswith("jgrads._src") and callable(named):
                yield f"{named.__module__}:{named.__qualname__}"


def pickled_record():
    """It only grows, since old pickles keep the old paths."""
    paths = {*PICKLED.read_text("utf-8").split(), *pickled_paths()}
    return "".join(f"{path}\n" for path in sorted(paths))
