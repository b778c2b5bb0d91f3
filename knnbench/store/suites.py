"""The results of asv and pytest-benchmark, whoever wrote the benchmarks."""

import ast
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from knnbench.plan.case import Case
from knnbench.plan.tracked import tracked_case
from knnbench.store.bounds import Positive
from knnbench.store.files import read_json


@dataclass(frozen=True)
class Timing:
    benchmark: str
    params: dict[str, str]  # by name, where the file gives names
    samples: list[float]  # seconds per call; none if it failed or was skipped
    failed: bool = False
    version: str = ""  # asv's digest of the benchmark's own code
    case: Case | None = None  # if it is one of knnbench's own


@dataclass(frozen=True)
class Suite:
    """One file: the benchmarks of one commit on one machine."""

    timings: list[Timing]
    environment: dict[str, Any]
    started: str
    untimed: list[str] = field(default_factory=list)  # benchmarks that measure something else


def read_suite(stored: dict[str, Any], path: Path) -> Suite | None:
    if "commit_hash" in stored and "results" in stored:
        suite = _from_asv(stored, _asv_index(path.resolve().parent.parent / "benchmarks.json"))
    elif "machine_info" in stored:
        suite = _from_pytest_benchmark(stored)
    else:
        return None
    msgspec.convert([timing.samples for timing in suite.timings], list[list[Positive]])
    for stamp in (suite.started, suite.environment["commit_date"] or suite.started):
        datetime.fromisoformat(stamp)
    return suite


@lru_cache(1)
def _asv_index(file: Path) -> dict[str, Any]:
    """Each benchmark's type and parameter names. Results that were copied without it still open."""
    index = read_json(file) if file.is_file() else {}
    return index if isinstance(index, dict) else {}


def _from_asv(stored: dict[str, Any], index: dict[str, Any]) -> Suite:
    timings: list[Timing] = []
    untimed = []
    for name, found in stored["results"].items():
        described = index.get(name, {})
        is_named_as_time = name.rpartition(".")[2].lower().startswith("time")
        if described["unit"] == "seconds" if "unit" in described else is_named_as_time:
            timings += _asv_timings(name, _asv_columns(stored, name, found), described.get("param_names", []))
        else:
            untimed.append(name)
    date = datetime.fromtimestamp(stored["date"] / 1000, UTC).isoformat(timespec="seconds")
    machine, name = stored["params"], stored.get("env_name", "")
    environment = {
        "tool": "asv",
        "machine": machine["machine"],
        "cpu": machine.get("cpu", ""),
        "python": stored["python"],
        "asv_environment": "" if name.startswith("existing") else name,  # that name holds a path
        "commit": stored["commit_hash"],
        "commit_date": date,
    }
    return Suite(timings, environment, date, untimed)


def _asv_columns(stored: dict[str, Any], name: str, found: Any) -> dict[str, Any]:
    if "result_columns" in stored:
        return dict(zip(stored["result_columns"], found, strict=False))
    # Before asv 0.5.
    columns = found if isinstance(found, dict) else {"result": found}
    seconds, version = columns["result"], stored.get("benchmark_version", {}).get(name)
    return columns | {"result": seconds if isinstance(seconds, list | None) else [seconds], "version": version}


def _asv_timings(name: str, columns: dict[str, Any], names: list[str]) -> Iterator[Timing]:
    axes = columns.get("params") or []
    names = names if len(names) == len(axes) else [f"param{place + 1}" for place in range(len(axes))]
    combinations = list(product(*axes))
    for values, seconds in zip(combinations, columns.get("result") or [None] * len(combinations), strict=True):
        params = {own: str(value).strip("'") for own, value in zip(names, values, strict=True)}
        samples = [seconds] if seconds and seconds == seconds else []  # NaN stands for skipped
        yield Timing(name, params, samples, seconds is None, str(columns.get("version")), _asv_case(name, values))


def _asv_case(name: str, values: tuple[str, ...]) -> Case | None:
    suite, _, op = name.rpartition(".time_")
    if suite.startswith("kernels.") and op in ("pairwise", "search"):
        with suppress(ValueError, SyntaxError, TypeError):
            return _as_case(vars(tracked_case(op, *map(ast.literal_eval, values))))
    return None


def _as_case(fields: Any) -> Case | None:
    """Another project may use the same names for other things."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Case)
    return None


def _from_pytest_benchmark(stored: dict[str, Any]) -> Suite:
    counts = Counter(timed["name"] for timed in stored["benchmarks"])
    timings = []
    for timed in stored["benchmarks"]:
        name = timed["name"] if counts[timed["name"]] == 1 else timed.get("fullname", timed["name"])
        benchmark, _, inside = name.partition("[")
        params = _pytest_params(timed.get("params") or {}, inside.removesuffix("]"))
        stats, case = timed.get("stats") or {}, _as_case((timed.get("extra_info") or {}).get("case"))
        samples = [seconds for seconds in stats.get("data") or [stats.get("median")] if seconds]
        timings.append(Timing(benchmark, params, samples, failed=not samples, case=case))
    machine, commit = stored["machine_info"], stored.get("commit_info", {})
    cpu = machine.get("cpu") or {}
    environment = {
        "tool": "pytest-benchmark",
        "machine": machine.get("node", ""),
        "cpu": cpu.get("brand_raw") or cpu.get("brand", ""),
        "cores": cpu.get("count"),
        "python": machine.get("python_version"),
        "commit": None if commit.get("id") in ("unversioned", "unknown") else commit.get("id"),
        "commit_date": commit.get("time"),
        "uncommitted_changes": commit.get("dirty"),
    }
    return Suite(timings, environment, stored["datetime"])


def _pytest_params(values: dict[str, Any], test_id: str) -> dict[str, str]:
    """The values if they spell the test's id. Those that do not may be objects, whose text changes from run to run."""
    params = {name: str(value) for name, value in values.items()}
    if sorted("-".join(params.values()).split("-")) == sorted(test_id.split("-")):
        return params
    return {"id": test_id} if test_id else {}
