"""The abstract model. Its first five methods are all that most models write; `hooks` has the rest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

from anysampler.core.arrays import Array, Data, Params, Rng
from anysampler.core.hooks import DataHooks, OutputHooks, SamplerHooks
from anysampler.core.options import Options
from anysampler.core.prior import PriorSpec
from anysampler.core.table import Column, Table

METRICS = ("log_evidence", "elpd_loo")
Need: TypeAlias = Literal["likelihood", "terms", "simulator", "people"]

_METHODS_NEEDED = {"likelihood": ["log_likelihood"], "simulator": ["simulate", "summaries"]}


class Model(DataHooks, SamplerHooks, OutputHooks, Options, ABC):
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
    default_metric: ClassVar[str] = "log_evidence"
    """What ranks it against rivals that have a likelihood too: that, or "elpd_loo"."""

    @abstractmethod
    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        """Each parameter's prior, in an order that puts a prior after those that it depends on."""

    def log_likelihood(self, p: Params, data: Data) -> Array:
        """``(batch, terms)``, which the framework sums, or ``(batch,)``."""
        raise NotImplementedError

    def simulate(self, p: Params, data: Data, rng: Rng) -> Any:
        """The response as ``(batch, rows)``, or a dict of those if `response` lists several columns."""
        raise NotImplementedError

    def summaries(self, y: Any, data: Data) -> Array:
        """``(batch, k)`` summaries of what `simulate` returns. Responses missing in the data are NaN."""
        raise NotImplementedError

    def prepare(self, table: Table) -> Data:
        """The `data` that the other methods get: reshape, validate and precompute here."""
        return table

    # These follow from the above, unless they are overridden.

    def terms(self, p: Params, data: Data) -> Array:
        """``(batch, units)``, for a model whose `log_likelihood` sums them itself. LOO leaves out each."""
        return self.log_likelihood(p, data)

    def predict(self, p: Params, data: Data, rng: Rng) -> Any:
        """Predictions shaped like `simulate`'s, which is the default."""
        return self.simulate(p, data, rng)

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        """The `data` for predicting at new rows, whose responses may be blank."""
        return self.prepare(table)

    def table_columns(self) -> dict[str, Column]:
        """`columns` in full. Override this and `responses` if they depend on options."""
        return {name: c if isinstance(c, Column) else Column(c) for name, c in self.columns.items()}

    def responses(self) -> list[str]:
        return [self.response] if isinstance(self.response, str) else list(self.response)

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Model, method)

    def only_simulates(self) -> bool:
        return self.defines("simulate") and not self.defines("log_likelihood")

    def lacks(self, need: Need, fixed: Params) -> str | None:
        """Why this model, with these values fixed, cannot serve a sampler's need; None if it can."""
        if need == "people":
            return "the config has no [population]"
        missing = [f"`{method}`" for method in _METHODS_NEEDED[need] if not self.defines(method)]
        return f"{type(self).__name__} has no {' or '.join(missing)} method" if missing else None
