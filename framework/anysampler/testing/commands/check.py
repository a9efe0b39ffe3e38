"""`check`: every test of a config's priors, models, discrepancies and samplers, then calibration."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from anysampler.api import ConfigLike, as_config
from anysampler.core.errors import InputError, ModelError, refusing_exit, within
from anysampler.core.sampler import Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.execution.pools import Pool
from anysampler.execution.schedule import run_all
from anysampler.execution.sharing import with_shared_work
from anysampler.fitting.preflight import require_pairing
from anysampler.planning.paths import unrooted
from anysampler.planning.plan import Job, Plan, describe
from anysampler.population.model import one_person
from anysampler.results.fit_set import stack
from anysampler.results.notebook import panel
from anysampler.testing.commands.calibration import BEHAVIOUR, Calibration, Ranked, rank_truth
from anysampler.testing.commands.outputs import Destination, Out, Outputs, plot_name
from anysampler.testing.commands.plots import rank_plot
from anysampler.testing.contracts import examine_model
from anysampler.testing.designs import SIMULATIONS, designs, plan_of, problem_of
from anysampler.testing.discrepancy_checks import discrepancy_checks
from anysampler.testing.findings import Chance, Finding, examine, failures
from anysampler.testing.populations import with_few_people
from anysampler.testing.sampler_checks import sampler_checks

FALSE_ALARMS = 0.01
"""The promise. The tests spend under a third of it, which leaves room for a sampler's own small errors."""

_CALIBRATION_LEVEL = 0.003
_SUSPICIOUS, _LOOKS = 0.02, 3


@dataclass(frozen=True, repr=False)
class Checked(Outputs):
    """The tables are `checks` and, after calibration, `calibration` and `ranks`."""

    findings: list[tuple[dict[str, str], Finding]]
    """Each with the labels of its variant."""

    @property
    def passed(self) -> bool:
        return not failures(finding for _, finding in self.findings)

    @property
    def verdict(self) -> str:
        results = [finding.result for _, finding in self.findings]
        odds = f"A right model and sampler fail by chance in at most {FALSE_ALARMS:.0%} of runs."
        if not self.passed:
            return f"FAILED: {results.count('failed')} of {len(results)} checks. {odds}"
        uncalibrated = any(it.behaviour == BEHAVIOUR and it.result == "skipped" for _, it in self.findings)
        caveat = ", but calibration was skipped" * uncalibrated
        return f"PASSED: {results.count('passed')} checks{caveat}. {odds}"

    @property
    def _failed(self) -> list[str]:
        return [f"{describe(labels)} {it}".strip() for labels, it in self.findings if it.result == "failed"]

    def __repr__(self) -> str:
        return "\n".join([*self._failed, self.verdict])

    def _repr_html_(self) -> str:
        tables = {"Calibration": self.tables["calibration"]} if "calibration" in self.tables else {}
        return panel(self.verdict, self.passed, self._failed, tables)


@refusing_exit()
def check(
    config: ConfigLike,
    out: Out = None,
    *,
    changes: Mapping[str, Any] = {},
    simulations: int = SIMULATIONS,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: bool = True,
    tell: Callable[[Mapping[str, str], list[Finding]], None] = lambda labels, findings: None,
) -> Checked:
    """Test each variant of a config on data of its design, with `simulations` fits to calibrate it.

    The other arguments are as for `run`. `tell` gets findings as they are made, with their variant's labels.
    """
    plan = plan_of(as_config(config).having(changes))
    whole = designs(plan, simulations)
    jobs = [list(map(with_few_people, own)) for own in whole]
    smaller = any(it is not job for it, job in zip(chain(*jobs), chain(*whole), strict=True))
    notes = [*plan.notes, *["A population is checked on a few of its people, which is quicker."] * smaller]
    problems = [_typical(own) for own in jobs]
    with Pool(workers, client) as pool:
        destination = Destination("check", plan, list(chain(*jobs)), simulations, out, overwrite)
        findings: list[tuple[dict[str, str], Finding]] = []

        def note(at: int, found: list[Finding]) -> None:
            findings.extend((plan.variants[at].labels, it) for it in found)
            tell(plan.variants[at].labels, found)

        sound = _examine_parts(plan, problems, Chance(destination.seed).shared_by(len(jobs)), note)
        # Every look at every variant is a chance of a false alarm.
        level = _CALIBRATION_LEVEL / len(jobs) / _LOOKS
        ready = {at: with_shared_work(jobs[at], destination.seed, pool, None, problem_of) for at in sound}
        calibrations = _calibrate(ready, problems, simulations, destination.seed, level, pool, progress)
    for at, calibration in calibrations.items():
        note(at, [calibration.finding(plan.variants[at].names["sampler"], level)])
    ranked = [(at, plan.variants[at].labels, it) for at, it in calibrations.items() if it.ranks]
    plots = {plot_name("ranks", at, labels): rank_plot(it, level, labels) for at, labels, it in ranked}
    rows = [(labels, {key: [unrooted(x)] for key, x in asdict(it).items()}) for labels, it in findings]
    tables = {"checks": stack(rows)}
    if ranked:
        tables["calibration"] = stack([(labels, it.table(level)) for _, labels, it in ranked])
        tables["ranks"] = stack([(labels, it.rank_table()) for _, labels, it in ranked])
    checked = Checked(destination.seed, tables, plots, notes, destination.folder, findings)
    return destination.deliver(checked)


def _typical(jobs: list[Job]) -> TableProblem:
    """The group of middling size. A pairing that cannot run is refused here, before any work."""
    job = sorted(jobs, key=lambda it: it.table.rows)[len(jobs) // 2]
    problem = problem_of(job)
    try:
        require_pairing(problem, job.variant.sampler)
    except ModelError:  # The checks will meet this fault too, and say more about it.
        pass
    except InputError:
        with within(describe(job.variant.labels) or "[sampler]"):
            raise
    return problem


def _examine_parts(
    plan: Plan, problems: list[TableProblem], chance: Chance, note: Callable[[int, list[Finding]], None]
) -> list[int]:
    """The variants that are ready to calibrate. What several of them share is examined once."""
    examined: list[tuple[object, bool]] = []

    def passes(at: int, part: object, findings: Callable[[], list[Finding]]) -> bool:
        for earlier, passed in examined:
            if earlier == part:
                return passed
        note(at, found := findings())
        examined.append((part, not failures(found)))
        return not failures(found)

    ready = []
    for at, (variant, problem) in enumerate(zip(plan.variants, problems, strict=True)):
        names, sampler = variant.names, _plain(variant.sampler)
        model, table = one_person(variant.model), id(plan.datasets[at])
        examination = partial(examine_model, names["model"], problem, chance, sampler.needs, variant.priors)
        sound = passes(at, (model, variant.priors, repr(variant.fixed), sampler.needs, table), examination)
        if sound and sampler.needs == "simulator":
            sound = passes(at, variant.discrepancy, partial(_examine_discrepancy, names, problem, chance))
        sound &= passes(at, sampler, partial(examine, names["sampler"], sampler_checks(sampler, chance)))
        if reason := _obstacle(problem, sound):
            note(at, [Finding(names["sampler"], BEHAVIOUR, "skipped", reason)])
        else:
            ready.append(at)
    return ready


def _plain(sampler: Sampler) -> Sampler:
    """Options such as a tolerance suit the user's problem, not the test models. Calibration tests those."""
    try:
        return type(sampler)()
    except InputError:
        return sampler


def _examine_discrepancy(names: Mapping[str, str], problem: TableProblem, chance: Chance) -> list[Finding]:
    with np.errstate(all="ignore"):
        simulated = problem.summaries(problem.space.sample(chance.rng(), 50), chance.rng())
    examples = np.vstack([problem.observed, simulated[np.isfinite(simulated).all(axis=1)]])
    return examine(names["discrepancy"], discrepancy_checks(problem.discrepancy, examples, chance))


def _obstacle(problem: TableProblem, sound: bool) -> str:
    if not sound:
        return "a check before it failed."
    if not problem.model.defines("simulate"):
        return "it takes a `simulate` method, and without one nothing shows that the likelihood is right."
    return "" if problem.space.dimension else "every parameter is fixed."


def _calibrate(
    jobs: dict[int, list[Job]],
    problems: list[TableProblem],
    simulations: int,
    seed: int,
    level: float,
    pool: Pool,
    progress: bool,
) -> dict[int, Calibration]:
    """A variant whose first fits leave doubt gets more, which finds small faults at little average cost."""
    calibrations = {at: Calibration([], problems[at].noiseless) for at in jobs}

    def extend(title: str, variants: list[int], indices: range) -> None:
        tasks = [
            partial(rank_truth, jobs[at][it % len(jobs[at])], seed, it) for at in variants for it in indices
        ]
        fits = iter(run_all(tasks, partial(Ranked, "failed"), pool, title * progress))
        for at in variants:
            more = islice(fits, len(indices))
            calibrations[at] = Calibration([*calibrations[at].fits, *more], problems[at].noiseless)

    extend("Calibrating", list(jobs), range(1))
    # One fit shows whether a sampler gives a point, which has no ranks however often it runs.
    points = [at for at, it in calibrations.items() if it.fits[0].point]
    extend("Calibrating", [at for at in jobs if at not in points], range(1, simulations))
    for done in range(simulations, _LOOKS * simulations, simulations):
        doubtful = [at for at, it in calibrations.items() if level <= it.p < _SUSPICIOUS]
        extend("Looking closer", doubtful, range(done, done + simulations))
    return calibrations
