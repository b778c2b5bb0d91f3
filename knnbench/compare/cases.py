"""The cases that `compare` times."""

from dataclasses import replace

from knnbench.data.synthetic import HARD
from knnbench.errors import InputError
from knnbench.kernels.table import Kernel
from knnbench.kernels.threads import thread_count
from knnbench.kernels.user.signatures import Form
from knnbench.measure.check import HARD_SHAPE
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.resolve import Surveyor, resolved
from knnbench.plan.case import Case
from knnbench.plan.options import Options, counts
from knnbench.plan.planner import Plan, make_plan
from knnbench.plan.presets import LADDER, Preset, Workload

BUDGET = 120.0
_WIDE = 131
# Calls of a few milliseconds make the best evidence, so the default shape suits the kernel.
_SHAPE = Workload(64, 1000, 64)
_OWN_SHAPES = {"two_loop": (8, 200), **dict.fromkeys(("no_loop", "numba", "simd", "auto"), (400, 4000))}


def thread_option(options: Options) -> int:
    threads, *others = counts(options.threads, "--threads") or [thread_count()]
    if others:
        raise InputError("revisions are compared at one value of --threads")
    return threads


def comparison_plan(options: Options, surveyor: Surveyor, budget: float = BUDGET) -> Plan:
    options = replace(resolved(options, surveyor), budget=budget if options.budget is None else options.budget)
    plan = make_plan(options, None if options.preset else Preset([_SHAPE], LADDER, BUDGET, base=_SHAPE))
    # `run` adds an exact kernel beside an approximate one.
    kernels = {name: kernel for name, kernel in plan.kernels.items() if kernel.approximate or not options.approximate}
    cases = [case for case in plan.cases if case.kernel in kernels]
    cases = [case for case in cases if not kernels[case.kernel].lacks(case.op, case.metric, case.dtype)]
    if not cases:
        raise InputError("none of these kernels has that operation, metric and dtype")
    if not options.op and not options.approximate:
        # Searching with the user's distance matrix would only time our top-k on top of it.
        cases = [case for case in cases if case.op == "pairwise" or kernels[case.kernel].form is not Form.MATRIX]
    if not any((options.preset, options.data, options.n_test, options.n_train, options.dims, options.k)):
        cases = [case.shrunk(*_OWN_SHAPES.get(case.kernel, case.shape[:2])) for case in cases]
    require_a_possible_case(plan := replace(plan, cases=cases))
    return plan


def hard_variants(case: Case, kernel: Kernel) -> list[Case]:
    """Small inputs on which HEAD must be no worse than BASE."""
    m, n, d = HARD_SHAPE
    small = case.shrunk(m, n)
    if kernel.exact:
        return [replace(small, dims=d, data=data) for data in HARD]
    if kernel.role != "user" or kernel.approximate:
        return []
    # A function may work only at its own width. But a narrow row's distance to itself often rounds to exactly
    # zero, which would hide a negative square.
    wide = replace(small, data="duplicates", dims=max(case.dims, _WIDE))
    return list(dict.fromkeys([replace(small, data="duplicates"), wide, replace(small, data="offset")]))
