import numpy as np
from scipy.special import softmax

from anysampler import Model, Normal, Uniform

GAPS = np.geomspace(0.01, 0.6, 20)
"""Guesses at the seconds between the delay and the fastest response."""
POWER, EARLY, LATE = 0.7, 0.094, 4.0


class Diffusion(Model):
    """Evidence starts midway between two bounds, and drifts with unit noise until it meets one.

    The bound is the response, and the response time is the time taken plus `delay`. There is no likelihood.
    """

    columns = {"stim": str, "response": float, "rt": float}
    response = ["response", "rt"]

    def prepare(self, table):
        stimuli, index = np.unique(table["stim"], return_inverse=True)
        means = np.eye(len(stimuli))[index] / np.bincount(index)
        shares = np.bincount(index)[:, None] / len(index)
        return {"stimuli": list(stimuli), "index": index, "means": means, "shares": shares}

    def priors(self, data):
        return {
            "drift": Normal(0, 1, labels=data["stimuli"]),
            "boundary": Uniform(0.5, 3.5),
            "delay": Uniform(0.1, 0.8),
        }

    def simulate(self, p, data, rng):
        # In units that put the bounds at -1 and 1.
        half = p["boundary"] / 2
        upper, time = first_passage(p["drift"][:, data["index"]] * half, rng)
        return {"response": upper, "rt": p["delay"] + time * half**2}

    def summaries(self, y, data):
        """A rough estimate of each parameter, averaged over guesses at the delay by how well they fit.

        Real people depart from the model. Summaries that outnumber the parameters then disagree, as no
        simulation's do, and the fit ends unconverged.
        """
        # Half a trial keeps a drift from being exactly 0, which would be a spike for the network to learn.
        choices = (2 * y["response"] - 1) @ data["means"] + data["means"].max(axis=0) / 2
        times = y["rt"] @ data["means"]
        delays = y["rt"].min(axis=1, keepdims=True) - GAPS[:, None, None]
        guesses = [rough(y["rt"] - it, choices, times - it, data) for it in delays]
        fits, estimates = map(np.array, zip(*guesses, strict=True))
        weights = softmax(fits + np.log(GAPS)[:, None, None], axis=0)
        return np.sum(weights * np.concatenate([estimates, delays], axis=2), axis=0)


def rough(taken, choices, times, data):
    """The log likelihood, drifts and log boundary of a stand-in whose best fit has a closed form.

    With no drift, `first_passage` gives times x, over the boundary squared, whose density is about
    proportional to x^-POWER exp(-EARLY / x - LATE x).
    """
    early = EARLY * np.mean(1 / taken, axis=1, keepdims=True) - (choices**2 / times) @ data["shares"] / 8
    early, late = np.maximum(early, 0.01), LATE * times @ data["shares"]
    square = (POWER - 1 + np.sqrt((POWER - 1) ** 2 + 4 * early * late)) / (2 * early)
    fit = (POWER - 1) * np.log(square) - early * square - late / square
    fit = fit * taken.shape[1] - POWER * np.log(taken).sum(axis=1, keepdims=True)
    return fit, np.hstack([np.sqrt(square) * choices / times / 2, np.log(square) / 2])


def first_passage(drift, rng, step=0.25):
    """Whether each walk ends at 1 or -1, and when. Steps can be long, as crossings within them are drawn."""
    upper, time = np.empty(drift.size), np.empty(drift.size)
    walking, here, now = np.arange(drift.size), np.zeros(drift.size), 0.0
    while len(walking):
        there = here + step * drift.ravel()[walking] + np.sqrt(step) * rng.standard_normal(len(here))
        side = np.sign(here + there)
        before, after = 1 - side * here, 1 - side * there
        ended = 2 * before * after < step * rng.standard_exponential(len(here))
        # A Brownian bridge's crossing time, as odds within the step, is inverse Gaussian.
        odds = rng.wald(np.abs(before[ended] / after[ended]), before[ended] ** 2 / step)
        upper[walking[ended]], time[walking[ended]] = side[ended] > 0, now + step * odds / (1 + odds)
        walking, here, now = walking[~ended], there[~ended], now + step
    return upper.reshape(drift.shape), time.reshape(drift.shape)
