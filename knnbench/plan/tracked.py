"""The cases that asv and pytest-benchmark follow from commit to commit."""

from itertools import product

from knnbench.kernels.contract import OPS
from knnbench.kernels.metrics import DEFAULT_METRICS
from knnbench.plan.case import Case
from knnbench.plan.presets import DEFAULT_K, LADDER

DTYPE = "float32"
_M, _N, _D = 32, 400, 64
# By name: the kernels, and the values of m, n and d.
SWEEPS: dict[str, tuple[tuple[str, ...], list[int], list[int], list[int]]] = {
    "TestRows": (LADDER, [8, 128], [_N], [_D]),
    "TrainingRows": (LADDER, [_M], [100, 1600], [_D]),
    "Dimensions": (LADDER, [_M], [_N], [16, 256]),
    # Small shapes would hide a slowdown in the fast kernels' inner loops.
    "Large": (("no_loop", "numba", "simd"), [500], [5000], [128]),
}


def tracked_case(op: str, kernel: str, metric: str, n_test: int, n_train: int, dims: int) -> Case:
    return Case(op, metric, kernel, DTYPE, n_test, n_train, dims, DEFAULT_K if op == "search" else None)


def tracked_cases() -> list[Case]:
    return [
        tracked_case(op, kernel, metric, m, n, d)
        for kernels, ms, ns, ds in SWEEPS.values()
        for m, n, d, op, metric, kernel in product(ms, ns, ds, OPS, DEFAULT_METRICS, kernels)
    ]
