from knnbench.measure.sweep import Sweep
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.store.run import Result, Run


def test_when_time_runs_short_the_slowest_cases_give_up_their_rounds():
    plan = make_plan(Options("no_loop", op="pairwise", metric="cosine", dims="1,2,3,4", budget=1000))
    results = list(map(Result.pending, plan.cases))
    sweep = Sweep(plan, Run(results, {}, ""), print)
    sweep.expected = {id(result): 0.1 for result in results}
    sweep.spent = dict(zip(sweep.expected, [400, 100, 300, 50], strict=True))
    # Three rounds are left: the two quickest need 450 s for all of them, and the next fits once.
    assert [result.case.dims for result in sweep._affordable(results, 2)] == [2, 3, 4]
