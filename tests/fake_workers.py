"""Workers that run nothing: their times are made up, on a clock of their own."""

from contextlib import contextmanager

from knnbench.measure.sweep import Sweep
from knnbench.oracle.distances import distances
from knnbench.oracle.judge import excerpt
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.store.run import Result, Run, describe_kernel
from knnbench.worker import stopwatch

STALL = 0.016  # what a thread that loses its core costs a block


class Machine:
    """`cost(case)` is the true seconds per call, and `is_busy(now, case)` whether other work disturbs it then."""

    def __init__(self, cost, is_busy=lambda now, case: False):
        self.cost, self.is_busy, self.now = cost, is_busy, 0.0
        self.timed = []  # the cases, in the order in which they got samples

    @contextmanager
    def start_workers(self, plan, results, variables):
        self.now += 0.1
        yield {(r.case.kernel, r.case.threads): FakeWorker(self, plan.kernels[r.case.kernel]) for r in results}

    def run(self, kernel, **options):
        plan = make_plan(Options(kernel, op="pairwise", metric="euclidean", threads=1, **options))
        kernels = {name: describe_kernel(kernel) for name, kernel in plan.kernels.items()}
        run = Run(list(map(Result.pending, plan.cases)), {"blas": []}, "", kernels)
        Sweep(plan, run, lambda *_: None, start_workers=self.start_workers, clock=lambda: self.now).measure()
        return run.results


class FakeWorker:
    source_code = ""

    def __init__(self, machine, kernel):
        self.machine, self.kernel, self.warmed = machine, kernel, set()

    @contextmanager
    def holding(self, case, inputs, limit=None):
        self.case, self.inputs = case, inputs
        yield 0.0

    def ask(self, request, *arguments, limit=None):
        return getattr(self, request)(*arguments)

    def block(self, loops):
        busy = self.machine.is_busy(self.machine.now, self.case)
        seconds = loops * self.machine.cost(self.case) + (STALL if busy else 0)
        self.machine.now += seconds
        return seconds / loops, busy

    def time_block(self, loops):
        return self.block(loops)[0]

    def sample(self, effort, patience, best_pace):
        if effort > 0.001:
            self.machine.timed.append(self.case)
        return stopwatch.sample(self.block, effort, patience)._replace(pace=1.0)

    def observe(self, rows, columns, reordered):
        return self.time_block(1), excerpt(distances(*self.inputs, self.case.metric), rows, columns)

    def hardware(self):
        return [], None
