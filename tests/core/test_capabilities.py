"""Problems built from others, work shared by fits, statistics of draws, and matrices that swap labels."""

from dataclasses import replace

import numpy as np
import pytest
from support import assert_moments, density_model, problem_of, solve

import anysampler
from anysampler import Model, Normal, Stacked
from anysampler.samplers.grid import Grid


class Mean(Model):
    columns = {"y": float}

    def priors(self, data):
        return {"mu": Normal()}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["mu"]) ** 2


def test_a_problem_takes_another_likelihood():
    whole = problem_of(Mean(), {"y": [1.0, 2.0, 40.0]})
    without_the_last = whole.with_likelihood(lambda p: whole.terms(p)[:, :-1].sum(axis=1))
    assert_moments(solve(without_the_last, "smc").draws.values["mu"], 1, 3**-0.5)
    assert whole.lacks("terms") is None
    assert "one number" in problem_of(density_model(lambda p: -p["x"][:, 0], x=Normal())).lacks("terms")


class Sharing(Grid):
    """Shares a random number among the tables of one length, and reports it with each draw."""

    exact = False

    def sharing(self, problem):
        return str(problem.table.rows)

    def share(self, problem, rng):
        SHARED.append(rng.random())
        return {"number": SHARED[-1]}

    def finish(self, problem, state):
        draws = super().finish(problem, state)
        number = np.full(self.draws, problem.shared[self.sharing(problem)]["number"])
        return draws and replace(draws, statistics={"number": number}, log_evidence_se=0.5)


SHARED = []


def test_fits_share_work_which_is_saved_and_their_draws_carry_statistics(tmp_path):
    table = {"id": list("aabbc"), "y": np.arange(5.0)}
    for _ in range(2):
        result = anysampler.fit(Mean, table, by="id", sampler=Sharing(), workers=1, seed=1, out=tmp_path)
    a, b, c = (result.select(id=it).to_datatree()["sample_stats"]["number"].mean().item() for it in "abc")
    assert a == b != c
    assert sorted(SHARED) == pytest.approx(sorted([a, c]))
    assert (result.status, anysampler.load(tmp_path).fits[0].log_evidence_se) == ("approximate", 0.5)


class TwoCentres(Model):
    """Two points in the plane, at (1, 2) and (-3, 5) in either order."""

    columns = {"y": float}

    def priors(self, data):
        return {"at": Stacked(Normal(0, 100, labels=["x", "y"]), rows=["left", "right"])}

    def log_likelihood(self, p, data):
        return np.logaddexp(*(-50 * np.square(p["at"] - it).sum(1) for it in ([1, 2, -3, 5], [-3, 5, 1, 2])))

    def initial(self, data, rng, n):
        return {"at": np.resize([[1, 2, -3, 5], [-3, 5, 1, 2]], (n, 4))}

    def relabel(self, p, data):
        return {"at": np.where(p["at"][:, :1] > p["at"][:, 2:3], np.roll(p["at"], 2, axis=1), p["at"])}

    def derived(self, p, data):
        return {"twice": 2 * p["at"]}

    def labels(self, data):
        return {"twice": (["left", "right"], ["x", "y"])}


def test_a_matrix_is_relabelled_before_the_chains_are_judged(tmp_path):
    anysampler.fit(TwoCentres, {"y": [0.0]}, sampler="gibbs", seed=1, out=tmp_path)
    result = anysampler.load(tmp_path)
    assert result.status == "ok"
    assert result.draws["at"].mean(axis=0) == pytest.approx(np.array([[-3, 5], [1, 2]]), abs=0.03)
    assert result.summary()["parameter"].tolist()[:2] == ["at[left, x]", "at[left, y]"]
    twice = result.to_datatree()["posterior"]["twice"].sel(twice_row="right", twice_entry="y")
    assert twice.mean() == pytest.approx(4, abs=0.06)
