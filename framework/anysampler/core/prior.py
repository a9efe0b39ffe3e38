"""The abstract prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.errors import InputError, unknown
from anysampler.core.options import Options, option

Numbers: TypeAlias = Any
"""A prior's argument: a number, one for each entry, or a batch from the parameters that it depends on."""


class Prior(Options, ABC):
    """The distribution of one parameter. Values are ``(batch, size)``, and a scalar has size 1."""

    discrete: ClassVar[bool] = False

    shape: int | None = option(None, "the length of a vector", keyword_only=True, ge=1, le=limits.PARAMETERS)
    labels: list[str] | None = option(None, "a name for each entry of a vector", keyword_only=True)

    @abstractmethod
    def sample(self, rng: Rng, n: int) -> Array:
        """`n` draws, as ``(n, size)``."""

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """The normalised log density or mass of each draw, as ``(batch,)``; -inf outside the support."""

    @abstractmethod
    def constrain(self, z: Array) -> tuple[Array, Array]:
        """The values at the real points ``(batch, dimension)``, and the ``(batch,)`` log Jacobian.

        A prior may map many points to one value, as a discrete one must. In place of a Jacobian it returns
        whatever makes the two logs add to the density of `z`.
        """

    @abstractmethod
    def unconstrain(self, x: Array) -> Array:
        """Real points that `constrain` maps to `x`."""

    def lift(self, x: Array, rng: Rng) -> Array:
        """Like `unconstrain`, but drawn among all the points that map to `x`."""
        return self.unconstrain(x)

    def align(self, x: Array) -> Array:
        """Of the values that mean the same as these draws, as angles a turn apart do, the most compact."""
        return x

    @property
    def entries(self) -> list[str] | None:
        """The labels of a vector, which count from 1 by default; None for a scalar."""
        if self.labels is None and (self.shape is not None or self.size > 1):
            return [str(entry + 1) for entry in range(self.size)]
        return self.labels

    @property
    def axes(self) -> list[list[str]] | None:
        """The labels of the rows and of the columns, if the entries are a matrix's, row after row."""
        return None

    @property
    def size(self) -> int:
        return len(self.labels) if self.labels is not None else self.shape or 1

    @property
    def dimension(self) -> int:
        """How many real numbers stand for one value."""
        return self.size

    def validate(self) -> None:
        if self.labels is not None and (self.shape or len(self.labels)) != len(set(self.labels)):
            raise InputError("labels must all differ, and there must be one for each entry.")

    def contains(self, x: Array) -> bool:
        """Whether a parameter may be fixed at `x`, of shape ``(1, size)``."""
        return bool(self.log_density(x)[0] > -np.inf)

    def parse(self, value: Any) -> Array:
        """A fixed value as the user wrote it (a number, a list or a table by label), as ``(1, size)``."""
        x = self._numbers(value)
        if self.discrete and (x % 1).any():
            raise InputError(f"{value!r} is not a whole number.")
        return x.astype(np.int64) if self.discrete else x

    def _numbers(self, value: Any) -> Array:
        if isinstance(value, Mapping):
            entries = self.entries or []
            by_label = {self.entry(label): number for label, number in value.items()}
            if lacking := [label for label in entries if label not in by_label]:
                raise InputError(f"no value for {', '.join(lacking)}.")
            value = [by_label[label] for label in entries]
        try:
            x = np.broadcast_to(np.asarray(value, float), (1, self.size))
        except (TypeError, ValueError):
            wanted = "one number" if self.size == 1 else f"one number, or {self.size}"
            raise InputError(f"it takes {wanted}, not {value!r}.") from None
        if not np.isfinite(x).all():
            raise InputError(f"{value!r} is not a finite number.")
        return x.copy()

    def entry(self, label: object) -> str:
        """The entry that `label` names, whatever its case or the spaces around it."""
        entries = self.entries or []
        if str(label) in entries:
            return str(label)
        for entry in entries:
            if entry.casefold() == str(label).strip().casefold():
                return entry
        raise unknown("label", label, entries)

    @classmethod
    def examples(cls) -> list[Self]:
        """Instances for `check_prior`, needed only if it cannot make them up from the declared options."""
        return []

    def axis(self, points: int, rng: Rng) -> Array:
        """Values of a scalar for a grid search: even in real space, over the central 99.8% of the prior."""
        low, high = np.quantile(self.unconstrain(self.sample(rng, 20_000)), [0.001, 0.999])
        return np.unique(self.constrain(np.linspace(low, high, points)[:, None])[0])


def entries_of(axes: Sequence[Sequence[Any]]) -> list[str]:
    return [f"{row}, {column}" for row in axes[0] for column in axes[1]]


PriorSpec: TypeAlias = Prior | Callable[[Params], Prior]
"""A prior, or a function from a batch of the earlier parameters to one."""
