"""`anysampler fit`."""

from argparse import Namespace
from pathlib import Path

from anysampler.api import Result
from anysampler.cli.arguments import configured
from anysampler.cli.display import say, show_results
from anysampler.study.conduct import conduct
from anysampler.study.plan import Plan
from anysampler.study.pools import Pool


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
    return int(
        not conduct(plan, Result, pool, out, overwrite=options.overwrite, tell=say, then=answer).trusted
    )
