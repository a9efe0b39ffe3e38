"""Choosing, grouping and averaging rows."""

import json

import numpy as np
import pytest

from anysampler.core.errors import InputError
from anysampler.core.table import Column
from anysampler.tables import Selection, read

TRIALS = """Study 1
id,cond,mode,tr,rt
002,varied,Train,1,10
001,fixed,Train,1,20
002,Varied,practice,0,too fast

002,varied,train ,1,30
002,varied,Test,2,999
1,fixed,Test,2,50
002,varied,Test,2,60
"""
COLUMNS = {"trial": Column(int), "y": Column(blanks=True), "target": Column(blanks=True)}
OPTIONS = {
    "columns": {"trial": "tr", "y": "rt", "target": "rt", "who": "id"},
    "where": {"mode": ["Train", "Test"]},
    "by": "who",
    "keep": ["COND"],
    "missing": [999],
}


def test_groups_come_in_order_with_their_labels_lines_and_cells(saved):
    path = saved(TRIALS)
    dataset = read(path, Selection(**OPTIONS), COLUMNS)
    assert [list(group.labels.items()) for group in dataset.groups] == [
        [("who", "002"), ("COND", "varied")],
        [("who", "001"), ("COND", "fixed")],
        [("who", "1"), ("COND", "fixed")],
    ]
    first = dataset.groups[0]
    np.testing.assert_array_equal(first.table["y"], [10, 30, np.nan, 60])
    np.testing.assert_array_equal(first.table["target"], first.table["y"])
    assert first.table.lines.tolist() == [3, 7, 8, 10]
    assert dataset.sources == first.table.headers == {"trial": "tr", "y": "rt", "target": "rt"}
    assert dataset.cells.iloc[first.rows[1]].tolist() == ["002", "varied", "train ", "1", "30"]
    assert dataset.notes == [
        f"{path}: kept 6 of 7 rows, in 3 groups.",
        "The header is row 2; skipped 1 row above it.",
        "Skipped 1 empty row.",
        "In 'mode', read 'train' as 'Train'.",
        "Left out 1 row where mode is 'practice' (1).",
        "In 'rt', read 1 cell with a missing code as blank.",
    ]


@pytest.mark.parametrize("shared", ["trial", "tr", "mode"])
def test_average_skips_blanks(saved, shared):
    groups = read(saved(TRIALS), Selection(**OPTIONS, average=shared), COLUMNS).groups
    assert [group.table["y"].tolist() for group in groups] == [[20, 60], [20], [50]]
    assert groups[0].table["trial"].tolist() == [1, 2]
    assert groups[0].table.lines.tolist() == [3, 8]
    assert groups[0].rows.tolist() == [0, 3]


def test_average_keeps_equal_values_exact_and_blanks_blank():
    source = {"k": [1, 1, 1, 2], "y": [0.1, 0.1, 0.1, np.nan]}
    [group] = read(source, Selection(average="k"), {"y": Column(blanks=True)}).groups
    np.testing.assert_array_equal(group.table["y"], [0.1, np.nan])


def test_columns_to_fill_may_be_blank_or_absent(saved):
    columns = {"hit": Column(bool), "k": Column(int), "extra": Column(optional=True)}
    dataset = read(saved("x,hit\n1,yes\n2,"), Selection(columns={"k": "K1"}), columns, fill=["hit", "k"])
    np.testing.assert_equal(dict(dataset.groups[0].table), {"hit": [1, np.nan], "k": [np.nan] * 2})
    assert dataset.sources == {"hit": "hit"}


@pytest.mark.parametrize(
    ("value", "rows"),
    [(1, [0, 1]), ("01", [1]), (2.5, [2]), (False, [3]), ("NA", [4]), (2**53 + 1, [6])],
)
def test_where(value, rows):
    source = {"k": ["1.0", "01", "2,5", "no", "NA", str(2**53), str(2**53 + 1)], "row": range(7)}
    [group] = read(source, Selection(where={"k": value}), {"row": Column(int)}).groups
    assert group.table["row"].tolist() == rows


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        ([1.0, 2.5, 1.0], {}, ["1", "2.5"]),
        (["P01", "p01 ", "1.10", "1.1"], {}, ["P01", "1.10", "1.1"]),
        (["AA", "Aa", "aa"], {"match_case": True}, ["AA", "Aa", "aa"]),
        (["AA", "Aa", "aa"], {"match_case": False}, ["AA"]),
        (["EU", "NA"], {"na_is_label": True}, ["EU", "NA"]),
        ([999, 1], {"missing": 999}, ["999", "1"]),
    ],
)
def test_labels(cells, options, labels):
    groups = read({"g": cells}, Selection(by="g", **options), {}).groups
    assert [group.labels["g"] for group in groups] == labels


def test_an_optional_column_under_a_near_name_is_pointed_out():
    notes = read({"y": [1], "Targets": [1]}, Selection(), {"target": Column(optional=True)}).notes
    assert "If 'Targets' is it" in notes[-1]


def test_options_survive_json():
    selection = Selection(**OPTIONS | {"where": {"a": [True, 1, 1.5, "1"]}, "columns": {"a": 1, "b": "1"}})
    assert (
        repr(Selection(**json.loads(json.dumps(selection.options()))).where) == "{'a': [True, 1, 1.5, '1']}"
    )
    assert selection.columns == {"a": 1, "b": "1"}
    assert (selection.by_columns, selection.keep_columns) == (("who",), ("COND",))


@pytest.mark.parametrize(
    "options", [{"columns": {"y": 0}}, {"where": {"a": []}}, {"decimal": ";"}, {"bye": "a"}]
)
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Selection(**options)
