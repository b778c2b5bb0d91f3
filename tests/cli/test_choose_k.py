from sklearn.datasets import load_iris
from support import command_here, read_csv

from knnbench import kfold_choose_k


def test_two_features_get_a_table_and_both_plots(in_tmp):
    frame = load_iris(as_frame=True).frame.iloc[:, [4, 0, 1]].replace({"target": {0: "$a$", 1: "_b", 2: r"$\c"}})
    frame.to_csv("iris.csv", sep=";")
    done = command_here("choose-k", "iris.csv", "--label", "target", "--k", "1,7,30", "--out", "out")
    best, accuracies = kfold_choose_k(frame.iloc[:, 1:], frame.target, [1, 7, 30])
    assert f"Best k: {best} " in done.stdout
    assert "2 features: sepal length (cm), sepal width (cm)" in done.stdout and "$a$ (50)" in done.stdout
    assert [row["accuracy"] for row in read_csv("out/choose_k.csv")] == [
        f"{value:.6g}" for value in accuracies.values()
    ]
    assert {path.stem for path in (in_tmp / "out").glob("*.png")} == {"accuracy_k", "regions"}


def test_a_bundled_set_standardized(in_tmp, blank_plots):
    done = command_here("choose-k", "wine", "--standardize")
    assert float(done.stdout.rpartition("accuracy ")[2].strip("%)\n")) > 95


def test_a_misspelt_metric_is_refused_before_the_file_is_read():
    assert "unknown metric 'l1'" in command_here("choose-k", "absent.csv", "--metric", "l1").stderr
