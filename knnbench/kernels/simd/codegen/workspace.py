"""Working memory for compiled code, which handles it through pointers.

Describe it as a named tuple with a `Piece` wherever a pointer is wanted, and `allocate` fills those in:

    sums, memory = allocate(Sums(totals=Piece(np.float64, n), counts=Piece(np.int64, n)))
    ...
    keep_alive(memory)
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import section
from knnbench.kernels.simd.codegen.vectors import I64, Code, Pointer, Value, generated

_CACHE_LINE = 64
# Whole vectors are read and written, so a loop may run this many bytes past the end of a piece.
_OVERRUN = 2048


class Piece(NamedTuple):
    dtype: Any
    length: int


@section
def allocate(layout: Any) -> tuple[Any, Array]:
    """`layout` with a pointer for each `Piece` in it, at any depth, and the one array that holds them all."""
    memory = np.empty(_bytes_for(layout), np.uint8)
    return _place_in(memory, layout), memory


@generated()
def keep_alive(code: Code, memory: Pointer) -> None:
    """numba frees an array after its last use, which pointers into it do not count as."""


def _is_piece(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Piece


def _with_pointers(kind: Any) -> Any:
    if _is_piece(kind):
        return types.CPointer(kind[0].dtype)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_with_pointers(field) for field in kind], kind.instance_class)
    return kind


def _lay_out(context: Any, code: Code, kind: Any, layout: Any, start: Value) -> tuple[Any, Value]:
    """`layout` with its pieces one after another from the address `start`, and the address after the last."""
    if not isinstance(kind, types.BaseNamedTuple):
        return layout, start
    fields = cgutils.unpack_tuple(code.builder, layout)
    if _is_piece(kind):
        pointer = code.builder.inttoptr(start.raw, context.get_value_type(_with_pointers(kind)))
        size = Value(code, fields[1]).to(I64) * (kind[0].dtype.bitwidth // 8)
        return pointer, _on_a_line(start + size + _OVERRUN)
    for position, field in enumerate(kind):
        fields[position], start = _lay_out(context, code, field, fields[position], start)
    return context.make_tuple(code.builder, _with_pointers(kind), fields), start


def _on_a_line(address: Value) -> Value:
    return (address + (_CACHE_LINE - 1)) & -_CACHE_LINE


@intrinsic
def _bytes_for(_: Any, layout: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        code = Code(builder)
        return _lay_out(context, code, layout, arguments[0], code.constant(_CACHE_LINE, I64))[1].raw

    return types.int64(layout), lower


@intrinsic
def _place_in(_: Any, memory: Any, layout: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        code = Code(builder)
        start = builder.ptrtoint(context.make_array(memory)(context, builder, arguments[0]).data, I64)
        return _lay_out(context, code, layout, arguments[1], _on_a_line(Value(code, start)))[0]

    return _with_pointers(layout)(memory, layout), lower
