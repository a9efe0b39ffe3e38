"""Textbook prospect theory on the gambles of Sokol-Hessner et al. (2009). Its powers overflow far out."""

import numpy as np
import pytest
from outside_data.studies import Prospect, study

import anysampler


class WithLog(Prospect):
    def derived(self, p, data):
        return {"ln_lam": np.log(p["lam"])}


def test_no_fit_fails_and_reappraisal_lowers_loss_aversion(outside):
    result = anysampler.fit(WithLog, study(outside, "gambles")[1], by=["cond", "subjID"], seed=1, workers=1)
    assert (len(result.fits), result.status) == (60, "ok")
    means = result.summary().query("parameter == 'ln_lam'").groupby("cond")["mean"].mean()
    assert means.diff().iloc[-1] == pytest.approx(-0.16, abs=0.02)
