"""The four one-line checks, and the strategies."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given, settings
from kit.right import (
    ChangePoint,
    Conjugate,
    Failures,
    Importance,
    Largest,
    Line,
    Rayleigh,
    UnbatchedLine,
    Waits,
)

from anysampler import Dirichlet, Draws, InputError, Normal, Prior, option
from anysampler.samplers.smc import Smc
from anysampler.testing import (
    CheckFailed,
    check_discrepancy,
    check_model,
    check_prior,
    check_sampler,
    strategies,
)


@pytest.mark.parametrize(
    ("check", "subject"),
    [
        *((check_model, it) for it in (UnbatchedLine, Failures(), ChangePoint, Conjugate)),
        (check_prior, Rayleigh),
        (check_prior, Normal([1e6, 0], [1e-3, 1e5])),
        (check_prior, Dirichlet(0.02, shape=3)),
        (check_discrepancy, Largest),
        (check_sampler, Importance),
    ],
)
def test_right_objects_pass(check, subject):
    assert sum(it.result == "passed" for it in check(subject)) >= 5


def test_what_a_model_can_do_chooses_its_checks():
    def behaviours(model, **more):
        return {it.behaviour: it.result for it in check_model(model, **more)}

    updates = "updates leave the posterior invariant"
    assert updates not in behaviours(Waits)
    assert behaviours(Conjugate, priors={"mean": Normal(1, 3)})[updates] == "skipped"
    assert "simulator and likelihood agree" not in behaviours("alm", fixed={"sigma": 0})


class NoConstant(Rayleigh):
    def log_pdf(self, x):
        return np.log(x) - 0.5 * (x / self.scale) ** 2


class OneWay(Rayleigh):
    def unconstrain(self, x):
        return np.log10(x)


class OutsideSupport(Rayleigh):
    def draw(self, rng, shape):
        return rng.normal(size=shape)


class AlwaysScalar(Rayleigh):
    def sample(self, rng, n):
        return self.draw(rng, (n, 1))


class GlobalDraws(Rayleigh):
    def draw(self, rng, shape):
        return super().draw(np.random, shape)


class Offset(Largest):
    def distance(self, simulated, observed, weights):
        return super().distance(simulated, observed, weights) + 1


class SkipsNan(Largest):
    def distance(self, simulated, observed, weights):
        return np.nansum(np.abs(simulated - observed), axis=1)


class ScalesByBatch(Largest):
    def distance(self, simulated, observed, weights):
        return super().distance(simulated, observed, weights) / (1 + simulated.std())


class DividesByZero(Largest):
    def reweigh(self, simulated, observed, weights):
        return weights / np.nanvar(simulated, axis=0)


class Uncounted(Importance):
    def log_weights(self, problem, p):
        return problem.model.log_likelihood(p, problem.data).sum(axis=1)


class SamplesInFinish(Importance):
    def finish(self, problem, state):
        return super().finish(problem, self.step(problem, state, np.random.default_rng(0)))


class Unseeded(Importance):
    def step(self, problem, state, rng):
        return super().step(problem, state, np.random.default_rng())


class FixedSeed(Importance):
    def step(self, problem, state, rng):
        return super().step(problem, state, np.random.default_rng(len(state["keys"])))


class KeepsGenerator(Importance):
    def step(self, problem, state, rng):
        own = vars(self).setdefault("own", np.random.default_rng(rng.integers(99)))
        return super().step(problem, state, own)


class EditsState(Importance):
    def step(self, problem, state, rng):
        state.update(super().step(problem, state, rng))
        return state


class NoJacobian(Importance):
    def log_weights(self, problem, p):
        log_jacobian = problem.space.constrain(problem.space.unconstrain(p, None))[
            1
        ] - problem.space.log_prior(p)
        return problem.log_likelihood(p) - log_jacobian


class WrongEvidence(Smc):
    def finish(self, problem, state):
        draws = super().finish(problem, state)
        return draws and Draws(draws.values, log_evidence=state.get("log_evidence", 0) + 1)


@pytest.mark.parametrize(
    ("check", "subject", "words"),
    [
        (
            check_prior,
            NoConstant,
            r"integrates to about (4|3.9\d|4.0\d),(.|\n)*Example: NoConstant\(scale=2.0\)",
        ),
        (check_prior, OneWay, "the transforms invert each other"),
        (check_prior, OutsideSupport, "draws lie in the support"),
        (check_prior, AlwaysScalar, r"\(5, 1\) where \(5, 3\)"),
        (check_prior, GlobalDraws, "global random state"),
        (check_discrepancy, Offset, "are 1 from themselves"),
        (check_discrepancy, SkipsNan, r"infinitely far(.|\n)*simulated = \[\[nan\].*observed = \[0.0\]"),
        (check_discrepancy, ScalesByBatch, "taken singly"),
        (check_discrepancy, DividesByZero, r"`reweigh` gave \[inf\]"),
        (check_sampler, Uncounted, "32,200 evaluations, and reported 2,200"),
        (check_sampler, SamplesInFinish, "42,200 evaluations, and reported 32,200"),
        (check_sampler, Unseeded, "one seed gave two"),
        (check_sampler, FixedSeed, "two seeds gave the same"),
        (check_sampler, KeepsGenerator, "a resumed fit differs"),
        (check_sampler, EditsState, "changed the state"),
        (check_sampler, NoJacobian, "bounded posterior: failed"),
        (check_sampler, WrongEvidence, "log evidence is"),
    ],
)
def test_a_broken_contract_is_explained(check, subject, words):
    with pytest.raises(CheckFailed, match=words):
        check(subject)


def test_a_failure_shows_a_shrunk_example_and_the_users_line():
    class Fragile(Line):
        def log_likelihood(self, p, data):
            if (p["slope"] > 1).any():
                raise ZeroDivisionError("steep")
            return super().log_likelihood(p, data)

    with pytest.raises(CheckFailed, match=r'raise ZeroDivisionError\("steep"\)') as caught:
        check_model(Fragile)
    slopes = [float(it.split(",")[0]) for it in str(caught.value).split("slope = ")[1:]]
    assert len(slopes) <= 2
    assert 1 < max(slopes) < 1.15


class Opaque(Normal):
    table: dict = option(doc="nothing can be made up for this")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: check_model(type("Bare", (Line,), {"example": lambda self: None})), "an `example` method"),
        (lambda: check_model(Line, {"z": [1.0]}), "'x'"),
        (lambda: check_model("exa"), "Did you mean 'exam'"),
        (lambda: check_prior(Opaque), "an `examples` method"),
        (lambda: check_prior(Prior.sample), "is not a prior"),
        (lambda: check_sampler(Line), "is not a sampler"),
        (lambda: check_discrepancy("mae", [1, 2]), "a row for each simulation"),
    ],
)
def test_a_bad_call_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_checks_leave_global_random_state_alone():
    """The position counts too: the key changes only once in 624 draws."""
    np.random.mtrand._rand.random()
    _, key, position, *_ = np.random.mtrand._rand.get_state()
    check_sampler(Importance)
    after = np.random.mtrand._rand.get_state()
    assert (after[1].tolist(), after[2]) == (key.tolist(), position)


@settings(max_examples=15)
@given(strategies.parameters(Line, batch=3, fixed={"slope": 2}), strategies.datasets(Failures))
def test_strategies_give_batches_and_tables_as_a_model_gets_them(p, simulated):
    assert p["slope"].tolist() == [[2]] * 3
    assert ((p["sigma"] > 0.01) & (p["sigma"] < 6)).all()
    assert simulated.data["failures"].dtype.kind == "i"
    assert np.isfinite(Failures().log_likelihood(simulated.p, simulated.data)).all()


def test_edges_reach_where_typical_values_do_not():
    edges = strategies.parameters(Line, edges=True)
    assert 0 < find(edges, lambda p: p["sigma"].item() < 1e-4)["sigma"].item() < 1e-4
    assert 8 < find(edges, lambda p: p["slope"].item() > 8)["slope"].item() < 12


@given(strategies.priors(), strategies.summaries(2, 4, finite=False))
def test_strategies_give_priors_and_summaries(prior, summaries):
    assert prior.sample(np.random.default_rng(0), 2).shape == (2, prior.size)
    assert (~np.isfinite(summaries)).sum(axis=1).tolist() == [1, 1]


def test_hypothesis_is_not_imported_unasked():
    script = (
        "import sys, anysampler, anysampler.cli.fit, anysampler.cli.init, anysampler.cli.listing;"
        "anysampler.fit('beta-binomial', {'group': ['a', 'b'], 'successes': [1, 2], 'trials': [5, 5]});"
        "print('hypothesis' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
