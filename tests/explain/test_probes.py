"""The worker's probes, in this process. None of them depends on how fast the machine is."""

import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

from knnbench.kernels.table import find
from knnbench.plan.case import Case
from knnbench.worker import signals
from knnbench.worker.session import Session
from knnbench.worker.usage import usage

PLANTED = runpy.run_path(Path(__file__).with_name("planted.py"))
SHAPE = M, N, D = 20, 300, 200
ONES = np.ones(D, "float32")


def holding(kernel):
    kernel = find(kernel)
    session, case = Session(), Case("pairwise", "euclidean", kernel.name, "float32", *SHAPE)
    session.kernels = {kernel.name: kernel}
    session.begin(vars(case), case.inputs(), False)
    session.time_block(1)
    return session


def by_rows(A, B):
    out = np.empty((len(A), len(B)), A.dtype)
    for i in range(len(A)):
        out[i] = np.sqrt(np.square(differences := B - A[i], out=differences) @ ONES)
        del differences
    return out


def through_a_helper(A, B):
    return by_rows(A, B)


def test_only_the_kernels_own_lines_are_counted():
    assert signals.count_lines(holding(by_rows)) == 3 * M + 3


def test_temporaries_are_summed_as_well_as_their_peak():
    peak, total = signals.trace_allocations(holding(by_rows))
    assert peak == pytest.approx(4 * (N * D + M * N), rel=0.2)
    assert total == pytest.approx(4 * M * N * D, rel=0.2)


def test_the_slowest_line_is_found_inside_a_helper():
    file, number, share = signals.slowest_line(holding(through_a_helper), 20)
    assert (file, number) == (__file__, by_rows.__code__.co_firstlineno + 3)
    assert 0.3 < share <= 1


@pytest.mark.parametrize(
    ("kernel", "vectorized"), [(PLANTED["fir"], False), (PLANTED["larch"], True), ("numba", True), ("no_loop", None)]
)
def test_only_the_inner_loop_decides_whether_numba_code_is_vectorized(kernel, vectorized):
    assert signals.inspect_numba(holding(kernel))[0] is vectorized


def test_arrays_allocated_in_compiled_code_are_counted():
    @numba.njit
    def allocating(A, B):
        out = np.empty((len(A), len(B)), A.dtype)
        for i in range(len(A)):
            for j in range(len(B)):
                out[i, j] = (A[i] - B[j])[0]
        return out

    assert M * N <= signals.inspect_numba(holding(allocating))[1] < M * N + 20


def test_a_time_with_no_clean_block_is_marked():
    assert usage(lambda loops: (0.001, True), 0.01, 0.01)["disturbed"]
    clean = usage(lambda loops: (0.001, False), 0.01, 0.01)
    assert (clean["disturbed"], clean["seconds"]) == (False, 0.001)
