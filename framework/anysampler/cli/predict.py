"""`anysampler predict`."""

from argparse import Namespace

from anysampler.api import opened
from anysampler.cli.display import say
from anysampler.cli.outputs import files_opened, require_harmless
from anysampler.core.errors import InputError
from anysampler.fitting.loop import TRUSTED
from anysampler.planning.paths import follow
from anysampler.results.predict import predict
from anysampler.storage.manifest import heading
from anysampler.tables import named_files, write


def run(options: Namespace) -> int:
    result, out = opened(options.run, options.project, options.table), options.out
    tables = result.manifest["tables"]
    fitted = [follow(project, table["path"]) for project in result.models.projects for table in tables]
    require_harmless(out, [*named_files(options.data), *named_files(options.table), *fitted])
    if out.is_file() and heading(out) in [table["heading"] for table in tables]:
        raise InputError(f"--out {out} would overwrite a table like the one that was fitted. Choose another.")
    with files_opened() as inputs:
        predictions, dataset = predict(result, options.data, options.draws, options.best)
    require_harmless(out, inputs)
    if not dataset and tables and not all(result.original(fit) for fit in result.fits if fit.count):
        say(result.absence)
    for note in dataset.notes if dataset else ():
        say(note)
    write(predictions, out, dataset.decimal if dataset else ".")
    say(f"Wrote {len(predictions):,} rows to {out}")
    if doubtful := sum(fit.status not in TRUSTED for fit in result.fits):
        say(
            f"{doubtful:,} of the run's fits are unconverged, or failed and are left out. See fits.csv.",
            "yellow",
        )
    return int(not result.trusted)
