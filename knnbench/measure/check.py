"""Holding kernels to the oracle on ordinary and hard inputs, with no timing."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from knnbench.data.synthetic import ORDINARY, RECIPES
from knnbench.errors import InputError
from knnbench.kernels.contract import DTYPES, OPS
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.table import KERNELS, Kernel
from knnbench.kernels.user.signatures import Form
from knnbench.measure.prediction import Predictor
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.resolve import resolved
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.measure.workers import fresh_workers
from knnbench.oracle.judge import Judgement, worst
from knnbench.oracle.status import Status
from knnbench.plan.case import TIMED_OPS, Case
from knnbench.plan.options import Options, listed, names, seconds
from knnbench.plan.planner import Plan, choose_kernels, default_metrics, make_plan
from knnbench.store.run import Result
from knnbench.worker.handle import CaseError, Worker

# No size is a multiple of a tile, a vector or a block. The last two shapes are longer than the usual chunks.
_GAUSSIAN_SHAPES = ((1, 1, 1), (2, 67, 5), (13, 35, 131), (4111, 9, 11), (2, 4111, 11))
HARD_SHAPE = (29, 203, 19)
# Large enough that `auto` keeps a tree of several levels, and codes.
_INDEXED_SHAPES = ((7, 4111, 5), (7, 2011, 33))
# The exact kernels take other paths on larger inputs. Between them, these reach every one.
_PATH_INPUTS = (
    *((data, (61, 607, 67)) for data in RECIPES),  # the expansion, the 16-bit screen, masses of ties
    ("twins", (29, 449, 803)),  # rows that are summed in slabs
    ("gaussian", (5, 40009, 23)),  # training rows that the threads share out
    ("tight_clusters", (2003, 9001, 13)),  # a search of its own for each cluster
    ("gaussian", (401, 12007, 131)),  # the 8-bit screen
)
_LONGEST_CALL = 300.0


class Findings(NamedTuple):
    plan: Plan
    results: list[Result]
    named_bugs: dict[Case, str]  # of the wrong results that a known mistake explains


def check_plan(options: Options) -> Plan:
    options = resolved(options)
    kernels = choose_kernels(listed(options.kernel), KERNELS)
    if any((options.data, options.queries, options.n_test, options.n_train, options.dims, options.k)):
        # Its kernels already know whether they are approximate, and no exact one is to join them.
        plan = make_plan(replace(options, kernel=list(kernels.values()), approximate=False))
        return replace(
            plan, cases=[case for case in plan.cases if options.op or _is_worth_checking(case, plan.kernels)]
        )
    inputs = [("gaussian", shape) for shape in _GAUSSIAN_SHAPES]
    inputs += [(data, HARD_SHAPE) for data in (ORDINARY if options.approximate else RECIPES)]
    ops, dtypes = names(options.op, "--op", TIMED_OPS) or OPS, names(options.dtype, "--dtype", DTYPES) or DTYPES
    metrics = names(options.metric, "--metric", METRICS) or default_metrics(kernels)
    cases = [
        Case(op, metric, name, dtype, m, n, d, None if op == "pairwise" else min(7, n), None, data, kernel.params)
        for (data, (m, n, d)), dtype, op, metric, (name, kernel) in product(
            inputs, dtypes, ops, metrics, kernels.items()
        )
    ]
    cases = [case for case in cases if options.op or _is_worth_checking(case, kernels)]
    exact = [name for name, kernel in kernels.items() if kernel.exact]
    cases += [
        Case(op, metric, name, dtype, *shape, None if op == "pairwise" else 7, None, data)
        for (data, shape), dtype, op, metric, name in product(_PATH_INPUTS, dtypes, ops, metrics, exact)
    ]
    if not options.op or "query" in ops:
        indexed = [name for name, kernel in kernels.items() if kernel.key in ("auto", "tree")]
        cases += [
            Case("query", metric, name, dtype, *shape, 7, None, data)
            for data, shape, dtype, metric, name in product(RECIPES, _INDEXED_SHAPES, dtypes, metrics, indexed)
        ]
    return Plan(cases, kernels, timeout=seconds(options.timeout, "--timeout"))


def _is_worth_checking(case: Case, kernels: dict[str, Kernel]) -> bool:
    """Only the operation that the user's code does itself: a search over their distances would check our top-k."""
    if (kernel := kernels[case.kernel]).role != "user":
        return True
    if kernel.form is Form.MATRIX and not kernel.approximate:
        return case.op == "pairwise"
    return case.op != "pairwise"


def check(plan: Plan, progress: Progress) -> Findings:
    require_a_possible_case(plan)
    results, trials = list(map(Result.pending, plan.cases)), Trials(plan)
    named_bugs = {}
    with fresh_workers(plan, results) as workers:
        for done, result in enumerate(results):
            progress("Checking", done / len(results))
            case = result.case
            worker = workers[case.kernel, case.threads]
            try:
                result.record(_judged(trials, worker, case))
            except CaseError as error:
                result.status, result.reason = error.status, error.reason
            if result.status is Status.WRONG and (bug := trials.named_bug(worker, case)):
                named_bugs[case] = result.reason = bug
    if all(result.status is Status.SKIPPED for result in results):
        raise InputError(f"nothing could be checked: {results[0].reason}")
    return Findings(plan, results, named_bugs)


def _judged(trials: Trials, worker: Worker, case: Case) -> Judgement:
    trials.require_possible(case)
    Predictor(trials).require_within(worker, case, _LONGEST_CALL)
    with trials.holding(worker, case):
        judgement, took, _ = trials.check(worker, case, case.slowest_plausible_seconds)
        if worker.kernel.role == "user" and not judgement.status.is_failure:
            return worst(judgement, trials.check_again(worker, case, took))
        return judgement
