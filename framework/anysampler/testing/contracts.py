"""One line for each kind of object. Each returns its findings, or raises `CheckFailed`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError
from anysampler.core.model import Need
from anysampler.core.prior import Prior
from anysampler.core.sampler import Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.registry import KINDS, registry
from anysampler.testing import strategies
from anysampler.testing.designs import bound
from anysampler.testing.discrepancy_checks import discrepancy_checks
from anysampler.testing.findings import Chance, CheckFailed, Finding, examine, failures
from anysampler.testing.model_checks import model_checks
from anysampler.testing.prior_checks import prior_checks
from anysampler.testing.sampler_checks import sampler_checks

_MOST_PRIORS = 50


def check_model(
    model: Any,
    table: Any = None,
    *,
    priors: Mapping[str, Any] = {},
    fixed: Mapping[str, Any] = {},
    seed: int = 0,
) -> list[Finding]:
    """Test a model and its priors on the design of `table`, by default the model's own `example`.

    The arguments are as for `fit`.
    """
    __tracebackhide__ = True
    problem = bound(model, table, priors, fixed)
    return _required(examine_model(type(problem.model).__name__, problem, Chance(seed)))


def check_prior(prior: str | type[Prior] | Prior, *, seed: int = 0) -> list[Finding]:
    """Test one prior; or, given a name or a class, priors of that kind with various arguments."""
    __tracebackhide__ = True
    if isinstance(prior, Prior):
        return _required(examine(type(prior).__name__, prior_checks(st.just(prior), Chance(seed))))
    cls = _class("prior", prior)
    return _required(examine(cls.__name__, prior_checks(strategies.priors(cls), Chance(seed))))


def check_discrepancy(
    discrepancy: str | type[Discrepancy] | Discrepancy, summaries: ArrayLike | None = None, *, seed: int = 0
) -> list[Finding]:
    """Test a discrepancy on any numbers; or on the rows of `summaries`, if it takes only some."""
    __tracebackhide__ = True
    it = discrepancy if isinstance(discrepancy, Discrepancy) else _class("discrepancy", discrepancy)()
    examples = None if summaries is None else np.asarray(summaries, float)
    if examples is not None and (examples.ndim != 2 or not examples.size or not np.isfinite(examples).all()):
        raise InputError("`summaries` must be finite numbers, with a row for each simulation.")
    return _required(examine(type(it).__name__, discrepancy_checks(it, examples, Chance(seed))))


def check_sampler(sampler: str | type[Sampler] | Sampler, *, seed: int = 0) -> list[Finding]:
    """Test a sampler on small models whose posteriors are known."""
    __tracebackhide__ = True
    it = sampler if isinstance(sampler, Sampler) else _class("sampler", sampler)()
    return _required(examine(type(it).__name__, sampler_checks(it, Chance(seed))))


def examine_model(
    subject: str, problem: TableProblem, chance: Chance, need: Need | None = None, given: Collection[str] = ()
) -> list[Finding]:
    """The priors come first, because every check of the model draws from them.

    Of a population, it tests one person's model, and those of the population's priors that were `given`.
    """
    whole, problem = problem, problem.miniature()
    priors, findings = dict(_distinct_priors(problem, chance)), []
    for it in whole.space.free:
        if it.name in given and it.name not in problem.space.parameters and not it.parents:
            priors[it.name] = it.example
    for name, prior in priors.items():
        findings += examine(f"prior of {name}", prior_checks(st.just(prior), chance.shared_by(len(priors))))
    return (
        findings if failures(findings) else findings + examine(subject, model_checks(problem, chance, need))
    )


def _distinct_priors(problem: TableProblem, chance: Chance) -> Iterator[tuple[str, Prior]]:
    """A prior that depends on others is taken at one draw of them."""
    with np.errstate(all="ignore"):
        p, seen = problem.space.sample(chance.rng(), 1), list[Prior]()
    for it in problem.space.free:
        if (prior := it.prior(p)) not in seen and len(seen) < _MOST_PRIORS:
            seen.append(prior)
            yield it.name, prior


def _class(kind: str, name: Any) -> Any:
    cls = registry().find(kind, name) if isinstance(name, str) else name
    if not (isinstance(cls, type) and issubclass(cls, KINDS[kind][0])):
        raise InputError(f"{name!r} is not a {kind}: give its name, its class or an instance.")
    return cls


def _required(findings: list[Finding]) -> list[Finding]:
    __tracebackhide__ = True
    if failures(findings):
        raise CheckFailed(findings)
    return findings
