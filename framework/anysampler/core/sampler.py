"""The abstract sampler."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.model import Need
from anysampler.core.options import Options, option
from anysampler.core.problem import Problem

State: TypeAlias = dict[str, Any]
"""Arrays, numbers and dicts of them: whatever can be saved and resumed without running code."""


@dataclass(frozen=True)
class Draws:
    """Equally weighted draws, one chain after another, and what the sampler knows about them."""

    values: Params
    chains: int = 1
    log_density: Array | None = None
    discrepancy: Array | None = None
    ess: float | None = None
    """Left as None, independent draws count in full, and the run loop measures those of Markov chains."""
    tolerance: float | None = None
    log_evidence: float | None = None
    log_evidence_se: float | None = None
    """For an exact sampler, the run loop works out whichever of these two is left as None."""
    scored: Array | None = None
    """What the evidence is a density of, if not the responses. Only fits with the same are rivals."""
    statistics: Params = field(default_factory=dict)
    """Further numbers for each draw, as ``(draws,)``. They go to ArviZ's `sample_stats`."""
    history: Params = field(default_factory=dict)
    """How the run went, as two named columns: the second is plotted against the first."""
    note: str = ""
    doubt: str = ""
    """Why the draws may not be what was asked for, and what to try. It makes the fit `unconverged`."""
    terms: Array | None = None
    """Each unit's log likelihood, as ``(draws, units)``. LOO uses it, with no refits, if it is given."""
    lone: Params = field(default_factory=dict)
    """For vectors with a value for each person, their medians if each is fitted alone, as a batch of one."""
    unthinned: Params | None = None
    """All the draws that `values` were picked from, if there were more. The evidence and LOO use them."""


class Sampler(Options, ABC):
    """Steps towards a posterior. The run loop owns seeding, budgets, stopping and checkpoints."""

    needs: ClassVar[Need]
    markov: ClassVar[bool] = False
    """Whether the draws are Markov chains, which the run loop stops on ESS and R-hat."""
    piecewise: ClassVar[bool] = False
    """Whether it moves the parameters in the parts that the problem's `updates` offer."""
    learns_likelihood: ClassVar[bool] = False
    """Whether it makes a likelihood from a simulator, and so gives an evidence and can fit a population."""
    most_parameters: ClassVar[int] = limits.PARAMETERS
    most_values: ClassVar[int] = limits.STORED_VALUES
    by_parameter: ClassVar[tuple[str, ...]] = ()
    """Options that are tables by parameter name. In a sweep, each model gets the entries that it has."""

    draws: int = option(2000, "how many draws to return", ge=1, le=limits.DRAWS)
    max_evaluations: int = option(20_000_000, "hard cap on likelihoods or simulations in one fit", ge=1)
    max_seconds: float = option(3600.0, "hard cap on the time of one fit", gt=0)

    @property
    def exact(self) -> bool:
        """Whether a fit that finishes is `ok`, rather than `approximate`."""
        return self.needs != "simulator"

    @property
    def shares(self) -> bool:
        return type(self).sharing is not Sampler.sharing

    def sharing(self, problem: Problem) -> str:
        """A key for one of a problem's `parts`. `share` runs once for each, to give `problem.shared[key]`."""
        raise NotImplementedError

    def share(self, problem: Problem, rng: Rng) -> State:
        """Work that depends on the design and the priors, and not on the responses."""
        return {}

    def refusal(self, problem: Problem) -> str | None:
        """Why this sampler cannot take on the problem; None if it can."""
        count = problem.space.dimension
        if cause := problem.lacks(self.needs):
            return cause
        if count > self.most_parameters:
            return f"it takes at most {self.most_parameters:,} free scalars, and there are {count:,}"
        if (
            self.needs == "likelihood"
            and not self.piecewise
            and count > (most := problem.most_at_once or count)
        ):
            return f"it would move all {count:,} free scalars at once, and here the limit for that is {most}"
        if count * self.draws > self.most_values:
            return f"{self.draws:,} draws x {count:,} parameters is past the limit, {self.most_values:,}"
        return None

    @abstractmethod
    def start(self, problem: Problem, rng: Rng) -> State:
        """The first state."""

    @abstractmethod
    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        """The next state, after a short piece of work. It leaves `state` as it was."""

    @abstractmethod
    def finish(self, problem: Problem, state: State) -> Draws | None:
        """The draws so far, or None if there are none. It samples nothing, as the budget may be spent."""

    def review(self, problem: Problem, state: State, draws: Draws, rng: Rng) -> Draws:
        """The last draws, after any check of them that takes evaluations. It runs once, within the budget."""
        return draws

    def progress(self, problem: Problem, state: State) -> float:
        """How much of the work is done; the run loop stops at 1. Markov chains need not say."""
        return 0.0
