"""`anysampler simulate`."""

from argparse import Namespace

from anysampler.cli.arguments import configured
from anysampler.cli.outputs import require_distinct
from anysampler.study.simulate import simulate
from anysampler.tables import write


def run(options: Namespace) -> int:
    config, out = configured(options), options.out
    source = config.base / str(config.settings.get("data", {}).get("path"))
    require_distinct(out, source, options.config)
    truth = out.with_name(f"{out.stem}_parameters.csv")
    require_distinct(truth, source)
    simulation = simulate(config)
    write(simulation.table, out, simulation.source.decimal)
    write(simulation.parameters, truth)
    print(*simulation.notes, f"Wrote simulated data to {out}, and the true parameters to {truth}", sep="\n")
    return 0
