"""What ALM, EXAM and the hybrid share (DeLosh, Busemeyer and McDaniel 1997).

With input nodes X_i, output nodes Y_j, and weights that start at 1e-6:

    a_i(x) = exp(-c (x - X_i)^2) / sum_k exp(-c (x - X_k)^2)
    O_j(x) = sum_i w_ji a_i(x)
    m(x)   = sum_j Y_j O_j(x) / sum_j O_j(x)
    w_ji  += lr (exp(-c ((target - Y_j) / output_scale)^2) - O_j(x)) a_i(x)

A training trial is answered with m(x) from before its update. The models differ in how they answer a test
trial, when the weights are frozen. An observed response is Normal(prediction, sigma).
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from anysampler import (
    Array,
    Column,
    Columns,
    Data,
    HalfNormal,
    InputError,
    LogNormal,
    Model,
    Need,
    Params,
    PriorSpec,
    Rng,
    Table,
    option,
)
from anysampler_function_learning.model.design import Cells, Design

Network: TypeAlias = Callable[[Array], Array]
"""The trained network: m at some stimuli, as ``(batch, stimuli)``."""

_WEIGHT_OF_SPREAD = 8.0
_MOST_DEFAULT_NODES = 100
_FEWEST_DEFAULT_OUTPUTS = 12


class Learner(Model):
    columns = {
        "phase": Column(str, choices=("train", "test")),
        "x": float,
        "y": Column(blanks=True),
        "target": Column(optional=True, blanks=True),
        "trial": Column(optional=True, blanks=True),
    }
    response = "y"
    default_sampler = "smc"
    default_discrepancy = "mae"

    input_nodes: list[float] | None = option(
        None, "by default the distinct stimuli, or 100 evenly spaced", min_length=2, max_length=10_000
    )
    output_nodes: list[float] | None = option(
        None, "by default as many, at least 12, over targets and responses", min_length=2, max_length=10_000
    )
    output_scale: float | None = option(None, "1 if both lists are given, else the ratio of spacings", gt=0)
    fit_to: Literal["test", "train", "both"] = option("both", "the rows to score; all training rows teach")
    epsilon: float = option(0.0, "added to the denominators of a and m", ge=0)
    blocks: int = option(3, "training blocks in the ABC summaries; 0 scores each trial", ge=0)
    spread: bool | None = option(None, "add an ABC summary of scatter; by default, if sigma is free")
    band_width: float | None = option(None, "report distances from the target band, x to x + this", ge=0)

    @abstractmethod
    def respond(self, p: Params, m: Network, x: Array, trained: Array) -> Array:
        """The ``(batch, len(x))`` answers to test stimuli `x`. `trained` is the sorted training stimuli."""

    def remembered(self, design: Design) -> Array:
        """The `trained` that `respond` gets."""
        return design.trained

    # From table to data

    def validate(self) -> None:
        for name in ("input_nodes", "output_nodes"):
            if (nodes := getattr(self, name)) and len(set(nodes)) < len(nodes):
                raise InputError(f"{name} lists a node twice.")

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        design = Design(table, self.fit_to, self.blocks)
        inputs = self.input_nodes or np.unique(design.x).tolist()
        if not self.input_nodes and len(inputs) > _MOST_DEFAULT_NODES:
            inputs = np.linspace(inputs[0], inputs[-1], _MOST_DEFAULT_NODES).tolist()
        seen = np.concatenate([design.targets, design.y[np.isfinite(design.y)]])
        count = max(len(inputs), _FEWEST_DEFAULT_OUTPUTS)
        outputs = self.output_nodes or np.linspace(seen.min(), seen.max(), count).tolist()
        for name, nodes, source in (
            ("input", inputs, "stimuli"),
            ("output", outputs, "targets and responses"),
        ):
            if min(nodes) == max(nodes):
                raise InputError(f"the {source} are all {nodes[0]:g}, so list the model's {name}_nodes.")
        as_published = self.input_nodes and self.output_nodes
        return self.replace(
            input_nodes=inputs,
            output_nodes=outputs,
            output_scale=self.output_scale or (1.0 if as_published else _spacing(outputs) / _spacing(inputs)),
            spread="sigma" not in fixed if self.spread is None else self.spread,
        )

    def prepare(self, table: Table) -> Data:
        design = Design(table, self.fit_to, self.blocks)
        return {**table, "design": design, "remembered": self.remembered(design)}

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        """New rows with no training of their own are tests of the network that was fitted."""
        if (table["phase"] == "train").any():
            return self.prepare(table)
        return {**fitted, "asked": table["x"].astype(float)}

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        design = data["design"]
        responses = design.y[np.isfinite(design.y)]
        sd = responses.std(ddof=1) if len(responses) > 1 else 0.0
        return {
            "c": LogNormal(-2 * np.log(_spacing(self.input_nodes)), 3),
            "lr": HalfNormal(2),
            "sigma": HalfNormal(sd or np.std(self.output_nodes or [])),
        }

    def scored(self, data: Data) -> Array:
        return data["design"].scored

    def lacks(self, need: Need, fixed: Params) -> str | None:
        if need == "likelihood" and "sigma" in fixed and not fixed["sigma"].any():
            return "with sigma fixed at 0 the responses have no noise, so there is no likelihood"
        return super().lacks(need, fixed)

    def example(self) -> Columns:
        """Three passes over three stimuli on a line, then two tests each inside and outside them."""
        x = np.array([30, 50, 70] * 3 + [10, 40, 60, 90] * 2)
        phase = ["train"] * 9 + ["test"] * 8
        return {
            "phase": phase,
            "x": x,
            "y": 2 * x + np.resize([36, 22, 31, 25, 38], 17),
            "target": 2 * x + 30,
        }

    # Predictions

    def expected(self, p: Params, data: Data) -> Array:
        """The prediction for every row, before noise."""
        cells = data["design"].everything
        if "asked" in data:
            test_x, of_row = np.unique(data["asked"], return_inverse=True)
            cells = Cells(of_row, np.full_like(cells.of_trial, -1), 0, test_x)
        return self._cell_means(p, data, cells)[:, cells.of_row]

    def _cell_means(self, p: Params, data: Data, cells: Cells) -> Array:
        stimuli = np.union1d(cells.test_x, data["remembered"]) if len(cells.test_x) else cells.test_x
        totals = self._learn(p, data["design"], cells.of_trial, cells.training, stimuli)
        known = totals[cells.training :]

        def m(x: Array) -> Array:
            x = np.atleast_1d(np.asarray(x, float))
            at = np.searchsorted(stimuli, x).clip(max=len(stimuli) - 1)
            if (stimuli[at] == x).all():
                return known[at].T
            return self._learn(p, data["design"], np.full_like(cells.of_trial, -1), 0, x).T

        means = totals[: len(cells.counts)]
        means[: cells.training] /= cells.counts[: cells.training, None]
        if len(cells.test_x):
            means[cells.training :] = self.respond(p, m, cells.test_x, data["remembered"]).T
        return means.T

    def _learn(self, p: Params, design: Design, cell_of_trial: Array, cells: int, tests: Array) -> Array:
        """Each training cell's total response, then m at each of `tests`."""
        from anysampler_function_learning.model.network import learn

        steps = np.arange(len(tests))
        return learn(
            p["c"][:, 0],
            p["lr"][:, 0],
            np.array(self.input_nodes, float),
            np.array(self.output_nodes, float),
            self.output_scale,
            self.epsilon,
            np.concatenate([design.trained, tests]),
            np.concatenate([design.stimulus_of, len(design.trained) + steps]),
            design.targets,
            design.target_of,
            np.concatenate([cell_of_trial, cells + steps]),
            cells=cells + len(tests),
        )

    # Likelihood and simulator

    def log_likelihood(self, p: Params, data: Data) -> Array:
        cells, (means, within) = data["design"].likelihood_cells, data["design"].observed
        squares = np.square(self._cell_means(p, data, cells) - means) @ cells.counts + within
        sigma = p["sigma"][:, 0]
        total = -0.5 * squares / sigma**2 - len(cells.rows) * np.log(sigma * np.sqrt(2 * np.pi))
        return np.where(np.isfinite(total), total, -np.inf)

    def terms(self, p: Params, data: Data) -> Array:
        """One for each scored row. Leaving a row out hides its response, while its feedback still teaches."""
        design = data["design"]
        cells = design.likelihood_cells
        expected = self._cell_means(p, data, cells)[:, cells.of_row[design.scored]]
        errors = (design.y[design.scored] - expected) / p["sigma"]
        terms = -0.5 * np.square(errors) - np.log(p["sigma"] * np.sqrt(2 * np.pi))
        return np.fmax(terms, -np.inf)

    def simulate(self, p: Params, data: Data, rng: Rng) -> Array:
        expected = self.expected(p, data)
        return expected + p["sigma"] * rng.standard_normal(expected.shape) if p["sigma"].any() else expected

    def summaries(self, y: Array, data: Data) -> Array:
        means = data["design"].summary_cells.means(y)
        return np.column_stack([means, data["design"].spread(y)]) if self.spread else means

    def summary_weights(self, data: Data) -> Array:
        """The phases count alike. The spread far outweighs the means, which reward low noise."""
        cells = data["design"].summary_cells
        phases = [np.full(size, 1 / size) for size in (cells.training, len(cells.test_x)) if size]
        return np.append(np.concatenate(phases) / len(phases), [_WEIGHT_OF_SPREAD] if self.spread else [])

    def simulate_summaries(self, p: Params, data: Data, rng: Rng) -> Array | None:
        overridden = (type(self).simulate, type(self).summaries) != (Learner.simulate, Learner.summaries)
        if overridden or self.spread:
            return None
        cells = data["design"].summary_cells
        means = self._cell_means(p, data, cells)
        if p["sigma"].any():
            means += p["sigma"] * rng.standard_normal(means.shape) / np.sqrt(cells.counts)
        return means


def _spacing(nodes: Any) -> float:
    return (max(nodes) - min(nodes)) / (len(nodes) - 1)
