import json

import numpy as np
import pandas as pd
import pytest
from ebm.plain import PLAIN, TUTORIAL, distributions, fit


def test_the_tutorials_data_give_22_wrong_stages(outside):
    path = outside / "ebm" / "tutorial.csv"
    result = fit(path, PLAIN, fixed=distributions(TUTORIAL) | {"order": list(TUTORIAL)})
    stages = result.table("stages")
    truth = pd.read_csv(path).groupby("participant").k_j.first()
    assert len(stages) == 100
    assert (stages.stage.to_numpy() != truth[stages.participant].to_numpy()).sum() == 22


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("mci", ["unknown", "diseased"])
def test_amyloid_comes_first_though_a_third_of_the_controls_have_it(outside, mci, seed):
    table = pd.read_csv(outside / "ebm" / "preclinical.csv").rename(columns={"diagnosis": "diseased"})
    groups = {"healthy": ["CN"], "diseased": ["AD"], "unknown": []}
    groups[mci].append("MCI")
    result = fit(table, {"biomarkers": list(table.columns[2:-1]), "groups": groups}, seed=seed)
    controls = table.diseased == "CN"
    truth = (table.true_stage[controls] > 0).mean()
    assert result.status == "ok"
    assert result.table("order").set_index("biomarker").p1["amyloid"] > 0.9
    assert result.draws["preclinical_share"].mean() == pytest.approx(truth, abs=0.08)
    assert 1 - result.table("stages").p0[controls].mean() == pytest.approx(truth, abs=0.08)


def test_bench_files_converge_with_less_error_than_pysaebm(outside):
    """Each experiment's first file of 50 participants. The benchmark runs all 36 files."""
    folder = outside / "ebm" / "bench"
    truths = json.loads((folder / "truth.json").read_text())
    names = [min(name for name in truths if name.startswith(f"e{n}_j50_")) for n in range(1, 10)]
    errors = []
    for name in names:
        table, truth = pd.read_csv(folder / name), truths[name]
        result = fit(table)
        assert result.status == "ok"
        found = result.table("order").biomarker.map(truth["true_order"]).to_numpy()
        stages = result.predict(table.drop(columns="diseased")).stage
        errors.append(
            [np.triu(found[:, None] > found).sum() / 45, (stages - truth["true_stages"]).abs().mean()]
        )
    peer = pd.read_csv(folder / "peer_results.csv").set_index("file").loc[names]
    assert (np.mean(errors, axis=0) < peer[["tau_distance", "staging_mae"]].mean()).all()
