"""The cases that `compare` times."""

from dataclasses import replace

from knnbench.data.synthetic import HARD
from knnbench.errors import InputError
from knnbench.kernels.table import Kernel
from knnbench.measure.check import HARD_SHAPE
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan, make_plan
from knnbench.plan.presets import LADDER, Preset, Workload

BUDGET = 120.0
_WIDE = 131
# Calls of a few milliseconds make the best evidence, so the default shape suits the kernel.
_SHAPE = Workload(64, 1000, 64)
_OWN_SHAPES = {"two_loop": (8, 200), **dict.fromkeys(("no_loop", "numba", "simd", "auto"), (400, 4000))}


def comparison_plan(options: Options, budget: float = BUDGET) -> Plan:
    options = replace(options, budget=budget if options.budget is None else options.budget)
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


def hard_variants(case: Case, kernel: Kernel) -> list[Case]:
    """Small inputs on which HEAD must be no worse than BASE."""
    m, n, d = HARD_SHAPE
    small = case.shrunk(m, n)
    if kernel.exact:
        return [replace(small, dims=d, data=data) for data in HARD]
    if kernel.role != "user":
        return []
    # A function may work only at its own width. But a narrow row's distance to itself often rounds to exactly
    # zero, which would hide a negative square.
    wide = replace(small, data="duplicates", dims=max(case.dims, _WIDE))
    return list(dict.fromkeys([replace(small, data="duplicates"), wide, replace(small, data="offset")]))
