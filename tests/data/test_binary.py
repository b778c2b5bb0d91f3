import h5py
import numpy as np
import pandas as pd
import pytest

from knnbench.data.dataset import Reading
from knnbench.data.load import load
from knnbench.data.split import split
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan

X = np.arange(60, dtype="f4").reshape(20, 3)


def vecs(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


def test_each_format(in_tmp):
    np.save("a.npy", np.asfortranarray(X))
    np.savez_compressed("one.npz", anything=X, notes=np.array([{}]), names=[["a", "b"]], seed=0)
    (in_tmp / "a.fvecs").write_bytes(vecs(X))
    (in_tmp / "a.BVECS").write_bytes(vecs(X.astype("u1")))
    for name, dtype in (("a.fbin", "f4"), ("a.u8bin", "u1"), ("a.i8bin", "i1")):
        (in_tmp / name).write_bytes(np.array(X.shape, "u4").tobytes() + X.astype(dtype).tobytes())
    for name in ("a.npy", "one.npz", "a.fvecs", "a.BVECS", "a.fbin", "a.u8bin", "a.i8bin"):
        np.testing.assert_array_equal(load(name).rows, X)


def test_files_that_bring_their_own_queries(in_tmp):
    np.savez("set.npz", X_train=X, X_test=X[:2] + 1, y_train=np.arange(20), y_test=[7, 8])
    with h5py.File("set.hdf5", "w") as file:
        file.update(train=X, test=X[:2] + 1, neighbors=np.zeros((2, 3)))
    for name in ("set.npz", "set.hdf5"):
        test, train = split(load(name)).inputs(2, 20, 3, "float64")
        assert (test.tolist(), train.tolist()) == ((X[:2] + 1).tolist(), X.tolist())
    assert split(load("set.npz")).labels(2, 20)[0].tolist() == [7, 8]


def test_held_out_rows_keep_their_labels_and_leave_the_training_set(in_tmp):
    X = np.arange(20, dtype="f4")[:, None] + [0, 1, 2]
    np.save("a.npy", X)
    parts = split(load("a.npy", Reading("0")))
    (test, train), (test_labels, train_labels) = parts.inputs(2, 18, 2, "float32"), parts.labels(2, 18)
    assert sorted([*test_labels, *train_labels]) == X[:, 0].tolist()
    assert (test[:, 0] == test_labels + 1).all() and (train[:, 0] == train_labels + 1).all()


def test_query_columns_are_matched_by_name(in_tmp):
    (in_tmp / "train.csv").write_text("a,b,kind\n1,2,x\n3,4,y\n")
    (in_tmp / "test.csv").write_text("B,A\n20,10\n")
    assert load("test.csv", queries_for=load("train.csv")).rows.tolist() == [[10, 20]]


def test_images_and_a_column_of_labels(in_tmp):
    images, labels = np.arange(240, dtype="u1").reshape(12, 4, 5), np.arange(12)[:, None] % 2
    np.savez("mnist.npz", x_train=images, y_train=labels, x_test=images[:2], y_test=labels[:2], about=np.array([{}]))
    dataset = load("mnist.npz")
    assert (dataset.rows.tolist(), dataset.queries.shape) == (np.arange(240).reshape(12, 20).tolist(), (2, 20))
    assert (dataset.labels.tolist(), dataset.query_labels.tolist()) == ([0, 1] * 6, [0, 1])


def test_an_arrays_columns_and_gaps():
    dataset = load(np.where(X == 7, np.nan, X), Reading(ignore=("-1",), drop_missing=True))
    assert dataset.rows.tolist() == np.delete(X, 2, axis=0)[:, :2].tolist()
    assert dataset.notes == ["Left out 1 row with a missing value"]


def test_a_regression_target_in_an_npz(in_tmp):
    np.savez("set.npz", X=X, y=np.linspace(0, 1, 20))
    assert load("set.npz").labels is None
    with pytest.raises(ValueError, match="regression target"):
        load("set.npz", Reading(needs_labels=True))


def test_parquet(in_tmp):
    pytest.importorskip("pyarrow")
    kinds = ["a", "b"] * 10
    pd.DataFrame(X, columns=["x", "y", "z"]).assign(kind=pd.Categorical(kinds)).to_parquet("columns.parquet")
    texts = [f"text {row}" for row in range(20)]
    pd.DataFrame({"views": X[:, 0], "text": texts, "emb": list(X), "label": kinds}).to_parquet("lists.parquet")
    for name in ("columns.parquet", "lists.parquet"):
        dataset = load(name)
        assert (dataset.rows.tolist(), dataset.rows.dtype, dataset.labels.tolist()) == (X.tolist(), "f4", kinds)
    pd.DataFrame({"emb": [[1.0, 2.0], [3.0]]}).to_parquet("ragged.parquet")
    with pytest.raises(ValueError, match="row 1, column 'emb' has 1 value, but the first has 2"):
        load("ragged.parquet")


def test_an_ann_benchmarks_file_sets_the_default_metric(in_tmp):
    def metrics(distance, **options):
        with h5py.File("set.hdf5", "w") as file:
            file.update(train=X, test=X[:2])
            file.attrs["distance"] = distance
        return {case.metric for case in make_plan(Options("auto", data="set.hdf5", **options)).cases}

    assert metrics("angular") == {"cosine"}
    assert metrics(np.bytes_("euclidean")) == metrics("hamming", metric="euclidean") == {"euclidean"}
    with pytest.raises(ValueError, match="'hamming', which knnbench lacks"):
        metrics("hamming")


def test_arrays_and_frames_as_options():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    for data, queries in ((X, X[:2]), (X.tolist(), X[:2].tolist()), (frame, frame[["c", "a", "b"]][:2])):
        plan = make_plan(Options("auto", data=data, queries=queries))
        assert [part.tolist() for part in plan.inputs(plan.cases[0])] == [X[:2].tolist(), X.tolist()]
    assert list(make_plan(Options("auto", data=[X, X + 1, "iris"])).splits) == ["array", "array 2", "iris"]


def test_refusals(in_tmp):
    np.save("whole.npy", X)
    (in_tmp / "cut.npy").write_bytes((in_tmp / "whole.npy").read_bytes()[:-8])
    np.save("objects.npy", X.astype(object))
    np.save("flat.npy", X.ravel())
    np.save("nan.npy", np.where(X == 7, np.nan, X))
    np.savez("two.npz", a=X, b=X)
    (in_tmp / "cut.fvecs").write_bytes(vecs(X)[:-2])
    (in_tmp / "ragged.fvecs").write_bytes(vecs([X[0], X[1, :2], X[2], X[3]]))
    (in_tmp / "cut.fbin").write_bytes(np.array(X.shape, "u4").tobytes() + X.tobytes()[:-4])
    for name in ("text.npy", "text.fvecs", "text.xyz", "text.h5"):
        (in_tmp / name).write_text("hello, world")
    causes = {
        "cut.npy": "cut short",
        "objects.npy": "Python objects",
        "flat.npy": "two-dimensional",
        "nan.npy": "NaN in row 2",
        "two.npz": "holds a, b",
        "cut.fvecs": "cut short in vector 19",
        "cut.fbin": "20×3 values.* cut short",
        "ragged.fvecs": "vector 1 claims 2",
        "text.npy": "not a NumPy file",
        "text.fvecs": "claims",
        "text.xyz": "unknown kind",
        "text.h5": "signature",
        "absent.npy": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            load(name)


def test_one_hot_labels_under_other_usual_names(in_tmp):
    y = np.arange(20) % 3
    np.savez("a.npz", train_x=X, train_y=np.eye(3)[y], test_x=X[:2], test_y=np.eye(3, dtype=bool)[[2, 0]])
    dataset = load("a.npz")
    assert (dataset.labels.tolist(), dataset.query_labels.tolist()) == (y.tolist(), [2, 0])


@pytest.mark.parametrize(
    ("labels", "cause"), [(["cat", "dog"], "shape"), (X, "shape"), (np.array(["cat", "dog"] * 10, object), "astype")]
)
def test_unusable_labels_stop_only_those_who_need_them(in_tmp, labels, cause):
    np.savez("a.npz", embeddings=X, labels=labels)
    dataset = load("a.npz")
    assert dataset.rows.shape == X.shape and dataset.labels is None and cause in dataset.notes[0]
    with pytest.raises(ValueError, match=cause):
        load("a.npz", Reading(needs_labels=True))
