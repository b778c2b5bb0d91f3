"""The figures in docs/performance.md that `knnbench run` does not give. Run one section at a time, or all.

python tools/kernel_figures.py [hard] [growth] [threads] [start] [huge]
python tools/kernel_figures.py classify TABLE
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import knnbench
from knnbench.data.load import load
from knnbench.kernels.memory import format_bytes
from knnbench.oracle import distances as oracle
from knnbench.plan.case import Case
from knnbench.report.text import duration
from knnbench.worker import stopwatch
from knnbench.worker.disturbance import Watch

SEARCH = Case("search", "euclidean", "auto", "float32", 2000, 20000, 128, k=10)
PAIRWISE = replace(SEARCH, op="pairwise", n_train=5000, k=None)
HARD = ("offset", "tight_clusters", "duplicates", "outlier", "sorted", "small_integers")


def _watched(watch, call, loops):
    return watch(partial(stopwatch.time_block, call, loops))


def side_by_side(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each call's median seconds, taken in turns after a warm-up."""

    def timed(call: Callable[[], object]) -> float:
        before = stopwatch.background_seconds()
        seconds = median(stopwatch.sample(partial(_watched, Watch(), call), 0.04, 1.0).samples)
        stopwatch.wait_until_idle(before)
        return seconds

    return list(map(median, zip(*[list(map(timed, calls)) for _ in range(rounds + 1)][1:], strict=True)))


def hard() -> None:
    print("time over that on Gaussian data:", *HARD, "| numba's time over ours, at the least")
    for base in (SEARCH, PAIRWISE):
        for dims, dtype in [(3, "float32"), (16, "float32"), (128, "float32"), (128, "float64")]:
            cases = [replace(base, dims=dims, dtype=dtype, data=data) for data in ("gaussian", *HARD)]
            ours = side_by_side(*(case.prepare() for case in cases))
            plain = side_by_side(*(replace(case, kernel="numba").prepare() for case in cases[1:]), rounds=1)
            ratios = (f"{seconds / ours[0]:.1f}" for seconds in ours[1:])
            print(cases[0], duration(ours[0]), *ratios, f"| {min(np.divide(plain, ours[1:])):.1f}")


def growth() -> None:
    print("time, and peak memory beyond inputs and result")
    for base in (SEARCH, PAIRWISE):
        for case in [base, *(replace(base, **{a: 10 * getattr(base, a)}) for a in ("n_test", "n_train", "dims"))]:
            call = case.prepare()
            (seconds,) = side_by_side(call, rounds=3)
            tracemalloc.start()
            result = call()
            peak = tracemalloc.get_traced_memory()[1] - sum(part.nbytes for part in result)
            tracemalloc.stop()
            print(case, duration(seconds), format_bytes(peak))


def threads() -> None:
    def on(count: str, call: Callable[[], object]) -> None:
        os.environ["NUMBA_NUM_THREADS"] = count
        call()

    large = [SEARCH, replace(SEARCH, n_train=100_000, dims=32), replace(SEARCH, n_test=1000, dims=784)]
    for case in [*large, PAIRWISE, replace(PAIRWISE, n_test=500, dims=3072)]:
        call = case.prepare()
        one, two = side_by_side(partial(on, "1", call), partial(on, "2", call), rounds=9)
        print(case, f"two threads are {one / two:.2f}× one")
    del os.environ["NUMBA_NUM_THREADS"]


def start() -> None:
    def seconds(code: str, cache: str) -> str:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return duration(time.perf_counter() - began)

    search = "import knnbench, numpy as np; X = np.random.rand(1000, 32); knnbench.search(X, X, 5)"
    with tempfile.TemporaryDirectory() as cache:
        print("whole process: import", seconds("import knnbench", cache))
        print("first search with nothing cached", seconds(search, cache), "and later", seconds(search, cache))


def huge() -> None:
    X_test, X_train = replace(PAIRWISE, n_test=46_400, n_train=46_400, dims=20).inputs()
    result = knnbench.pairwise(X_test, X_train)
    error = np.abs(result[-1] / oracle.distances(X_test[-1:], X_train, "euclidean")[0] - 1).max()
    print(f"{result.size:,} entries ({result.size / 2**31:.3f} × 2³¹); largest error in the last row {error:.1e}")


def classify(table: str) -> None:
    from sklearn.model_selection import GridSearchCV, train_test_split
    from sklearn.neighbors import KNeighborsClassifier

    dataset, ks = load(table), [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]
    for dtype in ("float64", "float32"):
        X, y = np.ascontiguousarray(dataset.rows, dtype), dataset.labels
        train, test, labels, _ = train_test_split(X, y, test_size=0.2, random_state=0)
        grid = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": ks}, cv=5, refit=False)
        models = knnbench.KNNClassifier().fit(train, labels), KNeighborsClassifier().fit(train, labels)

        def fit_and_predict(model: Any, train: Any = train, labels: Any = labels, test: Any = test) -> Any:
            return model.fit(train, labels).predict(test)

        jobs = {
            "choose k": (1, partial(knnbench.kfold_choose_k, X, y, ks), partial(grid.fit, X, y)),
            "fit + predict": (7, *(partial(fit_and_predict, model) for model in models)),
            "predict one row": (7, *(partial(model.predict, test[:1]) for model in models)),
        }
        for name, (rounds, *calls) in jobs.items():
            ours, theirs = side_by_side(*calls, rounds=rounds)
            print(dtype, name, duration(ours), "against", duration(theirs), f"{theirs / ours:.1f}×")


if __name__ == "__main__":
    stopwatch.settle_allocator()
    if sys.argv[1:2] == ["classify"]:
        classify(*sys.argv[2:])
    else:
        sections = {section.__name__: section for section in (hard, growth, threads, start, huge)}
        for name in sys.argv[1:] or sections:
            sections[name]()
