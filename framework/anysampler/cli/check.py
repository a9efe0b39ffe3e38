"""`anysampler check`."""

import os
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from itertools import groupby
from tempfile import TemporaryDirectory
from textwrap import indent

from anysampler.cli.arguments import configured, simulating
from anysampler.cli.display import say, show_table
from anysampler.planning.plan import describe
from anysampler.testing import Finding, check
from anysampler.testing.commands.calibration import BEHAVIOUR

_STYLES = {"passed": "green", "skipped": "yellow", "failed": "red"}


def run(options: Namespace) -> int:
    with TemporaryDirectory() as cache:
        # Hypothesis would otherwise leave a folder of its own wherever the command was run.
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", cache)
        checked = check(configured(options), **simulating(options), tell=partial(_show, []))
    if "calibration" in checked.tables:
        say("")
        show_table(checked.table("calibration"), "calibration.csv")
    say("")
    for note in checked.notes:
        say(note)
    say(f"Tables and rank plots: {checked.folder} (seed {checked.seed})")
    say(checked.verdict, "bold green" if checked.passed else "bold red")
    return int(not checked.passed)


def _show(shown: list[Mapping[str, str]], labels: Mapping[str, str], findings: list[Finding]) -> None:
    """A line for all that a subject passed, and one for each check that it did not, under their variant."""
    if labels and [labels] != shown[-1:]:
        say(describe(labels), "bold")
        shown.append(labels)
    for subject, group in groupby(findings, lambda it: it.subject):
        found = list(group)
        if passed := [it for it in found if it.result == "passed" and it.behaviour != BEHAVIOUR]:
            say(f"passed   {subject}: {len(passed)} check{'s' * (len(passed) > 1)}", _STYLES["passed"])
        for it in found:
            if it not in passed:
                say(f"{it.result:8} {subject}: {it.behaviour}", _STYLES[it.result])
                say(indent(it.detail, " " * 9))
