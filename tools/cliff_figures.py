"""The figures in docs/performance.md for data that is hard on a search. Run one section at a time, or all.

python tools/cliff_figures.py [ties] [narrow] [many_threads] [interrupt]
"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from unittest import mock

import numpy as np
from index_figures import direct, fastest

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels.simd.core import split
from knnbench.report.text import duration

M, N = 1000, 20_000
RNG = np.random.default_rng(0)
BOTH = ("euclidean", "cosine")


def one_hot(count: int, columns: int, categories: int) -> np.ndarray:
    chosen = RNG.integers(categories, size=(count, columns))
    return np.eye(categories, dtype="f4")[chosen].reshape(count, -1)


def tight_clusters(count: int, d: int, centres: int) -> np.ndarray:
    places = 1000 * RNG.standard_normal((centres, d), "f4")
    return places[RNG.integers(centres, size=count)] + 0.01 * RNG.standard_normal((count, d), "f4")


def hard_sets() -> Iterator[tuple[str, np.ndarray, int, tuple[str, ...]]]:
    """A name, the test rows and then the training rows, how many are test rows, and the metrics."""
    yield "one-hot, 1 × 1024", one_hot(M + N, 1, 1024), M, BOTH
    yield "one-hot, 8 × 16", one_hot(M + N, 8, 16), M, BOTH
    yield "one-hot, fewer than k of a kind", one_hot(5300, 1, 4096), 300, BOTH
    unseen = one_hot(M + N, 1, 256)
    unseen[:M, :128] = unseen[M:, 128:] = 0
    yield "a category never seen", unseen, M, BOTH
    units = RNG.standard_normal((M + N, 128), "f4")
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    units[: M // 2] = 0
    yield "zero queries among unit rows", units, M, ("euclidean",)
    yield "sparse binary", (RNG.random((M + N, 256)) < 0.01).astype("f4"), M, ("euclidean",)
    for d in (16, 128):
        yield "fill values", np.vstack(generate("fill_values", M, N, d, "float32")), M, ("euclidean",)
    for m, d, centres in [(2000, 3, 100), (2000, 16, 40), (1000, 128, 100), (200, 16, 15), (200, 128, 15)]:
        yield f"{centres} tight clusters", tight_clusters(m + N, d, centres), m, ("euclidean",)


@np.errstate(all="ignore")
def ties() -> None:
    leads = []
    for name, rows, m, metrics in hard_sets():
        X_test, X_train = rows[:m], rows[m:]
        gaussian = generate("gaussian", m, *X_train.shape, "float32")
        for metric in metrics:
            knnbench.search(X_test, X_train, 10, metric=metric)  # compiles the ways on that these rows take
            direct("sklearn", X_test, X_train, 10, metric)
            ours, plain, theirs = fastest(
                partial(knnbench.search, X_test, X_train, 10, metric=metric),
                partial(knnbench.search, *gaussian, 10, metric=metric),
                partial(direct, "sklearn", X_test, X_train, 10, metric),
                rounds=2,
            )
            leads.append(theirs / ours)
            shape = f"{m}×{len(X_train)}×{rows.shape[1]}"
            print(name, shape, metric, duration(ours), f"{ours / plain:.1f} of Gaussian; lead {leads[-1]:.1f}×")
    print(f"lead over scikit-learn: {geometric_mean(leads):.2f}×, and {min(leads):.2f}× at worst")


def narrow() -> None:
    for m, n, d in [(1, 200_000, 384), (16, 200_000, 96), (2000, 20_000, 128)]:
        rows = RNG.integers(256, size=(m + n, d), dtype="u1")
        for metric in BOTH:
            sets = (rows.astype(dtype) for dtype in ("f4", "f2", "u1"))
            full, half, byte = fastest(*(partial(knnbench.search, X[:m], X[m:], 10, metric=metric) for X in sets))
            print(f"{m}×{n}×{d}", metric, duration(full), f"float16 {half / full:.2f}, uint8 {byte / full:.2f}")


def many_threads() -> None:
    def cpu_seconds(threads: int, X: np.ndarray) -> float:
        with mock.patch.object(split, "thread_count", lambda: threads):
            knnbench.search(X[:2000], X, 10)
            began = time.process_time()
            knnbench.search(X[:2000], X, 10)
            return time.process_time() - began

    rows = RNG.integers(256, size=(50_000, 784), dtype="u1")
    for name, X in [("uint8", rows), ("int64", rows.astype("i8")), ("by columns", np.asfortranarray(rows, "f4"))]:
        print(name, f"CPU time on 64 threads over that on 2: {cpu_seconds(64, X) / cpu_seconds(2, X):.1f}")


def interrupt() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a job in the background lacks
    X = RNG.standard_normal((1_000_000, 128), "f4")
    knnbench.search(X[:100], X[:10_000], 10)
    waits = []
    for delay in (0.3, 0.45, 0.6):
        threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        began = time.perf_counter()
        try:
            knnbench.search(X[:100_000], X, 10)
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - began - delay)
    print("Ctrl-C ends a search within", duration(max(waits)))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (ties, narrow, many_threads, interrupt)}
    for name in sys.argv[1:] or sections:
        sections[name]()
