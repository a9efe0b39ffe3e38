"""Choosing a figure's parameters, and text that fits."""

from itertools import pairwise

import numpy as np
import pytest

import anysampler
from anysampler import InputError, Model, Normal, Plot
from anysampler.report.canvas import render


class Plain(Model):
    columns = {"y": float}
    own = "a"

    def priors(self, data):
        return {"mu": Normal(0, 1), **{name: Normal(0, 1) for name in self.own}}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["mu"]) ** 2


class Dual(Plain):
    own = "bc"


class Wide(Plain):
    own = "abcdefghi"


def fit(model, **more):
    return anysampler.fit(model, {"y": [1.0]}, draws=200, seed=1, workers=1, progress=False, **more)


def test_a_sweeps_corner_shows_every_variants_parameters_and_names_it_by_value(texts):
    found = texts(fit({}, sweep={"model.name": [Plain, Dual]}).plot("corner"))
    assert found >= {"mu", "a", "b", "c", "Plain", "Dual"}
    assert not any("model.name" in it for it in found)


@pytest.mark.filterwarnings("ignore::anysampler.UntrustedFit")
def test_parameters_can_be_chosen_and_those_left_out_are_named(texts):
    result = fit(Wide, sampler="gibbs")
    assert "Not shown: h, i." in result.plot("corner").get_supxlabel()
    for name in ("corner", "prior_posterior", "trace"):
        assert texts(result.plot(name, parameters=["i", "b"])) & {"mu", *Wide.own} == {"i", "b"}
    with pytest.raises(InputError, match="Did you mean 'parameters'"):
        result.plot("corner", params=["a"])
    with pytest.raises(InputError, match="unknown parameter 'muu'"):
        result.plot("corner", parameters="muu")


def test_titles_stay_in_the_figure_and_ticks_apart():
    def draw(figure):
        for axes in figure.subplots(1, 4):
            axes.plot(np.array([0.10001, 0.10009]), [0, 1])
            axes.ticklabel_format(useOffset=False)
            axes.locator_params(axis="x", nbins=8)
            axes.set_title("a title that is far too long for its panel")

    figure = render(Plot("", draw))
    figure.draw_without_rendering()
    titles = [it.title.get_window_extent() for it in figure.axes]
    assert all(a.x1 < b.x0 for a, b in pairwise(titles))
    assert titles[-1].x1 <= figure.bbox.x1
    ticks = figure.axes[0].get_xticklabels()
    boxes = [it.get_window_extent() for it in ticks]
    assert ticks[0].get_rotation() or not any(a.overlaps(b) for a, b in pairwise(boxes))
