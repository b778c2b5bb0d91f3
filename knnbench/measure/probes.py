"""What `--measure` adds to the times. A measure is one hook in `MEASURES`, and one field of the stored run."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from knnbench.kernels.table import find
from knnbench.kernels.threads import thread_count
from knnbench.measure import memory
from knnbench.measure.explain import explain_run
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.plan.options import names
from knnbench.plan.planner import Plan
from knnbench.store.run import FirstCall, Product, Result, Run
from knnbench.worker.handle import CaseError, Worker

_PRODUCT_SHAPE = (1500, 3000, 1000)
_PRODUCT_EFFORT, _PRODUCT_PATIENCE = 0.4, 3.0  # seconds of clean blocks, and of disturbed ones


class Measure(NamedTuple):
    # Fills its field of the run, after all timing. A resumed run calls it again, so it skips what is there.
    hook: Callable[[Trials, Run, Progress], None]
    budget_share: float = 0.0  # what the sweep leaves for it


def with_known_measures(plan: Plan) -> Plan:
    chosen = names(plan.extras, "--measure", (*MEASURES, "none"))
    return replace(plan, extras=tuple(name for name in chosen if name in MEASURES))


def reserved_seconds(plan: Plan) -> float:
    return plan.budget * sum(MEASURES[name].budget_share for name in plan.extras)


def measure_extras(plan: Plan, run: Run, progress: Progress) -> None:
    trials = Trials(plan)
    for name, measure in MEASURES.items():
        if name in plan.extras:
            measure.hook(trials, run, progress)


def _measure_products(trials: Trials, run: Run, progress: Progress) -> None:
    progress("Timing a bare matrix product", 0)
    kinds = dict.fromkeys((result.case.dtype, result.case.threads) for result in run.results if result.timed)
    with suppress(CaseError):
        run.products = run.products or [_product_speed(*kind) for kind in kinds]


def _product_speed(dtype: str, threads: int | None) -> Product:
    with Worker(find("no_loop"), threads) as worker:
        found = worker.ask("probe", "product", _PRODUCT_SHAPE, dtype, _PRODUCT_EFFORT, _PRODUCT_PATIENCE)
    return Product(dtype=dtype, threads=threads or thread_count(), gflops=found["gflops"], disturbed=found["disturbed"])


def _measure_first_calls(trials: Trials, run: Run, progress: Progress) -> None:
    if run.first_calls:
        return
    timed = [result for result in run.results if result.timed]
    # One problem for each kernel and operation: its median by size, which takes the usual path.
    found: list[FirstCall] = []
    pairs = list(dict.fromkeys((result.case.kernel, result.case.op) for result in timed))
    for done, (kernel, op) in enumerate(pairs):
        progress("Timing first calls", done / len(pairs))
        own = [result for result in timed if (result.case.kernel, result.case.op) == (kernel, op)]
        own = [result for result in own if result.case.dtype == own[0].case.dtype]
        own.sort(key=lambda result: result.case.n_test * result.case.n_train * result.case.dims)
        result = own[len(own) // 2]
        with tempfile.TemporaryDirectory() as cache, suppress(CaseError):
            cold, cached = (_first_call(trials, result, cache) for _ in range(2))
            found.append({"kernel": kernel, "op": op, "dtype": result.case.dtype, "cold": cold, "cached": cached})
    run.first_calls = found


def _first_call(trials: Trials, result: Result, cache: str) -> float:
    """What the import and the first call take beyond a later call."""
    case = result.case
    with Worker(trials.plan.kernels[case.kernel], case.threads, {"NUMBA_CACHE_DIR": cache}) as worker:
        with worker.holding(case, trials.inputs(case)):
            first, later = worker.ask("time_block", 1), worker.ask("time_block", 1)
        return worker.import_seconds + max(0.0, first - later)


MEASURES = {
    "explain": Measure(explain_run),
    "product": Measure(_measure_products),
    "compile": Measure(_measure_first_calls),
    "memory": Measure(memory.measure_peaks, memory.BUDGET_SHARE),
}
