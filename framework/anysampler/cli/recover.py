"""`anysampler recover`."""

from argparse import Namespace

from anysampler.api import opened
from anysampler.cli.arguments import changes, simulating
from anysampler.cli.display import say, show_table
from anysampler.testing import recover


def run(options: Namespace) -> int:
    source = opened(options.config, options.project) if options.config.is_dir() else options.config
    recovered = recover(source, changes=changes(options), **simulating(options))
    for note in recovered.notes:
        say(note)
    for name, caption, table in recovered.captioned():
        say(f"\n{caption}:")
        show_table(table, f"{name}.csv")
    say(f"\n{recovered.tally}", "green" if recovered.trusted else "yellow")
    say(f"Tables and plots: {recovered.folder} (seed {recovered.seed})")
    return int(not recovered.trusted)
