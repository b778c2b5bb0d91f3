"""Seeded synthetic inputs. A set's name and shape fix its values, on every machine."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from knnbench.kernels.contract import Array

Inputs = tuple[Array, Array]
# Turns Gaussian rows into a set of its kind, in place or not. The test rows come first.
Recipe = Callable[[Array, Generator], Array]


def _around(centres: int, spread: float, width: float = 1.0) -> Recipe:
    def recipe(rows: Array, rng: Generator) -> Array:
        rows *= width
        places = (spread * rng.standard_normal((centres, rows.shape[1]))).astype(rows.dtype)
        rows += places[rng.integers(centres, size=len(rows))]
        return rows

    return recipe


def _outlier(rows: Array, rng: Generator) -> Array:
    rows[-1] *= 1e15
    return rows


def _sorted(rows: Array, rng: Generator) -> Array:
    # Sorted by falling length: for most queries, each training row beats nearly all before it.
    rows *= np.exp(rng.uniform(0, 1, (len(rows), 1))).astype(rows.dtype)
    return rows[np.argsort(-np.einsum("ij,ij->i", rows, rows))]


def _near_duplicates(rows: Array, rng: Generator) -> Array:
    return rows[rng.integers(min(8, len(rows)), size=len(rows))] * (1 + 30 * np.finfo(rows.dtype).eps * rows)


def _twins(rows: Array, rng: Generator) -> Array:
    """A few of the first rows have a close twin among the last, so that only a few distances cancel."""
    count = min(8, len(rows) // 2)
    rows[len(rows) - count :] = rows[:count] + 0.01 * rows[len(rows) - count :]
    return rows


def _zero_rows(rows: Array, rng: Generator) -> Array:
    rows[::5] = 0
    return rows


def _one_hot(rows: Array, rng: Generator) -> Array:
    """Two categorical columns, the second of which is often missing. Nearly all distances tie."""
    count, d = rows.shape
    rows[:] = 0
    rows[np.arange(count), rng.integers((d + 1) // 2, size=count)] = 1
    rows[np.arange(count), rng.integers(d // 2, d, size=count)] = rng.random(count) < 0.7
    return rows


def _fill_values(rows: Array, rng: Generator) -> Array:
    """One row in ten has a gap, marked as netCDF does."""
    rows[rng.random(rows.shape) < 0.1 / rows.shape[1]] = 9.96921e36
    return rows


def _dominant_column(rows: Array, rng: Generator) -> Array:
    """Beside the first, each column's product is just under half a unit in the last place: the worst case for a sum."""
    large = rng.uniform(0.7, 1.5, len(rows)) * rng.choice([-1, 1], len(rows))
    rows[:] = np.sqrt(0.24 * np.finfo(rows.dtype).eps) * np.sign(large)[:, None]
    rows[:, 0] = large
    return rows


def _sphere(rows: Array, rng: Generator) -> Array:
    # The first test row is at the centre, so only rounding tells its distances apart.
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows[0] *= 1e-9
    return rows


def _scaled(share: float) -> Recipe:
    """Scaled by this share of the dtype's exponent range, so that squares overflow or underflow."""
    return lambda rows, rng: np.ldexp(rows, int(share * np.finfo(rows.dtype).maxexp))


def _mixed_scales(rows: Array, rng: Generator) -> Array:
    most = int(0.8 * np.finfo(rows.dtype).maxexp)
    return np.ldexp(rows, rng.integers(-most, most, size=(len(rows), 1)))


ORDINARY: dict[str, Recipe] = {
    "gaussian": lambda rows, rng: rows,
    "uniform": lambda rows, rng: rng.random(rows.shape, rows.dtype),
    "clusters": _around(20, spread=5),
}
# Where the textbook formulas go wrong, or a fast method goes slow.
HARD: dict[str, Recipe] = {
    "offset": lambda rows, rng: rows + (1e4 if rows.itemsize == 4 else 1e8),
    "tight_clusters": _around(20, spread=1000, width=0.01),
    "duplicates": lambda rows, rng: rows[rng.integers(min(10, len(rows)), size=len(rows))],
    "near_duplicates": _near_duplicates,
    "twins": _twins,
    "outlier": _outlier,
    "sorted": _sorted,
    "small_integers": lambda rows, rng: rng.integers(4, size=rows.shape),
    "zero_rows": _zero_rows,
    "sphere": _sphere,
    "one_hot": _one_hot,
    "fill_values": _fill_values,
    "dominant_column": _dominant_column,
    "huge": _scaled(0.7),
    "tiny": _scaled(-0.7),
    "mixed_scales": _mixed_scales,
}
RECIPES = ORDINARY | HARD


def generate(name: str, n_test: int, n_train: int, dims: int, dtype: str) -> Inputs:
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((n_test + n_train, dims), dtype=np.dtype(dtype))
    rows = RECIPES[name](rows, rng).astype(dtype, copy=False)
    return rows[:n_test], rows[n_test:]
