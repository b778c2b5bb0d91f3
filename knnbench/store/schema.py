"""What stored JSON must look like, so that damage is named when a file is read and not deep in a report."""

import sys
from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct

from knnbench.kernels.contract import DTYPES, METRICS, OPS
from knnbench.oracle.judge import BY_SEVERITY
from knnbench.plan.options import Options

_Count = Annotated[int, Meta(gt=0, le=sys.maxsize)]
_Positive = Annotated[float, Meta(gt=1e-12, lt=1e12)]
_Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
_Op: Any = Literal[OPS]
_Metric: Any = Literal[METRICS]
_Dtype: Any = Literal[DTYPES]
_Status: Any = Literal[BY_SEVERITY]


class _Closed(Struct, forbid_unknown_fields=True):
    pass


class _Case(_Closed):
    op: _Op
    metric: _Metric
    kernel: str
    dtype: _Dtype
    n_test: _Count
    n_train: _Count
    dims: _Count
    k: _Count | None
    threads: _Count | None
    data: str


class _Result(_Closed):
    case: _Case
    status: _Status
    reason: str
    samples: list[Annotated[list[_Positive], Meta(min_length=1)]]
    max_error: _Amount | None
    recall: _Amount | None
    accuracy: _Amount | None
    peak_bytes: _Amount | None


class _Environment(Struct):
    cpu: str
    blas: tuple[str, ...] = ()
    variables: dict[str, str] | None = None
    commit: str | None = None
    commit_date: datetime | None = None


class _Kernel(_Closed):
    role: str
    exact: bool
    strategy: str
    source: str


class _FirstCall(_Closed):
    kernel: str
    op: _Op
    dtype: _Dtype
    cold: _Amount
    cached: _Amount


class _Product(_Closed):
    dtype: _Dtype
    threads: _Count
    gflops: _Positive


class StoredRun(_Closed):
    format: int
    results: Annotated[list[_Result], Meta(min_length=1)]
    environment: _Environment
    started: datetime
    kernels: dict[str, _Kernel]
    preset: str | None
    baseline: str | None
    complete: bool
    first_calls: list[_FirstCall]
    products: list[_Product]


_OPTIONS: dict[str, Any] = {field.name: bool | int | str | list[str] | None for field in fields(Options)}
_OPTIONS |= {"budget": _Positive | None, "timeout": _Positive, "queries": str | None}
_Options: Any = defstruct("_Options", list(_OPTIONS.items()), bases=(_Closed,))


class Notes(Struct):
    """What an unfinished run needs to resume."""

    options: _Options | None
    cwd: str
    code: str
    data: str
