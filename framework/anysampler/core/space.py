"""A fit's parameters: their priors, which are fixed, and the real space that samplers move in.

Fixing a parameter replaces its prior with a constant. It tells the fit nothing about that prior's parents.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, batch_size
from anysampler.core.errors import InputError, ModelError, blame, unknown, within
from anysampler.core.prior import Prior, PriorSpec


@dataclass(frozen=True)
class Parameter:
    name: str
    spec: PriorSpec
    example: Prior
    """The prior at some draws of its parents, which shows its size and labels."""
    parents: frozenset[str]
    span: slice
    """Its coordinates in real space; none if it is fixed."""

    def prior(self, p: Params) -> Prior:
        if isinstance(self.spec, Prior):
            return self.spec
        try:
            return self.spec(p)
        except Exception as error:
            raise blame(error, f"the prior of {self.name!r}") from error


class _Watched(dict[str, Array]):
    """A batch that notes which parameters a dependent prior reads."""

    def __init__(self, p: Params) -> None:
        super().__init__(p)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise unknown("earlier parameter", name, self)
        self.read.add(name)
        return super().__getitem__(name)


class Space:
    def __init__(
        self,
        priors: Mapping[str, PriorSpec],
        overrides: Mapping[str, PriorSpec] = {},
        fixed: Mapping[str, Any] = {},
    ) -> None:
        if not isinstance(priors, Mapping) or not priors:
            raise ModelError(f"`priors` must return a dict with a prior for each parameter, not {priors!r}.")
        for name in [*overrides, *fixed]:
            if name not in priors:
                raise unknown("parameter", name, priors)
        self.parameters: dict[str, Parameter] = {}
        self.fixed: Params = {}
        self.dimension = 0
        self.probe: Params = {}
        """Two draws from the priors, always the same."""
        rng = np.random.default_rng(0)
        for name, own in priors.items():
            with within(f"parameter {name!r}"), np.errstate(all="ignore"):
                self._add(name, own, overrides.get(name), fixed.get(name), rng)
        self.free = [parameter for name, parameter in self.parameters.items() if name not in self.fixed]

    def _add(self, name: str, spec: PriorSpec, override: PriorSpec | None, value: Any, rng: Rng) -> None:
        if (
            not isinstance(name, str)
            or not re.fullmatch("[^_/][^/]*", name)
            or name in ("chain", "draw", "fit")
        ):
            raise ModelError("a name must be text with no / or leading _, and not chain, draw or fit.")
        example, parents = self.inspect(spec)
        if override is not None:
            spec = _shaped_like(override, example)
            size, (example, parents) = example.size, self.inspect(spec)
            if example.size != size:
                raise InputError(f"the model has {size} values here, but {example!r} has {example.size}.")
        dimension = example.dimension if value is None else 0
        span = slice(self.dimension, self.dimension + dimension)
        self.dimension = span.stop
        advice = "Integrate some out, and report them as `latents`."
        limits.require_at_most(limits.POPULATION_PARAMETERS, self.dimension, "free parameters", advice)
        self.parameters[name] = Parameter(name, spec, example, parents, span)
        if value is None:
            self.probe[name] = np.asarray(example.sample(rng, 2))
            if self.probe[name].shape != (2, example.size):
                raise ModelError(f"2 draws have shape {self.probe[name].shape}, not (2, {example.size}).")
            return
        self.fixed[name] = example.parse(value)
        self.probe[name] = self.fixed[name].repeat(2, axis=0)
        if not parents and not example.contains(self.fixed[name]):
            raise InputError(f"the fixed value {value!r} is impossible under its prior, {example!r}.")

    def inspect(self, spec: PriorSpec) -> tuple[Prior, frozenset[str]]:
        """The prior at the probe draws, and the parameters that it depends on."""
        watched = _Watched(self.probe)
        try:
            prior = spec(watched) if callable(spec) else spec
        except InputError:
            raise
        except Exception as error:
            raise blame(error, "its prior") from error
        if not isinstance(prior, Prior):
            raise ModelError(f"{prior!r} is not a Prior. Wrap a scipy.stats distribution in `Scipy(...)`.")
        return prior, frozenset(watched.read)

    def constants(self, n: int) -> Params:
        """The fixed parameters, as a batch of `n`."""
        return {name: value.repeat(n, axis=0) for name, value in self.fixed.items()}

    def complete(self, p: Params) -> Params:
        """A batch of the free parameters, with the fixed ones added."""
        return p | self.constants(batch_size(p))

    def sample(self, rng: Rng, n: int, given: Params | None = None) -> Params:
        """Draws from the priors, of all the free parameters that are not `given`."""
        p = (given or {}) | self.constants(n)
        for parameter in self.free:
            if parameter.name not in p:
                p[parameter.name] = parameter.prior(p).sample(rng, n)
        return p

    def log_prior(self, p: Params) -> Array:
        total = np.zeros(batch_size(p))
        for parameter in self.free:
            total += parameter.prior(p).log_density(p[parameter.name])
        return total

    def constrain(self, z: Array) -> tuple[Params, Array]:
        """The parameters at real points, and the log prior density of those points."""
        p = self.constants(len(z))
        total = np.zeros(len(z))
        for parameter in self.free:
            prior = parameter.prior(p)
            p[parameter.name], log_jacobian = prior.constrain(z[:, parameter.span])
            total += log_jacobian
            total += prior.log_density(p[parameter.name])
        # Far out, a density can overflow.
        total[~np.isfinite(total)] = -np.inf
        return p, total

    def unconstrain(self, p: Params, rng: Rng) -> Array:
        """Real points for a batch; at random where many stand for one value."""
        z = np.empty((batch_size(p), self.dimension))
        for parameter in self.free:
            z[:, parameter.span] = parameter.prior(p).lift(p[parameter.name], rng)
        return z

    def align(self, p: Params) -> Params:
        return p | {it.name: it.example.align(p[it.name]) for it in self.free}

    def describe(self, p: Params, row: int) -> str:
        return describe({name: p[name] for name in self.parameters}, row)


def describe(p: Params, row: int) -> str:
    """One draw in words, exactly enough to reproduce it."""
    values = {name: x[row].tolist() for name, x in p.items()}
    return ", ".join(f"{name} = {x[0] if len(x) == 1 else x}" for name, x in values.items())


def _shaped_like(override: PriorSpec, own: Prior) -> PriorSpec:
    """A user's prior for a vector need not repeat the model's labels."""
    if isinstance(override, Prior) and override.labels is None and override.size in (1, own.size):
        return override.replace(labels=own.entries, shape=None)
    return override
