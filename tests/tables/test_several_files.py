"""Several files as one table."""

import pytest

from anysampler.core.errors import InputError
from anysampler.core.table import Column
from anysampler.tables import Selection, read


@pytest.fixture
def several(saved, tmp_path):
    def read_all(*contents, **options):
        for at, content in enumerate(contents):
            saved(content, f"s{5 * at + 5}.csv")
        return read(tmp_path / "s*.csv", Selection(**options), {"y": Column(blanks=True)})

    return read_all


def test_each_has_its_own_layout_and_decimal_mark(several):
    groups = several("Title\nx;Y\n0,5;1,250\n", "y,x\n1.250,0.5\n2,1\n", by="file").groups
    assert [(it.labels["file"], it.table["y"].tolist(), it.table.lines.tolist()) for it in groups] == [
        ("s5.csv", [1.25], [3]),
        ("s10.csv", [1.25, 2], [2, 3]),
    ]


def test_a_position_serves_if_its_headers_read_alike(several):
    [group] = several("x,RT\n1,2\n", "x,rt\n3,4\n", columns={"y": 2}).groups
    assert group.table["y"].tolist() == [2, 4]


def test_missing_codes_are_counted_over_all(several):
    notes = several("y\n1\n?\n", "y\n999\n2\n", missing=["?", 999]).notes
    assert "In 'y', read 2 cells with a missing code as blank." in notes


def test_a_column_named_file_is_kept(several):
    cells = several("file,y\na.png,1\n", "y\n2\n").cells
    assert cells.fillna("").values.tolist() == [["a.png", "1", "s5.csv"], ["", "2", "s10.csv"]]


@pytest.mark.parametrize(
    ("contents", "options", "expected"),
    [
        (["Y,y\n1,2\n", "y,Y\n3,4\n"], {}, "s10.csv: 'y' would be column 1"),
        (["Y,y\n1,2\n", "Y\n3\n"], {}, "s10.csv: 'y' would be column 1"),
        (["x,rt\n1,2\n", "rt,x\n3,4\n"], {"columns": {"y": 2}}, "s10.csv: 'y' would be column 2, 'x'"),
        (["y\n1\n", "y\n"], {}, "s10.csv: the table has no rows"),
        (["g,y\na,1\nb,2\nc,4\n,7\n", "g,y\na,1\n"], {}, "s5.csv, row 5: its numbers are the sums"),
    ],
)
def test_a_refusal_names_the_file(several, contents, options, expected):
    with pytest.raises(InputError, match=expected):
        several(*contents, **options)
