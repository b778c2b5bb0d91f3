import h5py
import numpy as np
import pytest

from knnbench.data.layout import Reading
from knnbench.data.load import load
from knnbench.data.split import split

X = np.arange(60, dtype="f4").reshape(20, 3)


def vecs(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


def test_each_format(in_tmp):
    np.save("a.npy", np.asfortranarray(X))
    np.savez_compressed("one.npz", anything=X)
    (in_tmp / "a.fvecs").write_bytes(vecs(X))
    (in_tmp / "a.BVECS").write_bytes(vecs(X.astype("u1")))
    for name in ("a.npy", "one.npz", "a.fvecs", "a.BVECS"):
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
    np.save("a.npy", X)
    parts = split(load("a.npy", Reading("0")))
    (test, train), (test_labels, train_labels) = parts.inputs(2, 18, 2, "float32"), parts.labels(2, 18)
    assert sorted([*test_labels, *train_labels]) == X[:, 0].tolist()
    assert (test[:, 0] == test_labels + 1).all() and (train[:, 0] == train_labels + 1).all()


def test_query_columns_are_matched_by_name(in_tmp):
    (in_tmp / "train.csv").write_text("a,b,kind\n1,2,x\n3,4,y\n")
    (in_tmp / "test.csv").write_text("B,A\n20,10\n")
    assert split(load("train.csv"), load("test.csv", Reading(n_features=2))).inputs(1, 2, 2, "float64")[0].tolist() == [
        [10, 20]
    ]


def test_refusals(in_tmp):
    np.save("whole.npy", X)
    (in_tmp / "cut.npy").write_bytes((in_tmp / "whole.npy").read_bytes()[:-8])
    np.save("objects.npy", X.astype(object))
    np.save("flat.npy", X.ravel())
    np.save("nan.npy", np.where(X == 7, np.nan, X))
    np.savez("two.npz", a=X, b=X)
    (in_tmp / "cut.fvecs").write_bytes(vecs(X)[:-2])
    (in_tmp / "ragged.fvecs").write_bytes(vecs([X[0], X[1, :2], X[2], X[3]]))
    for name in ("text.npy", "text.fvecs", "text.xyz", "text.h5"):
        (in_tmp / name).write_text("hello, world")
    causes = {
        "cut.npy": "cut short",
        "objects.npy": "Python objects",
        "flat.npy": "two-dimensional",
        "nan.npy": "NaN in row 2",
        "two.npz": "holds a, b",
        "cut.fvecs": "cut short in vector 19",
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
