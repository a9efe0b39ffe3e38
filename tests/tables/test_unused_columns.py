"""A column matters only if it is asked for. Then it is read, or refused by name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from anysampler.core.errors import InputError
from anysampler.core.table import Column
from anysampler.tables import Selection, read, write

FROM_R = Path(__file__).parent / "from_r"
Y = [1.5, 2.5, 4, 9]
NUMBER, LABEL = Column(blanks=True), Column(str, blanks=True)


def column(source, name, declared=NUMBER, **options):
    return read(source, Selection(**options), {name: declared}).groups[0].table[name]


@pytest.mark.parametrize("name", ["columns.rds", "ascii.rds"])
def test_no_column_of_r_stops_the_others(name, tmp_path):
    dataset = read(FROM_R / name, Selection(), {"y": NUMBER})
    write(dataset.cells, tmp_path / "copy.csv")
    assert dataset.groups[0].table["y"].tolist() == column(tmp_path / "copy.csv", "y").tolist() == Y


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("scaled", [-1, 0, 1, np.nan]),
        ("with_na", ["a", "", "b", "a"]),
        ("factor", ["low", "", "high", "low"]),
        ("named", [1, np.nan, 3, 5]),
        ("text", ["é", "", "b", "c"]),
        ("deferred", ["1", "", "3", "4"]),
        ("truth", [1, np.nan, 0, 1]),
        ("day", ["2024-03-01", "", "1969-12-31", "2024-03-02"]),
        ("counted", [2, 1, 1, 1]),
        ("series", [5, 6, 7, 8]),
        ("wait", [1, 2, 3, 4]),
    ],
)
def test_columns_of_r_are_read(name, expected):
    declared = LABEL if isinstance(expected[0], str) else NUMBER
    np.testing.assert_array_equal(column(FROM_R / "columns.rds", name, declared), expected)


def test_an_added_na_level_can_be_a_label():
    assert column(FROM_R / "columns.rds", "with_na", LABEL, na_is_label=True).tolist() == [
        "a",
        "NA",
        "b",
        "a",
    ]


@pytest.mark.parametrize(
    "name",
    ["never", "poly", "words", "cube", "list", "nested", "parts", "raw", "blobs", "models", "functions"],
)
def test_columns_of_r_are_refused_by_name(name):
    with pytest.raises(InputError, match=rf"columns\.rds, column '{name}': it does not hold one plain"):
        column(FROM_R / "columns.rds", name, LABEL)


NESTED = {
    "lists": [[1], [1, 2], [], None],
    "arrays": [np.ones(2)] * 4,
    "tuples of lists": [([1], 2)] * 4,
    "tables": pd.Series([pd.DataFrame({"a": [1, 2]})] * 4),
}
MISSHAPEN = {
    "matrix": np.ones((4, 2)),
    "cube": np.ones((4, 2, 2)),
    "table": pd.DataFrame({"a": Y, "b": Y}),
    "records": np.zeros(4, "f8,i4"),
}
ODD = {
    "shorter": [1, 2],
    "another index": pd.Series([1, 2], ["a", "b"]),
    "settings": {"a": [1]},
    "set": {1, 2},
    "constant": 3,
    "function": len,
    "dates": np.array(["2024-03-01", "NaT", "0001-01-01", "12000-01-01"], "M8[D]"),
    "periods": pd.period_range("2024", periods=4),
    "intervals": pd.cut(Y, 2),
    "complex": np.arange(4) * 1j,
    "sparse": pd.arrays.SparseArray([1, np.nan, 0, 0]),
    "bytes": [b"\xff"] * 4,
}
STRANGE = NESTED | MISSHAPEN | ODD
IN_FRAMES = [*NESTED, "dates", "periods", "intervals", "complex", "sparse", "bytes"]


@pytest.mark.parametrize(
    ("kind", "name"), [*((dict, name) for name in STRANGE), *((pd.DataFrame, name) for name in IN_FRAMES)]
)
def test_no_entry_stops_the_others(kind, name):
    assert column(kind({"other": STRANGE[name], "y": Y}), "y").tolist() == Y


@pytest.mark.parametrize("name", [*NESTED, "matrix", "cube", "table"])
def test_entries_are_refused_by_name(name):
    with pytest.raises(InputError, match="column 'other': it does not hold one plain"):
        column({"y": Y, "other": STRANGE[name]}, "other", LABEL)


def test_a_matrix_of_one_column_is_read():
    assert column({"y": np.array(Y)[:, None]}, "y").tolist() == Y


def test_a_formula_without_a_result_matters_only_in_a_used_column(workbook):
    path = workbook(notes=[["sum"], ["=1+1"], ["=1+2"]], data=[["y", "twice"], [1, "=A2*2"]])
    assert column(path, "y").tolist() == [1]
    with pytest.raises(InputError, match="column 'twice': the formula in cell B2 has no saved result"):
        column(path, "twice")
