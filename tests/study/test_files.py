"""No command loses a user's file, and a run folder is safe to move and to share."""

import shutil
from pathlib import Path

import pytest
from study.project import FIT, contents, edit, run

import anysampler
from anysampler import InputError
from anysampler.planning.paths import unrooted
from anysampler.testing import recover

pytestmark = pytest.mark.usefixtures("project")
ONE = f"{FIT} --set data.where.id=1"


@pytest.mark.parametrize("ledger", [True, False])
def test_overwrite_deletes_only_what_was_written(ledger):
    assert run(ONE) == run("report project/run") == 0
    shutil.copy("project/run/figures/corner.png", "project/run/figures/final.png")
    if not ledger:
        Path("project/run/.written.json").unlink()
    assert run(f"{FIT} --overwrite") == 0
    assert [it.name for it in Path("project/run/figures").iterdir()] == ["final.png"]
    assert not Path("project/run/report.html").exists()


@pytest.mark.parametrize("more", ["", "--overwrite"])
@pytest.mark.parametrize("name", ["summary.csv", "spread.csv"])
def test_an_edited_table_is_the_users(capsys, name, more):
    run(FIT)
    Path("project/run", name).write_text("my notes")
    assert run(f"{FIT} {more}") == 2
    assert name in capsys.readouterr().err
    assert Path("project/run", name).read_text() == "my notes"
    Path("project/run", name).rename("notes.csv")
    assert run(f"{FIT} {more}") == 0


def test_a_run_does_not_replace_the_table_that_it_reads(capsys):
    run(FIT)
    before = Path("project/run/summary.csv").read_text()
    assert run(f"{FIT} --overwrite --set data.path=run/summary.csv --set data.columns.y=mean") == 2
    assert "would be replaced by the results" in capsys.readouterr().err
    assert Path("project/run/summary.csv").read_text() == before


def test_a_report_overwrites_no_file_of_the_users_or_of_another_run():
    result = anysampler.run("project/config.toml").select(id=1)
    Path("paper/figures").mkdir(parents=True)
    for name in ("report.html", "figures/corner.png"):
        Path("paper", name).write_text("mine")
    with pytest.raises(InputError, match="is your file"):
        result.report("paper")
    Path("paper/report.html").unlink()
    assert "not saved as corner.png" in result.report("paper").read_text("utf-8")
    assert Path("paper/figures/corner.png").read_text() == "mine"
    run(FIT)
    with pytest.raises(InputError, match="holds another run"):
        result.report("project/run")


def test_a_good_page_is_not_replaced_by_errors(capsys):
    assert run(ONE) == run("report project/run") == 0
    before = contents("project/run")
    edit("model.py", "    def derived", "    def figures(self, study):\n        1 / 0\n\n    def derived")
    assert run("report project/run") == 2
    assert "ZeroDivisionError" in capsys.readouterr().err
    Path("project/model.py").unlink()
    assert run("report project/run") == 2
    assert contents("project/run") == before


@pytest.mark.parametrize("command", ["predict moved/run", "simulate moved/config.toml"])
def test_out_overwrites_no_input_and_no_runs_file(command):
    assert run(FIT) == run(f"{FIT} --out project/other") == 0
    shutil.move("project", "moved")
    before = contents("moved")
    for file in [*before, "moved/run/report.html"]:
        assert run(f"{command} --out {file}") == 2, file
    assert contents("moved") == before
    assert run(f"{command} --out moved/run/new.csv") == run(f"{command} --out moved/run/new.csv") == 0


def test_predict_knows_the_fitted_table_wherever_it_is():
    run(FIT)
    shutil.move("project/table.csv", "renamed.csv")
    assert run("predict project/run --out renamed.csv") == 2


def test_simulate_spares_a_file_with_the_name_of_its_second_output():
    Path("s_parameters.csv").write_text("mine")
    assert run("simulate project/config.toml --out s.csv") == 2
    assert Path("s_parameters.csv").read_text() == "mine"


def test_recover_spares_the_users_files():
    command = "recover project/config.toml --simulations 10 --workers 1 --out out --overwrite"
    assert run(command) == 0
    Path("out/recovery.csv").write_text("mine")
    assert run(command) == 2
    assert Path("out/recovery.csv").read_text() == "mine"


def test_a_copied_project_reads_its_own_model():
    run(FIT)
    shutil.copytree("project", "copy")
    edit("model.py", "import sys", "raise ImportError")
    assert run("predict copy/run --out p.csv") == 0


def test_a_run_that_moves_alone_finds_its_model(monkeypatch, capsys):
    run(FIT)
    shutil.move("project/run", "archive")
    assert run("predict archive --out p.csv") == 0
    monkeypatch.chdir("archive")
    assert run("predict . --out p.csv") == 2
    assert "--project" in capsys.readouterr().err
    assert run("predict . --out p.csv --project ../project") == 0


@pytest.mark.parametrize("home", ["ada_lovelace", "elsewhere"])
def test_no_folder_holds_an_absolute_path_or_the_users_name(tmp_path, monkeypatch, home):
    monkeypatch.setenv("LOGNAME", "ada_lovelace")
    monkeypatch.setenv("HOME", str(tmp_path / home))
    edit("model.py", 'response = "y"', 'response = "y"\n    side: str = ""')
    edit("model.py", '{"spread"', 'open(self.side + "x" * (int(data["y"][0]) == 39)).close() or {"spread"')
    (tmp_path / "ada_lovelace").mkdir()
    own = Path(shutil.move("project", tmp_path / "ada_lovelace" / "my work"))
    changes = {
        "sweep.data.path": [str(own / "table.csv")],
        "model.name": f"{own}/model.py:Mean",
        "model.side": str(own / "offset.csv"),
    }
    with pytest.warns(anysampler.UntrustedFit, match="No such file or directory: 'offset.csvx'"):
        anysampler.run(own / "config.toml", "shared/run", changes=changes, workers=1)
        result = anysampler.load("shared/run")
    assert result.model(0).side == str(own / "offset.csv")
    result.report()
    recover(own / "config.toml", "shared/recover", changes=changes, simulations=10, workers=1)
    for file, content in contents("shared").items():
        assert b"ada_lovelace" not in content and tmp_path.name.encode() not in content, file


def test_only_real_paths_are_cut_from_a_message(tmp_path):
    text = f"{tmp_path}/a.csv, row 2: /ba/ is not in km/h, nor x /y/ z. See {tmp_path}"
    assert unrooted(text) == "a.csv, row 2: /ba/ is not in km/h, nor x /y/ z. See a folder"
