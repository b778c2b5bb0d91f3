"""Which columns are the label and the features, on tables in the forms in which they are published."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets

from knnbench.data.dataset import Reading
from knnbench.data.load import load

IRIS, WINE, CANCER = (getattr(datasets, f"load_{name}")(as_frame=True) for name in ("iris", "wine", "breast_cancer"))
SPECIES = IRIS.target_names[IRIS.target]
RNG = np.random.default_rng(0)


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def refusal(source, **reading):
    with pytest.raises(ValueError) as caught:
        load(source, Reading(**{"needs_labels": True} | reading))
    return str(caught.value)


def advised(message):
    options = dict(re.findall(r"--(\S+) ?([^-\s]\S*)?", message.rpartition(". Pass ")[2]))
    ignore = tuple(options["ignore"].split(",")) if "ignore" in options else ()
    return {"label": options.get("label"), "ignore": ignore, "drop_missing": "drop-missing" in options}


def assert_is(dataset, rows, labels):
    np.testing.assert_allclose(dataset.rows, rows, rtol=1e-14)
    assert dataset.labels.tolist() == list(labels)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("labels", [SPECIES, IRIS.target + 1], ids=["Kaggle's iris", "UCI's glass"])
def test_a_row_number_is_left_out_even_when_shuffled(saved, header, labels):
    frame = pd.concat([pd.Series(range(1, 151), name="No"), IRIS.data.assign(kind=labels)], axis=1)
    for table in (frame, frame.sample(frac=1, random_state=0)):
        dataset = load(saved(table, header=header))
        assert_is(dataset, table.iloc[:, 1:5], table.kind)
        assert "counts the rows" in dataset.describe()[-1]
    assert load(saved(frame, header=header), Reading(ignore=("none",))).rows.shape == (150, 5)


@pytest.mark.parametrize(("kept", "order"), [(105, "rising"), (105, "shuffled"), (30, "rising"), (30, "falling")])
def test_a_row_number_is_left_out_after_rows_were_removed(kept, order):
    frame = pd.concat([pd.Series(range(1, 151), name="No"), IRIS.frame], axis=1).sample(kept, random_state=1)
    if order != "shuffled":
        frame = frame.sort_index(ascending=order == "rising")
    assert_is(load(frame), frame.iloc[:, 1:5], frame.target)


SORTED_MEASUREMENTS = {
    "ages": [21, 23, 24, 27, 30, 31, 35, 36, 40, 44, 45, 49, 52, 58, 63],
    "heights": sorted({*range(150, 200)} - {*range(150, 200, 3)}),
    "doses": [0, 1, 2, 4, 8, 15, 30, 45, 60, 90],
    "minutes": range(0, 500, 5),
    "a repeat": [0, *range(40)],
}


@pytest.mark.parametrize("values", SORTED_MEASUREMENTS.values(), ids=SORTED_MEASUREMENTS)
def test_a_measurement_by_which_the_table_is_sorted_is_kept(values):
    frame = pd.DataFrame({"sorted": values, "x": np.linspace(0, 1, len(values))})
    assert load(frame).feature_names == ["sorted", "x"]


@pytest.mark.parametrize("name", ["id", "ID", "PassengerId", "CustomerID", "patient_id", "User ID", "ID number"])
def test_a_column_named_as_an_id_is_left_out_wherever_it_stands(name):
    for ids in (RNG.integers(0, 10**6, 150), [f"P{number}" for number in range(150)]):
        assert_is(load(IRIS.data.assign(kind=IRIS.target, **{name: ids})), IRIS.data, IRIS.target)


@pytest.mark.parametrize("name", ["acid", "ACID", "valid", "width", "idle"])
def test_other_names_are_no_ids(name):
    assert name in load(IRIS.frame.assign(**{name: RNG.integers(0, 999, 150)})).feature_names


def test_a_last_column_named_class_id_is_the_label():
    assert_is(load(IRIS.data.assign(class_id=IRIS.target)), IRIS.data, IRIS.target)


def test_uci_wine_has_its_class_first(saved):
    path = saved(pd.concat([WINE.target + 1, WINE.data], axis=1), "wine.data", header=False)
    assert (load(path).rows.shape, load(path).labels) == ((178, 14), None)
    message = refusal(path)
    assert "121 different values" in message and message.endswith("column 0 looks like classes. Pass --label 0")
    assert_is(load(path, Reading("0")), WINE.data, WINE.target + 1)


def test_kaggles_breast_cancer(saved):
    diagnosis = np.array(["M", "B"])[CANCER.target]
    frame = pd.concat([pd.DataFrame({"id": RNG.integers(0, 10**8, 569), "diagnosis": diagnosis}), CANCER.data], axis=1)
    assert_is(load(saved(frame.assign(**{"Unnamed: 32": np.nan}))), CANCER.data, diagnosis)


def test_penguins_need_one_refusal(saved):
    frame = pd.concat([pd.DataFrame({"species": SPECIES, "island": RNG.choice(["A", "B"], 150)}), IRIS.data], axis=1)
    frame = frame.assign(sex=RNG.choice(["MALE", "FEMALE"], 150), year=RNG.integers(2007, 2010, 150))
    frame.iloc[3, 2:7] = frame.iloc[9, 6] = np.nan
    path = saved(frame, na_rep="NA")
    message = refusal(path, label="species")
    assert "4 missing values in 1 of 150 rows" in message
    assert message.endswith("Pass --label species --ignore island,sex --drop-missing")
    assert_is(load(path, Reading(**advised(message))), IRIS.data.assign(y=frame.year).drop(3), np.delete(SPECIES, 3))
    assert len(load(path, Reading("sex", ignore=("0", "1"), drop_missing=True)).rows) == 148


@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_regression_target(scale):
    frame = datasets.load_diabetes(as_frame=True).frame * scale
    assert (load(frame).rows.shape, load(frame).labels) == ((442, 11), None)
    assert "regression target" in refusal(frame)
    assert "regression target" in refusal(frame, label="target")
    assert refusal(frame, label="target", needs_labels=False).endswith("Pass --label none --ignore target")


def test_many_classes_can_be_named():
    frame = pd.DataFrame({"x": RNG.random(1000), "word": np.arange(1000) % 250 * 7})
    assert refusal(frame).endswith("Pass --label word")
    assert len(set(load(frame, Reading("word")).labels)) == 250


def test_a_second_spelling_of_the_label_is_no_feature():
    assert refusal(IRIS.frame.assign(label=SPECIES)).endswith("Pass --ignore target")


def test_a_mostly_empty_column_is_not_paid_for_in_rows():
    frame = IRIS.frame.assign(rare=np.where(np.arange(150) % 10, np.nan, 1.5))
    assert refusal(frame).endswith("Pass --ignore rare")


def test_vectors_are_no_label():
    frame = pd.DataFrame({"emb": list(IRIS.data.to_numpy()), "kind": SPECIES})
    assert_is(load(frame, Reading(**advised(refusal(frame, label="emb")))), IRIS.data, SPECIES)


@pytest.mark.parametrize(
    "lists",
    [
        [["a", "b"]] * 150,
        [[], ["a"], None] * 50,
        [[1], [1, 2]] * 75,
        [[]] * 150,
        [[{"a": 1}]] * 150,
        [[0.5, 1.5]] * 150,
    ],
    ids=["text", "tags", "tokens", "empty", "records", "coordinates"],
)
def test_lists_that_are_no_vectors_get_advice(lists):
    frame = IRIS.data.assign(tags=lists, kind=SPECIES)
    message = refusal(frame)
    assert message.endswith("Pass --ignore tags")
    assert_is(load(frame, Reading(**advised(message))), IRIS.data, SPECIES)


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("written", [np.ndarray.tolist, np.asarray])
def test_vectors_that_pandas_wrote_into_a_csv_file(saved, separator, written):
    vectors = np.tile(IRIS.data.to_numpy() - 3, 8).round(1)
    frame = pd.DataFrame({"text": [f"no. {row}" for row in range(150)], "emb": list(map(written, vectors))})
    assert_is(load(saved(frame.assign(kind=SPECIES), sep=separator)), vectors, SPECIES)


def test_a_gap_inside_a_vector_is_a_missing_value():
    frame = pd.DataFrame({"emb": [None, [1.0, np.nan], [1.0, 2.0], [3.0, 4.0]], "label": list("abab")})
    assert refusal(frame[1:]).endswith("row 0, column 'emb' has a missing value. Pass --drop-missing")
    dataset = load(frame, Reading(drop_missing=True))
    assert_is(dataset, [[1, 2], [3, 4]], "ab")
    assert dataset.notes == ["Left out 2 rows with a missing value"]


def test_long_labels_are_never_merged():
    frame = IRIS.data.assign(label=pd.array(2**60 + IRIS.target, "Int64"))
    assert_is(load(frame), IRIS.data, 2**60 + IRIS.target)
    frame.loc[0, "label"] = pd.NA
    assert "too long to tell apart" in refusal(frame, drop_missing=True, needs_labels=False)


def test_queries_with_lists_in_the_wrong_place_are_refused():
    with pytest.raises(ValueError, match="'y' holds lists, where the data has numbers"):
        load(pd.DataFrame({"x": [1.5], "y": [[1, 2]]}), queries_for=load(pd.DataFrame({"x": [0.5], "y": [0.5]})))


def test_nullable_columns_and_dates():
    frame = IRIS.frame.convert_dtypes().assign(day=pd.date_range("2020-01-01", periods=150))
    frame.iloc[0, 0] = frame.iloc[1, 4] = pd.NA
    assert_is(load(frame, Reading(**advised(refusal(frame)))), IRIS.data[2:], IRIS.target[2:])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("columns", [slice(None), slice(5), slice(1, 5)], ids=["all", "no label", "features"])
def test_queries_are_read_as_their_data_is(saved, header, columns):
    frame = pd.concat([pd.Series(range(150), name="n"), IRIS.data.assign(kind=SPECIES)], axis=1)
    data = load(saved(frame, header=header))
    queries = load(saved(frame.iloc[[0, 70, 140], columns], "queries.csv", header=header), queries_for=data)
    assert queries.rows.tolist() == IRIS.data.iloc[[0, 70, 140]].to_numpy().tolist()
    assert np.array_equal(queries.labels, IRIS.target_names if columns == slice(None) else None)


KINDS = {
    "measured": RNG.random(40),
    "counted": RNG.integers(0, 999, 40),
    "numbered": np.arange(40),
    "coded": np.arange(40) % 3,
    "worded": np.array(["x", "y"] * 20),
    "constant": np.array(["x"] * 40),
    "unique": np.array([f"n{row}" for row in range(40)]),
    "gappy": np.where(np.arange(40) % 9, RNG.random(40), np.nan),
    "gappy codes": np.where(np.arange(40) % 7, np.arange(40) % 2, np.nan),
    "sparse": np.where(np.arange(40) % 9, np.nan, 1.5),
    "tags": [["x"], ["x", "y"]] * 20,
    "spoilt": np.array([*RNG.random(39), "oops"], object),
}
NAMES = ["a", "b c", "d,e", "id", "class", "target", "none", "2", "A", "-f"]


@given(
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from(list(KINDS)), min_size=2, max_size=6),
    st.sampled_from([None, "1", "-1"]),
    st.booleans(),
)
def test_advice_succeeds_when_followed(kinds, label, needs_labels):
    frame = pd.DataFrame({"x": KINDS["measured"]} | {name: KINDS[kind] for name, kind in kinds.items()})
    try:
        dataset = load(frame, Reading(label, needs_labels=needs_labels))
    except ValueError as error:
        if ". Pass " not in str(error):
            assert "no other column looks like classes" in str(error)
            return
        dataset = load(frame, Reading(**advised(str(error)), needs_labels=needs_labels))
    assert np.isfinite(dataset.rows).all()
    assert dataset.labels is not None or not needs_labels


@pytest.mark.parametrize("copy", [IRIS.target + 1, 7 - 2.0 * IRIS.target], ids=["from 1", "reversed"])
def test_the_label_in_another_spelling_is_no_feature(copy):
    frame = IRIS.data.assign(code=copy, species=SPECIES)
    dataset = load(frame)
    assert_is(dataset, IRIS.data, SPECIES)
    assert "'code', which is the label in another spelling" in dataset.describe()[-1]
    assert not any("instead" in note for note in load(IRIS.data.assign(species=SPECIES, code=copy)).notes)
    assert_is(load(IRIS.data.assign(target=IRIS.target, name=SPECIES)), IRIS.data, IRIS.target)
    assert load(frame, Reading(ignore=("none",))).rows.shape == (150, 5)
    frame.loc[0, "code"] = frame.code[149]
    assert load(frame).rows.shape == (150, 5)


def test_a_last_pixel_that_is_taken_for_the_label_is_doubted(saved):
    digits = datasets.load_digits()
    path = saved(pd.DataFrame(np.c_[digits.target, digits.data].astype(int)), header=False)
    assert load(path).notes == ["If the classes are in column 0 instead, pass --label 0"]


def test_a_refusal_names_the_numbers_that_could_be_the_label():
    sex, port, survived = (RNG.choice(values, 150) for values in (["male", "female"], ["S", "C"], [0, 1]))
    message = refusal(IRIS.data.assign(survived=survived, sex=sex, port=port))
    assert "'port' is taken for the label, though columns 'survived', 'sex' could be" in message


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_a_header_without_a_cell_for_rs_row_names(tmp_path, separator):
    frame = IRIS.data.assign(kind=SPECIES).set_axis(list(map(str, range(1, 151))))
    frame.to_csv(tmp_path / "r.txt", sep=separator, index_label=False, quoting=2)
    assert_is(load(tmp_path / "r.txt"), IRIS.data, SPECIES)


def test_a_doubled_tab_is_one_separator_where_no_value_is_missing(saved):
    path = saved(IRIS.data.assign(kind=IRIS.target), "seeds.dat", sep="\t", header=False)
    lines = path.read_text().splitlines()
    lines[100] = lines[100].replace("\t", "\t\t", 1)
    path.write_text("\n".join(lines))
    assert_is(load(path), IRIS.data, IRIS.target)


def test_sparse_columns_are_numbers():
    assert_is(load(IRIS.data.astype(pd.SparseDtype(float, 0.2)).assign(kind=SPECIES)), IRIS.data, SPECIES)
