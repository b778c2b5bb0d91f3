"""The figures on the tree and the codes in docs/performance.md that `knnbench run` does not give.

python tools/index_figures.py [choice] [hard] [growth] [start] [interrupt]
python tools/index_figures.py graph FILE METRIC
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np
from preset_figures import least_seconds

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels.memory import format_bytes
from knnbench.kernels.metrics import find_metric
from knnbench.kernels.table import KERNELS
from knnbench.report.text import duration
from knnbench.worker import stopwatch


def fastest(*calls: Callable[[], object], rounds: int = 5, effort: float = 0.001) -> list[float]:
    """Each call's least seconds, taken in turns. One that is slow and far behind drops out after two."""
    best = [float("inf")] * len(calls)
    for number, (place, call) in product(range(rounds), enumerate(calls)):
        if number < 2 or best[place] < max(0.1, 5 * min(best)):
            best[place] = min(best[place], least_seconds(call, effort))
    return best


def direct(peer: str, X_test: np.ndarray, X_train: np.ndarray, k: int, metric: str = "euclidean") -> object:
    return KERNELS[peer].fit(X_train, find_metric(metric))(X_test, k)


def choice() -> None:
    ratios = {}
    for data, d, n in product(("gaussian", "clusters"), (1, 2, 3, 4, 6, 8, 12, 16), 10 ** np.arange(2, 7)):
        X_test, X_train = generate(data, 2000, n, d, "float32")
        for m in (10, 200, 2000):
            calls = (
                partial(knnbench.search, X_test[:m], X_train, 10, kernel=name) for name in ("auto", "simd", "tree")
            )
            auto, simd, tree = fastest(*calls, rounds=4, effort=0.016 if m == 10 and n > 10**5 else 0.003)
            ratios[f"{m}×{n}×{d} {data}: simd {duration(simd)}, tree {duration(tree)}"] = auto / min(simd, tree)
    print(f"auto over the better of simd and tree, on {len(ratios)} problems: {geometric_mean(ratios.values()):.2f}×")
    for problem in sorted(ratios, key=ratios.get)[:-13:-1]:
        print(f"{ratios[problem]:.2f}× at {problem}")


def hard() -> None:
    m, rng = 50_000, np.random.default_rng(1)
    rows = rng.standard_normal((m + 200_000, 3))
    kinds = {
        "Gaussian": rows,
        "an outlier": np.r_[rows[:-1], [[1e15] * 3]],
        "heavy tails": rng.standard_cauchy(rows.shape),
        "a line": rows[:, :1] * [1, 2, 3],
        "a sphere": rows / np.linalg.norm(rows, axis=1, keepdims=True),
        "sorted rows": np.r_[rows[:m], rows[m:][np.argsort(rows[m:, 0])]],
        "far queries": np.r_[rows[:m] * 1000, rows[m:]],
        "1,000 distinct rows": rows[rng.integers(1000, size=len(rows))],
        "a grid": np.round(rows * 10),
        "5% fill values": np.where(rng.random(rows.shape) < 0.05, 1e36, rows),
    }
    for kind, X in kinds.items():
        job = (*np.split(X.astype(np.float32), [m]), 10)
        ours, theirs = fastest(partial(knnbench.search, *job), partial(direct, "pykdtree", *job), rounds=3)
        print(f"{kind}: {duration(ours)}, {theirs / ours:.1f}× pykdtree")


def growth() -> None:
    print("time, and peak memory beyond inputs and result")
    for n in (100_000, 1_000_000, 10_000_000):
        call = partial(knnbench.search, *generate("uniform", n, n, 3, "float32"), 10)
        (seconds,) = fastest(call, rounds=1 if n > 10**6 else 3)
        tracemalloc.start()
        result = sum(part.nbytes for part in call())
        print(f"{n}×{n}×3", duration(seconds), format_bytes(tracemalloc.get_traced_memory()[1] - result))
        tracemalloc.stop()


def start() -> None:
    searches = {
        "tree": "X = np.random.rand(20000, 3); knnbench.search(X, X, 5)",
        "codes": "X = np.random.rand(20000, 99); knnbench.Index(X).search(X[0], 5)",
    }
    for path, search in searches.items():
        command = [sys.executable, "-c", f"import knnbench, numpy as np; {search}"]
        with tempfile.TemporaryDirectory() as cache:
            call = partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            print(path, "with nothing cached, and later:", *(duration(stopwatch.time_block(call, 1)) for _ in "12"))


def interrupt() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a job in the background lacks
    for shape in [(10_000_000, 10_000_000, 3), (100_000, 1_000_000, 16)]:
        X_test, X_train = generate("gaussian", *shape, "float32")
        knnbench.search(X_test[:1], X_train[:1], 1, kernel="tree")
        waits = []
        for delay in (0.02, 0.1, 0.3, 1.0):
            threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
            sent = time.perf_counter() + delay
            with suppress(KeyboardInterrupt):
                knnbench.search(X_test, X_train, 10, kernel="tree")
            waits.append(time.perf_counter() - sent)
        print(shape, "longest wait after Ctrl-C:", duration(max(waits)))


def graph(file: str, metric: str) -> None:
    """Every row's ten nearest others. The peers get float32, and search for eleven."""
    X = np.load(file)
    single = X.astype(np.float32)
    peers = ["kdtree", "pykdtree"] if X.shape[1] <= 16 else ["no_loop", "sklearn", "sklearnex", "faiss", "torch"]
    calls = [partial(direct, peer, single, single, 11, metric) for peer in peers]
    times = fastest(lambda: knnbench.Index(X, metric).graph(10), *calls)
    print("graph:", *(f"{name} {duration(seconds)}" for name, seconds in zip(["auto", *peers], times, strict=True)))
    searches = [KERNELS[peer].index(single, find_metric(metric)) for peer in peers]
    calls = [partial(search, single[100:101], 10) for search in searches]
    times = fastest(partial(knnbench.Index(X, metric).search, X[100], 10), *calls, rounds=20)
    print("one query:", *(f"{name} {duration(seconds)}" for name, seconds in zip(["auto", *peers], times, strict=True)))


if __name__ == "__main__":
    stopwatch.settle_allocator()
    if sys.argv[1:2] == ["graph"]:
        graph(*sys.argv[2:])
    else:
        sections = {section.__name__: section for section in (choice, hard, growth, start, interrupt)}
        for name in sys.argv[1:] or sections:
            sections[name]()
