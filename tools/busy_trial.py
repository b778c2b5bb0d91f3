"""The default run on a quiet machine and beside other work: python tools/busy_trial.py FOLDER [CONDITION ...]

Each condition's run goes into FOLDER, and the figures are printed once all are there.
"""

import argparse
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

from neighbour import ALWAYS, neighbour, on_and_off

from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import mean_speedups
from knnbench.store.readers import read_run

# The neighbour's program, and the run's options.
CONDITIONS = {
    "quiet": (None, []),
    "on_and_off": (on_and_off(0.1, 1.5, seed=0), []),
    "quiet_again": (None, []),  # what the machine varies by on its own
    "one_thread": (None, ["--threads", "1"]),
    "always": (ALWAYS, []),
}
CLEAR_ORDER = 1.25  # two kernels whose times differ by this factor have an order to get right


def measure(folder, condition):
    program, options = CONDITIONS[condition]
    with neighbour(program):
        started = time.monotonic()
        command = [sys.executable, "-m", "knnbench", "run", "--out", folder / condition, *options]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    print(f"== {condition}: {time.monotonic() - started:.0f} s, {len(printed.splitlines())} lines\n{printed}")


def times(summary):
    return {row.case: row.seconds.value for row in summary.ranked}


def order(summary, op):
    means = mean_speedups(summary, op).speedups
    return " > ".join(sorted(means, key=means.get, reverse=True))


def report(runs):
    for name, summary in runs.items():
        marked = sum(row.result.disturbed for row in summary.timed)
        print(f"{name}: {marked} of {len(summary.timed)} times marked; held cores: {summary.run.held_cores}")
    for busy, quiet in (("quiet_again", "quiet"), ("on_and_off", "quiet"), ("always", "one_thread")):
        got, true = times(runs[busy]), times(runs[quiet])
        shared = [case for case in got if case in true]
        errors = [max(got[case] / true[case], true[case] / got[case]) for case in shared]
        print(
            f"{busy} against {quiet}: {sum(error <= 1.15 for error in errors)} of {len(errors)} unmarked times "
            f"within 15%, {sum(error > 1.5 for error in errors)} beyond 1.5×, the worst {max(errors):.2f}×"
        )
        pairs = [
            (got[a] > got[b]) == (true[a] > true[b])
            for a, b in combinations(shared, 2)
            if a.problem == b.problem and max(true[a] / true[b], true[b] / true[a]) > CLEAR_ORDER
        ]
        print(f"  {sum(pairs)} of {len(pairs)} clearly ordered pairs of kernels keep their order")
        for op in ("pairwise", "search"):
            print(*(f"  {op}, {name}: {order(runs[name], op)}" for name in (quiet, busy)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("conditions", nargs="*", help=f"of {', '.join(CONDITIONS)}; by default those not yet run")
    arguments = parser.parse_args()
    folder = arguments.folder
    for condition in arguments.conditions or [name for name in CONDITIONS if not (folder / name).exists()]:
        measure(folder, condition)
    if all((folder / name).exists() for name in CONDITIONS):
        report({name: Summary(read_run(folder / name)) for name in CONDITIONS})


if __name__ == "__main__":
    main()
