"""Finding stored results, ours and other tools', and reading each as a run."""

from dataclasses import replace
from pathlib import Path

import msgspec

from knnbench.errors import InputError
from knnbench.kernels.table import KERNELS
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.store.files import read_json
from knnbench.store.run import Result, Run, describe_kernel
from knnbench.store.suites import Suite, Timing, read_suite


def read_run(path: Path) -> Run:
    """One of our own runs, from its folder or its run.json."""
    file = path / "run.json" if path.is_dir() else path
    if not isinstance(run := next(iter(_read(file)), None), Run) or run.environment.get("tool"):
        raise InputError(f"{file} is not a knnbench run")
    return run


def read_all(path: Path) -> list[Run | Suite]:
    """Everything in a file, or anywhere under a folder. Benchmarks that are not ours come as suites."""
    if (path / "run.json").is_file():
        return [read_run(path)]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    found = [part for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path]) for part in _read(file)]
    if not found:
        raise InputError(f"{path} holds no timings from knnbench, asv or pytest-benchmark")
    return found


def _read(path: Path) -> list[Run | Suite]:
    stored = read_json(path)
    try:
        if not isinstance(stored, dict):
            return []
        if "format" in stored:
            return [Run.from_json(stored)]
        return _ours_and_others(suite) if (suite := read_suite(stored, path)) else []
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except (KeyError, TypeError, AttributeError, SyntaxError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _ours_and_others(suite: Suite) -> list[Run | Suite]:
    """Each timing has its samples from one process, and so gets no interval."""
    found: list[Run | Suite] = []
    if ours := {timing.case: timing for timing in suite.timings if timing.case}:
        names = {case.kernel for case in ours}
        kernels = {name: describe_kernel(kernel) for name, kernel in KERNELS.items() if name in names}
        environment = suite.environment
        if environment["tool"] == "asv":
            environment = environment | {"asv_versions": sorted({timing.version for timing in ours.values()})}
        run = Run([_result(*pair) for pair in ours.items()], environment, suite.started, kernels, complete=True)
        found.append(Run.from_json(run.to_json()))  # read back, so that it is checked as a stored run is
    if others := [timing for timing in suite.timings if not timing.case]:
        found.append(replace(suite, timings=others))
    return found


def _result(case: Case, timing: Timing) -> Result:
    if timing.samples:
        return Result(case, Status.OK, "", [timing.samples])
    if timing.failed:
        return Result(case, Status.FAILED, "its benchmark failed")
    return Result(case, Status.SKIPPED, "its benchmark was skipped", skip=Skip.IMPOSSIBLE)
