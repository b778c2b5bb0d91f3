"""Leaving alone the cores that other work holds."""

from dataclasses import replace

import psutil

from knnbench.kernels.threads import usable_cores
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan
from knnbench.store.run import HeldCores
from knnbench.worker import load

# Other work that never pauses in this many seconds is taken to go on throughout.
_LONGEST_WATCH = 4.0


def on_free_cores(options: Options, plan: Plan) -> tuple[Plan, HeldCores | None]:
    """The plan with fewer threads, if other work holds some cores throughout and the user chose no count."""
    threads = plan.cases[0].threads or 1
    if options.threads is not None or threads == 1:
        return plan, None
    held = load.held_cores(min(_LONGEST_WATCH, plan.budget / 5))
    # Under a container's quota there may be more cores than threads, and so some to spare.
    free = max(1, min(usable_cores(), psutil.cpu_count(logical=False) or threads) - held)
    if not held or free >= threads:
        return plan, None
    return with_threads(plan, free), {"held": held, "threads": free}


def with_threads(plan: Plan, threads: int) -> Plan:
    return replace(plan, cases=[replace(case, threads=threads) for case in plan.cases])
