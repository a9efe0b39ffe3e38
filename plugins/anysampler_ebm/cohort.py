"""A long or wide table as a matrix of biomarkers by records. A record is one participant's one visit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from anysampler import Array, InputError, Params, Table
from anysampler_ebm.visits import read_times

DISEASED, UNKNOWN, HEALTHY = range(3)
KINDS = ("diseased", "unknown", "healthy")

MOST_BIOMARKERS = 500
MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Cohort:
    """Its arrays have an entry for each record.

    First visits come first, sorted by kind and then ID, so the order of the rows cannot affect a fit.
    """

    biomarkers: list[str]
    participants: Array
    kinds: Array
    groups: Array
    """Each record's label, as the table has it."""
    as_listed: Array
    """The records' indices, by the order in which the table first names their participants, and by time."""
    row_record: Array
    row_marker: Array | None
    """Each row's biomarker; None for a wide table."""
    values: Array
    """(biomarkers, records), with NaN where there is no measurement."""
    covariates: Array
    """(covariates, records)."""
    person: Array
    """The record of the participant's first visit."""
    previous: Array
    """The record of the visit before; its own for a first visit."""
    times: Array
    visits: Array | None
    """The times as they are to be shown; None for a table that is not read as visits."""

    @property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @property
    def people_as_listed(self) -> Array:
        return self.as_listed[self.as_listed < self.people]

    @property
    def gaps(self) -> Array:
        return self.times - self.times[self.previous]

    def only(self, markers: Array) -> "Cohort":
        """Some of the biomarkers, for checking their values."""
        return replace(self, biomarkers=[self.biomarkers[at] for at in markers], values=self.values[markers])

    def to_rows(self, values: Array) -> Params:
        """A batch of matrices like `values`, as the table's response columns."""
        if self.row_marker is None:
            return {name: values[:, at, self.row_record] for at, name in enumerate(self.biomarkers)}
        return {"measurement": values[:, self.row_marker, self.row_record]}

    def from_rows(self, y: Params | Array) -> Array:
        """The inverse of `to_rows`."""
        if isinstance(y, Mapping):
            by_row = np.stack([y[name] for name in self.biomarkers], axis=1)
            return by_row[:, :, np.argsort(self.row_record)]
        values = np.full((len(y), *self.values.shape), np.nan)
        filled = ~np.isnan(y).all(axis=0)
        values[:, np.asarray(self.row_marker)[filled], self.row_record[filled]] = y[:, filled]
        return values


def alphabetical(names: Sequence[str]) -> list[str]:
    """Sorted whatever their case, and with b2 before b10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name.casefold()), name))


def read_cohort(
    table: Table,
    biomarkers: list[str],
    wide: bool,
    groups: Mapping[str, list[str]],
    covariates: Sequence[str],
    visits: bool,
) -> Cohort:
    ids = table.get("participant", np.arange(1, table.rows + 1)).astype(str)
    _, first, who = np.unique(ids, return_index=True, return_inverse=True)
    times, shown = read_times(table) if visits else (np.zeros(table.rows), None)
    moments, when = np.unique(times, return_inverse=True)
    _, rows, record = np.unique(who * len(moments) + when, return_index=True, return_inverse=True)
    if len(biomarkers) > MOST_BIOMARKERS or len(biomarkers) * len(rows) > MOST_CELLS:
        raise InputError(
            f"{len(biomarkers):,} biomarkers by {len(rows):,} participants is past the limit of "
            f"{MOST_BIOMARKERS} biomarkers and {MOST_CELLS:,} pairs. Are these the right columns?"
        )
    # So far the records run by participant and then time.
    start = np.searchsorted(who[rows], who[rows])
    later = np.arange(len(rows)) > start
    kinds, labels = _label(table, record, start, groups)
    stored = np.argsort(np.where(later, len(KINDS), kinds), kind="stable")
    rank = np.argsort(stored)
    record, marker = rank[record], None if wide else _index(table, biomarkers)
    return Cohort(
        biomarkers,
        ids[rows[stored]],
        kinds[stored],
        labels[stored],
        rank[np.argsort(first[who[rows]], kind="stable")],
        record,
        marker,
        _values(table, biomarkers, ids, record, marker, visits),
        np.reshape([_covariate(table, name, record) for name in covariates], (-1, len(rows))),
        rank[start[stored]],
        rank[stored - later[stored]],
        times[rows[stored]],
        None if shown is None else shown[rows[stored]],
    )


def _values(
    table: Table, biomarkers: list[str], ids: Array, record: Array, marker: Array | None, visits: bool
) -> Array:
    values = np.full((len(biomarkers), record.max() + 1), np.nan)
    advice = (
        " at this `visit`."
        if visits
        else (". Choose one visit with `where`, give each its own ID, or fit with their times as `visit`.")
    )
    if marker is None:
        table.require(_first_of(record), "participant", f"an earlier row has this participant{advice}")
        values[:, record] = [table[name] for name in biomarkers]
        return values
    filled = ~np.isnan(table["measurement"])
    once = _first_of(np.where(filled, record * len(biomarkers) + marker, -1)) | ~filled
    twice = f"participant {ids[np.argmin(once)].item()!r} has a second measurement of this biomarker"
    table.require(once, "biomarker", twice + advice)
    values[marker[filled], record[filled]] = table["measurement"][filled]
    return values


def _covariate(table: Table, name: str, record: Array) -> Array:
    """One filled cell serves all of a record's rows."""
    own, filled = np.full(record.max() + 1, np.nan), ~np.isnan(table[name])
    own[record[filled][::-1]] = table[name][filled][::-1]
    table.require(
        ~np.isnan(own[record]), name, "a covariate needs a value. Fill it in, or leave the row out."
    )
    table.require(
        ~filled | (table[name] == own[record]), name, "an earlier row of this visit has another value."
    )
    return own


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


def _label(table: Table, record: Array, start: Array, groups: Mapping[str, list[str]]) -> tuple[Array, Array]:
    """Each record's kind and label. One filled cell labels all its rows, and later visits that have none."""
    column = table.get("diseased", np.full(table.rows, "" if groups else np.nan))
    if groups:
        labels = [("", UNKNOWN), *((it, KINDS.index(kind)) for kind in groups for it in groups[kind])]
        codes = np.select([column == label for label, _ in labels], range(len(labels)), -1)
        table.require(codes >= 0, "diseased", "this label is in none of the lists in `groups`.")
    else:
        labels = [("", UNKNOWN), ("healthy", HEALTHY), ("diseased", DISEASED)]
        codes = np.nan_to_num(column.astype(float) + 1).astype(np.intp)
    own, rows = np.zeros(len(start), np.intp), np.flatnonzero(codes)
    rows = rows[_first_of(record[rows])]
    own[record[rows]] = codes[rows]
    agrees = (codes == 0) | (codes == own[record])
    table.require(agrees, "diseased", "an earlier row gives this participant another label.")
    own = own[np.maximum.accumulate(np.where(own > 0, np.arange(len(own)), start))]
    names, kinds = zip(*labels, strict=True)
    return np.array(kinds)[own], np.array(names)[own]
