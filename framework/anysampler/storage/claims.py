"""Taking a folder for a run, a check or a recovery, without mixing two in it or harming the user's files."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import numpy as np

from anysampler.core.errors import InputError, argument, blaming
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.fingerprint import Fingerprint, change_in_fit
from anysampler.planning.plan import Job, Plan, describe
from anysampler.storage.written import Written, explained


def default_folder(
    place: Callable[[str], Path],
    name: str,
    key: object,
    record: str,
    difference: Callable[[Path], str | None],
) -> Path:
    """``NAME-HASH``. Work that differs only in what its model computes goes to ``NAME-HASH-2``, and so on."""
    first = place(f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:6]}")
    taken = sorted(it for it in first.parent.glob("*") if first.name in (it.name, it.name.rpartition("-")[0]))
    suited = (it for it in taken if not (difference(it) if (it / record).exists() else _holds_files(it)))
    fresh = (first.with_name(f"{first.name}-{number}") if number > 1 else first for number in count(1))
    return next(suited, None) or next(it for it in fresh if it not in taken)


def make_own(folder: Path, record: str) -> None:
    """Make the folder, or accept one that is empty or that has this `record` of the same kind of work."""
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / record).exists() and _holds_files(folder):
            raise InputError(
                f"{folder} holds other files and is not a run folder. Choose an empty or new one."
            )


def claim(written: Written, difference: str | None, outputs: Iterable[str], plan: Plan) -> None:
    """Refuse, before any work, a folder with different work or with the user's file in an output's place."""
    if difference:
        advice = f"Choose another folder, or pass {argument('--overwrite', 'overwrite=True')} to replace it."
        raise InputError(f"{written.folder} holds a run with {difference}. {advice}")
    written.require_free(outputs)
    written.require_spared(plan.config.table_files())


def changed_model(job: Job, stored: Fingerprint, problem: Callable[[Job], TableProblem]) -> str | None:
    """What the job's model now computes differently. A failed fit has no fingerprint, and nothing to keep."""
    try:
        with blaming("the model"), np.errstate(all="ignore"):
            change = change_in_fit(stored, problem(job), job.variant.sampler) if stored else None
    except InputError:
        change = "the data that it accepts"
    return change and f"another model: {change} differs{f' for {describe(job.labels)}' * bool(job.labels)}"


def _holds_files(folder: Path) -> bool:
    return any(it.name[0] != "." for it in folder.glob("*"))
