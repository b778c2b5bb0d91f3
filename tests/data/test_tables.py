import gzip
import io

import numpy as np
import pandas as pd
import pytest

from knnbench.data.dataset import Reading
from knnbench.data.load import load

BODY = "1.5,2,oak\n3,-4e-1,red elm\n5,6,oak\n7,8,red elm\n"
CLEAN = "height,girth,kind\n" + BODY
ROWS, LABELS = [[1.5, 2], [3, -0.4], [5, 6], [7, 8]], ["oak", "red elm", "oak", "red elm"]
FRAME = pd.DataFrame(ROWS, columns=["height", "girth"]).assign(kind=LABELS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="trees.csv", **reading):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(tmp_path / name, Reading(**reading))

    return read


SAME_AS_CLEAN = {
    "clean": (CLEAN, {}),
    "no header": (BODY, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {"name": "TREES.TSV"}),
    "spaces after commas": (CLEAN.replace(",", ", "), {}),
    "byte-order mark": ("\ufeff" + BODY, {}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "no final newline": (CLEAN.strip(), {}),
    "blank rows": ("\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"), {}),
    "trailing separators": (CLEAN.replace("\n", ",\n"), {}),
    "quotes": (FRAME.to_csv(index=False, quoting=1), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "trees.csv.gz"}),
    "index": (FRAME.to_csv(), {}),
    "index, saved twice": (FRAME.to_csv(index_label="Unnamed: 0"), {}),
    "index and numbers for names": (FRAME.set_axis([0, 1, 2], axis=1).to_csv(), {}),
    "label by name": (FRAME[["height", "kind", "girth"]].to_csv(), {"label": "Kind"}),
    "label by number": (FRAME[["kind", "height", "girth"]].to_csv(index=False, header=False), {"label": "0"}),
    "label from the end": (FRAME[["height", "kind", "girth"]].to_csv(index=False), {"label": "-2"}),
    "two indexes": (pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(), {}),
    "label by number, after an index": (FRAME[["kind", "height", "girth"]].to_csv(), {"label": "0"}),
    "label by number, among numbers for names": (
        FRAME[["kind", "height", "girth"]].to_csv(index=False, header=["kind", 0, 1]),
        {"label": "0", "header": True},
    ),
    "a row of spaces": (CLEAN.replace(",", ";") + "  ;  ;  \n", {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "decimal commas, no header": (BODY.replace(",", ";").replace(".", ","), {}),
    "decimal commas and a gap": ((CLEAN + "?,1,oak").replace(",", ";").replace(".", ","), {"drop_missing": True}),
    "spaces around a label": (CLEAN.replace("6,oak", "6, oak\u00a0"), {}),
    "a separator after the header only": (CLEAN.replace("kind", "kind,"), {}),
    "numbers for names, and a target": ("0,1,target\n" + BODY, {}),
    "a name on two lines": (CLEAN.replace("girth", '"girth\nin cm"'), {}),
    "a quote in a comment": ('# 12" trees\n' + CLEAN, {}),
    "blank lines above": ("\n\n" + CLEAN, {}),
    "comments above": ("# Trees, 2026\n#\n" + CLEAN, {}),
    "Excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "a minus sign": (CLEAN.replace("-4", "−4"), {}),
    "a no-break space": (CLEAN.replace("8,red elm", "8,red\u00a0elm"), {}),
    "the same remark in every row": (FRAME.assign(remark="checked").to_csv(index=False), {}),
    "header forced": ("0,1,kind\n" + BODY, {"header": True}),
}


@pytest.mark.parametrize(("content", "options"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_files_as_users_save_them(read, content, options):
    dataset = read(content, **options)
    assert (dataset.rows.tolist(), dataset.labels.tolist()) == (ROWS, LABELS)


REFUSED = {
    "title": ("Trees of the park\n" + CLEAN, "line 1 .* title"),
    "title from a spreadsheet": ("Trees,,\n,,\n" + CLEAN, "line 1 .* title"),
    "title with a comma": ("Trees, 2026\n" + CLEAN, "line 1 .* title"),
    "commas and points": ("a;b;kind\n1,5;2.5;oak\n3;4;elm\n", "line 2, column 'a': '1,5' has .* decimal mark"),
    "thousands or decimals": ("1,500;2;oak\n3,250;4;elm\n5;1;oak\n", "line 1, column 0: '1,500' has a thousands"),
    "thousands far below decimal commas": ("0,5;2;oak\n" * 40 + "0,5;1.200;elm\n", "line 41, column 1: '1.200' has a"),
    "empty cell": (CLEAN.replace("5,6", "5,"), "1 missing value in 1 of 4 rows, at line 4, column 'girth'"),
    "empty first cell": (BODY.replace("1.5", ""), "missing value .* line 1, column 0"),
    "empty label": (CLEAN.replace("6,oak", "6,"), "missing value .* line 4, column 'kind'"),
    "text cell": ("\n" + CLEAN.replace("5,6", "tall,6"), "line 5, column 'height': 'tall' is text"),
    "text in row one": (BODY.replace("1.5", "tall"), "line 1, column 0: 'tall' is text"),
    "NaN": (
        CLEAN.replace("5,6", "nan,NaN").replace("7,", "?,"),
        "3 missing values in 2 of 4 rows, the first at line 4",
    ),
    "a row of gaps": ("1,2.5\n?,?\n3,4.5\n", "2 missing values in 1 of 3 rows"),
    "too large": (CLEAN.replace("5,6", "1e999,6"), "line 4, .* (too large|not a number)"),
    "cut between cells": (CLEAN[:-10], "line 5 has 2 cells, .* cut short"),
    "cut in a label": (CLEAN[:-3], "line 5 .* cut short"),
    "a cell too many": (CLEAN.replace("1.5,2,oak", "1,5,2,oak"), "line 2 has 4 cells"),
    "label case": (CLEAN.replace("6,oak", "6,Oak"), r"'oak' \(line 2\) and 'Oak' \(line 4\) differ only in case"),
    "label spaces": (CLEAN.replace("1,red elm", "1,redelm"), "differ only in case or spaces"),
    "numbers for names": ("0,1,kind\n" + BODY, "--header or --no-header"),
    "text in the last column of numbers": ("a,b\n1.5,3.5\n1.1,x\n1.2,3.2\n", "line 3, column 'b': 'x' is text"),
    "a gap in row one of plain vectors": (",2.5,3.5\n1.1,2.1,3.1\n1.2,2.2,3.2\n", "missing .* line 1, column 0"),
    "an open quote": ('1,2,"x\n3,4,y\n5,6,"z\n7,8,y\n', "quote left open"),
    "only a header": ("a,b,kind\n", "no rows"),
    "empty": ("", "empty"),
    "not UTF-8": (CLEAN.encode("utf-16"), "UTF-8"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_doubtful_files_are_refused_with_cause_and_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_file_large_enough_for_pandas_to_read_in_parts(read):
    def large(last_rows):
        return "\ufeff# Trees\nheight,girth,kind\n" + ("1." + "5" * 100 + ",2.5,oak\n") * 55_000 + last_rows

    dataset = read(large("3,?,elm\n4,5,NA\n6,7,\u00e9\n"), drop_missing=True)
    assert (dataset.rows.shape, dataset.rows[-1].tolist(), dataset.labels[-1]) == ((55_001, 2), [6, 7], "\u00e9")
    for last_rows, message in [("3,4,5,elm\n", "line 55003 has 4 cells"), ("x,4,elm\n", "line 55003, .* 'x' is text")]:
        with pytest.raises(ValueError, match=message):
            read(large(last_rows))
    with pytest.raises(ValueError, match="UTF-8"):
        read(large("").encode() + b"3,4,\xe9\n")


def test_a_truncated_gzip(read):
    with pytest.raises(ValueError, match="cut short"):
        read(gzip.compress(CLEAN.encode() * 50)[:-12], "trees.csv.gz")


def test_an_unknown_label_lists_the_columns(read):
    with pytest.raises(ValueError, match="'height', 'girth', 'kind'"):
        read(CLEAN, label="species")


def test_labels_that_are_numbers_sort_as_numbers(read):
    assert np.unique(read("1,10\n2,9.0\n3,9\n").labels).tolist() == [9, 10]


@pytest.mark.parametrize("label", ["x;y", 'the "big" one', "a|b"])
def test_a_separator_inside_one_label(read, label):
    assert read(f"a,b,y\n1,2,p\n3,4,{label}\n5,6,q\n").labels.tolist() == ["p", label, "q"]


def test_na_is_a_class_only_among_codes_like_it(read):
    assert read("1,2,NA\n3,4,EU\n").labels.tolist() == ["NA", "EU"]
    assert read("1,2,NA\n3,4,None\n5,6,Mild\n", drop_missing=True).labels.tolist() == ["None", "Mild"]


def test_labels_in_another_normal_form_are_one_class(read):
    assert read("1,2,caf\u00e9\n3,4,cafe\u0301\n").labels.tolist() == ["caf\u00e9"] * 2


def test_letters_keep_their_case(read):
    assert read("1,2,a\n3,4,A\n").labels.tolist() == ["a", "A"]


def test_a_short_row_is_not_dropped_as_missing(read):
    with pytest.raises(ValueError, match="cut short"):
        read(CLEAN[:-10], drop_missing=True)


@pytest.mark.parametrize("gap", ["", "   ", "?", " ? ", "NA", "N/A", "#n/a", "<NA>", "nan", "NULL", "None", "none"])
@pytest.mark.parametrize("row", ["{},6,oak", "5,{},oak"])
def test_each_spelling_of_a_missing_number(read, gap, row):
    assert read(CLEAN + row.format(gap) + "\n", drop_missing=True).rows.tolist() == ROWS


def test_a_quoted_separator_hides_no_short_row(read):
    with pytest.raises(ValueError, match="line 6 has 2 cells"):
        read(CLEAN + '9,"oak,elm"\n', drop_missing=True)


def test_truth_values_are_numbers(read):
    assert read("a,b,kind\n1.5,TRUE,x\n2.5, false,y\n3.5,?,y\n", drop_missing=True).rows.tolist() == [
        [1.5, 1],
        [2.5, 0],
    ]


def test_pandas_numbers_for_names(read):
    vectors = np.random.default_rng(0).random((5, 3)).round(3)
    assert read(pd.DataFrame(vectors).to_csv(index=False)).rows.tolist() == vectors.tolist()
    with pytest.raises(ValueError, match="--header or --no-header"):
        read("0,1,2\n3,4,5\n6,7,8\n")


@pytest.mark.parametrize("top", ["", "12 2\n"], ids=["GloVe", "word2vec"])
def test_word_vectors(read, top):
    words = ["target", ",", '"', "nan", ";", "1", "#", ".\u00a0.", "|", "'s", "null", "The"]
    dataset = read(top + "".join(f"{word} {row}.5 -0.25\n" for row, word in enumerate(words)), "words.txt")
    assert (dataset.rows.tolist(), dataset.labels) == ([[row + 0.5, -0.25] for row in range(12)], None)


def test_plain_vectors_keep_their_last_column(read, tmp_path):
    np.savetxt(tmp_path / "vectors.txt", ROWS, header="height girth")
    for dataset in (load(tmp_path / "vectors.txt"), read("1.5,2\n3,-0.4\n5,6\n7,8\n")):
        assert (dataset.rows.tolist(), dataset.labels) == (ROWS, None)
    assert read("1,2\n3,4\n", label="none").rows.tolist() == [[1, 2], [3, 4]]
