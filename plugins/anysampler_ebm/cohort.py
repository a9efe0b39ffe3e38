"""A long or wide table as a matrix of biomarkers by participants."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anysampler import Array, InputError, Params, Table

DISEASED, UNKNOWN, HEALTHY = range(3)
KINDS = ("diseased", "unknown", "healthy")

MOST_BIOMARKERS = 500
MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Cohort:
    """Participants are sorted by kind and then ID, so the order of the rows cannot affect a fit."""

    biomarkers: list[str]
    participants: Array
    kinds: Array
    groups: Array
    """Each participant's label, as the table has it."""
    as_listed: Array
    """The participants' indices, in the order in which the table first names them."""
    row_person: Array
    row_marker: Array | None
    """Each row's biomarker; None for a wide table."""
    values: Array
    """(biomarkers, participants), with NaN where there is no measurement."""

    def to_rows(self, values: Array) -> Params:
        """A batch of matrices like `values`, as the table's response columns."""
        if self.row_marker is None:
            return {name: values[:, at, self.row_person] for at, name in enumerate(self.biomarkers)}
        return {"measurement": values[:, self.row_marker, self.row_person]}

    def from_rows(self, y: Params | Array) -> Array:
        """The inverse of `to_rows`."""
        if isinstance(y, Mapping):
            by_row = np.stack([y[name] for name in self.biomarkers], axis=1)
            return by_row[:, :, np.argsort(self.row_person)]
        values = np.full((len(y), *self.values.shape), np.nan)
        filled = ~np.isnan(y).all(axis=0)
        values[:, np.asarray(self.row_marker)[filled], self.row_person[filled]] = y[:, filled]
        return values


def alphabetical(names: Sequence[str]) -> list[str]:
    """Sorted whatever their case, and with b2 before b10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name.casefold()), name))


def read_cohort(table: Table, biomarkers: list[str], wide: bool, groups: Mapping[str, list[str]]) -> Cohort:
    ids = table.get("participant", np.arange(1, table.rows + 1))
    names, first, person = np.unique(ids.astype(str), return_index=True, return_inverse=True)
    if len(biomarkers) > MOST_BIOMARKERS or len(biomarkers) * len(names) > MOST_CELLS:
        raise InputError(
            f"{len(biomarkers):,} biomarkers by {len(names):,} participants is past the limit of "
            f"{MOST_BIOMARKERS} biomarkers and {MOST_CELLS:,} pairs. Are these the right columns?"
        )
    kinds, labels = _label(table, person, len(names), groups)
    by_kind = np.argsort(kinds, kind="stable")
    rank = np.argsort(by_kind)
    person, values = rank[person], np.full((len(biomarkers), len(names)), np.nan)
    if wide:
        marker = None
        table.require(_first_of(person), "participant", "an earlier row has this participant.")
        values[:, person] = [table[name] for name in biomarkers]
    else:
        marker, filled = _index(table, biomarkers), ~np.isnan(table["measurement"])
        once = _first_of(np.where(filled, person * len(biomarkers) + marker, -1)) | ~filled
        twice = f"participant {ids[np.argmin(once)].item()!r} has a second measurement of this biomarker."
        table.require(once, "biomarker", f"{twice} Choose one visit with `where`, or give each its own ID.")
        values[marker[filled], person[filled]] = table["measurement"][filled]
    listed = rank[np.argsort(first)]
    return Cohort(biomarkers, names[by_kind], kinds[by_kind], labels[by_kind], listed, person, marker, values)


def _first_of(keys: Array) -> Array:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def _index(table: Table, biomarkers: list[str]) -> Array:
    known = {name.casefold(): at for at, name in enumerate(biomarkers)}
    known |= {name: at for at, name in enumerate(biomarkers)}
    names, inverse = np.unique(table["biomarker"], return_inverse=True)
    marker = np.array([known.get(name, known.get(name.casefold(), -1)) for name in names])[inverse]
    table.require(marker >= 0, "biomarker", f"the model has no such biomarker, only {', '.join(biomarkers)}.")
    return marker


def _label(table: Table, person: Array, people: int, groups: Mapping[str, list[str]]) -> tuple[Array, Array]:
    """Each participant's kind and label. One filled cell labels all of a participant's rows."""
    column = table.get("diseased", np.full(table.rows, "" if groups else np.nan))
    if groups:
        labels = [("", UNKNOWN), *((it, KINDS.index(kind)) for kind in groups for it in groups[kind])]
        codes = np.select([column == label for label, _ in labels], range(len(labels)), -1)
        table.require(codes >= 0, "diseased", "this label is in none of the lists in `groups`.")
    else:
        labels = [("", UNKNOWN), ("healthy", HEALTHY), ("diseased", DISEASED)]
        codes = np.nan_to_num(column.astype(float) + 1).astype(np.intp)
    own, rows = np.zeros(people, np.intp), np.flatnonzero(codes)
    rows = rows[_first_of(person[rows])]
    own[person[rows]] = codes[rows]
    agrees = (codes == 0) | (codes == own[person])
    table.require(agrees, "diseased", "an earlier row gives this participant another label.")
    names, kinds = zip(*labels, strict=True)
    return np.array(kinds)[own], np.array(names)[own]
