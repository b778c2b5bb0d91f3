import numpy as np
import pytest

from knnbench.kernels.table import KERNELS
from knnbench.plan.case import Case
from knnbench.plan.options import Options, listed
from knnbench.plan.planner import make_plan


def shapes(**options):
    return {case.shape for case in make_plan(Options(**options)).cases}


def test_size_lists_form_a_product():
    assert shapes(n_test="1,2", n_train=[30, 40], dims=5) == {(1, 30, 5), (1, 40, 5), (2, 30, 5), (2, 40, 5)}


def test_the_default_sweeps_each_axis_up_to_a_large_size_over_two_loops():
    plan = make_plan(Options())
    shapes = {case.shape for case in plan.cases}
    for axis in range(3):
        assert len({shape[axis] for shape in shapes}) >= 4
        assert np.prod(max(shapes, key=lambda shape: shape[axis])) >= 10**9
    assert {case.metric for case in plan.cases} == {"euclidean", "cosine"}
    assert plan.baseline == "two_loop"


def test_real_data_is_timed_with_the_libraries_and_not_the_teaching_rungs():
    kernels = make_plan(Options(data="iris")).kernels
    assert {"auto", "sklearn"} <= set(kernels) and not {"two_loop", "one_loop", "broadcast", "numba"} & set(kernels)


def test_the_named_workloads():
    assert shapes(preset="cs231n") == {(500, 5000, 3072)}
    assert len({case.problem for case in make_plan(Options(preset="peers")).cases}) == (10 + 7) * 8


def test_a_users_function_is_euclidean():
    plan = make_plan(Options(kernel=["/a/dist.py:f", "simd"]))
    assert list(plan.kernels) == ["simd", "dist.py:f"]
    assert {case.metric for case in plan.cases} == {"euclidean"}


def test_a_baseline_joins_the_kernels():
    assert list(make_plan(Options(kernel="simd", baseline="no_loop")).kernels) == ["no_loop", "simd"]


def test_large_data_gets_the_peers_more_time_and_fewer_queries(tmp_path):
    np.save(tmp_path / "many.npy", np.ones((500_000, 128), "u1"))
    plan = make_plan(Options(data=str(tmp_path / "many.npy")))
    assert {name for name in ("faiss", "sklearnex", "torch") if not KERNELS[name].unavailable()} <= set(plan.kernels)
    assert (round(plan.budget), plan.cases[0].n_test) == (188, 390)
    assert make_plan(Options(data=str(tmp_path / "many.npy"), budget=5)).budget == 5


def test_real_data_gives_its_own_shape():
    assert shapes(data="iris") == {(15, 135, 4)}
    assert shapes(data="iris", n_test=50, n_train="10,100") == {(50, 10, 4), (50, 100, 4)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_test": "0"}, "--n-test takes whole numbers"),
        ({"dims": "1.5"}, "--dims takes whole numbers"),
        ({"n_train": "1,000"}, "--n-train takes whole numbers"),
        ({"n_train": 5, "k": 6}, "--k 6 is more than the 5"),
        ({"op": "sort"}, "choose from pairwise, search"),
        ({"preset": "slow"}, "choose from quick"),
        ({"threads": 10**6}, "cores"),
        ({"budget": -1}, "--budget"),
        ({"timeout": None}, "--timeout takes seconds"),
        ({"queries": "iris"}, "--queries goes with"),
        ({"data": "iris", "queries": "wine"}, "widths differ"),
        ({"data": "iris", "n_train": 500}, "135 training rows"),
        ({"n_test": range(1, 200), "n_train": range(1, 200)}, "more than 20000 cases"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        make_plan(Options(**options))


def test_a_case_prepares_a_call_on_aligned_inputs():
    case = Case("search", "cosine", "no_loop", "float32", 3, 7, 5, k=2)
    assert [matrix.ctypes.data % 64 for matrix in case.inputs()] == [0, 0]
    assert np.shape(case.prepare()()) == (2, 3, 2)


def test_a_list_may_begin_with_a_function_in_a_file(in_tmp):
    for name in ("m.py", "a,b.py"):
        (in_tmp / name).touch()
    assert (listed("m.py:f,simd"), listed("a,b.py:f")) == (["m.py:f", "simd"], ["a,b.py:f"])
