"""Guards on the files that a command is asked to write."""

from pathlib import Path

from anysampler.core.errors import InputError


def require_distinct(out: Path, *inputs: Path | None) -> None:
    if out.is_dir() or out.suffix.lower() in (".xlsx", ".xls", ".ods", ".rds"):
        raise InputError(f"--out {out}: name a .csv or .tsv file.")
    for source in inputs:
        if source and out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out {out} would overwrite the input {source}. Choose another file.")
