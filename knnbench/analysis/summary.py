"""A run as rows with times and speedups, and the sweeps that they form."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from knnbench.analysis import intervals
from knnbench.analysis.intervals import UNKNOWN, Estimate
from knnbench.errors import InputError
from knnbench.plan.case import Case
from knnbench.store.run import Result, Run

SIZE_AXES = ("n_test", "n_train", "dims")
AXES = (*SIZE_AXES, "k", "threads")

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def largest(problems: Iterable[Case], most: int | None) -> list[Case]:
    """In their own order."""
    every = list(problems)
    kept = set(sorted(every, key=lambda case: -math.prod(case.shape))[:most])
    return [case for case in every if case in kept]


def kind_of(case: Case) -> Case:
    """What the problems of one sweep share: the case without its kernel, its sizes and k."""
    return replace(case.problem.unsized, k=None)


@dataclass(frozen=True)
class Row:
    result: Result
    seconds: Estimate
    speedup: Estimate

    @property
    def case(self) -> Case:
        return self.result.case

    @property
    def reliable(self) -> bool:
        return self.result.reliable

    @property
    def gflops(self) -> float:
        return self.case.gflops(self.seconds.value)

    def over(self, other: "Row") -> Estimate:
        """How many times longer this takes."""
        return intervals.ratio(self.result.round_seconds, other.result.round_seconds)


def reliable(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.reliable]


@dataclass(frozen=True)
class Series:
    """Problems that differ along one axis only."""

    axis: str
    fixed: Case  # with 0 on the axis
    by_kernel: dict[str, list[Row]]  # timed rows, disturbed ones too, by growing size

    def sizes(self, rows: Iterable[Row]) -> list[int]:
        return [getattr(row.case, self.axis) for row in rows]

    @property
    def ranked(self) -> dict[str, list[Row]]:
        return {kernel: [row for row in rows if row.result.ranked] for kernel, rows in self.by_kernel.items()}


class Summary:
    def __init__(self, run: Run, baseline: str | None = None) -> None:
        self.run = run
        self.kernels = list(dict.fromkeys([*run.kernels, *(result.case.kernel for result in run.results)]))
        if baseline is not None and baseline not in self.kernels:
            raise InputError(f"--baseline {baseline} is not among the kernels measured: {', '.join(self.kernels)}")
        self.baseline = baseline or run.baseline or self._first_that_works()
        own = [result for result in run.results if result.case.kernel == self.baseline]
        bases = {result.case.problem: result for result in own if result.reliable}
        self._set_rows([self._row(result, bases.get(result.case.problem)) for result in run.results])

    def only(self, wanted: Callable[[Case], bool]) -> "Summary":
        """Some of the cases. Their speedups stay, even if the baseline's cases are not among them."""
        part = copy(self)
        part._set_rows([row for row in self.rows if wanted(row.case)])
        part.kernels = [kernel for kernel in self.kernels if any(row.case.kernel == kernel for row in part.rows)]
        return part

    def _set_rows(self, rows: list[Row]) -> None:
        self.rows = rows
        self.timed = [row for row in self.rows if row.result.timed]
        self.ranked = [row for row in self.timed if row.result.ranked]
        self.problems = grouped(self.rows, lambda row: row.case.problem)

    def _first_that_works(self) -> str:
        """The lowest rung, even where it was skipped. Only a kernel that is never right gives way."""
        results = self.run.results
        broken = {r.case.kernel for r in results if r.is_failure} - {r.case.kernel for r in results if r.timed}
        return next((kernel for kernel in self.kernels if kernel not in broken), self.kernels[0])

    @staticmethod
    def _row(result: Result, base: Result | None) -> Row:
        if not result.timed:
            return Row(result, UNKNOWN, UNKNOWN)
        speedup = intervals.ratio(base.round_seconds, result.round_seconds) if base else UNKNOWN
        return Row(result, intervals.seconds(result.round_seconds), speedup)

    def series(self, axis: str) -> list[Series]:
        """For each kind of problem, the longest sweep along `axis`; of several, that with the largest other sizes."""
        timed = [row for row in self.timed if getattr(row.case, axis)]
        sweeps = grouped(timed, lambda row: replace(row.case.problem, **{axis: 0}))  # type: ignore[arg-type]
        points = {fixed: len({getattr(row.case, axis) for row in rows}) for fixed, rows in sweeps.items()}
        chosen = []
        for candidates in grouped((fixed for fixed in sweeps if points[fixed] > 1), kind_of).values():
            fixed = max(candidates, key=lambda case: (points[case], math.prod(size or 1 for size in case.shape)))
            rows = grouped(sorted(sweeps[fixed], key=lambda row: getattr(row.case, axis)), lambda row: row.case.kernel)
            chosen.append(Series(axis, fixed, {kernel: rows[kernel] for kernel in self.kernels if kernel in rows}))
        return chosen

    def records(self) -> list[dict[str, Any]]:
        """The rows of results.csv."""
        return [
            {
                **asdict(row.case),
                "kernel": row.case.label,
                "status": row.result.status.value,
                "disturbed": row.result.disturbed,
                **dict(zip(("seconds", "seconds_low", "seconds_high"), row.seconds, strict=True)),
                **dict(zip(("speedup", "speedup_low", "speedup_high"), row.speedup, strict=True)),
                "baseline": self.baseline,
                "max_error": row.result.max_error,
                "recall": row.result.recall,
                "accuracy": row.result.accuracy,
                "gflops": row.gflops,
                "peak_bytes": row.result.peak_bytes,
                "build_seconds": row.result.build_seconds,
                "processes": len(row.result.samples),
                "reason": row.result.reason,
            }
            for row in self.rows
        ]
