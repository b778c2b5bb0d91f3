"""Every form of a user's code finds the same neighbours, and has a name that tells it apart."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import knnbench
from knnbench.errors import InputError
from knnbench.kernels.table import find
from knnbench.kernels.user.code import UserCode
from knnbench.plan.params import read_params

X_TEST, X_TRAIN = np.random.default_rng(0).random((2, 12, 4))
TRUE = cdist(X_TEST, X_TRAIN)


def indices(a, b, k):
    return np.argsort(cdist(a, b), axis=1)[:, :k]


def both(a, b, k):
    return np.sort(cdist(a, b), axis=1)[:, :k], indices(a, b, k)


def chunked(a, b, chunk, k=1):
    return np.concatenate([indices(a[start : start + chunk], b, k) for start in range(0, len(a), chunk)])


class Course:
    def train(self, X, y):
        assert len(y) == len(X)
        self.rows = X

    def distances(self, X):
        return cdist(X, self.rows)

    def nearest(self, X, k=1):
        return indices(X, self.rows, k)

    def two_sets(self, X, Y):
        return cdist(X, Y)

    @staticmethod
    def static(X, Y):
        return cdist(X, Y)


class Untrained:
    def distances(self, X):
        return cdist(X, self.X_train)


class Gathers:
    def __init__(self):
        self.X_train = []

    def fit(self, X):
        self.X_train.extend(X)

    def distances(self, X):
        return cdist(X, self.X_train)


class FromData:
    def __init__(self, x_train, y_train):
        self.rows = x_train

    def distances(self, X):
        return cdist(X, self.rows)


class OwnK:
    def __init__(self, k=1):
        self.k = k

    def fit(self, X):
        self.rows = X

    def kneighbors(self, X):
        return both(X, self.rows, self.k)


class Added:
    def __init__(self):
        self.parts = []

    def add(self, X):
        self.parts.append(X)

    def search(self, queries, k):
        return indices(queries, np.vstack(self.parts), k)


class TrainedThenAdded(Added):
    def train(self, X):
        self.centre = X.mean(axis=0)


class FitAdds(Added):
    def fit(self, X):
        self.add(X)


class Built:
    def build(self, X):
        self.rows = X

    def query(self, queries, k=1):
        return indices(queries, self.rows, k)


MATRICES = {
    "function": cdist,
    "optional second matrix": pairwise_distances,
    "variadic": lambda *arrays: cdist(*arrays),
    "training rows first": lambda x_train, x_test: cdist(x_test, x_train),
    "one unclear name": lambda x, query: cdist(x, query),
    "lists": lambda a, b: cdist(a, b).tolist(),
    "unbound method": Course.distances,
    "bound method": Course().distances,
    "method of two sets": Course.two_sets,
    "bound method of two sets": Course().two_sets,
    "static method": Course.static,
    "fit that appends": Gathers.distances,
    "no train": Untrained.distances,
    "data in the constructor": FromData.distances,
}
SEARCHES = {
    "indices": indices,
    "both": both,
    "training rows first, with k": lambda X_train, queries, k: indices(queries, X_train, k),
    "queries second": lambda points, query, k: indices(query, points, k),
    "Q second": lambda X, Q, k: indices(Q, X, k),
    "training rows first, then any name": lambda X_train, X, k: indices(X, X_train, k),
    "index with add": Added,
    "index with train and add": TrainedThenAdded,
    "index whose fit adds": FitAdds,
    "index with build": Built,
    "indices first": lambda a, b, k: both(a, b, k)[::-1],
    "both in a list": lambda a, b, k: list(both(a, b, k)),
    "in no order": lambda a, b, k: indices(a, b, k)[:, ::-1],
    "both in no order": lambda a, b, k: tuple(part[:, ::-1] for part in both(a, b, k)),
    "float indices": lambda a, b, k: indices(a, b, k).astype(float),
    "k by another name": lambda a, b, how_many: indices(a, b, how_many),
    "k with a default": lambda a, b, n_neighbors=9: indices(a, b, n_neighbors),
    "k by keyword": lambda a, b, *, k: indices(a, b, k),
    "k after a partial's keyword": partial(chunked, chunk=5),
    "k after a parameter": UserCode(live=chunked, params={"chunk": 5}),
    "k by its place, after a parameter": UserCode(live=lambda a, b, c, many: chunked(a, b, c, many), params={"c": 5}),
    "a method that searches two sets": type("Searcher", (), {"search": lambda self, a, b, k: indices(a, b, k)}),
    "prepares": lambda X: lambda queries, k: both(queries, X, k),
    "prepares with options": lambda X, leaf=4, seed=None: KDTree(X, leaf),
    "index class": KDTree,
    "estimator class": NearestNeighbors,
    "estimator": NearestNeighbors(algorithm="kd_tree"),
    "classifier": KNeighborsClassifier,
    "its fit": NearestNeighbors().fit,
    "its kneighbors": NearestNeighbors().kneighbors,
    "k in the constructor": OwnK,
    "course search": Course.nearest,
}


@pytest.mark.parametrize("name", MATRICES)
def test_distances(name):
    np.testing.assert_allclose(knnbench.pairwise(X_TEST, X_TRAIN, kernel=MATRICES[name]), TRUE)


@pytest.mark.parametrize("name", MATRICES | SEARCHES)
@pytest.mark.parametrize("k", [1, 3])
def test_neighbours(name, k):
    found = knnbench.search(X_TEST, X_TRAIN, k, kernel=(MATRICES | SEARCHES)[name])
    np.testing.assert_allclose(found, both(X_TEST, X_TRAIN, k))


def test_the_users_own_object_is_left_as_it_was():
    model, estimator = Course(), NearestNeighbors().fit(X_TEST[:5])
    model.train(X_TEST, range(12))
    for kernel in (model.distances, estimator, UserCode(live=estimator, params={"leaf_size": 2})):
        knnbench.search(X_TEST, X_TRAIN, 2, kernel=kernel)
    assert vars(model).keys() == {"rows"} and model.rows is X_TEST
    assert (estimator.n_samples_fit_, estimator.leaf_size) == (5, 30)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b, chunk: cdist(a, b), "chunk was taken for k; if it is not, add --param chunk=VALUE"),
        (lambda a, b, *, chunk: cdist(a, b), "needs chunk: add --param chunk=VALUE"),
        (lambda a, b, k: both(a, b, k)[0], "returned no indices"),
        (lambda X: cdist(X, X), r"should return a search\(X_test, k\); it returned ndarray"),
        (lambda a, b, k: indices(a, b, k) + 1, "index outside"),
        (lambda a, b, k: [row[: k - i % 2] for i, row in enumerate(indices(a, b, k))], "fewer than k.*--approximate"),
        (lambda: None, "takes no arrays"),
        (Course, "name one function of Course: train, distances, nearest"),
    ],
)
def test_a_misfit_is_explained(kernel, message):
    with pytest.raises(InputError, match=message):
        knnbench.search(X_TEST, X_TRAIN, 12 if "outside" in message else 2, kernel=kernel)


def test_a_file_reports_its_broken_searches_and_goes_on_past_one_that_needs_a_param(tmp_path, capsys):
    (tmp_path / "searches.py").write_text(
        "def knn(a, b, k): return undefined\n"
        "def knn_classify(X_train, y_train, X_test): return y_train[0]\n"
        "class Unfinished:\n    def query(self, X, k): return self.tree\n"
        "class Flat:\n    def __init__(self, dim): pass\n    def search(self, X, k): pass\n"
    )
    report = knnbench.check(tmp_path / "searches.py", data=X_TRAIN, k=2)
    found = {result.case.kernel: result.status for result in report.results}
    assert found == {"searches.py:knn": "failed", "searches.py:Unfinished": "failed"}
    assert "Left out kernel searches.py:Flat: Flat needs dim: add --param dim=VALUE" in capsys.readouterr().err


def test_a_search_gives_no_matrix():
    with pytest.raises(InputError, match="finds neighbours, and gives no distance matrix"):
        knnbench.pairwise(X_TEST, X_TRAIN, kernel=indices)


def test_an_approximate_search_may_find_fewer_than_k():
    def indices(a, b, k):  # local, as a worker cannot import this test module
        return np.argsort(cdist(a, b), axis=1)[:, :k]

    kernels = [
        lambda a, b, k: [list(row[: i % 3]) for i, row in enumerate(indices(a, b, k))],
        lambda a, b, k: np.where([True, False], indices(a, b, k), len(b)),
        lambda a, b, k: np.where([True, False], indices(a, b, k), -1).astype(np.uint64),
    ]
    results = knnbench.check(kernels, data=X_TRAIN, queries=X_TEST, k=2, approximate=True).results
    assert [(result.status, result.recall) for result in results] == [("approximate", 0.5)] * 3


def test_a_module_stands_for_its_file():
    assert find(knnbench.errors).source == UserCode(knnbench.errors.__file__)


def test_a_lambda_inside_another_has_its_own_name():
    prepare = [lambda X: lambda queries, k: both(queries, X, k)][0]
    assert find(prepare(X_TRAIN)).name == "both(queries, X, k)"
    assert find(prepare).name.startswith("lambda queries, k:")


def test_names():
    kernels = [partial(chunked, chunk=4), lambda a, b: cdist(a, b), lambda a, b: cdist(b, a).T, Course().distances]
    assert [find(kernel).name for kernel in [*kernels, NearestNeighbors(leaf_size=2)]] == [
        "chunked(chunk=4)",
        "cdist(a, b)",
        "cdist(b, a).T",
        "distances",
        "NearestNeighbors(leaf_size=2)",
    ]


@pytest.mark.parametrize(
    ("given", "params"),
    [
        ("chunk=4,16", {"chunk": [4, 16]}),
        (["a=0.5", "b = x, y", "a=1e3"], {"a": [0.5, 1000.0], "b": ["x", "y"]}),
        ("a=1,2,b=true,None", {"a": [1, 2], "b": [True, None]}),
        ("tile=(2,3),(4,5)", {"tile": [(2, 3), (4, 5)]}),
        ("factory='IVF4,Flat'", {"factory": ["IVF4,Flat"]}),
        ({"a": range(2), "b": "x,y", "c": np.array([1, 2])}, {"a": [0, 1], "b": ["x,y"], "c": [1, 2]}),
    ],
)
def test_params_are_read(given, params):
    assert read_params(given) == params


@pytest.mark.parametrize("given", ["chunk", "chunk=", "=4", "4,16", {"a": []}, {1: 2}])
def test_bad_params_are_refused(given):
    with pytest.raises(InputError, match="--param takes"):
        read_params(given)
