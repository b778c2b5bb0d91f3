"""The kernel table. Tests, timings and plots all follow it, so a new kernel is one module and one row.

A kernel's module defines `pairwise(X_test, X_train, metric)`, where `metric` is a `Metric`. If it can
search better than a top-k over that, it also defines `fit(X_train, metric)`, which returns a `search(X_test, k)`.
If more preparing pays when there are many searches, as under `--op query`, it defines an `index` like `fit`.
A kernel on the GPU takes and returns tensors there, and its `pairwise` also takes an `out`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, Literal

from knnbench.errors import InputError
from knnbench.interrupts import import_whole
from knnbench.kernels import driver, top_k
from knnbench.kernels.contract import DTYPES, OPS, Array, Neighbours, refuse_name
from knnbench.kernels.metrics import METRICS, Metric
from knnbench.kernels.user.code import UserCode
from knnbench.kernels.user.loading import Loaded
from knnbench.kernels.user.names import name_of, params_text
from knnbench.kernels.user.signatures import Form

Searcher = Callable[[Array, int], Neighbours]


@dataclass(frozen=True)
class Kernel:
    name: str
    strategy: str
    source: str | UserCode  # a module of this package, or the user's code
    role: Literal["rung", "peer", "user"] = "rung"
    exact: bool = False  # holds the exact contract on every finite input
    # Meets NaN and converts blocks as it reads, which saves the boundary a pass over the inputs.
    checks_values: bool = False
    needs: str | None = None  # a module of the `peers` extra, or of `gpu` for a kernel on the GPU
    on_gpu: bool = False
    resident: bool = False  # timed with its inputs and result on the GPU
    ops: tuple[str, ...] = OPS
    metrics: tuple[str, ...] = tuple(METRICS)
    dtypes: tuple[str, ...] = DTYPES
    most_dims: float = math.inf
    # Its temporaries in `pairwise`, as a count of values for (m, n, d).
    scratch: Callable[[int, int, int], int] = lambda m, n, d: 2 * m * n + 2 * (m + n) * d
    largest_chunk: int = top_k.LARGE_CHUNK
    row: str = ""  # its name in the table, if the user has given it another
    form: Form | None = None  # of the user's code, once a worker has looked at that
    approximate: bool = False  # its search may miss neighbours

    @property
    def key(self) -> str | UserCode:
        """What `find` needs to make it again, in any process."""
        return self.source if self.role == "user" else self.row or self.name

    @property
    def params(self) -> str:
        return params_text(self.source.params) if isinstance(self.source, UserCode) else ""

    def labelled(self, label: str) -> "Kernel":
        return self if label == self.name else replace(self, name=label, row=self.row or self.name)

    def of_form(self, form: Form) -> "Kernel":
        return replace(self, form=form, ops=self.ops if form is Form.MATRIX else _SEARCH_ONLY)

    @cached_property
    def code(self) -> Any:
        if isinstance(self.source, UserCode):
            return Loaded(self.source)
        if reason := self.unavailable():
            raise InputError(f"kernel {self.name} {reason}")
        return import_whole(f"knnbench.kernels.{self.source}")

    @cached_property
    def device(self) -> Any:
        self.code  # noqa: B018  (refuses first if there is no GPU)
        return import_whole("knnbench.kernels.device")

    def recognize(self, values: Any) -> Any:
        return self.device.recognize(values) if self.on_gpu else values

    def variants(self) -> list["Kernel"]:
        """What is timed for this row: a kernel on the GPU both with its transfers and without."""
        if not self.on_gpu or self.resident:
            return [self]
        strategy = f"{self.name} with its inputs and result on the GPU"
        name, row = f"{self.name}_resident", self.row and f"{self.row}_resident"
        return [self, replace(self, name=name, row=row, strategy=strategy, resident=True)]

    def unavailable(self) -> str | None:
        for module in filter(None, ["torch" if self.on_gpu else None, self.needs]):
            if find_spec(module) is None:
                return f"needs the {module} module: install knnbench's `{'gpu' if self.on_gpu else 'peers'}` extra"
        if not self.on_gpu:
            return None
        return driver.why_no_gpu() or (driver.why_no_triton() if self.needs == "triton" else None)

    def lacks(self, op: str, metric: str, dtype: str, dims: int = 1) -> str | None:
        op = "search" if op == "query" else op  # whatever searches can do so in a prepared set
        for wanted, offered in ((op, self.ops), (metric, self.metrics), (dtype, self.dtypes)):
            if wanted not in offered:
                return f"{self.name} has no {wanted}"
        return f"{self.name} takes at most {self.most_dims} dimensions" if dims > self.most_dims else None

    def require(self, op: str, metric: str, dtype: str) -> None:
        if reason := self.lacks(op, metric, dtype):
            raise InputError(f"kernel {reason}")

    def fit(self, X_train: Array, metric: Metric) -> Searcher:
        if hasattr(self.code, "fit"):
            return self.code.fit(X_train, metric)
        return partial(top_k.search, self.code.pairwise, self.chunk_values(*X_train.shape), X_train, metric)

    def index(self, X_train: Array, metric: Metric) -> Searcher:
        return getattr(self.code, "index", self.fit)(X_train, metric)

    def chunk_values(self, n: int, d: int) -> int:
        """The distances that the shared search asks for at a time."""
        return top_k.chunk_values(n, d, self.largest_chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return find, (self.key,)


def _none(m: int, n: int, d: int) -> int:
    return 0


_TUNED: dict[str, Any] = {"exact": True, "checks_values": True, "scratch": _none}
_ON_GPU: dict[str, Any] = {"on_gpu": True, "scratch": _none}
_BROADCASTS: dict[str, Any] = {"scratch": lambda m, n, d: m * n * d, "largest_chunk": top_k.SMALL_CHUNK}
_USERS: dict[str, Any] = {"strategy": "Your function", "role": "user", "largest_chunk": top_k.SMALL_CHUNK}
_SEARCH_ONLY = ("search",)
# The metrics of kernels that have code of their own for each. The plain loops and the user's function take any.
_EUCLIDEAN_AND_COSINE = ("euclidean", "cosine")
_NORMS = ("euclidean", "sqeuclidean", "manhattan")
_DISTANCES = (*_NORMS, "cosine")
_PRODUCTS = ("euclidean", "sqeuclidean", "cosine", "dot")
_DISTANCES_AND_DOT = (*_DISTANCES, "dot")

KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("two_loop", "A Python loop over both sets of rows", "ladder.two_loop"),
        Kernel("one_loop", "A loop over test rows, vectorized over training rows", "ladder.one_loop"),
        Kernel("broadcast", "One m×n×d difference, no loop", "ladder.broadcast", **_BROADCASTS),
        Kernel("no_loop", "‖a‖² + ‖b‖² − 2a·b, by one matrix product", "ladder.no_loop", metrics=_PRODUCTS),
        Kernel("numba", "A plain compiled loop nest on every core", "ladder.numba_loops"),
        Kernel("simd", "Register tiles, cache blocks, threads; search fused with selection", "simd.kernel", **_TUNED),
        Kernel("tree", "A k-d tree, searched a vector of boxes or rows at a time", "tree.kernel", ops=_SEARCH_ONLY,
               metrics=_NORMS, **_TUNED),
        Kernel("auto", "The fastest exact CPU path: the default", "auto.kernel", **_TUNED),
        Kernel("gpu", "Triton: tensor cores screen, float64 decides", "gpu", exact=True, needs="triton",
               metrics=_EUCLIDEAN_AND_COSINE, **_ON_GPU),
        Kernel("scipy", "scipy.spatial.distance.cdist", "peers.scipy", "peer", metrics=_DISTANCES),
        Kernel("sklearn", "scikit-learn, brute force", "peers.sklearn", "peer", metrics=_DISTANCES),
        Kernel("kdtree", "scipy's k-d tree", "peers.kdtree", "peer", ops=_SEARCH_ONLY, metrics=_NORMS),
        Kernel("pykdtree", "pykdtree's k-d tree", "peers.pykdtree", "peer", needs="pykdtree", ops=_SEARCH_ONLY,
               metrics=("euclidean", "sqeuclidean"), most_dims=127),
        Kernel("numkong", "NumKong's cdist", "peers.numkong", "peer", needs="numkong", metrics=_PRODUCTS),
        Kernel("faiss", "faiss, flat", "peers.faiss", "peer", needs="faiss", metrics=_DISTANCES_AND_DOT,
               dtypes=("float32",)),
        Kernel("sklearnex", "scikit-learn-intelex", "peers.sklearnex", "peer", needs="sklearnex", ops=_SEARCH_ONLY,
               metrics=_DISTANCES),
        Kernel("torch", "PyTorch on the CPU", "peers.torch", "peer", needs="torch", metrics=_DISTANCES_AND_DOT),
        Kernel("torch_gpu", "PyTorch on the GPU", "peers.torch_gpu", "peer", metrics=_DISTANCES_AND_DOT, **_ON_GPU),
    )
}  # fmt: skip
VARIANTS = {variant.name: variant for kernel in KERNELS.values() for variant in kernel.variants()}

KernelLike = Any  # a name, a Kernel, or the user's code in any spelling that `UserCode.of` takes


def find(kernel: KernelLike) -> Kernel:
    """The table's row for a name, or a new row for the user's function."""
    if isinstance(kernel, str) and kernel in VARIANTS:
        return VARIANTS[kernel]
    if isinstance(kernel, Kernel):
        return kernel
    if code := UserCode.of(kernel):
        return Kernel(name_of(code), source=code, **_USERS)
    if isinstance(kernel, str) and kernel in METRICS:
        raise InputError(f"{kernel} is a metric of every kernel, not a kernel: use --metric {kernel}")
    refuse_name("kernel", kernel, [*KERNELS, "file.py:function"])
