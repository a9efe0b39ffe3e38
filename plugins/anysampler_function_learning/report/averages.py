"""Tables across the people of a study, for each variant of the sweep and each condition.

People count alike, however many trials or draws they have. Within this module a variant, a condition and a
person are each a number, so that no label of the user's can be taken for one of our columns.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from anysampler import Array, Columns, InputError, Posterior, Study
from anysampler_function_learning.report.cells import QUANTILES, Layout, affordable, evenly, intervals

MODEL = "model.name"
GROUP = ["variant", "condition"]

_FEW_PEOPLE = 4
_MOST_CURVES = 6


class Labels:
    """The distinct values of some labels, numbered in order of appearance or else alphabetically."""

    def __init__(self, names: Sequence[str], fits: Sequence[Posterior], alphabetical: bool = False) -> None:
        keys = [tuple(fit.labels[name] for name in names) for fit in fits]
        self.names, self.values = list(names), list(dict.fromkeys(keys))
        if alphabetical:
            self.values.sort(
                key=lambda key: [re.sub(r"\d+", lambda it: it[0].zfill(20), text) for text in key]
            )
        numbers = {key: at for at, key in enumerate(self.values)}
        self.of_fit = np.array([numbers[key] for key in keys])

    def __len__(self) -> int:
        return len(self.values)

    def columns(self, numbers: Array) -> dict[str, Array]:
        return {name: np.array([it[at] for it in self.values])[numbers] for at, name in enumerate(self.names)}


class Averages:
    def __init__(self, study: Study) -> None:
        self.study, fits = study, study.fits
        person = Labels(study.by, fits)
        # A few groups with no `keep` are most likely the conditions themselves, and are not averaged.
        conditions = study.keep or (study.by if len(person) <= _FEW_PEOPLE else ())
        self.labels = {
            "variant": Labels(study.sweep, fits),
            "model": Labels([name for name in study.sweep if name == MODEL], fits),
            "setting": Labels([name for name in study.sweep if name != MODEL], fits),
            "person": person,
            "condition": Labels(conditions, fits, alphabetical=True),
        }
        self.fits = DataFrame({key: labels.of_fit for key, labels in self.labels.items()})

    @property
    def possible(self) -> bool:
        """A subclass may have replaced the per-fit tables that all of this starts from."""
        try:
            return len(self.cells) > 0 and len(self.errors) > 0
        except InputError:
            return False

    def tables(self) -> dict[str, Columns]:
        if not self.possible:
            return {}
        frames = {
            "error_by_phase": self.error_by_phase,
            "error_by_stimulus": self.error_by_stimulus,
            "band_distance": self.band_distance,
            "observed_predicted": self.observed_predicted,
            "learning_curves": self.learning_curves,
            "pooled_posteriors": self.pooled_posteriors,
            "model_differences": self.model_differences,
        }
        return {name: self._labelled(frame) for name, frame in frames.items() if len(frame)}

    @cached_property
    def cells(self) -> DataFrame:
        return self._stacked("cells")

    @cached_property
    def errors(self) -> DataFrame:
        return self._stacked("errors")

    @cached_property
    def error_by_phase(self) -> DataFrame:
        return _averaged_errors(self.errors.assign(rmse=self.errors["rmse"] ** 2), ["phase", "region"])

    @cached_property
    def error_by_stimulus(self) -> DataFrame:
        cells = self.cells[self.cells["responses"] > 0]
        residual = cells["residual"]
        regions = cells.groupby([*GROUP, "phase", "x"])["region"]
        region = cells["region"].where(regions.transform("nunique") == 1, "mixed")
        cells = cells.assign(region=region, mean_error=residual, mae=residual.abs(), rmse=residual**2)
        return _averaged_errors(_by_person(cells, "region"), ["phase", "x", "region"])

    @cached_property
    def band_distance(self) -> DataFrame:
        if "observed_distance" not in self.cells:
            return DataFrame()
        cells = self.cells.dropna(subset="observed_distance")
        cells = cells.assign(observed=cells["observed_distance"], predicted=cells["predicted_distance"])
        both = ["observed", "predicted"]
        return _averaged(_by_person(cells), ["phase", "x"], both, both)

    @cached_property
    def learning_curves(self) -> DataFrame:
        """A curve for each stimulus; or, where there are many, one for them all, with a blank x."""
        cells = self.cells[self.cells["phase"] == "train"]
        many = cells.groupby(GROUP)["x"].transform("nunique") > _MOST_CURVES
        cells = _answered(
            cells.assign(x=cells["x"].mask(many), block=cells["block"].astype(int)), ["block", "x"]
        )
        values = ["observed", "predicted", "residual"]
        return _averaged(_by_person(cells, "block"), ["block", "x"], values, ["observed", "residual"])

    @cached_property
    def observed_predicted(self) -> DataFrame:
        """The intervals are of one person's mean response, taken over people and over their draws."""
        cells = _answered(self.cells[self.cells["phase"] == "test"], ["x"])
        parts = [self._observed_predicted(group) for _, group in cells.groupby(GROUP)]
        return pd.concat(parts, ignore_index=True) if parts else DataFrame()

    def _observed_predicted(self, cells: DataFrame) -> DataFrame:
        table = _averaged(cells, ["x"], ["observed", "predicted"])
        order = np.argsort(cells["x"].to_numpy(), kind="stable")
        observed = _intervals_of_runs(cells["observed"].to_numpy()[order, None], table["people"].to_numpy())
        if cells["fit"].nunique() == 1:
            predicted = {name: cells[name].to_numpy() for name in QUANTILES}
        else:
            predicted = _intervals_of_runs(self._predictions(cells)[order], table["people"].to_numpy())
        return table.assign(**predicted, **{f"observed_{name}": x for name, x in observed.items()})

    def _predictions(self, cells: DataFrame) -> Array:
        """``(cells, draws)`` predictive mean responses for these test cells."""
        draws, parts = affordable(200, len(cells)), []
        stimuli, rng = cells["x"].to_numpy(), np.random.default_rng(0)
        for at, rows in cells.groupby("fit").indices.items():
            fit = self.study.fits[at]
            layout = Layout.of(fit.data["design"])
            wanted = (layout.block == 0) & np.isin(layout.x, stimuli[rows])
            with np.errstate(all="ignore"):
                parts.append(layout.means(fit.model.predict(evenly(fit.p, draws), fit.data, rng)).T[wanted])
        return np.concatenate(parts)

    def combined_draws(self) -> Iterator[tuple[int, int, str, Array]]:
        """Each variant, condition and parameter, with as many draws from each person as from any other."""
        for (variant, condition), members in self.fits.groupby(GROUP).indices.items():
            fits = [self.study.fits[at] for at in members]
            if not fits[0].p.keys() >= {"c", "lr"}:
                continue
            n = min(max(len(fit.p["c"]) for fit in fits), max(200_000 // len(fits), 200))
            thinned = (evenly(fit.p, n) for fit in fits)
            c, lr = np.hstack([[p["c"][:, 0], p["lr"][:, 0]] for p in thinned])
            if (c > 0).all():
                yield variant, condition, "ln c", np.log(c)
            yield variant, condition, "lr", lr

    @cached_property
    def pooled_posteriors(self) -> DataFrame:
        people = self.fits.groupby(GROUP).size()
        return DataFrame(
            {"variant": variant, "condition": condition, "parameter": name}
            | {"people": people[variant, condition], "mean": x.mean(), "median": np.median(x)}
            | {end: value[0] for end, value in intervals(x[None]).items()}
            for variant, condition, name, x in self.combined_draws()
        )

    @cached_property
    def test_errors(self) -> DataFrame:
        return self.errors[(self.errors["phase"] == "test") & (self.errors["region"] == "all")]

    @cached_property
    def model_differences(self) -> DataFrame:
        """Each person's test MAE under ALM, or else under the first model, less that under each other one."""
        names = np.array(["".join(it) for it in self.labels["model"].values])
        base, keys = int(np.argmax(names == "alm")), ["setting", "person", "condition"]
        errors = self.test_errors[[*keys, "model", "mae"]]
        is_base = errors["model"] == base
        pairs = errors[is_base].merge(errors[~is_base], on=keys, suffixes=("_first", "_second"))
        table = pairs[keys].assign(
            first=names[base],
            second=names[pairs["model_second"]],
            first_mae=pairs["mae_first"],
            second_mae=pairs["mae_second"],
            difference=pairs["mae_first"] - pairs["mae_second"],
        )
        within = ["setting", "condition", "second"]
        table = table.sort_values([*within, "difference"], kind="stable", ignore_index=True)
        return table.assign(rank=table.groupby(within).cumcount() + 1)

    def _stacked(self, name: str) -> DataFrame:
        """A per-fit table, with numbers in place of its labels."""
        frame, names = self.study.table(name), list(self.study.fits[0].labels)
        number = {tuple(fit.labels.values()): at for at, fit in enumerate(self.study.fits)}
        keys = zip(*(frame[it].tolist() for it in names), strict=True) if names else [()] * len(frame)
        fit = np.array([number[key] for key in keys], int)
        own = frame.drop(columns=names).rename(columns=lambda column: column.removesuffix("_"))
        return own.assign(fit=fit, **{key: labels.of_fit[fit] for key, labels in self.labels.items()})

    def _labelled(self, frame: DataFrame) -> Columns:
        columns: dict[str, Array] = {}
        for key in frame:
            if key in self.labels:
                columns |= self.labels[key].columns(frame[key].to_numpy())
            else:
                columns[f"{key}_" if key in self.study.fits[0].labels else key] = frame[key].to_numpy()
        return columns


def _answered(cells: DataFrame, keys: list[str]) -> DataFrame:
    """Observed and predicted must average the same people, so blank cells go, unless all are blank."""
    anyone = cells.groupby([*GROUP, *keys], dropna=False)["responses"].transform("max") > 0
    return cells[(cells["responses"] > 0) | ~anyone]


def _by_person(cells: DataFrame, *more: str) -> DataFrame:
    """One row for each person, phase and stimulus."""
    keys = [*GROUP, "fit", "phase", "x", *more]
    return _means(
        cells.groupby(keys, dropna=False)[cells.select_dtypes(float).columns.difference(keys)]
    ).reset_index()


def _means(grouped: Any) -> DataFrame:
    """A prediction that is not a number must not pass for a smaller study, as it would in pandas' mean."""
    return grouped.mean().where(grouped.count().eq(grouped.size(), axis=0))


def _averaged_errors(frame: DataFrame, keys: list[str]) -> DataFrame:
    """`rmse` arrives squared."""
    table = _averaged(frame, keys, ["mean_error", "mae", "rmse"], ["mae"])
    return table.assign(rmse=np.sqrt(table["rmse"]))


def _averaged(frame: DataFrame, keys: list[str], values: list[str], with_se: Sequence[str] = ()) -> DataFrame:
    """Means across people, and the standard errors of some."""
    grouped = frame.groupby([*GROUP, *keys], dropna=False)
    columns, means = {"people": grouped.size()}, _means(grouped[values])
    for name in values:
        columns[name] = means[name]
        if name in with_se:
            columns[f"{name}_se"] = grouped[name].sem().where(means[name].notna())
    return DataFrame(columns).reset_index()


def _intervals_of_runs(values: Array, counts: Array) -> dict[str, Array]:
    """The intervals of consecutive runs of rows. Runs of one length are done together."""
    ends, starts = {name: np.empty(len(counts)) for name in QUANTILES}, np.cumsum(counts) - counts
    for count in np.unique(counts):
        runs = np.flatnonzero(counts == count)
        joined = values[starts[runs, None] + np.arange(count)].reshape(len(runs), -1)
        for name, end in intervals(joined).items():
            ends[name][runs] = end
    return ends
