"""Reading a matrix, or chosen rows of it, without ever copying the whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array, as_native, row_blocks
from knnbench.kernels.simd import tuning


class RowReader:
    def __init__(self, matrix: Array, dtype: np.dtype[Any], chosen: Array | None = None) -> None:
        self.matrix, self.dtype, self.chosen = matrix, dtype, chosen
        self.count, self.width = len(matrix if chosen is None else chosen), matrix.shape[1]
        flags = matrix.flags
        self.in_place = chosen is None and matrix.dtype == dtype and flags.c_contiguous and flags.aligned

    def numbers(self, positions: Any) -> Any:
        """Where these of the chosen rows are in the matrix."""
        return positions if self.chosen is None else self.chosen[positions]

    def subset(self, positions: Array) -> "RowReader":
        return RowReader(self.matrix, self.dtype, self.numbers(positions))

    def read(self, positions: slice | Array) -> Array:
        return as_native(self.matrix[self.numbers(positions)], self.dtype)

    def blocks(self, part: slice | None = None, threads: int = 1) -> Iterator[slice]:
        """Slices of `part` that are small enough to read."""
        start, stop = (part.start, part.stop) if part else (0, self.count)
        if self.in_place:
            yield slice(start, stop)
            return
        for block in row_blocks(stop - start, self.width * self.dtype.itemsize, tuning.CONVERTED_BYTES // threads):
            yield slice(start + block.start, start + block.stop)
