"""`check` catches each planted bug at its default settings, and names the behaviour that the bug breaks."""

import numpy as np
import pytest
from kit.right import Conjugate, Failures, Importance, Largest, Line, Rayleigh, Waits, config, normal

from anysampler import Normal
from anysampler.testing import check


class VarianceForSd(Line):
    def log_likelihood(self, p, data):
        return normal(data["y"], p["slope"] * data["x"], p["sigma"] ** 2)


class RateForScale(Waits):
    def simulate(self, p, data, rng):
        return super().simulate({"rate": 1 / p["rate"]}, data, rng)


class CountedTwice(Line):
    def log_likelihood(self, p, data):
        return 2 * super().log_likelihood(p, data)


class MeanForSum(Line):
    def log_likelihood(self, p, data):
        return super().log_likelihood(p, data).mean(axis=1)


class NoNormaliser(Line):
    def log_likelihood(self, p, data):
        return -0.5 * ((data["y"] - p["slope"] * data["x"]) / p["sigma"]) ** 2


class SdFivePercentOut(Line):
    def simulate(self, p, data, rng):
        return super().simulate(p | {"sigma": 1.05 * p["sigma"]}, data, rng)


class CountsTheSuccess(Failures):
    def simulate(self, p, data, rng):
        return super().simulate(p, data, rng) + 1


class LagsOneRow(Line):
    def simulate(self, p, data, rng):
        return np.roll(super().simulate(p, data, rng), 1, axis=1)


class DropsLastRow(Line):
    def log_likelihood(self, p, data):
        return super().log_likelihood(p, data)[:, :-1]


class SumsOverBatch(Line):
    def log_likelihood(self, p, data):
        return np.full(len(p["slope"]), super().log_likelihood(p, data).sum())


class PriorPoolsBatch(Line):
    def priors(self, data):
        return {"sigma": super().priors(data)["sigma"], "slope": lambda p: Normal(0, p["sigma"].mean())}


class SharesNoise(Line):
    def simulate(self, p, data, rng):
        return p["slope"] * data["x"] + p["sigma"] * rng.standard_normal(len(data["x"]))


class GlobalState(Line):
    def simulate(self, p, data, rng):
        return super().simulate(p, data, np.random)


class OwnGenerator(Line):
    def simulate(self, p, data, rng):
        return super().simulate(p, data, np.random.default_rng(0))


class ScalesInPlace(Line):
    def simulate(self, p, data, rng):
        p["sigma"] *= 2
        return super().simulate(p | {"sigma": p["sigma"] / 2}, data, rng)


class SortsData(Waits):
    def log_likelihood(self, p, data):
        data["wait"][::-1].sort()
        return super().log_likelihood(p, data)


class NanInTheTail(Line):
    def log_likelihood(self, p, data):
        return super().log_likelihood(p, data) + 0 * np.log(8 - p["slope"])


class WrongShortcut(Line):
    def simulate_summaries(self, p, data, rng):
        return np.hstack([rng.normal(p["slope"], p["sigma"]), p["sigma"]])


class PlugsInMean(Conjugate):
    def draw_mean(self, total, precision, rng):
        return total / (1 + precision)


class ForgetsPrior(Conjugate):
    def draw_mean(self, total, precision, rng):
        return rng.normal(total / precision, precision**-0.5)


class WrongFreedom(Conjugate):
    def draw_variance(self, n, squares, rng):
        return super().draw_variance(n - 2, squares, rng)


class DroppedJacobian(Rayleigh):
    def constrain(self, z):
        return np.exp(z), np.zeros(len(z))


class DrawsByRate(Rayleigh):
    def draw(self, rng, shape):
        return rng.rayleigh(1 / self.scale, shape)


class RewardsNoNoise(Line):
    def summaries(self, y, data):
        return y


class Signed(Largest):
    def distance(self, simulated, observed, weights):
        return (simulated - observed).mean(axis=1)


class PriorTwice(Importance):
    def log_weights(self, problem, p):
        return problem.log_likelihood(p) + 2 * problem.space.log_prior(p)


class GivesUpOnLongTables(Importance):
    """Right on the short tables of the sampler checks, and a sample of the prior on the user's."""

    def log_weights(self, problem, p):
        return problem.log_likelihood(p) * (problem.table.rows < 10)


QUICK_ABC = {"name": "abc", "simulations": 5000, "draws": 100}
AGREE, BATCH, SEED = "simulator and likelihood agree", "a batch gives", "the seed decides"
UPDATES, CALIBRATED = "updates leave the posterior invariant", "are calibrated"
BUGS = {
    "variance for sd": (config(VarianceForSd), AGREE, "likelihood of sigma"),
    "rate for scale": (config(RateForScale), AGREE, "likelihood of rate"),
    "likelihood counted twice": (config(CountedTwice), AGREE, "too narrow"),
    "mean for sum": (config(MeanForSum), AGREE, "too wide"),
    "normalising term left out": (config(NoNormaliser), AGREE, "sigma is too high"),
    "sd 5% out": (config(SdFivePercentOut), AGREE, "sigma is too high"),
    "simulated count off by one": (config(CountsTheSuccess), AGREE, "chance is too low"),
    "simulated row off by one": (config(LagsOneRow), AGREE, "likelihood of"),
    "last row dropped": (config(DropsLastRow), "reads every scored row", "row 20"),
    "sum over the batch": (config(SumsOverBatch), BATCH, "`log_likelihood`"),
    "prior pools the batch": (config(PriorPoolsBatch), BATCH, "`priors`"),
    "one noise for the batch": (config(SharesNoise), BATCH, "the same noise"),
    "global random state": (config(GlobalState), SEED, "global random state"),
    "generator of its own": (config(OwnGenerator), SEED, "whatever the seed"),
    "parameter changed in place": (config(ScalesInPlace), "inputs are left", "'sigma'"),
    "data changed in place": (config(SortsData), "inputs are left", "'wait'"),
    "NaN far out": (config(NanInTheTail), "edges", "is nan"),
    "wrong shortcut to summaries": (config(WrongShortcut), "two ways", "summary 1"),
    "conditional plugs in its mean": (config(PlugsInMean), UPDATES, "update of mean"),
    "conditional forgets the prior": (config(ForgetsPrior), UPDATES, "update of mean"),
    "conditional miscounts freedom": (config(WrongFreedom), UPDATES, "update of variance"),
    "dropped Jacobian": (config(Line, priors={"sigma": DroppedJacobian(2)}), "Jacobian", "Jacobian of 0"),
    "prior draws by rate": (config(Line, priors={"sigma": DrawsByRate(2)}), "draws follow", "too high"),
    "signed discrepancy": (config(Line, "abc", discrepancy={"name": Signed}), "never negative", "absolute"),
    "summaries reward no noise": (config(RewardsNoNoise, QUICK_ABC), CALIBRATED, "sigma is too low"),
    "sampler counts the prior again": (config(Waits, PriorTwice), "known", "where the posterior has"),
    "sampler ignores the data": (config(Waits, GivesUpOnLongTables), CALIBRATED, "log likelihood"),
}


@pytest.mark.parametrize(("settings", "behaviour", "clue"), BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(settings, behaviour, clue):
    checked = check(settings, workers=1)
    (failure,) = [it for _, it in checked.findings if it.result == "failed"]
    assert behaviour in failure.behaviour, failure
    assert clue in failure.detail, failure
    assert not checked.passed
    assert checked.verdict.startswith("FAILED")
