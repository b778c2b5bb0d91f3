"""Arrays and tensors on their way to the GPU and back, and timing there."""

import os
import pickle
import re
from importlib import import_module

import numpy as np
import pytest
from support import assert_close, command_here, read_csv

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels import driver
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.table import find
from knnbench.oracle import distances as oracle
from knnbench.oracle.judge import Truth
from knnbench.plan.case import Case

pytestmark = pytest.mark.usefixtures("large_blocks")
A, B = generate("gaussian", 6, 50, 5, "float64")
TRUE = oracle.distances(A, B, "euclidean")
both_kernels = pytest.mark.parametrize("kernel", ["gpu", "torch_gpu"])


@pytest.fixture
def device():
    return import_module("knnbench.kernels.device")


@both_kernels
def test_tensors_give_tensors_and_never_visit_the_host(device, monkeypatch, kernel):
    test, train = device.upload(A).requires_grad_(), device.upload(B).T.contiguous().T
    with monkeypatch.context() as patch:
        for way_back in ("numpy", "__array__"):
            patch.setattr(type(test), way_back, None)
        matrix, found = knnbench.pairwise(test, train, kernel=kernel), knnbench.search(test, train, 2, kernel=kernel)
    assert {part.device for part in (matrix, *found)} == {test.device}
    assert_close(device.download(matrix), TRUE, "euclidean")
    np.testing.assert_array_equal(device.download(found)[1], TRUE.argsort(axis=1)[:, :2])
    np.testing.assert_array_equal(train.cpu(), B)


def test_the_result_is_where_the_test_rows_are(device):
    assert isinstance(knnbench.search(A.tolist(), device.upload(B), 1, kernel="gpu")[1], np.ndarray)
    assert isinstance(knnbench.pairwise(device.upload(A), B[::-1][:1], kernel="gpu"), device.Tensor)


@pytest.mark.parametrize(
    ("one", "other", "result"), [("f2", "f4", "f4"), ("f4", "f8", "f8"), ("u1", "f4", "f8"), ("?", "i8", "f8")]
)
def test_result_types(device, one, other, result):
    X_test, X_train = (abs(A) * 9).astype(int).astype(one), (abs(B) * 9).astype(int).astype(other)
    from_arrays = knnbench.pairwise(X_test, X_train, kernel="gpu")
    from_tensors = device.download(knnbench.search(device.upload(X_test), device.upload(X_train), 50, kernel="gpu"))
    assert (from_arrays.dtype, from_tensors[0].dtype, from_tensors[1].dtype) == (result, result, "i8")
    assert_close(from_arrays, oracle.distances(X_test, X_train, "euclidean"), "euclidean")
    assert_close(from_tensors[0], np.sort(oracle.distances(X_test, X_train, "euclidean")), "euclidean")


def test_tensors_on_the_host_are_arrays_to_every_kernel(device):
    rows = device.torch.tensor([[0.0], [3.0]], dtype=device.torch.bfloat16, requires_grad=True)
    distances = knnbench.pairwise(rows, rows)
    assert (distances.dtype, distances.tolist()) == ("f4", [[0, 3], [3, 0]])


@pytest.mark.parametrize(("capability", "missing"), [((9, 0), "C compiler"), ((7, 5), "capability 8.0")])
def test_what_only_triton_needs_is_named(device, monkeypatch, capability, missing):
    monkeypatch.setattr(device.torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(device.torch.cuda, "get_device_name", lambda: "GPU")
    monkeypatch.setattr(os, "environ", {"PATH": ""})
    monkeypatch.setattr(driver, "why_no_gpu", lambda: None)
    assert missing in find("gpu").unavailable()
    assert find("torch_gpu").unavailable() is None


def test_no_test_rows(device):
    for empty in ([], device.upload(A)[:0]):
        assert tuple(knnbench.pairwise(empty, B, kernel="gpu").shape) == (0, 50)
        assert [tuple(part.shape) for part in knnbench.search(empty, B, 3, kernel="gpu")] == [(0, 3), (0, 3)]


@both_kernels
def test_out_is_filled_and_returned(device, monkeypatch, kernel):
    monkeypatch.setattr(device, "block_values", lambda _: 30)  # two blocks of rows
    for X_test, out in [(A, np.zeros((6, 50))), (A, np.zeros((50, 6)).T), (device.upload(A), device.upload(TRUE * 0))]:
        assert knnbench.pairwise(X_test, device.upload(B), kernel=kernel, out=out) is out
        assert_close(np.array(out.tolist()), TRUE, "euclidean")


def test_an_unsuitable_out_is_refused(device):
    square = device.upload(np.ones((3, 3)))
    for out in (np.ones((3, 3)), square.float(), square[:2], square.clone().T, square):
        with pytest.raises(ValueError, match="out overlaps" if out is square else "out must be"):
            knnbench.pairwise(square, square, kernel="gpu", out=out)


@pytest.mark.parametrize(
    ("X_test", "X_train"),
    [
        (A, B[:, :2]),
        (A[0], B),
        (A + 0j, B),
        (A, B[:0]),
        (np.where(A > 1, np.nan, A), B),
        (A[:0], np.where(B > 2, -np.inf, B)),
    ],
)
def test_refusals_are_those_of_the_cpu(device, X_test, X_train):
    with pytest.raises(ValueError) as on_cpu:
        knnbench.pairwise(X_test, X_train)
    for inputs in [(X_test, X_train), (device.upload(X_test.copy()), device.upload(X_train.copy()))]:
        with pytest.raises(ValueError, match=re.escape(str(on_cpu.value))):
            knnbench.pairwise(*inputs, kernel="gpu")
        with pytest.raises(ValueError, match=re.escape(str(on_cpu.value))):
            knnbench.search(*inputs, 1, kernel="gpu")


def test_sparse_tensors_and_a_full_gpu_are_refused(device, gpu, monkeypatch):
    with pytest.raises(ValueError, match="X_train is sparse"):
        knnbench.search(A, device.upload(B).to_sparse(), 1, kernel="gpu")

    def full(*_):
        raise device.torch.OutOfMemoryError

    monkeypatch.setattr(gpu.exact, "distances", full)
    with pytest.raises(ValueError, match="too little free memory"):
        knnbench.search(A, B, 1, kernel="gpu")


def test_the_classifier_packs_once_and_can_be_pickled(gpu, calls):
    packed, y = calls(gpu.screen.Screen, "__init__"), np.arange(50) % 3
    model, expected = knnbench.KNNClassifier(3, kernel="gpu").fit(B, y), knnbench.KNNClassifier(3).fit(B, y).predict(A)
    np.testing.assert_array_equal([model.predict(A), model.predict(A)], [expected, expected])
    assert len(packed) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(A), expected)


@pytest.mark.parametrize(
    ("way", "metric"), [("by_addmm", "cosine"), ("by_addmm", "euclidean"), ("by_cdist", "euclidean")]
)
def test_each_way_of_the_peer(device, way, metric):
    search = getattr(import_module("knnbench.kernels.peers.torch"), way)(device.upload(B), METRICS[metric], 200)
    assert Truth.of(A, B, metric).judge_result(device.download(search(device.upload(A), 4))).status == "ok"


@both_kernels
def test_only_the_time_with_transfers_has_any(device, calls, kernel):
    for name, transfers in [(kernel, True), (f"{kernel}_resident", False)]:
        waits = calls(device, "finished")
        call = Case("search", "euclidean", name, "float32", 5, 20, 3, k=2).prepare()
        call()  # the peer tunes itself
        waits.clear()
        moved = [calls(device, "upload"), calls(device, "download")]
        call()
        assert (list(map(bool, moved)), len(waits)) == ([transfers] * 2, int(find(name).resident))


def test_the_preset_reports_both_times(tmp_path, hurried, blank_plots):
    sizes = "--n-test", 2, "--n-train", 20, "--dims", 3, "--metric", "cosine", "--op", "search"
    done = command_here("run", "--preset", "gpu", *sizes, "--budget", 60, "--out", tmp_path)
    rows = read_csv(tmp_path / "results.csv")
    assert [row["kernel"] for row in rows] == ["gpu", "gpu_resident", "torch_gpu", "torch_gpu_resident"]
    assert {(row["status"], row["baseline"]) for row in rows} == {("ok", "torch_gpu_resident")}
    assert "gpu_resident against the fastest" in done.stdout
    assert "\nGPU\n" in done.stdout
