"""Any table, saved in any form, reads back as it was; so does the copy that we write of it."""

import csv
import io

import numpy as np
import pandas as pd
import rdata
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anysampler.core.table import Column
from anysampler.tables import Selection, read, write

COLUMNS = {"id": Column(str), "n": Column(int), "y": Column(blanks=True), "hit": Column(bool)}
LABELS = st.text('bc019é€,;|"=+-@ ', min_size=1, max_size=6).map(lambda label: " ".join(label.split()) or "0")
NUMBERS = st.floats(-1e12, 1e12, allow_subnormal=False).map(lambda y: float(f"{y:.14g}"))
ROWS = st.lists(
    st.tuples(LABELS, st.integers(-(10**9), 10**9), st.none() | NUMBERS, st.booleans()), max_size=6
)
# The first row shows the decimal mark. Its large count keeps a later row from being a sum by chance.
TABLES = ROWS.map(lambda rows: [("007", 2 * 10**9 + 1, 0.5, True), *rows])
MANY = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_reads_back(path, rows):
    expected = dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))
    expected["y"] = np.array(expected["y"], float)
    copy = path.with_name("copy.csv")
    for source in (path, copy):
        dataset = read(source, Selection(), COLUMNS)
        for name, values in expected.items():
            np.testing.assert_array_equal(dataset.groups[0].table[name], values)
        write(dataset.cells, copy, dataset.decimal)


@MANY
@given(TABLES, st.data())
def test_text(saved, rows, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    mark, blank = choose(".", ","), choose("", "NA", "NaN")
    truths, case = choose(("0", "1"), ("FALSE", "TRUE"), ("no", "Yes")), choose(str.upper, " {} ".format, str)
    lines = [list(map(case, COLUMNS))]
    lines += [
        [g, n, blank if y is None else repr(y).replace(".", mark), truths[hit]] for g, n, y, hit in rows
    ]
    if choose(False, True):
        lines = [[at or "", *line] for at, line in enumerate(lines)]
    lines.insert(data.draw(st.integers(0, len(lines))), choose([], [""] * len(lines[0])))
    file = io.StringIO()
    csv.writer(
        file,
        delimiter=choose(",", ";", "\t", "|"),
        lineterminator=choose("\n", "\r\n", "\r"),
        quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    ).writerows(choose([], [["Study 1, by id"]]) + lines)
    assert_reads_back(saved(file.getvalue().encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))), rows)


@settings(MANY, max_examples=30)
@given(TABLES)
def test_workbook(workbook, rows):
    def as_text(page):
        for cell in page["A"]:
            cell.data_type = "s"

    assert_reads_back(workbook(as_text, data=[list(COLUMNS), *rows]), rows)


@settings(MANY, max_examples=30)
@given(TABLES, st.sampled_from([object, "category"]))
def test_rds(tmp_path, rows, kind):
    frame = pd.DataFrame(rows, columns=list(COLUMNS)).astype({"id": kind, "n": float, "y": float})
    rdata.write_rds(tmp_path / "trials.rds", frame)
    assert_reads_back(tmp_path / "trials.rds", rows)
