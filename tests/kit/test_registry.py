"""The kit passes everything that is registered."""

import numpy as np
import pytest

from anysampler import testing
from anysampler.planning.config import Config
from anysampler.registry import KINDS, registry
from anysampler.testing.commands.calibration import Calibration, rank_truth
from anysampler.testing.designs import plan_of

EVERYTHING = [(kind, name) for kind in KINDS for name in registry().names(kind)]


def test_no_plugin_is_broken():
    assert registry().broken == {}


@pytest.mark.parametrize(("kind", "name"), EVERYTHING)
def test_it_keeps_its_contract(kind, name):
    findings = getattr(testing, f"check_{kind}")(name)
    passed = {it.behaviour for it in findings if it.result == "passed"}
    assert len(passed) >= 4
    if kind == "model":
        assert "simulator and likelihood agree" in passed


@pytest.mark.parametrize("name", registry().names("model"))
def test_a_model_is_calibrated(name):
    """A quick form of benchmarks/calibration.py, whose other checks are made above."""
    table = registry().find("model", name)().example()
    job = plan_of(Config({"model": {"name": name}, "data": {"path": table}})).jobs[0]
    with np.errstate(all="ignore"):
        calibration = Calibration([rank_truth(job, 1, index) for index in range(15)], noiseless=False)
    assert [it.status for it in calibration.fits] == ["ok"] * 15
    finding = calibration.finding(name, level=1e-3)
    assert finding.result == "passed", finding
