"""Calls into a model. Whether or not it is batched, batches go in, and come out with their shapes checked."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size, join, take
from anysampler.core.errors import InputError, ModelError, blame
from anysampler.core.model import Model

Spread: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Like `map`: it may do the work elsewhere, but gives the results in order."""

# Draws times rows in one call to a model. Arrays of this size stay in cache, and memory stays flat.
VALUES_A_CALL = 2**18
# Draws of an unbatched model that share a generator. Blocks, not workers, own the random streams.
_BLOCK = 4


class Calls:
    def __init__(self, model: Model, data: Data, rows: int, vectors: frozenset[str]) -> None:
        self.model = model
        self.data = data
        self.rows = rows
        self.vectors = vectors
        self.spread: Spread = map
        self.batch = max(8, VALUES_A_CALL // max(rows, 16)) if model.batched else 256
        """The most draws that the model gets at once."""
        self.latest: Params | None = None
        """The last batch that it got."""

    def pieces(self, p: Params) -> list[Params]:
        """A batch in pieces that are small enough to hand to the model."""
        starts = range(0, batch_size(p), self.batch)
        return [p] if len(starts) <= 1 else [take(p, slice(at, at + self.batch)) for at in starts]

    def log_likelihood(self, p: Params) -> Array:
        terms = self.terms(self.model.log_likelihood, p)
        return terms[:, 0] if terms.shape[1] == 1 else terms.sum(axis=1)

    def terms(self, method: Callable[..., Any], p: Params) -> Array:
        n, terms = batch_size(p), self._numbers(self.each(method, p, self.data), "log_likelihood")
        if terms.ndim == 0 or len(terms) != n:
            raise self._misshapen("log_likelihood", terms, f"({n}, terms) or ({n},)")
        return terms.reshape(n, -1)

    def step(self, step: Callable[..., Any], p: Params, free: frozenset[str], rng: Rng) -> Params:
        """One step of a model's update: new values of `free`, and the update's memory."""
        new = self.quantities(step, p, free, rng=rng)
        for name in free:
            if name not in new or new[name].shape != p[name].shape:
                raise ModelError(f"an update that moves {name!r} must return it with shape {p[name].shape}.")
        return {name: x for name, x in new.items() if name in free or name[0] == "_"}

    def responses(self, method: str, p: Params, rng: Rng) -> Params:
        """What `simulate` or `predict` gives, by response column."""
        names, shape = self.model.responses(), (batch_size(p), self.rows)
        if not names:
            raise ModelError(f"{type(self.model).__name__} must name the column it simulates in `response`.")
        result = self.each(getattr(self.model, method), p, self.data, rng=rng)
        if not isinstance(result, Mapping):
            result = {names[0]: result}
        if result.keys() != set(names):
            raise ModelError(f"`{method}` must return a dict with the response columns {names}.")
        result = {name: self._numbers(result[name], method) for name in names}
        for values in result.values():
            if values.shape != shape:
                raise self._misshapen(method, values, str(shape))
        return result

    def summaries(self, y: Params) -> Array:
        n = batch_size(y)
        bare = isinstance(self.model.response, str) or len(y) == 1

        def summarise(responses: Params) -> Any:
            given = next(iter(responses.values())) if bare else responses
            return guarded(self.model.summaries, given, self.data)

        batch = summarise(y) if self.model.batched else [summarise(_row(y, row)) for row in range(n)]
        summaries = self._numbers(batch, "summaries")
        if summaries.ndim not in (1, 2) or len(summaries) != n:
            raise self._misshapen("summaries", summaries, f"({n}, k)")
        return summaries.reshape(n, -1)

    def quantities(self, method: Callable[..., Any], p: Params, *more: Any, rng: Rng | None = None) -> Params:
        """What `derived`, `latents` or an update's step gives, each as ``(batch, size)``."""
        n, result = batch_size(p), self.each(method, p, *more, rng=rng)
        if not isinstance(result, Mapping):
            raise ModelError(f"`{_name(method)}` must return a dict of arrays, not {type(result).__name__}.")
        arrays = {name: np.asarray(values) for name, values in result.items()}
        for values in arrays.values():
            if values.ndim == 0 or len(values) != n or values.dtype.kind not in "biuf":
                raise self._misshapen(_name(method), values, f"numbers as ({n}, size)")
        return {name: values.reshape(n, -1) for name, values in arrays.items()}

    def each(self, method: Callable[..., Any], p: Params, *more: Any, rng: Rng | None = None) -> Any:
        """``method(p, *more, rng)`` on a batch."""
        self.latest = p
        if self.model.batched:
            return guarded(method, p, *more) if rng is None else guarded(method, p, *more, rng)
        starts = range(0, batch_size(p), _BLOCK)
        seeds = [None] * len(starts) if rng is None else rng.integers(2**63, size=len(starts)).tolist()
        blocks = [(take(p, slice(at, at + _BLOCK)), seed) for at, seed in zip(starts, seeds, strict=True)]
        work = partial(_singly, method, more, self.vectors)
        results = [result for block in self.spread(work, blocks) for result in block]
        if isinstance(results[0], Mapping):
            return join([{name: np.atleast_1d(x)[None] for name, x in one.items()} for one in results])
        return [np.atleast_1d(result) for result in results]

    def _numbers(self, result: Any, method: str) -> Array:
        if result is None:
            raise ModelError(f"`{method}` returned None. Is its `return` missing?")
        try:
            return np.asarray(result, float)
        except (TypeError, ValueError) as error:
            raise ModelError(f"`{method}` must return an array of numbers ({error}).") from None

    def _misshapen(self, method: str, got: Array, wanted: str) -> ModelError:
        advice = (
            " Parameters arrive as (batch, 1), so keep the first axis: sum over axis=1, and draw noise for "
            "every row of the batch. Or set `batched = False` to get one draw at a time."
        )
        text = f"`{method}` gave shape {got.shape} where {wanted} was expected."
        return ModelError(text + advice * self.model.batched)


def guarded(method: Callable[..., Any], *arguments: Any) -> Any:
    """Call a model's method, and show its author their own line if it raises."""
    try:
        return method(*arguments)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        blamed = blame(error, f"`{_name(method)}`")
        if "truth value of an array" in str(error) or "converted to Python scalars" in str(error):
            advice = "Parameters arrive in batches: use np.where for `if` and numpy for `math`"
            blamed = ModelError(f"{blamed}\n{advice}, or set `batched = False` to get one draw at a time.")
        raise blamed from error


def _name(method: Callable[..., Any]) -> str:
    return getattr(method, "__name__", "step")


def _row(batch: Params, row: int) -> Params:
    return {name: values[row] for name, values in batch.items()}


def _singly(
    method: Callable[..., Any], more: tuple[Any, ...], vectors: frozenset[str], block: tuple[Params, Any]
) -> list[Any]:
    p, seed = block
    if seed is not None:
        more = (*more, np.random.default_rng(seed))
    columns = [x if name in vectors or name[0] == "_" else x[:, 0].tolist() for name, x in p.items()]
    return [guarded(method, dict(zip(p, draw, strict=True)), *more) for draw in zip(*columns, strict=True)]
