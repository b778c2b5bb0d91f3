import gzip
import io

import numpy as np
import pandas as pd
import pytest

from knnbench.data.layout import Reading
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
    "decimal commas": ("a;b;kind\n1,5;2;oak\n3;4;elm\n", "line 2, column 'a': '1,5' has a decimal comma"),
    "decimal commas, no header": ("1,5;2,5;oak\n3,5;4,5;elm\n5,5;1,5;oak\n", "decimal comma"),
    "decimal commas in row one only": ("1,5;2;oak\n3;4;elm\n5;1;oak\n", "line 1, column 0: .* decimal comma"),
    "empty cell": (CLEAN.replace("5,6", "5,"), "line 4, column 'girth': the cell is empty"),
    "empty first cell": (BODY.replace("1.5", ""), "line 1, column 0: the cell is empty"),
    "empty label": (CLEAN.replace("6,oak", "6,"), "line 4, column 'kind': the label is empty"),
    "text cell": ("\n" + CLEAN.replace("5,6", "n/a,6"), "line 5, column 'height': 'n/a' is text"),
    "text in row one": (BODY.replace("1.5", "?"), r"line 1, column 0: '\?' is text"),
    "NaN": (CLEAN.replace("5,6", "nan,6"), "line 4, column 'height': 'nan'"),
    "too large": (CLEAN.replace("5,6", "1e999,6"), "line 4, .* too large"),
    "cut between cells": (CLEAN[:-10], "line 5 has 2 cells, .* cut short"),
    "cut in a label": (CLEAN[:-3], "line 5 .* cut short"),
    "a cell too many": (CLEAN.replace("1.5,2,oak", "1,5,2,oak"), "line 2 has 4 cells"),
    "label case": (CLEAN.replace("6,oak", "6,Oak"), r"'oak' \(line 2\) and 'Oak' \(line 4\) differ only in case"),
    "label spaces": (CLEAN.replace("6,oak", "6,oak "), "differ only in case or spaces"),
    "numbers for names": ("0,1,kind\n" + BODY, "--header or --no-header"),
    "text in the last column of numbers": ("a,b\n1.5,3.5\n1.1,NA\n1.2,3.2\n", "line 3, column 'b': 'NA' is text"),
    "decimal commas in the last column": ("a;b\n1;3,5\n3;4,25\n", "line 2, column 'b': .* decimal comma"),
    "a gap in row one of plain vectors": (",2.5,3.5\n1.1,2.1,3.1\n1.2,2.2,3.2\n", "line 1, column 0: .* empty"),
    "an open quote": ('1,2,"x\n3,4,y\n5,6,"z\n7,8,y\n', "quote left open"),
    "only a header": ("a,b,kind\n", "no rows"),
    "empty": ("", "empty"),
    "not UTF-8": (CLEAN.encode("utf-16"), "UTF-8"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_doubtful_files_are_refused_with_cause_and_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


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


def test_na_can_be_a_class(read):
    assert read("1,2,NA\n3,4,None\n").labels.tolist() == ["NA", "None"]


def test_plain_vectors_keep_their_last_column(read, tmp_path):
    np.savetxt(tmp_path / "vectors.txt", ROWS)
    for dataset in (load(tmp_path / "vectors.txt"), read("1.5,2\n3,-0.4\n5,6\n7,8\n")):
        assert (dataset.rows.tolist(), dataset.labels) == (ROWS, None)
    assert read("1,2\n3,4\n", label="none").rows.tolist() == [[1, 2], [3, 4]]
