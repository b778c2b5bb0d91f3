"""One thing to time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from knnbench.data.synthetic import Inputs, generate
from knnbench.kernels import api
from knnbench.kernels.contract import DTYPES, OPS, Array
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.table import Kernel, find

Shape = tuple[int, int, int]  # m, n, d
_FEWEST_PAIRS = 1000
# The names that a stored case may hold.
# A query is a search in a set that was prepared before the clock started.
TIMED_OPS = (*OPS, "query")
if TYPE_CHECKING:
    Op = str
    MetricName = str
    Dtype = str
else:
    Op, MetricName, Dtype = (Literal[tuple(names)] for names in (TIMED_OPS, METRICS, DTYPES))


@dataclass(frozen=True)
class Case:
    op: Op
    metric: MetricName
    kernel: str
    dtype: Dtype
    n_test: int
    n_train: int
    dims: int
    k: int | None = None  # for search and query
    threads: int | None = None  # None leaves them as the process has them
    data: str = "gaussian"
    params: str = ""  # the keywords of a user's function, as in "chunk=16"

    @property
    def shape(self) -> Shape:
        return self.n_test, self.n_train, self.dims

    @property
    def label(self) -> str:
        """The kernel's name, less the values by which a sweep tells its kernels apart."""
        return self.kernel.removesuffix(f"[{self.params}]") if self.params else self.kernel

    @property
    def problem(self) -> "Case":
        """What kernels are compared on: the case without its kernel."""
        return replace(self, kernel="", params="")

    @property
    def unsized(self) -> "Case":
        """With 0 for m, n and d."""
        return replace(self, n_test=0, n_train=0, dims=0)

    @property
    def input_bytes(self) -> int:
        return (self.n_test + self.n_train) * self.dims * np.dtype(self.dtype).itemsize

    @property
    def result_bytes(self) -> int:
        itemsize = np.dtype(self.dtype).itemsize
        return self.n_test * (self.n_train * itemsize if self.k is None else self.k * (itemsize + 8))

    @property
    def slowest_plausible_seconds(self) -> float:
        """About what two loops take, so that a large case that was never timed is not taken for a hang."""
        return self.n_test * self.n_train * (self.dims + 1000) * 1e-9

    def __str__(self) -> str:
        shape = "×".join(map(str, self.shape)) + (f" k={self.k}" if self.k else "")
        return " ".join(filter(None, [self.kernel, self.op, self.metric, self.dtype, shape, self.data]))

    def gflops(self, seconds: float) -> float:
        """At the 2·m·n·d operations of a matrix product, whatever the kernel really does."""
        return 2e-9 * self.n_test * self.n_train * self.dims / seconds

    def shrunk(self, n_test: int, n_train: int) -> "Case":
        return replace(self, n_test=n_test, n_train=n_train, k=self.k and min(self.k, n_train))

    def halvings(self) -> list["Case"]:
        """The case with m and n halved again and again, down to a size that any kernel does at once; smallest first."""
        found = [self]
        while (last := found[-1]).n_test * last.n_train > _FEWEST_PAIRS:
            found.append(self.shrunk(-(-last.n_test // 2), -(-last.n_train // 2)))
        return found[::-1]

    def inputs(self) -> Inputs:
        """Synthetic data by name. For other data, pass the inputs to `prepare`."""
        X_test, X_train = generate(self.data, *self.shape, self.dtype)
        return aligned(X_test), aligned(X_train)

    def prepare(
        self, inputs: Inputs | None = None, kernel: Kernel | None = None, library: ModuleType | None = None
    ) -> Callable[[], Any]:
        """The call to time, from plain arrays to a fresh result."""
        chosen = kernel or find(self.kernel)
        X_test, X_train = placed(inputs or self.inputs(), chosen)
        return partial(self.bind(X_train, chosen, library), X_test)

    def bind(self, X_train: Array, kernel: Kernel, library: ModuleType | None = None) -> Callable[[Array], Any]:
        """The call to time, as a function of the test rows. For a query, this prepares the set.

        The exact kernels go through the public function and pay for its checks. The others are called
        directly, so that our checks and conversions never count against them. With `library`, another
        revision of this package, all go through its public functions, which are all that it must have.
        A call on a GPU ends when the GPU has finished.
        """
        call: Callable[[Array], Any]
        if kernel.exact or (library and kernel.role != "user"):
            call = self._public(library or api, X_train, str(kernel.key))
        elif kernel.on_gpu and not kernel.resident:
            device = kernel.device
            if self.op == "query":
                prepared = self._direct(kernel, device.upload(X_train))
                return lambda X_test: device.download(prepared(device.upload(X_test)))
            return lambda X_test: device.download(self._direct(kernel, device.upload(X_train))(device.upload(X_test)))
        else:
            call = self._direct(kernel, X_train)
        return (lambda X_test: kernel.device.finished(partial(call, X_test))) if kernel.resident else call

    def _public(self, library: ModuleType, X_train: Array, kernel: str) -> Callable[[Array], Any]:
        metric, k = self.metric, self.k
        if self.op == "query":
            search = library.Index(X_train, metric=metric, kernel=kernel).search
            return lambda X_test: search(X_test, k)
        function = getattr(library, self.op)
        if k is None:
            return lambda X_test: function(X_test, X_train, metric=metric, kernel=kernel)
        return lambda X_test: function(X_test, X_train, k, metric=metric, kernel=kernel)

    def _direct(self, kernel: Kernel, X_train: Array) -> Callable[[Array], Any]:
        metric, k = METRICS[self.metric], self.k
        if k is None:
            pairwise = kernel.code.pairwise
            return lambda X_test: pairwise(X_test, X_train, metric)
        if self.op == "query":
            search = kernel.index(X_train, metric)
            return lambda X_test: search(X_test, k)
        return lambda X_test: kernel.fit(X_train, metric)(X_test, k)


def placed(inputs: Inputs, kernel: Kernel) -> Inputs:
    """Where the kernel is to find them when the clock starts."""
    return (kernel.device.upload(inputs[0]), kernel.device.upload(inputs[1])) if kernel.resident else inputs


def aligned(matrix: Array) -> Array:
    """A copy that starts on a cache line: where an array happens to start can move a time by 16%."""
    raw = np.empty(matrix.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    copy = raw[start : start + matrix.nbytes].view(matrix.dtype).reshape(matrix.shape)
    copy[...] = matrix
    return copy
