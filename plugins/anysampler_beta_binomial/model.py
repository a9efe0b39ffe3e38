"""Groups whose rates come from one Beta distribution, after Justin Bois's lecture on worm reversals.

    successes_i ~ Binomial(trials_i, p_i)
    p_i ~ Beta(a, b),  a = q (kappa - 2) + 1,  b = (1 - q) (kappa - 2) + 1
    q ~ Uniform(0, 1),  kappa ~ LogUniform(2, 10000)

q is the mode of the rates. The p_i are integrated out, and drawn afterwards from their Beta conditionals.
kappa needs its upper bound: the likelihood levels off as it grows, so without one the posterior is improper.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from anysampler import (
    Array,
    Columns,
    Data,
    LogUniform,
    Model,
    Params,
    Plot,
    PriorSpec,
    Rng,
    Study,
    Table,
    Uniform,
)

_DRAWS_FOR_MEANS = 2000
_STRENGTHS = (4, 100)


class BetaBinomial(Model):
    """Rates of success in several groups, which borrow strength from each other."""

    columns = {"group": str, "successes": int, "trials": int}
    response = "successes"
    default_sampler = "grid"

    def prepare(self, table: Table) -> Data:
        from scipy.special import gammaln

        data = _grouped(table)
        k, n = data["k"], data["n"]
        rows_k, rows_n = np.nan_to_num(table["successes"]), table["trials"]
        # Large tables repeat their counts, so each distinct count is evaluated once.
        tallies = [np.unique(counts, return_inverse=True, return_counts=True) for counts in (k, n - k, n)]
        choices = gammaln(rows_n + 1) - gammaln(rows_k + 1) - gammaln(rows_n - rows_k + 1)
        return {**data, "tallies": tallies, "log_choices": np.bincount(data["group_of"], choices)}

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        """A group that was fitted keeps what its data say about its rate. A new one gets the population's."""
        data = _grouped(table)
        known = {name.casefold(): at for at, name in enumerate(fitted["groups"])} | {
            name: at for at, name in enumerate(fitted["groups"])
        }
        at = np.array([known.get(name, known.get(name.casefold(), -1)) for name in data["groups"]])
        return data | {key: np.where(at >= 0, fitted[key][at], 0) for key in ("k", "n")}

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        return {"q": Uniform(0, 1), "kappa": LogUniform(2, 10_000)}

    def log_likelihood(self, p: Params, data: Data) -> Array:
        above, below, both = (x @ times for x, (_, _, times) in _rising_factorials(p, data))
        return np.where(_proper(p), data["log_choices"].sum() + above + below - both, -np.inf)

    def terms(self, p: Params, data: Data) -> Array:
        """One for each group, so LOO asks how well a new group is predicted."""
        above, below, both = (x[:, of_group] for x, (_, of_group, _) in _rising_factorials(p, data))
        return np.where(_proper(p)[:, None], data["log_choices"] + above + below - both, -np.inf)

    def latents(self, p: Params, data: Data, rng: Rng) -> Params:
        a, b = _shapes(p)
        return {"p": rng.beta(a + data["k"], b + data["n"] - data["k"])}

    def labels(self, data: Data) -> Mapping[str, Sequence[str]]:
        return {"p": data["groups"]}

    def simulate(self, p: Params, data: Data, rng: Rng) -> Array:
        rates = rng.beta(*_shapes(p), (len(p["q"]), len(data["groups"])))
        return rng.binomial(data["trials"], rates[:, data["group_of"]])

    def predict(self, p: Params, data: Data, rng: Rng) -> Array:
        return rng.binomial(data["trials"], self.latents(p, data, rng)["p"][:, data["group_of"]])

    def summaries(self, y: Array, data: Data) -> Array:
        """A centre and a spread of the rates, twice: shrunk a little, and shrunk until large groups lead.

        The means of ln p and ln(1 - p) would be sufficient if the rates were known. These are the same means,
        of each rate's estimate under a prior worth `strength` trials.
        """
        tried = data["n"] > 0
        k, n = np.add.reduceat(y[:, data["by_group"]], data["starts"], axis=1)[:, tried], data["n"][tried]
        summaries = []
        for strength in _STRENGTHS:
            share = 1 / (n + strength)
            centre = ((k @ share + share.mean() / 2) / (n @ share + share.mean()))[:, None]
            rates = (k + strength * centre) * share
            low, high = np.log(rates).mean(axis=1), np.log1p(-rates).mean(axis=1)
            floor = 1e-3 * np.mean(n * share**2)
            summaries += [low - high, np.log(1 - np.exp(low) - np.exp(high) + floor)]
        return np.column_stack(summaries)

    def tables(self, p: Params, data: Data, rng: Rng) -> dict[str, Columns]:
        """Each group's rate three ways. The hierarchical mean and sd average exact conditional moments."""
        k, n = data["k"], data["n"]
        pairs, pair_of = np.unique(k + 1j * n, return_inverse=True)
        step = max(1, len(p["q"]) // _DRAWS_FOR_MEANS, len(p["q"]) * len(pairs) // 10**7)
        a, b = (shape[::step] for shape in _shapes(p))
        means = (a + pairs.real) / (a + b + pairs.imag)
        variance = (means * (1 - means) / (a + b + pairs.imag + 1)).mean(axis=0) + means.var(axis=0)
        return {
            "groups": {
                "group": data["groups"],
                "successes": k.astype(int),
                "trials": n.astype(int),
                "independent": np.where(n > 0, k / np.maximum(n, 1), np.nan),
                "pooled": np.full(len(k), k.sum() / n.sum()),
                "hierarchical": means.mean(axis=0)[pair_of],
                "hierarchical_sd": np.sqrt(variance)[pair_of],
            }
        }

    def example(self) -> Columns:
        return {"group": list("abcdef"), "successes": [3, 9, 4, 20, 0, 11], "trials": [12, 30, 8, 60, 5, 25]}

    def figures(self, study: Study) -> Mapping[str, Plot]:
        from anysampler_beta_binomial.figures import figures

        return figures(study)


def _shapes(p: Params) -> tuple[Array, Array]:
    return p["q"] * (p["kappa"] - 2) + 1, (1 - p["q"]) * (p["kappa"] - 2) + 1


def _proper(p: Params) -> Array:
    return np.minimum(*_shapes(p))[:, 0] > 0


def _rising_factorials(p: Params, data: Data) -> Iterator[tuple[Array, tuple[Array, Array, Array]]]:
    """Their logs at each distinct count of successes, of failures and of trials, each with its tally."""
    from scipy.special import gammaln

    a, b = _shapes(p)
    for shape, tally in zip((a, b, a + b), data["tallies"], strict=True):
        yield gammaln(shape + tally[0]) - gammaln(shape), tally


def _grouped(table: Table) -> dict[str, Array]:
    """Rows with one label are one group, with one rate."""
    successes, trials = np.nan_to_num(table["successes"]), table["trials"]
    table.require(trials >= 0, "trials", "a count cannot be negative.")
    table.require(successes >= 0, "successes", "a count cannot be negative.")
    table.require(successes <= trials, "successes", "there are more successes than trials.")
    table.require(np.full(table.rows, trials.any()), "trials", "no group has any trials.")
    names, first, sorted_group = np.unique(table["group"], return_index=True, return_inverse=True)
    group_of = np.argsort(np.argsort(first))[sorted_group]
    rows = np.bincount(group_of)
    return {
        **table,
        "groups": names[np.argsort(first)].tolist(),
        "group_of": group_of,
        "by_group": np.argsort(group_of, kind="stable"),
        "starts": np.cumsum(rows) - rows,
        "k": np.bincount(group_of, successes),
        "n": np.bincount(group_of, trials),
    }
