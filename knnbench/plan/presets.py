"""The named workloads."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from knnbench.kernels.contract import DTYPES, OPS

DEFAULT_K = 10


class Workload(NamedTuple):
    """None stands for all that a dataset has."""

    n_test: int | None
    n_train: int | None
    dims: int | None
    ks: tuple[int, ...] = (DEFAULT_K,)
    ops: tuple[str, ...] = OPS
    data: tuple[str, ...] = ("gaussian",)
    metric: str | None = None  # the only one, unless the user names others


# Small enough for two_loop to finish, whichever size the user changes.
BASE = Workload(32, 400, 64)


@dataclass(frozen=True)
class Preset:
    shapes: list[Workload]
    kernels: tuple[str, ...]
    budget: float
    dtypes: tuple[str, ...] = ("float32",)
    extras: tuple[str, ...] = ()
    explains: bool = False  # adds --measure explain, unless the user chooses other kernels, data or sizes
    base: Workload = BASE  # for the sizes that the user's lists leave out
    required: tuple[str, ...] = ()  # kernels without which it is refused; the others may be missing
    baseline: str | None = None


def _one_axis_at_a_time(base: Workload, **axes: tuple[int, ...]) -> list[Workload]:
    return [base._replace(**{axis: size}) for axis, sizes in axes.items() for size in sizes]  # type: ignore[arg-type]


def _peer_shapes(op: str, *shapes: tuple[int, int, int], ks: tuple[int, ...] = (DEFAULT_K,)) -> list[Workload]:
    return [Workload(*shape, ks, (op,), ("gaussian", "clusters")) for shape in shapes]


def _points(op: str, *shapes: tuple[int, int, int], ks: tuple[int, ...] = (DEFAULT_K,)) -> list[Workload]:
    return [Workload(*shape, ks, (op,), ("uniform", "clusters"), "euclidean") for shape in shapes]


LADDER = ("two_loop", "one_loop", "broadcast", "no_loop", "numba", "simd")
# two_loop takes 50 ms here. Each sweep from it ends at 10⁹ multiply-adds, which only the fast kernels reach.
_QUICK_BASE = Workload(100, 250, 128)
_LIBRARIES = ("auto", "scipy", "sklearn", "kdtree", "pykdtree", "numkong", "faiss", "sklearnex", "torch")
_FULL_BASE = Workload(100, 2000, 48)
_SERVED_SETS = ((3000, 384), (200_000, 384), (1_000_000, 96))
_GPU_SEARCHES = ((100_000, 3), (100_000, 16), (100_000, 128), (50_000, 784), (1_000_000, 128))

PRESETS = {
    "quick": Preset(
        [
            *_one_axis_at_a_time(_QUICK_BASE, n_test=(100, 1, 10, 1000), n_train=(25, 2500), dims=(4, 1024)),
            # One metric leaves the time for these in every round.
            *_one_axis_at_a_time(_QUICK_BASE._replace(metric="euclidean"), n_test=(32000,), n_train=(80000,)),
            _QUICK_BASE._replace(metric="euclidean", dims=40000),
        ],
        LADDER,
        budget=30,
        explains=True,
        baseline="two_loop",
    ),
    "full": Preset(
        [
            *_one_axis_at_a_time(
                _FULL_BASE, n_test=(1, 10, 100, 1000), n_train=(20, 200, 20000), dims=(3, 12, 200, 784)
            ),
            # The corners, which show how the axes interact.
            *(Workload(m, n, d) for m, n, d in [(10, 200, 48), (10, 20000, 48), (1000, 200, 48), (1000, 2000, 3)]),
            *(Workload(m, n, d) for m, n, d in [(10, 2000, 3), (10, 2000, 784), (100, 200, 784), (100, 20000, 3)]),
            _FULL_BASE._replace(data=("offset",)),
            Workload(100, None, None, data=("digits",)),
        ],
        (*LADDER, "tree", "scipy", "sklearn", "kdtree"),
        budget=780,
        explains=True,
        dtypes=DTYPES,
        extras=("memory", "compile", "product"),
    ),
    "peers": Preset(
        [
            *_peer_shapes("search", (100, 1000, 8), (1, 50000, 128), (2000, 20000, 3), (2000, 20000, 16)),
            *_peer_shapes("search", (2000, 20000, 128), (2000, 100000, 32), (1000, 20000, 784), (500, 5000, 3072)),
            *_peer_shapes("search", (2000, 20000, 64), ks=(1, 100)),
            *_peer_shapes("pairwise", (10, 100, 8), (1, 50000, 128), (2000, 5000, 3), (2000, 5000, 16)),
            *_peer_shapes("pairwise", (2000, 5000, 128), (500, 5000, 784), (500, 5000, 3072)),
        ],
        ("no_loop", *_LIBRARIES),
        budget=1500,
        dtypes=DTYPES,
        extras=("product",),
    ),
    "points": Preset(
        [
            *_points("search", (200_000, 200_000, 2), (100_000, 1_000_000, 3), (50_000, 200_000, 5)),
            *_points("search", (100_000, 300_000, 3), ks=(1, 50)),
            *_points("query", (1, 1_000_000, 3), (1000, 1_000_000, 3)),
        ],
        ("auto", "kdtree", "pykdtree"),
        budget=300,
        dtypes=DTYPES,
        baseline="kdtree",
    ),
    "serving": Preset(
        _peer_shapes("query", *((m, n, d) for n, d in _SERVED_SETS for m in (1, 4, 16))),
        ("no_loop", "auto", "faiss", "sklearnex", "torch"),
        budget=600,
    ),
    "gpu": Preset(
        [
            *(Workload(10000, n, d, ops=("search",)) for n, d in _GPU_SEARCHES),
            *(Workload(10000, 20000, d, ops=("pairwise",)) for d in (3, 16, 128, 784)),
        ],
        (),
        budget=480,
        required=("gpu", "torch_gpu"),
        baseline="torch_gpu_resident",
    ),
    "cs231n": Preset([Workload(500, 5000, 3072)], (*LADDER, "scipy", "sklearn"), budget=900, dtypes=("float64",)),
}


def for_real_data(preset: Preset, values: int) -> Preset:
    """Someone who brings data wants to know which library suits it, and large data needs longer."""
    budget = min(2 * preset.budget + values / 500_000, 1800)
    return replace(preset, kernels=_LIBRARIES, budget=budget, baseline="sklearn")
