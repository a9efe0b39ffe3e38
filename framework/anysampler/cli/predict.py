"""`anysampler predict`."""

from argparse import Namespace
from pathlib import Path

from anysampler.api import load
from anysampler.cli.display import say
from anysampler.cli.outputs import require_distinct
from anysampler.fitting.loop import TRUSTED
from anysampler.study.predict import predict
from anysampler.study.store import FILE_NAME
from anysampler.tables import write


def run(options: Namespace) -> int:
    result = load(options.run)
    fitted = result.manifest["table"] and Path(result.manifest["base"]) / result.manifest["table"]
    own = [options.run / name for name in (FILE_NAME, *(f"{table}.csv" for table in result.table_names()))]
    require_distinct(options.out, options.data, fitted, *own)
    predictions, dataset = predict(result, options.data, options.draws, options.best)
    for note in dataset.notes if dataset else ():
        say(note)
    write(predictions, options.out, dataset.decimal if dataset else ".")
    say(f"Wrote {len(predictions):,} rows to {options.out}")
    if doubtful := sum(fit.status not in TRUSTED for fit in result.fits):
        say(
            f"{doubtful:,} of the run's fits are unconverged, or failed and are left out. See fits.csv.",
            "yellow",
        )
    return int(not result.trusted)
