"""Each combination of a config's settings, as the objects that it names."""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from anysampler.core.arrays import only
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError, ModelError, blaming, unknown, within
from anysampler.core.model import METRICS, Model
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.sampler import Sampler
from anysampler.core.table import Table
from anysampler.core.table_problem import TableProblem
from anysampler.planning.config import Config
from anysampler.population.model import Hierarchy
from anysampler.population.updates import SweptPopulation
from anysampler.registry import KINDS, registry
from anysampler.user_files import forget_files, send_by_value


@dataclass(frozen=True)
class Variant:
    """How to fit any one table."""

    labels: dict[str, str]
    model: Model
    priors: dict[str, PriorSpec]
    fixed: dict[str, Any]
    discrepancy: Discrepancy
    sampler: Sampler
    names: dict[str, str]
    """What the model, discrepancy and sampler are called."""
    metric: str = METRICS[0]
    """What ranks the study's variants, if they use a likelihood."""

    def problem(self, table: Table) -> TableProblem:
        kind = SweptPopulation if isinstance(self.model, Hierarchy) else TableProblem
        return kind.build(self.model, table, self.discrepancy, self.priors, self.fixed)

    def named_parameters(self) -> dict[str, Collection[str]]:
        """The parameters that each section of the config mentions."""
        options = {f"[sampler] {key}": getattr(self.sampler, key) for key in self.sampler.by_parameter}
        if isinstance(self.model, Hierarchy):
            options["[population]"] = [*self.model.effects, *self.model.shared]
        return {"[priors]": self.priors, "[fixed]": self.fixed, **options}

    def restricted(self, parameters: Collection[str]) -> "Variant":
        """Without the settings for parameters that this model does not have."""
        tables = {key: only(getattr(self.sampler, key), parameters) for key in self.sampler.by_parameter}
        priors, fixed = only(self.priors, parameters), only(self.fixed, parameters)
        model = self.model.restricted(parameters) if isinstance(self.model, Hierarchy) else self.model
        return replace(self, model=model, priors=priors, fixed=fixed, sampler=self.sampler.replace(**tables))


def variants(config: Config) -> tuple[list[Variant], list[Model]]:
    """Each combination, and the config's rivals."""
    forget_files()
    combinations, base = list(config.combinations()), config.base
    with within("[model]"):
        names = [*(settings.get("model", {}).get("name") for _, settings in combinations), *config.rivals]
        offered = {"model": {key for name in names for key in _class("model", name, base).declared}}
        first = combinations[0][1]["model"]
        rivals = [_instance("model", {**first, "name": it}, base, offered["model"]) for it in config.rivals]
    with within("[sampler]"):
        names = [it["sampler"]["name"] for _, it in combinations if "name" in it.get("sampler", {})]
        offered["sampler"] = {key for name in names for key in _class("sampler", name, base).declared}
    if "population" in config.settings:
        rivals = [Hierarchy.of(it, combinations[0][1]["population"]) for it in rivals]
    found = [_variant(labels, settings, offered, base) for labels, settings in combinations]
    metric = _metric(config, found)
    return [replace(it, metric=metric, model=_split_alike(it.model, found)) for it in found], rivals


def _split_alike(model: Model, found: list[Variant]) -> Model:
    """A learner starts afresh in each cell, which must not be taken for a rival's effect."""
    if not isinstance(model, Hierarchy) or len(found) == 1:
        return model
    named = {name for it in found if isinstance(it.model, Hierarchy) for name in it.model.named}
    return model.replace(cells=sorted({*model.cells, *named}))


def _metric(config: Config, found: list[Variant]) -> str:
    """LOO if any model asks for it, since such a model may have no evidence."""
    if chosen := config.settings.get("comparison", {}).get("metric"):
        blind = (it for it in found if it.sampler.needs == "simulator" and not it.sampler.learns_likelihood)
        for variant in (it for it in blind if it.labels):
            raise InputError(
                f"[comparison]: {chosen} needs a likelihood, and {variant.names['sampler']} only simulates. "
                "Remove `metric`, or choose a sampler such as smc or neural."
            )
        return str(chosen)
    for model in (it.model for it in found if it.model.default_metric not in METRICS):
        raise ModelError(
            f"{type(model).__name__}: {unknown('default_metric', model.default_metric, METRICS)}"
        )
    return max((it.model.default_metric for it in found), key=METRICS.index)


def _variant(
    labels: dict[str, str], settings: dict[str, Any], offered: dict[str, set[str]], base: Path
) -> Variant:
    with within("[model]"):
        model = _instance("model", settings["model"], base, offered["model"])
    if "population" in settings:
        model = Hierarchy.of(model, settings["population"])
    sections = {
        "model": settings["model"],
        "discrepancy": {"name": model.default_discrepancy, **settings.get("discrepancy", {})},
        "sampler": {"name": _default_sampler(model), **settings.get("sampler", {})},
    }
    with within("[discrepancy]"):
        discrepancy = _instance("discrepancy", sections["discrepancy"], base)
    sampler = _sampler(sections["sampler"], base, offered["sampler"])
    if sampler.needs == "people" and not isinstance(model, Hierarchy):
        raise InputError(
            f"[sampler]: {_name('sampler', sections['sampler']['name'])} fits many people at once, but the "
            'config has no [population]. Add one, as in over = "person", or choose another sampler.'
        )
    priors = {}
    for name, spec in settings.get("priors", {}).items():
        with within(f"[priors] {name}"):
            priors[name] = _prior(spec, base)
    names = {kind: _name(kind, section["name"]) for kind, section in sections.items()}
    return Variant(labels, model, priors, dict(settings.get("fixed", {})), discrepancy, sampler, names)


def _default_sampler(model: Model) -> str:
    return model.default_sampler or ("abc-smc" if model.only_simulates() else "smc")


def _class(kind: str, name: Any, base: Path) -> Any:
    if isinstance(name, str):
        return registry().find(kind, name, base)
    cls = name if isinstance(name, type) else type(name)
    if not issubclass(cls, KINDS[kind][0]):
        known = ", ".join(registry().names(kind))
        given = "it is missing" if name is None else f"not {name!r}"
        raise InputError(f'`name` must be one of {known}, or "file.py:Class"; {given}.')
    for own in takewhile(
        lambda it: it is not KINDS[kind][0] and not registry().name_of(kind, it), cls.__mro__
    ):
        if own.__module__ in sys.modules and not own.__module__.startswith("anysampler"):
            send_by_value(sys.modules[own.__module__])
    return cls


def _name(kind: str, name: Any) -> str:
    if isinstance(name, str):
        return name if ":" in name else name.strip().lower()
    cls = _class(kind, name, Path())
    return registry().name_of(kind, cls) or cls.__name__


def _instance(kind: str, section: Mapping[str, Any], base: Path, elsewhere: Iterable[str] = ()) -> Any:
    """`elsewhere` are options that some other variant takes, so they are no mistake here."""
    name = section.get("name")
    cls = _class(kind, name, base)
    skipped = {"name", *elsewhere} - cls.declared.keys()
    options = {key: value for key, value in section.items() if key not in skipped}
    with blaming(f"creating {cls.__name__}"):
        if not isinstance(name, cls):
            return cls(**options)
        return cls(**name.options() | options) if options else name


def _sampler(section: Mapping[str, Any], base: Path, elsewhere: Iterable[str]) -> Sampler:
    """Options in ``[sampler.NAME]`` are checked always, and used only when that sampler runs."""
    known = registry().names("sampler")
    shared = {key: value for key, value in section.items() if key not in known}
    with within("[sampler]"):
        own = _class("sampler", section["name"], base).declared
        for key, value in shared.items():
            if key not in ("name", *own, *elsewhere):
                owners = [
                    f"[sampler.{name}]" for name in known if key in _class("sampler", name, base).declared
                ]
                if isinstance(value, Mapping) and not owners:
                    raise unknown("sampler", key, known)
                if owners:
                    name = _name("sampler", section["name"])
                    raise InputError(f"{name} has no option {key!r}. Move it to {' or '.join(owners)}.")
    for name in section.keys() - shared.keys():
        with within(f"[sampler.{name}]"):
            if not isinstance(section[name], Mapping) or "name" in section[name]:
                raise InputError("it must be a table of that sampler's options.")
            for key in section[name].keys() - _class("sampler", name, base).declared.keys():
                raise unknown("option", key, _class("sampler", name, base).declared)
    with within("[sampler]"):
        return _instance(
            "sampler", shared | section.get(_name("sampler", section["name"]), {}), base, elsewhere
        )


def _prior(spec: Any, base: Path) -> PriorSpec:
    if isinstance(spec, Prior) or callable(spec):
        return spec
    if not isinstance(spec, Mapping):
        example = '{ name = "normal", mu = 0, sigma = 1 }'
        raise InputError(f"{spec!r} is not a prior, such as {example}. A constant goes in [fixed].")
    inner = {key: _prior(x, base) for key, x in spec.items() if isinstance(x, Mapping) and "name" in x}
    return _instance("prior", {**spec, **inner}, base)
