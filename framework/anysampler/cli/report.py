"""`anysampler report`."""

from argparse import Namespace

from anysampler.api import opened


def run(options: Namespace) -> int:
    result = opened(options.run, options.project, options.table)
    print(f"Report: {result.report()}")
    return int(not result.trusted)
