"""Running the suite from Python. The command is a thin layer over this."""

import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from knnbench.errors import InputError
from knnbench.kernels.contract import refuse_name
from knnbench.measure import check as checking
from knnbench.measure.cores import on_free_cores
from knnbench.measure.explain import explain_plan, probe
from knnbench.measure.runner import Runner
from knnbench.oracle.status import Skip, Status
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan
from knnbench.report import text
from knnbench.report.check import CheckReport
from knnbench.report.explanation import Explanation
from knnbench.report.progress import progress_bar
from knnbench.report.results import Results
from knnbench.store.readers import read_run


def run(
    kernel: Any = None, *, out: str | Path | None = None, resume: str | Path | None = None, **options: Any
) -> Results:
    """Check, time and plot kernels. Takes the options of `knnbench run`; a kernel may be any callable.

    An interrupted run is returned as far as it got.
    """
    chosen = _options(kernel, options, "out", "resume")
    if resume is None:
        starting = Runner.new(chosen, None if out is None else Path(out).expanduser())
    elif out is not None or chosen != Options():
        raise InputError("--resume takes no other options: the run keeps those that it began with")
    else:
        starting = Runner.resumed(Path(resume).expanduser())
    with starting as runner:
        if held := runner.run.held_cores:
            print(text.held_cores(**held), file=sys.stderr)
        if runner.plan and chosen.data:
            _describe_data(runner.plan)
        try:
            return _measure_and_report(runner)
        except OSError as error:
            error.add_note(runner.folder.how_to_finish)
            raise


def check(kernel: Any = None, **options: Any) -> CheckReport:
    """Tell whether kernels are right, and name the bug if not. Takes the options of `knnbench check`."""
    plan = checking.check_plan(_options(kernel, options))
    _describe_data(plan)
    with progress_bar() as progress:
        return CheckReport(checking.check(plan, progress))


def _describe_data(plan: Plan) -> None:
    for line in plan.describe_data():
        print(text.paragraph(line), file=sys.stderr)


def _measure_and_report(runner: Runner) -> Results:
    with suppress(KeyboardInterrupt), progress_bar() as progress:
        runner.measure(progress)
    if runner.run.complete and all(result.status is Status.SKIPPED for result in runner.run.results):
        runner.folder.discard()
        first = runner.run.results[0]
        advice = "; raise --budget" if first.skip is Skip.OVER_BUDGET else ""
        raise InputError(f"nothing could be measured ({first.case}: {first.reason}){advice}")
    results = Results(runner.run, runner.folder.path)
    with suppress(KeyboardInterrupt):
        results.write(runner.folder.path)
        if runner.run.complete:
            runner.folder.finish()
    return results


def explain(kernel: Any = None, **options: Any) -> Explanation:
    """Say why each kernel takes the time it does, on one shape. Takes the options of `knnbench explain`."""
    chosen = _options(kernel, options)
    plan = explain_plan(chosen)
    _describe_data(plan)
    on_free, _ = on_free_cores(chosen, plan)
    with progress_bar() as progress:
        probes = probe(on_free, progress, cores=plan.cases[0].threads or 1)
    if all(probed.status is Status.SKIPPED for probed in probes.kernels):
        raise InputError(f"nothing could be measured ({probes.kernels[0].case}: {probes.kernels[0].reason})")
    return Explanation(probes)


def _options(kernel: Any, given: dict[str, Any], *others: str) -> Options:
    known = [field.name for field in fields(Options)]
    for name in given.keys() - known:
        refuse_name("option", name, [*known, *others])
    return Options(kernel, **given)


def load(path: str | Path, *, baseline: str | None = None) -> Results:
    """A stored run, from its folder or its run.json."""
    path = Path(path).expanduser()
    return Results(read_run(path), path if path.is_dir() else path.parent, baseline)
