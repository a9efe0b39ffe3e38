"""One table, as people really save it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rdata
from rdata.conversion.to_r import ConverterFromPythonToR
from rdata.unparser import unparse_file

from anysampler.core.table import Column
from anysampler.tables import Selection, read

COLUMNS = {
    "who": Column(str),
    "phase": Column(str, choices=("train", "test")),
    "n": Column(int),
    "y": Column(blanks=True),
    "hit": Column(bool),
}
EXPECTED = {
    "who": np.array(["001", "José", "José"]),
    "phase": np.array(["train", "test", "test"]),
    "n": np.array([1, 2, 3000]),
    "y": np.array([-1.5, np.nan, 1234.25]),
    "hit": np.array([True, False, True]),
}
CLEAN = "who,phase,n,y,hit\n001,train,1,-1.5,1\nJosé,test,2,,0\nJosé,test,3000,1234.25,1\n"
HEADER, *ROWS = CLEAN.splitlines()
FROM_R = '"who" "phase" "n" "y" "hit"\n"1" "001" "train" 1 -1.5 TRUE\n"2" "José" "test" 2 NA FALSE\n'
FROM_R += '"3" "José" "test" 3e+03 1234.25 TRUE\n'

FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "quoted decimal commas": CLEAN.replace("-1.5", '"-1,5"').replace("1234.25", '"1234,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]},
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "title": "Study 1; n, y\n\n" + CLEAN,
    "padded title": "Study 1,,,,\nExported,2024,,,\n,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "empty first column": "".join(f",{line}\n" for line in [HEADER, *ROWS]),
    "trailing separators": "".join(f"{line},\n" for line in [HEADER, *ROWS]),
    "trailing separators in rows": HEADER + "".join(f"\n{line}," for line in ROWS),
    "row names": f'"",{HEADER}' + "".join(f'\n"{at}",{line}' for at, line in enumerate(ROWS)),
    "write.table": FROM_R,
    "extra columns": f"{HEADER},note,note" + "".join(f'\n{line},"a, b\nc",>1' for line in ROWS),
    "note left off": f"{HEADER},note\n{ROWS[0]},\n{ROWS[1]}\n{ROWS[2]},late\n",
    "header case": CLEAN.replace(HEADER, " Who ,PHASE,N,y\xa0,Hit"),
    "label case": CLEAN.replace("train", '"Train "').replace("José,test,3", " JOSÉ,TEST,3"),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "#N/A": CLEAN.replace(",,", ",#N/A,"),
    "yes and no": CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",no\n"),
    "whole floats": CLEAN.replace(",2,", ",2.0,").replace(",0\n", ",0.0\n"),
    "full-width digits": CLEAN.replace("1", "\uff11"),
    "true minus": CLEAN.replace("-", "\u2212"),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"').replace("3000", "3\u202f000"),
}


def assert_expected(dataset):
    [group] = dataset.groups
    assert list(group.table) == list(EXPECTED)
    for name, values in EXPECTED.items():
        np.testing.assert_array_equal(group.table[name], values, strict=True)


@pytest.mark.parametrize("form", FORMS)
def test_text(saved, form):
    assert_expected(read(saved(FORMS[form]), Selection(), COLUMNS))


@pytest.mark.parametrize(
    "source",
    [
        EXPECTED,
        pd.DataFrame(EXPECTED),
        pd.DataFrame(EXPECTED).convert_dtypes(),
        pd.DataFrame(EXPECTED).astype("category"),
        pd.DataFrame(EXPECTED).set_index(["who", "n"]),
        pd.DataFrame(EXPECTED).assign(extra=[[1], [2], {}]),
    ],
)
def test_frames(source):
    assert_expected(read(source, Selection(), COLUMNS))


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "xz", None])
def test_rds(tmp_path, compression):
    frame = pd.DataFrame(EXPECTED).astype({"who": object, "phase": "category", "n": "int32"})
    rdata.write_rds(tmp_path / "trials.RDS", frame, compression=compression)
    assert_expected(read(tmp_path / "trials.RDS", Selection(), COLUMNS))


def test_rds_dates_and_long_integers(tmp_path):
    """The library writes no such columns, so they are plain numbers given R's class."""
    ids = np.array([2**53 + 1, 7]).view(float)
    converter = ConverterFromPythonToR()
    tree = converter.convert_to_r_data(pd.DataFrame({"id": ids, "day": [0.0, 366.0]}))
    for column, kind in zip(tree.object.value, ["integer64", "Date"], strict=True):
        column.attributes = ConverterFromPythonToR().convert_to_r_attributes({"class": kind})
        column.info.attributes = column.info.object = True
    unparse_file(tmp_path / "trials.rds", tree)
    groups = read(tmp_path / "trials.rds", Selection(by="id", keep="day"), {}).groups
    assert [list(group.labels.values()) for group in groups] == [
        ["9007199254740993", "1970-01-01"],
        ["7", "1971-01-02"],
    ]


def test_workbook_finds_its_sheet_and_fills_merged_cells(workbook):
    rows = [
        [],
        [None, "Study 1"],
        [None, *EXPECTED],
        [None, "001", "Train", 1.0, -1.5, True],
        [None, "José", "test", "2", "#N/A", False],
        [None, None, "test", 3000, "1234,25", "yes"],
    ]
    path = workbook(lambda page: page.merge_cells("B5:B6"), notes=[["who", "why"]], data=rows)
    dataset = read(path, Selection(), COLUMNS)
    assert_expected(dataset)
    assert dataset.groups[0].table.lines.tolist() == [4, 5, 6]
    assert dataset.groups[0].table.origin.endswith("trials.xlsx, sheet 'data'")


@pytest.mark.parametrize("sheet", ["Two", 2])
def test_a_sheet_can_be_named(workbook, sheet):
    path = workbook(one=[["y"], [1]], two=[["y"], [2]])
    assert read(path, Selection(sheet=sheet), {"y": Column()}).groups[0].table["y"].tolist() == [2]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("y\n1,5\n2,125", {}, [1.5, 2.125]),
        ("x,y\n1,1.234", {}, [1.234]),
        ("x;y\n0,5;1,234", {}, [1.234]),
        ("x;y\n0.5;1.234", {}, [1.234]),
        ("x;y\n1;1.234\n2;1.234,5", {}, [1234, 1234.5]),
        ('x,y\n1,"1,234"\n2,"1,234,567"', {}, [1234, 1234567]),
        ('x,y\n1,"1,234"', {"decimal": "."}, [1234]),
        ('x,y\n1,"1,234"', {"decimal": ","}, [1.234]),
        ("x;y\n1;1.234", {"decimal": ","}, [1234]),
        ("x,y\n1,TRUE\n2,FALSE\n3,NA", {}, [1, 0, np.nan]),
        ("x,y\n1,-4.0\n2,999\n3,?\n4,4", {"missing": [-4, 999, "?"]}, [np.nan, np.nan, np.nan, 4]),
        ("x,y\n1\n2,3", {}, [np.nan, 3]),
        ("Left Pays,x\n1,2", {"columns": {"y": "left_pays"}}, [1]),
        ("Y,y\n1,2", {}, [2]),
        (",x\n7,1", {"columns": {"y": 1}}, [7]),
        (",y\n1,y\n2,2", {"missing": "y"}, [np.nan, 2]),
        ("имя,y\nЮлия,3".encode("cp1251"), {"encoding": "cp1251"}, [3]),
        ("scale,y\nTotal,9\nVerbal,4\nTotal,8\nVerbal,3", {}, [9, 4, 8, 3]),
        ("kind,y\nAML,9\nCML,4\nCLL,8\nALL,3", {}, [9, 4, 8, 3]),
        ("scale,y\na,1\nb,2\ntotal,9", {"where": {"scale": ["a", "b", "total"]}}, [1, 2, 9]),
    ],
)
def test_numbers(saved, content, options, expected):
    dataset = read(saved(content), Selection(**options), {"y": Column(blanks=True)})
    np.testing.assert_array_equal(dataset.groups[0].table["y"], expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize(
    "label", ["é", "Å", "µg", "Größe", "€5", "Ærø", "d\u2019été", "±½°", "AÇÃO", "créée"]
)
def test_short_files_keep_their_accents(saved, label, encoding):
    dataset = read(saved(f"g\n{label}".encode(encoding)), Selection(), {"g": Column(str)})
    assert dataset.groups[0].table["g"].tolist() == [label]


def test_another_code_page_is_read_as_windows_1252_with_a_note(saved):
    dataset = read(saved("g\nЮлия".encode("cp1251")), Selection(), {"g": Column(str)})
    assert "set `encoding`" in dataset.notes[-1]


def test_a_plain_csv_imports_no_other_reader(saved):
    script = (
        "import sys; from anysampler.tables import Selection, read; assert 'pandas' not in sys.modules;"
        "read(sys.argv[1], Selection(), {});"
        "assert not {'rdata', 'python_calamine', 'charset_normalizer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved("x,y\n1,2")], check=True)
