import numpy as np

from anysampler import Model, Normal, Uniform


class Diffusion(Model):
    """Evidence starts midway between two bounds, and drifts with unit noise until it meets one.

    The bound is the response, and the response time is the time taken plus `delay`. There is no likelihood.
    """

    columns = {"stim": str, "response": float, "rt": float}
    response = ["response", "rt"]

    def prepare(self, table):
        stimuli, index = np.unique(table["stim"], return_inverse=True)
        means = np.eye(len(stimuli))[index] / np.bincount(index)
        return {"stimuli": list(stimuli), "index": index, "means": means}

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
        """Each stimulus's choices and mean time; the fastest time; and how closely the rest follow it."""
        fastest = y["rt"].min(axis=1, keepdims=True)
        crowding = [np.mean(1 / (y["rt"] - fastest + it), axis=1, keepdims=True) for it in (0.05, 0.2)]
        return np.hstack([y["response"] @ data["means"], y["rt"] @ data["means"], fastest, *crowding])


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
