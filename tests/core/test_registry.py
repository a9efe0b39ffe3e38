import os
import subprocess
import sys

import pytest

from anysampler import InputError, Model, Normal, hookimpl
from anysampler.registry import Registry, registry


def test_two_plugins_that_claim_one_name_are_an_error():
    plugins = Registry()
    for name in ("first", "second"):

        class Plugin:
            @hookimpl
            def anysampler_priors(self, own=name):
                return {"shared": Normal, own: Normal}

        plugins.register(Plugin(), name)
    assert plugins.find("prior", "second") is Normal
    with pytest.raises(InputError, match="first and second both claim the prior 'shared'"):
        plugins.find("prior", "shared")


def test_a_class_of_the_wrong_kind_is_caught_at_registration():
    class Plugin:
        @hookimpl
        def anysampler_models(self):
            return {"abstract": Model}

    with pytest.raises(InputError, match="must define `priors`"):
        Registry().register(Plugin(), "mine")


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'gibbs'"):
        registry().find("sampler", "gibs")


def test_a_broken_plugin_leaves_the_others_usable_and_nothing_heavy_is_imported(tmp_path):
    (tmp_path / "faulty.py").write_text("import not_installed\n")
    (tmp_path / "faulty-1.dist-info").mkdir()
    (tmp_path / "faulty-1.dist-info" / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (tmp_path / "faulty-1.dist-info" / "entry_points.txt").write_text("[anysampler]\nfaulty = faulty\n")
    script = "import sys; from anysampler.cli import main; main(['list']); print('MODULES', *sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    listing, modules = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    ).split("MODULES")
    assert "'faulty' is broken" in listing
    assert "not_installed" in listing
    assert "beta-binomial" in listing
    heavy = {"numba", "scipy", "pandas", "matplotlib", "emcee", "hypothesis", "distributed", "xarray"}
    assert not heavy & set(modules.split())
