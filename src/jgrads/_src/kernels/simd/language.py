"""The language that kernels are written in. Running a kernel's Python function emits its code.

A `Value` is an integer, a float or a vector of the compiled code, and arithmetic on it emits
instructions. `for i in loop(...)` and `with when(...)` emit a loop and a branch, while Python's own
`for` and `if` unroll and specialize. A `Var` carries a value from one iteration to the next.
"""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

with contextlib.suppress(ImportError):  # without `jgrads[cpu]`, nothing here is called
    from llvmlite import ir

Element = Literal["byte", "int32", "int", "float", "double", "pointer"]
"""A scalar type. "int" has 64 bits, as every integer in a register has."""
Operand: TypeAlias = "Value | int | float"
Llvm: TypeAlias = Any
"""An object of `llvmlite.ir`, which has no annotations."""

LINE = 16
"""The floats in a cache line."""
_emitting = threading.local()


def lanes() -> int:
    """The floats in a vector of the code that is being emitted."""
    return _emitting.lanes


def builder() -> Llvm:
    return _emitting.builder


def type_of(element: Element) -> Llvm:
    if bits := {"byte": 8, "int32": 32, "int": 64}.get(element):
        return ir.IntType(bits)
    return {"float": ir.FloatType, "double": ir.DoubleType, "pointer": ir.PointerType}[element]()


@contextlib.contextmanager
def function(module: Llvm, name: str, width: int) -> Iterator[Pointer]:
    """Emits a function from one pointer to another, which is null unless `leave` gives one."""
    pointer = type_of("pointer")
    made = ir.Function(module, ir.FunctionType(pointer, [pointer]), name)
    _emitting.variables = ir.IRBuilder(made.append_basic_block())
    start = made.append_basic_block()
    _emitting.builder, _emitting.lanes = ir.IRBuilder(start), width
    yield Pointer(Value(made.args[0]), "byte")
    leave()
    _emitting.variables.branch(start)


def leave(result: Value | None = None) -> None:
    """Returns from the function."""
    builder().ret((result or constant(None, "pointer")).llvm)


def _scalar(type: Llvm) -> Llvm:
    return type.element if isinstance(type, ir.VectorType) else type


def _operator(
    integer: str, real: str = "", *, swapped: bool = False
) -> Callable[[Value, Operand], Value]:
    def apply(a: Value, b: Operand) -> Value:
        x, y = _alike(b, a) if swapped else _alike(a, b)
        name = integer if isinstance(_scalar(x.type), ir.IntType) else real
        return Value(getattr(builder(), name)(x, y))

    return apply


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def apply(a: Value, b: Operand) -> Value:
        x, y = _alike(a, b)
        if isinstance(_scalar(x.type), ir.IntType | ir.PointerType):
            return Value(builder().icmp_signed(sign, x, y))
        compare = builder().fcmp_unordered if sign == "!=" else builder().fcmp_ordered
        return Value(compare(sign, x, y))

    return apply


class Value:
    """A scalar or a vector. A scalar beside a vector stands for itself in every lane.

    `//` and `%` are for integers that are not negative. NaN compares as it does in Python.
    """

    def __init__(self, llvm: Llvm) -> None:
        self.llvm = llvm

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swapped=True)
    __floordiv__, __mod__, __lshift__ = _operator("udiv"), _operator("urem"), _operator("shl")
    __and__, __or__ = _operator("and_"), _operator("or_")
    __lt__, __le__, __gt__, __ge__ = (_comparison(sign) for sign in ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __invert__(self) -> Value:
        return Value(builder().not_(self.llvm))

    def _shaped(self, element: Element) -> Llvm:
        own, scalar = self.llvm.type, type_of(element)
        return ir.VectorType(scalar, own.count) if isinstance(own, ir.VectorType) else scalar

    def to(self, element: Element) -> Value:
        """The same number as a float of another size, or an integer as any other type."""
        source, target = _scalar(self.llvm.type), type_of(element)
        if source == target:
            return self
        if not isinstance(source, ir.IntType):
            name = "fpext" if element == "double" else "fptrunc"
        elif isinstance(target, ir.IntType):
            name = "sext" if target.width > source.width else "trunc"
        else:
            name = "inttoptr" if element == "pointer" else "sitofp"
        return Value(getattr(builder(), name)(self.llvm, self._shaped(element)))

    def bits_as(self, element: Element) -> Value:
        """The same bits as another type of that size."""
        is_pointer = isinstance(self.llvm.type, ir.PointerType)
        cast = builder().ptrtoint if is_pointer else builder().bitcast
        return Value(cast(self.llvm, self._shaped(element)))

    def lane(self, index: int) -> Value:
        return Value(builder().extract_element(self.llvm, constant(index, "int32").llvm))


def constant(number: float | None, element: Element = "int") -> Value:
    return Value(ir.Constant(type_of(element), number))


def splat(x: Operand, element: Element = "float") -> Value:
    """A vector with `x` in every lane. `element` is the type of a Python number."""
    scalar = (x if isinstance(x, Value) else constant(x, element)).llvm
    empty = ir.Constant(ir.VectorType(scalar.type, lanes()), None)
    first = Value(builder().insert_element(empty, scalar, constant(0, "int32").llvm))
    return shuffle(first, first, [0] * lanes())


def _alike(*operands: Operand) -> list[Llvm]:
    """The operands in one type. Python's numbers alone are integers."""
    types = [x.llvm.type for x in operands if isinstance(x, Value)] or [type_of("int")]
    is_vector = any(isinstance(t, ir.VectorType) for t in types)
    scalar = _scalar(types[0])
    values = (x if isinstance(x, Value) else Value(ir.Constant(scalar, x)) for x in operands)
    return [
        (splat(x) if is_vector and not isinstance(x.llvm.type, ir.VectorType) else x).llvm
        for x in values
    ]


def _int32s(numbers: Sequence[int]) -> Value:
    return Value(ir.Constant(ir.VectorType(type_of("int32"), len(numbers)), list(numbers)))


def shuffle(a: Value, b: Value, picks: Sequence[int]) -> Value:
    """The lanes `picks` of `a` followed by `b`."""
    return Value(builder().shuffle_vector(a.llvm, b.llvm, _int32s(picks).llvm))


def select(test: Value, a: Operand, b: Operand) -> Value:
    x, y = map(Value, _alike(a, b))
    if isinstance(test.llvm.type, ir.VectorType) and not isinstance(x.llvm.type, ir.VectorType):
        x, y = splat(x), splat(y)
    return Value(builder().select(test.llvm, x.llvm, y.llvm))


def least(a: Value, b: Operand) -> Value:
    """The smaller one, or `a` if either is NaN."""
    return select(a > b, b, a)


def greatest(a: Value, b: Operand) -> Value:
    """The larger one, or `a` if either is NaN."""
    return select(a < b, b, a)


def call(callee: str | Value, result: Llvm | None, *arguments: Value) -> Value:
    """Calls a function by its name in LLVM or in the C library, or by its address."""
    values = [argument.llvm for argument in arguments]
    signature = ir.FunctionType(result or ir.VoidType(), [value.type for value in values])
    if isinstance(callee, str):
        module = builder().module
        target = module.globals.get(callee) or ir.Function(module, signature, callee)
    else:
        target = builder().inttoptr(callee.bits_as("int").llvm, signature.as_pointer())
    return Value(builder().call(target, values))


def _mangled(type: Llvm) -> str:
    count = f"v{type.count}" if isinstance(type, ir.VectorType) else ""
    return count + _scalar(type).intrinsic_name


def intrinsic(name: str, *operands: Operand) -> Value:
    """An elementwise function of LLVM's, such as "sqrt" or "fabs"."""
    values = _alike(*operands)
    return call(f"llvm.{name}.{_mangled(values[0].type)}", values[0].type, *map(Value, values))


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a·b + c, rounded once where the processor can."""
    return intrinsic("fmuladd", a, b, c)


def lanes_below(count: Value) -> Value:
    """A mask of the first `count` lanes. `count` may be negative, or more than there are."""
    return _int32s(range(lanes())) < greatest(least(count, lanes()), 0).to("int32")


class Pointer:
    """An address in an array. `p[i]` is an element, and `p + i` is the address of that element."""

    def __init__(self, address: Value, element: Element) -> None:
        self.address, self.element = address, element

    def of(self, element: Element) -> Pointer:
        """The same address, in an array of another type."""
        return Pointer(self.address, element)

    def __add__(self, index: Operand) -> Pointer:
        at = builder().gep(self.address.llvm, _alike(index), source_etype=type_of(self.element))
        at.type = type_of("pointer")
        moved = copy.copy(self)
        moved.address = Value(at)
        return moved

    def __getitem__(self, index: Operand) -> Value:
        return Value(builder().load((self + index).address.llvm, "", 4, type_of(self.element)))

    def __setitem__(self, index: Operand, x: Operand) -> None:
        """Writes a scalar, or a whole vector from `index` on."""
        value = x if isinstance(x, Value) else constant(x, self.element)
        builder().store(value.llvm, (self + index).address.llvm, 4)

    def load(self, index: Operand = 0, count: Value | None = None) -> Value:
        """The vector from `index` on. Lanes from `count` on are 0, and their memory is not read."""
        type, at = ir.VectorType(type_of(self.element), lanes()), (self + index).address
        if count is None:
            return Value(builder().load(at.llvm, "", 4, type))
        rest = constant(4, "int32"), lanes_below(count), Value(ir.Constant(type, None))
        return call(f"llvm.masked.load.{_mangled(type)}.p0", type, at, *rest)

    def store(self, index: Operand, x: Value, count: Value | None = None) -> None:
        """Writes the first `count` lanes of `x` from `index` on, or all of them."""
        if count is None:
            self[index] = x
            return
        name = f"llvm.masked.store.{_mangled(x.llvm.type)}.p0"
        masked = x, (self + index).address, constant(4, "int32"), lanes_below(count)
        if lanes() == 16:
            call(name, None, *masked)
            return
        for is_whole in both_ways(count >= lanes()):  # only AVX-512 has a quick masked store
            if is_whole:
                self[index] = x
            else:
                call(name, None, *masked)

    def prefetch(self, index: Operand) -> None:
        """Asks for a cache line that will be needed soon. It may lie outside the array."""
        hints = (constant(n, "int32") for n in (0, 3, 1))  # to read, into all caches, as data
        call("llvm.prefetch.p0", None, (self + index).address, *hints)


def either_address(test: Value, a: Pointer, b: Pointer) -> Pointer:
    return Pointer(select(test, a.address, b.address), a.element)


def reserve(type: Llvm, count: int = 1) -> Value:
    """The address of room on the function's stack."""
    room = _emitting.variables.alloca(type, count)
    room.align, room.type = 64, type_of("pointer")
    return Value(room)


class Var:
    """A variable, which is read and written as `.value`. LLVM keeps it in a register."""

    def __init__(self, start: Value | int) -> None:
        self._type = _alike(start)[0].type
        self._slot = reserve(self._type).llvm
        self.value = start

    @property
    def value(self) -> Value:
        return Value(builder().load(self._slot, typ=self._type))

    @value.setter
    def value(self, x: Value | int) -> None:
        builder().store(_alike(x)[0], self._slot)


def when(test: Value) -> contextlib.AbstractContextManager[None]:
    return builder().if_then(test.llvm)


def both_ways(test: Value) -> Iterator[bool]:
    """Emits the body of a `for` twice, for where `test` holds and for where it does not."""
    with builder().if_else(test.llvm) as sides:
        for holds, side in zip((True, False), sides, strict=True):
            with side:
                yield holds


@contextlib.contextmanager
def as_long_as(test: Callable[[], Value]) -> Iterator[None]:
    head = builder().append_basic_block()
    builder().branch(head)
    builder().position_at_end(head)
    with when(test()):
        yield
        builder().branch(head)


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """As `range`, with a positive step. Do not `break` out of it."""
    counter = Var(start)
    with as_long_as(lambda: counter.value < stop):
        index = counter.value
        yield index
        counter.value = index + step
