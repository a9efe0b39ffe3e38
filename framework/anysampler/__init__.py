"""Write a Bayesian model once, fit it with any sampler, and test that the answer is right."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anysampler.core.arrays import Array, Data, Params, Rng
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError, ModelError
from anysampler.core.model import Model, Need
from anysampler.core.options import option
from anysampler.core.outputs import Columns, Plot, Posterior, Study
from anysampler.core.plotting import panels, short
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.core.table import Column, Table
from anysampler.core.update import Update
from anysampler.priors.angles import VonMises
from anysampler.priors.continuous import (
    Beta,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
    LogUniform,
    Normal,
    StudentT,
    Uniform,
)
from anysampler.priors.correlations import LKJ
from anysampler.priors.elementwise import Elementwise
from anysampler.priors.vectors import Dirichlet, Ordered, Permutation, Stacked
from anysampler.priors.wrapped import Scipy
from anysampler.registry import hookimpl

if TYPE_CHECKING:
    from anysampler import lanes
    from anysampler.api import Result, UntrustedFit, fit, load, run, simulate
    from anysampler.compiled import kernel, vector_exp
    from anysampler.fitting.nested import exact_draws

__all__ = [
    "LKJ",
    "Array",
    "Beta",
    "Column",
    "Columns",
    "Data",
    "Dirichlet",
    "Discrepancy",
    "Draws",
    "Elementwise",
    "Exponential",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "InputError",
    "InverseGamma",
    "LogNormal",
    "LogUniform",
    "Model",
    "ModelError",
    "Need",
    "Normal",
    "Ordered",
    "Params",
    "Permutation",
    "Plot",
    "Posterior",
    "Prior",
    "PriorSpec",
    "Problem",
    "Result",
    "Rng",
    "Sampler",
    "Scipy",
    "Stacked",
    "State",
    "StudentT",
    "Study",
    "Table",
    "Uniform",
    "UntrustedFit",
    "Update",
    "VonMises",
    "exact_draws",
    "fit",
    "hookimpl",
    "kernel",
    "lanes",
    "load",
    "option",
    "panels",
    "run",
    "short",
    "simulate",
    "vector_exp",
]


def __getattr__(name: str) -> Any:
    # These need numba or pandas, which defining or listing a model does not.
    if name in ("kernel", "vector_exp"):
        return getattr(import_module("anysampler.compiled"), name)
    if name == "exact_draws":
        return import_module("anysampler.fitting.nested").exact_draws
    if name == "lanes":
        return import_module("anysampler.lanes")
    if name in __all__:
        return getattr(import_module("anysampler.api"), name)
    raise AttributeError(f"module 'anysampler' has no attribute {name!r}")
