"""Where the search for modes stops working: how often a narrow mode is missed by a fit that ends `ok`."""

import numpy as np
from measure import table

import anysampler
from anysampler import Model, Normal

SEEDS = 20


class Bumps(Model):
    """Equal masses of likelihood at -2 (sd 1) and at +2 (sd `width`) on every axis."""

    columns = {"x": float}
    size: int = 5
    width: float = 0.3

    def priors(self, data):
        return {"x": Normal(0, 5, shape=self.size)}

    def log_likelihood(self, p, data):
        broad, narrow = (np.square((p["x"] - at) / sd).sum(axis=1) for at, sd in ((-2, 1), (2, self.width)))
        return np.logaddexp(-broad / 2, -narrow / 2 - self.size * np.log(self.width))


def missed(size, width, seed):
    result = anysampler.fit(Bumps(size, width), {"x": [0.0]}, seed=seed, workers=1)
    share = np.mean(np.abs(result.draws["x"] - 2).max(axis=1) < 5 * width)
    return result.status == "ok" and share < 0.4


if __name__ == "__main__":
    widths = (1, 0.3, 0.1, 0.03, 0.01)
    rows = (
        [size, *(sum(missed(size, width, seed) for seed in range(SEEDS)) for width in widths)]
        for size in (1, 2, 3, 5, 7, 10)
    )
    table(f"Misses in {SEEDS} seeds of smc", ["parameters", *(f"sd {it}" for it in widths)], rows)
