"""`anysampler recover`."""

from argparse import Namespace

from anysampler.api import opened
from anysampler.cli.arguments import changes, simulating
from anysampler.cli.display import say, show_table
from anysampler.testing.commands.recover import confusion_matrix, recover


def run(options: Namespace) -> int:
    source = opened(options.config, options.project) if options.config.is_dir() else options.config
    recovered = recover(source, changes=changes(options), **simulating(options))
    for note in recovered.notes:
        say(note)
    if "recovery" in recovered.tables:
        say("Posterior medians against the true values:")
        show_table(recovered.table("recovery"), "recovery.csv")
    if "confusion" in recovered.tables:
        say("\nThe share of each model's data sets that each model fitted best:")
        show_table(confusion_matrix(recovered.table("confusion")).reset_index(), "confusion.csv")
    say(f"\n{recovered.tally}", "green" if recovered.trusted else "yellow")
    say(f"Tables and plots: {recovered.folder} (seed {recovered.seed})")
    return int(not recovered.trusted)
