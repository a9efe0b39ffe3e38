"""The abstract model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, TypeAlias

from anysampler.core.arrays import Array, Data, Params, Rng
from anysampler.core.options import Options
from anysampler.core.outputs import Columns, Plot, Study
from anysampler.core.prior import PriorSpec
from anysampler.core.table import Column, Table
from anysampler.core.update import Update

Need: TypeAlias = Literal["likelihood", "simulator"]

_METHODS_NEEDED = {"likelihood": ["log_likelihood"], "simulator": ["simulate", "summaries"]}


class Model(Options, ABC):
    """Priors, and a likelihood or a simulator or both.

    Every parameter in `p` is a batch: ``(batch, 1)`` for a scalar and ``(batch, k)`` for a vector. With
    ``batched = False``, `log_likelihood`, `simulate`, `summaries`, `derived`, `latents`, `predict` and the
    steps of `updates` get one draw at a time instead, and return results without the batch axis.
    """

    columns: ClassVar[Mapping[str, type | Column]] = {}
    response: ClassVar[str | Sequence[str]] = ()
    batched: ClassVar[bool] = True
    default_sampler: ClassVar[str | None] = None
    """Left as None: `smc` if there is a likelihood, and `abc-smc` if not."""
    default_discrepancy: ClassVar[str] = "scaled"

    @abstractmethod
    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        """Each parameter's prior, in an order that puts a prior after those that it depends on."""

    # For the likelihood samplers

    def log_likelihood(self, p: Params, data: Data) -> Array:
        """``(batch, terms)``, which the framework sums, or ``(batch,)``."""
        raise NotImplementedError

    def updates(self, data: Data) -> Sequence[Update]:
        """Moves for the Gibbs sampler, in the order in which to make them."""
        return ()

    def initial(self, data: Data, rng: Rng, n: int) -> Params:
        """`n` independent starting points. Parameters left out start from their priors."""
        raise NotImplementedError

    # For the simulating samplers

    def simulate(self, p: Params, data: Data, rng: Rng) -> Any:
        """The response as ``(batch, rows)``, or a dict of those if `response` lists several columns."""
        raise NotImplementedError

    def summaries(self, y: Any, data: Data) -> Array:
        """``(batch, k)`` summaries of what `simulate` returns. Responses missing in the data are NaN."""
        raise NotImplementedError

    def summary_weights(self, data: Data) -> Array | None:
        """How much each summary counts; by default all count alike."""
        return None

    def simulate_summaries(self, p: Params, data: Data, rng: Rng) -> Array | None:
        """A quicker way to the summaries of a simulation, for a batched model; None where there is none."""
        return None

    # From table to data

    def table_columns(self) -> dict[str, Column]:
        """`columns` in full. Override this and `responses` if they depend on options."""
        return {name: c if isinstance(c, Column) else Column(c) for name, c in self.columns.items()}

    def responses(self) -> list[str]:
        return [self.response] if isinstance(self.response, str) else list(self.response)

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        """This model with the options that default to something in the data filled in, by `replace`.

        It runs once for a fit, and the result is stored, so prediction and checking on other tables use the
        same values. `fixed` is as the user wrote it. Raise `InputError` for data that cannot be fitted.
        """
        return self

    def prepare(self, table: Table) -> Data:
        """The `data` that the other methods get: reshape, validate and precompute here."""
        return table

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        """The `data` for predicting at new rows, whose responses may be blank."""
        return self.prepare(table)

    def scored(self, data: Data) -> Array | None:
        """Which rows the fit is scored on; by default, all that have a response."""
        return None

    # Outputs

    def derived(self, p: Params, data: Data) -> Params:
        """Further quantities to report."""
        return {}

    def latents(self, p: Params, data: Data, rng: Rng) -> Params:
        """Draws of what the likelihood integrates out."""
        return {}

    def labels(self, data: Data) -> Mapping[str, Sequence[str]]:
        """Labels for the entries of the vectors in `derived` and `latents`."""
        return {}

    def predict(self, p: Params, data: Data, rng: Rng) -> Any:
        """Predictions shaped like `simulate`'s, which is the default."""
        return self.simulate(p, data, rng)

    def prediction_table(self, p: Params, data: Data) -> Columns | None:
        """What the `predict` command writes, for a model whose predictions are not one for each row."""
        return None

    def tables(self, p: Params, data: Data, rng: Rng) -> Mapping[str, Columns]:
        """Tables of one fit, from all its draws. A study stacks them under the fits' labels."""
        return {}

    def study_tables(self, study: Study) -> Mapping[str, Columns]:
        """Tables that look across the fits of a study."""
        return {}

    def figures(self, study: Study) -> Mapping[str, Plot]:
        """Figures of a study, which may be a single fit."""
        return {}

    # Testing

    def example(self) -> Columns | None:
        """A small table that this model can fit, which `check_model` uses when it is given none."""
        return None

    # Capabilities

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Model, method)

    def lacks(self, need: Need, fixed: Params) -> str | None:
        """Why this model, with these values fixed, cannot serve a sampler's need; None if it can."""
        missing = [f"`{method}`" for method in _METHODS_NEEDED[need] if not self.defines(method)]
        return f"{type(self).__name__} has no {' or '.join(missing)} method" if missing else None
