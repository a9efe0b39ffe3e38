"""Textbook prospect theory on the gambles of Sokol-Hessner et al. (2009). Its powers overflow far out."""

import numpy as np
import pandas as pd
import pytest

import anysampler
from anysampler import LogNormal, Model


class Prospect(Model):
    columns = {"gain": float, "loss": float, "cert": float, "gamble": int}

    def priors(self, data):
        return {"lam": LogNormal(0.3, 0.7), "rho": LogNormal(-0.1, 0.3), "tau": LogNormal(0.5, 1)}

    def log_likelihood(self, p, data):
        gain, loss, sure = (np.abs(data[name]) ** p["rho"] for name in ("gain", "loss", "cert"))
        odds = p["tau"] * (gain / 2 - p["lam"] * loss / 2 - sure)
        return -np.logaddexp(0, np.where(data["gamble"], -odds, odds))

    def derived(self, p, data):
        return {"ln_lam": np.log(p["lam"])}


def test_no_fit_fails_and_reappraisal_lowers_loss_aversion(outside):
    files = [outside / "population" / f"ra_data_{it}.txt" for it in ("attend", "reappraisal")]
    table = pd.concat([pd.read_csv(it, sep="\t") for it in files])
    result = anysampler.fit(Prospect, table, by=["cond", "subjID"], seed=1, workers=1)
    assert (len(result.fits), result.status) == (60, "ok")
    means = result.summary().query("parameter == 'ln_lam'").groupby("cond")["mean"].mean()
    assert means.diff().iloc[-1] == pytest.approx(-0.16, abs=0.02)
