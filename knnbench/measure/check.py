"""Holding kernels to the oracle on ordinary and hard inputs, with no timing."""

from dataclasses import replace
from itertools import product

from knnbench.data.synthetic import HARD, RECIPES
from knnbench.kernels.contract import DTYPES, OPS
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.table import KERNELS
from knnbench.measure.preflight import require_a_possible_case, require_importable
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.measure.workers import fresh_workers
from knnbench.oracle.judge import worst
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.options import Options, listed, names, seconds
from knnbench.plan.planner import Plan, choose_kernels, default_metrics, make_plan
from knnbench.store.run import Result
from knnbench.worker.handle import CaseError

# None is a whole number of tiles, vectors or blocks. The last two cross the seams of the usual chunk sizes.
_GAUSSIAN_SHAPES = ((1, 1, 1), (2, 67, 5), (13, 35, 131), (4111, 2, 3), (2, 4111, 3))
HARD_SHAPE = (29, 203, 19)
_LONGEST_CALL = 300.0


def check_plan(options: Options) -> Plan:
    kernels = choose_kernels(listed(options.kernel), KERNELS)
    require_importable(kernels)
    if any((options.data, options.queries, options.n_test, options.n_train, options.dims, options.k)):
        return make_plan(replace(options, kernel=options.kernel or list(kernels)))
    inputs = [("gaussian", shape) for shape in _GAUSSIAN_SHAPES] + [(data, HARD_SHAPE) for data in RECIPES]
    ops, dtypes = names(options.op, "--op", OPS) or OPS, names(options.dtype, "--dtype", DTYPES) or DTYPES
    metrics = names(options.metric, "--metric", METRICS) or default_metrics(kernels)
    cases = [
        Case(op, metric, kernel, dtype, m, n, d, min(7, n) if op == "search" else None, data=data)
        for (data, (m, n, d)), dtype, op, metric, kernel in product(inputs, dtypes, ops, metrics, kernels)
    ]
    return Plan(cases, kernels, timeout=seconds(options.timeout, "--timeout"))


def check(plan: Plan, progress: Progress) -> list[Result]:
    require_a_possible_case(plan)
    results, trials = list(map(Result.pending, plan.cases)), Trials(plan)
    with fresh_workers(plan, results) as workers:
        for done, result in enumerate(results):
            progress("Checking", done / len(results))
            case = result.case
            worker = workers[case.kernel, case.threads]
            try:
                trials.require_possible(case)
                trials.require_within(worker, case, _LONGEST_CALL)
                with worker.holding(case, trials.inputs(case)):
                    judgement, took, _ = trials.check(worker, case, case.slowest_plausible_seconds)
                    if plan.kernels[case.kernel].role == "user" and not judgement.status.is_failure:
                        judgement = worst(judgement, trials.check_again(worker, case, took))
                    result.record(judgement)
            except CaseError as error:
                result.status, result.reason = error.status, error.reason
    return results


def breaks_a_promise(result: Result, plan: Plan) -> bool:
    """Exact kernels must be exact everywhere. The rest need only be right on ordinary inputs."""
    if plan.kernels[result.case.kernel].exact:
        return result.is_failure or result.status is Status.INEXACT
    return result.is_failure and result.case.data not in HARD
