"""A small language for writing vector instructions from Python.

A function marked `@generated` runs once, while numba compiles its caller. Its arguments are `Value`s and
`Pointer`s, and every operation on them emits an instruction; so a Python loop unrolls, and a Python list
of values lives in registers. Nothing is reordered or fused unless it says so.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from knnbench.kernels.simd.codegen.host import FEATURES, VECTOR_BYTES

F32, F64, I1, I8, I16, I32, I64 = ir.FloatType(), ir.DoubleType(), *map(ir.IntType, (1, 8, 16, 32, 64))
_BITS = {F32: 32, F64: 64, I1: 1, I8: 8, I16: 16, I32: 32, I64: 64}

# How compiled code is annotated where it handles a raw pointer.
Address = Any


def lanes_of(element: Any) -> int:
    return VECTOR_BYTES * 8 // _BITS[element]


def _mangled(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_mangled(kind.element)}"
    return f"{'f' if kind in (F32, F64) else 'i'}{_BITS[kind]}"


class Code:
    """The function being written."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def constant(self, number: float, element: Any, lanes: int = 0) -> "Value":
        if not lanes:
            return Value(self, ir.Constant(element, number))
        return Value(self, ir.Constant(ir.VectorType(element, lanes), [number] * lanes))

    def call(self, name: str, returns: Any, *arguments: Any) -> "Value":
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return Value(self, self.builder.call(function, arguments))

    def lane_numbers(self, lanes: int) -> "Value":
        return Value(self, ir.Constant(ir.VectorType(I32, lanes), list(range(lanes))))

    def first_lanes(self, count: "Value", lanes: int) -> "Value":
        """A mask of the lanes below `count`."""
        return self.lane_numbers(lanes) < count.min(lanes).to(I32)

    def variables(self, initial: Sequence["Value"]) -> "Variables":
        return Variables(self, initial)

    @contextmanager
    def loop(self, start: "Value | int", stop: "Value", step: int = 1) -> Iterator["Value"]:
        with cgutils.for_range_slice(self.builder, stop.like(start), stop.raw, stop.like(step)) as (index, _):
            yield Value(self, index)
            last = self.builder.block
        # These loops are short, and as wide as they should be. LLVM's unrolling would slow them and their compiling.
        module = self.builder.module
        hint = ir.MDValue(module, [], name=str(len(module.metadata)))
        hint.operands = hint, module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
        last.terminator.set_metadata("llvm.loop", hint)

    @contextmanager
    def repeat(self) -> Iterator[Callable[["Value"], None]]:
        """A loop whose body ends by saying whether to go round again."""
        body, after = self.builder.append_basic_block(), self.builder.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)
        yield lambda condition: self.builder.cbranch(condition.raw, body, after)
        self.builder.position_at_end(after)

    def when(self, condition: "Value") -> Any:
        return self.builder.if_then(condition.raw)

    def along(self, count: "Value", lanes: int, body: Callable[..., None], start: "Value | int" = 0) -> None:
        """`body(position, mask)` for each vector's worth of `count` values; only the last has a mask."""
        whole = count & -lanes
        with self.loop(start, whole, lanes) as position:
            body(position, None)
        with self.when(whole < count):
            body(whole, self.first_lanes(count - whole, lanes))


class Value:
    """A number or a vector. Plain numbers and scalars spread across a vector that they meet."""

    def __init__(self, code: Code, raw: Any) -> None:
        self.code, self.builder, self.raw = code, code.builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)  # 0 for a scalar
        self.element = raw.type.element if self.lanes else raw.type
        self.is_real = self.element in (F32, F64)

    def like(self, other: "Value | float") -> Any:
        if not isinstance(other, Value):
            return self.code.constant(other, self.element, self.lanes).raw
        return other.to(self.element).spread(self.lanes).raw if self.lanes and not other.lanes else other.raw

    def _new(self, raw: Any) -> "Value":
        return Value(self.code, raw)

    def _arithmetic(self, name: str, other: "Value | float") -> "Value":
        return self._new(getattr(self.builder, "f" * self.is_real + name)(self.raw, self.like(other)))

    def _compare(self, relation: str, other: "Value | float") -> "Value":
        compare = self.builder.fcmp_ordered if self.is_real else self.builder.icmp_signed
        return self._new(compare(relation, self.raw, self.like(other)))

    def _intrinsic(self, name: str, *others: "Value | float") -> "Value":
        operands = [self.raw, *map(self.like, others)]
        return self.code.call(f"llvm.{name}.{_mangled(self.raw.type)}", self.raw.type, *operands)

    def __add__(self, other: "Value | float") -> "Value":
        return self._arithmetic("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._arithmetic("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._arithmetic("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._arithmetic("div", other)

    def __rshift__(self, other: int) -> "Value":
        return self._arithmetic("lshr", other)

    def __and__(self, other: "Value | int") -> "Value":
        return self._arithmetic("and_", other)

    def __or__(self, other: "Value | int") -> "Value":
        return self._arithmetic("or_", other)

    def __lshift__(self, other: "Value | int") -> "Value":
        return self._arithmetic("shl", other)

    def __invert__(self) -> "Value":
        return self._new(self.builder.xor(self.raw, self.like(1)))

    def __lt__(self, other: "Value | float") -> "Value":
        return self._compare("<", other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self._compare(">", other)

    def __le__(self, other: "Value | float") -> "Value":
        return self._compare("<=", other)

    def equals(self, other: "Value | float") -> "Value":
        return self._compare("==", other)

    def choose(self, if_true: "Value", if_false: "Value | float") -> "Value":
        return self._new(self.builder.select(self.raw, if_true.raw, if_true.like(if_false)))

    def min(self, other: "Value | float") -> "Value":
        return (self < other).choose(self, other)

    def max(self, other: "Value | float") -> "Value":
        return (self > other).choose(self, other)

    def times_plus(self, factor: "Value | float", addend: "Value") -> "Value":
        return self._intrinsic("fmuladd", factor, addend)

    def __abs__(self) -> "Value":
        return self._intrinsic("fabs")

    def sqrt(self) -> "Value":
        return self._intrinsic("sqrt")

    def rounded(self) -> "Value":
        return self._intrinsic("rint")

    def bit_count(self) -> "Value":
        return self._intrinsic("ctpop")

    def lowest_bit(self) -> "Value":
        return self.code.call("llvm.cttz.i64", I64, self.raw, ir.Constant(I1, 1))

    def to(self, element: Any, signed: bool = False) -> "Value":
        """The same numbers in another type. An integer is widened as unsigned, unless it is said to be `signed`."""
        if element == self.element:
            return self
        wider, real = _BITS[element] > _BITS[self.element], element in (F32, F64)
        if self.is_real:
            name = ("fpext" if wider else "fptrunc") if real else "fptosi"
        else:
            name = "sitofp" if real else ("sext" if signed else "zext") if wider else "trunc"
        kind = ir.VectorType(element, self.lanes) if self.lanes else element
        return self._new(getattr(self.builder, name)(self.raw, kind))

    def view(self, element: Any) -> "Value":
        """The same bits as a vector of another type."""
        lanes = self.lanes * _BITS[self.element] // _BITS[element]
        return self._new(self.builder.bitcast(self.raw, ir.VectorType(element, lanes)))

    def bits(self) -> "Value":
        """A mask as an integer, lane 0 lowest."""
        return self._new(self.builder.zext(self.builder.bitcast(self.raw, ir.IntType(self.lanes)), I64))

    def mask(self, lanes: int) -> "Value":
        """An integer's lowest bits as a mask: the inverse of `bits`."""
        return self._new(
            self.builder.bitcast(self.builder.trunc(self.raw, ir.IntType(lanes)), ir.VectorType(I1, lanes))
        )

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return self._new(self.builder.shuffle_vector(self.raw, (other or self).raw, order))

    def spread(self, lanes: int) -> "Value":
        empty = ir.Constant(ir.VectorType(self.element, 1), None)
        return self._new(self.builder.insert_element(empty, self.raw, ir.Constant(I32, 0))).shuffled([0] * lanes)

    def folded(self, combine: Callable[["Value", "Value"], "Value"] = __add__) -> "Value":
        """The lanes combined into one number, by halves."""
        if self.lanes == 1:
            return self._new(self.builder.extract_element(self.raw, ir.Constant(I32, 0)))
        half = self.lanes // 2
        return combine(self.shuffled(range(half)), self.shuffled(range(half, self.lanes))).folded(combine)


def total(values: Sequence[Value]) -> Value:
    """A sum by halves, which rounds less than one from left to right."""
    half = len(values) // 2
    return total(values[:half]) + total(values[half:]) if half else values[0]


class Variables:
    """Values that a loop or a branch updates."""

    def __init__(self, code: Code, initial: Sequence[Value]) -> None:
        self.code = code
        self.slots = [cgutils.alloca_once(code.builder, value.raw.type) for value in initial]
        self.set(initial)

    def __getitem__(self, position: int) -> Value:
        return Value(self.code, self.code.builder.load(self.slots[position]))

    def __setitem__(self, position: int, value: Value) -> None:
        self.code.builder.store(value.raw, self.slots[position])

    def get(self) -> list[Value]:
        return [self[position] for position in range(len(self.slots))]

    def set(self, values: Sequence[Value]) -> None:
        for position, value in enumerate(values):
            self[position] = value


class Pointer:
    def __init__(self, code: Code, raw: Any, signed: bool = True) -> None:
        self.code, self.builder, self.raw, self.element = code, code.builder, raw, raw.type.pointee
        self.signed = signed
        self._alignment = _BITS[self.element] // 8

    def __add__(self, offset: Value | int) -> "Pointer":
        step = offset.raw if isinstance(offset, Value) else ir.Constant(I64, offset)
        return Pointer(self.code, self.builder.gep(self.raw, [step]), self.signed)

    def view(self, element: Any) -> "Pointer":
        return Pointer(self.code, self.builder.bitcast(self.raw, element.as_pointer()))

    def load(self, lanes: int | None = None, mask: Value | None = None) -> Value:
        """One number, or a vector whose lanes outside `mask` are zero and touch no memory."""
        kind = ir.VectorType(self.element, lanes) if lanes else self.element
        address = self.builder.bitcast(self.raw, kind.as_pointer())
        if mask is None:
            return Value(self.code, self.builder.load(address, align=self._alignment))
        rest = ir.Constant(I32, self._alignment), mask.raw, ir.Constant(kind, None)
        return self.code.call(f"llvm.masked.load.{_mangled(kind)}.p0", kind, address, *rest)

    def reals(self, element: Any, lanes: int, mask: Value | None = None) -> Value:
        """Values of a user's row, as floats. numba has no float16, so an array of those comes viewed as uint16."""
        values = self.load(lanes, mask)
        if self.element == I16 and not self.signed:
            halves = self.builder.bitcast(values.raw, ir.VectorType(ir.HalfType(), lanes))
            values = Value(self.code, self.builder.fpext(halves, ir.VectorType(F32, lanes)))
        elif not values.is_real:
            values = values.to(I32, self.signed)
        return values.to(element)

    def store(self, value: Value, mask: Value | None = None) -> None:
        address = self.builder.bitcast(self.raw, value.raw.type.as_pointer())
        if mask is None:
            self.builder.store(value.raw, address, align=self._alignment)
        else:
            name = f"llvm.masked.store.{_mangled(value.raw.type)}.p0"
            self.code.call(name, ir.VoidType(), value.raw, address, ir.Constant(I32, self._alignment), mask.raw)

    def store_chosen(self, value: Value, mask: Value) -> None:
        """Store the lanes of `mask` one after another. Anything may be written in the rest of a whole vector."""
        if "avx512f" in FEATURES:
            name, kind = f"llvm.x86.avx512.mask.compress.{_mangled(value.raw.type)}", value.raw.type
            self.store(self.code.call(name, kind, value.raw, value.raw, mask.raw))
        elif "avx2" in FEATURES:
            words, order = value.view(I32).raw, (self._orders(value.lanes) + mask.bits() * 8).load(8).to(I32).raw
            self.view(I32).store(self.code.call("llvm.x86.avx2.permd", words.type, words, order))
        else:
            end, bits = self, mask.bits()
            for lane in range(value.lanes):
                end.store(value.shuffled([lane]).folded())
                end += bits >> lane & 1

    def _orders(self, lanes: int) -> "Pointer":
        """A table with, for each mask, the places of its lanes' 32-bit words, and then those of the others."""
        orders = (sorted(range(8), key=lambda word: ~mask >> word * lanes // 8 & 1) for mask in range(1 << lanes))
        table = cgutils.make_bytearray(bytes(word for order in orders for word in order))
        start = cgutils.global_constant(self.builder.module, self.builder.module.get_unique_name("orders"), table)
        return Pointer(self.code, self.builder.bitcast(start, I8.as_pointer()))

    def prefetch(self) -> None:
        read, into_l2, data = (ir.Constant(I32, flag) for flag in (0, 2, 1))
        self.code.call("llvm.prefetch.p0", ir.VoidType(), self.view(I32).raw, read, into_l2, data)


def generated(returns: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Make `write(code, *arguments)` callable from compiled code.

    An array arrives as a pointer to its start, a named tuple field by field, and a `Static` record as itself.
    `returns` is a numba type, or a function from the arguments' types to one.
    """

    def decorate(write: Callable[..., Any]) -> Any:
        def wrap(context: Any, code: Code, kind: Any, raw: Any) -> Any:
            if isinstance(kind, types.Array):
                kind, raw = types.CPointer(kind.dtype), context.make_array(kind)(context, code.builder, raw).data
            if isinstance(kind, types.CPointer):
                return Pointer(code, raw, getattr(kind.dtype, "signed", True))
            if isinstance(kind, types.NoneType):
                return None
            if isinstance(kind, types.Module):
                return kind.pymod
            if isinstance(kind, types.BaseNamedTuple):
                fields = zip(kind, cgutils.unpack_tuple(code.builder, raw), strict=True)
                return kind.instance_class(*(wrap(context, code, *field) for field in fields))
            return Value(code, raw)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            code = Code(builder)
            result = write(code, *(wrap(context, code, *pair) for pair in zip(signature.args, arguments, strict=True)))
            return context.get_dummy_value() if result is None else result.raw

        def typer(_: Any, *kinds: Any) -> Any:
            return (returns if isinstance(returns, types.Type) else returns(*kinds))(*kinds), lower

        typer.__signature__ = inspect.signature(write)  # type: ignore[attr-defined]
        typer.__name__ = write.__name__
        return intrinsic(typer)

    return decorate


@generated(lambda base, _: types.CPointer(base.dtype))
def at(code: Code, base: Pointer, offset: Value) -> Pointer:
    """The address of an entry. Unlike a slice it costs no reference count, and checks no bounds."""
    return base + offset


@generated(types.int64)
def lowest_bit(code: Code, bits: Value) -> Value:
    return bits.lowest_bit()


@generated()
def prefetch(code: Code, start: Pointer, count: Value) -> None:
    with code.loop(0, count, 512 // _BITS[start.element]) as offset:
        (start + offset).prefetch()
