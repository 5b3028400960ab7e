"""Writes a description down as the source of a Flax module."""

import builtins
import json
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jgrads._src.keras.configs.specs import leaves
from jgrads._src.keras.models import description as d
from jgrads._src.keras.models.description import Tree
from jgrads._src.keras.models.identifiers import Namespace, identifier
from jgrads._src.keras.models.locals import local_names
from jgrads._src.keras.models.module import one_or_all

WEIGHTS_FILE, CONSTANTS_FILE = "weights.npz", "constants.npz"
_MOST_NUMBERS = 10  # in a list that is written out
_WIDTH = 88
_INDENT = " " * 4
_SHORT = {"jax.numpy.": "jnp.", "flax.nnx.": "nnx.", "jgrads.flax.": ""}
_GLOBALS = (
    *dir(builtins),
    "CONSTANTS",
    "Model",
    "Path",
    "jax",
    "jgrads",
    "jnp",
    "load",
    "nnx",
    "np",
)

_LOAD = f'''def load() -> Model:
    """The model with its trained weights, in inference mode."""
    model = nnx.eval_shape(lambda: Model(rngs=nnx.Rngs(0)))
    load_keras_weights(model, Path(__file__).with_name("{WEIGHTS_FILE}"))
    model.eval()
    return model'''


class _Text(NamedTuple):
    """Source that can be broken over lines between `items`, which follow `head`."""

    head: str
    items: tuple["_Text", ...] = ()
    tail: str = ""

    def __str__(self) -> str:
        return f"{self.head}{', '.join(map(str, self.items))}{self.tail}"

    def after(self, prefix: str) -> "_Text":
        return self._replace(head=prefix + self.head)

    def lines(self, depth: int, end: str = "") -> list[str]:
        """One line if that fits. If not, the items go on a line between, or each on its own."""
        outer, inner = _INDENT * depth, _INDENT * (depth + 1)
        if len(whole := f"{outer}{self}{end}") <= _WIDTH or not self.items:
            return [whole]
        middle = [inner + ", ".join(map(str, self.items))]
        if len(middle[0]) > _WIDTH or not self.head.endswith("("):
            comma = "" if self.tail.startswith(",") else ","
            middle = [line for item in self.items for line in item.lines(depth + 1, comma)]
        return [outer + self.head, *middle, outer + self.tail + end]


def source(model: d.Model) -> tuple[str, dict[str, np.ndarray]]:
    """The text, and the tables of numbers that it reads from `CONSTANTS_FILE`."""
    printer = _Printer()
    printer.write(model, "Model")
    layers = sorted(
        {"load_keras_weights", *printer.layers},
        key=lambda n: (not n.isupper(), n[0].islower(), n.lower()),
    )
    names = _Text("from jgrads.flax import ", tuple(map(_Text, layers)))
    imports = [
        *(["import jax"] if "jax" in printer.modules else []),
        *(["import jax.numpy as jnp"] if "jnp" in printer.modules else []),
        *(["import numpy as np"] if printer.constants else []),
        "from flax import nnx",
        "",
        "# isort: split",  # Sorters differ on whether jgrads belongs in the section above.
        *(["import jgrads"] if "jgrads" in printer.modules else []),
        *(
            [str(names)]
            if len(str(names)) <= _WIDTH
            else [f"{names.head}(", *(f"{_INDENT}{n}," for n in layers), ")"]
        ),
    ]
    top = ['"""A model that was converted from Keras. `load()` gives it with its weights."""', ""]
    head = "\n".join([*top, "from pathlib import Path", "", *imports])
    if printer.constants:
        head += f'\n\nCONSTANTS = dict(np.load(Path(__file__).with_name("{CONSTANTS_FILE}")))'
    return "\n\n\n".join([head, *printer.classes, _LOAD]) + "\n", printer.constants


def stub_weights(attribute: str) -> str:
    """The attribute that holds the weights of a layer whose method is still to be written."""
    return f"{attribute}_weights"


class _Printer:
    def __init__(self) -> None:
        self.classes: list[str] = []
        self.layers: set[str] = set()
        self.modules: set[str] = set()
        self.constants: dict[str, np.ndarray] = {}
        self._tables: dict[int, str] = {}  # The key of each list that has gone there, by its id.
        flax = d.Symbol("jgrads.flax").resolve()
        self._reserved = (*_GLOBALS, *flax.__all__)
        self._class_names = Namespace(self._reserved)
        self._names: dict[d.Name, str] = {}

    def write(self, model: d.Model, name: str) -> str:
        """Adds the class of `model`, after those that it uses."""
        setup, stubs = [], []
        for step in model.setup:
            if isinstance(step.value, d.Supplied):
                setup += self._stub_setup(step.target.name, step.value)
                stubs += ["", *self._stub(step.target.name, step.value)]
            else:
                setup += self._statement(step)
        lines = [f"class {name}(nnx.Module):"]
        lines += [
            f"{_INDENT}def __init__(self, *, rngs: nnx.Rngs):",
            *(setup or [2 * _INDENT + "pass"]),
            "",
        ]
        self.classes.append("\n".join([*lines, *self._call(model), *stubs]))
        return name

    def _call(self, model: d.Model) -> list[str]:
        self._names = local_names(model, self._reserved)
        is_single = isinstance(model.inputs, d.Name)
        parameters = ["self", self._names[model.inputs] if is_single else "inputs"]
        body = [] if is_single else list(self._unpacking(model.inputs, "inputs"))
        if any(model.masks):
            if is_single:
                parameters.append(f"{self._text(model.masks[0])}=None")
            else:
                parameters.append(f"mask={(None,) * len(model.masks)}")
                body += self._unpacking(list(model.masks), "mask")
        body += [line for step in model.steps for line in self._statement(step)]
        if any(model.output_masks):
            parameters.append("*, return_mask=False")
            masks = self._text((model.outputs, one_or_all(model.output_masks)))
            body += [f"{2 * _INDENT}if return_mask:", *masks.after("return ").lines(3)]
        last = model.steps[-1] if model.steps and not any(model.output_masks) else None
        if last and isinstance(last.target, d.Name) and last.target == model.outputs:
            body = body[: -len(self._statement(last))]
            body += self._breakable(last.value, "return ")
        else:
            body += self._text(model.outputs).after("return ").lines(2)
        shapes = [
            f"{2 * _INDENT}# {self._text(name)}: {_shape(shape)}"
            for name, (_, shape) in zip(leaves(model.inputs, d.Name), model.declared, strict=True)
            if shape
        ]
        return [f"{_INDENT}def __call__({', '.join(parameters)}):", *shapes, *body]

    def _unpacking(self, structure: Tree, origin: str) -> Iterator[str]:
        if isinstance(structure, dict):
            for key, item in structure.items():
                yield from self._unpacking(item, f"{origin}[{self._text(key)}]")
        elif leaves(structure, dict):
            for n, item in enumerate(structure):
                yield from self._unpacking(item, f"{origin}[{n}]")
        else:
            yield f"{2 * _INDENT}{self._target(structure)} = {origin}"

    def _target(self, target: Tree, is_inner: bool = False) -> str:
        if not isinstance(target, list | tuple):
            return "_" if target is None else str(self._text(target))
        names = ", ".join(self._target(one, is_inner=True) for one in target)
        return f"({names},)" if len(target) == 1 else f"({names})" if is_inner else names

    def _statement(self, step: d.Step) -> list[str]:
        if step.target is None:
            return self._breakable(step.value, "")
        if leaves(step.target, dict):
            return [
                *self._breakable(step.value, "outputs = "),
                *self._unpacking(step.target, "outputs"),
            ]
        return self._breakable(step.value, f"{self._target(step.target)} = ")

    def _breakable(self, value: Tree, prefix: str) -> list[str]:
        text = self._text(value)
        lines = text.after(prefix).lines(2)
        if isinstance(value, d.Binary) and len(lines[0]) > _WIDTH:
            terms = self._terms(value)
            return [
                f"{2 * _INDENT}{prefix}(",
                *(3 * _INDENT + term for term in terms),
                f"{2 * _INDENT})",
            ]
        return lines

    def _stub_setup(self, attribute: str, gap: d.Supplied) -> list[str]:
        if not gap.shapes:
            return []
        weights = [
            d.call("flax.nnx.Param", d.call("jax.numpy.zeros", shape)) for shape in gap.shapes
        ]
        target = d.Attribute(d.SELF, stub_weights(attribute))
        return self._statement(d.Step(target, d.call("flax.nnx.List", weights)))

    def _stub(self, attribute: str, gap: d.Supplied) -> list[str]:
        message = f"Write what the {gap.kind} {gap.name!r} computes: {gap.cause}"
        return [
            f"{_INDENT}def {attribute}(self, *inputs, **options):",
            *_Text("raise NotImplementedError(", (_wrapped(message),), ")").lines(2),
        ]

    def _terms(self, tree: d.Binary) -> list[str]:
        """The operands of a chain such as a + b − c, each after its operator."""
        level = d.OPERATORS[tree.symbol][0]
        is_chain = isinstance(tree.left, d.Binary) and d.OPERATORS[tree.left.symbol][0] == level > 0
        first = self._terms(tree.left) if is_chain else [self._operand(tree.left, level)]
        return [*first, f"{tree.symbol} {self._operand(tree.right, level)}"]

    def _operand(self, tree: Tree, level: float = math.inf) -> str:
        """`tree`, in parentheses unless it binds more tightly than `level`."""
        is_loose = isinstance(tree, d.Binary) and d.OPERATORS[tree.symbol][0] <= level
        return f"({self._text(tree)})" if is_loose else str(self._text(tree))

    def _subscript(self, key: Tree) -> _Text:
        if not isinstance(key, slice):
            return self._text(key)
        ends = (key.start, key.stop, key.step)[: 2 if key.step is None else 3]
        return _Text(":".join("" if end is None else str(self._text(end)) for end in ends))

    def _table(self, listed: Tree) -> str | None:
        """How to read `listed` from the file of constants, if it is a long table of numbers."""
        if id(listed) not in self._tables:
            if len(leaves(listed, float)) + len(leaves(listed, int)) <= _MOST_NUMBERS:
                return None
            if not all(isinstance(one, int | float) for one in np.array(listed, object).flat):
                return None
            if (array := np.array(listed)).dtype == object:  # It has integers of over 64 bits.
                return None
            self._tables[id(listed)] = key = f"table_{len(self.constants)}"
            self.constants[key] = array
        return f'CONSTANTS["{self._tables[id(listed)]}"]'

    def _text(self, tree: Tree) -> _Text:
        def each(items: Tree) -> tuple[_Text, ...]:
            return tuple(map(self._text, items))

        match tree:
            case d.Name():
                return _Text(tree.hint if tree in (d.SELF, d.RNGS) else self._names[tree])
            case d.Symbol(path):
                prefix = next((prefix for prefix in _SHORT if path.startswith(prefix)), "")
                short = _SHORT.get(prefix, "") + path.removeprefix(prefix)
                (self.modules if "." in short else self.layers).add(short.partition(".")[0])
                return _Text(short)
            case d.Model():
                words = identifier(tree.name, "block").title().replace("_", "")
                return _Text(self.write(tree, self._class_names.fresh(identifier(words, "Block"))))
            case d.Attribute(of, name):
                return _Text(f"{self._operand(of)}.{name}")
            case d.Index(of, key):
                is_spread = isinstance(key, tuple) and len(key) > 1
                subscripts = map(self._subscript, key if is_spread else [key])
                return _Text(f"{self._operand(of)}[", tuple(subscripts), "]")
            case d.Call(d.Symbol("jax.numpy.array"), [listed]) if table := self._table(listed):
                return _Text(f"{self._text(tree.function)}({table})")
            case d.Call(function, args, kwargs):
                keywords = [self._text(v).after(f"{key}=") for key, v in kwargs.items()]
                if any(identifier(key, "keyword") != key for key in kwargs):
                    keywords = [self._text(kwargs).after("**")]
                return _Text(f"{self._text(function)}(", (*each(args), *keywords), ")")
            case d.Binary():
                return _Text(" ".join(self._terms(tree)))
            case d.Default(name, value):
                given = self._text(name)
                return _Text(f"{self._text(value)} if {given} is None else {given}")
            case list() if table := self._table(tree):
                return _Text(f"{table}.tolist()")
            case list():
                return _Text("[", each(tree), "]")
            case tuple():
                return _Text("(", each(tree), ",)" if len(tree) == 1 else ")")
            case dict():
                entries = (self._text(item).after(f"{self._text(k)}: ") for k, item in tree.items())
                return _Text("{", tuple(entries), "}")
            case slice():
                return _Text("slice(", each((tree.start, tree.stop, tree.step)), ")")
            case str():
                return _Text(_quoted(tree))
            case float() if not math.isfinite(tree):
                return _Text(f'float("{tree}")')
        return _Text("..." if tree is ... else repr(tree))


def _quoted(text: str) -> str:
    """In double quotes, unless only Python's own escapes can show it."""
    return json.dumps(text) if text.isascii() and text.isprintable() else ascii(text)


def _wrapped(text: str) -> _Text:
    """A long string as adjacent short ones, for the inside of a call in a method."""
    pieces = [""]
    for word in re.findall(r"[!-~]{1,30} ?|(?s:.)", text):
        if len(_quoted(pieces[-1] + word)) > _WIDTH - 13:
            pieces.append("")
        pieces[-1] += word
    return _Text(f"\n{3 * _INDENT}".join(map(_quoted, pieces)))


def _shape(shape: tuple[int | None, ...]) -> str:
    sizes = (str(size) if isinstance(size, int) else "any" for size in shape[1:])
    return f"({', '.join(['batch', *sizes])})"
