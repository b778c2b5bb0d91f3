"""How often do `knnbench compare`, `asv continuous` and pytest-benchmark find a planted slowdown, or invent one?

It builds a small repository with eight distance functions of mixed kinds. In each trial one of them, a
different one each time, also works out 5% or 10% more test rows and throws them away.

    python tools/regression_trials.py --trials 20 --other-trials 4
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

M, N, D = 200, 1000, 64
FUNCTIONS = ["one_loop", "by_dimension", "broadcast", "chunked", "product", "cdist", "jitted", "jitted_parallel"]
CONDITIONS = {"quiet": 0, "busy": 0, "+10%": 10, "+5%": 5}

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
NEIGHBOUR = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.2, 2)
    while time.monotonic() < until:
        pass
    time.sleep(random.uniform(0.2, 2))
"""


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
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_text(content)
    run(repository, "git", "init", "--initial-branch=main")
    commit(repository, {})


# Each tool returns the functions that it calls slower, and whether it exits 0.
def with_knnbench(repository: Path) -> tuple[set[str], bool]:
    kernels = ",".join(f"dist.py:{name}" for name in FUNCTIONS)
    sizes = f"--n-test={M}", f"--n-train={N}", f"--dims={D}"
    done = python(repository, "knnbench", "compare", "HEAD~", "HEAD", "--markdown", "--kernel", kernels, *sizes)
    if done.returncode not in (0, 1, 125):
        sys.exit(done.stderr)
    return set(re.findall(r"dist\.py:(\w+) .*\| slower \|", done.stdout)), done.returncode == 0


def with_asv(repository: Path) -> tuple[set[str], bool]:
    done = python(repository, "asv", "continuous", "--factor=1.05", "HEAD~", "HEAD")
    if "BENCHMARKS NOT SIGNIFICANTLY" not in done.stdout and "SOME BENCHMARKS HAVE CHANGED" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return set(re.findall(r"^\| \+ .*time_it\('(\w+)'\)", done.stdout, re.MULTILINE)), done.returncode == 0


def with_pytest_benchmark(repository: Path) -> tuple[set[str], bool]:
    run(repository, "git", "checkout", "HEAD~")
    python(repository, "pytest", "--benchmark-autosave")
    run(repository, "git", "checkout", "main")
    done = python(repository, "pytest", "--benchmark-compare", "--benchmark-compare-fail=median:5%")
    return set(re.findall(r"test_it\[(\w+)\].* - Field 'median'", done.stdout + done.stderr)), done.returncode == 0


@contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) if busy else None
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20, help="of knnbench, for each condition")
    parser.add_argument("--other-trials", type=int, default=4, help="of the other two tools")
    parser.add_argument("--conditions", nargs="+", default=list(CONDITIONS), choices=CONDITIONS)
    options = parser.parse_args()
    tools = [
        ("knnbench compare", with_knnbench, options.trials),
        ("asv continuous", with_asv, options.other_trials),
        ("pytest-benchmark", with_pytest_benchmark, options.other_trials),
    ]
    with tempfile.TemporaryDirectory() as folder:
        create(repository := Path(folder))
        if options.other_trials:
            run(repository, sys.executable, str(Path(__file__).resolve().with_name("asv_machine.py")))
            python(repository, "asv", "run", "--quick", "HEAD^!")  # builds asv's environment, untimed
        print(
            "| Tool | Condition | Trials | Found | False alarms | Exit 0 | Median seconds |",
            "| --- " * 7 + "|",
            sep="\n",
        )
        for tool, attempt, trials in (tool for tool in tools if tool[2]):
            for condition in options.conditions:
                found, false_alarms, passed, seconds = 0, 0, 0, []
                for trial in range(trials):
                    # A step of 3 reaches different kinds even in a few trials.
                    slowed = {FUNCTIONS[3 * trial % len(FUNCTIONS)]} if CONDITIONS[condition] else set()
                    commit(repository, {})
                    commit(repository, dict.fromkeys(slowed, CONDITIONS[condition]))
                    with neighbour(condition == "busy"):
                        started = time.monotonic()
                        flagged, fine = attempt(repository)
                        seconds.append(time.monotonic() - started)
                    print(
                        tool,
                        condition,
                        slowed or "",
                        "->",
                        flagged or "",
                        fine,
                        f"{seconds[-1]:.0f} s",
                        file=sys.stderr,
                    )
                    found, false_alarms, passed = (
                        found + bool(flagged & slowed),
                        false_alarms + bool(flagged - slowed),
                        passed + fine,
                    )
                cells = (
                    tool,
                    condition,
                    trials,
                    found if CONDITIONS[condition] else "",
                    false_alarms,
                    passed,
                    f"{median(seconds):.0f}",
                )
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
