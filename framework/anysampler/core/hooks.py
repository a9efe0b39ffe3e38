"""A model's optional methods, by what they are for. Most models need none."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from anysampler.core.arrays import Array, Data, Params, Rng
from anysampler.core.outputs import Columns, Plot, Study
from anysampler.core.table import Table
from anysampler.core.update import Update


class DataHooks:
    """From a table to the model's `data`."""

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        """This model with the options that default to something in the data filled in, by `replace`.

        It runs once for a fit, and the result is stored, so prediction and checking on other tables use the
        same values. `fixed` is as the user wrote it. Raise `InputError` for data that cannot be fitted.
        """
        return self

    def scored(self, data: Data) -> Array | None:
        """Which rows the fit is scored on; by default, all that have a response."""
        return None

    def example(self) -> Columns | None:
        """A small table that this model can fit, which `check_model` uses when it is given none."""
        return None


class SamplerHooks:
    """Help for the samplers."""

    def updates(self, data: Data) -> Sequence[Update]:
        """Moves for the Gibbs sampler, in the order in which to make them."""
        return ()

    def initial(self, data: Data, rng: Rng, n: int) -> Params:
        """`n` independent starting points. Parameters left out start from their priors."""
        raise NotImplementedError

    def relabel(self, p: Params, data: Data) -> Params:
        """For parts that can swap labels: the parameters that change when all the draws are made to agree."""
        return {}

    def without(self, unit: int, data: Data) -> Data:
        """`data` less one of the units of `terms`, so that LOO can refit with the model's own updates."""
        raise NotImplementedError

    def summary_weights(self, data: Data) -> Array | None:
        """How much each summary counts; by default all count alike."""
        return None

    def simulate_summaries(self, p: Params, data: Data, rng: Rng) -> Array | None:
        """A quicker way to the summaries of a simulation, for a batched model; None where there is none."""
        return None


class OutputHooks:
    """What is reported besides the parameters."""

    def derived(self, p: Params, data: Data) -> Params:
        """Further quantities to report."""
        return {}

    def latents(self, p: Params, data: Data, rng: Rng) -> Params:
        """Draws of what the likelihood integrates out."""
        return {}

    def labels(self, data: Data) -> Mapping[str, Sequence[Any]]:
        """Labels for the entries of the vectors in `derived` and `latents`; two lists for two axes."""
        return {}

    def prediction_table(self, p: Params, data: Data) -> Columns | None:
        """What the `predict` command writes, for a model whose predictions are not one for each row."""
        return None

    def tables(self, p: Params, data: Data, rng: Rng) -> Mapping[str, Columns]:
        """Tables of one fit, from all its draws. A study stacks them under the fits' labels."""
        return {}

    def remark(self, p: Params, data: Data, rng: Rng) -> str:
        """A sentence for the fit's message, such as a sign in the draws that the model does not suit."""
        return ""

    def study_tables(self, study: Study) -> Mapping[str, Columns]:
        """Tables that look across the fits of a study."""
        return {}

    def figures(self, study: Study) -> Mapping[str, Plot]:
        """Figures of a study, which may be a single fit."""
        return {}
