import pickle
from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ROOT, case_inputs, listed_cases

from knnbench import KNNClassifier
from knnbench.kernels.peers import kdtree

X, Y = load_wine(return_X_y=True)
# With two decimals some Manhattan distances tie, and the order of ties is open.
X += 1e-4 * np.random.default_rng(0).random(X.shape)


@parametrize_with_checks([KNNClassifier(), KNNClassifier(weights="distance", kernel="one_loop")])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("case", listed_cases("vote"), ids=lambda case: case["name"])
def test_listed_cases(case):
    X_test, X_train = case_inputs(case)
    assert KNNClassifier(case["k"]).fit(X_train, case["y_train"]).predict(X_test).tolist() == case["expected"]


@pytest.mark.parametrize(
    ("metric", "kernel"),
    [*product(["euclidean", "cosine"], ["auto", "no_loop", "sklearn"]), *product(["manhattan"], ["auto", "sklearn"])],
)
@pytest.mark.parametrize(("ours", "theirs"), [("uniform", "uniform"), ("distance", lambda gaps: 1 / (gaps + 1e-6))])
def test_it_agrees_with_scikit_learn(metric, kernel, ours, theirs):
    labels = np.array([-5, 10**12, 3])[Y]
    mine = KNNClassifier(6, weights=ours, metric=metric, kernel=kernel).fit(X[::2], labels[::2])
    reference = KNeighborsClassifier(6, weights=theirs, metric=metric).fit(X[::2], labels[::2])
    mine = pickle.loads(pickle.dumps(mine))
    np.testing.assert_array_equal(mine.predict(X[1::2]), reference.predict(X[1::2]))
    np.testing.assert_allclose(mine.predict_proba(X[1::2]), reference.predict_proba(X[1::2]), atol=1e-8)
    np.testing.assert_allclose(mine.kneighbors(), reference.kneighbors(), atol=1e-8)


def test_a_negative_distance_makes_no_weight():
    model = KNNClassifier(1, metric="dot", kernel="one_loop").fit([[1, 0], [0, 1], [9, 2]], [0, 1, 2])
    assert model.predict([[1, 0]]).tolist() == [2]
    with pytest.raises(ValueError, match="metric dot"):
        KNNClassifier(weights="distance", metric="dot").fit(X, Y)


def test_in_a_pipeline_and_a_grid_search():
    def best(model, name):
        return (
            GridSearchCV(make_pipeline(StandardScaler(), model), {f"{name}__n_neighbors": [1, 7, 15]})
            .fit(X, Y)
            .best_score_
        )

    assert best(KNNClassifier(), "knnclassifier") == best(KNeighborsClassifier(), "kneighborsclassifier")


def test_a_row_is_not_its_own_neighbour_even_among_its_copies():
    indices = KNNClassifier(2).fit(np.ones((4, 2)), [0, 1, 0, 1]).kneighbors(return_distance=False)
    assert indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_fit_prepares_once(monkeypatch):
    built, tree = [], kdtree.KDTree
    monkeypatch.setattr(kdtree, "KDTree", lambda *given, **options: built.append(1) or tree(*given, **options))
    model = KNNClassifier(kernel="kdtree").fit(X, Y)
    model.predict(X[:1])
    model.predict(X[1:2])
    assert len(built) == 1


@pytest.mark.parametrize("options", [{"weights": "near"}, {"metric": "l1"}, {"kernel": "quick"}, {"n_neighbors": 0}])
def test_fit_refuses_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KNNClassifier(**options).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_classifiers_pickled_by_0_2_0_open_and_predict():
    """Fitted on (1, 0), (2, 0.1), (9, 1), labelled a, and on their mirror images, labelled b."""
    models = pickle.loads((ROOT / "tests/knn/classifiers_0_2_0.pickle").read_bytes())
    options = [(model.kernel, model.metric) for model in models]
    assert options == [("auto", "euclidean"), ("simd", "cosine"), ("kdtree", "euclidean")]
    for model, nearest in zip(models, [2, 1, 2], strict=True):
        assert model.predict([[20, 1], [1, 20]]).tolist() == ["a", "b"]
        assert model.kneighbors([[20, 1]], 1)[1].item() == nearest
        assert pickle.loads(pickle.dumps(model)).kneighbors()[1].shape == (6, model.n_neighbors)
