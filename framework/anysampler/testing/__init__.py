"""Tests that a model, prior, discrepancy or sampler is right. No other package here imports hypothesis."""

from anysampler.testing import strategies
from anysampler.testing.commands.check import Checked, check
from anysampler.testing.commands.recover import Recovered, recover
from anysampler.testing.contracts import check_discrepancy, check_model, check_prior, check_sampler
from anysampler.testing.findings import CheckFailed, Finding

__all__ = [
    "CheckFailed",
    "Checked",
    "Finding",
    "Recovered",
    "check",
    "check_discrepancy",
    "check_model",
    "check_prior",
    "check_sampler",
    "recover",
    "strategies",
]
