"""Starting a run, or resuming one."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from knnbench.errors import InputError
from knnbench.kernels.table import Kernel
from knnbench.kernels.user.code import UserCode
from knnbench.measure.cores import on_free_cores, with_threads
from knnbench.measure.digests import code_digest, data_digest
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.probes import measure_extras, reserved_seconds, with_known_measures
from knnbench.measure.resolve import resolved
from knnbench.measure.sweep import Progress, Sweep
from knnbench.plan.options import InMemory, Options, listed
from knnbench.plan.planner import Plan, make_plan
from knnbench.store import environment
from knnbench.store.folder import Notes, RunFolder, locked, new_folder, require_usable
from knnbench.store.readers import read_run
from knnbench.store.run import HeldCores, Result, Run, describe_kernel

_MACHINE = ("cpu", "cores", "system", "python", "libraries", "variables")


class Runner:
    """A run, and the folder that it has to itself. One that lacks only its report has no plan."""

    def __init__(self, plan: Plan | None, run: Run, folder: RunFolder) -> None:
        self.plan, self.run, self.folder = plan, run, folder

    @classmethod
    @contextmanager
    def new(cls, options: Options, out: Path | None) -> Iterator["Runner"]:
        require_usable(out)
        plan = with_known_measures(make_plan(resolved(options)))
        require_a_possible_case(plan)
        plan, held = on_free_cores(options, plan)
        notes = Notes(_as_text(options), str(Path.cwd()), code_digest(plan), data_digest(plan), held)
        run = _blank_run(plan, options.preset, held)
        with new_folder(out) as path:
            folder = RunFolder(path)
            folder.begin(notes)
            yield cls(plan, run, folder)

    @classmethod
    @contextmanager
    def resumed(cls, path: Path) -> Iterator["Runner"]:
        folder = RunFolder(path)
        if not folder.unfinished:
            raise InputError(f"{path} holds no unfinished run")
        with locked(path):
            run = read_run(path) if folder.run_file.exists() else None
            if run and run.complete:
                yield cls(None, run, folder)
            else:
                yield cls(*_restored(folder.read_notes(), run), folder)

    def measure(self, progress: Progress) -> None:
        """Saves as it goes, and whatever is done when it is interrupted."""
        if self.plan is None:
            return

        def step(stage: str, share: float) -> None:
            self.folder.save_if_due(self.run)
            progress(stage, share)

        try:
            step("Starting", 0)
            Sweep(self.plan, self.run, step, reserved_seconds(self.plan)).measure()
            measure_extras(self.plan, self.run, step)
            self.run.complete = True
        finally:
            self.folder.save(self.run)


def _blank_run(plan: Plan, preset: str | None, held: HeldCores | None) -> Run:
    kernels = {name: describe_kernel(kernel, _source(kernel)) for name, kernel in plan.kernels.items()}
    started = datetime.now(UTC).isoformat(timespec="seconds")
    results = list(map(Result.pending, plan.cases))
    codes = [kernel.source for kernel in plan.kernels.values() if isinstance(kernel.source, UserCode)]
    files = [Path(code.location).expanduser().resolve() for code in codes if code.is_file]
    machine, measures = environment.describe(files), list(plan.extras)
    return Run(results, machine, started, kernels, preset, plan.baseline, held_cores=held, measures=measures)


def _restored(notes: Notes, saved: Run | None) -> tuple[Plan, Run]:
    """`saved` is None if the run ended before its first save."""
    if notes.options is None:
        raise InputError("this run used a function or data from a Python session, which cannot be found again")
    options = Options(**notes.options)
    try:
        plan = with_known_measures(make_plan(resolved(options)))
    except ValueError as error:
        raise InputError(f"cannot resume: {error} (the run was started in {notes.cwd})") from None
    if notes.held_cores:
        plan = with_threads(plan, notes.held_cores["threads"])
    now = _blank_run(plan, options.preset, notes.held_cores)
    run = saved or now
    changed = [name for name in _MACHINE if now.environment[name] != run.environment.get(name)]
    if notes.code != code_digest(plan):
        changed.append("code")
    if notes.data != data_digest(plan):
        changed.append("data")
    if not changed and (
        plan.cases != [result.case for result in run.results] or list(plan.kernels) != list(run.kernels)
    ):
        changed = ["cases or threads"]
    if changed:
        raise InputError(f"cannot resume: the {' and '.join(changed)} changed since the run began")
    run.environment.setdefault("blas", [])
    return plan, run


def _source(kernel: Kernel) -> str:
    """Only this process can read a notebook's function. Workers read the rest."""
    if isinstance(kernel.source, UserCode) and not kernel.source.location:
        with suppress(OSError, TypeError):
            return inspect.getsource(kernel.code.function)
    return ""


def _as_text(options: Options) -> dict[str, Any] | None:
    if isinstance(options.kernel, Mapping) or isinstance(options.param, Mapping):
        return None
    if not all(isinstance(given, str | Path) for given in listed([options.kernel, options.baseline])):
        return None
    if any(isinstance(source, InMemory) for source in [*listed(options.data), options.queries]):
        return None

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        return (
            str(value) if isinstance(value, Path) else [getattr(item, "__name__", str(item)) for item in listed(value)]
        )

    return {name: plain(value) for name, value in vars(options).items()} | {"param": options.param}
