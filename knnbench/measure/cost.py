"""A cost model: fixed overheads plus work, each with a price that cannot be negative."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.plan.case import Shape

# Each term's powers of m, n and d.
TERMS = {
    "1": (0, 0, 0),
    "m": (1, 0, 0),
    "n": (0, 1, 0),
    "m·d": (1, 0, 1),
    "n·d": (0, 1, 1),
    "m·n": (1, 1, 0),
    "m·n·d": (1, 1, 1),
}
# For a long reach from a few small shapes. It errs on the slow side, which is the safe one for a budget.
WORK_ONLY = ("1", "m·n·d")


def _design(shapes: Sequence[Shape], terms: Sequence[str]) -> Array:
    powers = np.array([TERMS[term] for term in terms])
    return np.prod(np.array(shapes, float)[:, None, :] ** powers, axis=2)


@dataclass(frozen=True)
class CostModel:
    prices: dict[str, float]
    error: float  # the root mean square of its relative errors on the shapes it was fitted to

    @classmethod
    def fit(cls, shapes: Sequence[Shape], costs: Sequence[float], terms: Sequence[str] = tuple(TERMS)) -> "CostModel":
        from scipy.optimize import nnls

        # Each row is divided by its cost, so that small shapes count as much as large ones.
        design = _design(shapes, terms) / np.array(costs, float)[:, None]
        scales = np.linalg.norm(design, axis=0)
        prices, residual = nnls(design / scales, np.ones(len(costs)))
        named = {term: float(price) for term, price in zip(terms, prices / scales, strict=True) if price > 0}
        return cls(named, float(residual) / len(costs) ** 0.5)

    def predict(self, shape: Shape) -> float:
        return float(_design([shape], list(self.prices))[0] @ list(self.prices.values()))

    def __str__(self) -> str:
        return " + ".join(f"{price:.2e}·{term}".removesuffix("·1") for term, price in self.prices.items())
