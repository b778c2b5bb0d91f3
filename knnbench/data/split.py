"""A dataset as test and training rows."""

from dataclasses import dataclass

import numpy as np

from knnbench.data.dataset import Dataset
from knnbench.data.synthetic import Inputs
from knnbench.errors import InputError
from knnbench.kernels.contract import Array, as_native, result_dtype

_FEWEST_HELD_OUT, _MOST_HELD_OUT = 200, 1000
# With m·n·d below this, a fast peer answers in about a second.
_MOST_MULTIPLY_ADDS = 25 * 10**9
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Split:
    """Smaller shapes take the first of these rows and columns."""

    train: Dataset
    test: Dataset
    train_order: Array
    test_order: Array

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.test_order), len(self.train_order), self.train.rows.shape[1]

    @property
    def dtype(self) -> str:
        return result_dtype(self.test.rows, self.train.rows).name

    def inputs(self, m: int, n: int, d: int, dtype: str) -> Inputs:
        test, train = self.test.rows[self.test_order[:m], :d], self.train.rows[self.train_order[:n], :d]
        return as_native(test, np.dtype(dtype)), as_native(train, np.dtype(dtype))

    def require_fits_float32(self) -> None:
        for part in (self.train, self.test):
            if part.rows.itemsize > 4 and max(float(part.rows.max()), -float(part.rows.min())) > _LARGEST_FLOAT32:
                raise InputError(f"{part.name} has values too large for float32")

    def labels(self, m: int, n: int) -> Inputs | None:
        if self.test.labels is None or self.train.labels is None:
            return None
        return self.test.labels[self.test_order[:m]], self.train.labels[self.train_order[:n]]


def split(data: Dataset, queries: Dataset | None = None, held_out: int | None = None) -> Split:
    """Without queries, hold out that many rows, or a tenth. They are drawn at random, as files are often sorted."""
    if queries is None and data.queries is not None:
        queries = Dataset(data.name, data.queries, data.query_labels)
    elif queries is not None and queries.queries is not None:
        queries = Dataset(queries.name, queries.queries, queries.query_labels)
    n, d = data.rows.shape
    if queries is not None:
        if (width := queries.rows.shape[1]) != d:
            raise InputError(f"widths differ: {queries.name} has {width} columns, {data.name} has {d}")
        return Split(data, queries, np.arange(n), np.arange(len(queries.rows)))
    held_out = held_out or min(max(1, n // 10), _MOST_HELD_OUT, max(_FEWEST_HELD_OUT, _MOST_MULTIPLY_ADDS // (n * d)))
    if held_out >= n:
        raise InputError(f"{data.name} has {n} rows: too few to hold out {held_out} as test rows")
    order = np.random.default_rng(0).permutation(n)
    return Split(data, data, order[held_out:], order[:held_out])
