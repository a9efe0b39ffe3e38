"""The neural sampler on response times, against the exact likelihood.

python benchmarks/diffusion.py FOLDER real         the 14 people of FOLDER/diffusion, one by one
python benchmarks/diffusion.py FOLDER simulated    14 people simulated at their fitted values
python benchmarks/diffusion.py FOLDER pooled       the real people as a population
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ROOT, table

import anysampler

sys.path.append(str(ROOT / "tests"))
from outside_data.diffusion import Diffusion, Exact, gaps, trials

warnings.simplefilter("ignore", anysampler.UntrustedFit)


def both(people, **settings):
    exact = anysampler.fit(Exact, people, seed=1, workers=1, **settings)
    began = time.process_time()
    ours = anysampler.fit(Diffusion, people, sampler="neural", seed=1, workers=1, **settings)
    print(f"neural took {time.process_time() - began:.0f} CPU seconds")
    return zip(ours.fits, exact.fits, strict=True)


def simulated(people):
    """All on the first person's design."""
    design, rng, model = people[people["person"] == 0], np.random.default_rng(1), Diffusion()
    for at, fit in enumerate(anysampler.fit(Exact, people, by="person", seed=1, workers=1).fits):
        y = model.simulate({name: x[:1] for name, x in fit.draws.items()}, model.prepare(design), rng)
        yield design.assign(person=at, response=y["response"][0], rt=y["rt"][0])


def one_by_one(people):
    for ours, exact in both(people, by="person"):
        shifts, widths = gaps(ours.draws, exact.draws)
        near = (shifts < 0.5) & (abs(widths - 1) < 0.3)
        yield ours.labels["person"], ours.status, *shifts, *widths, f"{near[:3].all()}", f"{near.all()}"


parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("what", choices=["real", "simulated", "pooled"])
asked = parser.parse_args()
people = trials(asked.folder)
if asked.what == "pooled":
    ((ours, exact),) = both(people, population={"over": "person"})
    names = [it for it in exact.free if it.endswith(":mean")]
    print(ours.message, "\nThe exact fit is", exact.status)
    table(
        ours.status,
        ["mean of", "shift, in sds", "sd ratio"],
        zip(names, *gaps(ours.draws, exact.draws, names), strict=True),
    )
else:
    names = ["LL", "WL", "WW", "boundary", "delay"]
    header = ["person", "status", *(f"{it}: {what}" for what in ("shift", "sd ratio") for it in names)]
    rows = one_by_one(people if asked.what == "real" else pd.concat(simulated(people)))
    table(f"The {asked.what} people", [*header, "drifts near", "all near"], rows)
