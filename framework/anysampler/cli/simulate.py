"""`anysampler simulate`."""

from argparse import Namespace

from anysampler.cli.arguments import configured
from anysampler.cli.outputs import files_opened, require_harmless
from anysampler.core.errors import InputError
from anysampler.planning.config import Config
from anysampler.results.simulate import simulate
from anysampler.tables import write


def run(options: Namespace) -> int:
    config, out = configured(options), options.out
    # The config's own table stays an input when --set names another.
    named = [options.config, *config.table_files(), *Config.read(options.config).table_files()]
    require_harmless(out, named)
    truth = out.with_name(f"{out.stem}_parameters.csv")
    if truth.is_file() and not truth.read_bytes().partition(b"\n")[0].strip().endswith(b"parameter,value"):
        raise InputError(f"the true parameters would overwrite your file {truth}. Choose another --out.")
    with files_opened() as inputs:
        simulation = simulate(config)
    for file in (out, truth):
        require_harmless(file, [*named, *inputs])
    write(simulation.table, out, simulation.source.decimal)
    write(simulation.parameters, truth)
    print(*simulation.notes, f"Wrote simulated data to {out}, and the true parameters to {truth}", sep="\n")
    return 0
