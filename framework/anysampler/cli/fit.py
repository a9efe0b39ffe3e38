"""`anysampler fit`."""

from argparse import Namespace
from pathlib import Path

from anysampler.api import Result, fitted
from anysampler.cli.arguments import configured
from anysampler.cli.display import say, show_results
from anysampler.execution.pools import Pool
from anysampler.planning.plan import Plan


def run(options: Namespace) -> int:
    plan = Plan.of(configured(options))
    for note in plan.notes:
        say(note)

    def answer(result: Result) -> None:
        show_results(result)
        say(f"Run folder: {result.folder} (seed {result.manifest['seed']})")
        if not options.no_report:
            say(f"Report: {result.report()}")

    out = options.out or Path("runs").joinpath
    pool = Pool(options.workers, options.scheduler)
    return int(not fitted(plan, pool, out, answer, overwrite=options.overwrite, tell=say).trusted)
