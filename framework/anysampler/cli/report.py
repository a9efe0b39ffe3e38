"""`anysampler report`."""

from argparse import Namespace

from anysampler.api import load


def run(options: Namespace) -> int:
    result = load(options.run)
    print(f"Report: {result.report()}")
    return int(not result.trusted)
