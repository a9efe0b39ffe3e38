"""Brings what a folder of an earlier format holds up to the present one, as it is read."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from anysampler.fitting.fit import IN_SAMPLE, Fit
from anysampler.planning.paths import unrooted


def migrated(manifest: dict[str, Any], fits: list[Fit]) -> tuple[dict[str, Any], list[Fit]]:
    """`format` stays as it was stored."""
    if manifest["format"] < 2:
        manifest, fits = _manifest_from_1(manifest), list(map(_fit_from_1, fits))
    return manifest, fits


def _manifest_from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Its variants keep their `model_hash`, since its fits have no fingerprints."""
    kept = {key: value for key, value in manifest.items() if key not in ("base", "relative_base", "table")}
    base, table = manifest["base"], manifest["table"]
    return kept | {
        "project": {"from_run": Path(manifest.get("relative_base", base)).as_posix(), "from_here": base},
        "tables": [{"path": table, "heading": None}] if table else [],
        "notes": [unrooted(note.replace(os.path.join(base, ""), "")) for note in manifest["notes"]],
    }


def _fit_from_1(fit: Fit) -> Fit:
    """A failed fit held whatever draws the sampler had when it stopped."""
    message = unrooted(fit.message.removesuffix("\nThe draws made before this are kept."))
    if fit.status == "failed":
        return fit.failing(message)
    simulated = fit.log_evidence is None and (fit.tolerance is not None or "discrepancy" in fit.scores)
    # A Dirichlet's last share follows from the others.
    free = sum(fit.draws[name].shape[1] - fit.priors[name].startswith("Dirichlet(") for name in fit.free)
    return replace(fit, message=message, metric=IN_SAMPLE if simulated else "log_evidence", free_numbers=free)
