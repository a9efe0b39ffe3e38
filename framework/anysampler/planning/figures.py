"""The `[report]` section of a config. Its options are also those of `result.plot`."""

from collections.abc import Mapping
from typing import Any

from anysampler.core.errors import InputError, unknown, within
from anysampler.core.options import Options, option
from anysampler.tables import listed

STATISTICS = ("mean", "sd", "median", "distribution")


class Predictive(Options):
    """One predictive check."""

    x: str | None = option(None, "the column along the horizontal axis")
    by: str | list[str] = option([], "a panel for each value of these columns")
    stat: str | float | list[float] | None = option(None, "what to compare; a number is a quantile")
    response: str | None = option(None, "which response, of a model that has several")
    bins: int | None = option(None, "the most points along `x`, or a distribution's bars", ge=1, le=1000)

    def validate(self) -> None:
        if isinstance(self.stat, str) and self.stat not in STATISTICS:
            raise InputError(f"{unknown('stat', self.stat, STATISTICS)} Quantiles are numbers, as in 0.9.")
        if isinstance(self.stat, float | list):
            levels = self.stat if isinstance(self.stat, list) else [self.stat]
            if not levels or not all(0 < it < 1 for it in levels):
                raise InputError(f"stat = {self.stat}: a quantile lies between 0 and 1, as in [0.1, 0.9].")
        if self.stat == "distribution" and self.x:
            raise InputError(f"a distribution has the response on its x axis. Give {self.x!r} as `by`.")

    @property
    def by_columns(self) -> list[str]:
        return listed(self.by)

    @property
    def columns(self) -> list[str]:
        return [*([self.x] if self.x else []), *self.by_columns]


class ReportOptions(Options):
    parameters: str | list[str] = option([], "those that the figures of parameters show")
    predictive: dict[str, Any] | list[dict[str, Any]] = option([], "further predictive checks")

    def validate(self) -> None:
        self.checks()

    @property
    def parameter_names(self) -> list[str]:
        return listed(self.parameters)

    def checks(self) -> list[Predictive]:
        with within("predictive"):
            return [Predictive(**it) for it in listed(self.predictive) if it]


def report_options(section: Mapping[str, Any]) -> ReportOptions:
    with within("[report]"):
        return ReportOptions(**section)
