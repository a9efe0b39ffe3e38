import csv

import numpy as np
import pandas as pd
import pytest

from anysampler.core.errors import InputError
from anysampler.core.table import Column
from anysampler.tables import Selection, read, replacing, write


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_formulas_stay_text_and_read_back(tmp_path, name, separator):
    labels = ["=1+1", "@x", "+a", "-a", "-1+2", "'=b", "-1.5", "é"]
    write(pd.DataFrame({"=g": labels, "y": -1 / 3}), tmp_path / name)
    with open(tmp_path / name, encoding="utf-8", newline="") as file:
        texts, numbers = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert texts == ("'=g", "'=1+1", "'@x", "'+a", "'-a", "'-1+2", "''=b", "-1.5", "é")
    assert set(numbers[1:]) == {"-0.3333333333333333"}
    assert [group.labels["=g"] for group in read(tmp_path / name, Selection(by="=g"), {}).groups] == labels


def test_a_decimal_comma_file_keeps_its_cells(tmp_path, saved):
    dataset = read(saved("id;x;;;y\n001;1,250;a;NA;0,5\n"), Selection(), {"x": Column(), "y": Column()})
    write(dataset.cells.assign(y=np.array([-2.25])), tmp_path / "out.csv", dataset.decimal)
    assert (tmp_path / "out.csv").read_text() == "id;x;; ;y\n001;1,250;a;NA;-2,25\n"


def test_a_failure_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def fill_disk(frame, stream, **_):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    path = saved("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_disk)
    with pytest.raises(InputError, match=r"trials\.csv: cannot be written: No space"):
        write(pd.DataFrame({"y": [1]}), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["absent/out.csv", "out.xlsx", "."])
def test_places_that_cannot_take_a_table(tmp_path, name):
    with pytest.raises(InputError, match="written"):
        write(pd.DataFrame({"y": [1]}), tmp_path / name)


def test_replacing_shows_the_whole_file_or_the_old_one(saved):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    with replacing(path) as stream:
        stream.write(b"new")
        stream.seek(0)
        assert (stream.read(), path.read_text()) == (b"new", "old")
    assert [file.read_text() for file in path.parent.iterdir()] == ["new"]
