"""Reading a matrix, or chosen rows of it, without ever copying the whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array, as_native
from knnbench.kernels.simd.codegen.host import READS_FLOAT16

# The dtypes that compiled code reads as they are, and what it must see them as.
_VIEWS: dict[np.dtype[Any], np.dtype[Any]] = {np.dtype(name): np.dtype(name) for name in ("u1", "i1", "f4", "f8")}
if READS_FLOAT16:
    _VIEWS[np.dtype(np.float16)] = np.dtype(np.uint16)


class RowReader:
    """`dtype` is the float type that holds the rows' values."""

    def __init__(self, matrix: Array, dtype: np.dtype[Any], chosen: Array | None = None) -> None:
        self.matrix, self.dtype, self.chosen = matrix, dtype, chosen
        self.count, self.width = len(matrix if chosen is None else chosen), matrix.shape[1]
        self._stored = matrix.dtype if matrix.dtype in _VIEWS else dtype
        self.row_bytes = self.width * self._stored.itemsize
        flags = matrix.flags
        self.in_place = chosen is None and matrix.dtype == self._stored and flags.c_contiguous and flags.aligned

    @property
    def is_ready(self) -> bool:
        """Whether `read` copies nothing."""
        return self.in_place and self._stored == self.dtype

    def numbers(self, positions: Any) -> Any:
        """Where these of the chosen rows are in the matrix."""
        return positions if self.chosen is None else self.chosen[positions]

    def subset(self, positions: Array) -> "RowReader":
        return RowReader(self.matrix, self.dtype, self.numbers(positions))

    def read(self, positions: slice | Array) -> Array:
        return as_native(self._rows(positions), self.dtype)

    def read_as_stored(self, positions: slice | Array) -> Array:
        """Without widening float16 or 8-bit values, which compiled code does in its registers."""
        return as_native(self._rows(positions), self._stored).view(_VIEWS[self._stored])

    def _rows(self, positions: slice | Array) -> Array:
        numbers, flags = self.numbers(positions), self.matrix.flags
        # `take` is several times as quick as indexing, but would first copy a matrix of any other layout.
        can_take = flags.c_contiguous and flags.aligned and not isinstance(numbers, slice)
        return self.matrix.take(numbers, axis=0) if can_take else self.matrix[numbers]

    def blocks(self, part: slice, rows: int) -> Iterator[slice]:
        return (slice(start, min(start + rows, part.stop)) for start in range(part.start, part.stop, rows))
