"""What the page opens with: whether the fits can be trusted, and what was fitted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anysampler.core.table import Table
from anysampler.fitting.loop import TRUSTED
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import evidence_text

_MEANINGS = {
    "ok": "The sampler's checks passed, so the draws stand for the posterior under this model.",
    "approximate": "ABC or grid search finished as asked. Its result is not the exact posterior.",
    "unconverged": "Do not use these numbers: the sampler did not converge.",
    "failed": "A fit that failed gives no estimates.",
}
_MOST_LISTED, _MOST_CHARACTERS = 12, 240


@dataclass(frozen=True)
class Verdict:
    status: str
    headline: str
    details: list[str]


def verdict(results: FitSet) -> Verdict:
    status, fits = results.status, results.fits
    if len(fits) == 1:
        details = [_MEANINGS[status], fits[0].message[:1].upper() + fits[0].message[1:]]
        return Verdict(status, f"This fit {'failed' if status == 'failed' else f'is {status}'}.", details)
    counts = Counter[str](fit.status for fit in fits)
    doubtful = sum(count for it, count in counts.items() if it not in TRUSTED)
    tally = ", ".join(f"{counts[it]:,} {it}" for it in _MEANINGS if counts[it])
    if doubtful:
        headline = f"{doubtful:,} of {len(fits):,} fits {'is' if doubtful == 1 else 'are'} not to be trusted"
        return Verdict(status, f"{headline}.", [f"In all: {tally}."])
    details = [_MEANINGS[it] for it in TRUSTED if counts[it]]
    if example := next((fit.message for fit in fits if fit.status == "approximate"), ""):
        details.append(f"The first approximate fit says: {example}")
    headline = f"All {len(fits):,} fits are {status}." if len(counts) == 1 else f"All fits finished: {tally}."
    return Verdict(status, headline, details)


def facts(results: FitSet) -> dict[str, list[str]]:
    """Lines of text under each heading."""
    manifest, fits = results.manifest, results.fits
    variants = [manifest["variants"][at] for at in dict.fromkeys(fit.variant for fit in fits)]
    simulating = any(fit.tolerance is not None or "discrepancy" in fit.scores for fit in fits)
    evaluations, seconds = sum(fit.evaluations for fit in fits), sum(fit.seconds for fit in fits)
    found = {
        "Data": _data(results),
        "Sweep": [f"{key}: {_either(fit.labels[key] for fit in fits)}" for key in manifest["sweep"]],
        "Model": _settings(it["model"] for it in variants),
        "Population": _settings(it.get("population", {}) for it in variants),
        "Priors": _priors(results),
        "Fixed": _settings(it["fixed"] for it in variants),
        "Sampler": _settings(it["sampler"] for it in variants),
        "Discrepancy": _settings(it.get("discrepancy", {}) for it in variants if simulating),
        "Cost": [f"{evaluations:,} evaluations, {seconds:,.2f} s of sampling"],
        "Log evidence": [
            evidence_text(fit) for fit in fits if len(fits) == 1 and fit.log_evidence is not None
        ],
        "Seed": [str(manifest["seed"])],
    }
    return {heading: lines for heading, lines in found.items() if lines}


def _data(results: FitSet) -> list[str]:
    manifest = results.manifest
    lines = list(manifest["notes"])
    if not lines:
        rows = max(Table(fit.table).rows for fit in results.fits)
        name = ", ".join(Path(it["path"]).name for it in manifest["tables"]) or "A table in Python"
        lines = [f"{name}: {rows:,} rows."] * (rows > 0 and not manifest["by"])
    if manifest["by"]:
        lines.append(f"Fitted separately for each {', '.join(manifest['by'])}.")
    if len(results.fits) < manifest["fits"]:
        chosen = (
            f"{key} = {_either(fit.labels[key] for fit in results.fits)}" for key in results.label_names
        )
        lines.append(
            f"This page shows {len(results.fits):,} of {manifest['fits']:,} fits: {'; '.join(chosen)}."
        )
    return lines


def _priors(results: FitSet) -> list[str]:
    described: dict[str, dict[str, None]] = {}
    for fit in results.fits:
        for name, prior in fit.priors.items():
            if name not in fit.personal:
                described.setdefault(name, {})[_brief(prior)] = None
    lines = []
    for name, (first, *others) in described.items():
        varied = f"{first} in the first fit; it varies between fits"
        text = varied if len(others) > 2 else _either([first, *others])
        lines.append(f"{name} {text}" if text.startswith("depends on") else f"{name} ~ {text}")
    return lines


def _brief(prior: str) -> str:
    """Without its labels, which the summary shows, and with six digits to a number."""
    text = re.sub(r"labels=\[.*?['\"]\](, )?", "", prior).replace(", )", ")")
    return _cut(re.sub(r"\d+\.\d+(e[-+]\d+)?", lambda it: f"{float(it[0]):.6g}", text))


def _settings(sections: Iterable[Mapping[str, Any]]) -> list[str]:
    """The name, then each option with the values that it takes in any variant."""
    values: dict[str, list[str]] = {}
    for section in sections:
        for key, value in section.items():
            if value not in (None, {}, []):
                values.setdefault(key, []).append(_cut(_text(value)))
    name = [_either(values.pop("name"))] if "name" in values else []
    return name + ["; ".join(f"{key} = {_either(it)}" for key, it in values.items())] * bool(values)


def _text(value: Any) -> str:
    if isinstance(value, Mapping) and "$path" in value:
        return Path(value["$path"]).name
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_text(it)}" for key, it in value.items() if it is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_text, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _either(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(values))
    rest = len(distinct) - _MOST_LISTED
    return " | ".join(distinct[:_MOST_LISTED]) + f" and {rest:,} more" * (rest > 0)


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
