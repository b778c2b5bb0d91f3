"""Scheduling, retaking and skipping, on made-up times."""

import math

import pytest
from fake_workers import STALL, Machine

from knnbench.oracle.status import Skip
from knnbench.worker import stopwatch

SPEEDS = {"two_loop": 1e-6, "no_loop": 1e-9}  # seconds for each of m·n·d
SMALL = {"n_test": 4, "n_train": "50,100", "dims": 100}


def cost(case):
    return SPEEDS[case.kernel] * math.prod(case.shape)


def assert_true_times(results):
    for result in results:
        assert not result.disturbed
        assert list(result.round_seconds.values()) == pytest.approx([cost(result.case)] * result.clean_rounds)


def test_a_quiet_run_has_every_round_and_keeps_to_its_budget():
    machine = Machine(cost)
    results = machine.run("two_loop,no_loop", budget=100, **SMALL)
    assert_true_times(results)
    assert [len(result.samples) for result in results] == [5] * 4
    assert machine.now < 100


def test_kernels_take_turns_on_each_problem_in_changing_order():
    machine = Machine(cost)
    machine.run("two_loop,no_loop", budget=100, **SMALL)
    turns = list(zip(machine.timed[::2], machine.timed[1::2], strict=True))
    assert all(first.problem == second.problem for first, second in turns)
    assert {first.kernel for first, _ in turns} == set(SPEEDS)


@pytest.mark.parametrize("period", [0.1, 0.7, 4])
def test_blocks_beside_a_neighbour_that_comes_and_goes_are_taken_again(period):
    results = Machine(cost, lambda now, case: now % period < period / 2).run("two_loop,no_loop", budget=30, **SMALL)
    assert_true_times(results)
    assert min(result.clean_rounds for result in results) >= 3


def test_a_case_that_is_never_clean_is_marked_and_costs_a_bounded_time():
    machine = Machine(cost, lambda now, case: case.kernel == "no_loop")
    results = machine.run("two_loop,no_loop", budget=20, **SMALL)
    assert [result.disturbed for result in results] == [False, True] * 2
    assert_true_times(results[::2])
    assert machine.now < 2 * 20


def test_a_long_disturbance_is_made_up_for_by_later_rounds():
    machine = Machine(cost, lambda now, case: 0 < len(machine.timed) <= 5)
    (result,) = machine.run("no_loop", budget=100, n_test=4)
    assert (result.disturbed_rounds, result.clean_rounds) == ([0, 1, 2, 3, 4], 2)
    assert_true_times([result])


def test_a_disturbed_probe_does_not_get_a_quick_case_skipped():
    # Taken at its word, a probe of 16 ms would put five rounds beyond the budget.
    (result,) = Machine(cost, lambda now, case: now < 0.15).run("no_loop", budget=0.2, n_test=4)
    assert_true_times([result])
    assert result.timed


def test_the_slow_rung_drops_out_of_the_large_sizes():
    machine = Machine(cost)
    results = machine.run("two_loop,no_loop", budget=20, n_test=30, n_train="10,100,10000", dims=100)
    assert [result.timed for result in results] == [True] * 4 + [False, True]
    assert results[4].skip is Skip.OVER_BUDGET and "predicted to take 30 s a call" in results[4].reason
    assert machine.now < 20


def test_slow_peers_on_many_small_problems_leave_time_for_the_contest_on_a_large_one():
    def uneven(case):
        seconds = {"no_loop": 0.001, "scipy": 0.04, "sklearn": 0.04}[case.kernel] * case.n_test / 4
        return seconds * (1 if case.n_train < 1000 else 4 if case.kernel == "scipy" else 100)

    sizes = ",".join(map(str, [*range(300, 330), 1000]))
    results = Machine(uneven).run("no_loop,scipy,sklearn", budget=40, n_test=4, n_train=sizes)
    assert [result.case.kernel for result in results[-3:] if result.timed] == ["no_loop", "scipy"]
    assert not all(result.timed for result in results[:-3])


def test_when_time_runs_short_the_slowest_cases_give_up_their_rounds():
    def slowing(case):
        return cost(case) * (60 if machine.timed else 1)

    machine = Machine(slowing)
    results = machine.run("two_loop,no_loop", budget=100, n_test=4, n_train=400, dims=40)
    machine = Machine(slowing)
    hurried = machine.run("two_loop,no_loop", budget=20, n_test=4, n_train=400, dims=40)
    assert [[len(result.samples) for result in run] for run in (results, hurried)] == [[3, 5], [2, 5]]


def test_a_block_is_kept_however_slow_and_dropped_however_fast():
    blocks = iter([(1.0, False), (0.001, True), (9.0, False)])
    assert stopwatch.sample(lambda loops: next(blocks), effort=4, patience=1)[:3] == ([1.0, 9.0], False, 0.001)


def test_a_disturbed_first_call_does_not_set_the_size_of_the_blocks():
    sizes = []

    def timer(loops):
        sizes.append(loops)
        return (STALL, True) if len(sizes) == 1 else (1e-5, False)

    assert set(stopwatch.sample(timer, effort=0.004, patience=1).samples) == {1e-5}
    assert sizes[-1] >= 100
