"""The plugin that registers the framework's own priors, discrepancies and samplers."""

from anysampler import discrepancies
from anysampler.population.sampler import PopulationSampler
from anysampler.priors import angles, continuous, correlations, vectors, wrapped
from anysampler.registry import hookimpl
from anysampler.samplers.abc_smc import AbcSmc
from anysampler.samplers.ensemble import Emcee
from anysampler.samplers.gibbs import Gibbs
from anysampler.samplers.grid import Grid
from anysampler.samplers.grid_search import GridSearch
from anysampler.samplers.rejection import Abc
from anysampler.samplers.smc import Smc


@hookimpl
def anysampler_priors() -> dict[str, type]:
    classes = [
        angles.VonMises,
        continuous.Beta,
        continuous.Exponential,
        continuous.Gamma,
        continuous.HalfCauchy,
        continuous.HalfNormal,
        continuous.InverseGamma,
        continuous.LogNormal,
        continuous.LogUniform,
        continuous.Normal,
        continuous.StudentT,
        continuous.Uniform,
        correlations.LKJ,
        vectors.Dirichlet,
        vectors.Ordered,
        vectors.Permutation,
        vectors.Stacked,
        wrapped.Scipy,
    ]
    return {cls.__name__.lower(): cls for cls in classes}


@hookimpl
def anysampler_discrepancies() -> dict[str, type]:
    return {
        "euclidean": discrepancies.Euclidean,
        "mae": discrepancies.MeanAbsolute,
        "rmse": discrepancies.RootMeanSquare,
        "scaled": discrepancies.Scaled,
    }


@hookimpl
def anysampler_samplers() -> dict[str, type]:
    return {
        "abc": Abc,
        "abc-smc": AbcSmc,
        "emcee": Emcee,
        "gibbs": Gibbs,
        "grid": Grid,
        "grid-search": GridSearch,
        "population": PopulationSampler,
        "smc": Smc,
    }
