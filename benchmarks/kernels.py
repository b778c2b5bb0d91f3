"""Time, peak memory, relative time and error of the kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any

from .revisions import DEFAULT_METRICS, OPS, SWEEPS, Truth, has_kernel, library, stopwatch, tracked_case

LADDER = SWEEPS["TestRows"][0]
_SHAPE = (32, 400, 64)
_WARM_UP = (4, 40, 8)  # loads compiled code, and is too small to be the peak


@cache
def _call(op: str, kernel: str, *rest: Any) -> Callable[[], Any]:
    if not has_kernel(library, kernel):
        raise NotImplementedError(f"this commit has no {kernel}")
    return tracked_case(op, kernel, *rest).prepare(library=library)


class _Sweep:
    # Without a version, any edit to this file would drop the history.
    version = "1"
    param_names = ("kernel", "metric", "n_test", "n_train", "dims")
    timeout = 180
    warmup_time = 0.01
    repeat = (3, 50, 0.1)  # with a setup, each sample is a single call

    def __init_subclass__(cls) -> None:
        kernels, *sizes = SWEEPS[cls.__name__]
        cls.params = [list(kernels), list(DEFAULT_METRICS), *sizes]

    def setup_cache(self) -> None:
        """Compile in a process of its own, or the compiler's memory would be the peak."""
        for kernel in ("numba", "simd"):
            for op in OPS if has_kernel(library, kernel) else ():
                _call(op, kernel, "euclidean", *_WARM_UP)()

    def setup(self, kernel: str, metric: str, *shape: int) -> None:
        for op in OPS:
            _call(op, kernel, metric, *_WARM_UP)()
        self.pairwise, self.search = (_call(op, kernel, metric, *shape) for op in OPS)

    def time_pairwise(self, *_: Any) -> None:
        self.pairwise()

    def time_search(self, *_: Any) -> None:
        self.search()

    def peakmem_pairwise(self, *_: Any) -> None:
        self.pairwise()

    def peakmem_search(self, *_: Any) -> None:
        self.search()


class TestRows(_Sweep):
    pass


class TrainingRows(_Sweep):
    pass


class Dimensions(_Sweep):
    pass


class Large(_Sweep):
    pass


class Track:
    version = "1"
    param_names = ("kernel", "op")
    params = (list(LADDER), list(OPS))
    timeout = 180

    def setup(self, kernel: str, op: str) -> None:
        self.call = _call(op, kernel, "euclidean", *_SHAPE)

    def track_relative_time(self, kernel: str, op: str) -> float:
        calls = _call(op, "two_loop", "euclidean", *_SHAPE), self.call
        slow, fast = (min(stopwatch.time_block(call, 1) for _ in range(6)) for call in calls)
        return fast / slow  # asv takes a rise for a regression

    def track_error(self, kernel: str, op: str) -> float:
        truth = Truth.of(*tracked_case(op, kernel, "euclidean", *_SHAPE).inputs(), "euclidean")
        return truth.judge_result(self.call()).max_error

    track_relative_time.unit = "share of two_loop's time"
    track_error.unit = "relative error"
