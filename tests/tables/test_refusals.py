"""What cannot be read safely is refused, with its place and cause."""

import gzip
import struct

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anysampler.core.errors import InputError
from anysampler.core.table import Column
from anysampler.tables import Selection, limits, read

COLUMNS = {
    "n": Column(int, optional=True),
    "y": Column(blanks=True),
    "hit": Column(bool, optional=True),
    "phase": Column(str, optional=True, choices=("train", "test")),
}

REFUSALS = [
    ("x,y\n1,2\n\n2,>1700", {}, "row 4, column 'y' ('>1700'): this is not a number"),
    ("Title\nx,Y\ns,ms\n1,2", {}, "row 3, column 'Y' ('ms'): this is not a number"),
    ("x,rt\n1,5%", {"columns": {"y": "rt"}}, "row 2, column 'rt' ('5%')"),
    ("x,y\n1,1_000", {}, "row 2, column 'y' ('1_000')"),
    ("x,y\n1,inf", {}, "row 2, column 'y' ('inf')"),
    ("x,y\n1,1e999", {}, "row 2, column 'y' ('1e999'): this is not a finite"),
    ("x,y\n1,2\n2,no", {}, "row 3, column 'y' ('no')"),
    ("x,y\n1,2\nx,y\n3,4", {}, "row 3, column 'y' ('y')"),
    ('x,y\n1,"1,234"', {}, "row 2, column 'y' ('1,234'): this is 1234 with decimal = \".\" and 1.234 with"),
    ('x,y\n1,1.234\n2,0.5\n3,"1,234"', {}, "row 4, column 'y' ('1,234')"),
    ('x,y\n"1,2","1,234"', {}, "row 2, column 'y' ('1,234')"),
    ("x;y\n1;1,234", {}, "row 2, column 'y' ('1,234')"),
    ("x,y\n1,800\n2,1.200", {}, "row 3, column 'y' ('1.200')"),
    ("g,y\n1,1\n#REF!,2", {"by": "g"}, "row 3, column 'g' ('#REF!'): this is a spreadsheet's error"),
    ("g,y\n1,1\nNaN,2", {"by": "g"}, "row 3, column 'g' ('NaN'): every row needs a group"),
    ("x;y\n1;1.234", {}, "row 2, column 'y' ('1.234')"),
    ("x\ty\n0,5\t1.234", {}, "row 2, column 'y' ('1.234')"),
    ("x;y\n1;1,5\n2;2.5", {}, "row 3, column 'y' ('2.5'): the decimal mark of this column is ','"),
    ("x,y\n1,2.5", {"decimal": ","}, "row 2, column 'y' ('2.5')"),
    ("n,y\n1.5,1", {}, "row 2, column 'n' ('1.5'): this is not a whole number"),
    ("n,y\n9007199254740993,1", {}, "row 2, column 'n' ('9007199254740993'): this is too large"),
    ("n,y\n,1", {}, "row 2, column 'n' (blank): this is missing"),
    ("n,y\n999,1", {"missing": 999}, "row 2, column 'n' ('999'): this is missing"),
    ("hit,y\n2,1", {}, "row 2, column 'hit' ('2'): expected TRUE/FALSE"),
    ("phase,y\ntrian,1", {}, "row 2, column 'phase' ('trian'): unknown label 'trian'. Did you mean 'train'?"),
    ("g,y\na,1\nb,2\nTotal:,9", {}, "row 4, column 'g' ('Total:'): this looks like a row of totals"),
    ("g,y\na,1\nb,2\nc,3\nMean,2", {}, "row 5, column 'g' ('Mean')"),
    ("g,y\na,1\nb,2\nAll,3", {}, "row 4, column 'g' ('All')"),
    ("g,y\na,1\na,2\na Total,3\nb,5", {}, "row 4, column 'g' ('a Total')"),
    ("g,y\na,1\nb,2\nTotal,3\na,4\nb,5\nTotal,9", {}, "row 4, column 'g' ('Total')"),
    ("g,y\na,1\nb,2\nc,4\n,7", {}, "row 5: its numbers are the sums of those above"),
    ("n,y\n5,1\n5,2\n6,4\n7,4\n23,11", {}, "row 6: its numbers are the sums of those above"),
    ("y,x,y\n1,2,3", {}, "columns 1 and 3 are both headed 'y'"),
    ("x,yy\n1,2", {}, "unknown column 'y'. Did you mean 'yy'?"),
    ("x,y\n1,2", {"columns": {"n": "count"}}, "unknown column 'count'"),
    ("x,y\n1,2", {"columns": {"y": 3}}, "there is no column 3"),
    ("1,2\n3,4", {"columns": {"y": 2}}, "column 2 starts with the number 2 where its header should be"),
    ("1,2\n3,4\nx,y\n5,6", {}, "row 2 looks like data, but the header is row 3"),
    ("", {}, "the table is empty"),
    (",,\n\n", {}, "the table is empty"),
    ("x,y\n,\n", {}, "no rows of data"),
    ("x,y\n1,2,5", {}, "row 2 has 3 cells but the header has 2, which leaves '5' over"),
    ("x,y,note\n1,2,\n1,2,5,", {}, "row 3 has 4 cells but the header has 3"),
    ("x,y\n1,\n2", {}, "row 3 has 1 cell but the header has 2"),
    ('y,note\n1,"late\n2,\n3,', {}, "row 2: one cell takes in the rows below it"),
    ('y,note\n1,"\n2,"\n3,', {}, "row 2: one cell takes in the rows below it"),
    ("g,y\na,1\n,2", {"by": "g"}, "row 3, column 'g' (blank): every row needs a group"),
    ("g,y\nNA,1", {"by": "g"}, "set na_is_label = true"),
    ("g,y\nAa,1\naa,2", {"by": "g"}, "row 3, column 'g' ('aa'): this differs from 'Aa' only in case"),
    ("g,y\nxK3b,1\nXk3b,2\nXK3b,3", {"by": "g"}, "only in case"),
    (
        "g,c,y\n1,a,1\n2,b,1\n1,b,1",
        {"by": "g", "keep": "c"},
        "row 4, column 'c' ('b'): this differs from row 2",
    ),
    ("x,n,y\n1,1,1\n1,2,1", {"average": "x"}, "row 3, column 'n' ('2'): this differs from row 2"),
    ("g,y\nTrain,1", {"where": {"g": ["Train", "Trian"]}}, "unknown value 'Trian'. Did you mean 'Train'?"),
    ("g,y\nF,1", {"where": {"g": 0}}, "unknown value 0"),
    ("g,y\na,1\nb,2", {"where": {"g": "a", "y": 2}}, "no row meets all"),
    ("g,y\nЃ,1".encode("cp1251"), {}, "name its encoding"),
    ("y\n1", {"encoding": "utf-9"}, "cannot be read with encoding = 'utf-9'"),
    (gzip.compress(b"y\n1", mtime=0), {}, "this is compressed"),
    (b"PK\x03\x04 cut short", {}, "cannot be read as a workbook"),
]


def refusal(source, declared=COLUMNS, **options):
    with pytest.raises(InputError) as caught:
        read(source, Selection(**options), declared)
    return str(caught.value)


@pytest.mark.parametrize(("content", "options", "expected"), REFUSALS)
def test_text(saved, content, options, expected):
    message = refusal(saved(content), **options)
    assert "trials.csv" in message
    assert expected in message


def test_a_misspelt_mapping(saved):
    assert "Did you mean 'phase'?" in refusal(saved("p,y\ntest,1"), columns={"phse": "p"})


def test_paths(tmp_path):
    assert "absent.csv: cannot be read: No such file" in refusal(tmp_path / "absent.csv")
    assert "this is not a file" in refusal(tmp_path)


def test_frames():
    assert "row 2, column 'y' ('inf')" in refusal({"y": [1, np.inf]})
    assert "equally long arrays" in refusal({"y": [1, 2], "n": [1]})
    assert "equally long arrays" in refusal(np.zeros(3))
    assert "row 1, column 'y' ('2024-03-01')" in refusal({"y": pd.to_datetime(["2024-03-01"])})


def test_workbooks(workbook):
    assert "trials.xlsx, row 3, column 'y' ('#DIV/0!')" in refusal(workbook(a=[["y"], [1], ["#DIV/0!"]]))
    assert "cell B2 has no saved result" in refusal(workbook(a=[["x", "y"], [1, "=A2*2"]]))
    assert "row 3, column 'y' ('1.200')" in refusal(workbook(a=[["y"], [80], ["1.200"]]))
    two = workbook(first=[["y"], [1]], second=[["y"], [2]])
    assert "sheets 'first', 'second' fit equally well" in refusal(two)
    assert "Did you mean 'second'?" in refusal(two, sheet="secnd")
    assert "the table is empty" in refusal(workbook(a=[]))


def test_rds(tmp_path, saved):
    rdata.write_rds(tmp_path / "list.rds", {"y": np.ones(2)})
    assert "list.rds: this holds no data frame" in refusal(tmp_path / "list.rds")
    assert "cannot be read as an .rds file" in refusal(saved("y\n1", "text.rds"))
    rdata.write_rda(tmp_path / "all.RData", {"d": pd.DataFrame({"y": [1.0]})})
    assert "use saveRDS" in refusal(tmp_path / "all.RData")
    rdata.write_rds(tmp_path / "twice.rds", pd.DataFrame({"y": [1.0], "~": [2.0]}), compression=None)
    twice = saved((tmp_path / "twice.rds").read_bytes().replace(b"~", b"y"), "twice.rds")
    assert "both headed 'y'" in refusal(twice)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("BYTES", "bytes"), ("ROWS", "rows"), ("COLUMNS", "columns"), ("CELLS", "cells")],
)
def test_limits(saved, monkeypatch, limit, expected):
    monkeypatch.setattr(limits, limit, 2)
    assert f"{expected} is past the limit of 2" in refusal(saved("y,a,b\n" + "1,2,3\n" * 3))


def test_small_files_that_would_fill_memory(workbook, saved, monkeypatch):
    def far_corner(page):
        page["ALL1000000"] = 1

    assert "limit" in refusal(workbook(far_corner, a=[["y"], [1]]))

    def symbol(name):
        return struct.pack(">4i", 2, 1, 0x40009, len(name)) + name

    sequence = b"X\n" + struct.pack(">4i", 3, 0x40300, 0x30500, 5) + b"UTF-8" + struct.pack(">i", 238)
    sequence += symbol(b"compact_intseq") + symbol(b"base") + struct.pack(">5i", 2, 13, 1, 13, 254)
    sequence += struct.pack(">2i3di", 14, 3, 2e9, 1, 1, 254)
    assert "2,000,000,000 rows is past the limit" in refusal(saved(sequence, "sequence.rds"))

    monkeypatch.setattr(limits, "BYTES", 100_000)
    assert "unpacked bytes" in refusal(saved(gzip.compress(bytes(200_000)), "zeros.rds"))
    assert "unpacked bytes" in refusal(workbook(a=[["y"], *[[1]] * 5000]))
    monkeypatch.setattr(limits, "ROWS", 2)
    assert "3 rows is past the limit" in refusal(workbook(a=[["y"], [1], [2]]))
    monkeypatch.undo()
    monkeypatch.setattr(limits, "LABEL_CHARACTERS", 1000)
    assert "too long for a label" in refusal({"g": ["a"] * 99 + ["b" * 20]}, {"g": Column(str)})


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["csv", "xlsx", "rds"]), st.data())
def test_damage_never_gives_a_traceback(tmp_path, saved, workbook, suffix, data):
    path = tmp_path / f"trials.{suffix}"
    if not path.exists():
        saved('"n","y",phase\n1,2.5,train\n2,"3.5",test\n')
        workbook(a=[["n", "y"], [1, 2.5]])
        rdata.write_rds(tmp_path / "trials.rds", pd.DataFrame({"y": [2.5, 2]}), compression=None)
        for whole in tmp_path.glob("trials.*"):
            assert read(whole, Selection(), COLUMNS).groups[0].table["y"][0] == 2.5
    content = path.read_bytes()
    at = data.draw(st.integers(0, len(content)))
    damage = data.draw(st.binary(max_size=4) | st.text('",;\n\r\t .', max_size=4).map(str.encode))
    damaged = saved(content[:at] + damage + content[at + data.draw(st.integers(0, 4)) :], f"damaged.{suffix}")
    try:
        [group] = read(damaged, Selection(), COLUMNS).groups
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert group.table["y"].dtype == float
