"""Timing two revisions against each other.

Each pair is two fresh processes, one per side. They take turns on a case in short blocks, in the order
A B B A, so that drift and a busy neighbour fall on both. A turn that other work disturbed is taken again.
A pair gives one ratio for each case.
"""

import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from knnbench.compare.examiner import SLOW_CALL, Examiner, is_gross
from knnbench.compare.outcome import Outcome
from knnbench.compare.side import SideWorker
from knnbench.kernels.threads import usable_cores
from knnbench.worker import load
from knnbench.worker.handle import CaseError

# All in seconds.
_BLOCK = 0.002
_LEAST_EFFORT, _MOST_EFFORT = 0.1, 0.4  # on a case in a pair
_PATIENCE = 0.4  # for disturbed turns, likewise
_HELD_THROUGHOUT = 2.5

_QUICK_SIDE_BLOCKS = 5


class Turn(NamedTuple):
    """Two blocks next to each other in time, and on the same core: the seconds per call of each."""

    base: float
    head: float
    head_first: bool
    disturbed: bool


def log_ratio(turns: list[Turn]) -> float:
    """Going first has a cost of its own, so this is the median over all ways to take one turn of each order."""
    one = [math.log(turn.head / turn.base) for turn in turns if turn.head_first]
    other = [math.log(turn.head / turn.base) for turn in turns if not turn.head_first]
    return median((a + b) / 2 for a in one or other for b in other or one)


def free_threads(threads: int | None) -> int | None:
    """At most `threads`, and no more than the cores that other work leaves free."""
    if threads and threads > 1 and (held := load.held_cores(_HELD_THROUGHOUT)):
        return max(1, min(threads, usable_cores() - held))
    return threads


def fewer_threads_note(threads: int | None) -> str:
    return f"Other work held some cores, so this is timed with --threads {threads}, which may hide a change in scaling."


def add_pair(outcomes: list[Outcome], base: Examiner, head: Examiner, deadline: float) -> None:
    """One more ratio for each outcome, or a verdict for one that fails. Past the deadline, only first ratios."""
    plan = base.trials.plan
    kernels = [plan.kernels[name] for name in dict.fromkeys(outcome.case.kernel for outcome in outcomes)]
    threads = outcomes[0].case.threads
    # What both sides share by chance cancels in their ratio.
    shared = {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or str(random.SystemRandom().getrandbits(32))}
    with (
        ThreadPoolExecutor(2) as both,
        SideWorker(base.side, kernels, threads, shared) as base_worker,
        SideWorker(head.side, kernels, threads, shared) as head_worker,
    ):
        pair = _Pair([base, head], [base_worker, head_worker], both, len(outcomes))
        for outcome in outcomes:
            if not outcome.log_ratios or time.monotonic() < deadline:
                pair.measure(outcome)


class _Pair:
    def __init__(self, sides: list[Examiner], workers: list[SideWorker], both: ThreadPoolExecutor, cases: int) -> None:
        self.sides, self.workers, self.both, self.cases = sides, workers, both, cases
        self.trials, self.shuffler = sides[1].trials, random.Random()
        self.effort = 0.0

    def measure(self, outcome: Outcome) -> None:
        case, (base, head) = outcome.case, self.workers
        try:
            started = time.monotonic()
            list(self.both.map(SideWorker.start, self.workers))
            # Processes that were slow to start are worth timing for longer.
            share = (time.monotonic() - started) / self.cases
            self.effort = self.effort or min(max(share, _LEAST_EFFORT), _MOST_EFFORT)
            with self.trials.holding(base, case), self.trials.holding(head, case):
                turns = self._turns(outcome)
        except CaseError as error:
            if error.worker is base:  # which says nothing against HEAD
                outcome.verdict = "skipped"
                return outcome.explain(f"BASE: {error.reason}")
            outcome.verdict = error.status
            return outcome.explain(error.reason)
        clean = [turn for turn in turns if not turn.disturbed]
        if len({turn.head_first for turn in clean}) == len({turn.head_first for turn in turns}):
            turns = clean
        else:
            outcome.disturbed_pairs += 1
        outcome.log_ratios.append(log_ratio(turns))
        outcome.base_seconds.append(median(turn.base for turn in turns))

    def _turns(self, outcome: Outcome) -> list[Turn]:
        case, core = outcome.case, len(outcome.log_ratios)
        expected = [side.finding(case).seconds for side in self.sides]

        def block(side: int, loops: int, offset: int = 0) -> tuple[float, bool]:
            limit = loops * expected[side]
            return self.trials.ask(self.workers[side], case, limit, "watched_block_at", loops, core, offset)

        def warm_up(side: int) -> float:
            return self.trials.ask(self.workers[side], case, expected[side], "time_block", 1)

        one_call = list(self.both.map(warm_up, (0, 1)))  # this also loads compiled code
        one_call = [block(side, 1)[0] if expected[side] < SLOW_CALL else one_call[side] for side in (0, 1)]
        turns: list[Turn] = []
        a, before = self.shuffler.randrange(2), load.read()
        clean_orders: set[int] = set()
        spent, lost = 0.0, 0.0
        while (len(clean_orders) < 2 or spent < self.effort) and (len(turns) < 2 or lost < _PATIENCE):
            offset, started = self.shuffler.randrange(1 << 21), time.monotonic()
            # Blocks of as many calls share a cold start's cost equally, but a far slower side would take too long.
            loops = [math.ceil(_BLOCK / max(min(one_call), seconds / 3)) for seconds in one_call]
            blocks = {side: block(side, loops[side], offset) for side in (a, 1 - a)}
            turns.append(turn := Turn(blocks[0][0], blocks[1][0], a == 1, blocks[0][1] or blocks[1][1]))
            one_call = [min(one_call[0], turn.base), min(one_call[1], turn.head)]  # the first may have been disturbed
            if is_gross(*expected) and is_gross(turn.base, turn.head):
                # One call of the slow side will do. The quick one has gone cold meanwhile, and costs little to repeat.
                quick = int(turn.head < turn.base)
                warm = median(block(quick, loops[quick], offset)[0] for _ in range(_QUICK_SIDE_BLOCKS))
                return [Turn(turn.base if quick else warm, warm if quick else turn.head, a == 1, False)]
            seconds = time.monotonic() - started  # on a busy machine, far more than the blocks took
            if turn.disturbed:
                lost, core = lost + seconds, core + 1
            else:
                spent += seconds
                clean_orders.add(a)
            a = 1 - a
        # A kernel that starts more threads or processes than there are cores disturbs itself. A worker cannot
        # tell that from other work here, as it sees the other side's.
        if lost >= _PATIENCE and load.is_free_of_others(before, load.read()):
            return [turn._replace(disturbed=False) for turn in turns]
        return turns
