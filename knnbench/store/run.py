"""A run as it is stored: raw samples and a status per case. Everything else is worked out from these."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from knnbench.errors import InputError
from knnbench.plan.case import Case
from knnbench.store.schema import StoredRun

FORMAT = 1
OVER_BUDGET = "over the budget"
NOT_REACHED = "not reached: the run was interrupted"


@dataclass
class Result:
    case: Case
    status: str = "skipped"
    reason: str = NOT_REACHED
    # Seconds per call: a list for each round, in which every kernel had a fresh process.
    samples: list[list[float]] = field(default_factory=list)
    max_error: float | None = None
    recall: float | None = None
    accuracy: float | None = None  # of a majority vote over the neighbours, where there are labels
    peak_bytes: int | None = None

    @property
    def timed(self) -> bool:
        return self.status in ("ok", "inexact") and bool(self.samples)

    @property
    def is_failure(self) -> bool:
        return self.status in ("wrong", "failed")


@dataclass
class Run:
    results: list[Result]
    environment: dict[str, Any]
    started: str
    # By name, in the ladder's order: its role, its strategy and its source code.
    kernels: dict[str, dict[str, Any]] = field(default_factory=dict)
    preset: str | None = None
    baseline: str | None = None  # if the user chose one
    complete: bool = False
    # Seconds to import a kernel and call it once: {kernel, op, dtype, cold, cached}.
    first_calls: list[dict[str, Any]] = field(default_factory=list)
    # The speed of a bare matrix product: {dtype, threads, gflops}.
    products: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.to_json(), allow_nan=False))

    def to_json(self) -> dict[str, Any]:
        results = [vars(result) | {"case": asdict(result.case)} for result in self.results]
        return {"format": FORMAT, **vars(self), "results": results}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Run":
        if isinstance(stored["format"], int) and stored["format"] != FORMAT:
            raise InputError(f"it has format {stored['format']}, and this knnbench reads format {FORMAT}; upgrade")
        msgspec.convert(stored, StoredRun)
        fields = {name: value for name, value in stored.items() if name != "format"}
        results = [Result(**(result | {"case": Case(**result["case"])})) for result in fields.pop("results")]
        return cls(results, **fields)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is not JSON: {error}") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:  # a full disk's names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
