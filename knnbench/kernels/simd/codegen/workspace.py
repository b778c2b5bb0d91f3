"""Working memory for compiled code, which handles it through pointers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import helper
from knnbench.kernels.simd.codegen.vectors import Code, Pointer, generated

_LINE = 64
# Whole vectors are read and written, so a loop may run this far past the end of a piece.
_OVERRUN = 2048


@helper
def workspace(sizes: tuple[int, ...]) -> Array:
    """One allocation with a piece of each size in bytes. It starts with the offsets of the pieces."""
    size = 8 * len(sizes)
    for piece in sizes:
        size += piece + _OVERRUN + _LINE
    memory = np.empty(size // 8 + 1, np.int64)
    offset = 8 * len(sizes)
    for position in range(len(sizes)):
        offset += -(int(np.int64(memory.ctypes.data)) + offset) % _LINE
        memory[position] = offset // 8
        offset += sizes[position] + _OVERRUN
    return memory


@intrinsic
def piece(_: Any, memory: Any, position: Any, dtype: Any) -> Any:
    """A pointer to a piece of a workspace, on a cache line."""
    returns = types.CPointer(dtype.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(memory)(context, builder, arguments[0]).data
        offset = builder.load(builder.gep(start, [arguments[1]]))
        return builder.bitcast(builder.gep(start, [offset]), context.get_value_type(returns))

    return returns(memory, types.intp, dtype), lower


@generated()
def keep_alive(code: Code, memory: Pointer) -> None:
    """numba frees an array after its last use, which pointers into it do not count as."""
