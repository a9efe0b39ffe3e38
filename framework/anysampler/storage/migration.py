"""Brings what a folder of an earlier format holds up to the present one, as it is read."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from anysampler.fitting.fit import Fit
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
    return fit.failing(message) if fit.status == "failed" else replace(fit, message=message)
