"""`compare` from start to end: prepare both sides, check them, and add pairs until every case is decided."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from statistics import median_low
from typing import Any

from knnbench.analysis import verdict
from knnbench.compare import screening
from knnbench.compare.cases import comparison_plan, thread_option
from knnbench.compare.examiner import Examiner
from knnbench.compare.interpreter import Interpreter
from knnbench.compare.layout import BINARIES, NATIVE_SOURCES, PROJECT_FILES
from knnbench.compare.outcome import Comparison, Outcome
from knnbench.compare.paired import add_pair, fewer_threads_note, free_threads
from knnbench.compare.repository import NoRepositoryError, Repository, is_bisecting
from knnbench.compare.side import Side
from knnbench.errors import InputError
from knnbench.kernels.memory import format_bytes
from knnbench.kernels.user.code import UserCode
from knnbench.measure.sweep import Progress
from knnbench.plan.options import Options
from knnbench.worker.handle import STARTING_LIMIT, CaseError

_MOST_FILES_NAMED = 4
_NO_FAULT = ("faster", "unchanged", "undecided")


@dataclass(frozen=True)
class Request:
    base: str | None  # None stands for the working tree
    head: str | None = None
    threshold: float = verdict.THRESHOLD
    build: str | None = None
    base_python: str | None = None


def compare(request: Request, options: Options, progress: Progress) -> Comparison:
    with _examiners(request, thread_option(options)) as (base, head, both):
        plan = comparison_plan(options, _EitherSide(base, head, both))
        progress("Preparing both sides", 0)
        list(both.map(Examiner.prepare, (base, head), [plan] * 2))
        comparison = Comparison(base.side.label, head.side.label, [], request.threshold, is_bisecting())
        _require_something_to_compare(base, head, comparison.bisecting)
        comparison.notes += plan.describe_data()
        comparison.versions = _differing_versions(base.side.interpreter, head.side.interpreter)
        if head.error:
            comparison.head_error = head.error
            comparison.outcomes = [Outcome(case, "failed") for case in plan.cases]
            return comparison
        comparison.outcomes = [screening.screen(case, base, head) for case in plan.cases]
        timed = comparison.having("undecided")
        # The further checks would take long on these, and their times are about to fail them anyway.
        put_off = [screening.is_far_slower(outcome.case, base, head) for outcome in timed]
        for done, outcome in enumerate(timed):
            progress("Checking", done / len(timed))
            if not put_off[done]:
                _check_further(outcome, base, head, both)
        base.close()
        head.close()
        _time_until_decided(comparison, base, head, bool(options.threads), progress)
        for outcome, was_put_off in zip(timed, put_off, strict=True):
            if was_put_off and outcome.verdict in _NO_FAULT:
                _check_further(outcome, base, head, both)
            _conclude(outcome)
        comparison.notes += _notes(request, base, head)
    return comparison


@dataclass
class _EitherSide:
    """Surveys both, as a function may be new, or gone, or broken on one of them."""

    base: Examiner
    head: Examiner
    both: ThreadPoolExecutor

    def about(self, code: UserCode, request: str, limit: float = STARTING_LIMIT) -> Any:
        asked = [self.both.submit(side.about, code, request, limit) for side in (self.base, self.head)]
        answers, reasons = [], []
        for future in asked:
            try:
                answers.append(future.result())
            except CaseError as error:
                reasons.append(error.reason)
        if not answers:
            raise CaseError("failed", reasons[0] if len(set(reasons)) == 1 else "BASE: {}; HEAD: {}".format(*reasons))
        if request == "load_candidates" and None not in answers:
            return list(dict.fromkeys(name for members in answers for name in members))
        return any(answers) if request == "is_distance_function" else answers[0]


@contextmanager
def _examiners(request: Request, threads: int) -> Iterator[tuple[Examiner, Examiner, ThreadPoolExecutor]]:
    repository: Repository | None
    try:
        repository = Repository()
    except NoRepositoryError:
        if request.base or request.build:
            raise
        repository = None
    ours = Interpreter.current()
    theirs = Interpreter.at(request.base_python) if request.base_python else ours
    revisions = request.base, request.head
    commits = [
        repository.commit(revision).hash if repository and revision is not None else None for revision in revisions
    ]
    # Windows may still hold a worker's files, and that must not cost the verdict.
    scratch = tempfile.TemporaryDirectory(prefix="knnbench-", ignore_cleanup_errors=True)
    with scratch as folder, ThreadPoolExecutor(2) as both:
        sides = []
        for name, revision, commit, interpreter in zip(
            ("base", "head"), revisions, commits, (theirs, ours), strict=True
        ):
            label = f"{revision} ({commit[:8]})" if commit else "the working tree"
            if request.base_python:
                place = "this environment" if interpreter is ours else request.base_python
                label = f"{label} in {place}" if request.base else place
            sides.append(side := Side(label, repository, commit, interpreter, Path(folder).resolve() / name))
            side.must_hold_kernels = not request.base_python
        base, head = (Examiner(side, threads, request.build) for side in sides)
        try:
            yield base, head, both
        finally:
            for examiner in (base, head):
                examiner.side.abandoned.set()  # or an interrupt would wait for the threads to finish their work
                examiner.close()


def _require_something_to_compare(base: Examiner, head: Examiner, bisecting: bool) -> None:
    if base.error:
        raise InputError(f"BASE, {base.side.label}, {base.error}")
    for name, reason in base.lacks.items():
        if name in head.lacks:
            raise InputError(f"neither revision has the kernel {name}: {head.lacks[name]}")
        if bisecting and len(base.lacks) == len({case.kernel for case in base.trials.plan.cases}):
            raise InputError(f"BASE, {base.side.label}, lacks the kernel {name}: {reason}")


def _differing_versions(base: Interpreter, head: Interpreter) -> dict[str, tuple[str | None, str | None]]:
    names = {} if base is head else base.versions | head.versions
    pairs = {name: (base.versions.get(name), head.versions.get(name)) for name in names}
    return {name: (before, after) for name, (before, after) in pairs.items() if before != after}


def _check_further(outcome: Outcome, base: Examiner, head: Examiner, both: ThreadPoolExecutor) -> None:
    screening.check_hard_inputs(outcome, base, head, both)
    if outcome.verdict in _NO_FAULT:
        screening.measure_memory(outcome, base, head, both)


def _time_until_decided(
    comparison: Comparison, base: Examiner, head: Examiner, keep_threads: bool, progress: Progress
) -> None:
    timed = comparison.having("undecided")
    deadline, pairs = time.monotonic() + base.trials.plan.budget, 0
    while undecided := comparison.having("undecided"):
        pairs += 1
        progress(f"Pair {pairs}", 1 - len(undecided) / len(timed))
        add_pair(undecided, base, head, deadline)
        is_last = time.monotonic() >= deadline
        for outcome in comparison.having("undecided"):
            if is_last or verdict.is_test_due(len(outcome.log_ratios)):
                _decide(outcome, len(timed), comparison.threshold)
        if is_last:
            break
        if not keep_threads:
            _move_to_free_cores(comparison)


def _decide(outcome: Outcome, n_cases: int, threshold: float) -> None:
    word, outcome.ratio = verdict.decide(outcome.log_ratios, n_cases, threshold)
    if word == "slower" or not outcome.may_hide_a_change:
        outcome.verdict = word


def _move_to_free_cores(comparison: Comparison) -> None:
    undecided = comparison.having("undecided")
    if any(outcome.may_hide_a_change for outcome in undecided):
        threads = undecided[0].case.threads
        if (free := free_threads(threads)) != threads:
            comparison.busy_note = fewer_threads_note(free)
            for outcome in undecided:
                outcome.start_over(free)


def _conclude(outcome: Outcome) -> None:
    if outcome.verdict == "undecided" and outcome.may_hide_a_change:
        outcome.explain("other work disturbed most of its pairs")
    if verdict.takes_more_memory(outcome.base_peaks, outcome.head_peaks):
        before, after = (format_bytes(median_low(peaks)) for peaks in (outcome.base_peaks, outcome.head_peaks))
        outcome.explain(f"peak memory rose from {before} to {after}")
        if outcome.verdict in _NO_FAULT:
            outcome.verdict = "more memory"


def _notes(request: Request, base: Examiner, head: Examiner) -> Iterator[str]:
    if built := [name for name, side in (("BASE", base.side), ("HEAD", head.side)) if side.build]:
        yield f"Built with {request.build or 'pip'}: {' and '.join(built)}."
    if borrowed := base.side.borrowed | head.side.borrowed:
        yield f"Ignored by git, and so taken from the working tree: {', '.join(borrowed)}."
    if not (base.side.repository and base.side.commit) or request.base_python:
        return
    changed = list(map(PurePath, base.side.repository.changed_files(base.side.commit, head.side.commit)))
    if not changed:
        yield "The two sides have the same files."
    elif not any(was_loaded(file, base.loaded | head.loaded) for file in changed):
        named = ", ".join(map(str, changed[:_MOST_FILES_NAMED])) + (", …" if changed[_MOST_FILES_NAMED:] else "")
        yield f"None of the files that changed was loaded as code: {named}. Is this the right --kernel?"


def was_loaded(file: PurePath, loaded: set[PurePath]) -> bool:
    """Itself, or as a submodule's folder, or perhaps as a part of compiled code."""
    is_compiled_in = file.suffix.lower() in NATIVE_SOURCES or file.name in PROJECT_FILES
    return any(own.is_relative_to(file) or (is_compiled_in and own.suffix in BINARIES) for own in loaded)
