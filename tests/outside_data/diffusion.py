"""The example's drift-diffusion simulator with its exact density (Navarro and Fuss 2009), and real people."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

Diffusion = runpy.run_path(Path(__file__).parents[2] / "examples" / "diffusion" / "model.py")["Diffusion"]


class Exact(Diffusion):
    def prepare(self, table):
        return super().prepare(table) | table

    def log_likelihood(self, p, data):
        """Three terms of the series for short times, or of that for long ones."""
        a, v, t = p["boundary"], p["drift"][:, data["index"]], np.maximum(data["rt"] - p["delay"], 1e-9)
        u = t / a**2
        e, f = np.exp(-1 / u), np.exp(-4 * np.pi**2 * u)
        short = np.log(np.abs(1 - 3 * e + 5 * e**3) / np.sqrt(8 * np.pi * u**3)) - 1 / (8 * u)
        long = np.log(np.abs(1 - 3 * f + 5 * f**3) * np.pi) - np.pi**2 * u / 2
        return (
            np.where(u < 0.16, short, long) - 2 * np.log(a) + v * a * (data["response"] - 0.5) - v**2 * t / 2
        )


def trials(folder):
    """Of 14 people (Cavanagh and others 2011)."""
    return pd.read_csv(folder / "diffusion" / "cavanagh_theta_nn.csv").rename(columns={"subj_idx": "person"})


def gaps(draws, exact, names=("drift", "boundary", "delay")):
    """Each mean's distance from the exact one, in its sds, and each sd over the exact one."""
    ours, theirs = (np.hstack([it[name] for name in names]) for it in (draws, exact))
    return np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0), ours.std(
        axis=0
    ) / theirs.std(axis=0)
