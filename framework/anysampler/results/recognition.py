"""Finds the model that a run was fitted under, and tells whether it still computes what it did."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from anysampler.core.arrays import spaced, take
from anysampler.core.calls import Calls, guarded
from anysampler.core.errors import InputError, argument, blaming
from anysampler.core.model import Model
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.table import Table
from anysampler.fitting.fingerprint import change_in_model, log_priors
from anysampler.fitting.fit import Fit
from anysampler.planning.paths import follow, followed
from anysampler.population.layout import parameter_of
from anysampler.population.model import Hierarchy
from anysampler.registry import registry
from anysampler.user_files import forget_files, source_file, source_hash

_DRAWS_COMPARED = 16


class ChangedModel(InputError):
    """The model is not the one that was fitted."""


class Models:
    """A run's model for each variant. For a loaded run, asking for one is what first runs the user's file."""

    def __init__(
        self,
        manifest: Mapping[str, Any],
        known: Mapping[int, Model] = {},
        folder: Path | None = None,
        project: Path | None = None,
    ) -> None:
        self._variants, self._known = manifest["variants"], dict(known)
        forget_files()
        ways = manifest.get("project", {})
        starts = {"from_run": folder or Path(), "from_here": Path()}
        found = [follow(start, ways[key]) for key, start in starts.items() if key in ways]
        self.projects = [project] if project else [*found, Path.cwd()]
        """Where the config's folder may be, from the likeliest."""

    def adopt(self, model: Model | type[Model]) -> None:
        """Use this for the variants of its name, or for all if there are none."""
        cls = model if isinstance(model, type) else type(model)
        names = (cls.__name__, registry().name_of("model", cls))
        own = [at for at, it in enumerate(self._variants) if it["model"]["name"].rpartition(":")[2] in names]
        for at in own or range(len(self._variants)):
            given = {} if isinstance(model, type) else model.options()
            swept = [key.split(".")[1] for key in self._variants[at]["labels"] if key.startswith("model.")]
            given = {key: value for key, value in given.items() if key not in swept}
            unchanged = not isinstance(model, type) and given.keys() == cls.declared.keys()
            self._known[at] = model if unchanged else self._made(cls, at, self.projects[0], given)  # type: ignore[assignment]

    def __getitem__(self, variant: int) -> Model:
        if variant not in self._known:
            self._known[variant] = self._found(variant)
        model, population = self._known[variant], self._variants[variant].get("population")
        if not population:
            return model
        # These may be what gave a parameter its link.
        priors = {name: prior_from(str(it)) for name, it in self._variants[variant]["priors"].items()}
        whole = model if isinstance(model, Hierarchy) else Hierarchy.of(model, population)
        return whole.given({name: it for name, it in priors.items() if it})

    def of(self, fit: Fit) -> Model:
        """With the options that it derived from the fit's table."""
        model = self[fit.variant]
        if fit.resolved is None:
            return guarded(model.resolve, Table(fit.table), self._variants[fit.variant]["fixed"])
        return model.replace(**fit.resolved)

    def require_unchanged(self, fit: Fit) -> None:
        described, model, table = self._variants[fit.variant], self.of(fit), Table(fit.table)
        data = guarded(model.prepare, table)
        calls = Calls(model, data, table.rows, frozenset(name for name, it in fit.entries.items() if it))
        every = guarded(model.priors, data)
        # A prior from the config is stored only in words, and no output runs it again.
        priors = {
            name: it
            for name, it in every.items()
            if name in fit.free and not {name, parameter_of(name)} & described["priors"].keys()
        }
        if set(every) != {*fit.free, *fit.fixed}:
            change: str | None = "the list of parameters"
        elif fit.fingerprint:
            change = change_in_model(fit.fingerprint, calls, priors)
        else:
            change = _change_in_draws(fit, calls, priors)
        if change:
            raise ChangedModel(
                f"the model {described['model']['name']} has changed since this run: {change} differs, so "
                "the draws do not apply. Restore the model and the files that it reads, or fit it again."
            )

    def _found(self, variant: int) -> Model:
        described = self._variants[variant]
        name, base = described["model"]["name"], self.projects[0]
        if source_file(name, base):
            way, _, class_name = name.rpartition(":")
            places = [it for it in self.projects if follow(it, way).is_file()]
            if not places:
                raise InputError(
                    f"cannot find the model's file {follow(base, way)}. Give the config's folder as "
                    f"{argument('--project DIR', 'load(folder, project=...)')}."
                )
            base, name = places[0], f"{follow(places[0], way)}:{class_name}"
        elif name not in registry().names("model"):
            raise InputError(f"the model {name} is not installed. In Python, use load(folder, model=...).")
        cls = registry().find("model", name, base)
        if source_file(name, base) and described.get("model_hash") not in (None, source_hash(cls)):
            raise ChangedModel(
                f"{source_file(name, base)} has changed since this run, which is too old to hold what its "
                "model computed. Restore the file, or fit it again."
            )
        return self._made(cls, variant, base, {})

    def _made(self, cls: type[Model], variant: int, base: Path, given: Mapping[str, Any]) -> Model:
        stored = followed(self._variants[variant]["model"], base)
        options = {key: value for key, value in stored.items() if key != "name"} | dict(given)
        for key, own in self._variants[variant].get("objects", {}).items():
            if key not in given and not own:
                del options[key]
            elif key not in given:
                raise InputError(
                    f"the model's option {key!r} was an object that a run folder cannot hold. In Python, "
                    f"use load(folder, model={cls.__name__}({key}=...))."
                )
        with blaming(f"creating {cls.__name__}"):
            return cls(**options)


def prior_from(words: str) -> PriorSpec | None:
    """An installed prior from its repr, as ``Normal(mu=0.0)``, if its arguments are values or priors."""
    with suppress(SyntaxError, ValueError, AttributeError, KeyError, TypeError):
        built = _built(ast.parse(words, mode="eval").body)
        return built if isinstance(built, Prior) else None
    return None


def _built(node: Any) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    classes = (registry().find("prior", name) for name in registry().names("prior"))
    cls = {it.__name__: it for it in classes}[ast.unparse(node.func)]
    return cls(**{str(it.arg): _built(it.value) for it in node.keywords})


def _change_in_draws(fit: Fit, calls: Calls, priors: Mapping[str, PriorSpec]) -> str | None:
    """A fit of format 1 has no fingerprint, but its draws have their log density and derived quantities."""
    chosen = spaced(fit.count, _DRAWS_COMPARED)
    p, model = take(fit.params(), chosen), calls.model
    priors = {name: it for name in fit.free if (it := priors.get(name) or prior_from(fit.priors[name]))}
    with blaming("the model"), np.errstate(all="ignore"):
        if "log_density" in fit.scores and len(priors) == len(fit.free):
            stored = fit.scores["log_density"][chosen]
            gaps = (calls.log_likelihood(p) + sum(log_priors(priors, p).values()) - stored)[
                np.isfinite(stored)
            ]
            # A constant leaves the posterior as it was.
            if not np.allclose(gaps, gaps[:1], 0, 1e-6 + 1e-10 * np.abs(stored[np.isfinite(stored)])):
                return "the log density of its draws"
        derived = calls.quantities(model.derived, p, calls.data) if model.defines("derived") else {}
    for name in derived.keys() & fit.draws.keys():
        before = fit.draws[name][chosen]
        if before.shape != derived[name].shape or not np.allclose(derived[name], before, equal_nan=True):
            return "`derived`"
    return None
