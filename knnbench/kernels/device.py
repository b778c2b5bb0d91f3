"""Between the caller and a GPU kernel: moving rows to the GPU, checking them there, and bringing results back."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knnbench.errors import InputError
from knnbench.kernels.contract import FLOAT32, Array, Resident, as_native, require_finite, row_blocks
from knnbench.kernels.driver import is_interpreted
from knnbench.kernels.memory import TooLargeError
from knnbench.kernels.metrics import Metric

Matrix = Array | Resident
_KIND = "cpu" if is_interpreted() else "cuda"

# Nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def name() -> str:
    return "none: Triton's interpreter on the CPU" if is_interpreted() else torch.cuda.get_device_name()


def finished(call: Callable[[], Any]) -> Any:
    """The call's result, once the GPU has done the work that it queued."""
    result = call()
    if not is_interpreted():
        torch.cuda.synchronize()
    return result


def release_memory() -> None:
    torch.cuda.empty_cache()


@cache
def block_values(device: torch.device) -> int:
    """How many entries to work on at a time. At the worst each takes 64 bytes, and all an eighth of the GPU."""
    return 1 << 22 if is_interpreted() else torch.cuda.get_device_properties(device).total_memory // 512


def recognize(values: Any) -> Any:
    """A tensor on a GPU in the form that the input checks take. Anything else is left as it is."""
    if not isinstance(values, Tensor) or values.device.type != _KIND or values.layout != torch.strided:
        return values
    kind = values.dtype
    like = "c8" if kind.is_complex else "f4" if kind.is_floating_point and kind.itemsize <= 4 else "f8"
    return Resident(values.detach(), tuple(values.shape), np.dtype(like))


def upload(values: Array | Tensor, device: torch.device | str = _KIND) -> Tensor:
    if isinstance(values, Tensor):
        return values
    # An axis of length 1 may have any stride in numpy, but not in torch.
    return torch.from_numpy(np.ndarray(values.shape, values.dtype, values) if values.size else values.copy()).to(device)


def download(result: Any, out: Array | None = None) -> Any:
    """Into numpy's memory, whose huge pages are several times quicker to fill than torch's own."""
    if isinstance(result, tuple):
        return tuple(map(download, result))
    out = np.empty(result.shape, str(result.dtype).removeprefix("torch.")) if out is None else out
    upload(out, "cpu").copy_(result)
    return out


def pairwise(code: Any, X_test: Matrix, X_train: Matrix, metric: Metric, dtype: np.dtype[Any], out: Any) -> Any:
    """The result is where `X_test` is. One for the host is made in blocks, and so need not fit on the GPU."""
    m, n = len(X_test), len(X_train)
    with _working_on(X_train, X_test) as device:
        test, train = _checked(X_test, "X_test", dtype, device), _checked(X_train, "X_train", dtype, device)
        if isinstance(X_test, Resident):
            if out is not None:
                _check_out(out, test, train)
            if m:
                return code.pairwise(test, train, metric, out)
            return test.new_empty((0, n)) if out is None else out
        result = out if out is not None and out.flags.carray else np.empty((m, n), dtype)
        for rows in row_blocks(m, n, 8 * block_values(device)):
            download(code.pairwise(test[rows], train, metric), result[rows])
    if out is not None and out is not result:
        out[...] = result
    return result if out is None else out


def fit(code: Any, X_train: Matrix, metric: Metric, dtype: np.dtype[Any]) -> Callable[[Matrix, int], Any]:
    """The training rows stay on the GPU from search to search."""
    with _working_on(X_train) as device:
        train = _checked(X_train, "X_train", dtype, device)
        nearest = code.fit(train, metric)

    def search(X_test: Matrix, k: int) -> Any:
        with _working_on(recognize(train)):
            test = _checked(X_test, "X_test", dtype, train.device)
            found = nearest(test, k) if len(test) else (test.new_empty((0, k)), test.new_empty((0, k)).long())
        return found if isinstance(X_test, Resident) else download(found)

    return search


@contextmanager
def _working_on(*matrices: Matrix) -> Iterator[torch.device]:
    """The GPU that holds the first resident matrix, made current, as Triton launches on the current one."""
    device = next((matrix.tensor.device for matrix in matrices if isinstance(matrix, Resident)), torch.device(_KIND))
    try:
        with torch.cuda.device_of(probe := torch.empty(0, device=device)), np.errstate(all="ignore"):
            yield probe.device
    except torch.OutOfMemoryError:
        raise TooLargeError("the GPU has too little free memory for these rows; use fewer, or the CPU") from None


def _checked(matrix: Matrix, name: str, dtype: np.dtype[Any], device: torch.device) -> Tensor:
    rows = matrix.tensor if isinstance(matrix, Resident) else upload(as_native(matrix, dtype), device)
    rows = rows.to(device, torch.float32 if dtype == FLOAT32 else torch.float64).contiguous()
    # One pass finds whether there is such a value. Only then do the rows go to the host, to name its place.
    if len(rows) and not torch.stack(rows.aminmax()).isfinite().all():
        require_finite(download(rows), name)
    return rows


def _check_out(out: Any, test: Tensor, train: Tensor) -> None:
    wanted = (len(test), len(train)), test.dtype, test.device, True
    if not isinstance(out, Tensor) or (out.shape, out.dtype, out.device, out.is_contiguous()) != wanted:
        raise InputError(f"out must be a contiguous {test.dtype} tensor of shape {wanted[0]} on {test.device}")
    for rows in (test, train):
        if out.data_ptr() < rows.data_ptr() + rows.nbytes and rows.data_ptr() < out.data_ptr() + out.nbytes:
            raise InputError("out overlaps an input")
