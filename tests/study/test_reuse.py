"""What a finished run gives: ArviZ's groups, the user's columns, HTML, and values to recover."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from study.project import FIT, edit, run, write_project

import anysampler
from anysampler import InputError
from anysampler.testing import recover

TABLE = "id,note,y\n1,secret,0.5\n1,<b>,1.5\n1,c,1.0\n2,d,39.5\n2,Жук,40.5\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_project()
    Path("project/table.csv").write_text(TABLE, "utf-8")


def test_a_study_has_a_dimension_for_its_groups_and_a_term_for_each_row():
    import arviz_stats

    result = anysampler.run("project/config.toml", changes={"sampler.draws": 2000}, workers=1)
    tree = result.to_datatree(log_likelihood=True, predictive=True)
    assert tree["posterior"]["mu"].dims == ("chain", "draw", "id")
    assert np.array_equal(tree["posterior"]["mu"].sel(id=2)[0], result.select(id=2).draws["mu"])
    assert tree["observed_data"]["id"].values.tolist() == [1, 1, 1, 2, 2]
    mu = tree["posterior"]["mu"].values[..., [0, 0, 0, 1, 1]]
    assert tree["log_likelihood"]["y"].values == pytest.approx(
        -0.5 * (tree["observed_data"]["y"].values - mu) ** 2
    )
    assert (tree["posterior_predictive"]["y"].values - mu).std() == pytest.approx(1, abs=0.03)
    first = result.select(id=1).to_datatree(log_likelihood=True)
    y, precision = np.array([0.5, 1.5, 1.0]), 2.01
    exact = norm.logpdf(y, (3 - y) / precision, (1 + 1 / precision) ** 0.5) + 0.5 * np.log(2 * np.pi)
    assert arviz_stats.loo(first, reff=1).elpd == pytest.approx(exact.sum(), abs=0.1)
    assert result.to_datatree(draws=50)["posterior"].sizes["draw"] == 50


def test_loo_works_where_a_term_is_the_same_in_every_draw():
    import arviz_stats

    edit("model.py", 'p["mu"] - OFFSET', 'p["mu"] * (data["y"] != 1)')
    result = anysampler.run("project/config.toml", workers=1).select(id=1)
    loo = arviz_stats.loo(result.to_datatree(log_likelihood=True), pointwise=True, reff=1)
    assert loo.elpd_i[2].item() == pytest.approx(-0.5, abs=1e-8)
    assert loo.pareto_k[2] < 0.5


def test_predictions_keep_other_columns_that_the_run_does_not_store(capsys):
    run(FIT)
    assert not any(
        b"s\0\0\0e\0\0\0c" in it.read_bytes() or b"secret" in it.read_bytes()
        for it in Path("project/run").iterdir()
    )
    assert run("predict project/run --out p.csv") == 0
    assert pd.read_csv("p.csv")["note"].tolist() == ["secret", "<b>", "c", "d", "Жук"]
    shutil.copy("project/table.csv", "moved.csv")
    edit("table.csv", "39.5", "39.6")
    assert run("predict project/run --out p.csv") == 0
    assert "note" not in pd.read_csv("p.csv")
    assert "--table FILE" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"load\(folder, table="):
        anysampler.load("project/run").plot("predictive", x="note")
    assert anysampler.load("project/run", table="moved.csv").predict(draws=2)["note"][3] == "secret"
    with pytest.raises(InputError, match="not the one that was fitted"):
        anysampler.load("project/run", table="project/table.csv").predict()


def test_other_columns_of_measurements_are_numbers_and_ids_stay_text():
    Path("project/table.csv").write_text("id;y;rt;item\n1;0,5;1,50;001\n1;1;0,25;002\n")
    rows = anysampler.run("project/config.toml").predict()
    assert rows[["rt", "item"]].values.tolist() == [[1.5, "001"], [0.25, "002"]]


def test_averaged_rows_keep_the_columns_that_they_share():
    table = {"id": [1] * 4, "block": list("abab"), "trial": [1, 2, 3, 4], "y": [1.0, 2, 3, 4]}
    rows = anysampler.run(
        "project/config.toml", changes={"data.path": table, "data.average": "block"}
    ).predict()
    assert rows[["block", "y"]].values.tolist() == [["a", 2], ["b", 3]]
    assert "trial" not in rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251", "utf-16"])
def test_new_rows_may_be_unicode_whatever_the_fitted_table_was(encoding):
    Path("project/table.csv").write_text(TABLE, "cp1251")
    Path("new.csv").write_text("id,note\n1,Жук\n", encoding)
    result = anysampler.run("project/config.toml", changes={"data.encoding": "cp1251"}, workers=1)
    assert result.predict("new.csv")["note"].tolist() == ["Жук"]


def test_a_pattern_is_one_table_whose_files_are_spared(capsys):
    Path("project/s10.csv").write_text("Y;note\n2,5;a\n3,5;b\n")
    Path("project/s2.csv").write_text("note,y\nc,1.25\n")
    assert run(f"{FIT} --set data.path=s*.csv --set data.by=file") == 0
    rows = anysampler.load("project/run").predict()[["file", "note", "y"]].values.tolist()
    assert rows == [["s2.csv", "c", 1.25], ["s10.csv", "a", 2.5], ["s10.csv", "b", 3.5]]
    assert run("predict project/run --out project/s2.csv") == 2
    for text, cause in {"y\n1\nlate\n": r"s3.csv, row 3", "z\n1\n": "s3.csv: unknown column 'y'"}.items():
        Path("project/s3.csv").write_text(text)
        with pytest.raises(InputError, match=cause):
            anysampler.run("project/config.toml", changes={"data.path": ["s2.csv", "s3.csv"], "data.by": []})
    with pytest.raises(InputError, match="no file matches"):
        anysampler.run("project/config.toml", changes={"data.path": "*.tsv"})


def test_recover_simulates_a_run_from_its_fitted_values():
    edit("config.toml", "[sampler]", '[priors]\nmu = { name = "normal", mu = 0, sigma = 30 }\n[sampler]')
    run(FIT)
    Path("project/table.csv").unlink()
    assert run("recover project/run --simulations 10 --workers 1 --out out") == 0
    estimates = pd.read_csv("out/estimates.csv")
    assert estimates["truth"].to_numpy() == pytest.approx([1, 40] * 5, abs=2.5)
    recovered = recover(anysampler.load("project/run"), simulations=10, workers=1)
    assert recovered.table("estimates")["truth"].tolist() == pytest.approx(estimates["truth"].tolist())
    assert "<td" in recovered._repr_html_()
    with pytest.raises(InputError, match="only `seed` can change"):
        recover("project/run", changes={"fixed.mu": 1})


def test_a_notebook_gets_escaped_html_and_python_gets_keywords(capsys):
    html = anysampler.run("project/config.toml", "run", changes={"data.by": "note"}, workers=1)._repr_html_()
    assert ">&lt;b&gt;</td>" in html
    assert "5 fits: 5 ok" in html
    assert run("fit project/config.toml --out run") == 2
    assert "pass --overwrite" in capsys.readouterr().err
    with pytest.raises(InputError, match="pass overwrite=True"):
        anysampler.run("project/config.toml", "run")
