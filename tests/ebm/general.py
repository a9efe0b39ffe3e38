"""Subtypes, levels, covariates and visits, written from their equations without the plugin.

A biomarker is ("mixture", theta_mean, theta_sd, phi_mean, phi_sd), ("zscore", levels, z_max) or
("ordinal", q). An order lists biomarkers, each once for each of its events.
"""

import itertools

import numpy as np
import pandas as pd
from ebm.plain import NORMALS
from scipy.stats import cauchy, norm, poisson

Q = [[0.8, 0.15, 0.05], [0.2, 0.7, 0.1], [0.05, 0.25, 0.7]]


def levels_of(marker):
    return {"mixture": [None], "zscore": marker[1], "ordinal": [1, 2]}[marker[0]]


def events(markers):
    return [name for name, marker in markers.items() for _ in levels_of(marker)]


def all_orders(markers):
    return sorted(set(itertools.permutations(events(markers))))


def positions_in(order, markers):
    return [at for name in markers for at, it in enumerate(order, 1) if it == name]


def labelled(order, markers):
    """As `[fixed]` takes it."""
    left = {name: list(levels_of(marker)) for name, marker in markers.items()}
    return [name if markers[name][0] == "mixture" else f"{name}:{left[name].pop(0)}" for name in order]


def stated(markers):
    """The options and fixed values that say what these biomarkers are."""
    of = {kind: {name: it for name, it in markers.items() if it[0] == kind} for kind in ("zscore", "ordinal")}
    options = {"biomarkers": list(markers), "kind": {name: it[0] for name, it in markers.items()}}
    options |= {"scales": {name: [0, 1] for name in markers}, "falling": []}
    options["levels"] = {name: it[1] for name, it in of["zscore"].items()}
    options["levels"] |= {name: [0, 1, 2] for name in of["ordinal"]}
    options["z_max"] = {name: it[2] for name, it in of["zscore"].items()}
    fixed = {f"q_{name}": it[1] for name, it in of["ordinal"].items()}
    if mixtures := {name: it for name, it in markers.items() if it[0] == "mixture"}:
        fixed |= {key: {name: it[at] for name, it in mixtures.items()} for at, key in enumerate(NORMALS, 1)}
    return options, fixed


def course(name, marker, order):
    """At each stage, an ordinal biomarker's chances; or else the means and sds."""
    at, stages = positions_in(order, [name]), np.arange(len(order) + 1)
    level = np.searchsorted(at, stages, "right")
    if marker[0] == "zscore":
        return np.interp(stages + 0.5, [0, *at, len(stages)], [0, *marker[1], marker[2]]), np.ones(
            len(stages)
        )
    if marker[0] == "mixture":
        return np.where(level, marker[1], marker[3]), np.where(level, marker[2], marker[4])
    return np.array(marker[1])[level]


def densities(table, markers, order, outliers=0.0, effects={}):  # noqa: B006
    """(rows, stages). `effects` are those of the column `age`."""
    result = np.ones((len(table), len(order) + 1))
    for name, marker in markers.items():
        x, own = table[name].to_numpy()[:, None], course(name, marker, order)
        if marker[0] == "ordinal":
            usual, stray = own.T[np.nan_to_num(x[:, 0]).astype(int)], 1 / 3
        else:
            shift = effects[name] * table.age.to_numpy()[:, None] if effects else 0
            usual, stray = norm.pdf(x - shift, *own), cauchy.pdf(x, 0, 3)
        result *= np.where(np.isnan(x), 1, (1 - outliers) * usual + outliers * stray)
    return result


def paths(each, times, first, rates):
    """Every path of stages over one participant's visits, and its joint density."""
    last = len(first) - 1
    stages = np.array([*itertools.combinations_with_replacement(range(last + 1), len(times))])
    counts, means = np.diff(stages), np.diff(times) * rates
    steps = np.where(stages[:, 1:] == last, poisson.sf(counts - 1, means), poisson.pmf(counts, means))
    return stages, first[stages[:, 0]] * steps.prod(axis=1) * each[np.arange(len(times)), stages].prod(axis=1)


def simulated(markers, orders, shares, people, seed=0, visits=1, rate=1.0, healthy=0.25):
    """A wide table, with the true `subtype` from 1 and `stage`. Visits are a year apart."""
    rng, last = np.random.default_rng(seed), len(orders[0])
    ill = (np.arange(people) >= healthy * people)[:, None]
    counts = np.column_stack([rng.integers(1, last + 1, people), rng.poisson(rate, (people, visits - 1))])
    stage = (ill * counts.cumsum(axis=1).clip(max=last)).ravel()
    subtype = rng.choice(len(orders), people, p=shares).repeat(visits)
    table = {"participant": np.arange(people).repeat(visits), "visit": np.tile(np.arange(visits), people)}
    table |= {"diseased": ill.repeat(visits).astype(float), "subtype": subtype + 1, "stage": stage}
    for name, marker in markers.items():
        own = np.array([course(name, marker, order) for order in orders])
        if marker[0] == "ordinal":
            table[name] = (own[subtype, stage].cumsum(axis=1) < rng.random((len(stage), 1))).sum(axis=1) * 1.0
        else:
            table[name] = rng.normal(own[subtype, 0, stage], own[subtype, 1, stage])
    return pd.DataFrame(table)
