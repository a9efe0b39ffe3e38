"""The studies that have reference posteriors, as a user would write them. A benchmark fits them too."""

import numpy as np
import pandas as pd

from anysampler import LogNormal, Model, Normal


class Reversal(Model):
    columns = {"left_pays": float, "right_pays": float, "choice": int}
    response = "choice"

    def priors(self, data):
        return {
            "a_pos": Normal(0, 1.5),
            "a_neg": Normal(0, 1.5),
            "beta": LogNormal(1, 1),
            "stick": Normal(0, 1),
        }

    def log_likelihood(self, p, data):
        a_pos, a_neg = 1 / (1 + np.exp(-p["a_pos"])), 1 / (1 + np.exp(-p["a_neg"]))
        values, last, odds = [np.full_like(a_pos, 0.5)] * 2, 0, []
        for left, right, choice in zip(data["left_pays"], data["right_pays"], data["choice"], strict=True):
            odds.append((2 * choice - 1) * (p["beta"] * (values[1] - values[0]) + p["stick"] * last))
            pay, last = right if choice else left, 2 * choice - 1
            values[choice] = values[choice] + (a_pos if pay else a_neg) * (pay - values[choice])
        return -np.log1p(np.exp(-np.hstack(odds)))


class Prospect(Model):
    columns = {"gain": float, "loss": float, "cert": float, "gamble": int}

    def priors(self, data):
        return {"lam": LogNormal(0.3, 0.7), "rho": LogNormal(-0.1, 0.3), "tau": LogNormal(0.5, 1)}

    def log_likelihood(self, p, data):
        gain, loss, sure = (np.abs(data[name]) ** p["rho"] for name in ("gain", "loss", "cert"))
        odds = p["tau"] * (gain / 2 - p["lam"] * loss / 2 - sure)
        return -np.logaddexp(0, np.where(data["gamble"], -odds, odds))


def study(folder, name):
    """A model, its table, and its [population]."""
    folder = folder / "population"
    if name == "gambles":
        parts = [pd.read_csv(folder / f"ra_data_{it}.txt", sep="\t") for it in ("attend", "reappraisal")]
        return Prospect, pd.concat(parts), {"over": "subjID", "effects": {"lam": "C(cond)"}}
    effects = dict.fromkeys(["a_pos", "a_neg", "beta", "stick"], "group")
    return Reversal, pd.read_csv(folder / f"{name}.csv"), {"over": "person", "effects": effects}
