"""Whether a model's simulator and its likelihood describe one distribution.

Lay a row of candidate values along a parameter, pick one at random, and simulate there. If the two agree, the
normalised likelihoods are exactly the chances that each candidate was the one, so its rank under them is
uniform. That needs no sampler and no prior density, and holds for discrete parameters and data alike.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats

from anysampler.core.arrays import Array, Rng, spaced, take
from anysampler.core.calls import guarded
from anysampler.core.errors import ModelError
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.preflight import close
from anysampler.testing.designs import Unusable, affordable, having, simulated_case
from anysampler.testing.findings import Chance, Skipped
from anysampler.testing.ranks import from_uniform, odds, rank, worst

_CANDIDATES = 24
_REPEATS = 20
"""Data sets that share their rows of candidates."""
_MOST_AXES, _MOST_ROWS_TRIED, _MOST_SUMMARIES = 12, 16, 50
_MOST_IMPOSSIBLE = 0.01


class _Trial(NamedTuple):
    rank: float
    truth: Array
    favourite: Array
    """The likeliest candidate."""


def distributions_agree(problem: TableProblem, chance: Chance) -> str:
    space, rng = problem.space, chance.rng()
    free = [it for it in space.free if it.span.stop > it.span.start]
    count = affordable(problem, _CANDIDATES * min(len(free), _MOST_AXES), most=1000, fewest=100)
    pilot = space.unconstrain(space.sample(rng, 1000), rng)
    bounds = np.quantile(pilot, [0.005, 0.995], axis=0)
    trials: dict[str, list[_Trial]] = defaultdict(list)
    impossible, used = [], 0
    for _ in range(count // _REPEATS):
        chosen = [free[at] for at in rng.permutation(len(free))[:_MOST_AXES]]
        axes = np.array([rng.integers(it.span.start, it.span.stop) for it in chosen])
        for truth, own, rows, log_likelihood in _simulations(problem, axes, bounds, rng):
            used += 1
            if log_likelihood[0, own[0]] == -np.inf:
                impossible.append(truth)
                continue
            ranks = rank(np.arange(_CANDIDATES), log_likelihood, own, rng)
            for at, it in enumerate(chosen):
                trials[it.name].append(_Trial(ranks[at], truth, rows[at, log_likelihood[at].argmax()]))
    if len(impossible) > _MOST_IMPOSSIBLE * used:
        raise ModelError(
            f"{len(impossible)} of {used} simulations have zero likelihood at the values that made them. "
            "Compare the ranges of the two, such as whether a count starts at 0 or 1.\n"
            f"Example: {space.describe(space.constrain(impossible[0][None])[0], 0)}"
        )
    ranks_of = {name: np.array([it.rank for it in found]) for name, found in trials.items() if len(found) > 4}
    if not ranks_of:
        raise Skipped("too few simulations were finite.")
    name, departure = worst({name: from_uniform(ranks) for name, ranks in ranks_of.items()})
    if departure.p < chance.level:
        raise ModelError(
            f"on {used} simulated data sets, the likelihood of {name} is {departure.reading} for the value "
            f"that made them ({odds(departure.p)}). {_advice(name, departure.reading)}"
            + _example(problem, name, trials[name], departure.reading, np.median(pilot, axis=0))
        )
    return f"{used} simulated data sets."


def _simulations(
    problem: TableProblem, axes: Array, bounds: Array, rng: Rng
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Each true point, its place in the row along each axis, those rows, and their log likelihoods."""
    anchor, pilot = simulated_case(problem, rng)
    centre, each = problem.space.unconstrain(anchor, rng)[0], np.arange(len(axes))
    low, high = bounds[:, axes]
    steps = _widths(pilot, centre, axes, 2 * (high - low) / _CANDIDATES) / 2
    starts = np.clip(centre[axes] - steps * _CANDIDATES / 2, low, high - steps * _CANDIDATES)
    candidates = starts[:, None] + steps[:, None] * np.arange(_CANDIDATES)
    own, truths = rng.integers(_CANDIDATES, size=(_REPEATS, len(axes))), np.tile(centre, (_REPEATS, 1))
    truths[:, axes] = candidates[each, own]
    p, log_prior = problem.space.constrain(truths)
    if not (possible := log_prior > -np.inf).any():
        return
    y = problem.simulate(take(p, possible), rng)
    for at, (truth, places) in enumerate(zip(truths[possible], own[possible], strict=True)):
        try:
            simulated = having(problem, take(y, slice(at, at + 1)))
        except Unusable:
            continue
        rows = np.tile(truth, (len(axes), _CANDIDATES, 1))
        rows[each, :, axes] = candidates
        yield truth, places, rows, _log_likelihoods(simulated, rows)


def _log_likelihoods(problem: TableProblem, z: Array) -> Array:
    return problem.log_densities(z.reshape(-1, z.shape[-1]))[1].reshape(z.shape[:-1])


def _widths(problem: TableProblem, centre: Array, axes: Array, widest: Array) -> Array:
    """Along each axis, the least step over which the log likelihood bends by 1: for a normal, its sd."""
    steps = widest[:, None] * 0.5 ** np.arange(20)
    z = np.tile(centre, (len(axes), steps.shape[1], 2, 1))
    z[np.arange(len(axes)), :, :, axes] += steps[:, :, None] * [-1, 1]
    bends = _log_likelihoods(problem, z).sum(axis=2) - 2 * _log_likelihoods(problem, centre[None])
    return np.where(np.abs(bends) >= 1, steps, widest[:, None]).min(axis=1)


def _advice(name: str, reading: str) -> str:
    if reading == "too narrow":
        return "Look for a term counted twice, a variance for an sd, or extra noise in `simulate`."
    if reading == "too wide":
        return "Look for a mean for a sum, a variance for an sd, or noise missing from `simulate`."
    return (
        f"Compare how `simulate` and `log_likelihood` use {name}: a variance or an sd, a rate or a scale, a "
        "missing term, a count or an index off by one."
    )


def _example(problem: TableProblem, name: str, trials: list[_Trial], reading: str, centre: Array) -> str:
    """Of the data sets that show the fault most, the one simulated nearest the middle of the priors."""
    if reading not in ("too low", "too high", "too narrow"):
        return ""
    aim = {"too low": 0.0, "too high": 1.0}.get(reading, 0.5)
    starkest = sorted(trials, key=lambda it: -abs(it.rank - aim))[: len(trials) // 4]
    plainest = min(starkest, key=lambda it: np.abs(it.truth - centre).sum())
    p = problem.space.constrain(np.array([plainest.truth, plainest.favourite]))[0]
    truth = ", ".join(f"{key} = {_brief(p[key][0])}" for key in problem.space.parameters)
    return f"\nExample: data simulated at {truth} are likelier at {name} = {_brief(p[name][1])}."


def _brief(values: Array) -> str:
    shown = ", ".join(f"{x:.3g}" for x in values[:10]) + ", ..." * (len(values) > 10)
    return shown if len(values) == 1 else f"[{shown}]"


def rows_are_read(problem: TableProblem, chance: Chance) -> None:
    """A likelihood that drops rows is still calibrated, so this swaps one row at a time to see it move."""
    rng, rows = chance.rng(), _informative_rows(problem, chance)
    unread = set(rows[spaced(len(rows), _MOST_ROWS_TRIED)].tolist())
    tries = dict.fromkeys(unread, 0)
    for _ in range(40):
        if not unread:
            return
        truth, simulated = simulated_case(problem, rng)
        others = problem.simulate(problem.space.sample(rng, 16), rng)
        before = simulated.log_likelihood(truth)[0]
        for row in sorted(unread):
            y = {name: values.copy() for name, values in simulated.responses.items()}
            differs = np.any([np.abs(others[name][:, row] - y[name][0, row]) > 0 for name in y], axis=0)
            for name in y:
                y[name][0, row] = others[name][differs.argmax(), row]
            with suppress(Unusable):
                if having(problem, y).log_likelihood(truth)[0] != before:
                    unread.discard(row)
                tries[row] += differs.any()
    if ignored := [row for row in sorted(unread) if tries[row] >= 20]:
        raise ModelError(
            f"the response in row {problem.table.lines[ignored[0]]} depends on the parameters in `simulate`, "
            "but changing it never changes `log_likelihood`. Look for a slice or loop that stops short. If "
            "rows are left out on purpose, say which in `scored`."
        )


def _informative_rows(problem: TableProblem, chance: Chance) -> Array:
    """Scored rows in which two simulations at the same parameters are clearly alike."""
    rng, n = chance.rng(), int(np.clip(2_000_000 // problem.table.rows, 100, 2000))
    p = problem.space.sample(rng, n)
    first, second = problem.simulate(p, rng), problem.simulate(p, rng)
    informative = np.zeros(problem.table.rows, bool)
    for name, observed in problem.responses.items():
        a, b = (stats.rankdata(np.nan_to_num(y[name]), axis=0) - (n + 1) / 2 for y in (first, second))
        for products in (a * b, _centred(np.abs(a)) * _centred(np.abs(b))):
            clear = products.sum(axis=0) > 7 * np.sqrt(np.square(products).sum(axis=0))
            informative |= clear & ~np.isnan(observed[0])
    scored = guarded(problem.model.scored, problem.data)
    return np.flatnonzero(informative if scored is None else informative & scored)


def _centred(x: Array) -> Array:
    return x - x.mean(axis=0)


def summaries_agree(problem: TableProblem, chance: Chance) -> None:
    """`simulate_summaries` against `summaries` of `simulate`, by two-sample tests at a few draws."""
    rng, draws, n = chance.rng(), 5, affordable(problem, 100, most=500, fewest=50)
    level = chance.level / draws / _MOST_SUMMARIES
    for _ in range(draws):
        truth = simulated_case(problem, rng)[0]
        twins = take(truth, np.zeros(n, np.intp))
        quick, plain = problem.summaries(twins, rng), problem.calls.summaries(problem.simulate(twins, rng))
        if quick.shape != plain.shape:
            raise ModelError(f"`simulate_summaries` gave shape {quick.shape}, and `summaries` {plain.shape}.")
        for at in spaced(plain.shape[1], _MOST_SUMMARIES):
            a, b = quick[:, at], plain[:, at]
            # The two ways may differ in the last digits of values that are meant to tie.
            rounded = np.round(np.array([a, b]) / (1e-6 * np.nanmax(np.abs(b), initial=1e-300)))
            if not close(a, b) and stats.ks_2samp(*rounded, method="asymp").pvalue < level:
                raise ModelError(
                    f"summary {at + 1} has mean {a.mean():.4g} and sd {a.std():.3g} from "
                    f"`simulate_summaries`, but {b.mean():.4g} and {b.std():.3g} from `simulate` and "
                    f"`summaries`.\nExample: {problem.space.describe(truth, 0)}"
                )
