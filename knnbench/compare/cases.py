"""The cases that `compare` times."""

from dataclasses import replace

from knnbench.data.synthetic import HARD
from knnbench.errors import InputError
from knnbench.measure.check import HARD_SHAPE
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan, make_plan
from knnbench.plan.presets import LADDER, Preset, Workload

BUDGET = 120.0
# Calls of a few milliseconds make the best evidence, so the default shape suits the kernel.
_SHAPE = Workload(64, 1000, 64)
_OWN_SHAPES = {"two_loop": (8, 200), **dict.fromkeys(("no_loop", "numba", "simd", "auto"), (400, 4000))}


def comparison_plan(options: Options) -> Plan:
    options = replace(options, budget=BUDGET if options.budget is None else options.budget)
    plan = make_plan(options, None if options.preset else Preset([_SHAPE], LADDER, BUDGET, base=_SHAPE))
    if len({case.threads for case in plan.cases}) > 1:
        raise InputError("compare takes one value for --threads")
    cases = [case for case in plan.cases if not plan.kernels[case.kernel].lacks(case.op, case.metric, case.dtype)]
    if not cases:
        raise InputError("none of these kernels has that operation, metric and dtype")
    if not options.op:
        # Searching with the user's function would only time our top-k on top of it.
        cases = [case for case in cases if case.op == "pairwise" or plan.kernels[case.kernel].role != "user"]
    if not any((options.preset, options.data, options.n_test, options.n_train, options.dims, options.k)):
        cases = [case.shrunk(*_OWN_SHAPES.get(case.kernel, case.shape[:2])) for case in cases]
    return replace(plan, cases=cases)


def hard_variants(case: Case) -> list[Case]:
    """Small inputs on which an exact kernel must also stay exact."""
    m, n, d = HARD_SHAPE
    return [replace(case.shrunk(m, n), dims=d, data=data) for data in HARD]
