"""How often do `knnbench compare`, `asv continuous` and pytest-benchmark find a planted slowdown, or invent one?

It builds a small repository with eight distance functions of mixed kinds. In each trial one of them, a
different one each time, also works out a few percent more test rows and throws them away. Each trial is
added to a log, and the table is of all that the log holds.

    python tools/regression_trials.py trials.jsonl --trials 20 --percent 3 --busy
    python tools/regression_trials.py trials.jsonl --trials 8 --tool asv
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import Any

from neighbour import neighbour, on_and_off

from knnbench.worker import load

M, N, D = 200, 1000, 64
FUNCTIONS = ["one_loop", "by_dimension", "broadcast", "chunked", "product", "cdist", "jitted", "jitted_parallel"]
CONDITION = "tool", "percent", "threshold", "busy"

DISTANCES = """
import numba
import numpy as np
from scipy.spatial import distance

EXTRA_PERCENT = {extra}


def planted(function):
    percent = EXTRA_PERCENT.get(function.__name__, 0)

    def call(A, B):
        m = len(A)
        return function(A[np.arange(m + m * percent // 100) % m], B)[:m]

    return call


@planted
def one_loop(A, B):
    return np.array([np.sqrt(((B - a) ** 2).sum(axis=1)) for a in A])


@planted
def by_dimension(A, B):
    return np.sqrt(sum(np.subtract.outer(a, b) ** 2 for a, b in zip(A.T, B.T.copy())))


@planted
def broadcast(A, B):
    gaps = A[:, None] - B
    return np.sqrt(np.einsum("ijc,ijc->ij", gaps, gaps))


@planted
def chunked(A, B):
    return np.vstack([np.linalg.norm(A[i : i + 2, None] - B, axis=2) for i in range(0, len(A), 2)])


@planted
def product(A, B):
    A, B = A.astype(float), B.astype(float)
    return np.sqrt(np.maximum((A * A).sum(1)[:, None] + (B * B).sum(1) - 2 * A @ B.T, 0))


@planted
def cdist(A, B):
    return distance.cdist(A, B)


def loops(A, B):
    out = np.empty((len(A), len(B)))
    for i in numba.prange(len(A)):
        for j in range(len(B)):
            total = 0.0
            for c in range(A.shape[1]):
                total += (A[i, c] - B[j, c]) ** 2
            out[i, j] = np.sqrt(total)
    return out


@numba.njit(cache=True)
def serial(A, B):
    return inlined(A, B)


@numba.njit(cache=True, parallel=True)
def parallel(A, B):
    return inlined(A, B)


inlined = numba.njit(inline="always")(loops)


@planted
def jitted(A, B):
    return serial(A, B)


@planted
def jitted_parallel(A, B):
    return parallel(A, B)
"""

INPUTS = f"""
import numpy as np, dist
A, B = np.split(np.random.default_rng(0).normal(size=({M + N}, {D})).astype("f4"), [{M}])
"""
FILES = {
    ".gitignore": "__pycache__\n.asv\n.benchmarks\n.pytest_cache\n",
    "pyproject.toml": """
project = {name = "dist", version = "1", dependencies = ["numba", "scipy"]}
tool.setuptools.py-modules = ["dist"]
""",
    "benchmarks/__init__.py": "",
    "benchmarks/suite.py": f"""{INPUTS}
def time_it(name):
    getattr(dist, name)(A, B)
time_it.params = {FUNCTIONS}
time_it.setup = lambda name: time_it(name)
""",
    "test_speed.py": f"""{INPUTS}
import pytest
@pytest.mark.parametrize("name", {FUNCTIONS})
def test_it(benchmark, name):
    getattr(dist, name)(A, B)
    benchmark(getattr(dist, name), A, B)
""",
}


def run(repository: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=repository, capture_output=True, text=True, check=command[0] == "git")


def python(repository: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return run(repository, sys.executable, "-m", *arguments)


def commit(repository: Path, extra: dict[str, int]) -> None:
    (repository / "dist.py").write_text(DISTANCES.replace("{extra}", repr(extra)))
    run(repository, "git", "add", ".")
    run(
        repository,
        "git",
        "-c",
        "user.name=trial",
        "-c",
        "user.email=trial@example.invalid",
        "commit",
        "--allow-empty",
        "-m",
        "Trial",
    )


def create(repository: Path) -> None:
    config = json.loads((Path(__file__).parents[1] / "asv.conf.json").read_text())
    files = FILES | {"asv.conf.json": json.dumps(config | {"project": "dist", "results_dir": ".asv/results"})}
    for name, content in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(content)
    run(repository, "git", "init", "--initial-branch=main")
    commit(repository, {})


# Each tool returns the functions that it calls slower, and whether it exits 0.
def with_knnbench(repository: Path, threshold: float) -> tuple[set[str], bool]:
    kernels = ",".join(f"dist.py:{name}" for name in FUNCTIONS)
    options = f"--kernel={kernels}", f"--n-test={M}", f"--n-train={N}", f"--dims={D}", f"--threshold={threshold}"
    done = python(repository, "knnbench", "compare", "HEAD~", "HEAD", "--json", *options)
    if done.returncode not in (0, 1, 125):
        sys.exit(done.stderr)
    cases = {case["kernel"].removeprefix("dist.py:"): case for case in json.loads(done.stdout)["cases"]}
    print(*(f"{name} {case['ratio'] or 0:.3f}/{case['pairs']}" for name, case in cases.items()), file=sys.stderr)
    passing = "unchanged", "faster", "undecided"
    return {name for name, case in cases.items() if case["verdict"] not in passing}, done.returncode == 0


def with_asv(repository: Path, threshold: float) -> tuple[set[str], bool]:
    done = python(repository, "asv", "continuous", f"--factor={1 + threshold / 100}", "HEAD~", "HEAD")
    if "BENCHMARKS NOT SIGNIFICANTLY" not in done.stdout and "SOME BENCHMARKS HAVE CHANGED" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return set(re.findall(r"^\| \+ .*time_it\('(\w+)'\)", done.stdout, re.MULTILINE)), done.returncode == 0


def with_pytest_benchmark(repository: Path, threshold: float) -> tuple[set[str], bool]:
    run(repository, "git", "checkout", "HEAD~")
    python(repository, "pytest", "--benchmark-autosave")
    run(repository, "git", "checkout", "main")
    limit = f"--benchmark-compare-fail=median:{math.ceil(threshold)}%"  # it takes only whole numbers
    done = python(repository, "pytest", "--benchmark-compare", limit)
    return set(re.findall(r"test_it\[(\w+)\].* - Field 'median'", done.stdout + done.stderr)), done.returncode == 0


TOOLS = {"knnbench": with_knnbench, "asv": with_asv, "pytest-benchmark": with_pytest_benchmark}


def read_log(log: Path) -> dict[tuple[Any, ...], list[dict[str, Any]]]:
    trials: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for trial in map(json.loads, log.read_text().splitlines() if log.exists() else ()):
        trials[tuple(trial[name] for name in CONDITION)].append(trial)
    return trials


def run_trials(repository: Path, options: argparse.Namespace) -> None:
    if not (repository / ".git").exists():
        create(repository)
    if options.tool == "asv" and not (repository / ".asv").exists():
        run(repository, sys.executable, str(Path(__file__).resolve().with_name("asv_machine.py")))
        python(repository, "asv", "run", "--quick", "HEAD^!")  # builds asv's environment, untimed
    condition = {name: getattr(options, name) for name in CONDITION}
    before, deadline = len(read_log(options.log)[tuple(condition.values())]), time.monotonic() + options.seconds
    for number in takewhile(lambda _: time.monotonic() < deadline, range(before, before + options.trials)):
        # A step of 3 reaches different kinds even in a few trials.
        slowed = {FUNCTIONS[3 * number % len(FUNCTIONS)]} if options.percent else set()
        commit(repository, {})
        commit(repository, dict.fromkeys(slowed, options.percent))
        with neighbour(on_and_off(0.2, 2) if options.busy else None):
            before_trial = load.read()
            flagged, passed = TOOLS[options.tool](repository, options.threshold)
        after = load.read()
        trial = condition | {"slowed": sorted(slowed), "flagged": sorted(flagged), "passed": passed}
        trial["seconds"] = round(after.clock - before_trial.clock, 1)
        trial["other_cores"] = round(load.used_by_others(before_trial, after), 2)  # not counting our own neighbour
        with options.log.open("a") as log:
            for stream in (log, sys.stderr):
                print(json.dumps(trial), file=stream)


def print_table(log: Path) -> None:
    header = *CONDITION, "trials", "found", "false alarms", "exit 0", "median seconds", "other work, cores"
    rows = [
        (
            *condition,
            len(trials),
            sum(any(name in trial["flagged"] for name in trial["slowed"]) for trial in trials),
            sum(any(name not in trial["slowed"] for name in trial["flagged"]) for trial in trials),
            sum(trial["passed"] for trial in trials),
            f"{median(trial['seconds'] for trial in trials):.1f}",
            f"{median(trial['other_cores'] for trial in trials):.2f}",
        )
        for condition, trials in sorted(read_log(log).items())
    ]
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--tool", choices=TOOLS, default="knnbench")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no trial later than this")
    parser.add_argument("--percent", type=int, default=0, help="the planted slowdown")
    parser.add_argument("--threshold", type=float, default=1.5)
    parser.add_argument("--busy", action="store_true", help="beside a process that takes a core on and off")
    parser.add_argument("--repository", type=Path, help="keep it here, with asv's environment")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run_trials(options.repository or Path(folder), options)
    print_table(options.log)


if __name__ == "__main__":
    main()
