"""One person's trials, arranged for the network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anysampler import Array, InputError, Table


@dataclass(frozen=True)
class Cells:
    """Rows gathered into cells that are predicted as one: training cells, then one for each test stimulus."""

    of_row: Array
    """Each row's cell, or -1 for a row that is left out."""
    of_trial: Array
    """The same for the training rows, in the order of training."""
    training: int
    test_x: Array

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.of_row[self.of_row >= 0]).astype(float)

    @cached_property
    def rows(self) -> Array:
        """The rows that have a cell, cell by cell."""
        return np.argsort(self.of_row, kind="stable")[np.count_nonzero(self.of_row < 0) :]

    def means(self, y: Array) -> Array:
        """``(batch, rows)`` responses averaged to ``(batch, cells)``."""
        starts = (np.cumsum(self.counts) - self.counts).astype(np.intp)
        return np.add.reduceat(y[:, self.rows], starts, axis=1) / self.counts


class Design:
    def __init__(self, table: Table, fit_to: str, blocks: int) -> None:
        self.x, self.y = table["x"].astype(float), table["y"].astype(float)
        self.is_training = training = table["phase"] == "train"
        if not training.any():
            raise InputError("there are no training rows (phase = train), so there is nothing to learn from.")
        if "target" not in table:
            raise InputError(
                "there is no column 'target', the feedback on training rows. Name yours under [data], as in "
                'columns = { target = "feedback" }, or use "y" to teach from the responses themselves.'
            )
        target = table["target"].astype(float)
        table.require(~training | np.isfinite(target), "target", "a training row needs its feedback.")
        self.trials = np.flatnonzero(training)
        """The training rows, in the order of training."""
        if "trial" in table and np.isfinite(table["trial"][training]).any():
            advice = "number every training row, or none, so that their order is known."
            table.require(~training | np.isfinite(table["trial"]), "trial", advice)
            self.trials = self.trials[np.argsort(table["trial"][training], kind="stable")]
        self.trained, self.stimulus_of = np.unique(self.x[self.trials], return_inverse=True)
        self.targets, self.target_of = np.unique(target[self.trials], return_inverse=True)
        self.fit_to, self.blocks = fit_to, blocks
        self.scored = np.isfinite(self.y) & ((table["phase"] == fit_to) | (fit_to == "both"))

    def block_of_trial(self, blocks: int) -> Array:
        """Equal, consecutive blocks of training, from 0; with `blocks` = 0 each trial is its own."""
        position = np.arange(len(self.trials))
        return position * min(blocks, len(position)) // len(position) if blocks else position

    @cached_property
    def everything(self) -> Cells:
        return self._cells(np.ones(len(self.x), bool), 0)

    @cached_property
    def likelihood_cells(self) -> Cells:
        return self._cells(self.scored, 0)

    @cached_property
    def summary_cells(self) -> Cells:
        return self._cells(self.scored, self.blocks)

    @cached_property
    def observed(self) -> tuple[Array, float]:
        """The mean response in each likelihood cell, and the sum of squares about those means."""
        cells = self.likelihood_cells
        means = cells.means(self.y[None])[0]
        return means, float(np.square(self.y[cells.rows] - means[cells.of_row[cells.rows]]).sum())

    def spread(self, y: Array) -> Array:
        """The noise sd that each row of `y` implies, whatever function it has learnt.

        It comes from successive responses to one stimulus; or, if few stimuli repeat, from how far each
        response lies off the mean of those to the stimuli on either side.
        """
        rows, repeats = self._neighbours
        steps = np.diff(y[:, rows], axis=1)
        if 4 * len(repeats) >= steps.shape[1] or steps.shape[1] < 2:
            contrasts = steps[:, repeats] / np.sqrt(2)
        else:
            contrasts = np.diff(steps, axis=1) / np.sqrt(6)
        return np.sqrt(np.pi / 2) * np.abs(contrasts).sum(axis=1) / max(contrasts.shape[1], 1)

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        """The scored rows by phase, stimulus and trial, and which of them the next one repeats."""
        rows = self.likelihood_cells.rows
        rows = rows[np.lexsort((self.x[rows], self.is_training[rows]))]
        return rows, np.flatnonzero((np.diff(self.x[rows]) == 0) & ~np.diff(self.is_training[rows]))

    def _cells(self, wanted: Array, blocks: int) -> Cells:
        if not wanted.any():
            phase = "" if self.fit_to == "both" else f"{self.fit_to} "
            raise InputError(f"fit_to = {self.fit_to!r}, but no {phase}row has a response in y.")
        of_row = np.full(len(self.x), -1)
        kept = wanted[self.trials]
        keys = self.block_of_trial(blocks) * len(self.trained) + self.stimulus_of
        training, of_row[self.trials[kept]] = np.unique(keys[kept], return_inverse=True)
        tests = wanted & ~self.is_training
        test_x, of_test = np.unique(self.x[tests], return_inverse=True)
        of_row[tests] = len(training) + of_test
        return Cells(of_row, of_row[self.trials], len(training), test_x)
