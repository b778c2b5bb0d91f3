"""Finding stored results, ours and other tools', and reading each as a run."""

import ast
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from knnbench.errors import InputError
from knnbench.kernels.table import KERNELS
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.plan.tracked import tracked_case
from knnbench.store.files import read_json
from knnbench.store.run import Result, Run, describe_kernel


def read_run(path: Path) -> Run:
    """One of our own runs, from its folder or its run.json."""
    file = path / "run.json" if path.is_dir() else path
    if not (run := _read(file)) or run.environment.get("tool"):
        raise InputError(f"{file} is not a knnbench run")
    return run


def read_all(path: Path) -> list[Run]:
    """Every run in a file, or anywhere under a folder."""
    if (path / "run.json").is_file():
        return [read_run(path)]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    runs = [run for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path]) if (run := _read(file))]
    if not runs:
        raise InputError(f"{path} holds no timings of kernels from knnbench, asv or pytest-benchmark")
    return runs


def _read(path: Path) -> Run | None:
    stored = read_json(path)
    try:
        if not isinstance(stored, dict):
            return None
        if "format" in stored:
            return Run.from_json(stored)
        if "result_columns" in stored:
            return _from_asv(stored)
        return _from_pytest_benchmark(stored) if "machine_info" in stored else None
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except (KeyError, TypeError, AttributeError, SyntaxError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _foreign(results: list[Result], started: str, environment: dict[str, Any]) -> Run | None:
    """Each has its samples from one process, and so gets no interval."""
    names = {result.case.kernel for result in results}
    kernels = {name: describe_kernel(kernel) for name, kernel in KERNELS.items() if name in names}
    if not results:
        return None
    # Read back, so that it is checked as a stored run is.
    return Run.from_json(Run(results, environment, started, kernels, complete=True).to_json())


def _from_asv(stored: dict[str, Any]) -> Run | None:
    results = {}
    for case, seconds in _asv_times(stored):
        if seconds is None:
            results[case] = Result(case, Status.FAILED, "it failed under asv")
        elif seconds != seconds:
            results[case] = Result(case, Status.SKIPPED, "asv skipped it", skip=Skip.IMPOSSIBLE)
        else:
            results[case] = Result(case, Status.OK, "", [[seconds]])
    date = datetime.fromtimestamp(stored["date"] / 1000, UTC).isoformat(timespec="seconds")
    machine = stored["params"]
    environment = {
        "tool": "asv",
        "machine": machine["machine"],
        "cpu": machine.get("cpu", ""),
        "python": stored["python"],
        "asv_environment": stored["env_name"] if stored["env_name"].startswith("virtualenv") else "",
        "asv_versions": sorted({str(found.get("version")) for _, found in _asv_benchmarks(stored)}),
        "commit": stored["commit_hash"],
        "commit_date": date,
    }
    return _foreign(list(results.values()), date, environment)


def _asv_benchmarks(stored: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The timings of kernels: each one's operation, and its columns by name."""
    for name, columns in stored["results"].items():
        suite, _, op = name.rpartition(".time_")
        if suite.startswith("kernels.") and op in ("pairwise", "search"):
            yield op, dict(zip(stored["result_columns"], columns, strict=False))


def _asv_times(stored: dict[str, Any]) -> Iterator[tuple[Case, float | None]]:
    for op, found in _asv_benchmarks(stored):
        combinations = list(product(*found["params"]))
        for values, seconds in zip(combinations, found["result"] or [None] * len(combinations), strict=True):
            yield tracked_case(op, *map(ast.literal_eval, values)), seconds


def _from_pytest_benchmark(stored: dict[str, Any]) -> Run | None:
    results = [
        Result(
            Case(**timed["extra_info"]["case"]),
            Status.OK,
            "",
            [timed["stats"].get("data") or [timed["stats"]["median"]]],
        )
        for timed in stored["benchmarks"]
        if "case" in timed["extra_info"]
    ]
    machine, commit = stored["machine_info"], stored["commit_info"]
    environment = {
        "tool": "pytest-benchmark",
        "machine": machine.get("node", ""),
        "cpu": machine.get("cpu", {}).get("brand_raw", ""),
        "cores": machine.get("cpu", {}).get("count"),
        "python": machine["python_version"],
        "commit": commit["id"] if commit.get("time") else None,
        "commit_date": commit.get("time"),
        "uncommitted_changes": commit.get("dirty"),
    }
    return _foreign(results, stored["datetime"], environment)
