"""Tests that a model, prior, discrepancy or sampler is right. No other package here imports hypothesis."""

from anysampler.testing import strategies
from anysampler.testing.checking import Checked, check
from anysampler.testing.contracts import check_discrepancy, check_model, check_prior, check_sampler
from anysampler.testing.findings import CheckFailed, Finding
from anysampler.testing.recovery import Recovered, recover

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
