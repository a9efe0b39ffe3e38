"""What checks find. A check names one behaviour, and raises `ModelError` if it is absent."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Literal, TypeAlias

import numpy as np

from anysampler.core.arrays import Rng
from anysampler.core.errors import InputError, blaming

Checks: TypeAlias = Mapping[str, Callable[[], str | None]]
"""Checks by the behaviour that they name. One that passes may return a remark."""


@dataclass(frozen=True)
class Finding:
    subject: str
    behaviour: str
    result: Literal["passed", "failed", "skipped"]
    detail: str = ""

    def __str__(self) -> str:
        detail = f"\n{indent(self.detail, '    ')}" if self.detail else ""
        return f"{self.subject}: {self.behaviour}: {self.result}{detail}"


class CheckFailed(AssertionError):
    """Some behaviour is absent. `findings` holds the result of every check."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(map(str, failures(self.findings)))


class Skipped(InputError):
    """Raised, with the reason, by a check that cannot be made."""


@dataclass(frozen=True)
class Chance:
    """The randomness of some checks, and how often each statistical one may fail something that is right."""

    seed: int = 0
    level: float = 1e-5

    def rng(self) -> Rng:
        return np.random.default_rng(self.seed)

    def shared_by(self, count: int) -> "Chance":
        return replace(self, level=self.level / max(count, 1))


def examine(subject: str, checks: Checks) -> list[Finding]:
    """Run checks up to the first that fails, since each relies on the behaviours before it."""
    findings = []
    for behaviour, check in checks.items():
        try:
            with np.errstate(all="ignore"), blaming("it"):
                findings.append(Finding(subject, behaviour, "passed", check() or ""))
        except Skipped as reason:
            findings.append(Finding(subject, behaviour, "skipped", str(reason)))
        except InputError as error:
            return [*findings, Finding(subject, behaviour, "failed", str(error))]
    return findings


def failures(findings: Iterable[Finding]) -> list[Finding]:
    return [it for it in findings if it.result == "failed"]
