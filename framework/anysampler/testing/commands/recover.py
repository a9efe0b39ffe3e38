"""`recover`: how well a design lets the parameters be estimated, and the models of a sweep be told apart."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from anysampler.api import ConfigLike, Result, as_config, opened
from anysampler.core import limits
from anysampler.core.errors import InputError, refusing_exit, within
from anysampler.execution.pools import Pool
from anysampler.execution.schedule import run_all
from anysampler.execution.sharing import with_shared_work
from anysampler.fitting.loop import TRUSTED
from anysampler.fitting.preflight import preflight
from anysampler.planning.plan import Job, Plan, describe
from anysampler.population.model import one_person
from anysampler.results.fit_set import stack
from anysampler.results.notebook import panel
from anysampler.testing.commands.fitted import fitted_plan
from anysampler.testing.commands.outputs import Destination, Out, Outputs, plot_name
from anysampler.testing.commands.plots import confusion_plot, recovery_plot
from anysampler.testing.commands.refits import Refit, refit, rivals
from anysampler.testing.designs import SIMULATIONS, designs, plan_of, problem_of
from anysampler.testing.populations import PERSON, by_level

UNDECIDED = "undecided"


@dataclass(frozen=True, repr=False)
class Recovered(Outputs):
    """The tables are `recovery`, `estimates` and, for a sweep of models, `confusion`."""

    statuses: Counter[str]
    message: str
    """Of the first fit that is not trusted."""

    @property
    def trusted(self) -> bool:
        return self.statuses.keys() <= set(TRUSTED)

    @property
    def tally(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items())
        caveat = " Approximate intervals need not cover 95%." * ("approximate" in self.statuses)
        doubts = f" Those not to be trusted are left out. For one: {self.message}" * (not self.trusted)
        return f"{self.statuses.total():,} fits to simulated data: {counts}.{caveat}{doubts}"

    def __repr__(self) -> str:
        shown = [self.tables[name] for name in ("recovery", "confusion") if name in self.tables]
        return "\n\n".join([*(it.to_string(index=False, max_rows=30) for it in shown), self.tally])

    def captioned(self) -> Iterator[tuple[str, str, DataFrame]]:
        """The name, caption and content of each table that is shown to the user."""
        if "recovery" in self.tables:
            yield "recovery", "Posterior medians against the true values", self.tables["recovery"]
        if "confusion" in self.tables:
            caption = "The share of each model's data sets that each model fitted best"
            yield "confusion", caption, _confusion_matrix(self.tables["confusion"]).reset_index()

    def _repr_html_(self) -> str:
        return panel(self.tally, self.trusted, self.notes, {title: it for _, title, it in self.captioned()})


@refusing_exit()
def recover(
    config: ConfigLike | Result,
    out: Out = None,
    *,
    changes: Mapping[str, Any] = {},
    simulations: int = SIMULATIONS,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Recovered:
    """From each variant's priors, simulate `simulations` data sets of the config's design, and refit them.

    Given a result or a run folder in place of a config, it simulates from the fitted values. The other
    arguments are as for `run`.
    """
    plan = _plan(config, changes)
    jobs = designs(plan, simulations)
    for own in jobs:
        _require_recoverable(own[0])
    others = rivals([job for own in jobs for job in own])
    chosen = [(own[at % len(own)], at) for own in jobs for at in range(simulations)]
    count = sum(1 + len(others[job.index]) for job, _ in chosen)
    limits.require_at_most(limits.FITS, count, "fits", "Ask for fewer simulations, or split the sweep.")
    with Pool(workers, client) as pool:
        destination = Destination("recover", plan, list(chain(*jobs)), simulations, out, overwrite)
        used = {it.index: it for job, _ in chosen for it in (job, *others[job.index])}
        shared = with_shared_work(list(used.values()), destination.seed, pool, problem_of=problem_of)
        ready = {it.index: it for it in shared}
        entered = [([ready[it.index] for it in (job, *others[job.index])], at) for job, at in chosen]
        tasks = [partial(refit, own, rest, destination.seed, at) for (own, *rest), at in entered]
        refits = run_all(tasks, partial(Refit, ["failed"]), pool, "Refitting" * progress)
    estimates, scores, confusion, plots = [], [], [], {}
    for at, variant in enumerate(plan.variants):
        span = slice(at * simulations, (at + 1) * simulations)
        pairs = [(job, it) for (job, _), it in zip(chosen[span], refits[span], strict=True)]
        estimates += (rows := _estimates(pairs))
        if rows and len(trusted := stack([({}, it) for _, it in rows]).query("status in @TRUSTED")):
            scores.append((variant.labels, _scores(trusted)))
            plots[plot_name("recovery", at, variant.labels)] = recovery_plot(trusted, variant.labels)
        contests = [(it, [job, *others[job.index]]) for job, it in pairs if others[job.index]]
        confusion += [(variant.labels, _choices(plan, at, contests))] if contests else []
    parts: dict[str, Any] = {"recovery": scores, "estimates": estimates, "confusion": confusion}
    tables = {name: stack(found) for name, found in parts.items() if found}
    if confusion:
        plots["confusion"] = confusion_plot(_confusion_matrix(tables["confusion"]))
    statuses = Counter(status for it in refits for status in it.statuses)
    message = next((it.message for it in refits if it.message), "")
    recovered = Recovered(destination.seed, tables, plots, plan.notes, destination.folder, statuses, message)
    return destination.deliver(recovered)


def _plan(config: ConfigLike | Result, changes: Mapping[str, Any]) -> Plan:
    if isinstance(config, str | os.PathLike) and Path(config).is_dir():
        config = opened(config)
    if not isinstance(config, Result):
        return plan_of(as_config(config).having(changes))
    for key in changes.keys() - {"seed"}:
        raise InputError(f"a run is refitted with its own settings, so only `seed` can change, not {key!r}.")
    return fitted_plan(config, changes.get("seed", config.manifest["seed"]))


def _require_recoverable(job: Job) -> None:
    with within(describe(job.variant.labels) or "[model]"):
        if not job.variant.model.defines("simulate"):
            name = type(one_person(job.variant.model)).__name__
            raise InputError(f"{name} has no `simulate` method to make data with.")
        preflight(problem_of(job), job.variant.sampler)


def _estimates(pairs: Sequence[tuple[Job, Refit]]) -> list[tuple[Mapping[str, str], Mapping[str, Any]]]:
    parts: list[tuple[Mapping[str, str], Mapping[str, Any]]] = []
    for number, (job, it) in enumerate(pairs, 1):
        if rows := len(it.estimates.get("truth", ())):
            own = {"simulation": [number] * rows, "status": it.statuses[:1] * rows}
            parts.append((job.labels, own | it.estimates))
    return parts


def _scores(estimates: DataFrame) -> dict[str, Any]:
    """The estimate is the median and the correlation is of ranks, so that neither minds a skewed prior."""
    rows = []
    for level, name, it in by_level(estimates):
        errors, covered = it["median"] - it["truth"], it["truth"].between(it["hdi_low"], it["hdi_high"])
        # Across data sets, people would correlate merely because their populations differ.
        sets = [own for _, own in it.groupby("simulation")] if level == "people" else [it]
        correlations = [
            own["truth"].corr(own["median"], "spearman")
            for own in sets
            if own["truth"].nunique() > 1 and own["median"].nunique() > 1
        ]
        rows.append(
            {
                **({"level": level} if PERSON in estimates else {}),
                "parameter": name,
                "fits": it["simulation"].nunique(),
                "correlation": np.mean(correlations) if correlations else np.nan,
                "bias": errors.mean(),
                "rmse": np.sqrt(np.square(errors).mean()),
                "coverage_95": covered.mean() if it["hdi_low"].notna().all() else np.nan,
            }
        )
    return {key: [row[key] for row in rows] for key in rows[0]}


def _choices(plan: Plan, simulated: int, contests: Sequence[tuple[Refit, list[Job]]]) -> dict[str, Any]:
    """How often each rival fitted best. Variants that tie share the credit."""
    entrants = sorted({job.variant_index for _, jobs in contests for job in jobs})
    counts = [sum(1 / len(it.best) for it, _ in contests if at in it.best) for at in entrants]
    counts.append(sum(not it.best for it, _ in contests))
    names = [", ".join(variant.labels.values()) for variant in plan.variants]
    metrics = " or ".join(sorted({it.metric for it, _ in contests if it.best}))
    return {
        "simulated": [names[simulated]] * len(counts),
        "chosen": [*(names[at] for at in entrants), UNDECIDED],
        "count": np.array(counts, float),
        "share": np.array(counts) / len(contests),
        "metric": [metrics] * len(counts),
    }


def _confusion_matrix(confusion: DataFrame) -> DataFrame:
    """Shares, with a row for each simulated model. Models that are not rivals meet in a blank."""
    names = list(dict.fromkeys(confusion["simulated"]))
    matrix = confusion.pivot_table("share", "simulated", "chosen").reindex(names)
    return matrix[names + [UNDECIDED] * bool(matrix[UNDECIDED].any())]
